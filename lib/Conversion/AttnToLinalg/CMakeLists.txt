add_attn_library(AttnToLinalg
  AttnToLinalg.cpp
  Einsum.cpp
  Gradients.cpp
  Interpreter.cpp
  Merge.cpp
  Pages.cpp
  Quantization.cpp
  Reference.cpp
  Tangents.cpp
  Visibility.cpp

  LINKS
  AttnTransforms
)
