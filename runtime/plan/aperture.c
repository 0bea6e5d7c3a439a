/* Shots on windows of the model. The whole model fixes the step and the layers; each shot then runs on a
 * window of one size around its sources and receivers, so that one compilation serves them all. Its snapshots
 * and final fields are 0 outside that. */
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

bool ws_check_apertures(const ws_plan *plan, ws_error *error) {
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
        if (size > window_size(c, axis, false))
            ws_note(&plan->settings.observer,
                    "receivers lie near or beyond the aperture, so each shot's window is widened to %g m "
                    "along %c",
                    (size - 1) * c->program->scheme.grid.spacing[axis], letter);
    }
    return true;
}

typedef struct {
    ws_plan *whole;
    const ws_sink *sink;
    ws_window window;
    int done, wanted;
} aperture_run;

static void place_window(aperture_run *run, int shot) {
    const ws_compilation *c = run->whole->compilation;
    ws_window *window = &run->window;
    window->shots = &c->problem->shots[window->first_shot = shot];
    window->shot_count = 1;
    for (int axis = 0; axis < WS_AXES; axis++) {
        const ws_side *sides = run->whole->discretisation->sides[axis];
        ws_span needed = needed_nodes(c, window->shots, axis, true);
        int size = window->size[axis], nodes = c->descriptor.grid_size[axis];
        int first = window->own.low[axis] = window->first[axis] =
            ws_min(ws_max(needed.first - (size - needed.count) / 2, 0), nodes - size);
        window->own.high[axis] = first + size;
        for (int side = 0; side < 2; side++) {
            bool is_cut = side == WS_LOW ? first > 0 : first + size < nodes;
            window->sides[axis][side] = sides[is_cut && !absorbs(&sides[side]) ? !side : side];
        }
    }
}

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
        const ws_box *own = &run->window.own;
        spans[axis] = id.kind == WS_RESULT_FINAL
                          ? (ws_span){own->low[axis], run->window.size[axis]}
                          : ws_snapshot_span(run->whole, axis, own->low[axis], own->high[axis]);
    }
    ws_array shape = ws_grid_shape(job->descriptor->dimensions, whole, values->type), all;
    if (!ws_array_create(&all, shape.rank, shape.shape, shape.type, error)) return false;
    size_t value = ws_type_size(all.type), bytes = (size_t)spans[2].count * value,
           lines = (size_t)spans[1].count;
    for (size_t row = 0; row < (size_t)spans[0].count * lines; row++) {
        size_t at =
            ((size_t)spans[0].first + row / lines) * (size_t)whole[1] + (size_t)spans[1].first + row % lines;
        memcpy((char *)all.data + (at * (size_t)whole[2] + (size_t)spans[2].first) * value,
               (char *)values->data + row * bytes, bytes);
    }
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

static bool run_window(aperture_run *run, ws_error *error) {
    ws_plan *whole = run->whole;
    ws_settings settings = whole->settings;
    settings.observer = (ws_observer){0};
    ws_sink sink = {run->sink->kinds,
                    .loads_states = run->sink->loads_states,
                    .take = take,
                    .load_state = load_state,
                    .progress = report_progress,
                    .context = run};
    ws_plan *plan = ws_plan_window(whole, &run->window, &settings, error);
    if (!plan) return false;
    /* Each shot has a plan of its own, so the compiled code must be in the cache for the next. */
    if (run->wanted > 1) ws_await_optimised(plan, NULL);
    bool ok = ws_forward(plan, &sink, NULL, error);
    plan->report.seconds.compile += whole->report.seconds.compile;
    plan->report.seconds.setup += whole->report.seconds.setup;
    plan->report.seconds.stepping += whole->report.seconds.stepping;
    ws_adopt_report(whole, plan);
    whole->report.cells = plan->report.cells;
    ws_plan_free(plan);
    return ok &&
           (!run->sink->shot_done || run->sink->shot_done(run->sink->context, run->window.first_shot, error));
}

bool ws_run_apertures(ws_plan *plan, const ws_sink *sink, ws_error *error) {
    const ws_problem *problem = plan->compilation->problem;
    aperture_run run = {plan, sink, .window = ws_whole_window(plan)};
    bool ok = true;
    for (int m = 0; ok && m < WS_MAX_MATERIALS; m++) ok = ws_array_detach(&plan->materials.values[m], error);
    for (int axis = 0; axis < WS_AXES; axis++)
        run.window.size[axis] = window_size(plan->compilation, axis, true);
    for (int shot = 0; shot < problem->shot_count; shot++) run.wanted += ws_sink_wants(sink, shot);
    memset(&plan->report.seconds, 0, sizeof plan->report.seconds);
    for (int shot = 0; ok && shot < problem->shot_count; shot++) {
        if (!ws_sink_wants(sink, shot)) continue;
        place_window(&run, shot);
        ok = run_window(&run, error);
        run.done++;
    }
    return ok;
}
