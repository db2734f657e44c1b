add_library(AttnCompiler OBJECT)
add_dependencies(AttnCompiler AttnIncGen)
target_precompile_headers(AttnCompiler PRIVATE Precompiled.h)

add_subdirectory(Conversion)
add_subdirectory(Dialect/Tile)
add_subdirectory(Pipelines)
add_subdirectory(Support)
add_subdirectory(Target)
