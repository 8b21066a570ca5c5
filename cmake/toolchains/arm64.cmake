# Linux on 64-bit Arm. The libraries are Debian's packages NAME:arm64, or are in a root file system
# that CMAKE_FIND_ROOT_PATH names.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)

set(PKG_CONFIG_EXECUTABLE aarch64-linux-gnu-pkg-config CACHE FILEPATH "pkg-config for the target")
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
