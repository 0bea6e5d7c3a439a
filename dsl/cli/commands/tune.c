#include "dsl/cli/cli.h"

#include <stdlib.h>

static int tune(const cli_call *call, wavesmith *w) {
    const char *budget = cli_value(call, "budget"), *table;
    char *end = "";
    double seconds = budget ? strtod(budget, &end) : 30;
    if (*end || !(seconds > 0))
        return cli_refuse(call, "--budget takes a positive number of seconds, not '%s'", budget);
    int status = wavesmith_tune(w, seconds, &table);
    return status ? status : cli_print(table);
}

const cli_command cli_tune = {
    .name = "tune",
    .usage = "SCRIPT [name=value ...] [FLAGS]",
    .summary = "Find the fastest schedule for a simulation, and remember it",
    .details = "Later runs with the same equations and shape use it, on this machine and compiler.",
    .takes_script = true,
    .flags =
        {
            {"budget", "SECONDS", "how long to search (default: 30)", NULL, NULL},
            {"backend", "NAME", "auto (default), cpu, tcc or cuda", "backend", NULL},
            CLI_THREADS_FLAG,
            CLI_DEVICE_FLAG,
            {"schedule", "TEXT", "schedules to time first, whatever the budget, separated by semicolons",
             "schedule", NULL},
            CLI_OUTPUT_FLAGS("pictures"),
        },
    .with_handle = tune,
};
