attn_compiler_sources(
  VerifyCalls.cpp
)
