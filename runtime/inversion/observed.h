/* Observed traces, which stay in their files until a shot needs them. */
#ifndef WS_OBSERVED_H
#define WS_OBSERVED_H

#include "runtime/plan/plan.h"

typedef struct ws_observed ws_observed;

/* From a folder with NAME.npy, NAME.sgy or NAME.su for each recorded quantity. NULL on a fault. */
ws_observed *ws_open_observed(const ws_problem *problem, const char *folder, ws_error *error);
/* Borrows one array of (shots, receivers, samples) for each recorded quantity. `interval` may be 0. */
ws_observed *ws_borrow_observed(const ws_problem *problem, const ws_array *traces, double interval,
                                ws_error *error);
void ws_close_observed(ws_observed *observed);

/* Seconds between samples; 0 if nothing says. */
double ws_observed_interval(const ws_observed *observed);
/* NULL for borrowed arrays. */
const char *ws_observed_path(const ws_observed *observed, int which);
/* Refuses another shape or sampling than the plan's, and values that are not finite. */
bool ws_check_observed(const ws_observed *observed, const ws_report *report, const ws_observer *observer,
                       ws_error *error);
/* (receivers, samples), in the precision of the file. Read it only, and free it. */
bool ws_read_observed(const ws_observed *observed, int which, int shot, ws_array *traces, ws_error *error);

#endif
