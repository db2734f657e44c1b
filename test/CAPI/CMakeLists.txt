add_executable(attn-capi-library library.c)
target_link_libraries(attn-capi-library PRIVATE attn)

add_executable(attn-capi-runtime-only runtime-only.c)
target_link_libraries(attn-capi-runtime-only PRIVATE AttnRuntime)

add_dependencies(check-attn attn-capi-library attn-capi-runtime-only)
