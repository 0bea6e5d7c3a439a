/* Serialises a plan's structures. They are copied whole, so only a new pointer needs code here. */
#ifndef WS_SERIALISE_H
#define WS_SERIALISE_H

#include "codegen/support/text.h"
#include "runtime/workbench/emit/standalone/standalone.h"

void ws_serialise_plan(const ws_standalone_plan *plan, uint64_t kernels, ws_text *bytes);
void ws_serialise_shot(const ws_standalone_shot *shot, const ws_job *job, uint64_t kernels, ws_text *bytes);

#endif
