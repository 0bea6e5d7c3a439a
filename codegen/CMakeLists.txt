file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_library(ws_codegen STATIC ${sources})
target_link_libraries(ws_codegen PUBLIC m)

file(GLOB templates CONFIGURE_DEPENDS ../templates/*.h ../templates/*.in)
foreach(template ${templates})
  get_filename_component(name ${template} NAME_WE)
  wavesmith_embed(ws_codegen ws_template_${name} ${template})
endforeach()
