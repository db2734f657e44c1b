add_attn_library(AttnDialect
  AttentionOps.cpp
  AttnDialect.cpp
  Axes.cpp
  BlockOps.cpp
  CacheOps.cpp
  FunctionOps.cpp
  MaskOps.cpp
  MergeOps.cpp
  QuantizeOps.cpp
  RowSumOps.cpp
  TangentOps.cpp

  LINKS
  AttnSupport
)
