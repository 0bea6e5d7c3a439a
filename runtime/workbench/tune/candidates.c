/* The schedules worth trying: a few spread-out seeds, and then the neighbours of the best. */
#include "codegen/ir/regions.h"
#include "runtime/workbench/tune/tuner.h"

double ws_bytes_an_update(const ws_tuning *t, const ws_schedule *schedule) {
    const ws_descriptor *descriptor = t->descriptor;
    double arrays = 0;
    if (schedule->kind == WS_WAVEFRONT || schedule->kind == WS_STREAM) {
        double shared = (double)descriptor->pool_size[WS_POOL_SHARED] / schedule->batch;
        arrays = (2.0 * (double)descriptor->pool_size[WS_POOL_STATE] + shared) / ws_box_cells(descriptor) /
                 (schedule->steps * ws_max(schedule->passes, 1));
        return arrays * (double)ws_value_size(descriptor);
    }
    ws_program *program = t->compilation->program;
    for (int s = 0; s < program->phases[WS_STEP].count; s++) {
        const ws_stage *stage = &program->stages[program->phases[WS_STEP].first + s];
        for (int v = 0; v < program->variable_count; v++) {
            const ws_box *box = &descriptor->arrays[v].stored;
            double share = program->variables[v].role == WS_COEFFICIENT ? 1.0 / schedule->batch : 1;
            for (int axis = 0; axis < WS_AXES; axis++)
                share *= (double)(box->high[axis] - box->low[axis]) / descriptor->size[axis];
            arrays += share * ws_reach_of(program, stage->updates, stage->count, v).any;
            for (int k = 0; k < stage->count; k++) arrays += share * (stage->updates[k].variable == v);
        }
    }
    return arrays * (double)ws_value_size(descriptor);
}

/* Whether the queues alone would overflow the registers that a thread may have. */
static bool is_too_large(const ws_tuning *t, const ws_schedule *schedule) {
    if (schedule->kind != WS_STREAM) return false;
    int words = schedule->lanes * (t->descriptor->type == WS_FLOAT64 ? 2 : 1),
        allowed = ws_min(2048 / schedule->resident, 255);
    return ws_live_vectors(t->plan, schedule->steps, 0) * words + 16 > allowed;
}

ws_candidate *ws_propose(ws_tuning *t, ws_schedule schedule) {
    char text[160], other[160];
    ws_error ignored;
    if (schedule.kind == WS_WAVEFRONT)
        schedule.tile[WS_FAST] = ws_round_up(schedule.tile[WS_FAST], WS_VECTOR_CELLS);
    for (int axis = 0; axis < WS_AXES; axis++)
        if (schedule.kind != WS_SWEEP || axis == 0)
            schedule.tile[axis] = ws_min(schedule.tile[axis], t->descriptor->size[axis]);
    ws_format_schedule(&schedule, text, sizeof text);
    if (t->count == WS_MAX_CANDIDATES || !ws_read_schedule(t->plan, text, &schedule, &ignored)) return NULL;
    ws_format_schedule(&schedule, text, sizeof text);
    for (int k = 0; k < t->count; k++) {
        ws_format_schedule(&t->candidates[k].schedule, other, sizeof other);
        if (strcmp(text, other) == 0) return &t->candidates[k];
    }
    t->candidates[t->count] =
        (ws_candidate){.schedule = schedule, .status = is_too_large(t, &schedule) ? WS_PRUNED : WS_WAITING};
    return &t->candidates[t->count++];
}

static void seed_wavefronts(ws_tuning *t) {
    ws_schedule usual = ws_default_schedule(t->plan, WS_WAVEFRONT);
    int across = t->descriptor->dimensions == 3 ? 1 : WS_FAST;
    for (int k = 0; k < 5; k++) {
        ws_schedule s = usual;
        if (k) s.steps = k % 2 ? ws_max(usual.steps / 2, 1) : 2 * usual.steps;
        if (k) s.tile[across] = k > 2 ? ws_max(usual.tile[across] / 2, 1) : 2 * usual.tile[across];
        ws_propose(t, s);
    }
}

static void seed_streams(ws_tuning *t) {
    ws_schedule usual = ws_default_schedule(t->plan, WS_STREAM);
    for (int steps = 4; steps >= 1; steps--)
        for (int lanes = 4; lanes >= 1; lanes /= 2) {
            ws_schedule s = usual;
            s.steps = steps;
            s.lanes = lanes;
            /* As many warps as still leave room to work beside the queues. */
            int registers =
                ws_live_vectors(t->plan, steps, 0) * lanes * (t->descriptor->type == WS_FLOAT64 ? 2 : 1) +
                14 * lanes + 24;
            s.resident = ws_min(ws_max(2048 / registers / 4 * 4, 8), 32);
            if (lanes > 1 || t->descriptor->type == WS_FLOAT64) ws_propose(t, s);
        }
}

static void seed_sweeps(ws_tuning *t) {
    ws_schedule usual = ws_default_schedule(t->plan, WS_SWEEP);
    for (int lanes = 1; lanes <= 4; lanes *= 2)
        for (int rows = 1; rows <= 32; rows *= 32) {
            ws_schedule s = usual;
            s.lanes = lanes;
            s.tile[0] = rows;
            s.resident = lanes == 4 ? 8 : lanes == 2 ? 16 : 32;
            ws_propose(t, s);
        }
}

