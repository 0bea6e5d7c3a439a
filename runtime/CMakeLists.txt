wavesmith_layer(runtime/system USES codegen/support HEADERS *.h)
wavesmith_layer(runtime/device USES runtime/system HEADERS array.h gpu.h cuda/stream.h jit/*.h)
wavesmith_layer(runtime/exec USES runtime/device HEADERS executor.h sink.h interpolator.h cuda/gpu.h host/host.h)
wavesmith_layer(runtime/plan USES runtime/exec codegen/emit HEADERS plan.h problem.h derivatives.h parts.h stepper.h butterworth.h)
wavesmith_layer(runtime/io USES runtime/device HEADERS io.h dataset.h survey.h segy.h npy_header.h)
wavesmith_layer(runtime/plot USES runtime/io HEADERS plot.h drawing/drawing.h)
wavesmith_layer(runtime/mpi USES runtime/plan runtime/io HEADERS communicator.h split.h domain/portion.h)
wavesmith_layer(runtime/output USES runtime/plan runtime/plot HEADERS folder.h outputs.h identity.h)
wavesmith_layer(runtime/inversion USES runtime/mpi runtime/output HEADERS optimiser/optimiser.h pictures.h)
wavesmith_layer(runtime/workbench USES runtime/output HEADERS workbench.h)

target_link_libraries(ws_system PUBLIC OpenMP::OpenMP_C Threads::Threads ${CMAKE_DL_LIBS})
wavesmith_link(ws_system jansson z)
wavesmith_link(ws_io segyio)

wavesmith_carry(ws_device tcc)

find_path(WAVESMITH_CAIRO_HEADERS cairo-ft.h PATH_SUFFIXES cairo REQUIRED)
find_path(WAVESMITH_FREETYPE_HEADERS ft2build.h PATH_SUFFIXES freetype2 REQUIRED)
target_include_directories(ws_plot SYSTEM PUBLIC ${WAVESMITH_CAIRO_HEADERS} ${WAVESMITH_FREETYPE_HEADERS})
# Cairo's shared library would bring X11 and a dozen others with it. Its archive needs only these.
wavesmith_carry(ws_plot cairo fontconfig freetype expat brotlidec brotlicommon)
wavesmith_link(ws_plot pixman-1 png16 z gif)

find_file(WAVESMITH_FONT DejaVuSans.ttf PATHS /usr/share/fonts PATH_SUFFIXES truetype/dejavu dejavu TTF REQUIRED)
set_source_files_properties(plot/drawing/text.c PROPERTIES COMPILE_DEFINITIONS "WAVESMITH_FONT=\"${WAVESMITH_FONT}\"")

if(NOT WAVESMITH_MPI)
  set_source_files_properties(mpi/library.c PROPERTIES COMPILE_DEFINITIONS WAVESMITH_WITHOUT_MPI)
endif()

include(workbench/emit/bundle.cmake)
