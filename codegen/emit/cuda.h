/* Shared by the two kinds of CUDA kernel. */
#ifndef WS_EMIT_CUDA_H
#define WS_EMIT_CUDA_H

#include "codegen/emit/coder.h"
#include "codegen/support/schedule.h"

void ws_write_sweep(ws_coder *coder, const ws_schedule *schedule, ws_phase phase, int place);
void ws_write_stream(ws_coder *coder, const ws_schedule *schedule, ws_phase phase);

const char *ws_parameters_code(const ws_coder *coder);
/* Both conditions, either of which may be "true". */
const char *ws_both(ws_coder *coder, const char *a, const char *b);
/* The condition under which a variable exists on the current cell of a region. */
const char *ws_exists_code(ws_coder *coder, int variable, ws_region region);
/* Off its edges a profile gives some value that is not used. */
const char *ws_cuda_profile(ws_coder *coder, const ws_node *node);
/* A call of "load" or "fetch", under a condition unless that is "true". */
const char *ws_cuda_read(ws_coder *coder, const char *verb, const char *condition, const char *address);
void ws_cuda_store(ws_coder *coder, const char *condition, const char *address, const char *value);

#endif
