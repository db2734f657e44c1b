attn_compiler_sources(
  AttnToLinalg.cpp
  Einsum.cpp
  Visibility.cpp
)
