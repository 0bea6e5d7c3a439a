/* Where kernels find a batch's points: in maps of all cells for sweeps, and in a table for each streaming
 * tile. */
#include "runtime/exec/cuda/tiles.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

static void widen_box(const ws_points *points, int *box) {
    for (int k = 0; k < points->count * WS_AXES; k++) {
        int axis = k % WS_AXES, cell = points->quads[k / WS_AXES].cell[axis];
        box[axis] = ws_min(box[axis], cell);
        box[WS_AXES + axis] = ws_max(box[WS_AXES + axis], cell + (axis == WS_FAST ? WS_QUAD : 1));
    }
}

static void map_quads(const ws_descriptor *descriptor, const ws_points *points, ws_map_word *words) {
    size_t per_row = ((size_t)descriptor->size[WS_FAST] + WS_WORD_CELLS - 1) / WS_WORD_CELLS;
    for (int q = 0; q < points->count; q++) {
        const int *cell = points->quads[q].cell;
        size_t row = ((size_t)points->quads[q].set * (size_t)descriptor->size[0] + (size_t)cell[0]) *
                         (size_t)descriptor->size[1] +
                     (size_t)cell[1];
        ws_map_word *word = &words[row * per_row + (size_t)cell[2] / WS_WORD_CELLS];
        if (!word->present) word->first = (unsigned)q;
        word->present |= 1U << cell[2] % WS_WORD_CELLS / WS_QUAD;
    }
}

bool ws_map_points(const ws_descriptor *descriptor, const ws_batch *batch, ws_point_maps *maps) {
    *maps =
        (ws_point_maps){.source_box = {INT_MAX, INT_MAX, INT_MAX}, .sample_box = {INT_MAX, INT_MAX, INT_MAX}};
    maps->stride = (size_t)descriptor->set_count * (size_t)descriptor->size[0] * (size_t)descriptor->size[1] *
                   (((size_t)descriptor->size[WS_FAST] + WS_WORD_CELLS - 1) / WS_WORD_CELLS);
    maps->words = calloc((size_t)batch->count * maps->stride + 1, sizeof *maps->words);
    maps->shot_boxes = calloc((size_t)batch->count, sizeof *maps->shot_boxes);
    if (!maps->words || !maps->shot_boxes) return free(maps->words), free(maps->shot_boxes), false;
    for (int shot = 0; shot < batch->count; shot++) {
        const ws_shot_points *own = &batch->shots[shot];
        map_quads(descriptor, &own->sources, maps->words + (size_t)shot * maps->stride);
        map_quads(descriptor, &own->receivers, maps->words + (size_t)shot * maps->stride);
        for (int axis = 0; axis < WS_AXES; axis++) maps->shot_boxes[shot][axis] = INT_MAX;
        widen_box(&own->sources, maps->shot_boxes[shot]);
        widen_box(&own->sources, maps->source_box);
        widen_box(&own->receivers, maps->sample_box);
    }
    return true;
}

/* The first of a set's quads in or after a row. */
static int first_quad(const ws_points *points, int set, int row) {
    int low = 0, high = points->count;
    while (low < high) {
        const ws_quad *quad = &points->quads[(low + high) / 2];
        if (quad->set < set || (quad->set == set && quad->cell[0] < row))
            low = (low + high) / 2 + 1;
        else
            high = (low + high) / 2;
    }
    return low;
}

/* A new table that lists no points; NULL if memory ran out. */
static int *add_table(ws_tiles *tiles, size_t entries, int *start) {
    if (!WS_RESERVE(&tiles->tables, entries)) return NULL;
    *start = tiles->tables.count;
    tiles->tables.count += (int)entries;
    return memset(tiles->tables.items + *start, 0xff, entries * sizeof(int));
}

/* A tile's table of sources or of receivers. */
typedef struct {
    ws_tiles *tiles;
    const ws_tiling *tiling;
    ws_tile *tile;
    const ws_points *points;
    int which, lanes, per_step;
} table_filler;

/* Enters one lookup's points in some rows and cells, as the tile counts them. Those are `shift` more than the
 * grid's own. */
