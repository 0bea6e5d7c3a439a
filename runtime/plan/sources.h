/* A source taken apart, for weighing it and for differentiating its weights. */
#ifndef WS_SOURCES_H
#define WS_SOURCES_H

#include "runtime/plan/taps.h"

/* A source's wavelet on whole steps, and half a step later. */
enum { WS_SIGNALS_A_SOURCE = 2 };

/* Each step, a cell of `variable` gains its tap's weight * gain * signal. */
typedef struct {
    int variable, signal;
    ws_expr gain;
    const ws_formula *formula; /* of the gain */
    const ws_taps *taps;       /* along each axis */
} ws_source_part;

typedef bool ws_source_visitor(void *context, const ws_source_part *part);
/* False if memory ran out, or the visitor said so. */
bool ws_visit_source(ws_plan *plan, const ws_source *source, int number, ws_source_visitor *visit,
                     void *context);

/* The share of the wavelet that a step takes: a Dtt field starts at rest, so its first step takes half. */
double ws_signal_share(const ws_plan *plan, int step);

/* The cell and the weight of the n-th of all the combinations of taps. */
static inline double ws_tap_at(const ws_taps *taps, int n, int *cell) {
    double weight = 1;
    for (int axis = WS_FAST; axis >= 0; n /= taps[axis--].count) {
        cell[axis] = taps[axis].cell[n % taps[axis].count];
        weight *= taps[axis].weight[n % taps[axis].count];
    }
    return weight;
}

#endif
