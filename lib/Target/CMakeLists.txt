attn_compiler_sources(
  HostCPU.cpp
  Schedules.cpp
  Emission.cpp
  Target.cpp
)
