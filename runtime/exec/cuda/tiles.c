/* Cuts a streaming pass into tiles, and puts them in order. */
#include "runtime/exec/cuda/tiles.h"

#include <math.h>
#include <stdlib.h>

/* The overlap along z of the tiles in one column, which may be on an edge of x or not. */
static int halo_cells(const ws_tiling *tiling, int z_kind, int end, int lanes) {
    return ws_round_up(
        ws_max(tiling->overlaps[z_kind].halo[end], tiling->overlaps[z_kind | WS_TILE_X_EDGE].halo[end]),
        lanes);
}

/* The column that owns cells from `first` on. Cells outside the box are exact zeros, so at the box's ends a
 * tile need only hold those that are read. */
static ws_tile column_from(const ws_tiling *tiling, int lanes, int first) {
    int size = tiling->cells, width = 32 * lanes, z = first - halo_cells(tiling, 0, 0, lanes);
    bool has_middle = tiling->occurs[0] || tiling->occurs[WS_TILE_X_EDGE];
    if (tiling->period[WS_FAST] ||
        (has_middle && z >= tiling->middle[WS_FAST][0] && z + width <= tiling->middle[WS_FAST][1]))
        return (ws_tile){.z = z,
                         .first_owned = first,
                         .end_owned = ws_min(z + width - halo_cells(tiling, 0, 1, lanes), size)};
    int reach = ws_round_up(tiling->overlaps[WS_TILE_CORNER].reach, lanes);
    /* Edges have longer stencils, above all a surface. But an end of the warp overlaps by less, if even their
     * overlap would not reach them. */
    int top = tiling->middle[WS_FAST][0], bottom = tiling->middle[WS_FAST][1],
        high_halo = halo_cells(tiling, WS_TILE_Z_HIGH, 0, lanes);
    if (z + high_halo > bottom) z = first - high_halo;
    if (z < top) z = ws_max(first - halo_cells(tiling, WS_TILE_Z_EDGE, 0, lanes), -reach);
    int end = z + width - halo_cells(tiling, WS_TILE_Z_EDGE, 1, lanes);
    if (end >= top) end = z + width - halo_cells(tiling, z + width <= bottom ? 0 : WS_TILE_Z_HIGH, 1, lanes);
    end = z + width >= size + reach ? size : ws_min(end, size);
    int kind = !tiling->occurs[WS_TILE_Z_LOW] ? WS_TILE_Z_EDGE : z < top ? WS_TILE_Z_LOW : WS_TILE_Z_HIGH;
    return (ws_tile){.kind = kind, .z = z, .first_owned = first, .end_owned = end};
}

int ws_narrowest_tile(const ws_tiling *tiling, int lanes) {
    int least = 32 * lanes - halo_cells(tiling, WS_TILE_Z_HIGH, 0, lanes) -
                halo_cells(tiling, WS_TILE_Z_HIGH, 1, lanes);
    for (int first = 0, end; least > 0 && (end = column_from(tiling, lanes, first).end_owned) < tiling->cells;
         first = end)
        least = ws_min(least, end - first);
    return least;
}

/* Beside their arithmetic, tiles look up points, and on an edge of x work out each address. */
static double cost_of_row(const ws_tiling *tiling, int kind) {
    return tiling->operations[kind] * (kind & WS_TILE_X_EDGE ? 1.5 : kind == WS_TILE_INTERIOR ? 0.8 : 1);
}

/* A pass ends with its slowest tile, so the costly kinds are shorter. Warps in lockstep need equal lengths.
 */
static int rows_of_kind(const ws_tiling *tiling, int kind, int rows) {
    int overlap = tiling->overlaps[kind].walk_before + tiling->overlaps[kind].walk_after;
    double share = sqrt(1.5 * cost_of_row(tiling, 0) / cost_of_row(tiling, kind));
    int shorter =
        ws_max((int)(((double)rows + overlap) * fmin(share, 1)) - overlap, ws_max(2 * overlap / 3, 1));
    return tiling->in_lockstep ? rows : ws_min(rows, shorter);
}

