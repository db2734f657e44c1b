include(LinkLLD)

add_library(AttnCompiler OBJECT)
add_dependencies(AttnCompiler AttnIncGen)
target_precompile_headers(AttnCompiler PRIVATE Precompiled.h)
target_link_libraries(AttnCompiler INTERFACE AttnLLD AttnRuntime z zstd)

add_subdirectory(CAPI)
add_subdirectory(Compiler)
add_subdirectory(Conversion)
add_subdirectory(Dialect/Attn)
add_subdirectory(Dialect/Tile)
add_subdirectory(Dialect/TPU)
add_subdirectory(Pipelines)
add_subdirectory(Runtime)
add_subdirectory(Support)
add_subdirectory(Target)
add_subdirectory(Tools)

# The C++ library, for programs that share one MLIR with it.
add_library(AttnMLIR SHARED)
target_link_libraries(AttnMLIR PRIVATE AttnCompiler PUBLIC MLIR LLVM)
target_compile_features(AttnMLIR INTERFACE cxx_std_20)
