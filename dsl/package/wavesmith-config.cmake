# Gives wavesmith::shared and wavesmith::static, and wavesmith::wavesmith for the first.
include(${CMAKE_CURRENT_LIST_DIR}/wavesmith-targets.cmake)
if(NOT TARGET wavesmith::wavesmith)
  add_library(wavesmith::wavesmith INTERFACE IMPORTED)
  set_target_properties(wavesmith::wavesmith PROPERTIES INTERFACE_LINK_LIBRARIES wavesmith::shared)
endif()
