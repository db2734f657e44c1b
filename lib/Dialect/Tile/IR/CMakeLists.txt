attn_compiler_sources(
  HostOps.cpp
  Layout.cpp
  ScheduleOps.cpp
  TileAttrs.cpp
  TileDialect.cpp
  TileOps.cpp
)
