foreach(tool IN ITEMS attn-compile attn-opt attn-run)
  add_executable(${tool} ${tool}/${tool}.cpp)
  target_link_libraries(${tool} PRIVATE AttnCompiler MLIR LLVM)
endforeach()
