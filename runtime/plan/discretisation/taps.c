#include "runtime/plan/discretisation/taps.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* By set, cell and line; then by weight, which makes the order total whatever qsort does with ties. */
static int compare_entries(const void *left, const void *right) {
    const ws_entry *a = left, *b = right;
    const int keys[] = {a->set - b->set, a->cell[0] - b->cell[0], a->cell[1] - b->cell[1],
                        a->cell[2] - b->cell[2], a->line - b->line};
    for (int k = 0; k < 5; k++)
        if (keys[k]) return keys[k];
    return (a->weight > b->weight) - (a->weight < b->weight);
}

static ws_quad quad_of(const ws_entry *entry) {
    return (ws_quad){entry->set, {entry->cell[0], entry->cell[1], entry->cell[2] / WS_QUAD * WS_QUAD}};
}

static bool starts_quad(const ws_entry *entries, size_t k) {
    if (k == 0) return true;
    ws_quad own = quad_of(&entries[k]), before = quad_of(&entries[k - 1]);
    return memcmp(&own, &before, sizeof own) != 0;
}

static bool repeats(const ws_entry *entries, size_t k) {
    return k > 0 && memcmp(&entries[k], &entries[k - 1], offsetof(ws_entry, number)) == 0;
}

bool ws_build_points(ws_entries *list, bool into_cells, int lines, ws_type type, ws_arena *arena, ws_points *points, int *places) {
    const ws_entry *entries = list->items;
    size_t count = list->failed ? 0 : (size_t)list->count, distinct = 0;
    int quad_count = 0;
    if (count) qsort(list->items, count, sizeof *entries, compare_entries);
    for (size_t k = 0; k < count; k++) quad_count += starts_quad(entries, k), distinct += !repeats(entries, k);
    int rows = into_cells ? WS_QUAD * quad_count : lines;
    ws_quad *quads = WS_NEW(arena, ws_quad, quad_count);
    int *starts = WS_NEW(arena, int, rows + 2), *columns = WS_NEW(arena, int, distinct);
    ws_array weights = {.type = type, .data = ws_arena_alloc(arena, distinct, ws_type_size(type))};
    bool ok = !list->failed && !arena->failed;
    /* Count each row's entries, and then put them in their places. */
    for (int pass = 0; ok && pass < 2; pass++) {
        int quad = -1, at = 0;
        double sum = 0;
        for (size_t k = 0; k < count; k++) {
            if (starts_quad(entries, k)) quads[++quad] = quad_of(&entries[k]);
            int value = WS_QUAD * quad + entries[k].cell[2] % WS_QUAD, row = into_cells ? value : entries[k].line;
            if (!repeats(entries, k)) at = starts[row + 2 - pass]++;
            if (pass == 0) continue;
            sum = repeats(entries, k) ? sum + entries[k].weight : entries[k].weight;
            columns[at] = into_cells ? entries[k].line : value;
            ws_array_set(&weights, (size_t)at, sum);
            if (places) places[entries[k].number] = at;
        }
        for (int row = 0; pass == 0 && row < rows; row++) starts[row + 2] += starts[row + 1];
    }
    *points = (ws_points){quads, quad_count, {rows, starts, columns, weights.data}};
    free(list->items);
    return ok;
}

double ws_place_of(const ws_compilation *c, const ws_point *point, int axis) {
    const ws_grid *grid = &c->program->scheme.grid;
    if (!ws_axis_used(c->program->equations->dimensions, axis)) return 0;
    return (point->at[axis] - grid->origin[axis]) / grid->spacing[axis] +
           c->program->extents[axis].grid_start;
}

static const ws_taps only_cell = {1, {0}, {1}};

/* Drops cells that hold nothing, and brings periodic images home. */
static ws_taps live_taps(ws_line line, const ws_taps *taps) {
    ws_taps live = {0};
    const ws_extent *extent = line.extent;
    for (int k = 0; k < taps->count; k++) {
        int cell = extent->period ? (taps->cell[k] % extent->period + extent->period) % extent->period
                                  : taps->cell[k];
        if (cell >= 0 && cell < extent->size) ws_add_tap(&live, cell, taps->weight[k]);
    }
    return live;
}

static ws_taps through_stencil(const ws_extent *extent, const ws_stencil *stencil, const ws_taps *taps) {
    ws_taps spread = {0};
    for (int k = 0; k < taps->count; k++) {
        int cell = taps->cell[k];
        bool on_edge = cell >= 0 && cell < extent->size && stencil->edges & ws_segment_of(extent, cell);
        const double *weights = on_edge ? stencil->rows[ws_edge_row(extent, cell)] : stencil->weights;
        for (int j = 0; j < (on_edge ? WS_BAND_WIDTH : stencil->count); j++)
            ws_add_tap(&spread, cell + j + (on_edge ? -WS_BAND : stencil->first),
                       taps->weight[k] * weights[j]);
    }
    return spread;
}

/* A window takes the whole's taps, so that their weights have the same bits. */
static const ws_compilation *placing(const ws_compilation *c) { return c->whole ? c->whole : c; }

static bool is_cut(const ws_compilation *c, int axis) { return c->whole && c->descriptor.grid_size[axis] != c->whole->descriptor.grid_size[axis]; }

static ws_taps within_window(const ws_compilation *c, int axis, const ws_taps *taps) {
    if (!is_cut(c, axis) && !c->first_node[axis]) return *taps;
    const ws_extent *own = &c->program->extents[axis], *whole = &c->whole->program->extents[axis];
    ws_taps kept = {0};
    for (int k = 0; k < taps->count; k++) {
        int cell = taps->cell[k] - whole->grid_start - c->first_node[axis] + own->grid_start;
        if (whole->period) cell = (cell + whole->period) % whole->period;
        if (cell >= own->wall[WS_LOW] && cell <= own->wall[WS_HIGH]) ws_add_tap(&kept, cell, taps->weight[k]);
    }
    return kept;
}

