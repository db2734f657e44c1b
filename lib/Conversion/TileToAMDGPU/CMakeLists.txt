attn_compiler_sources(
  KernelsToROCDL.cpp
  TileToAMDGPU.cpp
)
