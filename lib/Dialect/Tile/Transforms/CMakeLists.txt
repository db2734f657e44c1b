attn_compiler_sources(
  OutlineKernels.cpp
  StageArguments.cpp
)
