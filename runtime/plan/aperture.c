/* Shots on windows of the model. The whole model fixes the step and the layers; each shot then runs on a
 * window of one size around its sources, so that one compilation serves them all. Receivers outside a shot's
 * window record zeros, and its snapshots and final fields are 0 there. */
#include "runtime/plan/taps.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

struct ws_aperture {
    ws_model model;
    int size[WS_AXES];
};

bool ws_has_aperture(const ws_problem *problem) {
    return problem->aperture[0] > 0 || problem->aperture[1] > 0 || problem->aperture[2] > 0;
}

/* The nodes that a shot needs along an axis. */
static void needed_nodes(const ws_plan *plan, const ws_shot *shot, int axis, int *first, int *end) {
    const ws_grid *grid = &plan->program->scheme.grid;
    double reach = plan->problem->aperture[axis] / grid->spacing[axis], low = INFINITY, high = -INFINITY;
    for (int s = 0; s < shot->source_count; s++) {
        double node =
            ws_place_of(plan, &shot->sources[s].point, axis) - plan->program->extents[axis].grid_start;
        low = fmin(low, node - reach);
        high = fmax(high, node + reach);
    }
    bool whole =
        !(plan->problem->aperture[axis] > 0) || !shot->source_count || plan->program->extents[axis].period;
    *first = whole ? 0 : (int)fmax(floor(low + 1e-9), 0);
    *end = whole ? grid->size[axis] : (int)fmin(ceil(high - 1e-9) + 1, grid->size[axis]);
}

static bool size_windows(ws_plan *plan, ws_error *error) {
    const ws_problem *problem = plan->problem;
    for (int axis = 0; axis < WS_AXES; axis++) {
        for (int k = 0, first, end; k < problem->shot_count; k++) {
            needed_nodes(plan, &problem->shots[k], axis, &first, &end);
            plan->aperture->size[axis] = ws_max(plan->aperture->size[axis], end - first);
        }
        if (plan->aperture->size[axis] == problem->scheme.grid.size[axis]) continue;
        bool absorbs = false;
        for (int side = 0; side < 2; side++)
            absorbs |= plan->sides[axis][side].kind == WS_SIDE_ABSORB ||
                       plan->sides[axis][side].kind == WS_SIDE_SPONGE;
        if (!absorbs)
            return ws_input_error(
                error, problem->place,
                "an aperture along %c needs absorb() or sponge() on a side of that axis, to "
                "close the windows with",
                ws_axis_letter(problem->equations->dimensions, axis));
    }
    return true;
}

ws_plan *ws_plan_apertures(const ws_problem *problem, const ws_settings *settings, ws_error *error) {
    ws_plan *plan = ws_begin_plan(problem, settings, false, error);
    if (!plan) return NULL;
    plan->aperture = calloc(1, sizeof *plan->aperture);
    bool ok = (plan->aperture || ws_out_of_memory(error)) &&
              ws_fetch_model(plan, &plan->aperture->model, error) &&
              ws_survey_model(plan, &plan->aperture->model, &plan->facts, error) &&
              ws_plan_time(plan, error) && ws_find_frequency(plan, error) && ws_tune_layers(plan, error);
    if (ok) ws_check_resolution(plan);
    if (ok && size_windows(plan, error)) return plan;
    ws_plan_free(plan);
    return NULL;
}

bool ws_reload_apertures(ws_plan *plan, ws_error *error) {
    ws_model_facts facts;
    ws_release_model(&plan->aperture->model);
    return ws_fetch_model(plan, &plan->aperture->model, error) &&
           ws_survey_model(plan, &plan->aperture->model, &facts, error) &&
           ws_check_stable(plan, &facts, plan->job.dt, error);
}

void ws_free_aperture(struct ws_aperture *aperture) {
    if (aperture) ws_release_model(&aperture->model);
    free(aperture);
}

typedef struct window window;

/* One input of the whole grid, cut to a window. */
typedef struct {
    const window *window;
    const ws_array *held;
    const ws_input *input; /* if none is held */
} cutting;

struct window {
    ws_plan *whole;
    const ws_sink *sink;
    int shot, first[WS_AXES], done, wanted;
    int first_view[WS_AXES], view_size[WS_AXES]; /* its part of a snapshot */
    ws_problem problem;
    ws_shot own_shot;
    ws_point *receivers;
    int *receiver_numbers;
    cutting cuttings[WS_MAX_MATERIALS + WS_MAX_FIELDS];
};

/* Copies between a box of a large array and a small one. */
static void copy_box(const ws_array *large, const int *large_size, const int *first, const ws_array *small,
                     const int *size, bool inwards) {
    size_t value = ws_type_size(large->type), bytes = (size_t)size[2] * value;
    for (size_t row = 0; row < (size_t)size[0] * (size_t)size[1]; row++) {
        size_t at = ((size_t)first[0] + row / (size_t)size[1]) * (size_t)large_size[1] + (size_t)first[1] +
                    row % (size_t)size[1];
        char *outer = (char *)large->data + (at * (size_t)large_size[2] + (size_t)first[2]) * value,
             *inner = (char *)small->data + row * bytes;
        memcpy(inwards ? inner : outer, inwards ? outer : inner, bytes);
    }
}

