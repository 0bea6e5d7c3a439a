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

bool ws_build_points(ws_entries *list, bool into_cells, int lines, ws_type type, ws_arena *arena,
                     ws_points *points, int *places) {
    const ws_entry *entries = list->items;
    size_t count = list->failed ? 0 : (size_t)list->count, distinct = 0;
    int quad_count = 0;
    if (count) qsort(list->items, count, sizeof *entries, compare_entries);
    for (size_t k = 0; k < count; k++)
        quad_count += starts_quad(entries, k), distinct += !repeats(entries, k);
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
            int value = WS_QUAD * quad + entries[k].cell[2] % WS_QUAD,
                row = into_cells ? value : entries[k].line;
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

/* Drops cells that hold nothing, and brings periodic images home. */
static ws_taps live_taps(const ws_extent *extent, const ws_taps *taps) {
    ws_taps live = {0};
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

static bool is_cut(const ws_compilation *c, int axis) {
    return c->whole && c->descriptor.grid_size[axis] != c->whole->descriptor.grid_size[axis];
}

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

/* The points of a gauge read much the same cells, so their weights are added as they come. This is a hash
 * table of one line's entries, which start at `first` in the list. */
typedef struct {
    int *places; /* in the list, plus 1. One that is not past `first` is free */
    size_t size; /* a power of 2 */
    int first;
} entry_index;

static int *find_place(const entry_index *index, const ws_entries *list, const ws_entry *entry) {
    size_t at = (size_t)entry->set;
    for (int axis = 0; axis < WS_AXES; axis++) at = at * 2654435761U + (size_t)entry->cell[axis];
    for (;; at++) {
        int *place = &index->places[at & (index->size - 1)];
        if (*place <= index->first || memcmp(&list->items[*place - 1], entry, offsetof(ws_entry, line)) == 0)
            return place;
    }
}

/* `index` may be NULL. */
static void add_entry(ws_entries *list, entry_index *index, ws_entry entry) {
    if (index && index->size <= 4 * (size_t)(list->count - index->first)) {
        free(index->places);
        index->size = index->size ? 2 * index->size : 1024;
        list->failed |= !(index->places = calloc(index->size, sizeof *index->places));
        for (int k = index->first; index->places && k < list->count; k++)
            *find_place(index, list, &list->items[k]) = k + 1;
    }
    int *place = index && index->places && !list->failed ? find_place(index, list, &entry) : NULL;
    if (place && *place > index->first) {
        list->items[*place - 1].weight += entry.weight;
        return;
    }
    WS_APPEND(list, entry);
    if (place) *place = list->count;
}

/* One term of a channel at one receiver. */
typedef struct {
    const ws_compilation *c;
    const ws_channel_term *term;
    int line;
    ws_entries *list;
    entry_index *index;
    double weight; /* of the term at this point */
} reading;

static void add_reading(void *context, const ws_taps *spread) {
    const reading *r = context;
    const ws_program *program = ws_placing(r->c)->program;
    int stencil = r->term->stencil;
    ws_taps taps[WS_AXES];
    for (int axis = 0; axis < WS_AXES; axis++) {
        const ws_extent *extent = &program->extents[axis];
        taps[axis] = stencil >= 0 && program->stencils[stencil].axis == axis
                         ? through_stencil(extent, &program->stencils[stencil], &spread[axis])
                         : spread[axis];
        taps[axis] = live_taps(extent, &taps[axis]);
        taps[axis] = within_window(r->c, axis, &taps[axis]);
    }
    for (int i = 0; i < taps[0].count; i++)
        for (int j = 0; j < taps[1].count; j++)
            for (int k = 0; k < taps[2].count; k++)
                add_entry(r->list, r->index,
                          (ws_entry){r->c->layout.storage[r->term->variable].sample_set,
                                     {taps[0].cell[i], taps[1].cell[j], taps[2].cell[k]},
                                     r->line,
                                     0,
                                     r->weight * taps[0].weight[i] * taps[1].weight[j] * taps[2].weight[k]});
}

static void read_term(const ws_medium *medium, const ws_channel *channel, reading r) {
    static const ws_closure plain[2] = {WS_ZERO_BEYOND, WS_ZERO_BEYOND};
    const ws_program *program = ws_placing(r.c)->program;
    ws_line lines[WS_AXES];
    for (int axis = 0; axis < WS_AXES; axis++) {
        lines[axis] = ws_line_of(program, r.term->variable, axis);
        /* A stencil's result has no images of its own, so it is read from inside the walls. */
        if (r.term->stencil >= 0 && program->stencils[r.term->stencil].axis == axis)
            lines[axis] = (ws_line){lines[axis].extent, plain, .half = channel->position >> axis & 1};
    }
    ws_spread_point(medium, lines, add_reading, &r);
}

/* An observable that only combines fields on the nodes, as the mean of the normal stresses does. */
static bool reads_pressure(const ws_program *program, ws_quantity quantity, const ws_channel *channel) {
    return quantity.is_observable && !channel->position &&
           !ws_contains(&program->graph, program->equations->observables[quantity.index].value,
                        WS_BIT(WS_DERIVATIVE) | WS_BIT(WS_INTERPOLATE));
}

static int list_receiver_taps(const ws_compilation *c, const ws_contact_map *contacts, const ws_shot *shot,
                              ws_entries *list) {
    const ws_program *program = c->program;
    entry_index index = {0};
    int line = 0;
    for (int k = 0; k < program->record_count; k++)
        for (int n = 0; n < program->records[k].channels.count * shot->receiver_count; n++, line++) {
            const ws_channel *channel = &program->channels[line / shot->receiver_count];
            int r = line % shot->receiver_count;
            ws_gauge_point plain = {shot->receivers[r], .weight = 1};
            ws_gauge gauge = channel->component < 0 ? (ws_gauge){&plain, 1} : shot->gauges[r];
            index.first = list->count;
            for (const ws_gauge_point *point = gauge.points; point < gauge.points + gauge.count; point++) {
                double weight = point->weight;
                for (int axis = 0; channel->component >= 0 && axis < WS_AXES; axis++)
                    weight *= pow(point->direction[axis],
                                  program->equations->observables[channel->component].powers[axis]);
                ws_medium medium;
                ws_find_medium(c, contacts, &point->point,
                               reads_pressure(program, c->options.records[k], channel), &medium);
                for (int t = 0; weight != 0 && t < channel->count; t++)
                    read_term(&medium, channel,
                              (reading){c, &channel->terms[t], line, list, gauge.count > 1 ? &index : NULL,
                                        weight * channel->terms[t].weight});
            }
        }
    free(index.places);
    return line;
}

typedef struct {
    const ws_compilation *c;
    ws_line lines[WS_AXES];
    ws_taps_visitor *visit;
    void *context;
} driving;

/* A source is the transpose of a receiver, in the energy's weights. */
static void add_driving(void *context, const ws_taps *spread) {
    const driving *d = context;
    const ws_program *program = ws_placing(d->c)->program;
    ws_taps taps[WS_AXES];
    for (int axis = 0; axis < WS_AXES; axis++) {
        taps[axis] = live_taps(d->lines[axis].extent, &spread[axis]);
        ws_divide_by_quadrature(program, d->lines[axis], &taps[axis]);
        for (int k = 0; ws_axis_used(program->equations->dimensions, axis) && k < taps[axis].count; k++)
            taps[axis].weight[k] /= program->scheme.grid.spacing[axis];
        taps[axis] = within_window(d->c, axis, &taps[axis]);
    }
    d->visit(d->context, taps);
}

/* It drives one field on the nodes for each axis, all alike. */
static bool drives_pressure(const ws_equations *equations, const ws_source *source) {
    int count = 0;
    for (const ws_source_term *term = source->terms; term < source->terms + source->term_count; term++)
        count += !equations->fields[term->field].position && term->coefficient == source->terms->coefficient;
    return count == equations->dimensions;
}

void ws_spread_source(const ws_compilation *c, const ws_contact_map *contacts, const ws_source *source,
                      int variable, ws_taps_visitor *visit, void *context) {
    driving d = {c, .visit = visit, .context = context};
    ws_medium medium;
    for (int axis = 0; axis < WS_AXES; axis++)
        d.lines[axis] = ws_line_of(ws_placing(c)->program, variable, axis);
    ws_find_medium(c, contacts, &source->point, drives_pressure(c->program->equations, source), &medium);
    ws_spread_point(&medium, d.lines, add_driving, &d);
}

/* Where the whole wraps round, its cells are in another order than the window's. */
static int64_t rank_in_whole(const ws_compilation *c, int axis, const ws_points *points, int column) {
    const ws_quad *quad = &points->quads[column / WS_QUAD];
    int period = c->whole->descriptor.period[axis],
        cell = quad->cell[axis] + (axis == WS_FAST ? column % WS_QUAD : 0);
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
            for (; at > matrix->starts[row] && rank_in_whole(c, axis, receivers, columns[at - 1]) >
                                                   rank_in_whole(c, axis, receivers, column);
                 at--) {
                columns[at] = columns[at - 1];
                ws_array_set(&weights, (size_t)at, ws_array_get(&weights, (size_t)at - 1));
            }
            columns[at] = column;
            ws_array_set(&weights, (size_t)at, weight);
        }
}

bool ws_place_receivers(const ws_compilation *c, const ws_contact_map *contacts, const ws_shot *shot,
                        ws_arena *arena, ws_points *points) {
    ws_entries list = {0};
    int lines = list_receiver_taps(c, contacts, shot, &list);
    if (!ws_build_points(&list, false, lines, c->descriptor.type, arena, points, NULL)) return false;
    order_like_whole(c, points);
    return true;
}
