attn_compiler_sources(
  TPUDialect.cpp
)
