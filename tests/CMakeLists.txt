find_library(CMOCKA_LIBRARY cmocka REQUIRED)

# Every unit/**/test_*.c is one cmocka program. What they share is in support/.
file(GLOB support CONFIGURE_DEPENDS support/*.c)
file(GLOB_RECURSE programs CONFIGURE_DEPENDS unit/test_*.c)
foreach(program ${programs})
  get_filename_component(name ${program} NAME_WE)
  add_executable(${name} ${program} ${support})
  target_link_libraries(${name} PRIVATE ws_runtime ${CMOCKA_LIBRARY})
  add_test(NAME ${name} COMMAND ${name})
endforeach()