static bool create_like(const ws_plan *plan, const int *size, ws_type type, ws_array *array,
                        ws_error *error) {
    ws_array shape = ws_grid_array(&plan->job, size, type, NULL);
    return ws_array_create(array, shape.rank, shape.shape, type, error);
}

static bool fetch_cutting(void *context, ws_array *values, ws_error *error) {
    const cutting *c = context;
    const ws_plan *whole = c->window->whole;
    ws_array fetched = {0};
    const ws_array *from = c->held ? c->held : &fetched;
    bool ok = (c->held || c->input->fetch(c->input->context, &fetched, error)) &&
              create_like(whole, whole->aperture->size, from->type, values, error);
    if (ok) copy_box(from, whole->job.grid_size, c->window->first, values, whole->aperture->size, true);
    ws_array_free(&fetched);
    return ok;
}

static bool pass_traces(void *context, int shot, int which, const ws_array *values, ws_error *error) {
    const window *w = context;
    ws_array all;
    (void)shot;
    if (!ws_array_create(
            &all, 2, (size_t[]){(size_t)w->whole->problem->shots[w->shot].receiver_count, values->shape[1]},
            values->type, error))
        return false;
    size_t bytes = values->shape[1] * ws_type_size(values->type);
    for (size_t k = 0; k < values->shape[0]; k++)
        memcpy((char *)all.data + (size_t)w->receiver_numbers[k] * bytes, (char *)values->data + k * bytes,
               bytes);
    bool ok = w->sink->traces(w->sink->context, w->shot, which, &all, error);
    ws_array_free(&all);
    return ok;
}

static bool pass_snapshot(void *context, int shot, int which, int time, const ws_array *values,
                          ws_error *error) {
    const window *w = context;
    ws_array all;
    (void)shot;
    if (!create_like(w->whole, w->whole->job.view_size, values->type, &all, error)) return false;
    copy_box(&all, w->whole->job.view_size, w->first_view, values, w->view_size, false);
    bool ok = w->sink->snapshot(w->sink->context, w->shot, which, time, &all, error);
    ws_array_free(&all);
    return ok;
}

static bool pass_final(void *context, int shot, int which, const ws_array *values, ws_error *error) {
    const window *w = context;
    ws_array all;
    (void)shot;
    if (!create_like(w->whole, w->whole->job.grid_size, values->type, &all, error)) return false;
    copy_box(&all, w->whole->job.grid_size, w->first, values, w->whole->aperture->size, false);
    bool ok = w->sink->final(w->sink->context, w->shot, which, &all, error);
    ws_array_free(&all);
    return ok;
}

static bool pass_saved(void *context, int shot, const void *bytes, size_t count, ws_error *error) {
    const window *w = context;
    return w->sink->save_state(w->sink->context, w->shot + shot, bytes, count, error);
}

static bool pass_loaded(void *context, int shot, void **bytes, size_t *count, ws_error *error) {
    const window *w = context;
    return w->sink->load_state(w->sink->context, w->shot + shot, bytes, count, error);
}

static bool pass_progress(void *context, double done, double total) {
    const window *w = context;
    const ws_observer *observer = &w->whole->settings.observer;
    return !observer->progress ||
           observer->progress(observer->context, w->done * total + done, w->wanted * total);
}

static void place_along(window *w, int axis) {
    const ws_plan *whole = w->whole;
    ws_scheme *scheme = &w->problem.scheme;
    int first, end, size = whole->aperture->size[axis], nodes = whole->job.grid_size[axis];
    needed_nodes(whole, &whole->problem->shots[w->shot], axis, &first, &end);
    first = w->first[axis] = ws_min(ws_max(first - (size - (end - first)) / 2, 0), nodes - size);
    scheme->grid.size[axis] = size;
    scheme->grid.origin[axis] += first * scheme->grid.spacing[axis];
    for (int side = 0; side < 2; side++) {
        const ws_side *own = &whole->sides[axis][side];
        bool cut = side == WS_LOW ? first > 0 : first + size < nodes,
             absorbs = own->kind == WS_SIDE_ABSORB || own->kind == WS_SIDE_SPONGE;
        scheme->sides[axis][side] = cut && !absorbs ? whole->sides[axis][!side] : *own;
    }
    ws_snapshots *snapshots = &w->problem.snapshots;
    if (!snapshots->count) return;
    int stride = whole->job.view_stride[axis], low = snapshots->window.low[axis];
    w->first_view[axis] = ws_max(first - low + stride - 1, 0) / stride;
    low += w->first_view[axis] * stride - first;
    int high = ws_min(snapshots->window.high[axis] - first, size);
    w->view_size[axis] = ws_max(high - low + stride - 1, 0) / stride;
    /* A window that misses the snapshots still takes them, of one cell, and passes on none of it. */
    snapshots->window.low[axis] = w->view_size[axis] ? low : 0;
    snapshots->window.high[axis] = w->view_size[axis] ? high : 1;
    if (!w->view_size[axis]) w->first_view[axis] = 0;
}

