add_library(emulated_kernels STATIC table.c)
target_include_directories(emulated_kernels SYSTEM PRIVATE .)
target_include_directories(emulated_kernels PRIVATE ../.. "${PROJECT_SOURCE_DIR}/src")
target_link_libraries(emulated_kernels PRIVATE qmill_static)

# SIMDe has VNNI from 0.7.4 on. Without it, the tests say what they could not run.
find_file(SIMDE_VNNI simde/x86/avx512/dpbusd.h)
if(NOT SIMDE_VNNI)
  return()
endif()

set(kernels "${PROJECT_SOURCE_DIR}/src/kernels")
file(GLOB vector CONFIGURE_DEPENDS "${kernels}/vector/*.c")
file(GLOB x86 CONFIGURE_DEPENDS "${kernels}/x86/*_avx512.c" "${kernels}/x86/*_x86.c")
target_sources(emulated_kernels PRIVATE ${x86} ${vector})
target_compile_definitions(emulated_kernels PRIVATE HAVE_SIMDE qm_curves_avx512=emulated_curves)
foreach(family dot winograd gemm tiles window elementwise moves)
  target_compile_definitions(emulated_kernels PRIVATE
                             qm_install_${family}_avx512=emulated_install_${family})
endforeach()
target_sources(emulated_kernels PRIVATE "${kernels}/x86/lookup_vbmi.c")
target_compile_definitions(emulated_kernels PRIVATE qm_install_lookup_vbmi=emulated_install_vbmi)

# Vector lanes wrap. Optimized or sanitized, the emulation would take minutes to compile.
target_compile_options(emulated_kernels PRIVATE -O0 -fwrapv -fno-sanitize=all -Wno-psabi)
set_target_properties(emulated_kernels PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
