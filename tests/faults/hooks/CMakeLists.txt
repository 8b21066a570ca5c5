# What stands between qmill and the C library in the tests of tests/faults. It is kept apart from
# the helpers that every test links.

# Its own copy of memory.c gives each allocation in an arena a block to itself.
add_library(allocator OBJECT allocator.c "${PROJECT_SOURCE_DIR}/src/base/memory.c")
target_compile_definitions(allocator PRIVATE QM_BLOCK_EACH)
target_link_libraries(allocator PRIVATE test_helpers)
target_link_options(allocator INTERFACE LINKER:--wrap=mmap64,--wrap=munmap,--wrap=fsync)
target_link_libraries(test_faults_allocations PRIVATE allocator)
target_link_libraries(test_faults_growth PRIVATE allocator)

# test_outputs.py loads it into the command.
add_library(file_faults MODULE file_faults.c)
target_compile_definitions(file_faults PRIVATE _GNU_SOURCE)
target_link_libraries(file_faults PRIVATE ${CMAKE_DL_LIBS})

set_source_files_properties(
  ../subjects.c TARGET_DIRECTORY test_helpers
  PROPERTIES COMPILE_DEFINITIONS STORED="${PROJECT_SOURCE_DIR}/tests/promises/stored/")
