#include "dsl/cli/cli.h"

#include <string.h>

static bool compare_sweeps(cli_call *call, ws_arena *arena) {
    static const char *const settings[] = {"backend", "schedule", "threads", NULL};
    wavesmith_sweep *sweeps = WS_NEW(arena, wavesmith_sweep, call->word_count + CLI_MAX_FLAGS),
                    *sweep = sweeps;
    for (int k = 1; sweeps && k < call->word_count; k++)
        if (!cli_read_sweep(call, call->words[k], ",", arena, sweep++)) return false;
    for (const char *const *name = settings; sweeps && *name; name++) {
        const char *list = cli_value(call, *name);
        if (!list) continue;
        *sweep = (wavesmith_sweep){.name = *name, .is_setting = true};
        if (!cli_split_list(list, strcmp(*name, "schedule") == 0 ? ";" : ",", arena, sweep))
            return cli_refuse(call, "--%s has an empty value in '%s'", *name, list);
        /* One value also holds for the reference. */
        if (sweep++->count == 1 && !cli_succeeded(call, wavesmith_set(call->w, *name, list))) return false;
    }
    if (arena->failed) return ws_out_of_memory(&call->error);
    const char *table;
    wavesmith_status status =
        wavesmith_compare(call->w, call->words[0], sweeps, (int)(sweep - sweeps),
                          (int)cli_number(call, "refine", 0), cli_value(call, "json"), &table);
    return cli_succeeded(call, status) && cli_print(call, table);
}

static bool compare_script(cli_call *call) {
    ws_arena arena = {0};
    bool ok = compare_sweeps(call, &arena);
    ws_arena_free(&arena);
    return ok;
}

const cli_command cli_compare = {
    .name = "compare",
    .usage = "SCRIPT [name=value,value,... ...] [FLAGS]",
    .summary = "Measure accuracy against cost, over options, threads or back ends",
    .details =
        "It runs every combination, as in order=2,4,8 spacing=20,10,5, and a converged reference. Any "
        "script\n"
        "takes order, dt and spacing. Each error is split into the parts from space and from the time step,\n"
        "and rates of convergence are fitted. Sweeps of threads, back ends and schedules give wall time,\n"
        "speed-up and efficiency.",
    .takes_script = true,
    .forbids_runs = true,
    .loads_script = true,
    .flags = {{"threads", "LIST", "counts of threads, such as 1,2,4", CLI_PLAIN},
              {"backend", "LIST", "of auto, cpu, tcc, cuda or reference, with commas", CLI_PLAIN},
              {"schedule", "LIST", "schedules, separated by semicolons", CLI_PLAIN},
              CLI_DEVICE_FLAG,
              {"refine", "N", "give the reference a grid N times finer than the finest (default: chosen)",
               CLI_REFINEMENT},
              {"json", NULL, "print the same as JSON", CLI_PLAIN},
              CLI_OUTPUT_FLAGS("traces and pictures")},
    .run = compare_script,
};
