#include "dsl/cli/cli.h"

#include <stdio.h>

static void summarise(const wavesmith_report *report, const char *folder) {
    fprintf(stderr,
            "%d shot%s of %d steps of %.4g s, %.0f cells, on %s: %.3g s of stepping. Results are in %s\n",
            report->shots, report->shots == 1 ? "" : "s", report->steps, report->dt, report->cells,
            report->backend, report->stepping_seconds, folder ? folder : "out");
}

static int run_script(const cli_call *call, wavesmith *w) {
    if (!wavesmith_has_simulation(w)) return WAVESMITH_OK; /* the script has done its own work */
    int status = wavesmith_run(w);
    if (!status && !cli_value(call, "quiet") && wavesmith_mpi_rank(w) == 0)
        summarise(wavesmith_get_report(w), cli_value(call, "out"));
    return status;
}

const cli_command cli_run = {
    .name = "run",
    .usage = "SCRIPT [name=value ...] [FLAGS]",
    .summary = "Run the simulation that a script returns",
    .details =
        "Each name=value sets an option(name, default) of the script. Ctrl-C stops the run and leaves\n"
        "earlier results as they were. WAVESMITH_CACHE moves the cache of compiled code.",
    .takes_script = true,
    .flags =
        {
            {"format", "NAME", "of traces: npy (default), segy or su", "format", NULL},
            CLI_ENGINE_FLAGS,
            CLI_SPLIT_FLAG,
            {"resume", NULL, "skip the shots that an interrupted run finished", "resume", "true"},
            {"save-state", NULL, "also write the full state after the last step", "save_state", "true"},
            {"continue", "DIR", "start from the state that a run saved in DIR", "continue", NULL},
            CLI_OUTPUT_FLAGS("results"),
        },
    .with_handle = run_script,
};
