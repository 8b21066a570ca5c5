# Finds the libraries that this build uses, and lists their targets in `qmill_dependencies`.
# `qmill_packages` and `qmill_other_libraries` say the same to pkg-config.
find_program(PROTOC_C protoc-c REQUIRED)
set(qmill_dependencies m)
set(qmill_other_libraries -lm)

if(QMILL_PROTOBUF_C_SOURCE)
  get_filename_component(QMILL_PROTOBUF_C_SOURCE "${QMILL_PROTOBUF_C_SOURCE}" ABSOLUTE)
  add_library(qmill_protobuf_c OBJECT "${QMILL_PROTOBUF_C_SOURCE}/protobuf-c/protobuf-c.c")
  target_compile_options(qmill_protobuf_c PRIVATE -w)
  set(borrowed_parts qmill_protobuf_c)
else()
  set(qmill_packages libprotobuf-c)
endif()

if(NOT QMILL_RUNTIME_ONLY)
  list(APPEND qmill_packages yaml-0.1 libzip libjpeg libpng)
endif()
if(qmill_packages)
  find_package(PkgConfig REQUIRED)
  pkg_check_modules(packages REQUIRED IMPORTED_TARGET ${qmill_packages})
  list(PREPEND qmill_dependencies PkgConfig::packages)
endif()

if(QMILL_THREADS)
  find_package(Threads REQUIRED)
  # pthreadpool ships no package description.
  find_path(PTHREADPOOL_INCLUDE_DIR pthreadpool.h)
  find_library(PTHREADPOOL_LIBRARY pthreadpool)
  if(NOT PTHREADPOOL_INCLUDE_DIR OR NOT PTHREADPOOL_LIBRARY)
    message(FATAL_ERROR "pthreadpool was not found. Install it, or set -DQMILL_THREADS=OFF.")
  endif()
  add_library(pthreadpool UNKNOWN IMPORTED)
  set_target_properties(pthreadpool PROPERTIES
    IMPORTED_LOCATION "${PTHREADPOOL_LIBRARY}"
    INTERFACE_INCLUDE_DIRECTORIES "${PTHREADPOOL_INCLUDE_DIR}")
  list(PREPEND qmill_dependencies pthreadpool Threads::Threads)
  set(qmill_other_libraries "-lpthreadpool -lpthread -lm")
endif()
