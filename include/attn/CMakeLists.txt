add_subdirectory(Dialect/Attn)
add_subdirectory(Dialect/Tile)
