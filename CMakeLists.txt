cmake_minimum_required(VERSION 3.18)

file(STRINGS include/qmill/qmill.h version REGEX "^#define QM_VERSION ")
string(REGEX MATCH "[0-9.]+" version "${version}")
project(qmill VERSION ${version} LANGUAGES C)

option(QMILL_TESTS "Build the C tests (needs cmocka)" OFF)
option(QMILL_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(QMILL_WERROR "Treat warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# Contraction would fuse multiplies and adds on some machines only, and so change integer results.
add_compile_options(-ffp-contract=off -fno-math-errno -Wall -Wextra -Wpedantic -Wshadow -Wvla
                    -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 -Wundef)
if(QMILL_WERROR)
  add_compile_options(-Werror)
endif()
if(QMILL_SANITIZE)
  set(sanitizers -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
  add_compile_options(${sanitizers} -fno-omit-frame-pointer)
  add_link_options(${sanitizers})
endif()

include(GNUInstallDirs)
include(cmake/Dependencies.cmake)
include(cmake/Kernels.cmake)
include(cmake/Library.cmake)
include(cmake/OperatorLibrary.cmake)

file(GLOB cli_sources CONFIGURE_DEPENDS src/cli/*.c)
add_executable(qmill_cli ${cli_sources})
target_include_directories(qmill_cli PRIVATE src)
target_compile_definitions(qmill_cli PRIVATE _GNU_SOURCE)
target_link_libraries(qmill_cli PRIVATE qmill_static PkgConfig::jansson)
set_target_properties(qmill_cli PROPERTIES OUTPUT_NAME qmill)

add_executable(generate examples/generate.c)
target_link_libraries(generate PRIVATE qmill_static)

include(cmake/Install.cmake)

if(QMILL_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
