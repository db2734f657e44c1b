attn_compiler_sources(
  GPU.cpp
  Host.cpp
  NVGPU.cpp
  Pipelines.cpp
  Registration.cpp
  TPU.cpp
)
