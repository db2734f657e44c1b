attn_tablegen(TPU.td
  "TPUDialect.h.inc -gen-dialect-decls -dialect=tpu"
  "TPUDialect.cpp.inc -gen-dialect-defs -dialect=tpu"
  "TPUEnums.h.inc -gen-enum-decls"
  "TPUEnums.cpp.inc -gen-enum-defs"
  "TPUAttrs.h.inc -gen-attrdef-decls -attrdefs-dialect=tpu"
  "TPUAttrs.cpp.inc -gen-attrdef-defs -attrdefs-dialect=tpu"
  "TPUOps.h.inc -gen-op-decls"
  "TPUOps.cpp.inc -gen-op-defs")
