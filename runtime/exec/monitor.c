/* Watches the peaks of some fields, for blow-ups and for steady growth.
 * A wave that focuses, or a field that a wave is about to reach, also grows, but not at a steady rate. */
#include "runtime/exec/internal.h"

#include <math.h>
#include <string.h>

/* Growth is steady if the peaks of this many windows in a row rise by LEAST_GROWTH in all, at rates that lie
 * within SPREAD of each other. It matters once it reaches NOTICEABLE of the largest peak before. */
enum { WINDOWS = 5 };
static const double LEAST_GROWTH = 30, SPREAD = 2, NOTICEABLE = 1e-3;
/* A run may have too few checks for that, but nothing else raises every field so much from one to the next.
 */
static const double EXPLOSIVE = 1e6;

void ws_open_monitor(ws_executor *e) {
    ws_monitor *m = &e->monitor;
    int unit = e->setup.hooks ? e->setup.hooks->interval
                              : ws_steps_a_round(&e->engine->schedule, false, e->forward.batch.tape_every);
    /* Only small runs are checked so often, and those lose nothing by short passes. */
    bool is_exact = e->job->check_interval < WS_USUAL_CHECK_INTERVAL && !e->setup.hooks;
    m->interval = ws_round_up(e->job->check_interval, is_exact ? 1 : unit);
    for (int a = 0; a < e->descriptor->array_count; a++) m->watched += e->descriptor->arrays[a].is_watched;
    m->peaks = ws_array_create_on(
        e->device,
        (ws_array){2, {(size_t)e->descriptor->array_count, (size_t)e->setup.capacity}, .type = WS_FLOAT64});
}

void ws_close_monitor(ws_executor *e) {
    ws_array_free(&e->monitor.peaks);
    free(e->monitor.steps.items);
    free(e->monitor.history.items);
}

static bool is_checked(const ws_array_info *array, ws_pool pool, bool all) {
    return all ? array->edge_axis < 0 && array->carried && array->pool == pool : array->is_watched;
}

/* The peaks of each checked array's shots go after those of the one before. */
static void find_peaks(ws_executor *e, const ws_wavefield *field, int step, bool all, double *peaks) {
    int size[WS_AXES], count = field->batch.count;
    ws_box box = ws_own_cells(field, size);
    for (int a = 0; ws_device_ok(e->device) && a < e->descriptor->array_count; a++) {
        if (!is_checked(&e->descriptor->arrays[a], field->batch.pool, all)) continue;
        /* In float16 each shot has a scale of its own. */
        int together = e->descriptor->arrays[a].scale < 0 ? count : 1;
        for (int slot = 0; slot < count; slot += together)
            e->engine->find_peaks(e->engine, ws_field_view(field, slot, a, step, box.low), size, together,
                                  e->descriptor->pool_size[field->batch.pool], peaks + slot);
        peaks += count;
    }
}

bool ws_report_blow_up(const ws_executor *e, int step, int slot, int array) {
    return ws_runtime_error(
        e->error,
        "the run blew up: by step %d of shot %d, %s is no longer finite. %sTry a smaller dt; "
        "soften sharp contrasts in the model; or leave damping out of absorb()",
        ws_max(step - e->job->lead, 0), e->shots[slot], e->descriptor->arrays[array].name,
        e->descriptor->scale_count
            ? "It may only have grown too fast for storage = \"float16\", so leave that out first. "
            : "");
}

static bool are_finite(const ws_executor *e, const ws_wavefield *field, int step, bool all,
                       const double *peaks) {
    for (int a = 0; a < e->descriptor->array_count; a++)
        for (int slot = 0;
             is_checked(&e->descriptor->arrays[a], field->batch.pool, all) && slot < field->batch.count;
             slot++)
            if (!isfinite(*peaks++)) return ws_report_blow_up(e, step, slot, a);
    return true;
}

bool ws_check_finite(ws_executor *e, const ws_wavefield *field, int step) {
    if (field == &e->forward && e->monitor.finite_at == step) return ws_device_status(e->device, e->error);
    ws_array peaks = ws_array_create_on(e->device, e->monitor.peaks);
    find_peaks(e, field, step, true, peaks.data);
    bool ok = ws_device_status(e->device, e->error) && ws_array_move(&peaks, NULL, e->error) &&
              are_finite(e, field, step, true, peaks.data);
    ws_array_free(&peaks);
    if (field == &e->forward) e->monitor.finite_at = step;
    return ok;
}

void ws_begin_check(ws_executor *e) {
    ws_monitor *m = &e->monitor;
    m->is_pending = e->step % m->interval == 0 || e->step == e->job->total_steps;
    if (!m->is_pending) return;
    e->device->zero(e->device, m->peaks.data, (size_t)(m->watched * e->forward.batch.count) * sizeof(double));
    find_peaks(e, &e->forward, e->step, false, m->peaks.data);
}

