#include "dsl/cli/cli.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A positive number, which may end in a unit that scales it. 0 if the text is NULL, and NaN if it is bad. */
static double positive(const char *text, const char *unit, double scale) {
    if (!text) return 0;
    char *end;
    double value = strtod(text, &end);
    end += strspn(end, " ");
    if (!(value > 0) || !isfinite(value) || (*end && strcmp(end, unit) != 0)) return NAN;
    return *end ? value * scale : value;
}

static int check_script(const cli_call *call, wavesmith *w) {
    const char *hertz = cli_value(call, "frequency"), *misfit = cli_value(call, "accuracy"), *report;
    double frequency = positive(hertz, "Hz", 1), accuracy = positive(misfit, "%", 0.01);
    if (isnan(frequency))
        return cli_refuse(call, "--frequency takes a positive number of Hz, not '%s'", hertz);
    if (!(accuracy < 1))
        return cli_refuse(
            call, "--accuracy takes a misfit between 0 and 100%%, such as 1%% or 0.01, not '%s'", misfit);
    int status = wavesmith_check(w, frequency, accuracy, cli_value(call, "json") != NULL, &report);
    return status ? status : cli_print(report);
}

const cli_command cli_check = {
    .name = "check",
    .usage = "SCRIPT [name=value ...] [FLAGS]",
    .summary = "Say what a run would do and cost, and run nothing",
    .details =
        "It gives the discrete scheme, the stable step, the phase error to expect, memory and time, all\n"
        "derived from the script's own equations, and draws the cell and the dispersion curves.",
    .takes_script = true,
    .forbids_runs = true,
    .flags =
        {
            {"accuracy", "MISFIT", "suggest the cheapest order, spacing and step for it, such as 1%", NULL,
             NULL},
            {"frequency", "HZ", "the dominant one (default: the wavelets')", NULL, NULL},
            {"json", NULL, "print the same as JSON", NULL, NULL},
            CLI_ENGINE_FLAGS,
            CLI_OUTPUT_FLAGS("pictures"),
        },
    .with_handle = check_script,
};
