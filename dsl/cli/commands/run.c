/* The commands that step a simulation: run, and with observed data gradient, migrate and invert. */
#include "dsl/cli/cli.h"

#include <stdio.h>

/* clang-format off */
#define SPLIT_FLAG {"split", "HOW", "under mpiexec: shots or domain", CLI_SETTING}
#define RESUME_FLAG {"resume", NULL, "go on from the last iteration", CLI_SETTING}
#define MISFIT_FLAGS \
    {"observed", "PATH", "a file of traces, or a folder as run writes it, or of SEG-2 files", CLI_SETTING}, \
    {"misfit", "NAME", "l2, correlation, envelope, traveltime or transport", CLI_SETTING}, \
    {"memory", "SIZE", "a cap such as 200MB or 16GB (default: chosen for the problem)", CLI_SETTING}, \
    {"every", "N", "only every N-th step adds to the gradient; the default errs by about 1e-5", CLI_SETTING}, \
    {"compressed", NULL, "checkpoints are stored as bfloat16; changes the result", CLI_SETTING}, \
    CLI_ENGINE_FLAGS, \
    SPLIT_FLAG, \
    CLI_OUTPUT_FLAGS("results")
/* clang-format on */

static double number_named(wavesmith *w, const char *name, double fallback) {
    wavesmith_array number;
    return wavesmith_get_result(w, name, &number) ? fallback : *(const double *)number.data;
}

/* Prints what a call has done, if it went well. */
static bool summarise(cli_call *call, wavesmith_status status) {
    if (status || cli_value(call, "quiet") || wavesmith_mpi_rank(call->w) > 0)
        return cli_succeeded(call, status);
    const wavesmith_report *report = wavesmith_get_report(call->w);
    if (call->command != &cli_run) {
        double misfit = number_named(call->w, "misfit", 0),
               initial = number_named(call->w, "initial_misfit", misfit);
        fprintf(stderr, initial == misfit ? "The misfit is %.6g. " : "The misfit is %.6g, from %.6g. ",
                misfit, initial);
    }
    fprintf(stderr, "%d shot%s of %d steps", report->shots, report->shots == 1 ? "" : "s", report->steps);
    if (call->command == &cli_run) fprintf(stderr, " of %.4g s, %.0f cells", report->dt, report->cells);
    fprintf(stderr, ", on %s: %.3g s of stepping. Results are in %s\n", report->backend,
            report->stepping_seconds, cli_value(call, "out") ? cli_value(call, "out") : "out");
    return true;
}

/* A script that returns no simulation has done its own work. */
static bool run_script(cli_call *call) {
    return !wavesmith_has_simulation(call->w) || summarise(call, wavesmith_run(call->w));
}

static bool gradient(cli_call *call) { return summarise(call, wavesmith_gradient(call->w, NULL, NULL)); }
static bool migrate(cli_call *call) { return summarise(call, wavesmith_migrate(call->w)); }
static bool invert(cli_call *call) { return summarise(call, wavesmith_invert(call->w)); }

const cli_command cli_run = {
    .name = "run",
    .usage = "SCRIPT [name=value ...] [FLAGS]",
    .summary = "Run the simulation that a script returns",
    .details =
        "Each name=value sets an option(name, default) of the script, or else its order, dt or spacing.\n"
        "Ctrl-C stops the run and leaves earlier results as they were.\n"
        "WAVESMITH_CACHE moves the cache of compiled code.",
    .takes_script = true,
    .flags = {{"format", "NAME", "of traces: npy (default), segy or su", CLI_SETTING},
              CLI_ENGINE_FLAGS,
              SPLIT_FLAG,
              {"resume", NULL, "skip the shots that an interrupted run finished", CLI_SETTING},
              {"save-state", NULL, "also write the full state after the last step", CLI_SETTING},
              {"continue", "DIR", "start from the state that a run saved in DIR", CLI_SETTING},
              CLI_OUTPUT_FLAGS("results")},
    .run = run_script,
};

const cli_command cli_gradient = {
    .name = "gradient",
    .usage = "SCRIPT --observed PATH [name=value ...] [FLAGS]",
    .summary = "Differentiate the misfit to observed data by the model",
    .details =
        "Writes gradient_MATERIAL.npy, and the misfit in run.json. A script with a loss needs no data.",
    .takes_script = true,
    .flags = {MISFIT_FLAGS,
              {"by", "NAMES", "such as vp,initial_vz,wavelets (default: every material)", CLI_SETTING}},
    .run = gradient,
};

const cli_command cli_migrate = {
    .name = "migrate",
    .usage = "SCRIPT --observed PATH [name=value ...] [FLAGS]",
    .summary = "Image what the model leaves unexplained, by reverse-time migration",
    .details = "Writes image_MATERIAL.npy. With iterations, the image is the change of the model whose Born\n"
               "data fit best.",
    .takes_script = true,
    .flags = {MISFIT_FLAGS,
              {"by", "NAMES", "the materials to image (default: those with bounds, else all)", CLI_SETTING},
              {"iterations", "N", "of least-squares migration (default: none)", CLI_SETTING},
              {"scattered", NULL, "the data have had the model's own waves taken out", CLI_SETTING},
              RESUME_FLAG},
    .run = migrate,
};

const cli_command cli_invert = {
    .name = "invert",
    .usage = "SCRIPT --observed PATH [name=value ...] [FLAGS]",
    .summary = "Fit the model to observed data, by full-waveform inversion",
    .details =
        "The script's key inversion gives bounds, stages, a mask, smoothing and a coarser grid. Writes\n"
        "model_MATERIAL.npy, and after each iteration the model and a checkpoint in iterations/.",
    .takes_script = true,
    .flags = {MISFIT_FLAGS,
              {"by", "NAMES", "the materials to fit (default: those with bounds, else all)", CLI_SETTING},
              {"iterations", "N", "of each stage (default: the script's, else 10)", CLI_SETTING},
              {"batch", "N", "shots an iteration (default: the script's, else all)", CLI_SETTING},
              RESUME_FLAG},
    .run = invert,
};
