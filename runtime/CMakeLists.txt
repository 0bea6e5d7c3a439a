file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_library(ws_runtime STATIC ${sources})
target_link_libraries(ws_runtime PUBLIC ws_codegen OpenMP::OpenMP_C Threads::Threads ${CMAKE_DL_LIBS})

# Archives come first, so that the program runs on machines without these libraries.
foreach(name segyio png16 z gif stb jansson)
  find_library(WAVESMITH_${name}_LIBRARY NAMES lib${name}.a ${name} REQUIRED)
  target_link_libraries(ws_runtime PUBLIC ${WAVESMITH_${name}_LIBRARY})
endforeach()
find_library(WAVESMITH_tcc_LIBRARY libtcc.a REQUIRED)
set(WAVESMITH_TCC_ARCHIVE ${PROJECT_BINARY_DIR}/libtcc.a CACHE INTERNAL "A copy that also links into libwavesmith; see tinycc.c")
execute_process(COMMAND ${CMAKE_OBJCOPY} --redefine-sym stdout=ws_tcc_stdout --redefine-sym stderr=ws_tcc_stderr
                        --redefine-sym environ=ws_tcc_environ ${WAVESMITH_tcc_LIBRARY} ${WAVESMITH_TCC_ARCHIVE})
target_link_libraries(ws_runtime PUBLIC ${WAVESMITH_TCC_ARCHIVE} m)

find_file(WAVESMITH_FONT DejaVuSans.ttf PATHS /usr/share/fonts PATH_SUFFIXES truetype/dejavu dejavu TTF REQUIRED)
set_source_files_properties(plot/drawing/text.c PROPERTIES COMPILE_DEFINITIONS "WAVESMITH_FONT=\"${WAVESMITH_FONT}\"")

if(NOT WAVESMITH_MPI)
  set_source_files_properties(mpi/library.c PROPERTIES COMPILE_DEFINITIONS WAVESMITH_WITHOUT_MPI)
endif()

include(workbench/emit/bundle.cmake)
