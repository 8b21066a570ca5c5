# The kernels, which both libraries hold. Lists their object libraries in `kernel_parts`.
file(GLOB sources CONFIGURE_DEPENDS src/kernels/*.c src/kernels/scalar/*.c)
add_library(qmill_kernels OBJECT ${sources})
target_include_directories(qmill_kernels PRIVATE src)
set(kernel_parts qmill_kernels)

# Only these objects get instruction-set flags, and they are called only after a check at run time.
macro(qmill_add_forms family isa)
  file(GLOB sources CONFIGURE_DEPENDS src/kernels/vector/*.c src/kernels/*/*_${isa}.c
       src/kernels/*/*_${family}.c)
  add_library(qmill_${isa} OBJECT ${sources})
  target_include_directories(qmill_${isa} PRIVATE src)
  target_compile_options(qmill_${isa} PRIVATE ${ARGN})
  list(APPEND kernel_parts qmill_${isa})
endmacro()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
  if(MINGW AND CMAKE_C_COMPILER_ID STREQUAL "GNU")
    # GCC spills wide vectors to a stack that it aligns to 16 bytes only.
    set(spills -Wa,-muse-unaligned-vector-move)
  endif()
  qmill_add_forms(x86 avx2 -mavx2 -mfma -mf16c ${spills})
  qmill_add_forms(x86 avx512 -mavx512bw -mavx512vl -mavx512vnni ${spills})
  target_sources(qmill_avx512 PRIVATE src/kernels/x86/lookup_vbmi.c)
  set_source_files_properties(src/kernels/x86/lookup_vbmi.c PROPERTIES COMPILE_OPTIONS -mavx512vbmi)
  target_compile_definitions(qmill_kernels PRIVATE QM_X86_KERNELS)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
  qmill_add_forms(arm neon -march=armv8.2-a+dotprod -DQM_NEON_FORMS)
  target_compile_definitions(qmill_kernels PRIVATE QM_NEON_KERNELS)
endif()
