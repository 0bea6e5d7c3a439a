/* What the host does for a batch: it hands the results to the loss, turns the loss's derivatives into the
 * adjoint's sources, and adds up the gradients. */
#include "runtime/mpi/gradient.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static ws_array new_array(ws_sweep *s, ws_array shape, ws_type type) {
    shape.type = type;
    shape.data = ws_arena_alloc(&s->arena, ws_array_count(&shape), ws_type_size(type));
    return shape;
}

static ws_view grid_view(const ws_sweep *s, const ws_flight *flight, int slot, const ws_array_facts *array) {
    return ws_array_view(&s->plan->descriptor, array, ws_shot_state(s->engine, &flight->batch, slot),
                         s->plan->job.grid_start, NULL);
}

static bool join_final(ws_sweep *s, ws_array *final) {
    ws_array whole = *final;
    bool ok = ws_leave_slab(s->gradient, true, &whole, s->error);
    *final =
        new_array(s, (ws_array){whole.rank, {whole.shape[0], whole.shape[1], whole.shape[2]}, .data = NULL},
                  whole.type);
    if (ok && final->data) memcpy(final->data, whole.data, ws_array_bytes(&whole));
    ws_array_free(&whole);
    return ok;
}

bool ws_keep_finals(ws_sweep *s) {
    const ws_job *job = &s->plan->job;
    const ws_descriptor *descriptor = &s->plan->descriptor;
    s->finals = WS_NEW(&s->arena, ws_array, s->count * job->final_count);
    s->by_finals = WS_NEW(&s->arena, ws_array, s->count * job->final_count);
    for (int k = 0; !s->arena.failed && k < s->count * job->final_count; k++) {
        s->finals[k] = new_array(s, ws_grid_array(job, job->grid_size, WS_FLOAT32, NULL), descriptor->type);

        const ws_array_facts *array =
            ws_storage_of(descriptor, job->finals[k % job->final_count], false, job->steps);
        if (!s->arena.failed)
            ws_read_cells(s->engine, s->finals[k].data,
                          grid_view(s, &s->forward, k / job->final_count, array), job->grid_size);
        if (!s->arena.failed && ws_is_in_slabs(s->gradient) && !join_final(s, &s->finals[k])) return false;
        s->by_finals[k] = new_array(s, s->finals[k], WS_FLOAT64);
    }
    return !s->arena.failed || ws_out_of_memory(s->error);
}

/* NaN if any value is not finite. */
static double largest(const ws_array *values, int threads) {
    double most = 0, poison = 0;
    size_t count = ws_array_count(values);
#pragma omp parallel for reduction(max : most) reduction(+ : poison) num_threads(count > 100000 ? threads : 1)
    for (size_t k = 0; k < count; k++) {
        double size = fabs(ws_array_get(values, k));
        most = size > most ? size : most;
        poison += size * 0;
    }
    return most + poison;
}

/* The gradient is a product of forward and adjoint values, which should be near 1 to stay within float32. */
static double scale_for(double forward, double adjoint) {
    if (!(adjoint > 0)) return 1;
    int wanted = forward > 0 ? ws_min(ws_max(-ilogb(forward), -30), 50) : 0;
    return ldexp(1, ws_min(ws_max(wanted - ilogb(adjoint), -1000), 1000));
}

typedef struct {
    ws_array *traces, *by_traces;
    char *staging;
    ws_array by_series;
} workspace;

/* Fresh pages cost more than the work on them, so shots of one shape share their arrays. */
static bool reuse(ws_array *array, const size_t *shape, ws_type type, ws_error *error) {
    if (array->data && array->shape[0] == shape[0] && array->shape[1] == shape[1]) return true;
    ws_array_free(array);
    return ws_array_create(array, 2, shape, type, error);
}

static bool ask_loss(ws_sweep *s, int slot, const ws_array *series, workspace *w) {
    const ws_job *job = &s->plan->job;
    int rows = (int)series->shape[1];
    size_t shape[2] = {(size_t)s->forward.batch.shots[slot].receiver_count, (size_t)job->to_samples.rows};
    bool ok = true;
    for (int k = 0; ok && k < job->record_count; k++)
        ok = reuse(&w->traces[k], shape, series->type, s->error) &&
             reuse(&w->by_traces[k], shape, WS_FLOAT64, s->error) &&
             (ws_make_traces(job, &job->records[k], series->data, rows, s->engine->threads, &w->traces[k]) ||
              ws_out_of_memory(s->error));
    for (int k = 0; ok && k < job->record_count; k++)
        memset(w->by_traces[k].data, 0, ws_array_bytes(&w->by_traces[k]));
    for (int k = 0; ok && k < job->record_count; k++)
        ws_watch_for_growth(job, &s->forward, slot, s->shots[slot], &w->traces[k],
                            &s->plan->settings.observer);
    ok = ok && s->loss->judge(s->loss->context, s->shots[slot], w->traces, w->by_traces,
                              s->finals + slot * job->final_count, s->by_finals + slot * job->final_count,
                              s->error);
    for (int k = 0; ok && k < job->record_count; k++)
        ok = ws_pull_traces(s->gradient, k, series->data, rows, &w->by_traces[k], w->by_series.data) ||
             ws_out_of_memory(s->error);
    return ok;
}

