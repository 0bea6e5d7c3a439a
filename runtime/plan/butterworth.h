/* Fourth-order Butterworth filters, run forwards and then backwards. That has zero phase, halves the
 * amplitude at a corner, and is its own transpose. */
#ifndef WS_BUTTERWORTH_H
#define WS_BUTTERWORTH_H

#include <stddef.h>

/* In Hz. A corner of 0 is left out. */
typedef struct {
    double low, high;
} ws_pass_band;

/* Each corner has two sections of the second order. */
typedef struct {
    int count;
    struct ws_filter_section {
        double gain, b1, a1, a2;
    } sections[4];
} ws_butterworth;

/* So many traces take as long as one, since the recursion is bound by its latency. */
enum { WS_FILTER_LANES = 4 };

/* The corners must lie below the Nyquist frequency. */
ws_butterworth ws_design_butterworth(ws_pass_band band, double sample);
void ws_filter_traces(const ws_butterworth *filter, double *traces, size_t count, size_t samples);

#endif
