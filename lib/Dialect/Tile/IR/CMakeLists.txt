add_attn_library(AttnTileDialect
  BoxOps.cpp
  HostOps.cpp
  IndexedOps.cpp
  IndirectOps.cpp
  Layout.cpp
  Permutations.cpp
  ScheduleOps.cpp
  TensorMemoryOps.cpp
  TileAttrs.cpp
  TileDialect.cpp
  TileOps.cpp

  LINKS
  AttnSupport
)
