attn_compiler_sources(
  Host.cpp
  NVGPU.cpp
  Pipelines.cpp
  Registration.cpp
)
