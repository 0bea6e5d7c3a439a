/* The commands that look at a simulation or the machine: check, tune, emit and devices. */
#include "dsl/cli/cli.h"
#include "runtime/system/text/words.h"

#include <stdio.h>
#include <string.h>

/* Another option may be text that holds commas. */
static bool is_list(const char *word) {
    ws_str name = {word, strcspn(word, "=")};
    return ws_str_among(name, "order dt spacing") && strchr(word, ',');
}

static bool check_sweep(cli_call *call) {
    if (cli_value(call, "accuracy"))
        return cli_refuse(call, "--accuracy tries every order, spacing and step itself; give it no lists");
    ws_auto_arena arena = {0};
    wavesmith_sweep *sweeps = WS_NEW(&arena, wavesmith_sweep, call->word_count);
    if (!sweeps) return ws_out_of_memory(&call->error);
    for (int k = 1; k < call->word_count; k++)
        if (!cli_read_sweep(call, call->words[k], is_list(call->words[k]) ? "," : "", &arena, &sweeps[k - 1]))
            return false;
    const char *table;
    wavesmith_status status =
        wavesmith_check_sweep(call->w, call->words[0], sweeps, call->word_count - 1,
                              cli_number(call, "frequency", 0), cli_value(call, "json"), &table);
    return cli_succeeded(call, status) && cli_print(call, table);
}

static bool check_script(cli_call *call) {
    for (int k = 1; k < call->word_count; k++)
        if (is_list(call->words[k])) return check_sweep(call);
    if (!cli_load_script(call)) return false;
    const char *report;
    double frequency = cli_number(call, "frequency", 0), accuracy = cli_number(call, "accuracy", 0);
    wavesmith_status status = wavesmith_check(call->w, frequency, accuracy, cli_value(call, "json"), &report);
    return cli_succeeded(call, status) && cli_print(call, report);
}

const cli_command cli_check = {
    .name = "check",
    .usage = "SCRIPT [name=value ...] [FLAGS]",
    .summary = "Say what a run would do and cost, and run nothing",
    .details =
        "It gives the discrete scheme, the stable step, the phase error to expect, memory and time, all\n"
        "derived from the script's own equations, and draws the cell and the dispersion curves.\n"
        "Lists of order, dt or spacing, as in order=2,4,8, are set side by side.",
    .takes_script = true,
    .loads_script = true,
    .forbids_runs = true,
    .flags = {{"accuracy", "ERROR", "suggest the cheapest order, spacing and step for it, such as 1%",
               CLI_SHARE},
              {"frequency", "HZ", "the dominant one (default: the wavelets')", CLI_HERTZ},
              {"json", NULL, "print the same as JSON", CLI_PLAIN},
              CLI_ENGINE_FLAGS,
              CLI_OUTPUT_FLAGS("pictures")},
    .run = check_script,
};

static bool manage_tunings(cli_call *call) {
    const char *which = cli_value(call, "forget"), *text;
    int given = call->word_count;
    for (int k = 0; k < CLI_MAX_FLAGS; k++) given += call->arguments[k].text != NULL;
    if (given > 1)
        return cli_refuse(call,
                          "--list and --forget each stand alone, as in: wavesmith tune --forget shot.lua");
    return cli_succeeded(call, which ? wavesmith_forget_tunings(call->w, which, &text)
                                     : wavesmith_list_tunings(call->w, &text)) &&
           cli_print(call, text);
}

static bool tune(cli_call *call) {
    if (cli_value(call, "list") || cli_value(call, "forget")) return manage_tunings(call);
    if (!call->word_count)
        return cli_refuse(call, "too few arguments. Usage: wavesmith tune %s", call->command->usage);
    if (!cli_load_script(call)) return false;
    const char *table;
    bool is_gradient = cli_value(call, "gradient") || cli_value(call, "by") || cli_value(call, "every");
    wavesmith_status status = (is_gradient ? wavesmith_tune_gradient
                                           : wavesmith_tune)(call->w, cli_number(call, "budget", 30), &table);
    return cli_succeeded(call, status) && cli_print(call, table);
}

const cli_command cli_tune = {
    .name = "tune",
    .usage = "SCRIPT [name=value ...] [FLAGS]",
    .summary = "Find the fastest schedule for a simulation, and remember it",
    .details = "Later runs with the same equations and shape use it, on this machine and compiler. A stored\n"
               "winner is always timed again, and gives way only to a schedule that beats it by more than "
               "the noise.",
    .takes_script = true,
    .loads_script = true,
    .may_lack_script = true,
    .flags = {{"budget", "SECONDS", "how long to search (default: 30)", CLI_SECONDS},
              {"list", NULL, "with no script: show the stored results", CLI_PLAIN},
              {"forget", "WHICH", "with no script: delete stored results, by identifier or script, or all",
               CLI_PLAIN},
              {"gradient", NULL, "tune gradients, migrations and inversions, and not runs", CLI_PLAIN},
              {"by", "NAMES", "the same, by these (default: every material)", CLI_SETTING},
              {"every", "N", "the same, with this interval (default: chosen)", CLI_SETTING},
              {"backend", "NAME", "auto (default), cpu, tcc or cuda", CLI_SETTING},
              CLI_THREADS_FLAG,
              CLI_DEVICE_FLAG,
              {"schedule", "TEXT", "schedules to time first, whatever the budget, separated by semicolons",
               CLI_SETTING},
              CLI_OUTPUT_FLAGS("pictures")},
    .run = tune,
};