/* Cuts rows into tiles of nearly equal length. */
static void add_rows(ws_tiles *tiles, const ws_tiling *tiling, ws_tile tile, int first, int end, int rows) {
    rows = rows_of_kind(tiling, tile.kind, rows);
    int pieces = (end - first + rows - 1) / rows;
    for (int k = 0; k < pieces; k++) {
        tile.first_row = first + (int)((int64_t)(end - first) * k / pieces);
        tile.end_row = first + (int)((int64_t)(end - first) * (k + 1) / pieces);
        WS_APPEND(&tiles->list, tile);
    }
}

static void add_column(ws_tiles *tiles, const ws_tiling *tiling, ws_tile column, int size, int rows,
                       ws_span span) {
    const ws_overlap *overlap = &tiling->overlaps[column.kind];
    int first = ws_max(tiling->middle[0][0] + overlap->need_before, overlap->touch_before);
    int end = ws_min(tiling->middle[0][1] - overlap->need_after, size - overlap->touch_after);
    if (!tiling->occurs[column.kind] || first >= end) first = end = size;
    int low = span.first, high = span.first + span.count;
    add_rows(tiles, tiling, column, ws_max(first, low), ws_min(end, high), rows);
    column.kind = column.kind ? WS_TILE_CORNER : WS_TILE_X_EDGE;
    add_rows(tiles, tiling, column, low, ws_min(first, high), rows);
    add_rows(tiles, tiling, column, ws_max(end, low), high, rows);
}

/* Short tiles come last, to fill the gaps. Tiles that share cells or coefficients run at the same time. */
static int slowest_first(const void *left, const void *right) {
    const ws_tile *a = left, *b = right;
    const int keys[] = {b->cost - a->cost, a->first_row - b->first_row, a->z - b->z, a->shot - b->shot};
    for (int k = 0; k < 4; k++)
        if (keys[k]) return keys[k];
    return 0;
}

/* For warps that walk in lockstep: a block gets neighbours along z, whatever their kinds. */
static int longest_first(const void *left, const void *right) {
    const ws_tile *a = left, *b = right;
    const int keys[] = {(b->end_row - b->first_row) / 8 - (a->end_row - a->first_row) / 8,
                        a->first_row - b->first_row, a->shot - b->shot, a->z - b->z};
    for (int k = 0; k < 4; k++)
        if (keys[k]) return keys[k];
    return 0;
}

bool ws_cut_tiles(const ws_descriptor *descriptor, const ws_schedule *schedule, const ws_tiling *tiling,
                  const ws_batch *batch, const ws_span *rows, int spans, ws_tiles *tiles) {
    *tiles = (ws_tiles){0};
    for (int shot = 0; shot < batch->count; shot++)
        for (int first = 0; first < tiling->cells;) {
            ws_tile column = column_from(tiling, schedule->lanes, first);
            column.shot = shot;
            for (int k = 0; k < spans; k++)
                add_column(tiles, tiling, column, descriptor->size[0], schedule->tile[0], rows[k]);
            first = column.end_owned;
        }
    if (tiles->list.failed || !tiles->list.items) return false;
    ws_fill_point_tables(tiles, tiling, schedule->lanes, batch);
    for (ws_tile *tile = tiles->list.items; tile < tiles->list.items + tiles->list.count; tile++)
        tile->cost = (int)cost_of_row(tiling, tile->kind) * ((tile->end_row - tile->start + 8) / 4);
    tiles->first_half = tiles->list.count / batch->count * (batch->count / 2);
    int (*order)(const void *, const void *) = tiling->in_lockstep ? longest_first : slowest_first;
    qsort(tiles->list.items, (size_t)tiles->first_half, sizeof *tiles->list.items, order);
    qsort(tiles->list.items + tiles->first_half, (size_t)(tiles->list.count - tiles->first_half),
          sizeof *tiles->list.items, order);
    return !tiles->tables.failed;
}
