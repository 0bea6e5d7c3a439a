/* Starts the adjoint of a batch from the cotangents of its outputs. */
#include "runtime/exec/internal.h"

#include <math.h>

/* The gradient is a product of forward and adjoint values, which should be near 1 to stay within float32. */
static double scale_for(double forward, double adjoint) {
    if (!(adjoint > 0)) return 1;
    int wanted = forward > 0 ? ws_min(ws_max(-ilogb(forward), -30), 50) : 0;
    return ldexp(1, ws_min(ws_max(wanted - ilogb(adjoint), -1000), 1000));
}

/* Raises a peak by the nodes of an array on the grid, but for those in a halo. */
static void find_own_peak(const ws_executor *e, ws_view grid, double *peak) {
    int size[WS_AXES];
    for (int axis = 0; axis < WS_AXES; axis++) {
        int start = e->descriptor->grid_start[axis], first = 0, end = e->descriptor->grid_size[axis];
        if (e->setup.hooks)
            first = ws_max(e->setup.hooks->own.low[axis] - start, 0),
            end = ws_min(e->setup.hooks->own.high[axis] - start, end);
        grid = ws_shifted_view(grid, axis, first);
        size[axis] = end - first;
    }
    e->engine->find_peaks(e->engine, grid, size, 1, 0, peak);
}

/* A loss may weigh a part of a trace that is far weaker than its neighbours, such as what comes before the
 * first arrival. There the field cannot be interpolated between the taped steps. This finds the peaks of the
 * cotangents times the raw traces, and times their errors of interpolation. */
static void weigh_interpolation(const ws_executor *e, ws_view raw, ws_view cotangents, ws_view scratch,
                                const int *size, double *peaks) {
    int every = e->setup.schedule->every, blocks[WS_AXES] = {size[1] / every, every, size[2]};
    e->engine->find_product_peak(e->engine, cotangents, raw, size, peaks);
    ws_band_product errors = e->traces.to_midpoints;
    errors.in = raw;
    errors.start = ws_shifted_view(raw, 1, every / 2);
    errors.in.stride[1] = errors.start.stride[1] = every * raw.stride[1];
    errors.out = scratch;
    errors.end_column = blocks[0];
    errors.lanes = size[2];
    e->engine->multiply_band(e->engine, &errors);
    cotangents.stride[0] = every * cotangents.stride[1];
    scratch.stride[0] = scratch.stride[1];
    scratch.stride[1] = 0;
    e->engine->find_product_peak(e->engine, cotangents, scratch, blocks, peaks + 1);
}

enum { PEAKS = 4 };

static bool begin_seeding(ws_executor *e, int slot, const ws_array *cotangents, const ws_array *by_raw,
                          const ws_array *by_state, ws_seeding *seeding) {
    const ws_descriptor *descriptor = e->descriptor;
    const ws_array *by_finals = cotangents + descriptor->record_count;
    ws_engine *engine = e->engine;
    int size[WS_AXES] = {1, (int)by_raw->shape[1], (int)by_raw->shape[2]};
    ws_view raw = ws_raw_traces_of(&e->forward, slot), cells = ws_dense_view(by_raw, 0, size);
    double *on_device = ws_allocate(e->device, PEAKS * sizeof *on_device);
    if (!ws_device_status(e->device, e->error)) return false;
    for (int k = 0; k < descriptor->record_count; k++) ws_transpose_traces(e, slot, k, &cotangents[k], cells);
    if (e->setup.schedule->filters) {
        ws_band_product product = e->traces.low_pass;
        product.in = cells;
        product.out = ws_dense_view(by_raw, ws_cell_count(size), size);
        weigh_interpolation(e, raw, cells, product.out, size, on_device + 2);
        cells = product.out;
        product.end_column = size[1];
        product.lanes = size[2];
        engine->multiply_band(engine, &product);
    }
    engine->find_peaks(engine, raw, size, 1, 0, on_device);
    engine->find_peaks(engine, cells, size, 1, 0, on_device + 1);
    for (int k = 0; k < descriptor->final_count; k++) {
        find_own_peak(e, ws_kept_final(e, slot, k), on_device);
        find_own_peak(e, ws_dense_view(&by_finals[k], 0, descriptor->grid_size), on_device + 1);
    }
    if (by_state->data) ws_find_state_peaks(e, slot, by_state, on_device);
    e->seeding = (ws_pending_seeding){on_device, slot, cells, seeding};
    return true;
}

