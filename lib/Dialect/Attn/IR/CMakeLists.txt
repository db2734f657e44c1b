attn_compiler_sources(
  AttentionOps.cpp
  AttnDialect.cpp
  Axes.cpp
  FunctionOps.cpp
  MaskOps.cpp
  MergeOps.cpp
)
