file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_library(ws_runtime STATIC ${sources})
target_link_libraries(ws_runtime PUBLIC ws_codegen OpenMP::OpenMP_C Threads::Threads ${CMAKE_DL_LIBS})
