# libwavesmith, shared and static. Both hold the same objects, and export only the names in the header.
get_property(layers GLOBAL PROPERTY WAVESMITH_LAYER_TARGETS)
list(TRANSFORM layers REPLACE ".+" "$<TARGET_FILE:\\0>" OUTPUT_VARIABLE archives)
get_property(carried GLOBAL PROPERTY WAVESMITH_CARRIED)
get_property(not_carried GLOBAL PROPERTY WAVESMITH_NOT_CARRIED)
set(whole ${CMAKE_CURRENT_BINARY_DIR}/libwavesmith.o)
add_custom_command(
  OUTPUT ${whole}
  COMMAND ${CMAKE_C_COMPILER} -r -nostdlib -Wl,-d -o ${whole} -Wl,--whole-archive ${archives} -Wl,--no-whole-archive
          ${carried}
  COMMAND ${CMAKE_OBJCOPY} --wildcard --keep-global-symbol=wavesmith_* ${whole}
  DEPENDS ${layers}
  VERBATIM)
add_custom_target(ws_whole DEPENDS ${whole})

# The other archives that the program links are not position-independent, so the library takes shared ones.
set(dependencies "")
foreach(name lua5.4 segyio png16 gif pixman-1 jansson ${not_carried} z)
  find_library(WAVESMITH_${name}_SHARED ${name} REQUIRED)
  list(APPEND dependencies ${WAVESMITH_${name}_SHARED})
endforeach()
list(APPEND dependencies ${OpenMP_C_LIBRARIES} pthread ${CMAKE_DL_LIBS} m)
# What is installed names them, since they may lie elsewhere on the machine that links to it.
list(TRANSFORM dependencies REPLACE "^.*/lib([^/]+)\\.(so|a)$" "\\1" OUTPUT_VARIABLE dependency_names)

foreach(kind SHARED STATIC)
  string(TOLOWER ${kind} name)
  add_library(wavesmith_${name} ${kind} ${whole})
  add_library(wavesmith::${name} ALIAS wavesmith_${name})
  add_dependencies(wavesmith_${name} ws_whole)
  target_link_libraries(wavesmith_${name} PRIVATE "$<BUILD_INTERFACE:${dependencies}>"
                                                  "$<INSTALL_INTERFACE:${dependency_names}>")
  target_include_directories(wavesmith_${name} INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
                                                         $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  set_target_properties(wavesmith_${name} PROPERTIES OUTPUT_NAME wavesmith EXPORT_NAME ${name} LINKER_LANGUAGE C
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR} ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endforeach()
set_target_properties(wavesmith_shared PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
# OpenMP's threads outlive a call, so their code must stay loaded.
target_link_options(wavesmith_shared PRIVATE LINKER:-z,nodelete)

# The Python package as a plain folder. Its library finds those that a machine may lack beside itself.
set(python_folder ${PROJECT_BINARY_DIR}/python/wavesmith)
add_library(wavesmith_python MODULE ${whole})
add_dependencies(wavesmith_python ws_whole)
target_link_libraries(wavesmith_python PRIVATE ${dependencies})
target_link_options(wavesmith_python PRIVATE LINKER:-z,nodelete)
set_target_properties(wavesmith_python PROPERTIES OUTPUT_NAME wavesmith LINKER_LANGUAGE C BUILD_WITH_INSTALL_RPATH ON
                      INSTALL_RPATH "$ORIGIN" LIBRARY_OUTPUT_DIRECTORY ${python_folder})
set(copied lua5.4 segyio png16 gif pixman-1 jansson ${not_carried})
if(SKBUILD)
  list(GET OpenMP_C_LIBRARIES 0 WAVESMITH_openmp_SHARED)
  list(APPEND copied z openmp)
endif()
foreach(name ${copied})
  execute_process(COMMAND ${CMAKE_OBJDUMP} -p ${WAVESMITH_${name}_SHARED} OUTPUT_VARIABLE headers)
  if(headers MATCHES "SONAME +([^\n]+)")
    configure_file(${WAVESMITH_${name}_SHARED} ${python_folder}/${CMAKE_MATCH_1} COPYONLY)
  endif()
endforeach()
configure_file(include/wavesmith.h ${python_folder}/include/wavesmith.h COPYONLY)
file(GLOB python_files CONFIGURE_DEPENDS python/wavesmith/*.py python/wavesmith/py.typed)
foreach(file ${python_files})
  configure_file(${file} ${python_folder}/ COPYONLY)
endforeach()
