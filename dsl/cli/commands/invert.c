#include "dsl/cli/misfit.h"

static int act(const cli_call *call, wavesmith *w) { return cli_run_with_misfit(call, w, wavesmith_invert); }
static int invert(const cli_call *call) { return cli_with_handle(call, act); }

const cli_command cli_invert = {
    .name = "invert",
    .usage = "SCRIPT --observed DIR [name=value ...] [FLAGS]",
    .summary = "Fit the model to observed data, by full-waveform inversion",
    .details =
        "The script's key inversion gives bounds, stages, a mask, smoothing and a coarser grid. Writes\n"
        "model_MATERIAL.npy, and after each iteration the model and a checkpoint in iterations/.",
    .least_words = 1,
    .most_words = -1,
    .flags = {CLI_MISFIT_FLAGS,
              {"by", "NAMES", "the materials to fit (default: those with bounds, else all)", "by", NULL},
              {"iterations", "N", "of each stage (default: the script's, else 10)", "iterations", NULL},
              {"batch", "N", "shots an iteration (default: the script's, else all)", "batch", NULL},
              {"resume", NULL, "go on from the last iteration", "resume", "true"}},
    .run = invert,
};
