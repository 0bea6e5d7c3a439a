# wavesmith_layer(FOLDER USES folder... HEADERS header...) makes the library ws_NAME of a folder's sources. It may use
# the folders that it names, and what those may use, through their headers. tests/e2e/test_layers.py holds it to that.
set(WAVESMITH_LAYERS ${PROJECT_BINARY_DIR}/layers.txt)
file(WRITE ${WAVESMITH_LAYERS} "")

function(wavesmith_layer folder)
  cmake_parse_arguments(layer "" "" "USES;HEADERS" ${ARGN})
  get_filename_component(name ${folder} NAME)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${folder}/*.c)
  add_library(ws_${name} STATIC ${sources})
  set_target_properties(ws_${name} PROPERTIES ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/layers)
  list(TRANSFORM layer_USES REPLACE "^.*/" ws_ OUTPUT_VARIABLE targets)
  target_link_libraries(ws_${name} PUBLIC ${targets})
  set_property(GLOBAL APPEND PROPERTY WAVESMITH_LAYER_TARGETS ws_${name})
  file(APPEND ${WAVESMITH_LAYERS} "${folder}|${layer_USES}|${layer_HEADERS}\n")
endfunction()

# Archives come first, so that the program runs on machines without these libraries.
function(wavesmith_link target)
  foreach(name ${ARGN})
    find_library(WAVESMITH_${name}_LIBRARY NAMES lib${name}.a ${name} REQUIRED)
    target_link_libraries(${target} PUBLIC ${WAVESMITH_${name}_LIBRARY})
  endforeach()
  target_link_libraries(${target} PUBLIC m)
endfunction()

# The same for libraries whose archives libwavesmith takes in too, and hides. Distributions build archives for programs,
# so the build points copies of them at stand-ins for three variables of the C library; see runtime/system/archives.h.
function(wavesmith_carry target)
  foreach(name ${ARGN})
    find_library(WAVESMITH_${name}_LIBRARY NAMES lib${name}.a ${name} REQUIRED)
    set(library ${WAVESMITH_${name}_LIBRARY})
    if(library MATCHES "\\.a$")
      set(library ${PROJECT_BINARY_DIR}/lib${name}.a)
      execute_process(COMMAND ${CMAKE_OBJCOPY} --redefine-sym stdout=ws_archive_stdout --redefine-sym stderr=ws_archive_stderr
                              --redefine-sym environ=ws_archive_environ ${WAVESMITH_${name}_LIBRARY} ${library})
      set_property(GLOBAL APPEND PROPERTY WAVESMITH_CARRIED ${library})
    else()
      set_property(GLOBAL APPEND PROPERTY WAVESMITH_NOT_CARRIED ${name})
    endif()
    target_link_libraries(${target} PUBLIC ${library})
  endforeach()
  target_link_libraries(${target} PUBLIC ws_system m)
endfunction()
