# Writes the files of targets/ into a C file, as the table that src/target/target.h declares.
function(qmill_embed_targets output)
  file(GLOB files CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/targets/*.yaml")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${files})
  foreach(file IN LISTS files)
    get_filename_component(name "${file}" NAME_WE)
    file(READ "${file}" bytes HEX)
    string(REGEX REPLACE "(..)" "0x\\1," bytes "${bytes}")
    string(APPEND rows "    {\"${name}\", (const unsigned char[]){${bytes}0}},\n")
  endforeach()
  file(CONFIGURE OUTPUT "${output}" @ONLY CONTENT [[
#include "target/target.h"

const qm_builtin_target qm_builtin_targets[] = {
@rows@    {0},
};
]])
endfunction()
