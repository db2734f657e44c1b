configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)
find_program(ATTN_LIT NAMES lit llvm-lit HINTS ${LLVM_TOOLS_BINARY_DIR} REQUIRED)
add_custom_target(check-attn
  COMMAND ${ATTN_LIT} -sv ${CMAKE_CURRENT_BINARY_DIR}
  DEPENDS attn-opt USES_TERMINAL)
add_subdirectory(CAPI)
add_subdirectory(Runtime)
