#include "dsl/cli/cli.h"

#include "codegen/support/arena.h"

#include <stdlib.h>
#include <string.h>

/* Cuts a copy of the list at each separator. False if a value is empty. */
static bool split(const char *list, char separator, ws_arena *arena, wavesmith_sweep *sweep) {
    char *rest = (char *)ws_arena_format(arena, "%s", list);
    const char **values = WS_NEW(arena, const char *, strlen(list) + 1);
    sweep->values = values;
    for (bool more = !arena->failed; more; rest++) {
        values[sweep->count++] = rest;
        rest += strcspn(rest, (char[]){separator, 0});
        more = *rest;
        *rest = '\0';
        if (!*values[sweep->count - 1] && *list) return false;
    }
    return true;
}

static int read_sweeps(const cli_call *call, wavesmith *w, ws_arena *arena, wavesmith_sweep *sweeps,
                       int *count) {
    static const char *const settings[] = {"backend", "schedule", "threads"};
    for (int k = 1; k < call->word_count; k++) {
        const char *word = call->words[k], *list = strchr(word, '=');
        wavesmith_sweep *sweep = &sweeps[(*count)++];
        if (!list || list == word || !split(list + 1, ',', arena, sweep))
            return cli_refuse(
                call, "'%s' is not name=value,value,...; write it with no spaces, as in order=2,4,8", word);
        sweep->name = ws_arena_format(arena, "%.*s", (int)(list - word), word);
    }
    for (size_t k = 0; k < sizeof settings / sizeof *settings; k++) {
        const char *list = cli_value(call, settings[k]);
        if (!list) continue;
        wavesmith_sweep *sweep = &sweeps[(*count)++];
        *sweep = (wavesmith_sweep){.name = settings[k], .is_setting = true};
        if (!split(list, strcmp(settings[k], "schedule") == 0 ? ';' : ',', arena, sweep))
            return cli_refuse(call, "--%s has an empty value in '%s'", settings[k], list);
        /* One value also holds for the reference. */
        int status = sweep->count == 1 ? (int)wavesmith_set(w, sweep->name, list) : 0;
        if (status) return status;
    }
    return 0;
}

static int compare_script(const cli_call *call, wavesmith *w) {
    const char *refine = cli_value(call, "refine"), *table;
    char *end = "";
    long refinement = refine ? strtol(refine, &end, 10) : 0;
    if (refine && (*end || refinement < 1 || refinement > 8))
        return cli_refuse(call, "--refine takes a whole number from 1 to 8, not '%s'", refine);
    ws_arena arena = {0};
    wavesmith_sweep *sweeps = WS_NEW(&arena, wavesmith_sweep, call->word_count + CLI_MAX_FLAGS);
    int count = 0, status = sweeps ? read_sweeps(call, w, &arena, sweeps, &count) : 0;
    if (arena.failed) status = cli_refuse(call, "out of memory");
    if (!status)
        status = wavesmith_compare(w, call->words[0], sweeps, count, (int)refinement,
                                   cli_value(call, "json") != NULL, &table);
    ws_arena_free(&arena);
    return status ? status : cli_print(table);
}

const cli_command cli_compare = {
    .name = "compare",
    .usage = "SCRIPT [name=value,value,... ...] [FLAGS]",
    .summary = "Measure accuracy against cost, over options, threads or back ends",
    .details =
        "It runs every combination, as in order=2,4,8, and a converged reference. Each misfit is split\n"
        "into the error from space and the error from the time step. Sweeps of threads, back ends and\n"
        "schedules give wall time, speed-up and efficiency.",
    .takes_script = true,
    .forbids_runs = true,
    .loads_script = true,
    .flags =
        {
            {"threads", "LIST", "counts of threads, such as 1,2,4", NULL, NULL},
            {"backend", "LIST", "of auto, cpu, tcc, cuda or reference, with commas", NULL, NULL},
            {"schedule", "LIST", "schedules, separated by semicolons", NULL, NULL},
            CLI_DEVICE_FLAG,
            {"refine", "N", "give the reference a grid N times finer (default: 2 if it needs it)", NULL,
             NULL},
            {"json", NULL, "print the same as JSON", NULL, NULL},
            CLI_OUTPUT_FLAGS("pictures"),
        },
    .with_handle = compare_script,
};
