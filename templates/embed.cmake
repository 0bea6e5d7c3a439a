# wavesmith_embed(TARGET SYMBOL FILE) compiles a file into a target, as
#   const char SYMBOL[] (with a closing zero) and const size_t SYMBOL_size.
if(CMAKE_SCRIPT_MODE_FILE)
  file(READ "${INPUT}" bytes HEX)
  string(REGEX REPLACE "(..)" "'\\\\x\\1'," bytes "${bytes}")
  file(WRITE "${OUTPUT}" "#include <stddef.h>\nconst char ${SYMBOL}[] = {${bytes}0};\n"
                         "const size_t ${SYMBOL}_size = sizeof ${SYMBOL} - 1;\n")
  return()
endif()

function(wavesmith_embed target symbol file)
  get_filename_component(input "${file}" ABSOLUTE)
  set(output "${CMAKE_CURRENT_BINARY_DIR}/embedded/${symbol}.c")
  add_custom_command(
    OUTPUT "${output}"
    COMMAND ${CMAKE_COMMAND} "-DINPUT=${input}" "-DOUTPUT=${output}" -DSYMBOL=${symbol}
            -P "${CMAKE_CURRENT_FUNCTION_LIST_FILE}"
    DEPENDS "${input}"
    VERBATIM)
  target_sources(${target} PRIVATE "${output}")
endfunction()
