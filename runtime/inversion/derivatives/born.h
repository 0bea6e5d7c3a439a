/* Born modelling: the linearised equations, planned and run as an ordinary simulation. */
#ifndef WS_BORN_H
#define WS_BORN_H

#include "runtime/inversion/derivatives/variation.h"

typedef struct ws_born ws_born;

/* For changes of the unknowns that `changes` holds. The problem's tuning must be settled, and `report` be
 * that of a plan of it. NULL on a fault. */
ws_born *ws_plan_born(const ws_problem *problem, const ws_report *report, const ws_settings *settings,
                      const ws_portion *portion, const ws_variation *changes, ws_error *error);
bool ws_born_serves(const ws_born *born, const ws_variation *changes);
/* Reads the model again, and runs with `factor` times the changes. Of a communicator, only rank 0's sink is
 * used. */
bool ws_run_born(ws_born *born, const ws_variation *changes, double factor, const ws_sink *sink,
                 ws_error *error);
ws_plan *ws_plan_of_born(const ws_born *born);
void ws_free_born(ws_born *born);

#endif