void ws_propose_seeds(ws_tuning *t) {
    if (!t->gpu) seed_wavefronts(t);
    if (t->gpu && t->descriptor->dimensions == 2) seed_streams(t);
    if (t->gpu) seed_sweeps(t);
    if (!t->gpu) ws_propose(t, ws_default_schedule(t->plan, WS_PLAIN));
}

ws_block_sizes ws_block_sizes_of(const ws_tuning *t, ws_schedule *s) {
    if (s->kind == WS_SWEEP)
        return (ws_block_sizes){{&s->tile[2], &s->tile[1]}, {"threads along z", "threads along y"}};
    if (s->kind == WS_STREAM)
        return (ws_block_sizes){{&s->tile[0], &s->steps}, {"rows that a warp walks (x)", "steps in a pass"}};
    bool solid = t->descriptor->dimensions == 3;
    return (ws_block_sizes){
        {&s->tile[solid ? 1 : 2], &s->steps},
        {solid ? "cells of a tile along y" : "cells of a tile along z", "steps in a pass"}};
}

void ws_propose_map(ws_tuning *t, ws_schedule schedule) {
    enum { REACH = 3, SIDE = 2 * REACH + 1 };
    if (schedule.kind == WS_PLAIN) schedule = ws_default_schedule(t->plan, WS_WAVEFRONT);
    for (int distance = 1; distance <= REACH; distance++)
        for (int n = 0; n < SIDE * SIDE; n++) {
            int doublings[] = {n % SIDE - REACH, n / SIDE - REACH};
            ws_schedule s = schedule;
            ws_block_sizes sizes = ws_block_sizes_of(t, &s);
            for (int k = 0; k < 2; k++) *sizes.values[k] = (int)lround(ldexp(*sizes.values[k], doublings[k]));
            if (ws_max(abs(doublings[0]), abs(doublings[1])) == distance) ws_propose(t, s);
        }
}

static void vary(ws_tuning *t, ws_schedule *schedule, int *value, const int *choices, int count) {
    int own = *value;
    for (int k = 0; k < count; k++) {
        *value = choices[k];
        ws_propose(t, *schedule);
    }
    *value = own;
}

#define VARY(member, ...)                                                                                    \
    vary(t, &s, &s.member, (const int[]){__VA_ARGS__},                                                       \
         (int)(sizeof((const int[]){__VA_ARGS__}) / sizeof(int)))

void ws_propose_neighbours(ws_tuning *t, ws_schedule s) {
    int dimensions = t->descriptor->dimensions, threads = t->report->threads;
    if (s.kind == WS_WAVEFRONT) {
        VARY(steps, s.steps * 2 / 3, (s.steps * 3 + 1) / 2);
        if (t->descriptor->phases[WS_IMAGING].count) VARY(back, s.back * 2 / 3, (s.back * 3 + 1) / 2);
        if (dimensions == 3) VARY(passes, s.passes / 2, s.passes * 2);
        VARY(tile[2], s.tile[2] / 2, s.tile[2] * 2);
        VARY(tile[1], s.tile[1] * 2 / 3, (s.tile[1] * 3 + 1) / 2);
        VARY(tile[0], s.tile[0] / 2, s.tile[0] * 2);
    }
    if (s.kind == WS_STREAM) {
        VARY(tile[0], s.tile[0] / 2, s.tile[0] * 3 / 4, s.tile[0] * 7 / 8, s.tile[0] * 8 / 7,
             s.tile[0] * 4 / 3, s.tile[0] * 2);
        VARY(steps, s.steps - 1, s.steps + 1);
        if (t->descriptor->phases[WS_ADJOINT].count) VARY(back, s.back - 1, s.back + 1);
        VARY(early, 0, 1, 2, 3);
        VARY(warps, s.warps / 2, s.warps * 2);
    }
    if (s.kind == WS_SWEEP) {
        VARY(tile[0], s.tile[0] / 2, s.tile[0] * 2);
        if (dimensions > 1) VARY(tile[1], s.tile[1] / 2, s.tile[1] * 2);
        VARY(tile[2], s.tile[2] / 2, s.tile[2] * 2);
        VARY(early, !s.early);
        if (dimensions == 3) VARY(band, s.band / 2, s.band * 2);
        ws_schedule wider = s, deeper = s;
        wider.tile[2] *= 2, wider.tile[1] /= 2, deeper.tile[2] /= 2, deeper.tile[1] *= 2;
        ws_propose(t, wider);
        ws_propose(t, deeper);
    }
    if (ws_is_gpu_schedule(s.kind)) {
        int step = s.resident <= 16 ? 4 : 8;
        VARY(resident, s.resident - step, s.resident + step);
        VARY(ahead, s.ahead ? s.ahead / 2 : 2, s.ahead ? s.ahead * 2 : 1);
        if (s.tile[0] > 1) VARY(unroll, s.unroll / 2, s.unroll * 2);
        VARY(lanes, s.lanes / 2, s.lanes * 2);
        if (!t->bench.checkpoints) VARY(batch, (s.batch + 1) / 2, s.batch * 2);
    } else {
        VARY(vector, 32, ws_widest_vector());
        VARY(ahead, s.ahead ? 0 : 4);
        VARY(batch, 1, threads);
        if (dimensions == 2) VARY(unroll, 1, 2, 4);
        if (dimensions < 3) return;
        VARY(early, !s.early);
        s.tile[0] = ws_round_up(s.tile[0], 2);
        VARY(unroll, s.unroll > 1 ? 1 : 2);
    }
}
