# The library, static and shared, from one set of objects.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.c)
list(FILTER sources EXCLUDE REGEX "/src/(cli|kernels/x86)/")

add_library(qmill_objects OBJECT ${sources})
target_include_directories(qmill_objects PUBLIC include src)
target_compile_definitions(qmill_objects PUBLIC _GNU_SOURCE)
target_link_libraries(qmill_objects PUBLIC ${qmill_dependencies})

add_library(qmill_static STATIC $<TARGET_OBJECTS:qmill_objects>)
target_include_directories(qmill_static PUBLIC include)
target_link_libraries(qmill_static PUBLIC ${qmill_dependencies})
