# The command line, and the example that the benchmarks run.

file(GLOB cli_sources CONFIGURE_DEPENDS src/cli/*.c)
add_executable(qmill_cli ${cli_sources})
target_include_directories(qmill_cli PRIVATE src)
target_compile_definitions(qmill_cli PRIVATE _GNU_SOURCE _FILE_OFFSET_BITS=64)
target_link_libraries(qmill_cli PRIVATE qmill_static)
set_target_properties(qmill_cli PROPERTIES OUTPUT_NAME qmill)
install(TARGETS qmill_cli)

add_executable(generate examples/generate.c)
target_link_libraries(generate PRIVATE qmill_static)
