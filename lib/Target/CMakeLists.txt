attn_compiler_sources(
  Schedules.cpp
  Emission.cpp
  Target.cpp
)
