# The Debian package, which holds what is installed, and the native part of the Python package.

if(SKBUILD)
  # pyproject.toml installs this component alone. A wheel cannot hold the links to a soname.
  set(wheel COMPONENT wheel EXCLUDE_FROM_ALL)
  foreach(library qmill qmill_ops)
    install(PROGRAMS $<TARGET_FILE:${library}> RENAME lib${library}.so DESTINATION qmill/native
            ${wheel})
  endforeach()
  install(TARGETS qmill_cli DESTINATION qmill/native ${wheel})
  if(man_page)
    install(FILES "${man_page}" DESTINATION "${SKBUILD_DATA_DIR}/share/man/man1" ${wheel})
    install(FILES "${bash_completion}" RENAME qmill
            DESTINATION "${SKBUILD_DATA_DIR}/share/bash-completion/completions" ${wheel})
  endif()
  return()
endif()

install(FILES LICENSE RENAME copyright TYPE DOC)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The qmill project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "post-training quantization and an integer runtime for ONNX")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "The qmill command, its C libraries and their headers.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
# pkg-config reads the files of a package's private requirements even for a shared link.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libyaml-dev, libzip-dev, libjpeg-dev, libpng-dev, libjansson-dev")
include(CPack)
