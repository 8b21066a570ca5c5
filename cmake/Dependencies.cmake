# Finds the libraries that qmill uses, and lists their targets in `qmill_dependencies`.
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)

set(qmill_packages libprotobuf-c yaml-0.1 libzip libjpeg libpng)
pkg_check_modules(packages REQUIRED IMPORTED_TARGET ${qmill_packages})
pkg_check_modules(jansson REQUIRED IMPORTED_TARGET jansson)
find_program(PROTOC_C protoc-c REQUIRED)

# pthreadpool ships no package description.
find_path(PTHREADPOOL_INCLUDE_DIR pthreadpool.h REQUIRED)
find_library(PTHREADPOOL_LIBRARY pthreadpool REQUIRED)
add_library(pthreadpool UNKNOWN IMPORTED)
set_target_properties(pthreadpool PROPERTIES
  IMPORTED_LOCATION "${PTHREADPOOL_LIBRARY}"
  INTERFACE_INCLUDE_DIRECTORIES "${PTHREADPOOL_INCLUDE_DIR}")

set(qmill_dependencies PkgConfig::packages pthreadpool Threads::Threads m)
