attn_compiler_sources(
  TileToRuntime.cpp
)
