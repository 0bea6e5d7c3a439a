/* The layout of a shot's state: its label, and then each array that steps carry. A plan of tangents takes the
 * layout of the plan that it linearises. */
#include "codegen/rewrite/tangent.h"
#include "codegen/support/hash.h"
#include "runtime/plan/internal.h"

#include <string.h>

/* Gives their number, which is up to 2, and moves `place` past them. Edges are deeper in some programs than
 * in others, but memory is 0 outside its layers. */
static int list_boxes(const ws_compilation *c, int v, size_t *place, ws_state_part *boxes) {
    const ws_variable *variable = &c->program->variables[v];
    int axis = variable->edge_axis, count = 0, end = 0;
    const ws_extent *extent = &c->program->extents[axis];
    bool is_loss = variable->owner.derivative == WS_ZERO;
    for (int side = 0; side < (variable->edges ? 2 : 1); side++) {
        const ws_side *layer = &c->program->scheme.sides[axis][side];
        ws_state_part box = {v, .place = *place};
        memcpy(box.size, c->descriptor.size, sizeof box.size);
        if (variable->edges) {
            if (!ws_is_layer(layer, is_loss ? WS_SUPERGRID : WS_CPML)) continue;
            int depth = layer->cells + side + is_loss,
                first = ws_max(side == WS_LOW ? extent->wall[side] : extent->wall[side] + 1 - depth, end);
            end = side == WS_LOW ? ws_min(first + depth, extent->size) : extent->wall[side] + 1;
            box.first[axis] = ws_fold(c->program, &c->layout, axis, first);
            if ((box.size[axis] = end - first) <= 0) continue;
        }
        *place += ws_cell_count(box.size);
        boxes[count++] = box;
    }
    return count;
}

size_t ws_state_size(const ws_plan *plan) {
    const ws_compilation *c = plan->compilation;
    size_t place = WS_LABEL_VALUES;
    for (int v = 0; v < c->descriptor.array_count; v++)
        if (ws_is_saved(&c->descriptor.arrays[v])) list_boxes(c, v, &place, (ws_state_part[2]){{0}});
    return place;
}

/* Whether a variable of the linearised program holds the values of one of the original's, or their change. */
static bool stands_for(const ws_plan *plan, int own, int original, bool is_change) {
    const ws_equations *equations = plan->origin.compilation->program->equations;
    const ws_variable *a = &plan->compilation->program->variables[own],
                      *b = &plan->origin.compilation->program->variables[original];
    int shift = is_change ? equations->field_count : 0;
    if (a->field >= 0 || b->field >= 0)
        return b->field >= 0 && a->field == b->field + shift &&
               (a->partner >= 0 && a->partner < own) == (b->partner >= 0 && b->partner < original);
    if (a->position != b->position || a->edge_axis != b->edge_axis || a->owner.position != b->owner.position)
        return false;
    if (a->owner.derivative == WS_ZERO || b->owner.derivative == WS_ZERO)
        return a->owner.derivative == b->owner.derivative && a->owner.field == b->owner.field + shift;
    /* The two programs number alike only what the equations themselves hold. */
    if (b->owner.derivative >= equations->graph.count) return false;
    return a->owner.derivative ==
           (is_change ? ws_tangent_of(plan->origin.linearised, b->owner.derivative) : b->owner.derivative);
}

static void add_parts(const ws_compilation *c, int v, size_t place, bool is_change, ws_run_job *run) {
    ws_state_part boxes[2];
    for (int k = 0, count = list_boxes(c, v, &place, boxes); k < count; k++) {
        boxes[k].is_change = is_change;
        WS_APPEND(&run->parts, boxes[k]);
    }
}

/* A rate that the original does not keep is read by nothing. */
static bool has_every_array(const ws_plan *plan, const ws_run_job *run) {
    const ws_program *own = plan->compilation->program;
    bool placed[WS_MAX_VARIABLES] = {0}, has_all = true;
    for (int k = 0; k < run->parts.count; k++) placed[run->parts.items[k].array] = true;
    for (int v = 0; v < own->variable_count; v++)
        has_all &= placed[v] || !ws_is_saved(&plan->compilation->descriptor.arrays[v]) ||
                   (own->variables[v].field >= 0 && own->equations->fields[own->variables[v].field].is_rate);
    return has_all && memcmp(plan->compilation->descriptor.size, plan->origin.compilation->descriptor.size,
                             sizeof(int[WS_AXES])) == 0;
}

bool ws_lay_out_state(const ws_plan *plan, ws_run_job *run, uint64_t *hash, ws_error *error) {
    const ws_compilation *own = plan->compilation,
                         *c = plan->origin.compilation ? plan->origin.compilation : own;
    size_t place = WS_LABEL_VALUES;
    *hash = ws_hash(WS_HASH_START, c->descriptor.size, sizeof c->descriptor.size);
    for (int v = 0; v < c->descriptor.array_count; v++) {
        if (!ws_is_saved(&c->descriptor.arrays[v])) continue;
        if (c == own) add_parts(own, v, place, false, run);
        for (int k = 0; c != own && k < 2 * own->descriptor.array_count; k++)
            if (ws_is_saved(&own->descriptor.arrays[k / 2]) && stands_for(plan, k / 2, v, k % 2))
                add_parts(own, k / 2, place, k % 2, run);
        list_boxes(c, v, &place, (ws_state_part[2]){{0}});
        *hash = ws_hash(ws_hash_text(*hash, c->descriptor.arrays[v].name), &place, sizeof place);
    }
    run->segment.parts = run->parts.items;
    run->segment.part_count = run->parts.count;
    run->segment.values = place;
    if (run->parts.failed) return ws_out_of_memory(error);
    return c == own || has_every_array(plan, run) ||
           ws_input_error(error, c->problem->place,
                          "the linearised form of these equations keeps other arrays in its layers than "
                          "their state has, so a "
                          "segment has only gradients; take forward and second derivatives of a whole run");
}
