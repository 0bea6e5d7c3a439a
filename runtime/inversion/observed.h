/* Observed traces, matched to a problem's survey. They stay in their files until a shot needs them. */
#ifndef WS_OBSERVED_H
#define WS_OBSERVED_H

#include "runtime/io/io.h"
#include "runtime/plan/plan.h"
#include "runtime/system/text/words.h"

#include <math.h>
#include <stdlib.h>

typedef struct ws_observed ws_observed;

/* From a folder with NAME.npy, NAME.sgy or NAME.su for each recorded quantity. Refuses traces that contradict
 * the survey, and values that are not finite. NULL on a fault. */
ws_observed *ws_open_observed(const ws_problem *problem, const char *folder, ws_error *error);
/* The same from memory. Borrows one array of (shots, receivers, samples) for each recorded quantity.
 * `positions` is NULL, or the sources and the receivers as a run gives them. `interval` may be 0. */
ws_observed *ws_borrow_observed(const ws_problem *problem, const ws_array *traces, const ws_array *positions,
                                double interval, ws_error *error);
void ws_close_observed(ws_observed *observed);

/* Seconds between samples. If the files do not say, it is 0 until ws_check_observed takes the plan's. */
double ws_observed_interval(const ws_observed *observed);
/* `which` counts the recorded quantities. NULL for borrowed arrays. */
const char *ws_observed_path(const ws_observed *observed, int which);
/* The largest magnitude of any sample. */
double ws_observed_peak(const ws_observed *observed, int which);
/* Refuses another sampling than the plan's, and reports the traces that are dead or missing. */
bool ws_check_observed(ws_observed *observed, const ws_report *report, const ws_observer *observer,
                       ws_error *error);

/* How much a trace counts: 0 if it is dead or missing. */
double ws_observed_weight(const ws_observed *observed, int which, int shot, int receiver);
/* Only for a trace with a weight. */
void ws_read_observed(const ws_observed *observed, int which, int shot, int receiver, double *samples);

/* Sets matches[first[shot] + receiver] to that receiver's trace, or to NULL if it is dead or missing. Traces
 * go by their positions, or by their order in a file that has none. */
bool ws_match_traces(const ws_problem *problem, const size_t *first, const ws_trace_table *table,
                     const ws_trace_row **matches, ws_error *error);

#endif
