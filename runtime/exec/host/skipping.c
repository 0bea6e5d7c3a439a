/* Skips the cells that no wave has reached. Each block of a few rows has a range around its sources and all
 * state that has not been 0. One whole step shows that the cells far from all ranges stay as they are.
 *
 * A stage looks for new values before any that depends on it can start, so that one finds every range that it
 * needs. Other threads may widen them meanwhile, which only skips less. */
#include "runtime/exec/host/host.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum { GROUP = WS_VECTOR_CELLS, BLOCK_ROWS = 4 };
/* Less does not pay for the search. */
static const double LEAST_SHARE_SKIPPED = 0.05;

/* Along the fast axis, in multiples of GROUP. */
typedef struct {
    atomic_int low, high;
} interval;

typedef struct ws_row_block {
    interval values, near; /* the latter is within a step's reach of any block's values */
} row_block;

static int bound_of(const atomic_int *bound) { return atomic_load_explicit(bound, memory_order_acquire); }

static void widen(interval *own, int low, int high) {
    for (int old = bound_of(&own->low); low < old && !atomic_compare_exchange_weak(&own->low, &old, low);) {
    }
    for (int old = bound_of(&own->high);
         high > old && !atomic_compare_exchange_weak(&own->high, &old, high);) {
    }
}

static ws_reached *reached_by(const ws_step_range *range, int shot) {
    return &((ws_batch_index *)range->batch->index)->reached[shot];
}

static row_block *block_at(const ws_reached *reached, int x, int j) {
    return &reached->blocks[(size_t)x * (size_t)reached->count[1] + (size_t)j];
}

/* The blocks within a step's reach of one along x or y. On a periodic axis they may pass its ends. */
static ws_span blocks_around(const ws_reached *reached, int axis, int block) {
    int reach = reached->reach[axis], count = reached->count[axis], first = ws_max(block - reach, 0);
    if (reached->period[axis]) return (ws_span){block + count - reach % count, ws_min(2 * reach + 1, count)};
    return (ws_span){first, ws_min(block + reach + 1, count) - first};
}

/* The neighbours come first, since a thread that finds the values marked goes on at once. */
static void mark(const ws_reached *reached, int x, int j, int low, int high) {
    ws_span planes = blocks_around(reached, 0, x), rows = blocks_around(reached, 1, j);
    int period = reached->period[WS_FAST], first = low - reached->reach[WS_FAST],
        end = high + reached->reach[WS_FAST];
    if (period && (first < 0 || end > period)) first = 0, end = ws_round_up(period, GROUP);
    for (int i = planes.first; i < planes.first + planes.count; i++)
        for (int k = rows.first; k < rows.first + rows.count; k++)
            widen(&block_at(reached, i % reached->count[0], k % reached->count[1])->near, first, end);
    widen(&block_at(reached, x, j)->values, low, high);
}

/* Some rows of one array, within a block. */
typedef struct {
    const char *cells;
    int64_t stride;
    int rows, group_bytes;
    uint64_t mask;
} row_set;

static inline bool has_value(const row_set *set, int z) {
    uint64_t any = 0, pair[2];
    const char *cells = set->cells + (int64_t)(z / GROUP) * set->group_bytes;
    for (int row = 0; row < set->rows; row++)
        for (int k = 0; k < set->group_bytes; k += (int)sizeof pair) {
            memcpy(pair, cells + row * set->stride + k, sizeof pair);
            any |= pair[0] | pair[1];
        }
    return any & set->mask;
}

static inline void search_block(const ws_reached *reached, int x, int j, const row_set *set, int first,
                                int end) {
    const interval *known = &block_at(reached, x, j)->values;
    int low = bound_of(&known->low), high = bound_of(&known->high);
    while (first < ws_min(low, end) && !has_value(set, first)) first += GROUP;
    while (end > ws_max(high, first) && !has_value(set, end - GROUP)) end -= GROUP;
    if (first < end && (first < low || end > high)) mark(reached, x, j, first, end);
}

