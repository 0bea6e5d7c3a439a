/* Probes a loaded simulation's derivatives through the public interface, with a loss <y, results> and changes
 * of every material, initial field and wavelet, all drawn at random. */
#ifndef WS_TEST_DERIVATIVES_H
#define WS_TEST_DERIVATIVES_H

#include "codegen/support/text.h"
#include "dsl/include/wavesmith.h"

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    double transpose;   /* how far <J x, y> is from <x, J' y>, relative to the size of either */
    double differences; /* likewise, <x, J' y> from central differences of runs */
    uint64_t bits;      /* a hash of the gradients, the Born data and the Hessian product */
    bool is_linear;     /* the adjoint is that for a linear step from rest */
    int scaled_fields;  /* whose adjoints are stored times a coefficient */
} derivative_probe;

/* Leaves out the differences, unless `step` gives their relative size. */
wavesmith_status probe_derivatives(wavesmith *w, double step, derivative_probe *probe);
/* With no change of the initial fields, and no differences. Materials change even where they are 0. */
wavesmith_status probe_derivatives_at_rest(wavesmith *w, bool by_wavelets, derivative_probe *probe);
/* Holds wavesmith_jvp to wavesmith_vjp, and wavesmith_hvp to differences of that. */
wavesmith_status probe_second_derivatives(wavesmith *w, double step, derivative_probe *probe);

/* One that is linear, starts at rest and gives only traces. */
wavesmith_status load_random_linear_simulation(wavesmith *w, int seed, const char *precision);
/* Holds its derivatives on a back end, under a random schedule, to the interpreter's bits. Adds a line to
 * `faults` if they differ. */
void compare_gradients(int seed, const char *const *options, const char *backend, ws_text *faults);

#endif
