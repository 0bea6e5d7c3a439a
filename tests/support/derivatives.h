/* Probes a loaded simulation's derivatives through the public interface, with a loss <y, results> and changes
 * of every material, initial field and wavelet, all drawn at random. */
#ifndef WS_TEST_DERIVATIVES_H
#define WS_TEST_DERIVATIVES_H

#include "dsl/include/wavesmith.h"

#include <stdint.h>

typedef struct {
    double transpose;   /* how far <J x, y> is from <x, J' y>, relative to the size of either */
    double differences; /* likewise, <x, J' y> from central differences of runs */
    uint64_t bits;      /* a hash of the gradients, the Born data and the Hessian product */
} derivative_probe;

/* Leaves out the differences, unless `step` gives their relative size. */
wavesmith_status probe_derivatives(wavesmith *w, double step, derivative_probe *probe);
/* Holds wavesmith_jvp to wavesmith_vjp, and wavesmith_hvp to differences of that. */
wavesmith_status probe_second_derivatives(wavesmith *w, double step, derivative_probe *probe);

#endif
