/* A run in the caller's hands: one shot at a time, a few steps at a time, with the fields open to view. */
#ifndef WS_STEPPER_H
#define WS_STEPPER_H

#include "runtime/plan/plan.h"

typedef struct ws_stepper ws_stepper;

typedef struct {
    int shot, step;
    bool finished; /* every shot has been delivered, and there are no fields any more */
} ws_moment;

/* The plan and the sink must outlive it. NULL on a fault. */
ws_stepper *ws_open_stepper(ws_plan *plan, const ws_sink *sink, ws_error *error);
/* Takes `steps` more, or as many as the shot has left. At the end of a shot it first delivers that one and
 * starts the next. After a fault, only close it. */
bool ws_take_steps(ws_stepper *stepper, int steps, ws_moment *moment, ws_error *error);
/* A field on the grid, as the last step left it. The stepper owns the values, until it is closed. */
const ws_array *ws_view_field(ws_stepper *stepper, int field, ws_error *error);
void ws_close_stepper(ws_stepper *stepper);

#endif
