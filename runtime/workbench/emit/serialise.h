/* Serialises a plan's structures. They are copied whole, so only a new pointer needs code here. */
#ifndef WS_SERIALISE_H
#define WS_SERIALISE_H

#include "runtime/workbench/emit/standalone/standalone.h"

void ws_serialise_plan(const ws_standalone_plan *plan, int parameter_count, uint64_t kernels, ws_text *bytes);
void ws_serialise_shot(const ws_shot_points *points, const ws_descriptor *descriptor, int steps,
                       uint64_t kernels, ws_text *bytes);

#endif
