/* A program as source text. */
#ifndef WS_EMIT_H
#define WS_EMIT_H

#include "codegen/ir/layout.h"
#include "codegen/support/schedule.h"

/* C for TinyCC, gcc and clang alike. It defines `wavesmith_stages`, one function for each stage, which
 * updates any box of cells, so that one text serves all schedules that share C kernels. */
bool ws_emit_c(ws_program *program, const ws_layout *layout, const ws_schedule *schedule, ws_text *out,
               ws_error *error);
/* The same kernels for gcc and clang, with the schedule named, and only the helpers that they use. */
bool ws_emit_c_to_read(ws_program *program, const ws_layout *layout, const ws_schedule *schedule,
                       ws_text *out, ws_error *error);
static inline bool ws_share_c_kernels(const ws_schedule *a, const ws_schedule *b) {
    return a->vector == b->vector && a->ahead == b->ahead && a->early == b->early && a->unroll == b->unroll;
}

/* CUDA for NVRTC and nvcc. It defines a kernel stage_N for each stage and, if the schedule streams,
 * stream_P for each stepping phase P. */
bool ws_emit_cuda(ws_program *program, const ws_layout *layout, const ws_schedule *schedule, ws_text *out,
                  ws_error *error);
/* The same kernels, with only the helpers that they use. */
bool ws_emit_cuda_to_read(ws_program *program, const ws_layout *layout, const ws_schedule *schedule,
                          ws_text *out, ws_error *error);
typedef WS_VECTOR(int64_t) ws_sizes;
/* One of those as a unit of its own: a phase's stage, or with a `place` of -1 its stream. With `sizes` it is
 * a generic kernel, which serves grids of other sizes too, and takes that list as its second argument. */
bool ws_emit_cuda_kernel(ws_program *program, const ws_layout *layout, const ws_schedule *schedule,
                         ws_phase phase, int place, ws_sizes *sizes, ws_text *out, ws_error *error);

/* The schedule of single stages, which is also what a streaming schedule uses for odd steps. */
ws_schedule ws_sweep_of(const ws_program *program, const ws_schedule *schedule);

/* To follow ws_emit_c: `wavesmith_maps`, with a function for each of the first `count` maps that is no longer
 * than that, and NULL for the others. */
void ws_emit_c_maps(const ws_program *program, int count, int most_instructions, ws_text *out);
/* A unit of its own, or to follow ws_emit_cuda: map_N for those maps and, with `has_fixed`, the executor's
 * small kernels, which no equations change. */
void ws_emit_cuda_support(const ws_program *program, bool has_fixed, ws_span maps, ws_text *out);

/* Such as "wavefront:steps=8,x=4,z=512,batch=1". */
void ws_format_schedule(const ws_schedule *schedule, char *text, size_t size);
bool ws_parse_schedule_kind(const char *text, ws_schedule_kind *kind, ws_error *error);
/* Sets the values that the text names, and leaves the others. */
bool ws_parse_schedule(const char *text, ws_schedule *schedule, ws_error *error);

#endif
