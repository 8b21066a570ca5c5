set(x86 "${PROJECT_SOURCE_DIR}/src/kernels/x86")
file(GLOB lanewise CONFIGURE_DEPENDS "${x86}/lanewise/*.c")
add_library(emulated_kernels STATIC table.c "${x86}/dot_avx512.c" ${lanewise})
target_include_directories(emulated_kernels SYSTEM PRIVATE .)
target_include_directories(emulated_kernels PRIVATE ../.. "${PROJECT_SOURCE_DIR}/src")
target_link_libraries(emulated_kernels PRIVATE qmill_static)
foreach(family dot gemm window elementwise)
  target_compile_definitions(emulated_kernels PRIVATE
                             qm_install_${family}_avx512=emulated_install_${family})
endforeach()

# Vector lanes wrap. Optimized or sanitized, the emulation would take minutes to compile.
target_compile_options(emulated_kernels PRIVATE -O0 -fwrapv -fno-sanitize=all -Wno-psabi)
set_target_properties(emulated_kernels PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
