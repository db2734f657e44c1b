attn_compiler_sources(
  KernelsToLLVM.cpp
)