static bool judge_shot(ws_sweep *s, int slot, workspace *w, ws_shot_points *points) {
    const ws_job *job = &s->plan->job;
    size_t steps = (size_t)job->total_steps,
           rows = (size_t)s->forward.batch.shots[slot].receivers.matrix.rows;
    ws_array series = {2,
                       {steps, rows},
                       s->plan->descriptor.type,
                       w->staging ? w->staging : ws_series_of(&s->forward, slot),
                       NULL,
                       0};
    if (w->staging)
        s->engine->download(s->engine, w->staging, ws_series_of(&s->forward, slot), ws_array_bytes(&series));
    if (!reuse(&w->by_series, series.shape, WS_FLOAT64, s->error) || !ws_engine_status(s->engine, s->error) ||
        !ws_join_series(s, s->shots[slot], &series) || !ask_loss(s, slot, &series, w))
        return false;

    int threads = s->engine->threads;
    double forward = largest(&series, threads), adjoint = largest(&w->by_series, threads);
    for (int k = slot * job->final_count; k < (slot + 1) * job->final_count; k++) {
        forward += largest(&s->finals[k], threads);
        adjoint += largest(&s->by_finals[k], threads);
    }
    if (!isfinite(adjoint))
        return ws_runtime_error(
            s->error,
            "the derivative of the misfit of shot %d is not finite; look for NaN in the observed data",
            s->shots[slot]);
    double scale = s->scales[slot] = scale_for(forward, adjoint);
    /* The forward series have served, so the adjoint's signals take their place. */
#pragma omp parallel for num_threads(steps *rows > 100000 ? threads : 1)
    for (size_t step = 0; step < steps; step++)
        for (size_t row = 0; row < rows; row++)
            ws_array_set(&series, (steps - 1 - step) * rows + row,
                         scale * ws_array_get(&w->by_series, step * rows + row));
    if (w->staging)
        s->engine->upload(s->engine, ws_series_of(&s->forward, slot), w->staging, ws_array_bytes(&series));
    points->signals = ws_series_of(&s->forward, slot);
    points->signals_in_place = true;
    points->signal_count = (int)rows;
    bool repeated = slot > 0 && s->forward.batch.shots[slot].receivers.quads ==
                                    s->forward.batch.shots[slot - 1].receivers.quads;
    return ws_find_adjoint_points(s->gradient, s->shots[slot], repeated ? points - 1 : NULL, points,
                                  &s->arena) ||
           ws_out_of_memory(s->error);
}

bool ws_judge_batch(ws_sweep *s) {
    ws_engine *engine = s->engine;
    const ws_job *job = &s->plan->job;
    ws_look_for_blow_up(&s->forward, s->step, true);
    engine->mark(engine);
    engine->finish(engine);
    double start = ws_now();
    if (!ws_report_blow_up(&s->forward, s->shots, s->step, s->error)) return false;
    ws_shot_points *points = WS_NEW(&s->arena, ws_shot_points, s->count);
    workspace w = {WS_NEW(&s->arena, ws_array, job->record_count),
                   WS_NEW(&s->arena, ws_array, job->record_count),
                   engine->on_host ? NULL : engine->allocate_staging(engine, s->forward.series_stride),
                   {0}};
    s->scales = WS_NEW(&s->arena, double, s->count);
    bool ok = (!s->arena.failed || ws_out_of_memory(s->error)) && ws_engine_status(engine, s->error);
    for (int slot = 0; ok && slot < s->count; slot++) ok = judge_shot(s, slot, &w, &points[slot]);
    engine->release_staging(engine, w.staging);
    for (int k = 0; w.traces && w.by_traces && k < job->record_count; k++) {
        ws_array_free(&w.traces[k]);
        ws_array_free(&w.by_traces[k]);
    }
    ws_array_free(&w.by_series);
    if (ok) ws_board(&s->backward, points, s->count, job->total_steps);
    engine->finish(engine);
    s->judged = true;
    s->waited += ws_now() - start;
    return ok && ws_engine_status(engine, s->error);
}

