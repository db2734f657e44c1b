attn_compiler_sources(
  Ampere.cpp
  HostCPU.cpp
  NVPTX.cpp
  Schedules.cpp
  Emission.cpp
  Target.cpp
)
