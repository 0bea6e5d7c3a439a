#include "dsl/cli/cli.h"

#include <stdio.h>
#include <string.h>

static int emit_script(const cli_call *call, wavesmith *w) {
    const char *target = cli_value(call, "target"), *folder = cli_value(call, "out"), *text;
    if (!target)
        target = cli_value(call, "stage") && strcmp(cli_value(call, "stage"), "ptx") == 0 ? "cuda" : "c";
    if (!folder) folder = "out";
    const char *stage = cli_value(call, "stage");
    if (stage && cli_value(call, "kernel-only"))
        return cli_refuse(call, "give --stage or --kernel-only, not both");
    if (stage || cli_value(call, "kernel-only")) {
        if (cli_value(call, "out") || cli_value(call, "overwrite"))
            return cli_refuse(
                call,
                "--stage and --kernel-only print, and write no folder; leave out --out and --overwrite");
        int status = wavesmith_emit_stage(w, target, stage ? stage : "kernels", &text);
        return status ? status : cli_print(text);
    }
    int status = wavesmith_emit_folder(w, target, folder);
    if (!status && !cli_value(call, "quiet"))
        fprintf(stderr, "The program is in %s. There, run: make && ./simulate\n", folder);
    return status;
}

const cli_command cli_emit = {
    .name = "emit",
    .usage = "SCRIPT [name=value ...] [FLAGS]",
    .summary = "Write a simulation as standalone C or CUDA",
    .details =
        "The folder holds the kernels that a run would use, a header for calling them from C or Fortran,\n"
        "a driver, its inputs and a Makefile. Files that emit did not write, or that have changed since,\n"
        "make it refuse. Emitting CUDA needs no GPU.",
    .takes_script = true,
    .forbids_runs = true,
    .flags =
        {
            {"target", "NAME", "c (default) or cuda", NULL, NULL},
            {"out", "DIR", "the folder to write (default: out)", "out", NULL},
            CLI_SCHEDULE_FLAG,
            {"threads", "N", "how many threads to plan for (default: all cores)", "threads", NULL},
            {"kernel-only", NULL, "print the kernels, and write nothing", NULL, NULL},
            {"stage", "NAME",
             "print the program after equations, lower, hoist, round, layout, kernels or ptx", NULL, NULL},
            CLI_OVERWRITE_FLAG,
            CLI_QUIET_FLAG,
        },
    .with_handle = emit_script,
};
