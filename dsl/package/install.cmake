# What `cmake --install`, CPack and pip put in place.
include(CMakePackageConfigHelpers)

function(install_notices folder)
  install(FILES ${PROJECT_SOURCE_DIR}/LICENSE ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/NOTICES DESTINATION ${folder})
  foreach(package libtcc-dev libsegyio-dev liblua5.4-dev libpng-dev zlib1g-dev libgif-dev libjansson-dev
                  libcairo2-dev libpixman-1-dev libfreetype-dev libfontconfig-dev libexpat1-dev libbrotli-dev
                  fonts-dejavu-core libdlpack-dev libgomp1)
    get_filename_component(notice /usr/share/doc/${package}/copyright REALPATH)
    install(FILES ${notice} DESTINATION ${folder}/notices RENAME ${package} OPTIONAL)
  endforeach()
  foreach(licence LGPL-2 LGPL-2.1 LGPL-3 GPL-3 Apache-2.0)
    install(FILES /usr/share/common-licenses/${licence} DESTINATION ${folder}/notices OPTIONAL)
  endforeach()
endfunction()

write_basic_package_version_file(wavesmith-config-version.cmake COMPATIBILITY SameMajorVersion)

if(SKBUILD)
  install(DIRECTORY ${python_folder} DESTINATION . PATTERN __pycache__ EXCLUDE)
  install(TARGETS wavesmith DESTINATION ${SKBUILD_SCRIPTS_DIR})
  install(DIRECTORY ${PROJECT_SOURCE_DIR}/examples DESTINATION wavesmith)
  install(FILES package/wheel-config.cmake DESTINATION wavesmith/cmake RENAME wavesmith-config.cmake)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/wavesmith-config-version.cmake DESTINATION wavesmith/cmake)
  install_notices(wavesmith)
  return()
endif()

set(cmake_folder ${CMAKE_INSTALL_LIBDIR}/cmake/wavesmith)
install(TARGETS wavesmith)
install(TARGETS wavesmith_shared wavesmith_static EXPORT libraries)
install(FILES include/wavesmith.h TYPE INCLUDE)
install(EXPORT libraries NAMESPACE wavesmith:: FILE wavesmith-targets.cmake DESTINATION ${cmake_folder})
install(FILES package/wavesmith-config.cmake ${CMAKE_CURRENT_BINARY_DIR}/wavesmith-config-version.cmake
        DESTINATION ${cmake_folder})

# Paths in it are relative to itself, so that they hold under any prefix.
file(RELATIVE_PATH headers_from_pkgconfig ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
list(TRANSFORM dependency_names PREPEND -l OUTPUT_VARIABLE private_libraries)
list(JOIN private_libraries " " private_libraries)
configure_file(package/wavesmith.pc.in wavesmith.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/wavesmith.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

install(FILES ${CMAKE_CURRENT_BINARY_DIR}/wavesmith.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES editor/completion.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME wavesmith)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/wavesmith.lua DESTINATION ${CMAKE_INSTALL_DATADIR}/wavesmith/lua)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/examples DESTINATION ${CMAKE_INSTALL_DATADIR}/wavesmith)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs/ TYPE DOC)
install_notices(${CMAKE_INSTALL_DOCDIR})

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The Wavesmith project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Stencil compiler and runtime for wave simulation")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "gcc | clang, libc6-dev")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "openmpi-bin | mpich, liblua5.4-dev, libsegyio-dev, libpng-dev, libgif-dev, libpixman-1-dev, libjansson-dev")
include(CPack)
