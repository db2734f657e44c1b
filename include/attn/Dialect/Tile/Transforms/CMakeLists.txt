attn_tablegen(HostPasses.td "HostPasses.h.inc -gen-pass-decls -name Host")
