#include "dsl/cli/misfit.h"

#include <stdio.h>

static double number_named(wavesmith *w, const char *name, double fallback) {
    wavesmith_array number;
    return wavesmith_get_result(w, name, &number) ? fallback : *(const double *)number.data;
}

int cli_run_with_misfit(const cli_call *call, wavesmith *w, wavesmith_status (*act)(wavesmith *w)) {
    int status = act(w);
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

static wavesmith_status take_gradient(wavesmith *w) { return wavesmith_gradient(w, NULL, NULL); }
static int act(const cli_call *call, wavesmith *w) { return cli_run_with_misfit(call, w, take_gradient); }
static int gradient(const cli_call *call) { return cli_with_handle(call, act); }

const cli_command cli_gradient = {
    .name = "gradient",
    .usage = "SCRIPT --observed DIR [name=value ...] [FLAGS]",
    .summary = "Differentiate the misfit to observed data by the model",
    .details =
        "Writes gradient_MATERIAL.npy, and the misfit in run.json. A script with a loss needs no data.",
    .least_words = 1,
    .most_words = -1,
    .flags = {CLI_MISFIT_FLAGS,
              {"by", "NAMES", "such as vp,initial_vz,wavelets (default: every material)", "by", NULL}},
    .run = gradient,
};
