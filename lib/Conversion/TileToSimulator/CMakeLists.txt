attn_compiler_sources(
  TileToSimulator.cpp
)