/* A negative zero counts as a value, so that no bit changes. An adjoint's signs of zero reach no result. */
static uint64_t mask_for(const ws_step_range *range, int bytes) {
    return !ws_is_backwards(range->phase) ? UINT64_MAX
           : bytes == 8                   ? 0x7fffffffffffffffU
           : bytes == 4                   ? 0x7fffffff7fffffffU
                                          : 0x7fff7fff7fff7fffU;
}

static void search_part(const ws_step_range *range, int shot, const ws_array_info *array,
                        const ws_stored_part *part) {
    const int *low = part->box.low, *high = part->box.high, *shift = part->shift;
    int bytes = ws_cell_bytes(array);
    const char *state = ws_shot_state(&range->host->engine, range->batch, shot);
    row_set set = {
        .stride = array->stride[1] * bytes, .group_bytes = bytes * GROUP, .mask = mask_for(range, bytes)};
    for (int x = low[0]; x < high[0]; x++)
        for (int y = low[1]; y < high[1]; y += set.rows) {
            set.rows = ws_min(BLOCK_ROWS - y % BLOCK_ROWS, high[1] - y);
            set.cells = state + bytes * (array->origin + (x - shift[0]) * array->stride[0] +
                                         (y - shift[1]) * array->stride[1] - shift[WS_FAST]);
            search_block(reached_by(range, shot), x, y / BLOCK_ROWS, &set, low[WS_FAST], high[WS_FAST]);
        }
}

static void search_array(const ws_step_range *range, int shot, const ws_array_info *array, const int *box) {
    ws_stored_part parts[2];
    for (int k = ws_stored_parts(range->host->engine.descriptor, array, box, parts); k--;)
        search_part(range, shot, array, &parts[k]);
}

static size_t block_count(const ws_reached *reached) {
    return (size_t)reached->count[0] * (size_t)reached->count[1];
}

/* False if there is no room for the ranges. */
static bool search_state(const ws_step_range *range, int shot, int threads) {
    const ws_descriptor *d = range->host->engine.descriptor;
    ws_reached *reached = reached_by(range, shot);
    reached->count[0] = d->size[0];
    reached->count[1] = (d->size[1] + BLOCK_ROWS - 1) / BLOCK_ROWS;
    reached->reach[0] = ws_phase_reach(d, range->phase, 0);
    /* A periodic axis may end with a short block. */
    int missing_rows = d->period[1] ? reached->count[1] * BLOCK_ROWS - d->size[1] : 0;
    reached->reach[1] = (ws_phase_reach(d, range->phase, 1) + missing_rows + BLOCK_ROWS - 1) / BLOCK_ROWS;
    reached->period = d->period;
    reached->reach[WS_FAST] = ws_round_up(ws_phase_reach(d, range->phase, WS_FAST), GROUP);
    if (!reached->blocks && !(reached->blocks = malloc(block_count(reached) * sizeof *reached->blocks)))
        return false;
    for (size_t k = 0; k < block_count(reached); k++)
        reached->blocks[k] = (row_block){{d->size[WS_FAST], 0}, {d->size[WS_FAST], 0}};
    const ws_points *sources = &range->batch->shots[shot].sources;
    for (const ws_quad *quad = sources->quads; quad < sources->quads + sources->count; quad++) {
        int z = quad->cell[WS_FAST] / GROUP * GROUP;
        mark(reached, quad->cell[0], quad->cell[1] / BLOCK_ROWS, z, z + GROUP);
    }
    (void)threads;
#pragma omp parallel for schedule(static) num_threads(threads)
    for (int x = 0; x < d->size[0]; x++)
        for (const ws_array_info *array = d->arrays; array < d->arrays + d->array_count; array++)
            if (array->pool == range->batch->pool && (array->carried || array->partner >= 0) &&
                !array->is_sum)
                search_array(range, shot, array, (int[]){x, 0, 0, x + 1, d->size[1], d->size[WS_FAST]});
    return true;
}