static ws_taps term_taps(const ws_compilation *c, const ws_channel *channel, const ws_channel_term *term,
                         const ws_point *point, int axis) {
    const ws_program *program = c->program;
    if (!ws_axis_used(program->equations->dimensions, axis)) return only_cell;
    ws_line line = ws_line_of(program, term->variable, axis);
    const ws_stencil *stencil = term->stencil >= 0 && program->stencils[term->stencil].axis == axis
                                    ? &program->stencils[term->stencil]
                                    : NULL;
    /* A stencil's result has no images of its own, so it is read from inside the walls. */
    static const ws_closure plain[2] = {WS_ZERO_BEYOND, WS_ZERO_BEYOND};
    ws_taps taps =
        ws_point_taps(stencil ? (ws_line){line.extent, plain, channel->position >> axis & 1} : line,
                      ws_place_of(c, point, axis));
    if (stencil) taps = through_stencil(line.extent, stencil, &taps);
    return live_taps(line, &taps);
}

static int list_receiver_taps(const ws_compilation *c, const ws_shot *shot, ws_entries *list) {
    const ws_program *program = c->program;
    int channels = 0;
    for (int k = 0; k < program->record_count; k++) channels += program->records[k].channels.count;
    for (int line = 0; line < channels * shot->receiver_count; line++) {
        const ws_channel *channel = &program->channels[line / shot->receiver_count];
        for (const ws_channel_term *term = channel->terms; term < channel->terms + channel->count; term++) {
            ws_taps taps[WS_AXES];
            for (int axis = 0; axis < WS_AXES; axis++) {
                taps[axis] = term_taps(placing(c), channel, term,
                                       &shot->receivers[line % shot->receiver_count], axis);
                taps[axis] = within_window(c, axis, &taps[axis]);
            }
            for (int i = 0; i < taps[0].count; i++)
                for (int j = 0; j < taps[1].count; j++)
                    for (int k = 0; k < taps[2].count; k++)
                        WS_APPEND(list, (ws_entry){c->layout.storage[term->variable].sample_set,
                                                      {taps[0].cell[i], taps[1].cell[j], taps[2].cell[k]},
                                                      line, 0,
                                                      term->weight * taps[0].weight[i] * taps[1].weight[j] *
                                                          taps[2].weight[k]});
        }
    }
    return channels * shot->receiver_count;
}

void ws_source_taps(const ws_compilation *c, int variable, const ws_point *point, int dipole_axis,
                    ws_taps taps[WS_AXES]) {
    const ws_program *program = placing(c)->program;
    for (int axis = 0; axis < WS_AXES; axis++) {
        taps[axis] = only_cell;
        if (!ws_axis_used(program->equations->dimensions, axis)) continue;
        ws_line line = ws_line_of(program, variable, axis);
        ws_taps spread = ws_delta_taps(program, line, ws_place_of(placing(c), point, axis));
        if (axis == dipole_axis) spread = ws_dipole_taps(program, line, &spread);
        taps[axis] = live_taps(line, &spread);
        for (int k = 0; k < taps[axis].count; k++) taps[axis].weight[k] /= program->scheme.grid.spacing[axis];
        taps[axis] = within_window(c, axis, &taps[axis]);
    }
}

/* Where the whole wraps round, its cells are in another order than the window's. */
static int64_t rank_in_whole(const ws_compilation *c, int axis, const ws_points *points, int column) {
    const ws_quad *quad = &points->quads[column / WS_QUAD];
    int period = c->whole->descriptor.period[axis], cell = quad->cell[axis] + (axis == WS_FAST ? column % WS_QUAD : 0);
    return (int64_t)quad->set * period + (cell + c->first_node[axis] + period) % period;
}

/* Has a window's receivers add their cells in the order that the whole's would. */
static void order_like_whole(const ws_compilation *c, const ws_points *receivers) {
    int axis = ws_axis_named(c->descriptor.dimensions, 'x');
    if (!c->whole || !c->whole->descriptor.period[axis] || (!is_cut(c, axis) && !c->first_node[axis])) return;
    const ws_sparse *matrix = &receivers->matrix;
    int *columns = (int *)matrix->columns;
    ws_array weights = {.type = c->descriptor.type, .data = (void *)matrix->weights};
    for (int row = 0; row < matrix->rows; row++)
        for (int next = matrix->starts[row]; next < matrix->starts[row + 1]; next++) {
            int column = columns[next], at = next;
            double weight = ws_array_get(&weights, (size_t)next);
            for (; at > matrix->starts[row] &&
                   rank_in_whole(c, axis, receivers, columns[at - 1]) > rank_in_whole(c, axis, receivers, column);
                 at--) {
                columns[at] = columns[at - 1];
                ws_array_set(&weights, (size_t)at, ws_array_get(&weights, (size_t)at - 1));
            }
            columns[at] = column;
            ws_array_set(&weights, (size_t)at, weight);
        }
}

bool ws_place_receivers(const ws_compilation *c, const ws_shot *shot, ws_arena *arena, ws_points *points) {
    ws_entries list = {0};
    int lines = list_receiver_taps(c, shot, &list);
    if (!ws_build_points(&list, false, lines, c->descriptor.type, arena, points, NULL)) return false;
    order_like_whole(c, points);
    return true;
}
