# What the toolchain files for operating systems share: GCC for `triple`, and none of the build
# machine's own libraries.
set(CMAKE_C_COMPILER ${triple}-gcc)
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)

if(CMAKE_FIND_ROOT_PATH)
  set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
  set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
  set(roots ${CMAKE_FIND_ROOT_PATH})
else()
  set(roots "/" "/usr/${triple}") # where Debian keeps the packages of other systems
endif()

set(folders "")
foreach(root IN LISTS roots)
  string(APPEND folders "${root}/usr/lib/${triple}/pkgconfig:")
  if(NOT root STREQUAL "/")
    string(APPEND folders "${root}/lib/pkgconfig:${root}/usr/lib/pkgconfig:")
  endif()
endforeach()
set(ENV{PKG_CONFIG_LIBDIR} "${folders}")