static bool open_window(window *w, ws_arena *arena) {
    const ws_plan *whole = w->whole;
    const ws_shot *shot = &whole->problem->shots[w->shot];
    w->problem = *whole->problem;
    memset(w->problem.aperture, 0, sizeof w->problem.aperture);
    w->problem.time.dt = whole->job.dt;
    for (int axis = 0; axis < WS_AXES; axis++) place_along(w, axis);
    for (int k = 0; k < WS_MAX_MATERIALS + WS_MAX_FIELDS; k++) {
        bool material = k < WS_MAX_MATERIALS;
        ws_input *input = material ? &w->problem.model[k] : &w->problem.initial[k - WS_MAX_MATERIALS];
        w->cuttings[k] = (cutting){w, material ? &whole->aperture->model.values[k] : NULL,
                                   material ? NULL : &whole->problem->initial[k - WS_MAX_MATERIALS]};
        if (input->fetch)
            *input = (ws_input){.fetch = fetch_cutting, .context = &w->cuttings[k], .place = input->place};
    }
    w->own_shot = *shot;
    w->own_shot.receivers = w->receivers = WS_NEW(arena, ws_point, shot->receiver_count);
    w->own_shot.receiver_count = 0;
    w->receiver_numbers = WS_NEW(arena, int, shot->receiver_count);
    for (int r = 0; !arena->failed && r < shot->receiver_count; r++) {
        bool inside = true;
        for (int axis = 0; axis < WS_AXES; axis++) {
            double node =
                ws_place_of(whole, &shot->receivers[r], axis) - whole->job.grid_start[axis] - w->first[axis];
            inside &= whole->program->extents[axis].period ||
                      (node > -1e-7 && node < whole->aperture->size[axis] - 1 + 1e-7);
        }
        w->receivers[w->own_shot.receiver_count] = shot->receivers[r];
        w->receiver_numbers[w->own_shot.receiver_count] = r;
        w->own_shot.receiver_count += inside;
    }
    w->problem.shots = &w->own_shot;
    w->problem.shot_count = 1;
    return !arena->failed;
}

static bool run_window(window *w, ws_error *error) {
    const ws_sink *outer = w->sink;
    ws_report *report = &w->whole->report;
    ws_settings settings = w->whole->settings;
    settings.observer = (ws_observer){.progress = pass_progress, .context = w};
    ws_sink sink = {.traces = outer->traces ? pass_traces : NULL,
                    .snapshot = outer->snapshot ? pass_snapshot : NULL,
                    .final = outer->final ? pass_final : NULL,
                    .save_state = outer->save_state ? pass_saved : NULL,
                    .load_state = outer->load_state ? pass_loaded : NULL,
                    .context = w};
    ws_plan *plan = ws_plan_create(&w->problem, &settings, error);
    if (!plan) return false;
    /* Each shot has a plan of its own, so the compiled code must be in the cache for the next. */
    if (plan->backend == WS_CPU && w->wanted > 1) ws_await_optimised(plan->engine);
    bool ok = ws_plan_run(plan, &sink, error);
    memcpy(report->schedule, plan->report.schedule, sizeof report->schedule);
    report->backend = plan->report.backend;
    report->tuned = plan->report.tuned;
    report->cells = plan->report.cells;
    report->seconds.compile += plan->report.seconds.compile;
    report->seconds.setup += plan->report.seconds.setup;
    report->seconds.stepping += plan->report.seconds.stepping;
    ws_plan_free(plan);
    return ok && (!outer->shot_done || outer->shot_done(outer->context, w->shot, error));
}

bool ws_run_apertures(ws_plan *plan, const ws_sink *sink, ws_error *error) {
    window *w = calloc(1, sizeof *w);
    if (!w) return ws_out_of_memory(error);
    w->whole = plan;
    w->sink = sink;
    memset(&plan->report.seconds, 0, sizeof plan->report.seconds);
    for (int shot = 0; shot < plan->problem->shot_count; shot++)
        w->wanted += !sink->wants_shot || sink->wants_shot(sink->context, shot);
    bool ok = true;
    for (w->shot = 0; ok && w->shot < plan->problem->shot_count; w->shot++) {
        if (sink->wants_shot && !sink->wants_shot(sink->context, w->shot)) continue;
        ws_arena arena = {0};
        ok = open_window(w, &arena) ? run_window(w, error) : ws_out_of_memory(error);
        ws_arena_free(&arena);
        w->done++;
    }
    free(w);
    return ok;
}
