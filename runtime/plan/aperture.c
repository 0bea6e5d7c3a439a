/* Shots on windows of the model. The whole model fixes the step and the layers; each shot then runs on a
 * window of one size around its sources and receivers, so that one compilation serves them all. Its snapshots
 * and final fields are 0 outside that, and so is what it adds to a gradient. */
#include "runtime/plan/internal.h"

#include <math.h>
#include <string.h>

bool ws_has_aperture(const ws_problem *problem) {
    return problem->aperture[0] > 0 || problem->aperture[1] > 0 || problem->aperture[2] > 0;
}

/* The nodes that a shot needs along an axis. */
static ws_span needed_nodes(const ws_compilation *c, const ws_shot *shot, int axis, bool with_receivers) {
    enum { RECEIVER_NODES = 4 };
    int nodes = c->descriptor.grid_size[axis];
    if (!(c->problem->aperture[axis] > 0) || !shot->source_count || c->descriptor.period[axis])
        return (ws_span){0, nodes};
    double low = INFINITY, high = -INFINITY;
    for (int r = 0; with_receivers && shot->gauges && r < shot->receiver_count; r++)
        for (int k = 0; k < shot->gauges[r].count; k++) {
            double node =
                ws_place_of(c, &shot->gauges[r].points[k].point, axis) - c->descriptor.grid_start[axis];
            low = fmin(low, node - RECEIVER_NODES);
            high = fmax(high, node + RECEIVER_NODES);
        }
    for (int k = 0; k < shot->source_count + (with_receivers ? shot->receiver_count : 0); k++) {
        bool is_source = k < shot->source_count;
        double node =
            ws_place_of(c, is_source ? &shot->sources[k].point : &shot->receivers[k - shot->source_count],
                        axis) -
            c->descriptor.grid_start[axis];
        double reach =
            is_source ? c->problem->aperture[axis] / c->program->scheme.grid.spacing[axis] : RECEIVER_NODES;
        low = fmin(low, node - reach);
        high = fmax(high, node + reach);
    }
    int first = (int)fmax(floor(low + 1e-9), 0);
    return (ws_span){first, (int)fmin(ceil(high - 1e-9) + 1, nodes) - first};
}

static int window_size(const ws_compilation *c, int axis, bool with_receivers) {
    int size = 0;
    for (int k = 0; k < c->problem->shot_count; k++)
        size = ws_max(size, needed_nodes(c, &c->problem->shots[k], axis, with_receivers).count);
    return size;
}

static bool absorbs(const ws_side *side) {
    return side->kind == WS_SIDE_ABSORB || side->kind == WS_SIDE_SPONGE;
}

bool ws_check_apertures(ws_plan *plan, ws_error *error) {
    const ws_compilation *c = plan->compilation;
    for (int axis = 0; axis < WS_AXES; axis++) {
        const ws_side *sides = plan->discretisation->sides[axis];
        int size = window_size(c, axis, true);
        char letter = ws_axis_letter(c->descriptor.dimensions, axis);
        if (size < c->descriptor.grid_size[axis] && !absorbs(&sides[WS_LOW]) && !absorbs(&sides[WS_HIGH]))
            return ws_input_error(error, c->problem->place,
                                  "an aperture along %c needs absorb() or sponge() on a side of that axis, "
                                  "to close the windows with",
                                  letter);
        plan->window_size[axis] = size;
        if (size > window_size(c, axis, false))
            ws_note(&plan->settings.observer,
                    "receivers lie near or beyond the aperture, so each shot's window is widened to %g m "
                    "along %c",
                    (size - 1) * c->program->scheme.grid.spacing[axis], letter);
    }
    return true;
}

static ws_window place_window(const ws_plan *whole, int shot) {
    const ws_compilation *c = whole->compilation;
    ws_window window = ws_whole_window(whole);
    window.shots = &c->problem->shots[window.first_shot = shot];
    window.shot_count = 1;
    for (int axis = 0; axis < WS_AXES; axis++) {
        const ws_side *sides = whole->discretisation->sides[axis];
        ws_span needed = needed_nodes(c, window.shots, axis, true);
        int size = window.size[axis] = whole->window_size[axis], nodes = c->descriptor.grid_size[axis];
        int first = window.own.low[axis] = window.first[axis] =
            ws_min(ws_max(needed.first - (size - needed.count) / 2, 0), nodes - size);
        window.own.high[axis] = first + size;
        for (int side = 0; side < 2; side++) {
            bool is_cut = side == WS_LOW ? first > 0 : first + size < nodes;
            window.sides[axis][side] = sides[is_cut && !absorbs(&sides[side]) ? !side : side];
        }
    }
    return window;
}

void ws_close_aperture(ws_plan *plan) {
    ws_plan_free(plan->window);
    plan->window = NULL;
}

