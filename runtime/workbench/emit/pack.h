/* Turns a plan's structures into images. They are copied whole, so only a new pointer needs code here. */
#ifndef WS_PACK_H
#define WS_PACK_H

#include "runtime/workbench/emit/kit/kit.h"

void ws_pack_plan(const ws_kit_plan *plan, int parameter_count, uint64_t kernels, ws_text *image);
void ws_pack_shot(const ws_shot_points *points, const ws_descriptor *descriptor, int steps, uint64_t kernels,
                  ws_text *image);

#endif
