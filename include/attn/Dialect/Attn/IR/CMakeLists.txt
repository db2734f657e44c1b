attn_tablegen(AttnBase.td
  "AttnDialect.h.inc -gen-dialect-decls"
  "AttnDialect.cpp.inc -gen-dialect-defs"
  "AttnEnums.h.inc -gen-enum-decls"
  "AttnEnums.cpp.inc -gen-enum-defs"
  "AttnTypes.h.inc -gen-typedef-decls -typedefs-dialect=attn"
  "AttnTypes.cpp.inc -gen-typedef-defs -typedefs-dialect=attn"
  "AttnAttrs.h.inc -gen-attrdef-decls -attrdefs-dialect=attn"
  "AttnAttrs.cpp.inc -gen-attrdef-defs -attrdefs-dialect=attn")
attn_tablegen(AttnInterfaces.td
  "AttnInterfaces.h.inc -gen-op-interface-decls"
  "AttnInterfaces.cpp.inc -gen-op-interface-defs")
foreach(group IN ITEMS Attention Block Cache Function Mask Quantize RowSum)
  attn_tablegen(${group}Ops.td
    "${group}Ops.h.inc -gen-op-decls" "${group}Ops.cpp.inc -gen-op-defs")
endforeach()
attn_tablegen(MergeOps.td
  "MergeInterfaces.h.inc -gen-op-interface-decls"
  "MergeInterfaces.cpp.inc -gen-op-interface-defs"
  "MergeOps.h.inc -gen-op-decls"
  "MergeOps.cpp.inc -gen-op-defs")
attn_tablegen(TangentOps.td
  "TangentInterfaces.h.inc -gen-op-interface-decls"
  "TangentInterfaces.cpp.inc -gen-op-interface-defs"
  "TangentOps.h.inc -gen-op-decls"
  "TangentOps.cpp.inc -gen-op-defs")
