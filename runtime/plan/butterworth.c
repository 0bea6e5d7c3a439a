#include "runtime/plan/butterworth.h"

#include "codegen/support/vectorised.h"

#include <math.h>
#include <stdbool.h>

static void add_corner(ws_butterworth *filter, double cycles_a_sample, bool passes_low) {
    double k = tan(M_PI * cycles_a_sample);
    for (int s = 0; s < 2; s++) {
        double damping = 2 * sin(M_PI * (2 * s + 1) / 8.0), scale = 1 / (1 + damping * k + k * k);
        filter->sections[filter->count++] =
            (struct ws_filter_section){(passes_low ? k * k : 1) * scale, passes_low ? 2 : -2,
                                       2 * (k * k - 1) * scale, (1 - damping * k + k * k) * scale};
    }
}

ws_butterworth ws_design_butterworth(ws_pass_band band, double sample) {
    ws_butterworth filter = {0};
    if (band.high > 0) add_corner(&filter, band.high * sample, true);
    if (band.low > 0) add_corner(&filter, band.low * sample, false);
    return filter;
}

/* One sample of each of several traces. */
typedef double lanes __attribute__((vector_size(WS_FILTER_LANES * sizeof(double))));

__attribute__((always_inline)) static inline void
run_sections(const struct ws_filter_section *sections, int count, double *const *traces, size_t samples) {
    for (int backwards = 0; backwards < 2; backwards++) {
        lanes state[4][2] = {{{0}}};
        for (size_t k = 0; k < samples; k++) {
            size_t at = backwards ? samples - 1 - k : k;
            lanes value = {traces[0][at], traces[1][at], traces[2][at], traces[3][at]};
#pragma GCC unroll 4
            for (int s = 0; s < count; s++) {
                lanes in = sections[s].gain * value;
                value = in + state[s][0];
                state[s][0] = sections[s].b1 * in + state[s][1] - sections[s].a1 * value;
                state[s][1] = in - sections[s].a2 * value;
            }
#pragma GCC unroll 4
            for (int lane = 0; lane < WS_FILTER_LANES; lane++) traces[lane][at] = value[lane];
        }
    }
}

/* With a constant count of sections, the state stays in registers. Lanes that are left over repeat the last
 * trace. */
WS_VECTORISED void ws_filter_traces(const ws_butterworth *filter, double *traces, size_t count,
                                    size_t samples) {
    ws_butterworth own = *filter;
    for (size_t first = 0; first < count; first += WS_FILTER_LANES) {
        double *group[WS_FILTER_LANES];
        for (size_t k = 0; k < WS_FILTER_LANES; k++)
            group[k] = traces + (first + k < count ? first + k : count - 1) * samples;
        if (own.count == 2) run_sections(own.sections, 2, group, samples);
        if (own.count == 4) run_sections(own.sections, 4, group, samples);
    }
}
