/* A processor's default schedule: the one that a model of its caches expects to be the quickest.
 *
 * A core works on what its second-level cache holds, and waits while that is filled from the shared one or
 * from memory. Times are in cycles of one core, for one cell and step. */
#include "codegen/analysis/cost.h"
#include "runtime/plan/internal.h"
#include "runtime/system/machine.h"

#include <math.h>

/* In 3D, cutting rows costs more than it saves, until they are this long. */
enum { LONGEST_ROW = 768 };

/* One direction of stepping. Bytes are for each cell. */
typedef struct {
    double fields, coefficients; /* arrays that it changes, and that it only reads */
    double passes;               /* what it moves if each stage is one pass */
    double planes;               /* and if no plane stays in cache until its next use */
    double arithmetic;
    int stages, lag[WS_AXES]; /* of a whole step */
} direction;

typedef struct {
    const ws_descriptor *descriptor;
    ws_caches caches;
    double own_share;  /* of a thread in the second level */
    int threads, team; /* in all, and on one shot */
    int across;        /* the axis whose tile is chosen */
} machine;

int ws_widest_vector(void) {
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512f")) return 64;
#endif
    return 32;
}

static direction describe(const ws_plan *plan, ws_phase phase, int vector) {
    const ws_descriptor *d = &plan->compilation->descriptor;
    ws_cost cost = ws_phase_cost(plan->compilation->program, phase);
    double cells = ws_box_cells(d), size = (double)ws_value_size(d), sums = 0;
    for (int a = 0; phase == WS_ADJOINT && a < d->array_count; a++) sums += d->arrays[a].is_sum * size;
    direction own = {
        (double)ws_pool_bytes(d, ws_is_backwards(phase) ? WS_POOL_ADJOINT : WS_POOL_STATE) / cells - sums,
        (double)ws_pool_bytes(d, WS_POOL_SHARED) / cells,
        cost.bytes,
        cost.plane_bytes,
        1.5 * (cost.flops + cost.writes) * size / vector,
        .stages = d->phases[phase].count};
    for (int k = 0; k < own.stages * WS_AXES; k++) {
        int axis = k % WS_AXES, lag = d->stages[d->phases[phase].first + k / WS_AXES].lag[axis];
        own.lag[axis] += axis == WS_FAST ? ws_round_up(lag, WS_VECTOR_CELLS) : lag;
    }
    return own;
}

/* What a front must keep, for each cell of the axes that are not cut. */
static double footprint(const direction *d, int steps, int planes, double width, int lag) {
    return d->fields * (steps * d->lag[0] + planes - 1) * (width + lag / 2.0) +
           d->coefficients * ((steps - 1) * d->lag[0] + planes + 1) * width;
}

/* Caches do not drop the oldest line first, so what overflows one is lost only in part, until it has grown to
 * `all_lost` times the room. */
static double share_missed(double bytes, double room, double all_lost) {
    return fmin(fmax(bytes / room - 1, 0) / (all_lost - 1), 1);
}

/* The share of the time that threads wait, from one check of the fields to the next. */
static double idle_share(const machine *m, const direction *d, const ws_schedule *s, int steps,
                         double columns) {
    /* Passes that stay together go at the pace of the slowest. */
    const double in_groups = 0.17;
    if (m->team == 1) return 0;
    int passes = ws_round_up(WS_USUAL_CHECK_INTERVAL, steps * s->passes) / steps;
    double rounds = passes * columns / m->team,
           starting = fmin(passes, ceil(m->team / columns)) * steps * d->lag[0] / m->descriptor->size[0];
    return ((rounds < 1 ? 1 - rounds : 0.3) + starting) / rounds + (s->passes > 1) * in_groups;
}

static double time_of(const machine *m, const direction *d, const ws_schedule *s, int steps) {
    const int *size = m->descriptor->size;
    double width = s->tile[m->across], row = m->across == WS_FAST ? 1 : s->tile[WS_FAST];
    int lag = width < size[m->across] ? d->lag[m->across] : 0;
    double columns = ceil((size[m->across] + steps * lag) / width) *
                     (m->across == WS_FAST ? 1 : ceil(size[WS_FAST] / row));

    /* A pass reads and writes all arrays once, and those of the cells that its skew adds to a column. */
    double once = 2 * d->fields + d->coefficients,
           overlap = (d->fields * steps + (d->fields + d->coefficients) * (steps - 1)) * lag / width;
    double kept = footprint(d, steps, s->tile[0], width, lag) * row,
           missed = share_missed(kept, m->own_share, 3),
           all_planes = once + fmax(d->planes - once, 0) / s->tile[0] + d->fields * lag / width,
           from_shared = (1 - missed) * (once + overlap) / steps + missed * all_planes;

    /* Columns that run side by side find their overlaps in the shared cache, which other programs use too. So
     * even shots that fit in it count half. A few threads on a large processor get only their cores' part. */
    double room = fmin(m->caches.shared / 2, m->threads * m->caches.slice) + m->threads * m->own_share,
           all_shots = ws_box_cells(m->descriptor) * (d->fields * m->threads / m->team + d->coefficients),
           from_memory = (once + overlap * s->passes * s->passes / m->team) / (steps * s->passes);
    missed = share_missed(kept * m->threads, room, 2);
    from_memory =
        ((1 - missed) * from_memory + missed * from_shared) * (1 + share_missed(all_shots, room, 2)) / 2;

    /* Prefetching takes a while to find each run of cells, and misses the rows beside a tile. */
    const double cycles_a_run = 500;
    double stalls =
        cycles_a_run * d->stages / (width * row) + d->fields * lag / width / m->caches.unforeseen_rate;
    double time = d->arithmetic + stalls + from_shared / m->caches.shared_rate +
                  from_memory / m->caches.core_memory_rate;
    return fmax(time * (1 + idle_share(m, d, s, steps, columns)),
                from_memory * m->threads / m->caches.memory_rate);
}

