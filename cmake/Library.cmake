# The library, static and shared, from one set of objects.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}" src/*.c)
list(FILTER sources EXCLUDE REGEX "^src/(cli|kernels|oplib)/")

set(generated "${PROJECT_BINARY_DIR}/generated")
file(MAKE_DIRECTORY "${generated}")
add_custom_command(
  OUTPUT "${generated}/onnx/schema.pb-c.c" "${generated}/onnx/schema.pb-c.h"
  COMMAND "${PROTOC_C}" "--c_out=${generated}" onnx/schema.proto
  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}/src"
  DEPENDS src/onnx/schema.proto
  VERBATIM)

include(cmake/EmbedTargets.cmake)
qmill_embed_targets("${generated}/targets.c")

add_library(qmill_objects OBJECT ${sources} "${generated}/onnx/schema.pb-c.c"
                                 "${generated}/targets.c")
target_include_directories(qmill_objects PRIVATE include src)
target_include_directories(qmill_objects SYSTEM PRIVATE "${generated}")
target_compile_definitions(qmill_objects PRIVATE _GNU_SOURCE)
target_link_libraries(qmill_objects PRIVATE ${qmill_dependencies})
set(objects $<TARGET_OBJECTS:qmill_objects> ${kernel_objects})

add_library(qmill_static STATIC ${objects})
target_include_directories(qmill_static PUBLIC include)
target_link_libraries(qmill_static PUBLIC ${qmill_dependencies})
set_target_properties(qmill_static PROPERTIES OUTPUT_NAME qmill)

add_library(qmill SHARED ${objects})
target_include_directories(qmill INTERFACE "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>"
                                           "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")
target_link_libraries(qmill PRIVATE ${qmill_dependencies})
set_target_properties(qmill PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
