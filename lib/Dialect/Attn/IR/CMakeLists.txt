attn_compiler_sources(
  AttentionOps.cpp
  AttnDialect.cpp
  Axes.cpp
  MaskOps.cpp
  MergeOps.cpp
)