/* Gives the time with the best number of steps in a pass. */
static double choose_steps(const machine *m, const direction *d, const ws_schedule *s, int *steps) {
    double least = INFINITY;
    for (int own = 1; own <= 16; own += own < 4 ? 1 : own < 8 ? 2 : 4) {
        double time = time_of(m, d, s, own);
        if (time < 0.995 * least) least = time, *steps = own;
    }
    return least;
}

void ws_shape_c_kernels(const ws_plan *plan, ws_schedule *schedule) {
    const ws_descriptor *descriptor = &plan->compilation->descriptor;
    bool solid = descriptor->dimensions == 3;
    double cells = ws_box_cells(descriptor) * plan->compilation->problem->shot_count;
    /* Wide vectors lose where threads meet again after a few microseconds. */
    schedule->vector = solid || cells > 1e4 * plan->report.threads ? ws_widest_vector() : 32;
    /* Rows that a loop takes at once share their loads, but the compiler needs half as long again. */
    schedule->unroll = descriptor->dimensions == 2 && cells > 1e5 ? 4 : 1;
    if (!solid) return;
    /* Two planes at once take the registers of AVX-512, and room in the cache. Without that room they still
     * pay if the shared cache is slow, and much of what comes from it is other planes of the same arrays. */
    direction forward = describe(plan, WS_STEP, schedule->vector);
    double bytes =
        footprint(&forward, 2, 2, 12, forward.lag[1]) * ws_min(descriptor->size[WS_FAST], LONGEST_ROW);
    bool saves_waiting = ws_this_caches().shared_rate < 32 && forward.planes > 1.4 * forward.passes;
    if (schedule->vector == 64 && (bytes < 0.75 * ws_this_caches().own || saves_waiting))
        schedule->unroll = 2;
    /* A 3D stage reads more rows at once than the processor's own prefetching keeps up with. */
    schedule->ahead = 4;
}

void ws_shape_wavefront(const ws_plan *plan, ws_schedule *schedule) {
    const ws_descriptor *descriptor = &plan->compilation->descriptor;
    bool solid = descriptor->dimensions == 3, keeps_rows = descriptor->period[WS_FAST];
    int threads = plan->report.threads,
        rows = keeps_rows ? 1 : (descriptor->size[WS_FAST] + LONGEST_ROW - 1) / LONGEST_ROW;
    schedule->steps = schedule->back = 16;
    schedule->passes = 1;
    schedule->tile[0] = solid ? schedule->unroll : descriptor->dimensions == 2 ? 16 : 1;
    schedule->tile[WS_FAST] =
        solid || keeps_rows ? ws_round_up((descriptor->size[WS_FAST] + rows - 1) / rows, WS_VECTOR_CELLS)
                            : 2048;
    if (descriptor->dimensions == 1) return;
    machine m = {descriptor,
                 ws_this_caches(),
                 ws_cache_of_a_thread(threads),
                 threads,
                 schedule->batch > 1 ? 1 : threads,
                 solid ? 1 : WS_FAST};
    ws_phase back = descriptor->phases[WS_ADJOINT].count ? WS_ADJOINT : WS_IMAGING;
    direction forward = describe(plan, WS_STEP, schedule->vector),
              backward = describe(plan, back, schedule->vector);
    int unit = solid ? 2 : 128, size = descriptor->size[m.across];
    double least = INFINITY;
    for (ws_schedule own = *schedule; own.passes <= (solid ? ws_min(m.team / 2, 4) : 0) || own.passes == 1;
         own.passes *= 2)
        for (int width = keeps_rows && !solid ? size : 2 * unit, last = 0; last < size;
             last = width, width = ws_round_up(width * 9 / 8 + 1, unit)) {
            own.tile[m.across] = ws_min(width, size);
            double time = choose_steps(&m, &forward, &own, &own.steps);
            own.back = own.steps;
            if (backward.stages) time += choose_steps(&m, &backward, &own, &own.back);
            if (time < least) least = time, *schedule = own;
        }
}