static void enter_points(const table_filler *f, int lookup_number, const int *rows, const int *cells,
                         const int *shift) {
    ws_tile *tile = f->tile;
    ws_point_lookup lookup = f->tiling->lookups[tile->kind][f->which][lookup_number];
    size_t count = (size_t)f->tiling->lookup_counts[tile->kind][f->which],
           positions = (size_t)(tile->end_row + f->tiling->overlaps[tile->kind].walk_after - tile->start);
    for (int q = first_quad(f->points, lookup.set, rows[0] - shift[0]),
             last = first_quad(f->points, lookup.set, rows[1] - shift[0]);
         q < last; q++) {
        const int *cell = f->points->quads[q].cell;
        int first = cell[WS_FAST] + shift[1],
            end = ws_min(cell[WS_FAST] + WS_QUAD, f->tiling->cells) + shift[1];
        for (int z = ws_max(first, cells[0]); z < ws_min(end, cells[1]); z += f->lanes) {
            if (!tile->tables[f->which] &&
                !add_table(f->tiles, positions * count * 32, &tile->tables[f->which]))
                return;
            size_t position = (size_t)(cell[0] + shift[0] + lookup.lag - tile->start),
                   entry =
                       (position * count + (size_t)lookup_number) * 32 + (size_t)((z - tile->z) / f->lanes);
            f->tiles->tables.items[(size_t)tile->tables[f->which] + entry] =
                lookup.level * f->per_step + q * WS_QUAD + z - first;
        }
    }
}

/* The start of the period that holds a cell. */
static int period_start(int cell, int period) {
    return period ? cell - (cell % period + period) % period : 0;
}

/* Sources go into every copy of a cell, periodic images too, but only its owner samples it. */
static void fill_table(const table_filler *f) {
    const ws_tile *tile = f->tile;
    const int *period = f->tiling->period;
    for (int k = 0; k < f->tiling->lookup_counts[tile->kind][f->which]; k++) {
        int lag = f->tiling->lookups[tile->kind][f->which][k].lag,
            rows[2] = {tile->start - lag, tile->end_row + f->tiling->overlaps[tile->kind].walk_after - lag},
            cells[2] = {tile->z, tile->z + 32 * f->lanes};
        if (f->which == WS_SAMPLES)
            rows[0] = tile->first_row, rows[1] = tile->end_row, cells[0] = tile->first_owned,
            cells[1] = tile->end_owned;
        for (int x = period_start(rows[0], period[0]); x < rows[1]; x = period[0] ? x + period[0] : INT_MAX)
            for (int z = period_start(cells[0], period[WS_FAST]); z < cells[1];
                 z = period[WS_FAST] ? z + period[WS_FAST] : INT_MAX)
                enter_points(f, k, rows, cells, (int[]){x, z});
    }
}

void ws_fill_point_tables(ws_tiles *tiles, const ws_tiling *tiling, int lanes, const ws_batch *batch) {
    int most = 1, per_shot = tiles->list.count / batch->count;
    for (int kind = 0; kind < WS_TILE_KINDS; kind++)
        most = ws_max(most, ws_max(tiling->lookup_counts[kind][0], tiling->lookup_counts[kind][1]));
    add_table(tiles, (size_t)most * 32, &(int){0});
    for (ws_tile *tile = tiles->list.items;
         !tiles->tables.failed && tile < tiles->list.items + tiles->list.count; tile++)
        for (int which = 0; which < 2; which++) {
            const ws_shot_points *own = &batch->shots[tile->shot];
            bool repeated =
                tile->shot > 0 && (which == WS_SOURCES ? own->sources.quads == own[-1].sources.quads
                                                       : own->receivers.quads == own[-1].receivers.quads);
            const ws_overlap *overlap = &tiling->overlaps[tile->kind];
            tile->start = ws_max(tile->first_row - overlap->walk_before,
                                 tiling->period[0] ? INT_MIN : overlap->first_position);
            if (repeated)
                tile->tables[which] = tile[-per_shot].tables[which];
            else
                fill_table(&(table_filler){
                    tiles, tiling, tile, which == WS_SOURCES ? &own->sources : &own->receivers, which, lanes,
                    which == WS_SOURCES ? batch->injected_per_step : batch->gathered_per_step});
        }
    for (ws_tile *tile = tiles->list.items; tile < tiles->list.items + tiles->list.count; tile++)
        if (!tile->kind && !tile->tables[WS_SOURCES] && !tile->tables[WS_SAMPLES])
            tile->kind = WS_TILE_INTERIOR;
}
