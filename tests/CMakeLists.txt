# Each tests/FOLDER/test_NAME.c is a cmocka program. The other C files of its folder, and those of
# tests/support, are its helpers. tests/fuzz has rules of its own.
pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)

file(GLOB helpers CONFIGURE_DEPENDS */*.c)
list(FILTER helpers EXCLUDE REGEX "/(test_|fuzz/)[^/]*$")
add_library(test_helpers STATIC ${helpers})
target_include_directories(test_helpers PUBLIC . ../src)
target_compile_definitions(test_helpers PUBLIC _GNU_SOURCE)
add_subdirectory(kernels/emulated)
target_link_libraries(test_helpers PUBLIC qmill_static qmill_ops_static emulated_kernels
                                          PkgConfig::cmocka)

file(GLOB programs CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" */test_*.c)
foreach(source IN LISTS programs)
  string(REGEX REPLACE "(.*)/test_(.*)\\.c" "test_\\1_\\2" name "${source}")
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE test_helpers)
  add_test(NAME ${name} COMMAND ${name})
endforeach()

add_subdirectory(faults/hooks)

# The tests of tests/interop run it. It links the shared library, and so uses only what is exported.
add_executable(custom_pattern ../examples/custom_pattern.c)
target_link_libraries(custom_pattern PRIVATE qmill)

# What QMILL_RUNTIME_ONLY builds, from the objects at hand. It links only if the runtime calls
# nothing outside itself, and tests/builds holds it to its size.
add_library(runtime_only SHARED)
list(TRANSFORM kernel_parts REPLACE ".+" "$<TARGET_OBJECTS:\\0>" OUTPUT_VARIABLE objects)
target_sources(runtime_only PRIVATE $<TARGET_OBJECTS:qmill_runtime> ${objects})
target_link_libraries(runtime_only PRIVATE ${qmill_dependencies} ${borrowed_parts})
if(NOT QMILL_SANITIZE)
  target_link_options(runtime_only PRIVATE LINKER:--no-undefined)
endif()

add_executable(run_model ../examples/runtime/run_model.c)
target_link_libraries(run_model PRIVATE runtime_only)
target_include_directories(run_model PRIVATE ../include)
