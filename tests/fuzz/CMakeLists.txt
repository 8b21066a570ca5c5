# Each fuzz_NAME.c is a fuzzer, and the other C files here are their helpers. QMILL_FUZZ links it with
# libFuzzer. Any other build makes it a test that replays the files of findings/NAME.
pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)

file(GLOB helpers CONFIGURE_DEPENDS *.c)
list(FILTER helpers EXCLUDE REGEX "/(fuzz_[^/]*|replay\\.c)$")
add_library(fuzz_helpers OBJECT ${helpers} ../support/check.c)
target_include_directories(fuzz_helpers PUBLIC .. ../../src)
target_compile_definitions(fuzz_helpers PUBLIC _GNU_SOURCE)
target_link_libraries(fuzz_helpers PUBLIC qmill_static PkgConfig::cmocka)
target_link_options(fuzz_helpers INTERFACE LINKER:--wrap=qm_os_alloc,--wrap=qm_arena_alloc
                                           LINKER:--wrap=qm_call_evaluate,--wrap=qm_interpret)

if(QMILL_FUZZ)
  # The kernels are checked, but do not steer: counting in their loops would take most of the time.
  # Nor do the runtime's comparisons, most of which are bounds of loops over elements.
  target_compile_options(qmill_runtime PRIVATE -fsanitize=fuzzer-no-link
                                               -fno-sanitize-coverage=trace-cmp,stack-depth)
  target_compile_options(qmill_tools PRIVATE -fsanitize=fuzzer-no-link)
else()
  target_sources(fuzz_helpers PRIVATE replay.c)
endif()

file(GLOB fuzzers CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" fuzz_*.c)
foreach(source IN LISTS fuzzers)
  string(REGEX REPLACE "fuzz_(.*)\\.c" "\\1" name "${source}")
  add_executable(fuzz_${name} ${source})
  target_link_libraries(fuzz_${name} PRIVATE fuzz_helpers)
  set(findings "${CMAKE_CURRENT_SOURCE_DIR}/findings/${name}")
  if(QMILL_FUZZ)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  elseif(EXISTS "${findings}")
    add_test(NAME fuzz_${name} COMMAND fuzz_${name} "${findings}")
  endif()
endforeach()
