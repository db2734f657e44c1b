attn_compiler_sources(
  HostCPU.cpp
  NVPTX.cpp
  Schedules.cpp
  Emission.cpp
  Target.cpp
)
