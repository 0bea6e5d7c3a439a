/* Settles dt and the layers' tuning in a problem, so that all its plans step the same discrete program.
 * A gauge is a silent plan with no engine. Free it with ws_plan_free. */
#ifndef WS_GAUGE_H
#define WS_GAUGE_H

#include "runtime/mpi/domain/portion.h"

/* Has measured the problem's present model. The portion must outlive it. NULL on a fault. */
ws_plan *ws_open_gauge(const ws_problem *problem, const ws_portion *portion, ws_error *error);
/* Makes the tuning serve the model that the problem gives now, too. */
bool ws_gauge_also(ws_plan *gauge, ws_error *error);
/* Chooses the step and tunes the layers. A dt that the problem gives need only suit the first model; the
 * report's stable_dt is the lowest of all. */
bool ws_settle_gauge(ws_plan *gauge, ws_error *error);
/* Refuses the present model if the settled step is unstable for it. */
bool ws_gauge_admits(ws_plan *gauge, ws_error *error);

/* From any settled plan. */
void ws_copy_tuning(const ws_plan *plan, ws_problem *problem);

#endif
