/* Keeps each field that is stored in float16 within its range. Every few steps, a field's scale is fitted to
 * the most that it can reach in the next few: from the peaks of all fields, from what the sources are about
 * to inject, and from the gains between them. Each shot goes by its own values, at steps that no schedule
 * changes. */
#include "runtime/exec/internal.h"

#include <math.h>

/* Powers of two. Float16 ends below 16, and loses digits below -14. A stored field is expected to reach AIM,
 * and keeps its scale from LEAST up to MOST. With scales within the limits, no stored value is denormal in
 * float32. */
enum { LEAST = 5, AIM = 8, MOST = 10, LOWEST_SCALE = -102, HIGHEST_SCALE = 112 };

static ws_scale scale_for(double expected) {
    int power = (int)fmin(fmax(expected - AIM, LOWEST_SCALE), HIGHEST_SCALE);
    return (ws_scale){ldexpf(1, power), ldexpf(1, -power)};
}

static void move_scales(const ws_wavefield *field, int slot, bool uploads) {
    ws_device *device = field->engine->device;
    size_t bytes = (size_t)field->engine->descriptor->scale_count * sizeof(ws_scale);
    char *pool = ws_shot_state(field->engine, &field->batch, slot);
    if (uploads)
        device->transfer(device, pool, ws_scales_of(field, slot), bytes, WS_UPLOAD_ASYNC);
    else
        ws_download(device, ws_scales_of(field, slot), pool, bytes);
}

void ws_reset_scales(ws_wavefield *field) {
    for (int slot = 0; field->scales && slot < field->batch.count; slot++) {
        for (int k = 0; k < field->engine->descriptor->scale_count; k++)
            ws_scales_of(field, slot)[k] = (ws_scale){1, 1};
        move_scales(field, slot, true);
    }
}

void ws_read_scales(ws_wavefield *field) {
    for (int slot = 0; field->scales && slot < field->batch.count; slot++) move_scales(field, slot, false);
}

void ws_set_scale(ws_wavefield *field, int slot, int scale, double peak) {
    ws_scales_of(field, slot)[scale] = scale_for(logb(peak));
    move_scales(field, slot, true);
}

bool ws_load_gains(ws_executor *e, ws_error *error) {
    const ws_run_inputs *inputs = &e->setup.inputs;
    int n = e->descriptor->scale_count;
    if (!n) return true;
    if (e->sink.loads_states || ws_sink_takes(&e->sink, WS_RESULT_STATE))
        return ws_input_error(error, WS_NOWHERE,
                              "a run with storage = \"float16\" cannot save its state, or continue from one; "
                              "leave storage out");
    e->gains =
        (ws_gains){WS_NEW(&e->arena, double, n *n), WS_NEW(&e->arena, double, e->descriptor->set_count *n),
                   WS_NEW(&e->arena, double, n)};
    return e->arena.failed ? ws_out_of_memory(error)
                           : inputs->find_gains(inputs->context, &e->forward, &e->gains, error);
}

/* Each has a row of shots for each scale, or for each set of points. */
typedef struct {
    double *stored, *added, *injected;
    int shots;
} peak_table;

static peak_table table_in(const ws_array *peaks, int scales) {
    double *first = peaks->data;
    size_t part = (size_t)scales * peaks->shape[1];
    return (peak_table){first, first + part, first + 2 * part, (int)peaks->shape[1]};
}

static double *peak_at(double *rows, int shots, int row, int slot) {
    return rows + (ptrdiff_t)row * shots + slot;
}

static bool is_scaled(const ws_wavefield *field, const ws_array_info *array) {
    return array->scale >= 0 && array->carried && array->pool == field->batch.pool;
}

static void find_stored_peaks(const ws_wavefield *field, int step, peak_table peaks) {
    const ws_descriptor *descriptor = field->engine->descriptor;
    int size[WS_AXES];
    ws_box box = ws_own_cells(field, size);
    for (int a = 0; a < descriptor->array_count; a++) {
        if (!is_scaled(field, &descriptor->arrays[a])) continue;
        ws_view cells = ws_field_view(field, 0, a, step, box.low);
        cells.scale = 1;
        field->engine->find_peaks(
            field->engine, cells, size, peaks.shots,
            (long long)(ws_pool_bytes(descriptor, field->batch.pool) / ws_view_value_size(cells)),
            peak_at(peaks.stored, peaks.shots, descriptor->arrays[a].scale, 0));
    }
}

static void find_final_peaks(const ws_executor *e, peak_table peaks) {
    const ws_descriptor *descriptor = e->descriptor;
    for (int k = 0; k < descriptor->final_count; k++)
        e->engine->find_peaks(
            e->engine, ws_kept_final(e, 0, k), descriptor->grid_size, peaks.shots,
            (long long)e->finals.shape[1] * (long long)e->finals.shape[2],
            peak_at(peaks.added, peaks.shots, descriptor->arrays[descriptor->finals[k]].scale, 0));
}

/* Of the first `steps` steps that the batch holds. */
static void find_peaks_by_set(const ws_wavefield *field, int steps, int slot, peak_table peaks) {
    const ws_batch *batch = &field->batch;
    const ws_points *sources = &batch->shots[slot].sources;
    ws_view values = {batch->injected, .stride = {batch->injected_stride, batch->injected_per_step, 1}};
    for (int first = 0, end = 0; first < sources->count; first = end) {
        int set = sources->quads[first].set;
        while (end < sources->count && sources->quads[end].set == set) end++;
        field->engine->find_peaks(
            field->engine, ws_shifted_view(ws_shifted_view(values, 0, slot), 2, (long long)first * WS_QUAD),
            (int[]){1, steps, (end - first) * WS_QUAD}, 1, 0,
            peak_at(peaks.injected, peaks.shots, set, slot));
    }
}

