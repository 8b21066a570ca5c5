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

# The program writes its own manual page and completion, so they have just the flags that it has.
if(NOT CMAKE_CROSSCOMPILING)
  set(man_page "${PROJECT_BINARY_DIR}/qmill.1")
  set(bash_completion "${PROJECT_BINARY_DIR}/qmill.bash")
  add_custom_command(TARGET qmill_cli POST_BUILD
                     COMMAND qmill_cli --man-page > qmill.1
                     COMMAND qmill_cli --bash-completion > qmill.bash
                     BYPRODUCTS "${man_page}" "${bash_completion}")
  install(FILES "${man_page}" DESTINATION "${CMAKE_INSTALL_MANDIR}/man1")
  install(FILES "${bash_completion}" RENAME qmill
          DESTINATION "${CMAKE_INSTALL_DATADIR}/bash-completion/completions")
endif()
