wavesmith_layer(dsl/builder USES runtime/plan runtime/io HEADERS builder.h value.h)
wavesmith_layer(dsl/lua USES dsl/builder HEADERS interpreter.h)
wavesmith_layer(dsl/api USES dsl/lua runtime/inversion runtime/workbench)

find_path(LUA_INCLUDE_DIR lua.h PATH_SUFFIXES lua5.4 REQUIRED)
find_path(DLPACK_INCLUDE_DIR dlpack/dlpack.h REQUIRED)
target_include_directories(ws_api SYSTEM PRIVATE ${DLPACK_INCLUDE_DIR})
target_include_directories(ws_builder PUBLIC include)
target_include_directories(ws_lua SYSTEM PRIVATE ${LUA_INCLUDE_DIR})
wavesmith_link(ws_lua lua5.4)

# lua/language/NAME.lua becomes the module wavesmith.NAME, and physics/NAME.lua wavesmith.physics.NAME.
file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} lua/language/*.lua physics/*.lua)
foreach(module ${modules})
  string(REGEX REPLACE "^lua/language/|\\.lua$" "" name ${module})
  string(REPLACE "/" "." name ${name})
  string(MAKE_C_IDENTIFIER ws_module_${name} symbol)
  wavesmith_embed(ws_lua ${symbol} ${module})
  string(APPEND declarations "extern const char ${symbol}[];\n")
  string(APPEND entries "    {\"wavesmith.${name}\", ${symbol}},\n")
endforeach()
configure_file(lua/binding/modules.c.in embedded/modules.c @ONLY)
target_sources(ws_lua PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/embedded/modules.c)

file(GLOB_RECURSE commands CONFIGURE_DEPENDS cli/*.c)
add_executable(wavesmith ${commands})
target_link_libraries(wavesmith PRIVATE ws_api)
set_target_properties(wavesmith PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# The program writes its own manual page, so that it lists every command, and the annotations for editors.
wavesmith_embed(wavesmith cli_manual_ending editor/manual_ending.roff)
wavesmith_embed(wavesmith cli_completion_script editor/completion.bash)
add_custom_command(
  TARGET wavesmith POST_BUILD
  COMMAND wavesmith --manual > wavesmith.1
  COMMAND wavesmith run ${CMAKE_CURRENT_SOURCE_DIR}/editor/annotate.lua > wavesmith.lua)
set_property(TARGET wavesmith PROPERTY LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/editor/types.lua)

include(package/library.cmake)
include(package/install.cmake)