void ws_inject_finals(ws_sweep *s) {
    const ws_job *job = &s->plan->job;
    const ws_descriptor *descriptor = &s->plan->descriptor;
    ws_engine *engine = s->engine;
    if (!job->final_count) return;
    size_t cells = ws_array_count(&s->by_finals[0]);
    ws_view dense =
        ws_dense_view(engine->allocate(engine, cells * ws_value_size(descriptor)), job->grid_size);
    for (int k = 0; k < s->count * job->final_count && ws_engine_ok(engine); k++) {
        double *values = s->by_finals[k].data;
        for (size_t cell = 0; cell < cells; cell++) values[cell] *= s->scales[k / job->final_count];
        ws_write_cells(engine, dense, ws_slab_within(s->gradient, &s->by_finals[k]), WS_FLOAT64,
                       job->grid_size);
        const ws_array_facts *adjoint =
            &descriptor->arrays[s->plan->program->adjoint_of[job->finals[k % job->final_count]]];
        engine->copy(engine, grid_view(s, &s->backward, k / job->final_count, adjoint), dense, job->grid_size,
                     1, true);
    }
    engine->release(engine, dense.start);
}

static void collect_coefficients(ws_sweep *s, int slot, const ws_array *box) {
    const ws_plan *plan = s->plan;
    const ws_descriptor *descriptor = &plan->descriptor;
    size_t cells = ws_array_count(box);
    double weight = s->gradient->options.every / s->scales[slot];
    for (int c = 0; c < plan->formulas.coefficient_count; c++) {
        int adjoint = plan->program->adjoint_of[plan->formulas.coefficient_variables[c]];
        if (adjoint < 0) continue;
        char *state = ws_shot_state(s->engine, &s->backward.batch, slot);
        ws_read_cells(s->engine, box->data,
                      ws_array_view(descriptor, &descriptor->arrays[adjoint], state, (int[]){0, 0, 0}, NULL),
                      descriptor->size);
        double *total = s->totals->by_coefficient + (size_t)c * cells;
        for (size_t k = 0; k < cells; k++) total[k] += weight * ws_array_get(box, k);
    }
}

static bool collect_initial(ws_sweep *s, int slot, int field, const ws_array *box) {
    const ws_job *job = &s->plan->job;
    int v = s->plan->program->variable_of[field];
    ws_array values = ws_grid_array(job, job->grid_size, WS_FLOAT64, NULL);
    if (!ws_array_create(&values, values.rank, (size_t[]){values.shape[0], values.shape[1], values.shape[2]},
                         true, s->error))
        return false;
    if (v >= 0)
        ws_read_cells(
            s->engine, box->data,
            grid_view(s, &s->backward, slot, &s->plan->descriptor.arrays[s->plan->program->adjoint_of[v]]),
            job->grid_size);
    for (size_t k = 0, count = ws_array_count(&values); v >= 0 && k < count; k++)
        ws_array_set(&values, k, ws_array_get(box, k) / s->scales[slot]);
    bool ok = ws_engine_status(s->engine, s->error) && ws_leave_slab(s->gradient, false, &values, s->error) &&
              s->loss->by_initial(s->loss->context, s->shots[slot], field, &values, s->error);
    ws_array_free(&values);
    return ok;
}

bool ws_collect_batch(ws_sweep *s) {
    const ws_descriptor *descriptor = &s->plan->descriptor;
    ws_array box =
        new_array(s, (ws_array){.rank = 1, .shape = {(size_t)ws_box_cells(descriptor)}}, descriptor->type);
    void *series = ws_arena_alloc(&s->arena, s->backward.series_stride, 1);
    bool ok = !s->arena.failed || ws_out_of_memory(s->error);
    for (int slot = 0; ok && slot < s->count; slot++) {
        collect_coefficients(s, slot, &box);
        ws_array own = {
            2,
            {(size_t)s->plan->job.total_steps, (size_t)s->backward.batch.shots[slot].receivers.matrix.rows},
            descriptor->type,
            series,
            NULL,
            0};
        s->engine->download(s->engine, series, ws_series_of(&s->backward, slot), ws_array_bytes(&own));
        ok = ws_engine_status(s->engine, s->error) &&
             ws_pull_sources(s->gradient, s->shots[slot], &s->forward.batch.shots[slot], &own,
                             s->scales[slot], s->loss, s->totals, s->error);
        for (int f = 0; ok && s->loss->by_initial && f < s->plan->program->equations->field_count; f++)
            if (s->gradient->options.initial[f]) ok = collect_initial(s, slot, f, &box);
        ok = ok && ws_hand_in_shot(s, slot);
    }
    return ok;
}
