/* A box of a plan's grid as a problem of its own: a shot's aperture, or a rank's subdomain. */
#include "runtime/plan/internal.h"

#include <string.h>

typedef struct window_problem window_problem;

/* An input of the whole, as the window sees it. */
typedef struct {
    const window_problem *of;
    const ws_input *input;
    const ws_array *held; /* NULL, or with no data, if it must be fetched */
} cut_input;

struct window_problem {
    const ws_descriptor *whole;
    ws_window window;
    ws_problem problem;
    cut_input inputs[WS_MAX_MATERIALS + WS_MAX_FIELDS];
};

ws_window ws_whole_window(const ws_plan *whole) {
    const ws_problem *problem = whole->compilation->problem;
    ws_window window = {
        .shots = problem->shots, .shot_count = problem->shot_count, .materials = &whole->materials};
    memcpy(window.size, problem->scheme.grid.size, sizeof window.size);
    memcpy(window.own.high, window.size, sizeof window.size);
    memcpy(window.sides, whole->discretisation->sides, sizeof window.sides);
    return window;
}

static int samples_before(const ws_plan *whole, int axis, int node) {
    const ws_job *job = &whole->discretisation->job;
    int distance = ws_max(node - whole->compilation->problem->snapshots.window.low[axis], 0);
    return ws_min((distance + job->view_stride[axis] - 1) / job->view_stride[axis], job->view_size[axis]);
}

ws_span ws_snapshot_span(const ws_plan *whole, int axis, int first, int end) {
    return (ws_span){samples_before(whole, axis, first),
                     samples_before(whole, axis, end) - samples_before(whole, axis, first)};
}

/* Copies `count` planes of x from plane `from` of an array of the whole's planes to plane `to` of the
 * window's. */
static void copy_planes(const window_problem *w, const ws_array *source, int from, const ws_array *target,
                        int to, int count) {
    int x = ws_axis_named(w->whole->dimensions, 'x'), first[WS_AXES], size[WS_AXES];
    memcpy(first, w->window.first, sizeof first);
    memcpy(size, w->window.size, sizeof size);
    first[x] = from;
    size[x] = count;
    size_t value = ws_type_size(source->type), bytes = (size_t)size[2] * value,
           plane = ws_cell_count(size) / (size_t)count;
    for (size_t row = 0; row < (size_t)size[0] * (size_t)size[1]; row++) {
        size_t at = ((size_t)first[0] + row / (size_t)size[1]) * (size_t)w->whole->grid_size[1] +
                    (size_t)first[1] + row % (size_t)size[1];
        memcpy((char *)target->data + (size_t)to * plane * value + row * bytes,
               (char *)source->data + (at * (size_t)w->whole->grid_size[2] + (size_t)first[2]) * value,
               bytes);
    }
}

static bool fetch_cut(void *context, ws_array *values, ws_error *error) {
    const cut_input *cut = context;
    const ws_input *input = cut->input;
    const ws_window *window = &cut->of->window;
    const ws_descriptor *whole = cut->of->whole;
    int x = ws_axis_named(whole->dimensions, 'x'), nodes = whole->grid_size[x], first = window->first[x];
    size_t all = ws_cell_count(whole->grid_size), plane = all / (size_t)nodes;
    bool is_held = cut->held && cut->held->data;
    if (is_held && first >= 0 && first + window->size[x] <= nodes &&
        ws_cell_count(window->size) == plane * (size_t)window->size[x]) {
        *values = ws_grid_shape(whole->dimensions, window->size, cut->held->type);
        values->data = (char *)cut->held->data + (size_t)first * plane * ws_type_size(values->type);
        values->device = cut->held->device;
        return true;
    }
    bool ok = true;
    for (int done = 0, count; ok && done < window->size[x]; done += count) {
        int start = (first + done + nodes) % nodes;
        count = ws_min(window->size[x] - done, nodes - start);
        ws_array part = is_held ? ws_array_borrow(cut->held) : (ws_array){0};
        if (!is_held) ok = ws_fetch_on_host(input, start, count, &part, error);
        ws_array shape = ws_grid_shape(whole->dimensions, window->size, part.type);
        ok = ok && ws_array_move(&part, NULL, error) &&
             (done || ws_array_create(values, shape.rank, shape.shape, shape.type, error));
        if (ok) copy_planes(cut->of, &part, ws_array_count(&part) == all ? start : 0, values, done, count);
        ws_array_free(&part);
    }
    return ok;
}