/* Waits for the peaks, and scales the cotangents by them. */
static bool end_seeding(ws_executor *e, const ws_array *by_finals, const ws_array *by_state) {
    const ws_descriptor *descriptor = e->descriptor;
    ws_engine *engine = e->engine;
    if (!e->seeding.peaks) return true;
    int slot = e->seeding.slot,
        size[WS_AXES] = {1, (int)e->traces.cotangent.shape[1], (int)e->traces.cotangent.shape[2]};
    ws_view raw = ws_raw_traces_of(&e->forward, slot);
    ws_seeding *seeding = e->seeding.result;
    double peaks[PEAKS];
    ws_download(e->device, peaks, e->seeding.peaks, sizeof peaks);
    ws_release(e->device, e->seeding.peaks);
    e->seeding.peaks = NULL;
    const ws_halo_hooks *hooks = e->setup.hooks;
    if (!ws_device_status(e->device, e->error) ||
        (hooks && !hooks->largest(hooks->context, peaks, PEAKS, e->error)))
        return false;
    if (!isfinite(peaks[1]))
        return ws_runtime_error(
            e->error,
            "the derivative of the misfit of shot %d is not finite; look for NaN in the observed data",
            e->shots[slot]);
    *seeding = (ws_seeding){scale_for(peaks[0], peaks[1]), {peaks[2], peaks[3]}};
    raw = ws_shifted_view(raw, 1, ws_max(size[1] - 1, 0));
    raw.stride[1] = -raw.stride[1];
    engine->copy(engine, raw, e->seeding.cells, size, seeding->scale, false);
    for (int k = 0; by_finals && k < descriptor->final_count; k++) {
        /* The scale may lie outside float32, so it is applied in double precision. */
        ws_array wide =
            ws_array_create_on(e->device, (ws_array){1, {e->finals.shape[2]}, .type = WS_FLOAT64});
        ws_view scaled = ws_dense_view(&wide, 0, descriptor->grid_size);
        engine->copy(engine, scaled, ws_dense_view(&by_finals[k], 0, descriptor->grid_size),
                     descriptor->grid_size, seeding->scale, false);
        engine->copy(engine, ws_kept_final(e, slot, k), scaled, descriptor->grid_size, 1, false);
        ws_array_free(&wide);
    }
    if (by_state->data) ws_keep_state_cotangent(e, slot, by_state, seeding->scale);
    return true;
}

bool ws_seed_adjoint(ws_executor *e, int slot, const ws_array *cotangents, ws_seeding *seeding,
                     ws_error *error) {
    int count = e->descriptor->record_count + e->descriptor->final_count;
    e->error = error;
    if (!end_seeding(e, NULL, &(ws_array){0})) return false;
    ws_array *on_device = calloc((size_t)count + 1, sizeof *on_device), *by_raw = &e->traces.cotangent;
    ws_array like = {3,
                     {1 + (size_t)e->setup.schedule->filters, (size_t)e->job->total_steps,
                      (size_t)e->forward.batch.shots[slot].receivers.matrix.rows},
                     .type = WS_FLOAT64};
    if (!by_raw->data || by_raw->shape[2] != like.shape[2]) {
        ws_array_free(by_raw);
        *by_raw = ws_array_create_on(e->device, like);
    }
    bool ok = on_device || ws_out_of_memory(error);
    /* It can be left under way if it reads nothing of the caller's. */
    bool can_wait = !e->descriptor->final_count && !e->job->segment && slot + 1 < e->forward.batch.count;
    for (int k = 0; ok && k < count; k++) {
        can_wait &= ws_is_host(cotangents[k].device);
        on_device[k] = ws_array_borrow(&cotangents[k]);
        ok = ws_array_move(&on_device[k], e->device, error);
    }
    ws_array by_state = {0};
    ok = ok && (!e->job->segment || ws_lend_state_cotangent(e, slot, &by_state)) &&
         begin_seeding(e, slot, on_device, by_raw, &by_state, seeding) &&
         (can_wait || end_seeding(e, on_device + e->descriptor->record_count, &by_state));
    ws_array_free(&by_state);
    for (int k = 0; on_device && k < count; k++) ws_array_free(&on_device[k]);
    free(on_device);
    return ok;
}

bool ws_start_adjoint(ws_executor *e, bool by_signals, bool by_weights, ws_error *error) {
    const ws_shot_points *forward = e->forward.batch.shots;
    int count = e->forward.batch.count, weights = 0;
    ws_shot_points *points = WS_NEW(&e->arena, ws_shot_points, count);
    for (int k = 0; !e->arena.failed && k < count; k++) {
        bool repeats = k > 0 && !e->forward.batch.shared_stride &&
                       forward[k].receivers.quads == forward[k - 1].receivers.quads;
        ws_transpose_shot(e->descriptor, &forward[k], repeats ? &points[k - 1].sources : NULL, by_signals,
                          &e->arena, &points[k]);
        weights = ws_max(weights, ws_entry_count(&forward[k].sources.matrix));
    }
    if (!e->arena.failed) ws_scale_adjoint_sources(e, points, count);
    if (e->arena.failed) return ws_out_of_memory(error);
    ws_load_points(&e->adjoint, points, count, e->job->total_steps, e->job->total_steps);
    if (by_weights)
        e->adjoint.by_weights = ws_array_create_on(
            e->device, (ws_array){2, {(size_t)count, (size_t)weights}, .type = WS_FLOAT64});
    e->adjoint_step = e->job->total_steps;
    return ws_device_status(e->device, error);
}

void ws_inject_final_cotangents(ws_executor *e) {
    const ws_descriptor *descriptor = e->descriptor;
    for (int slot = 0; slot < e->adjoint.batch.count; slot++)
        for (int k = 0; k < descriptor->final_count; k++) {
            ws_view cells =
                ws_field_view(&e->adjoint, slot, descriptor->arrays[descriptor->finals[k]].adjoint,
                              e->adjoint_step, descriptor->grid_start);
            e->engine->copy(e->engine, cells, ws_kept_final(e, slot, k), descriptor->grid_size, 1, true);
        }
}
