# The kernels, which both libraries hold. Lists their object libraries in `kernel_parts`.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}" src/kernels/*.c)
list(FILTER sources EXCLUDE REGEX "^src/kernels/x86/")
add_library(qmill_kernels OBJECT ${sources})
target_include_directories(qmill_kernels PRIVATE src)
set(kernel_parts qmill_kernels)

# Only these objects get instruction-set flags, and they are called only after a check at run time.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
  set(flags_avx2 -mavx2 -mfma -mf16c)
  set(flags_avx512 -mavx512bw -mavx512vl -mavx512vnni)
  foreach(isa avx2 avx512)
    file(GLOB sources CONFIGURE_DEPENDS src/kernels/x86/lanewise/*.c src/kernels/x86/*_${isa}.c)
    add_library(qmill_${isa} OBJECT ${sources})
    target_include_directories(qmill_${isa} PRIVATE src)
    target_compile_options(qmill_${isa} PRIVATE ${flags_${isa}})
    if(MINGW AND CMAKE_C_COMPILER_ID STREQUAL "GNU")
      # GCC spills wide vectors to a stack that it aligns to 16 bytes only.
      target_compile_options(qmill_${isa} PRIVATE -Wa,-muse-unaligned-vector-move)
    endif()
    list(APPEND kernel_parts qmill_${isa})
  endforeach()
  target_compile_definitions(qmill_kernels PRIVATE QM_X86_KERNELS)
endif()