/* One array of one shot, at each check so far. */
typedef struct {
    const double *peaks;
    int stride, count;
} peak_series;

static double largest(peak_series s, int first, int end) {
    double most = 0;
    for (int k = first; k < end; k++) most = fmax(most, s.peaks[(size_t)k * (size_t)s.stride]);
    return most;
}

/* Over the last windows of `length` checks, or with 0 from the check before the last. 0 unless it counts. */
static double growth_of(peak_series s, int length) {
    int windows = length ? WINDOWS : 2, width = ws_max(length, 1), first = s.count - windows * width;
    double start = largest(s, first, first + width), before = start, slowest = INFINITY, fastest = 0;
    for (int at = first + width; start > 0 && at < s.count; at += width) {
        double peak = largest(s, at, at + width), rate = log(peak / before);
        slowest = fmin(slowest, rate);
        fastest = fmax(fastest, rate);
        before = peak;
    }
    bool is_steady =
        start > 0 && fastest <= SPREAD * slowest && before >= (length ? LEAST_GROWTH : EXPLOSIVE) * start;
    return is_steady && before >= NOTICEABLE * largest(s, 0, first) ? before / start : 0;
}

/* Systems of equations may be apart, so it is enough that half of the fields grow steadily. */
static bool check_growth(const ws_executor *e, int slot, int length, int now) {
    const ws_monitor *m = &e->monitor;
    int count = m->steps.count, shots = e->forward.batch.count, live = 0, growing = 0;
    ws_growth growth = {slot, e->shots[slot], .last = m->steps.items[count - 1], .now = now,
                        .first = m->steps.items[count - 1 - (length ? (WINDOWS - 1) * length : 1)]};
    for (int a = 0, number = 0; a < e->descriptor->array_count; a++) {
        if (!e->descriptor->arrays[a].is_watched) continue;
        peak_series s = {m->history.items + number++ * shots + slot, m->watched * shots, count};
        double factor = growth_of(s, length);
        live += largest(s, count - ws_max(length, 1), count) > 0;
        growing += factor > 0;
        if (factor > growth.factor) growth.factor = factor, growth.array = a;
    }
    if (e->job->segment)
        growth.first += e->job->segment->first_step, growth.last += e->job->segment->first_step;
    bool grows = growing > 0 && growing * (length ? 2 : 1) >= live;
    return !grows || e->setup.inputs.allows_growth(e->setup.inputs.context, &e->forward, &growth, e->error);
}

bool ws_end_check(ws_executor *e, int now) {
    ws_monitor *m = &e->monitor;
    const ws_halo_hooks *hooks = e->setup.hooks;
    int values = m->watched * e->forward.batch.count;
    if (!m->is_pending) return true;
    WS_APPEND(&m->steps, e->step);
    if (m->steps.failed || !WS_RESERVE(&m->history, values + 1)) return ws_out_of_memory(e->error);
    double *peaks = m->history.items + m->history.count;
    m->history.count += values;
    e->device->transfer(e->device, peaks, m->peaks.data, (size_t)values * sizeof *peaks, WS_DOWNLOAD);
    if (!ws_device_status(e->device, e->error) || !are_finite(e, &e->forward, e->step, false, peaks))
        return false;
    if (hooks && !hooks->largest(hooks->context, peaks, values, e->error)) return false;
    int count = m->steps.count;
    for (int length = 0; length ? WINDOWS * length <= count : count > 1; length += ws_max(length / 3, 1)) {
        if (length >= 8 && count % (length / 4) && e->step < e->job->total_steps) continue;
        for (int slot = 0; slot < e->forward.batch.count; slot++)
            if (!check_growth(e, slot, length, now)) return false;
    }
    return true;
}

double ws_locate_growth(const ws_wavefield *field, const ws_growth *growth, int *cell) {
    int size[WS_AXES];
    ws_box box = ws_own_cells(field, size);
    ws_array values;
    ws_error error;
    memcpy(cell, box.low, sizeof box.low);
    if (!ws_array_create(&values, 1, (size_t[]){ws_cell_count(size)}, field->engine->descriptor->type,
                         &error))
        return 0;
    ws_read_cells(field->engine, &values,
                  ws_field_view(field, growth->slot, growth->array, growth->now, box.low), size);
    size_t peak = 0;
    for (size_t k = 0; k < values.shape[0]; k++)
        if (fabs(ws_array_get(&values, k)) > fabs(ws_array_get(&values, peak))) peak = k;
    double most = fabs(ws_array_get(&values, peak));
    for (int axis = WS_FAST; axis >= 0; peak /= (size_t)size[axis--])
        cell[axis] += (int)(peak % (size_t)size[axis]);
    ws_array_free(&values);
    return most;
}
