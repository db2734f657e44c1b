add_subdirectory(Conversion/AttnToTile)
add_subdirectory(Conversion/TileToVector)
add_subdirectory(Dialect/Attn)
add_subdirectory(Dialect/Tile)
