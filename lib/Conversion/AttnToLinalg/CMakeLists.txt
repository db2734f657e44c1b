attn_compiler_sources(
  AttnToLinalg.cpp
  Einsum.cpp
  Merge.cpp
  Visibility.cpp
)
