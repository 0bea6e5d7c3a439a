/* Takes the place of tinycc.c in libwavesmith, since distributions build libtcc for programs only. */
#include "runtime/device/jit/compilers.h"

bool ws_compile_with_tinycc(const char *source, ws_module *module, ws_error *error) {
    static const char *const flags[] = {"-nostdinc", "-Wall", "-Werror", NULL};
    ws_path program;
    if (!ws_find_program("tcc", &program))
        return ws_runtime_error(error,
                                "there is no tcc program; install tcc, or for the cpu back end gcc or clang");
    return ws_compile_with_program(program.text, flags, source, module, error);
}
