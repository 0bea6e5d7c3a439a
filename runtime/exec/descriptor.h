/* What engines and the executor need to know of a program, as plain data. */
#ifndef WS_DESCRIPTOR_H
#define WS_DESCRIPTOR_H

#include "codegen/support/abi.h"
#include "runtime/device/array.h"

#include <stdint.h>

typedef struct {
    const char *name;
    ws_pool pool;
    ws_type type;
    int64_t origin, stride[2]; /* in values; an edge array's cells are numbered as they are stored */
    ws_box stored;
    int partner;   /* the array that it swaps storage with at each step, or -1 */
    int adjoint;   /* or -1 */
    int edge_axis; /* along which it exists only on the edges; -1 if it covers the box */
    int scale;     /* its place among its pool's scales if it is stored in float16, and else -1 */
    /* What is injected into an adjoint is multiplied by that coefficient, unless it is -1, and is dropped
     * outside the live cells. */
    int scaled_by;
    ws_box live;
    bool carried; /* from one step to the next */
    bool is_sum;  /* a gradient, which no step reads */
    bool is_watched, read_nearby;
} ws_array_info;

/* An array at some moment of a step. On even steps its partner's storage holds it if `swapped`. */
typedef struct {
    int array, set;
    bool swapped;
} ws_access;

typedef struct {
    const ws_access *list;
    int count;
} ws_accesses;

typedef struct {
    int reach[WS_AXES];
    ws_accesses sampled;  /* before the stage */
    ws_accesses written;  /* by it, of the state */
    ws_accesses injected; /* after it */
    ws_accesses wrapped;  /* after that, along periodic axes */
    int lag[WS_AXES];     /* by which the next stage must trail it, if they work in place */
    /* In a frame of a sparse tape, the value at which a byte for each row tells whether the tapes that it
     * writes or reads were skipped there. Else 0. */
    int64_t skipped_rows;
    bool writes_tapes;
} ws_stage_info;

/* A quantity to write out: its one channel, or what a map makes of its channels. */
typedef struct {
    const ws_channel *channels;
    int first_channel, channel_count;
    int map, transposed_map; /* -1 for none */
} ws_output_info;

typedef struct {
    ws_type type; /* of the arithmetic, and of the results */
    int dimensions, size[WS_AXES], halo[WS_AXES], period[WS_AXES];
    int grid_start[WS_AXES], grid_size[WS_AXES];
    int middle[WS_AXES][2],
        skip[WS_AXES];       /* where it starts and ends, and how much of it edge arrays leave out */
    double cells;            /* from wall to wall */
    bool reuses_temporaries; /* a step writes one in several stages */
    /* The cells that a step of a linear adjoint can pass values along each axis; a path along several takes
     * the sum of their steps. They are 0 for other adjoints. */
    double adjoint_speed[WS_AXES];
    int64_t pool_size[WS_POOL_COUNT];
    ws_span phases[WS_PHASE_COUNT];
    const ws_array_info *arrays;
    const ws_stage_info *stages;
    const ws_map_info *maps;
    const ws_output_info *records, *views;
    const int *finals;       /* arrays */
    const int *adjoint_sets; /* for each set of points, the one that takes its place in the adjoint */
    int array_count, stage_count, map_count, record_count, view_count, final_count, set_count, scale_count;
} ws_descriptor;

static inline size_t ws_value_size(const ws_descriptor *descriptor) { return ws_type_size(descriptor->type); }

static inline size_t ws_pool_bytes(const ws_descriptor *descriptor, ws_pool pool) {
    return (size_t)descriptor->pool_size[pool] * ws_value_size(descriptor);
}

static inline size_t ws_cell_count(const int *size) {
    return (size_t)size[0] * (size_t)size[1] * (size_t)size[2];
}

static inline double ws_box_cells(const ws_descriptor *descriptor) {
    return (double)descriptor->size[0] * descriptor->size[1] * descriptor->size[2];
}

/* How far a phase reads along an axis, all stages together. */
static inline int ws_phase_reach(const ws_descriptor *descriptor, ws_phase phase, int axis) {
    int reach = 0;
    for (int s = 0; s < descriptor->phases[phase].count; s++)
        reach += descriptor->stages[descriptor->phases[phase].first + s].reach[axis];
    return reach;
}

/* The storage of an array, which depends on the step if it has a partner. */
static inline const ws_array_info *ws_storage_of(const ws_descriptor *descriptor, int array, bool swapped,
                                                 int step) {
    const ws_array_info *own = &descriptor->arrays[array];
    return own->partner >= 0 && swapped != (step % 2 != 0) ? &descriptor->arrays[own->partner] : own;
}

static inline int ws_cell_bytes(const ws_array_info *array) {
    return array->scale >= 0 ? (int)sizeof(uint16_t) : (int)ws_type_size(array->type);
}

/* Whether it is part of a shot's state. */
static inline bool ws_is_saved(const ws_array_info *array) {
    return array->carried && array->pool == WS_POOL_STATE;
}

/* Gives the number of cells. */
static inline size_t ws_stored_size(const ws_array_info *array, int *size) {
    for (int axis = 0; axis < WS_AXES; axis++)
        size[axis] = array->stored.high[axis] - array->stored.low[axis];
    return ws_cell_count(size);
}

/* The cells that an edge array has on one side of its axis, which may be none. Those of the high side are
 * stored `skip` cells earlier. */
static inline ws_span ws_edge_cells(const ws_descriptor *descriptor, const ws_array_info *array, int side) {
    int axis = array->edge_axis;
    int first = side == WS_HIGH ? descriptor->middle[axis][WS_HIGH] : array->stored.low[axis],
        end = side == WS_HIGH ? array->stored.high[axis] + descriptor->skip[axis]
                              : descriptor->middle[axis][WS_LOW];
    return (ws_span){first, end - first};
}

/* An array with no data, and with the axes of a box that the grid uses. */
static inline ws_array ws_grid_shape(int dimensions, const int *size, ws_type type) {
    ws_array array = {.type = type};
    for (int axis = 0; axis < WS_AXES; axis++)
        if (ws_axis_used(dimensions, axis)) array.shape[array.rank++] = (size_t)size[axis];
    return array;
}

#endif
