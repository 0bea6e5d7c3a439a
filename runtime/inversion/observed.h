/* Observed traces, matched to a problem's survey. They stay in their files until a shot needs them. */
#ifndef WS_OBSERVED_H
#define WS_OBSERVED_H

#include "runtime/io/io.h"
#include "runtime/plan/plan.h"
#include "runtime/system/text/words.h"

#include <math.h>
#include <stdlib.h>

typedef struct ws_observed ws_observed;

/* From a folder with NAME.npy, NAME.sgy, NAME.su or a folder NAME of SEG-2 files for each recorded quantity;
 * or from one quantity's file or SEG-2 folder. Refuses traces that contradict the survey, and values that are
 * not finite. NULL on a fault. */
ws_observed *ws_open_observed(const ws_problem *problem, const char *path, ws_error *error);
/* The same from memory. Borrows one array of (shots, receivers, samples) for each recorded quantity.
 * `positions` is NULL, or the sources and the receivers as a run gives them. `interval` may be 0. */
ws_observed *ws_borrow_observed(const ws_problem *problem, const ws_array *traces, const ws_array *positions,
                                double interval, ws_error *error);
void ws_close_observed(ws_observed *observed);

/* Seconds between samples, or 0 if the files do not say. */
double ws_observed_interval(const ws_observed *observed);
/* `which` counts the recorded quantities. NULL for borrowed arrays. */
const char *ws_observed_path(const ws_observed *observed, int which);
/* The largest magnitude of any sample. */
double ws_observed_peak(const ws_observed *observed, int which);
/* Takes the plan's sampling, and reports how the traces are changed and which are dead or missing. */
bool ws_check_observed(ws_observed *observed, const ws_report *report, const ws_observer *observer,
                       ws_error *error);

/* How much a trace counts: 0 if it is dead or missing. */
double ws_observed_weight(const ws_observed *observed, int which, int shot, int receiver);
/* Whether all traces have the plan's samples as they are. */
bool ws_observed_is_aligned(const ws_observed *observed);
/* Only for such a trace, and one with a weight. */
void ws_read_observed(const ws_observed *observed, int which, int shot, int receiver, double *samples);
/* Call it after a shot's traces have been read in that way. */
void ws_release_observed(const ws_observed *observed, int which);
/* Fills two zeroed gathers at the plan's samples: the traces, and how much each sample counts. That is 0
 * where nothing was recorded. */
bool ws_read_observed_gather(const ws_observed *observed, int which, int shot, int threads, double *traces,
                             double *window, ws_error *error);

/* Sets matches[first[shot] + receiver] to that receiver's trace, or to NULL if it is dead or missing. Traces
 * go by their positions, or by their order in a file that has none. */
bool ws_match_traces(const ws_problem *problem, const size_t *first, const ws_trace_table *table,
                     const ws_trace_row **matches, ws_error *error);

#endif
