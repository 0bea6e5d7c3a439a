/* Takes the arrays of a state that release 0.1.0 saved into a program whose scheme has changed since. */
#include "runtime/exec/internal.h"

#include <string.h>

/* A layer's memory, between edges that may differ in depth. That of the inner derivative of a second one,
 * which alone is read nearby, lay on the nodes, and now lies between them. */
static void carry_edges(ws_executor *e, const ws_descriptor *old, int from, int to, ws_view saved) {
    const ws_array_info *source = &old->arrays[from], *target = &e->descriptor->arrays[to];
    int axis = source->edge_axis, size[WS_AXES], first[WS_AXES] = {0}, nodes = source->read_nearby ? 2 : 1;
    ws_stored_size(source, size);
    for (int k = 0; k < 4 * nodes; k++) {
        /* A short axis is all one edge, so either side may have cells of either. */
        int side = k % 2, own_side = k / 2 % 2, node = k / 4;
        ws_span had = ws_edge_cells(old, source, side), has = ws_edge_cells(e->descriptor, target, own_side);
        int cell = ws_max(had.first, has.first);
        size[axis] = ws_min(had.first + had.count - node, has.first + has.count) - cell;
        first[axis] = cell - own_side * e->descriptor->skip[axis];
        if (size[axis] > 0)
            e->engine->copy(
                e->engine, ws_field_view(&e->forward, 0, to, e->step, first),
                ws_shifted_view(saved, axis, cell + node - side * old->skip[axis] - source->stored.low[axis]),
                size, nodes > 1 ? e->setup.slope_to_flux / 2 : 1, node > 0);
    }
}

static bool is_earlier_level(const ws_descriptor *descriptor, int array) {
    return descriptor->arrays[array].partner >= 0 && descriptor->arrays[array].partner < array;
}

/* From a state whose layers may be thinner. Their memory is kept only if they are not. */
static void carry_array(ws_executor *e, const ws_descriptor *old, int from, int to, char *bytes) {
    const ws_array_info *source = &old->arrays[from], *target = &e->descriptor->arrays[to];
    if (!ws_is_saved(source) || !ws_is_saved(target) || strcmp(source->name, target->name) != 0 ||
        is_earlier_level(old, from) != is_earlier_level(e->descriptor, to) ||
        (target->edge_axis >= 0 && old->cells != e->descriptor->cells))
        return;
    int size[WS_AXES], first[WS_AXES];
    ws_array saved = {1,
                      {ws_stored_size(source, size)},
                      source->type,
                      .data = bytes + ws_saved_bytes(old, from)},
             values = ws_array_borrow(&saved);
    if (!ws_array_move(&values, e->device, &e->device->error)) return;
    ws_view cells = ws_dense_view(&values, 0, size);
    for (int axis = 0; axis < WS_AXES; axis++) {
        first[axis] = e->descriptor->grid_start[axis] - old->grid_start[axis];
        size[axis] = ws_min(size[axis], e->descriptor->size[axis] - first[axis]);
    }
    if (target->edge_axis >= 0) {
        carry_edges(e, old, from, to, cells);
    } else {
        e->engine->copy(e->engine, ws_field_view(&e->forward, 0, to, e->step, first), cells, size, 1, false);
        e->engine->wrap(e->engine, &e->forward.batch, (ws_accesses){&(ws_access){.array = to}, 1}, e->step);
    }
    ws_array_free(&values);
}

void ws_carry_over(ws_executor *e, char *bytes) {
    const ws_descriptor *old = e->setup.first_release;
    for (int from = 0; from < old->array_count; from++)
        for (int to = 0; to < e->descriptor->array_count; to++) carry_array(e, old, from, to, bytes);
}
