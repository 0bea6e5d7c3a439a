# Every fuzz_*.c is one libFuzzer target. Other builds only list them, for the linter.
file(GLOB targets CONFIGURE_DEPENDS fuzz_*.c)
if(NOT WAVESMITH_FUZZ)
  add_library(fuzz_sources OBJECT EXCLUDE_FROM_ALL harness.c ${targets})
  target_link_libraries(fuzz_sources PRIVATE ws_api)
  return()
endif()

add_library(harness OBJECT harness.c)
target_link_libraries(harness PUBLIC ws_api)
target_link_options(harness PUBLIC -fsanitize=fuzzer LINKER:--wrap=mmap,--wrap=munmap,--wrap=madvise,--wrap=open)

set(seeds ${CMAKE_CURRENT_BINARY_DIR}/seeds)
add_custom_target(
  fuzzers
  COMMAND ${CMAKE_COMMAND} -E env ${environment} ${WAVESMITH_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/seeds.py
          $<TARGET_FILE:wavesmith> ${seeds}
  VERBATIM)
add_dependencies(fuzzers wavesmith)

foreach(target ${targets})
  get_filename_component(name ${target} NAME_WE)
  add_executable(${name} ${target})
  target_link_libraries(${name} PRIVATE harness)
  add_dependencies(fuzzers ${name})
  add_test(NAME ${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run.sh $<TARGET_FILE:${name}>)
endforeach()

get_target_property(commands wavesmith SOURCES)
list(FILTER commands INCLUDE REGEX "/cli/")
list(FILTER commands EXCLUDE REGEX "/(main|manual)\\.c$")
target_sources(fuzz_flags PRIVATE ${commands})
