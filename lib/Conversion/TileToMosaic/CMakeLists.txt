attn_compiler_sources(
  AlignLoopEnds.cpp
  Kernel.cpp
  LegalizeForMosaic.cpp
  LiftVectors.cpp
  Steps.cpp
  TileToMosaic.cpp
)
