/* An adjoint's array may be stored masked, and times a coefficient. Its points then need the same factors. */
#include "runtime/exec/band.h"
#include "runtime/exec/internal.h"

/* The adjoint's array that a set of its points touches. */
static const ws_array_info *array_of_set(const ws_descriptor *descriptor, int set) {
    ws_span phase = descriptor->phases[WS_IMAGING];
    for (const ws_stage_info *stage = descriptor->stages + phase.first;
         stage < descriptor->stages + phase.first + phase.count; stage++)
        for (int k = 0; k < stage->injected.count + stage->sampled.count; k++) {
            ws_access access = k < stage->injected.count ? stage->injected.list[k]
                                                         : stage->sampled.list[k - stage->injected.count];
            if (access.set == set) return &descriptor->arrays[access.array];
        }
    return NULL;
}

/* `place` is that of the first quad among all that are gathered. */
static void list_coefficients(const ws_executor *e, int slot, const ws_points *points, size_t place,
                              ws_band *gather) {
    const ws_array_info *array = NULL;
    for (const ws_quad *quad = points->quads; quad < points->quads + points->count; quad++, place++) {
        if (quad == points->quads || quad->set != quad[-1].set)
            array = array_of_set(e->descriptor, quad->set);
        if (!array || array->scaled_by < 0) continue;
        const ws_array_info *scale = &e->descriptor->arrays[array->scaled_by];
        WS_APPEND(&gather->rows, (ws_band_row){slot * e->forward.batch.shared_stride + scale->origin +
                                                   quad->cell[0] * scale->stride[0] +
                                                   quad->cell[1] * scale->stride[1] + quad->cell[2],
                                               (long long)place, .length = 1});
    }
}

/* NULL if none of the points is scaled, or on a fault. Else the coefficients on their cells, slot after slot.
 */
static double *gather_coefficients(ws_executor *e, const ws_points *const *points, int count) {
    ws_band gather = {0};
    size_t quads = 0;
    for (int slot = 0; slot < count; quads += points[slot] ? (size_t)points[slot]->count : 0, slot++)
        if (points[slot]) list_coefficients(e, slot, points[slot], quads, &gather);
    WS_APPEND(&gather.weights, 1);
    double *values = gather.rows.count ? malloc(WS_QUAD * quads * sizeof *values) : NULL;
    if (!ws_band_ok(&gather) || (gather.rows.count && !values)) (void)ws_out_of_memory(&e->device->error);
    if (values && ws_device_ok(e->device)) {
        ws_array all = ws_array_create_on(e->device, (ws_array){1, {WS_QUAD * quads}, .type = WS_FLOAT64});
        ws_band_product product = ws_upload_band(e->device, &gather);
        product.in =
            (ws_view){e->forward.batch.shared, {0, 1, 1}, .is_double = e->descriptor->type == WS_FLOAT64};
        product.out = ws_dense_view(&all, 0, (int[]){1, 1, WS_QUAD});
        product.lanes = WS_QUAD;
        e->engine->multiply_band(e->engine, &product);
        ws_download(e->device, values, all.data, ws_array_bytes(&all));
        ws_release_band(e->device, &product);
        ws_array_free(&all);
    }
    ws_free_band(&gather);
    if (ws_device_ok(e->device)) return values;
    free(values);
    return NULL;
}

static bool is_live(const ws_array_info *array, const ws_quad *quad, int lane) {
    bool live = true;
    for (int axis = 0; axis < WS_AXES; axis++) {
        int cell = quad->cell[axis] + (axis == WS_FAST ? lane : 0);
        live &= cell >= array->live.low[axis] && cell < array->live.high[axis];
    }
    return live;
}

/* `weights` has a value for each entry of a matrix whose rows are the points' cells. */
static void scale_rows(const ws_descriptor *descriptor, const ws_points *points, const int *starts,
                       const double *coefficients, bool divides, ws_array *weights) {
    const ws_array_info *array = NULL;
    for (int row = 0; row < WS_QUAD * points->count; row++) {
        const ws_quad *quad = &points->quads[row / WS_QUAD];
        if (row == 0 || (row % WS_QUAD == 0 && quad->set != quad[-1].set))
            array = array_of_set(descriptor, quad->set);
        if (!array) continue;
        double factor = !is_live(array, quad, row % WS_QUAD)    ? 0
                        : array->scaled_by >= 0 && coefficients ? coefficients[row]
                                                                : 1;
        if (divides && factor != 0) factor = 1 / factor;
        for (size_t k = (size_t)starts[row]; factor != 1 && k < (size_t)starts[row + 1]; k++)
            ws_array_set(weights, k, factor * ws_array_get(weights, k));
    }
}

void ws_scale_adjoint_sources(ws_executor *e, const ws_shot_points *shots, int count) {
    const ws_points **own = WS_NEW(&e->arena, const ws_points *, count);
    for (int k = 0; own && k < count; k++)
        own[k] = k && shots[k].sources.quads == shots[k - 1].sources.quads ? NULL : &shots[k].sources;
    double *coefficients = own ? gather_coefficients(e, own, count) : NULL;
    size_t at = 0;
    for (int k = 0; own && k < count; k++) {
        if (!own[k]) continue;
        scale_rows(e->descriptor, own[k], own[k]->matrix.starts, coefficients ? coefficients + at : NULL,
                   false, &(ws_array){.type = e->descriptor->type, .data = (void *)own[k]->matrix.weights});
        at += WS_QUAD * (size_t)own[k]->count;
    }
    free(coefficients);
}

bool ws_read_by_weights(ws_executor *e, ws_array *by_weights, ws_error *error) {
    int count = e->adjoint.batch.count;
    *by_weights = ws_array_borrow(&e->adjoint.by_weights);
    if (!by_weights->data) return true;
    const ws_points **own = WS_NEW(&e->arena, const ws_points *, count);
    if (!own) return ws_out_of_memory(error);
    if (!ws_array_move(by_weights, NULL, error)) return false;
    for (int k = 0; k < count; k++) own[k] = &e->adjoint.batch.shots[k].receivers;
    double *coefficients = gather_coefficients(e, own, count);
    size_t at = 0;
    for (int k = 0; coefficients && k < count; at += WS_QUAD * (size_t)own[k++]->count) {
        ws_array row = {.type = WS_FLOAT64,
                        .data = (double *)by_weights->data + (size_t)k * by_weights->shape[1]};
        scale_rows(e->descriptor, own[k], e->forward.batch.shots[k].sources.matrix.starts, coefficients + at,
                   true, &row);
    }
    free(coefficients);
    return ws_device_status(e->device, error);
}
