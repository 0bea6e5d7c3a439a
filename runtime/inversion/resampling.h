/* Takes recorded traces to a simulation's samples. */
#ifndef WS_RESAMPLING_H
#define WS_RESAMPLING_H

#include "runtime/exec/executor.h"

typedef struct {
    double start, interval;
    size_t samples;
} ws_time_axis;

/* Replaces the band by one that gives `samples` from time 0 on, and fills in how much each of them counts.
 * The sinc lacks samples near a trace's ends, so that falls to 0 there, unless samples are only picked. False
 * if memory ran out. */
bool ws_make_resampling(ws_time_axis recorded, double sample, size_t samples, ws_band *band, double *window);
void ws_resample_trace(const ws_band *band, const double *recorded, double *trace);

#endif
