# lld, as a library, links AMD code objects.
find_library(ATTN_LLD_ELF liblldELF.a HINTS ${LLVM_LIBRARY_DIR} REQUIRED)
find_library(ATTN_LLD_COMMON liblldCommon.a HINTS ${LLVM_LIBRARY_DIR} REQUIRED)

# lld resets LLVM's command-line options, which here are the calling tool's.
set(reset _ZN4llvm2cl25ResetAllOptionOccurrencesEv)
add_library(AttnLLD INTERFACE)
target_link_libraries(AttnLLD INTERFACE ${ATTN_LLD_ELF} ${ATTN_LLD_COMMON})
target_link_options(AttnLLD INTERFACE
  LINKER:--wrap=${reset},--defsym=__wrap_${reset}=attnDoNothing)

# It also refers to Polly and all of LLVM's back ends, for link-time
# optimization, which we never ask for. A static link would bring them all in.
set(unused ${LLVM_TARGETS_TO_BUILD})
list(REMOVE_ITEM unused AMDGPU NVPTX X86)
set(stubs --defsym=LLVMInitializeAMDGPUAsmParser=attnDoNothing)
string(APPEND stubs ,--defsym=_Z18getPollyPluginInfov=attnDoNothing)
foreach(backend IN LISTS unused)
  foreach(part IN ITEMS AsmParser AsmPrinter Target TargetInfo TargetMC)
    string(APPEND stubs ,--defsym=LLVMInitialize${backend}${part}=attnDoNothing)
  endforeach()
endforeach()
set(ATTN_LLD_STATIC_OPTIONS LINKER:${stubs})
