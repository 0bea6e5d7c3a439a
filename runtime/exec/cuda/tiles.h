/* What GPU kernels need to know of a batch: where its points are, and how a streaming pass is cut up. */
#ifndef WS_TILES_H
#define WS_TILES_H

#include "codegen/support/vector.h"
#include "runtime/exec/engine.h"

typedef struct {
    ws_map_word *words;
    size_t stride; /* words a shot */
    int source_box[6], sample_box[6];
    int (*shot_boxes)[WS_BOX_WORDS]; /* around each shot's own sources */
} ws_point_maps;

/* The caller frees the words and the shots' boxes. False if memory ran out. */
bool ws_map_points(const ws_descriptor *descriptor, const ws_batch *batch, ws_point_maps *maps);

typedef struct {
    int set, level, lag;
} ws_point_lookup;

/* How a streaming kernel's tiles overlap, by kind, and which kinds it has code for. */
typedef struct {
    ws_overlap overlaps[WS_TILE_KINDS];
    const ws_point_lookup *lookups[WS_TILE_KINDS][2];
    int lookup_counts[WS_TILE_KINDS][2], operations[WS_TILE_KINDS];
    bool occurs[WS_TILE_KINDS], in_lockstep;
    int middle[WS_AXES][2], period[WS_AXES];
    int cells; /* along z, without the padding of a periodic axis */
} ws_tiling;

/* The fewest cells that a tile owns along z; not positive if the schedule cannot work. */
int ws_narrowest_tile(const ws_tiling *tiling, int lanes);

typedef struct {
    WS_VECTOR(ws_tile)
    list; /* those of the first half of the shots, and then the others; the slowest first */
    int first_half;
    WS_VECTOR(int) tables;
} ws_tiles;

/* Also sets where each tile starts, and marks those in the middle that have no points as interior. */
void ws_fill_point_tables(ws_tiles *tiles, const ws_tiling *tiling, int lanes, const ws_batch *batch);

/* Of one or more spans of rows. The caller frees both lists. False if memory ran out. */
bool ws_cut_tiles(const ws_descriptor *descriptor, const ws_schedule *schedule, const ws_tiling *tiling,
                  const ws_batch *batch, const ws_span *rows, int spans, ws_tiles *tiles);

#endif
