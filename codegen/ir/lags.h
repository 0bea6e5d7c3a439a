/* How closely the stages of a phase can follow each other through the box, in place. */
#ifndef WS_LAGS_H
#define WS_LAGS_H

#include "codegen/ir/program.h"

/* For each stage, the cells by which the next one, which may be the first of the next step, must trail it. No
 * stage then reads a value that is not written yet, or overwrites one that is still to be read. False if
 * memory ran out. */
bool ws_find_lags(ws_program *program, ws_phase phase, int (*lags)[WS_AXES]);

#endif
