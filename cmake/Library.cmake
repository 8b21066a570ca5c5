# The library: the runtime, which loads and runs models, and the tools around it.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}" src/*.c)
list(FILTER sources EXCLUDE REGEX "^src/(cli|kernels|oplib)/")
if(WIN32)
  list(REMOVE_ITEM sources src/base/os_posix.c)
else()
  list(REMOVE_ITEM sources src/base/os_windows.c)
endif()
if(QMILL_THREADS)
  list(REMOVE_ITEM sources src/base/one_thread.c)
else()
  list(REMOVE_ITEM sources src/base/threads.c)
endif()

set(runtime_folders "base|scheme|graph|onnx|ops|passes|engine")
set(runtime_api "custom_op|handles|model|operators|session")
set(runtime_sources ${sources})
list(FILTER runtime_sources INCLUDE REGEX "^src/((${runtime_folders})/|api/(${runtime_api})\\.c)")
list(REMOVE_ITEM runtime_sources src/base/folder.c src/base/memory_stream.c src/base/scratch_file.c)
list(REMOVE_ITEM sources ${runtime_sources})

set(generated "${PROJECT_BINARY_DIR}/generated")
file(MAKE_DIRECTORY "${generated}")
add_custom_command(
  OUTPUT "${generated}/onnx/schema.pb-c.c" "${generated}/onnx/schema.pb-c.h"
  COMMAND "${PROTOC_C}" "--c_out=${generated}" onnx/schema.proto
  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}/src"
  DEPENDS src/onnx/schema.proto
  VERBATIM)

function(qmill_add_part name)
  add_library(${name} OBJECT ${ARGN})
  target_include_directories(${name} PRIVATE include src)
  target_include_directories(${name} SYSTEM PRIVATE "${generated}" ${QMILL_PROTOBUF_C_SOURCE})
  target_compile_definitions(${name} PRIVATE _GNU_SOURCE _FILE_OFFSET_BITS=64 QM_EXPORTING)
  target_link_libraries(${name} PRIVATE ${qmill_dependencies})
  set(parts ${parts} ${name} PARENT_SCOPE)
endfunction()

set(parts ${kernel_parts} ${borrowed_parts})
qmill_add_part(qmill_runtime ${runtime_sources} "${generated}/onnx/schema.pb-c.c")

if(NOT QMILL_RUNTIME_ONLY)
  include(cmake/Embed.cmake)
  qmill_embed_targets("${generated}/targets.c")
  qmill_embed_kernels("${generated}/kernel_sources.c")
  qmill_add_part(qmill_tools ${sources} "${generated}/targets.c" "${generated}/kernel_sources.c")
  add_dependencies(qmill_tools qmill_runtime) # for the generated header
endif()

qmill_add_library(qmill ${parts})
target_link_libraries(qmill PRIVATE ${qmill_dependencies})
target_link_libraries(qmill_static INTERFACE ${qmill_dependencies})
