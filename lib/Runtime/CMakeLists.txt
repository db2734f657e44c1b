find_package(Threads REQUIRED)

# Depends on nothing of LLVM's.
add_library(AttnRuntime STATIC
  Arguments.cpp
  CpuFeatures.cpp
  CudaDevice.cpp
  CudaDriver.cpp
  Evaluation.cpp
  HipDevice.cpp
  HipLibrary.cpp
  HostDevice.cpp
  KernelFile.cpp
  ObjectLoader.cpp
  Runtime.cpp
  Simulator.cpp
  ThreadPool.cpp
  Xla.cpp
)
target_compile_definitions(AttnRuntime PRIVATE ATTN_VERSION="${PROJECT_VERSION}")
# Every call pays for this code, whatever the build type.
target_compile_options(AttnRuntime PRIVATE -O2)
target_link_libraries(AttnRuntime PUBLIC Threads::Threads ${CMAKE_DL_LIBS})
