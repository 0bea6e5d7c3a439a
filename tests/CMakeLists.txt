find_library(CMOCKA_LIBRARY cmocka REQUIRED)
find_program(WAVESMITH_PYTHON python3 REQUIRED DOC "A Python with numpy, scipy, pytest, segyio and obspy")
set(environment WAVESMITH_CACHE=${PROJECT_BINARY_DIR}/cache)
add_subdirectory(shim)

# Every unit/**/test_*.c is one cmocka program. What they share is in support/.
file(GLOB support CONFIGURE_DEPENDS support/*.c)
file(GLOB_RECURSE programs CONFIGURE_DEPENDS unit/test_*.c)
foreach(program ${programs})
  get_filename_component(name ${program} NAME_WE)
  add_executable(${name} ${program} ${support})
  target_link_libraries(${name} PRIVATE ws_dsl ${CMOCKA_LIBRARY})
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES LABELS unit ENVIRONMENT "${environment}")
endforeach()

# Every e2e/test_*.py drives the program as a user would.
file(GLOB suites CONFIGURE_DEPENDS e2e/test_*.py)
foreach(suite ${suites})
  get_filename_component(name ${suite} NAME_WE)
  add_test(NAME e2e_${name} COMMAND ${WAVESMITH_PYTHON} -B -m pytest -q -p no:cacheprovider ${suite})
  set_tests_properties(e2e_${name} PROPERTIES LABELS e2e ENVIRONMENT "${environment};WAVESMITH=$<TARGET_FILE:wavesmith>")
endforeach()
