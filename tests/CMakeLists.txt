find_program(WAVESMITH_PYTHON python3 REQUIRED DOC "A Python with numpy, cffi, scipy, pytest, segyio and obspy")
set(WAVESMITH_TORCH_PYTHON "" CACHE FILEPATH "Another Python with torch, numpy, cffi and pytest, if that one has no torch")
set(WAVESMITH_TEST_CACHE ${PROJECT_BINARY_DIR}/cache CACHE PATH "The tests' kernel cache, which builds may share")
# Tests run side by side, so a thread that waits should soon give up its core.
set(environment WAVESMITH_CACHE=${WAVESMITH_TEST_CACHE} GOMP_SPINCOUNT=1000 OPENBLAS_NUM_THREADS=1 PYTEST_DISABLE_PLUGIN_AUTOLOAD=1)
# bootstrap.sh leaves Python's modules to be compiled by their first import, which must be kept.
list(APPEND environment PYTHONDONTWRITEBYTECODE=)
# glibc then overwrites freed memory, so that reading it shows in the results, also under Python.
list(APPEND environment MALLOC_PERTURB_=165)

add_subdirectory(fuzz)
if(WAVESMITH_FUZZ)
  return()
endif()

find_library(CMOCKA_LIBRARY cmocka REQUIRED)
add_subdirectory(shim)
file(GLOB support CONFIGURE_DEPENDS support/*.c)
add_library(test_support STATIC ${support})
target_link_libraries(test_support PUBLIC ws_api)
target_compile_definitions(test_support PRIVATE SHIM_LIBRARY="$<TARGET_FILE:shim>")
add_dependencies(test_support shim)
add_executable(random_sweep support/random/sweep.c)
target_link_libraries(random_sweep PRIVATE test_support)

# Every unit/**/test_*.c is one cmocka program, run from the root. What they share is in support/.
file(GLOB_RECURSE programs CONFIGURE_DEPENDS unit/test_*.c)
foreach(program ${programs})
  get_filename_component(name ${program} NAME_WE)
  add_executable(${name} ${program})
  target_link_libraries(${name} PRIVATE test_support ${CMOCKA_LIBRARY})
  add_test(NAME ${name} COMMAND ${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES LABELS unit ENVIRONMENT "${environment}")
endforeach()

# Every e2e/**/test_*.py drives the program as a user would.
file(GLOB_RECURSE suites CONFIGURE_DEPENDS e2e/test_*.py)
foreach(suite ${suites})
  get_filename_component(name ${suite} NAME_WE)
  set(python ${WAVESMITH_PYTHON})
  set(variables ${environment} WAVESMITH=$<TARGET_FILE:wavesmith> TORCH_PYTHON=${WAVESMITH_TORCH_PYTHON})
  if(name MATCHES "^test_torch" AND WAVESMITH_TORCH_PYTHON)
    set(python ${WAVESMITH_TORCH_PYTHON})
    list(APPEND variables OMP_NUM_THREADS=1)
  endif()
  add_test(NAME e2e_${name} COMMAND ${python} -m pytest -q -p no:cacheprovider ${suite})
  set_tests_properties(e2e_${name} PROPERTIES LABELS e2e ENVIRONMENT "${variables}")
endforeach()

# The longest start first, so that no core waits at the end.
set_tests_properties(test_derivatives test_random_equations e2e_test_cluster_derivatives e2e_test_docs e2e_test_install
                     e2e_test_terrain e2e_test_torch e2e_test_torch_segments e2e_test_torch_transforms PROPERTIES COST 60)

# Few machines have a German locale installed, so the test of one gets its own.
set(german ${PROJECT_BINARY_DIR}/locales/de_DE)
file(MAKE_DIRECTORY ${german})
add_custom_command(OUTPUT ${german}/LC_NUMERIC COMMAND localedef -i de_DE -f ISO-8859-1 ${german})
target_sources(test_host_process PRIVATE ${german}/LC_NUMERIC)
set_property(TEST test_host_process APPEND PROPERTY ENVIRONMENT LOCPATH=${PROJECT_BINARY_DIR}/locales)

# test_install.py builds the example as a user would; this holds it to the project's warnings and linter.
add_executable(monte_carlo ../examples/embedding/monte_carlo.c)
target_link_libraries(monte_carlo PRIVATE wavesmith::shared m)
add_executable(equations_in_c ../examples/embedding/equations.c)
target_link_libraries(equations_in_c PRIVATE wavesmith::shared m)
# The direct wave takes 0.2 s to the first receiver, and 0.2 s more to the second.
add_test(NAME equations_in_c COMMAND equations_in_c)
set_tests_properties(equations_in_c PROPERTIES LABELS unit ENVIRONMENT "${environment}"
                     PASS_REGULAR_EXPRESSION "peak at 0.36 s.*peak at 0.56 s")
