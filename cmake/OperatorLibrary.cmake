# The operator library, static and shared. It needs nothing but the kernels.
file(GLOB sources CONFIGURE_DEPENDS src/oplib/*.c)
add_library(qmill_ops_objects OBJECT ${sources})
target_include_directories(qmill_ops_objects PRIVATE include src)
target_compile_options(qmill_ops_objects PRIVATE -ffreestanding)

add_library(qmill_ops_static STATIC $<TARGET_OBJECTS:qmill_ops_objects> ${kernel_objects})
set_target_properties(qmill_ops_static PROPERTIES OUTPUT_NAME qmill_ops)

add_library(qmill_ops SHARED $<TARGET_OBJECTS:qmill_ops_objects> ${kernel_objects})
set_target_properties(qmill_ops PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)

foreach(library qmill_ops qmill_ops_static)
  target_include_directories(${library} INTERFACE "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>"
                                                  "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")
endforeach()
