/* gradient, migrate and invert: the commands that take observed data. */
#include "dsl/cli/cli.h"

#include <stdio.h>

/* clang-format off */
#define MISFIT_FLAGS \
    {"observed", "DIR", "a folder as run writes it, with .npy, SEG-Y or SU traces", "observed", NULL}, \
    {"misfit", "NAME", "l2 or correlation", "misfit", NULL}, \
    {"memory", "SIZE", "a cap such as 200MB or 16GB (default: half of what there is)", "memory", NULL}, \
    {"every", "N", "only every N-th step adds to the gradient; changes the result", "every", NULL}, \
    {"compressed", NULL, "checkpoints are stored as bfloat16; changes the result", "compressed", "true"}, \
    CLI_ENGINE_FLAGS, \
    CLI_SPLIT_FLAG, \
    CLI_OUTPUT_FLAGS("results")
/* clang-format on */

static double number_named(wavesmith *w, const char *name, double fallback) {
    wavesmith_array number;
    return wavesmith_get_result(w, name, &number) ? fallback : *(const double *)number.data;
}

/* Prints the misfit that a call has left. Gives the exit status. */
static int summarise(const cli_call *call, wavesmith *w, int status) {
    if (status || cli_value(call, "quiet") || wavesmith_mpi_rank(w) > 0) return status;
    const wavesmith_report *report = wavesmith_get_report(w);
    const char *folder = cli_value(call, "out");
    double misfit = number_named(w, "misfit", 0), initial = number_named(w, "initial_misfit", misfit);
    fprintf(stderr, "The misfit is %.6g", misfit);
    if (initial != misfit) fprintf(stderr, ", from %.6g", initial);
    fprintf(stderr, ". %d shot%s of %d steps, on %s: %.3g s of stepping. Results are in %s\n", report->shots,
            report->shots == 1 ? "" : "s", report->steps, report->backend, report->stepping_seconds,
            folder ? folder : "out");
    return WAVESMITH_OK;
}

static int gradient(const cli_call *call, wavesmith *w) {
    return summarise(call, w, wavesmith_gradient(w, NULL, NULL));
}
static int migrate(const cli_call *call, wavesmith *w) { return summarise(call, w, wavesmith_migrate(w)); }
static int invert(const cli_call *call, wavesmith *w) { return summarise(call, w, wavesmith_invert(w)); }

const cli_command cli_gradient = {
    .name = "gradient",
    .usage = "SCRIPT --observed DIR [name=value ...] [FLAGS]",
    .summary = "Differentiate the misfit to observed data by the model",
    .details =
        "Writes gradient_MATERIAL.npy, and the misfit in run.json. A script with a loss needs no data.",
    .takes_script = true,
    .flags = {MISFIT_FLAGS,
              {"by", "NAMES", "such as vp,initial_vz,wavelets (default: every material)", "by", NULL}},
    .with_handle = gradient,
};

const cli_command cli_migrate = {
    .name = "migrate",
    .usage = "SCRIPT --observed DIR [name=value ...] [FLAGS]",
    .summary = "Image what the model leaves unexplained, by reverse-time migration",
    .details = "Writes image_MATERIAL.npy. With iterations, the image is the change of the model whose Born\n"
               "data fit best.",
    .takes_script = true,
    .flags = {MISFIT_FLAGS,
              {"by", "NAMES", "the materials to image (default: those with bounds, else all)", "by", NULL},
              {"iterations", "N", "of least-squares migration (default: none)", "iterations", NULL},
              {"scattered", NULL, "the data have had the model's own waves taken out", "scattered", "true"},
              {"resume", NULL, "go on from the last iteration", "resume", "true"}},
    .with_handle = migrate,
};

const cli_command cli_invert = {
    .name = "invert",
    .usage = "SCRIPT --observed DIR [name=value ...] [FLAGS]",
    .summary = "Fit the model to observed data, by full-waveform inversion",
    .details =
        "The script's key inversion gives bounds, stages, a mask, smoothing and a coarser grid. Writes\n"
        "model_MATERIAL.npy, and after each iteration the model and a checkpoint in iterations/.",
    .takes_script = true,
    .flags = {MISFIT_FLAGS,
              {"by", "NAMES", "the materials to fit (default: those with bounds, else all)", "by", NULL},
              {"iterations", "N", "of each stage (default: the script's, else 10)", "iterations", NULL},
              {"batch", "N", "shots an iteration (default: the script's, else all)", "batch", NULL},
              {"resume", NULL, "go on from the last iteration", "resume", "true"}},
    .with_handle = invert,
};
