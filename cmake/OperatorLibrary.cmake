# The operator library. It needs nothing but the kernels.
file(GLOB sources CONFIGURE_DEPENDS src/oplib/*.c)
add_library(qmill_ops_objects OBJECT ${sources})
target_include_directories(qmill_ops_objects PRIVATE include src)
target_compile_definitions(qmill_ops_objects PRIVATE QM_EXPORTING)
target_compile_options(qmill_ops_objects PRIVATE -ffreestanding)

qmill_add_library(qmill_ops qmill_ops_objects ${kernel_parts})
