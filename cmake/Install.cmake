# The libraries and the headers, with a CMake package and pkg-config files.
include(CMakePackageConfigHelpers)

set(pkgconfig_files qmill_ops.pc)
if(TARGET qmill_static)
  # pkg-config serves this one, since it knows the libraries that it needs.
  install(TARGETS qmill_static)
  list(REMOVE_ITEM qmill_libraries qmill_static)
  list(APPEND pkgconfig_files qmill.pc)
endif()
install(TARGETS ${qmill_libraries} EXPORT qmill-targets)
install(DIRECTORY include/qmill TYPE INCLUDE)

set(package_folder "${CMAKE_INSTALL_LIBDIR}/cmake/qmill")
install(EXPORT qmill-targets NAMESPACE qmill:: FILE qmill-config.cmake
        DESTINATION "${package_folder}")
write_basic_package_version_file(qmill-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES "${PROJECT_BINARY_DIR}/qmill-config-version.cmake" DESTINATION "${package_folder}")

# Relative to the file itself, so that the prefix can still be chosen at install time.
set(pkgconfig_folder "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig")
file(RELATIVE_PATH include_folder "${pkgconfig_folder}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
list(JOIN qmill_packages " " private_packages)
foreach(file IN LISTS pkgconfig_files)
  configure_file(cmake/${file}.in ${file} @ONLY)
  install(FILES "${PROJECT_BINARY_DIR}/${file}" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
endforeach()