bool ws_open_aperture(ws_plan *plan, int shot, ws_error *error) {
    ws_window window = place_window(plan, shot);
    ws_settings settings = plan->settings;
    settings.observer = (ws_observer){0};
    for (int m = 0; m < WS_MAX_MATERIALS; m++)
        if (!ws_array_detach(&plan->materials.values[m], error)) return false;
    if (plan->window && ws_can_move_window(plan->window, &window)) {
        if (!ws_move_window(plan->window, plan, &window, error)) ws_close_aperture(plan);
        return plan->window;
    }
    ws_close_aperture(plan);
    if (!(plan->window = ws_plan_window(plan, &window, &settings, error))) return false;
    /* A window at a wall has kernels of its own, which must be in the cache for the next of its kind. */
    if (plan->compilation->problem->shot_count > 1) ws_await_optimised(plan->window, NULL);
    plan->checkpoints = plan->window->checkpoints;
    plan->checkpoints.holds_all = false;
    plan->report.cells = plan->window->report.cells;
    return true;
}

/* Adds the box of `spans` in a whole of that size to a part, or the part to the box. */
static void add_box(const ws_span *spans, const int *size, ws_array part, ws_array whole, bool into_part) {
    size_t lines = (size_t)spans[1].count, length = (size_t)spans[2].count;
    for (size_t row = 0; row < (size_t)spans[0].count * lines; row++) {
        size_t line =
            ((size_t)spans[0].first + row / lines) * (size_t)size[1] + (size_t)spans[1].first + row % lines;
        for (size_t k = row * length, at = line * (size_t)size[2] + (size_t)spans[2].first;
             k < (row + 1) * length; k++, at++)
            ws_array_set(into_part ? &part : &whole, into_part ? k : at,
                         ws_array_get(&part, k) + ws_array_get(&whole, at));
    }
}

void ws_add_window(const ws_plan *plan, const ws_array *part, const ws_array *whole, bool back) {
    ws_span spans[WS_AXES];
    for (int axis = 0; axis < WS_AXES; axis++)
        spans[axis] = (ws_span){plan->window->compilation->first_node[axis], plan->window_size[axis]};
    add_box(spans, plan->compilation->descriptor.grid_size, *part, *whole, back);
}

typedef struct {
    ws_plan *whole;
    const ws_sink *sink;
    int done, wanted;
} aperture_run;

/* Puts a window's array on the grid into one of the whole's. */
static bool take(void *context, ws_result_id id, const ws_array *values, ws_error *error) {
    const aperture_run *run = context;
    const ws_sink *sink = run->sink;
    if (id.kind != WS_RESULT_SNAPSHOT && id.kind != WS_RESULT_FINAL)
        return sink->take(sink->context, id, values, error);
    const ws_job *job = ws_job_of(run->whole);
    const int *whole = id.kind == WS_RESULT_FINAL ? job->descriptor->grid_size : job->view_size;
    ws_span spans[WS_AXES];
    for (int axis = 0; axis < WS_AXES; axis++) {
        int first = run->whole->window->compilation->first_node[axis], size = run->whole->window_size[axis];
        spans[axis] = id.kind == WS_RESULT_FINAL ? (ws_span){first, size}
                                                 : ws_snapshot_span(run->whole, axis, first, first + size);
    }
    ws_array shape = ws_grid_shape(job->descriptor->dimensions, whole, values->type), all;
    if (!ws_array_create(&all, shape.rank, shape.shape, shape.type, error)) return false;
    add_box(spans, whole, *values, all, false);
    bool ok = sink->take(sink->context, id, &all, error);
    ws_array_free(&all);
    return ok;
}

static bool load_state(void *context, int shot, void **bytes, size_t *count, ws_error *error) {
    const ws_sink *sink = ((const aperture_run *)context)->sink;
    return sink->load_state(sink->context, shot, bytes, count, error);
}

static bool report_progress(void *context, double done, double total) {
    const aperture_run *run = context;
    return ws_tell_progress(run->sink, &run->whole->settings.observer, run->done * total + done,
                            run->wanted * total);
}

static bool run_window(aperture_run *run, int shot, ws_error *error) {
    ws_plan *whole = run->whole;
    ws_sink sink = {run->sink->kinds,
                    .loads_states = run->sink->loads_states,
                    .take = take,
                    .load_state = load_state,
                    .progress = report_progress,
                    .context = run};
    if (!ws_open_aperture(whole, shot, error)) return false;
    ws_plan *plan = whole->window;
    bool ok = ws_forward(plan, &sink, NULL, error);
    plan->report.seconds.compile += whole->report.seconds.compile;
    plan->report.seconds.setup += whole->report.seconds.setup;
    plan->report.seconds.stepping += whole->report.seconds.stepping;
    ws_adopt_report(whole, plan);
    return ok && (!run->sink->shot_done || run->sink->shot_done(run->sink->context, shot, error));
}

bool ws_run_apertures(ws_plan *plan, const ws_sink *sink, ws_error *error) {
    const ws_problem *problem = plan->compilation->problem;
    aperture_run run = {.whole = plan, .sink = sink};
    bool ok = true;
    for (int shot = 0; shot < problem->shot_count; shot++) run.wanted += ws_sink_wants(sink, shot);
    memset(&plan->report.seconds, 0, sizeof plan->report.seconds);
    for (int shot = 0; ok && shot < problem->shot_count; shot++) {
        if (!ws_sink_wants(sink, shot)) continue;
        ok = run_window(&run, shot, error);
        run.done++;
    }
    return ok;
}
