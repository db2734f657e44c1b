# Functions that the project's CMakeLists.txt files share.

find_program(ATTN_CCACHE ccache)
if(ATTN_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # Without these settings ccache misses on every file that uses the
  # precompiled header, and between checkouts.
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env
      CCACHE_BASEDIR=${PROJECT_SOURCE_DIR}
      CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime
      ${ATTN_CCACHE})
endif()
add_compile_options(
  "$<$<COMPILE_LANG_AND_ID:CXX,Clang>:SHELL:-Xclang -fno-pch-timestamp>")

add_custom_target(AttnIncGen)

# Runs mlir-tblgen on `source`, once for each "OUTPUT FLAG..." string.
function(attn_tablegen source)
  set(LLVM_TARGET_DEFINITIONS ${source})
  foreach(job IN LISTS ARGN)
    separate_arguments(job)
    mlir_tablegen(${job})
  endforeach()
  file(RELATIVE_PATH name ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR}/${source})
  string(MAKE_C_IDENTIFIER ${name} name)
  add_public_tablegen_target(${name})
  add_dependencies(AttnIncGen ${name})
endfunction()

# Adds sources to the compiler. They are compiled once, as objects, and linked
# both against the shared MLIR and into the self-contained library.
function(attn_compiler_sources)
  target_sources(AttnCompiler PRIVATE ${ARGN})
endfunction()
