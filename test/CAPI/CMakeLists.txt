add_executable(attn-capi-library library.c)
target_link_libraries(attn-capi-library PRIVATE attn)

add_dependencies(check-attn attn-capi-library)
