# How objects become qmill's libraries, with no code that their public functions do not reach.

if(NOT APPLE)
  add_compile_options(-ffunction-sections -fdata-sections)
  add_link_options(LINKER:--gc-sections)
endif()

if(MINGW)
  add_link_options(-static-libgcc) # or each DLL would need the compiler's beside it
endif()

# An archive keeps whatever it is given. So after a selection, the linker first makes one object of
# what is reached. Its inner names become local, since both libraries have kernels.
function(qmill_prune target variable)
  if(NOT qmill_selective OR NOT CMAKE_EXECUTABLE_FORMAT STREQUAL "ELF")
    return()
  endif()
  set(object "${PROJECT_BINARY_DIR}/${target}.o")
  separate_arguments(machine NATIVE_COMMAND "${CMAKE_C_FLAGS}")
  add_custom_command(
    OUTPUT "${object}"
    COMMAND "${CMAKE_C_COMPILER}" ${machine} -r -nostdlib -Wl,--gc-sections,--gc-keep-exported
            ${${variable}} -o "${object}"
    COMMAND "${CMAKE_OBJCOPY}" --localize-hidden "${object}"
    DEPENDS ${${variable}} ${ARGN}
    COMMAND_EXPAND_LISTS VERBATIM)
  set(${variable} "${object}" PARENT_SCOPE)
endfunction()

# Makes NAME_static and, where the system has them, the shared library NAME, from object libraries.
# Lists them in `qmill_libraries`.
function(qmill_add_library name)
  foreach(part IN LISTS ARGN)
    list(APPEND objects $<TARGET_OBJECTS:${part}>)
  endforeach()
  set(libraries ${name}_static)
  if(NOT CMAKE_SYSTEM_NAME STREQUAL "Generic")
    add_library(${name} SHARED ${objects})
    set_target_properties(${name} PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
    list(APPEND libraries ${name})
  endif()
  qmill_prune(${name} objects ${ARGN})
  add_library(${name}_static STATIC ${objects})
  set_target_properties(${name}_static PROPERTIES OUTPUT_NAME ${name} LINKER_LANGUAGE C)
  foreach(library IN LISTS libraries)
    target_include_directories(${library} INTERFACE "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>"
                                                    "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")
  endforeach()
  set(qmill_libraries ${qmill_libraries} ${libraries} PARENT_SCOPE)
endfunction()
