/* What gradient, migrate and invert share. */
#ifndef WS_CLI_MISFIT_H
#define WS_CLI_MISFIT_H

#include "dsl/cli/cli.h"

/* clang-format off */
#define CLI_MISFIT_FLAGS \
    {"observed", "DIR", "a folder as run writes it, with .npy, SEG-Y or SU traces", "observed", NULL}, \
    {"misfit", "NAME", "l2 or correlation", "misfit", NULL}, \
    {"memory", "SIZE", "a cap such as 200MB or 16GB (default: half of what there is)", "memory", NULL}, \
    {"every", "N", "only every N-th step adds to the gradient; changes the result", "every", NULL}, \
    {"compressed", NULL, "checkpoints keep eight bits a value; changes the result", "compressed", "true"}, \
    CLI_ENGINE_FLAGS, \
    CLI_SPLIT_FLAG, \
    CLI_OUTPUT_FLAGS("results")
/* clang-format on */

/* Calls `act`, and prints the misfit that it leaves. Gives the exit status. */
int cli_run_with_misfit(const cli_call *call, wavesmith *w, wavesmith_status (*act)(wavesmith *w));

#endif
