# Says in one line how to install all that the build lacks. pip shows it when it builds from a git URL.
function(wavesmith_need_packages)
  set(missing "")
  foreach(pair lua.h=liblua5.4-dev libtcc.h=libtcc-dev segyio/segy.h=libsegyio-dev png.h=libpng-dev zlib.h=zlib1g-dev
               gif_lib.h=libgif-dev cairo-ft.h=libcairo2-dev jansson.h=libjansson-dev dlpack/dlpack.h=libdlpack-dev
               DejaVuSans.ttf=fonts-dejavu-core)
    string(REPLACE "=" ";" pair ${pair})
    list(GET pair 0 file)
    list(GET pair 1 package)
    if(NOT ARGN)
      find_file(WAVESMITH_HAS_${package} ${file} PATHS /usr/share/fonts
                PATH_SUFFIXES lua5.4 cairo truetype/dejavu dejavu TTF)
    endif()
    if(NOT WAVESMITH_HAS_${package})
      list(APPEND missing ${package})
    endif()
  endforeach()
  if(missing)
    list(PREPEND missing ${ARGN})
    list(JOIN missing " " missing)
    message(FATAL_ERROR "Building Wavesmith needs more packages. On Debian or Ubuntu, run:\n"
                        "  sudo apt-get install ${missing}\n")
  endif()
endfunction()

# Without a compiler CMake cannot look for the others, so the line names them all. pip sets CC to the compiler that
# Python was built with, whether or not it is there.
if(NOT CMAKE_C_COMPILER AND NOT CMAKE_TOOLCHAIN_FILE)
  if("$ENV{CC}" STREQUAL "")
    find_program(WAVESMITH_ANY_COMPILER NAMES cc gcc clang)
  else()
    get_filename_component(WAVESMITH_ANY_COMPILER "$ENV{CC}" PROGRAM PROGRAM_ARGS unused_flags)
  endif()
  if(NOT WAVESMITH_ANY_COMPILER)
    wavesmith_need_packages(gcc libc6-dev)
  endif()
endif()
