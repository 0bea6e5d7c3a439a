/* Where a program's arrays lie in memory. Arrays of one shape form a block, in which the same row or plane of
 * each lies side by side, so that a kernel reaches them all from one pointer with constant offsets. */
#ifndef WS_LAYOUT_H
#define WS_LAYOUT_H

#include "codegen/ir/program.h"

enum { WS_MAX_BLOCKS = 4 * (1 + 2 * 3 * WS_AXES) };

/* Cell (x, y, z) lies at origin + x * stride[0] + y * stride[1] + z, after ws_fold along an edge axis. */
typedef struct {
    char name[32];
    ws_pool pool;
    ws_type type;
    int edge_axis;
    unsigned edges;
    bool padded;     /* has zeros around it, for reads at offsets */
    bool holds_sums; /* which stay in the first copy of a state */
    bool is_float16; /* then its places count such values from the start of the pool */
    int members;
    int64_t origin, stride[2];
    int64_t spacing; /* from one member to the next */
} ws_block;

typedef struct {
    int block;
    int64_t offset;
    bool read_nearby;
    int inject_set, sample_set; /* its places among the arrays that points touch, or -1 */
} ws_storage;

typedef struct {
    int halo[WS_AXES];
    int skip[WS_AXES]; /* the part of the middle that edge arrays leave out */
    int block_count, set_count;
    ws_block blocks[WS_MAX_BLOCKS];
    ws_storage storage[WS_MAX_VARIABLES];
    /* The shared pool starts with the uniforms, and then the profiles. */
    int64_t profiles[WS_MAX_PROFILES], tables_size;
    int64_t pool_size[WS_POOL_COUNT]; /* in values */
} ws_layout;

/* False if a pool would not fit any address space. */
bool ws_lay_out(ws_program *program, bool for_gpu, ws_layout *layout);

static inline int ws_fold(const ws_program *program, const ws_layout *layout, int axis, int cell) {
    return cell < program->extents[axis].high_start ? cell : cell - layout->skip[axis];
}

/* Where a cell of a variable lies in its pool. */
int64_t ws_address(const ws_program *program, const ws_layout *layout, int variable, const int *cell);

/* Two time levels swap storage once a step. This says whether they have when the first `done` stages of a
 * step have run; on odd steps the answer is the other way round. */
bool ws_has_swapped(const ws_program *program, ws_phase phase, int done, int variable);

#endif
