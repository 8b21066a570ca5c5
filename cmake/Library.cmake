# The library, static and shared, from one set of objects.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.c)
list(FILTER sources EXCLUDE REGEX "/src/(cli|kernels/x86)/[^/]*$")

set(generated "${PROJECT_BINARY_DIR}/generated")
file(MAKE_DIRECTORY "${generated}")
add_custom_command(
  OUTPUT "${generated}/onnx/schema.pb-c.c" "${generated}/onnx/schema.pb-c.h"
  COMMAND "${PROTOC_C}" "--c_out=${generated}" onnx/schema.proto
  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}/src"
  DEPENDS src/onnx/schema.proto
  VERBATIM)

add_library(qmill_objects OBJECT ${sources} "${generated}/onnx/schema.pb-c.c")
target_include_directories(qmill_objects PRIVATE include src)
target_include_directories(qmill_objects SYSTEM PRIVATE "${generated}")
target_compile_definitions(qmill_objects PRIVATE _GNU_SOURCE)
target_link_libraries(qmill_objects PRIVATE ${qmill_dependencies})

add_library(qmill_static STATIC $<TARGET_OBJECTS:qmill_objects>)
target_include_directories(qmill_static PUBLIC include)
target_link_libraries(qmill_static PUBLIC ${qmill_dependencies})
