/* Shared by the two kinds of CUDA kernel. */
#ifndef WS_EMIT_CUDA_H
#define WS_EMIT_CUDA_H

#include "codegen/emit/coder.h"
#include "codegen/support/schedule.h"

void ws_write_sweep(ws_coder *coder, const ws_schedule *schedule, ws_phase phase, int place);
void ws_write_stream(ws_coder *coder, const ws_schedule *schedule, ws_phase phase);

/* Declares a sweeping thread's coordinates, its rows from `first` up to `end`, and which of them are in the
 * middle. */
void ws_write_thread_place(ws_coder *coder, const ws_schedule *schedule);
/* If a sweep skips the cells that no wave has reached, one piece of code comes before its updates, and one
 * after them. */
bool ws_skips_cells(const ws_program *program, ws_phase phase);
void ws_write_skip(ws_coder *coder, ws_phase phase);
void ws_write_tracking(ws_coder *coder, ws_phase phase, int place);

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
