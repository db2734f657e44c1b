attn_compiler_sources(
  Compiler.cpp
  LaunchPlan.cpp
  TPUPlan.cpp
)