static double share_skipped(const ws_reached *reached, int length) {
    double cells = 0;
    for (const row_block *block = reached->blocks; block < reached->blocks + block_count(reached); block++)
        cells +=
            ws_max(ws_min(bound_of(&block->near.high), length) - ws_max(bound_of(&block->near.low), 0), 0);
    return 1 - cells / length / (double)block_count(reached);
}

void ws_prepare_skipping(const ws_step_range *range, int shot, int threads) {
    const ws_descriptor *d = range->host->engine.descriptor;
    ws_reached *reached = reached_by(range, shot);
    /* Other phases may overwrite the step's temporaries. */
    if (!ws_is_stepping(range->phase)) {
        reached->skips = reached->is_steady = reached->has_cone = false;
        return;
    }
    bool can = range->batch->may_skip && !range->host->interpret &&
               (ws_is_backwards(range->phase) || !d->reuses_temporaries);
    reached->has_cone =
        can && ws_is_backwards(range->phase) &&
        ws_find_cone(d, &range->batch->shots[shot].receivers, range->step - range->count, &reached->sources);
    if (!can || !range->batch->is_untouched || !reached->is_known) {
        reached->is_known = can && search_state(range, shot, threads);
        reached->is_steady = false;
    }
    reached->skips = reached->is_known && share_skipped(reached, d->size[WS_FAST]) >= LEAST_SHARE_SKIPPED;
    reached->whole_steps = !reached->is_steady;
    reached->is_steady = true;
}

bool ws_narrow_box(const ws_step_range *range, int shot, int level, const int *box, int *near) {
    const ws_reached *reached = reached_by(range, shot);
    if (level < reached->whole_steps) return true;
    int low[WS_AXES] = {INT_MAX, INT_MAX, INT_MAX}, high[WS_AXES] = {0};
    for (int x = box[0]; x < box[WS_AXES]; x++)
        for (int j = box[1] / BLOCK_ROWS; j * BLOCK_ROWS < box[WS_AXES + 1]; j++) {
            const interval *own = &block_at(reached, x, j)->near;
            int first = bound_of(&own->low), end = bound_of(&own->high);
            if (first >= box[WS_AXES + WS_FAST] || end <= box[WS_FAST]) continue;
            low[0] = ws_min(low[0], x), high[0] = x + 1;
            low[1] = ws_min(low[1], j * BLOCK_ROWS), high[1] = ws_max(high[1], (j + 1) * BLOCK_ROWS);
            low[2] = ws_min(low[2], first), high[2] = ws_max(high[2], end);
        }
    bool any = true;
    for (int axis = 0; axis < WS_AXES; axis++) {
        near[axis] = ws_max(low[axis], box[axis]);
        near[WS_AXES + axis] = ws_min(high[axis], box[WS_AXES + axis]);
        any &= near[axis] < near[WS_AXES + axis];
    }
    return any;
}

static bool is_marked(const ws_reached *reached, const int *box) {
    for (int x = box[0]; x < box[WS_AXES]; x++)
        for (int j = box[1] / BLOCK_ROWS; j * BLOCK_ROWS < box[WS_AXES + 1]; j++) {
            const interval *known = &block_at(reached, x, j)->values;
            if (bound_of(&known->low) > box[WS_FAST] || bound_of(&known->high) < box[WS_AXES + WS_FAST])
                return false;
        }
    return true;
}

void ws_track_cells(const ws_step_range *range, int shot, int level, ws_accesses written, const int *box) {
    const ws_descriptor *d = range->host->engine.descriptor;
    if (is_marked(reached_by(range, shot), box)) return;
    for (const ws_access *access = written.list; access < written.list + written.count; access++)
        search_array(range, shot, ws_storage_of(d, access->array, access->swapped, range->step + level), box);
}
