# Writes text files into a C file, as a table of their names and contents that `header` declares.
function(qmill_embed output header declaration)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ARGN})
  foreach(file IN LISTS ARGN)
    get_filename_component(name "${file}" NAME_WE)
    file(READ "${file}" bytes HEX)
    string(REGEX REPLACE "(..)" "0x\\1," bytes "${bytes}")
    string(APPEND rows "    {\"${name}\", (const unsigned char[]){${bytes}0}},\n")
  endforeach()
  file(CONFIGURE OUTPUT "${output}" @ONLY CONTENT [[
#include "@header@"

const @declaration@[] = {
@rows@    {0},
};
]])
endfunction()

function(qmill_embed_targets output)
  file(GLOB files CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/targets/*.yaml")
  qmill_embed("${output}" target/target.h "qm_builtin_target qm_builtin_targets" ${files})
endfunction()

# What generated code takes its kernels from. Each file comes after those that it uses.
function(qmill_embed_kernels output)
  set(files requant.h kernels.h forms.h exponential.h softmax.h
            scalar/elementwise.c scalar/pools.h scalar/products.h
            arm/shortcut.h arm/finish_dsp.h arm/gemm_dsp.h arm/depthwise_dsp.h
            layers/moves.h layers/slide.h layers/products.h layers/pools.h layers/tables.h
            layers/reals.h layers/resize.h)
  list(TRANSFORM files PREPEND "${PROJECT_SOURCE_DIR}/src/kernels/")
  qmill_embed("${output}" export/codegen/excerpt.h "qm_kernel_source qm_kernel_sources" ${files})
endfunction()
