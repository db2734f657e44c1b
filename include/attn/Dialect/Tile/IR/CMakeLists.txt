attn_tablegen(TileBase.td
  "TileDialect.h.inc -gen-dialect-decls"
  "TileDialect.cpp.inc -gen-dialect-defs"
  "TileTypes.h.inc -gen-typedef-decls -typedefs-dialect=tile"
  "TileTypes.cpp.inc -gen-typedef-defs -typedefs-dialect=tile")
attn_tablegen(TileAttrs.td
  "TileAttrs.h.inc -gen-attrdef-decls -attrdefs-dialect=tile"
  "TileAttrs.cpp.inc -gen-attrdef-defs -attrdefs-dialect=tile")
foreach(group IN ITEMS Host Tile Box Indexed Indirect Part Schedule
                       TensorMemory Warp)
  attn_tablegen(${group}Ops.td
    "${group}Ops.h.inc -gen-op-decls" "${group}Ops.cpp.inc -gen-op-defs")
endforeach()
