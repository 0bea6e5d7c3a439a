/* Loads a script once for every combination of some values, for a comparison. */
#ifndef WS_API_COMPARE_H
#define WS_API_COMPARE_H

#include "dsl/api/handle.h"
#include "runtime/workbench/workbench.h"

/* The report goes to w->text, and a fault to w->error. The swept settings are restored afterwards. */
bool ws_compare_sweeps(wavesmith *w, const char *script, const wavesmith_sweep *sweeps, int count,
                       int refinement, ws_presentation presentation);

#endif
