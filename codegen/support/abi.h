/* What the compiler and the executor of its kernels agree on. */
#ifndef WS_ABI_H
#define WS_ABI_H

#include "codegen/support/axes.h"

enum {
    WS_MAX_STAGES = 512,
    /* Cuts along the fast axis are multiples of this, so that no vector straddles one. */
    WS_VECTOR_CELLS = 8,
};

/* Each phase is a list of stages. INIT runs once. SNAPSHOT works out what snapshots need between steps. Only
 * a program made for gradients has the others. TAPING is a step that also writes the tapes, as its INIT does,
 * and IMAGING and INIT_ADJOINT are the transposes of those two. ADJOINT is the transpose of STEP: it has the
 * stages of IMAGING, but reads no tape and adds nothing to the gradient. */
typedef enum {
    WS_INIT,
    WS_STEP,
    WS_SNAPSHOT,
    WS_TAPING,
    WS_IMAGING,
    WS_ADJOINT,
    WS_INIT_ADJOINT,
    WS_PHASE_COUNT
} ws_phase;

static inline bool ws_is_backwards(ws_phase phase) { return phase == WS_IMAGING || phase == WS_ADJOINT; }
static inline bool ws_is_stepping(ws_phase phase) {
    return phase == WS_STEP || phase == WS_TAPING || ws_is_backwards(phase);
}

typedef struct {
    int first, count;
} ws_span;

/* Starts a section of generated C. Each section compiles with nothing but the text before the first. */
#define WS_NEW_SECTION "/* A new section. */\n"

/* Each shot has its own of every pool but the shared one; of the tape pool, one for each step. */
typedef enum { WS_POOL_STATE, WS_POOL_SHARED, WS_POOL_TAPE, WS_POOL_ADJOINT, WS_POOL_COUNT } ws_pool;

/* The power of two by which a field is larger than its float16 values. */
typedef struct {
    float value, inverse;
} ws_scale;

/* How large each field may get from what drives it, as logarithms to base 2. */
typedef struct {
    double *between; /* (fields, fields): the first, where the second is 1 */
    double *of_sets; /* (sets of points, fields): where a step injects 1 */
    double *forcing; /* what the equations or the walls add in a step, whatever the fields are */
} ws_gains;

/* The steps for which scales hold. */
enum { WS_SCALED_STEPS = 32 };

typedef struct {
    int variable, stencil; /* stencil is -1 for none */
    double weight;
} ws_channel_term;

/* A sum of arrays that can be interpolated in space and time as one. */
typedef struct {
    const ws_channel_term *terms;
    int count;
    bool half_step;
    unsigned position;
    int component; /* the observable, where receivers weigh it by their directions; else -1 */
} ws_channel;

/* A map is a kernel that works out each cell of some arrays from nearby cells of others, in double precision.
 * These are its operands. NUMBERS has dt, and then each material that is one number. A write to PEAKS raises
 * the largest size in a block of cells, and one to FAULT does so over all cells. */
enum {
    WS_MAP_NUMBERS,
    WS_MAP_INPUTS,
    WS_MAP_COTANGENTS,
    WS_MAP_OUTPUTS,
    WS_MAP_PEAKS,
    WS_MAP_FAULT,
    WS_MAP_COORDINATES,
    WS_MAP_MATERIALS = WS_MAP_COORDINATES + WS_AXES
};
/* The cells of a row that are evaluated together, and the side of a block of peaks. */
enum { WS_SPAN = 128, WS_BLOCK_SIDE = 8 };

typedef struct {
    int operand, component, offset[WS_AXES];
} ws_map_access;

typedef struct {
    const ws_map_access *reads, *writes;
    int read_count, write_count;
    int scratch; /* spans that the interpreter needs */
} ws_map_info;

/* The kind of a streaming pass's tile: the edges that it has code for, or-ed. An interior tile is in the
 * middle, and has no points. */
enum {
    WS_TILE_Z_LOW = 1,
    WS_TILE_Z_HIGH = 2,
    WS_TILE_Z_EDGE = WS_TILE_Z_LOW | WS_TILE_Z_HIGH,
    WS_TILE_X_EDGE = 4,
    WS_TILE_CORNER = WS_TILE_X_EDGE | WS_TILE_Z_EDGE,
    WS_TILE_INTERIOR = 8,
    WS_TILE_KINDS = 9
};
enum { WS_SOURCES, WS_SAMPLES };

/* The room that a tile needs around what it owns. */
typedef struct {
    int walk_before, walk_after;   /* positions of the walk beyond the owned rows */
    int first_position;            /* of any use, since rows before the box are zeros */
    int need_before, need_after;   /* rows that the owned ones depend on */
    int touch_before, touch_after; /* rows addressed beyond the owned ones */
    int halo[2];                   /* cells at each end of the warp that hold nothing useful */
    int reach;                     /* the most that one read goes along z */
} ws_overlap;

#endif
