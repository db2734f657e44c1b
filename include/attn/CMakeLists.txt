add_subdirectory(Dialect/Tile)
