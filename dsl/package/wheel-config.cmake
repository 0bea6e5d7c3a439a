# Gives wavesmith::shared and wavesmith::wavesmith, for the library inside the Python package.
get_filename_component(wavesmith_PACKAGE_DIR ${CMAKE_CURRENT_LIST_DIR} DIRECTORY)
if(NOT TARGET wavesmith::wavesmith)
  add_library(wavesmith::shared SHARED IMPORTED)
  set_target_properties(wavesmith::shared PROPERTIES IMPORTED_LOCATION ${wavesmith_PACKAGE_DIR}/libwavesmith.so
                        IMPORTED_NO_SONAME ON INTERFACE_INCLUDE_DIRECTORIES ${wavesmith_PACKAGE_DIR}/include)
  add_library(wavesmith::wavesmith INTERFACE IMPORTED)
  set_target_properties(wavesmith::wavesmith PROPERTIES INTERFACE_LINK_LIBRARIES wavesmith::shared)
endif()
