attn_compiler_sources(
  Schedules.cpp
  Target.cpp
)
