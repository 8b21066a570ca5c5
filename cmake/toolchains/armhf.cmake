# Linux on 32-bit Arm. The libraries are Debian's packages NAME:armhf, or are in a root file system
# that CMAKE_FIND_ROOT_PATH names.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR arm)
set(CMAKE_C_COMPILER arm-linux-gnueabihf-gcc)

set(PKG_CONFIG_EXECUTABLE arm-linux-gnueabihf-pkg-config CACHE FILEPATH "pkg-config for the target")
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
