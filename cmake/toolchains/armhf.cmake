# Linux on 32-bit Arm. CMAKE_FIND_ROOT_PATH may name a root file system that has the libraries.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR arm)
set(triple arm-linux-gnueabihf)
include("${CMAKE_CURRENT_LIST_DIR}/common.cmake")
