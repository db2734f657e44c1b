attn_compiler_sources(
  Compiler.cpp
  LaunchPlan.cpp
  Source.cpp
  TPUPlan.cpp
)
