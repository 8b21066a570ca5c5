# 64-bit Windows, with MinGW-w64. CMAKE_FIND_ROOT_PATH may name further prefixes of libraries.
set(CMAKE_SYSTEM_NAME Windows)
set(CMAKE_SYSTEM_PROCESSOR x86_64)
set(triple x86_64-w64-mingw32)
include("${CMAKE_CURRENT_LIST_DIR}/common.cmake")