static void find_injected_peaks(const ws_wavefield *field, int step, peak_table peaks) {
    int end = ws_min(step - step % WS_SCALED_STEPS + WS_SCALED_STEPS, (int)field->signals.shape[1]);
    for (; field->batch.injected_per_step && step < end; step += field->chunk) {
        int steps = ws_min(field->chunk, end - step);
        field->engine->multiply(field->engine, field->injections, peaks.shots, field->batch.injected_per_step,
                                step, 0, steps);
        for (int slot = 0; slot < peaks.shots; slot++) find_peaks_by_set(field, steps, slot, peaks);
    }
}

/* What each field would reach if the others did not drive it, as a power of two. */
static void find_own_sizes(const ws_executor *e, const ws_wavefield *field, int slot, peak_table peaks,
                           double *sizes) {
    int n = e->descriptor->scale_count;
    for (int k = 0; k < n; k++) {
        double a_step = field->forward ? -INFINITY : e->gains.forcing[k];
        for (int set = 0; set < e->descriptor->set_count; set++)
            a_step = fmax(a_step, logb(*peak_at(peaks.injected, peaks.shots, set, slot)) +
                                      e->gains.of_sets[set * n + k]);
        sizes[k] = fmax(a_step + logb(WS_SCALED_STEPS), logb(*peak_at(peaks.stored, peaks.shots, k, slot) *
                                                                 ws_scales_of(field, slot)[k].value +
                                                             *peak_at(peaks.added, peaks.shots, k, slot)));
    }
}

/* With the images beyond periodic ends. */
static void convert_field(const ws_wavefield *field, int slot, int step, int scale, ws_scale wanted) {
    const ws_descriptor *descriptor = field->engine->descriptor;
    int first[WS_AXES], size[WS_AXES];
    for (int axis = 0; axis < WS_AXES; axis++) {
        int halo = descriptor->period[axis] ? descriptor->halo[axis] : 0;
        first[axis] = -halo;
        size[axis] = ws_max(descriptor->size[axis], descriptor->period[axis] + halo) + halo;
    }
    for (int a = 0; a < descriptor->array_count; a++) {
        if (!is_scaled(field, &descriptor->arrays[a]) || descriptor->arrays[a].scale != scale) continue;
        ws_view from = ws_field_view(field, slot, a, step, first), to = from;
        to.scale = wanted.value;
        field->engine->copy(field->engine, to, from, size, 1, false);
    }
}

static void fit_shot(const ws_executor *e, ws_wavefield *field, int slot, int step, peak_table peaks,
                     const double *sizes) {
    int n = e->descriptor->scale_count;
    ws_scale *scales = ws_scales_of(field, slot);
    bool changed = false;
    for (int k = 0; k < n; k++) {
        double expected = -INFINITY;
        for (int from = 0; from < n; from++)
            expected =
                fmax(expected, sizes[from] + e->gains.between[field->forward ? from * n + k : k * n + from]);
        double stored = expected - logb(scales[k].value);
        ws_scale wanted = scale_for(expected);
        if ((stored >= LEAST && stored < MOST) || wanted.value == scales[k].value) continue;
        if (*peak_at(peaks.stored, peaks.shots, k, slot) > 0) convert_field(field, slot, step, k, wanted);
        scales[k] = wanted;
        changed = true;
    }
    if (changed) move_scales(field, slot, true);
}

static bool have_not_overflowed(const ws_executor *e, const ws_wavefield *field, int step, peak_table peaks) {
    for (int a = 0; a < e->descriptor->array_count; a++)
        for (int slot = 0; is_scaled(field, &e->descriptor->arrays[a]) && slot < peaks.shots; slot++)
            if (!isfinite(*peak_at(peaks.stored, peaks.shots, e->descriptor->arrays[a].scale, slot)))
                return ws_report_blow_up(e, field->forward ? e->adjoint_step : step, slot, a);
    return true;
}

bool ws_fit_scales(ws_executor *e, ws_wavefield *field, int step, bool takes_finals) {
    int n = e->descriptor->scale_count, shots = field->batch.count, rows = 2 * n + e->descriptor->set_count;
    if (!n) return true;
    ws_array peaks =
        ws_array_create_on(e->device, (ws_array){2, {(size_t)rows, (size_t)shots}, .type = WS_FLOAT64});
    if (ws_device_ok(e->device)) {
        find_stored_peaks(field, ws_step_in_run(field, step), table_in(&peaks, n));
        find_injected_peaks(field, step, table_in(&peaks, n));
        if (takes_finals) find_final_peaks(e, table_in(&peaks, n));
    }
    double *sizes = calloc((size_t)n, sizeof *sizes);
    bool ok = (sizes || ws_out_of_memory(e->error)) && ws_device_status(e->device, e->error) &&
              ws_array_move(&peaks, NULL, e->error);
    for (int k = 0; ok && k < rows * shots; k++)
        if (isnan(ws_array_get(&peaks, (size_t)k))) ws_array_set(&peaks, (size_t)k, INFINITY);
    const ws_halo_hooks *hooks = field->hooks;
    ok = ok && (!hooks || hooks->largest(hooks->context, peaks.data, rows * shots, e->error)) &&
         have_not_overflowed(e, field, step, table_in(&peaks, n));
    for (int slot = 0; ok && slot < shots; slot++) {
        find_own_sizes(e, field, slot, table_in(&peaks, n), sizes);
        fit_shot(e, field, slot, ws_step_in_run(field, step), table_in(&peaks, n), sizes);
    }
    free(sizes);
    ws_array_free(&peaks);
    return ok;
}