/* A window that misses the snapshots still takes them, of one cell, so that it keeps step with others. */
static void cut_snapshots(const ws_plan *whole, window_problem *w, int axis) {
    ws_box *box = &w->problem.snapshots.window;
    int stride = whole->discretisation->job.view_stride[axis];
    ws_span span = ws_snapshot_span(whole, axis, w->window.own.low[axis], w->window.own.high[axis]);
    box->low[axis] = span.count ? box->low[axis] + span.first * stride - w->window.first[axis] : 0;
    box->high[axis] = box->low[axis] + ws_max(span.count - 1, 0) * stride + 1;
}

static void cut_contacts(const ws_window *window, ws_contacts *contacts) {
    int first = window->first[WS_FAST], count = 0;
    for (int k = 0; k < contacts->flat_count; k++) {
        contacts->flat[count] = contacts->flat[k] - first;
        count += contacts->flat[count] >= 0 && contacts->flat[count] < window->size[WS_FAST] - 1;
    }
    contacts->flat_count = count;
    contacts->first_row = ws_max(contacts->first_row - first, 0);
    contacts->end_row = ws_min(contacts->end_row - first, window->size[WS_FAST]);
}

static void describe(const ws_plan *whole, const ws_window *window, window_problem *w) {
    const ws_problem *original = whole->compilation->problem;
    ws_problem *problem = &w->problem;
    w->whole = &whole->compilation->descriptor;
    w->window = *window;
    *problem = *original;
    memset(problem->aperture, 0, sizeof problem->aperture);
    ws_state_choices(whole->discretisation, problem);
    memcpy(problem->scheme.sides, window->sides, sizeof window->sides);
    cut_contacts(window, &problem->scheme.contacts);
    problem->shots = window->shots;
    problem->shot_count = window->shot_count;
    for (int axis = 0; axis < WS_AXES; axis++) {
        problem->scheme.grid.size[axis] = window->size[axis];
        problem->scheme.grid.origin[axis] += window->first[axis] * problem->scheme.grid.spacing[axis];
        if (w->whole->view_count) cut_snapshots(whole, w, axis);
    }
    for (int k = 0; k < WS_MAX_MATERIALS + WS_MAX_FIELDS; k++) {
        int field = k - WS_MAX_MATERIALS;
        ws_input *input = field < 0 ? &problem->model[k] : &problem->initial[field];
        w->inputs[k] = (cut_input){w, field < 0 ? &original->model[k] : &original->initial[field],
                                   field < 0 ? &window->materials->values[k] : NULL};
        if (input->fetch)
            *input = (ws_input){.fetch = fetch_cut,
                                .context = &w->inputs[k],
                                .place = input->place,
                                .is_left_out = input->is_left_out};
    }
}

ws_plan *ws_plan_window(const ws_plan *whole, const ws_window *window, const ws_settings *settings,
                        ws_error *error) {
    ws_plan *plan = calloc(1, sizeof *plan);
    window_problem *w = plan ? WS_NEW(&plan->arena, window_problem, 1) : NULL;
    if (!w) return free(plan), (void)ws_out_of_memory(error), NULL;
    describe(whole, window, w);
    ws_settings own = *settings;
    own.limits = ws_limits_of(whole);
    plan->cut = w;
    plan->hooks = window->hooks;
    plan->takes_every_step = whole->takes_every_step;
    return ws_build_plan(plan, &w->problem, &own, whole, window, error);
}

/* Level contacts are compiled for their rows. */
bool ws_can_move_window(const ws_plan *plan, const ws_window *window) {
    const ws_window *old = &plan->cut->window;
    bool same = old->first[WS_FAST] == window->first[WS_FAST];
    for (int k = 0; k < 2 * WS_AXES; k++) {
        const ws_side *a = &old->sides[k / 2][k % 2], *b = &window->sides[k / 2][k % 2];
        same &= a->kind == b->kind && a->cells == b->cells && a->method == b->method &&
                a->speed == b->speed && a->frequency == b->frequency && a->damping == b->damping;
    }
    return same;
}

bool ws_move_window(ws_plan *plan, const ws_plan *whole, const ws_window *window, ws_error *error) {
    describe(whole, window, plan->cut);
    memcpy(plan->compilation->first_node, window->first, sizeof window->first);
    plan->compilation->program->scheme.grid = plan->cut->problem.scheme.grid;
    plan->takes_every_step = whole->takes_every_step;
    return ws_replan_window(plan, whole, window->first_shot, error);
}