static bool emit_plain(cli_call *call, const char *target, const char *folder) {
    bool adjoint = cli_value(call, "adjoint");
    const char *text;
    if (cli_value(call, "stage") || cli_value(call, "threads"))
        return cli_refuse(call,
                          "--stage and --threads are for the fast kernels; leave them out with --plain");
    if (cli_value(call, "kernel-only"))
        return cli_succeeded(call, wavesmith_emit_plain_kernels(call->w, target, adjoint, &text)) &&
               cli_print(call, text);
    if (!cli_succeeded(call, wavesmith_emit_plain(call->w, target, adjoint, folder))) return false;
    if (!cli_value(call, "quiet"))
        fprintf(stderr, "The program is %s/simulate.%s. Its first lines say how to build it.\n", folder,
                strcmp(target, "cuda") == 0 ? "cu" : "c");
    return true;
}

static bool emit_script(cli_call *call) {
    const char *target = cli_value(call, "target"), *stage = cli_value(call, "stage"), *text;
    if (!target) target = stage && strcmp(stage, "ptx") == 0 ? "cuda" : "c";
    if (stage && cli_value(call, "kernel-only"))
        return cli_refuse(call, "give --stage or --kernel-only, not both");
    if (cli_value(call, "kernel-only")) stage = "kernels";
    if (stage && (cli_value(call, "out") || cli_value(call, "overwrite")))
        return cli_refuse(
            call, "--stage and --kernel-only print, and write no folder; leave out --out and --overwrite");
    const char *folder = cli_value(call, "out") ? cli_value(call, "out") : "out";
    if (cli_value(call, "prefix") && (stage || cli_value(call, "plain")))
        return cli_refuse(
            call,
            "--prefix is for the fast form's header, which --plain, --stage and --kernel-only do not write");
    if (cli_value(call, "plain")) return emit_plain(call, target, folder);
    if (cli_value(call, "adjoint")) return cli_refuse(call, "--adjoint is for the plain source; add --plain");
    if (stage)
        return cli_succeeded(call, wavesmith_emit_stage(call->w, target, stage, &text)) &&
               cli_print(call, text);
    if (!cli_succeeded(call, wavesmith_emit_prefixed(call->w, target, folder, cli_value(call, "prefix"))))
        return false;
    if (!cli_value(call, "quiet"))
        fprintf(stderr, "The program is in %s. There, run: make && ./simulate\n", folder);
    return true;
}

const cli_command cli_emit = {
    .name = "emit",
    .usage = "SCRIPT [name=value ...] [FLAGS]",
    .summary = "Write a simulation as standalone C or CUDA",
    .details =
        "With --plain it writes one short source file to learn from. Otherwise the folder holds the fast\n"
        "kernels that a run would use, a header for calling them from C or Fortran, a driver, its inputs\n"
        "and a Makefile. Files that emit did not write, or that have changed since, make it refuse.\n"
        "Emitting CUDA needs no GPU.",
    .takes_script = true,
    .forbids_runs = true,
    .flags = {{"target", "NAME", "c (default) or cuda", CLI_PLAIN},
              {"plain", NULL, "write one source file that is meant to be read", CLI_PLAIN},
              {"adjoint", NULL, "with --plain, add the transposed kernels and a gradient", CLI_PLAIN},
              {"out", "DIR", "the folder to write (default: out)", CLI_SETTING},
              {"prefix", "NAME", "of the header and its functions (default: simulation)", CLI_PLAIN},
              CLI_SCHEDULE_FLAG,
              {"threads", "N", "how many threads to plan for (default: all cores)", CLI_SETTING},
              {"kernel-only", NULL, "print the kernels, and write nothing", CLI_PLAIN},
              {"stage", "NAME",
               "print the program after equations, lower, hoist, round, fuse, layout, kernels or ptx",
               CLI_PLAIN},
              CLI_OVERWRITE_FLAG,
              CLI_QUIET_FLAG},
    .run = emit_script,
};

static bool print_devices(cli_call *call) {
    const char *text;
    return cli_succeeded(call, wavesmith_describe_devices(call->w, &text)) && cli_print(call, text);
}

const cli_command cli_devices = {
    .name = "devices",
    .usage = "",
    .summary = "Describe the processor and each GPU",
    .run = print_devices,
};
