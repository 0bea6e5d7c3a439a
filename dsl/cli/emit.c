#include "dsl/cli/cli.h"

static int print_kernels(const cli_call *call, wavesmith *w) {
    const char *target = cli_value(call, "target"), *source;
    int status = wavesmith_emit_kernels(w, target ? target : "c", &source);
    return status ? status : cli_print(source);
}

static int emit(const cli_call *call) { return cli_with_handle(call, print_kernels); }

const cli_command cli_emit = {
    .name = "emit",
    .usage = "SCRIPT [name=value ...] [FLAGS]",
    .summary = "Print the kernels that a run would compile",
    .details = "The CUDA kernels need no GPU to be printed.",
    .least_words = 1,
    .most_words = -1,
    .flags =
        {
            {"target", "NAME", "c (default) or cuda", NULL, NULL},
            {"schedule", "TEXT", "force a schedule, as run.json gives it", "schedule", NULL},
        },
    .run = emit,
};
