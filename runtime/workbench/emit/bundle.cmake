# Compiles in what emit copies out: the templates, and for each target the runtime's own sources with every
# header that they include. Included, this adds the rule; run as a script, it writes the table.
get_filename_component(root ${CMAKE_CURRENT_LIST_DIR}/../../.. ABSOLUTE)
if(NOT CMAKE_SCRIPT_MODE_FILE)
  set(watch CONFIGURE_DEPENDS)
endif()
file(GLOB templates RELATIVE ${root} ${watch} ${root}/templates/standalone/*)
file(GLOB common RELATIVE ${root} ${watch} ${root}/runtime/exec/*.c ${root}/runtime/workbench/emit/standalone/*.c)
list(APPEND common LICENSE runtime/system/clock.c runtime/system/disk.c runtime/device/array.c runtime/device/memory.c codegen/support/arena.c
     codegen/support/error.c codegen/ir/formula.c codegen/ir/graph.c)
file(GLOB c RELATIVE ${root} ${watch} ${root}/runtime/exec/host/*.c)
list(APPEND c runtime/device/host_memory.c runtime/device/mapped_blocks.c)
file(GLOB cuda RELATIVE ${root} ${watch} ${root}/runtime/exec/cuda/*.c)
list(APPEND cuda runtime/device/cuda/driver.c runtime/device/cuda/stream.c)

if(NOT CMAKE_SCRIPT_MODE_FILE)
  file(GLOB_RECURSE headers RELATIVE ${root} ${watch} ${root}/codegen/*.h ${root}/runtime/*.h ${root}/templates/*.h)
  set(inputs ${templates} ${common} ${c} ${cuda} ${headers})
  list(TRANSFORM inputs PREPEND ${root}/)
  set(output ${CMAKE_CURRENT_BINARY_DIR}/embedded/bundle.c)
  add_custom_command(
    OUTPUT ${output}
    COMMAND ${CMAKE_COMMAND} -DOUTPUT=${output} -P ${CMAKE_CURRENT_LIST_FILE}
    DEPENDS ${inputs} ${CMAKE_CURRENT_LIST_FILE}
    VERBATIM)
  target_sources(ws_workbench PRIVATE ${output})
  return()
endif()

cmake_minimum_required(VERSION 3.18)
foreach(target c cuda)
  set(waiting ${common} ${${target}})
  while(waiting)
    list(POP_FRONT waiting path)
    if(NOT path IN_LIST for_${target})
      list(APPEND for_${target} ${path})
      file(STRINGS ${root}/${path} includes REGEX "^#include \"")
      list(TRANSFORM includes REPLACE "^#include \"([^\"]*)\".*" "\\1")
      list(APPEND waiting ${includes})
    endif()
  endwhile()
endforeach()

set(paths ${templates} ${for_c} ${for_cuda})
list(REMOVE_DUPLICATES paths)
foreach(path ${paths})
  file(READ ${root}/${path} bytes HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${bytes}")
  list(FIND for_c ${path} in_c)
  list(FIND for_cuda ${path} in_cuda)
  string(APPEND entries "    {\"${path}\", \"${bytes}\", ${in_c} >= 0, ${in_cuda} >= 0},\n")
endforeach()
file(WRITE ${OUTPUT} "#include \"runtime/workbench/emit/sources.h\"\nconst ws_bundled_file ws_bundle[] = {\n${entries}    {0}};\n")
