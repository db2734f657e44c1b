attn_compiler_sources(
  CheckTarget.cpp
  DeriveBackward.cpp
  Legality.cpp
  MaskSummary.cpp
  PruneGradients.cpp
)
