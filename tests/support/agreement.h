/* Holds back ends to the interpreter's bits, on the simulations of random/simulation.lua. */
#ifndef WS_TEST_AGREEMENT_H
#define WS_TEST_AGREEMENT_H

#include "codegen/support/text.h"
#include "dsl/include/wavesmith.h"

/* Makes the cuda back end run on the SIMT shim from now on. */
bool use_gpu_shim(void);

/* `options` are pairs of a name and a value, ending with NULL; the list itself may be NULL. */
wavesmith_status set_options(wavesmith *w, const char *const *options);
wavesmith_status load_random_simulation(wavesmith *w, int seed, const char *const *options);
/* Plans with a schedule and a thread count drawn from `seed`. On cpu it waits for the system compiler. */
wavesmith_status plan_at_random(wavesmith *w, const char *backend, int seed);

/* Runs a seed on each of `backends`, whose names are apart by commas, under `schedules` schedules each. Adds
 * a line to `faults` for each thing that is wrong. */
void compare_backends(int seed, const char *const *options, const char *backends, int schedules,
                      ws_text *faults);

/* The environment's value, or the default. */
int number_from_environment(const char *name, int otherwise);

#endif
