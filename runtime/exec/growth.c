/* Notices waves that grow in an absorbing layer long before they overflow. Traces that swell at their end may
 * just be a late arrival, and a layer that holds more than the grid may just be emptying; together they are
 * not.
 */
#include "runtime/exec/job.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { WINDOWS = 32, MOST_RECEIVERS = 64, FEW_CELLS = 1 << 20, WIDEST_STRIDE = 4 };
/* From one stretch of the traces to the next; of their peak; and of a layer over the grid. */
static const double RISE = 1.5, NOTICEABLE = 1e-3, EXCESS = 2;

static double largest(const double *values, int count) {
    double most = 0;
    for (int k = 0; k < count; k++) most = fmax(most, values[k]);
    return most;
}

/* At the end of `samples` from `first` on, over stretches of at least `shortest` windows. */
static bool swells(const ws_array *traces, size_t first, size_t samples, int shortest) {
    size_t receivers = traces->shape[0];
    double peaks[WINDOWS] = {0};
    for (size_t r = 0; r < receivers; r += receivers / MOST_RECEIVERS + 1)
        for (size_t w = 0; w < WINDOWS; w++)
            for (size_t k = w * samples / WINDOWS, end = (w + 1) * samples / WINDOWS; k < end; k++) {
                double size = fabs(ws_array_get(traces, r * traces->shape[1] + first + k));
                if (size > peaks[w]) peaks[w] = size;
            }
    for (int width = shortest; 4 * width <= WINDOWS; width *= 2) {
        const double *last = peaks + WINDOWS - width;
        double now = largest(last, width), before = largest(last - width, width);
        if (now > NOTICEABLE * largest(peaks, WINDOWS) && now > RISE * before &&
            before > RISE * largest(last - width - width, width))
            return true;
    }
    return false;
}

/* Once nothing can still be arriving, the traces are evidence enough; late damping wipes out the rest. */
static bool swells_when_drained(const ws_job *job, const ws_array *traces) {
    if (!job->draining.count) return false;
    size_t samples = traces->shape[1], first = samples * (size_t)job->draining.first / (size_t)job->steps;
    return swells(traces, first, samples * (size_t)job->draining.count / (size_t)job->steps, WINDOWS / 8) ||
           swells(traces, first, samples - first, WINDOWS / 8);
}

/* Which side's layer a cell lies in, as 2 * axis + side, or else 2 * WS_AXES. */
static int zone_of(const ws_job *job, const int *cell) {
    for (int axis = 0; axis < WS_AXES; axis++) {
        int node = cell[axis] - job->grid_start[axis], side = node > 0;
        if (job->absorbs[axis][side] && (node < 0 || node >= job->grid_size[axis])) return 2 * axis + side;
    }
    return 2 * WS_AXES;
}

/* The largest value of the first field in each zone. They stay 0 if memory runs out. */
static void find_peaks(const ws_job *job, ws_flight *flight, int slot, double *peaks) {
    ws_engine *engine = flight->engine;
    const ws_descriptor *descriptor = engine->descriptor;
    int stride = ws_box_cells(descriptor) > FEW_CELLS ? WIDEST_STRIDE : 1,
        every[WS_AXES] = {stride, stride, 1}, size[WS_AXES];
    for (int axis = 0; axis < WS_AXES; axis++) size[axis] = (descriptor->size[axis] - 1) / every[axis] + 1;
    ws_array values = {
        .rank = 2, .shape = {(size_t)size[0] * (size_t)size[1], (size_t)size[2]}, .type = descriptor->type};
    if (!(values.data = malloc(ws_array_bytes(&values)))) return;
    ws_read_cells(engine, values.data,
                  ws_array_view(descriptor, ws_storage_of(descriptor, 0, false, job->total_steps),
                                ws_shot_state(engine, &flight->batch, slot), (int[]){0, 0, 0}, every),
                  size);
    for (size_t row = 0; row < values.shape[0] && ws_engine_ok(engine); row++) {
        int cell[WS_AXES] = {(int)(row / (size_t)size[1]) * stride, (int)(row % (size_t)size[1]) * stride, 0};
        for (; cell[2] < size[2]; cell[2]++) {
            double value = fabs(ws_array_get(&values, row * values.shape[1] + (size_t)cell[2]));
            double *peak = &peaks[zone_of(job, cell)];
            if (value > *peak) *peak = value;
        }
    }
    free(values.data);
}

/* The side whose layer holds far more than the grid, or NULL. */
static const char *fullest_side(const ws_job *job, ws_flight *flight, int slot) {
    double peaks[2 * WS_AXES + 1] = {0};
    find_peaks(job, flight, slot, peaks);
    int worst = 0;
    for (int zone = 1; zone < 2 * WS_AXES; zone++)
        if (peaks[zone] > peaks[worst]) worst = zone;
    return peaks[worst] > EXCESS * peaks[2 * WS_AXES] ? ws_side_name(job->dimensions, worst / 2, worst % 2)
                                                      : NULL;
}

void ws_watch_for_growth(const ws_job *job, ws_flight *flight, int slot, int shot, const ws_array *traces,
                         const ws_observer *observer) {
    bool absorbs = false;
    for (int axis = 0; axis < WS_AXES; axis++)
        absorbs |= job->absorbs[axis][WS_LOW] || job->absorbs[axis][WS_HIGH];
    if (!absorbs || flight->has_grown || !observer->warning) return;
    const char *side = swells(traces, 0, traces->shape[1], 1) ? fullest_side(job, flight, slot) : NULL;
    if (!side && !swells_when_drained(job, traces)) return;
    flight->has_grown = true;
    char message[384];
    snprintf(
        message, sizeof message,
        "waves grow in %s%s absorbing layer, so the later part of shot %d is wrong. Layering or anisotropy "
        "can make absorb() unstable: use absorb(cells, { damping = 0.3 }), more damping if that is not "
        "enough, or sponge()",
        side ? "the " : "an", side ? side : "", shot);
    observer->warning(observer->context, message);
}
