/* What engines and the time loop need to know of a program, as plain data. */
#ifndef WS_ANATOMY_H
#define WS_ANATOMY_H

#include "codegen/ir/layout.h"

typedef struct {
    const char *name;
    ws_pool pool;
    int64_t origin, stride[2]; /* in values; an edge array's cells are numbered as they are stored */
    ws_box stored;
    int twin;
    bool carried; /* from one step to the next */
    bool whole;   /* covers the box */
} ws_array_facts;

/* An array at some moment of a step. On even steps its twin's storage holds it if `traded`. */
typedef struct {
    int array, set;
    bool traded;
} ws_touch;

typedef struct {
    const ws_touch *list;
    int count;
} ws_touches;

typedef struct {
    int reach[WS_AXES];
    ws_touches sampled;  /* before the stage */
    ws_touches injected; /* after it */
    ws_touches wrapped;  /* after that, along periodic axes */
} ws_stage_facts;

typedef struct {
    ws_type type;
    int size[WS_AXES], halo[WS_AXES], period[WS_AXES];
    int64_t pool_size[WS_POOL_COUNT];
    int64_t tables_size;
    int late_step; /* from which the late tables hold; 0 if there are none */
    ws_span phases[WS_PHASE_COUNT];
    const ws_array_facts *arrays;
    const ws_stage_facts *stages;
    int array_count, set_count;
} ws_descriptor;

static inline size_t ws_value_size(const ws_descriptor *descriptor) { return ws_type_size(descriptor->type); }

static inline double ws_box_cells(const ws_descriptor *descriptor) {
    return (double)descriptor->size[0] * descriptor->size[1] * descriptor->size[2];
}

/* The storage of an array, which for twins depends on the step. */
static inline const ws_array_facts *ws_storage_of(const ws_descriptor *descriptor, int array, bool traded,
                                                  int step) {
    const ws_array_facts *own = &descriptor->arrays[array];
    return own->twin >= 0 && traded != (step % 2 != 0) ? &descriptor->arrays[own->twin] : own;
}

#endif
