attn_compiler_sources(
  AttnToLinalg.cpp
  Einsum.cpp
  Interpreter.cpp
  Merge.cpp
  Visibility.cpp
)
