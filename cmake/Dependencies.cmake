# Finds the libraries that this build uses, and lists their targets in `qmill_dependencies`.
# `qmill_packages` and `qmill_link_flags` say the same to pkg-config.
find_program(PROTOC_C protoc-c REQUIRED)
set(qmill_dependencies m)
set(qmill_link_flags -lm)

# The runtime's one is found without pkg-config, which few cross toolchains have.
macro(qmill_find name header advice)
  string(TOUPPER "${name}" variable)
  string(MAKE_C_IDENTIFIER "${variable}" variable)
  find_path(${variable}_INCLUDE_DIR ${header})
  find_library(${variable}_LIBRARY ${name})
  if(NOT ${variable}_INCLUDE_DIR OR NOT ${variable}_LIBRARY)
    message(FATAL_ERROR "${name} was not found. Install it, or set ${advice}.")
  endif()
  add_library(${name} UNKNOWN IMPORTED)
  set_target_properties(${name} PROPERTIES
    IMPORTED_LOCATION "${${variable}_LIBRARY}"
    INTERFACE_INCLUDE_DIRECTORIES "${${variable}_INCLUDE_DIR}")
  list(PREPEND qmill_dependencies ${name})
  string(PREPEND qmill_link_flags "-l${name} ")
endmacro()

if(QMILL_PROTOBUF_C_SOURCE)
  add_library(qmill_protobuf_c OBJECT "${QMILL_PROTOBUF_C_SOURCE}/protobuf-c/protobuf-c.c")
  target_compile_options(qmill_protobuf_c PRIVATE -w)
  set(borrowed_parts qmill_protobuf_c)
else()
  qmill_find(protobuf-c protobuf-c/protobuf-c.h "QMILL_PROTOBUF_C_SOURCE to its unpacked source")
endif()

if(QMILL_THREADS)
  find_package(Threads REQUIRED)
  list(PREPEND qmill_dependencies Threads::Threads)
  string(PREPEND qmill_link_flags "${CMAKE_THREAD_LIBS_INIT} ")
endif()

if(NOT QMILL_RUNTIME_ONLY)
  set(qmill_packages yaml-0.1 libzip libjpeg libpng jansson)
  find_package(PkgConfig REQUIRED)
  pkg_check_modules(packages REQUIRED IMPORTED_TARGET ${qmill_packages})
  list(PREPEND qmill_dependencies PkgConfig::packages)
endif()
