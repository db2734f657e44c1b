attn_compiler_sources(
  Target.cpp
)
