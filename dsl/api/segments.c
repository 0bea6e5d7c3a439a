/* A run in segments: the bound arrays "segment" and "state", and the results of a state. */
#include "dsl/api/handle.h"
#include "runtime/io/io.h"
#include "runtime/plan/parts.h"

#include <math.h>
#include <string.h>

bool ws_names_segment(const ws_equations *equations, const char *name) {
    bool found = strcmp(name, WS_BOUND_SEGMENT) == 0 || strcmp(name, WS_BOUND_STATE) == 0;
    for (int m = 0; equations && m < equations->material_count; m++)
        found &= strcmp(name, equations->materials[m].name) != 0;
    return found;
}

static ws_bound_array *find(const wavesmith *w, ws_bound_array *list, const char *name) {
    if (!w->problem || !ws_names_segment(w->problem->problem.equations, name)) return NULL;
    while (list && strcmp(list->name, name) != 0) list = list->next;
    return list;
}

bool ws_use_bound_segment(wavesmith *w, ws_error *error) {
    ws_bound_array *bound = find(w, w->bound, WS_BOUND_SEGMENT);
    ws_array numbers;
    w->context->segment = (ws_segment){0};
    if (!bound) return true;
    if (!ws_read_bound(w, bound, &numbers, error)) return false;
    bool is_pair = numbers.rank == 1 && numbers.shape[0] == 2;
    double first = ws_array_get(&numbers, 0), end = is_pair ? ws_array_get(&numbers, 1) : 0;
    if (!(first >= 0 && first < end && first < INT_MAX && first == floor(first) && end == floor(end)))
        return ws_input_error(
            error, WS_NOWHERE,
            "a segment is two whole numbers: its first sample, from 0, and the one after its last");
    w->context->segment = (ws_segment){.first = (int)first, .end = (int)fmin(end, INT_MAX)};
    return true;
}

bool ws_check_whole_run(wavesmith *w, ws_error *error) {
    return !(find(w, w->bound, WS_BOUND_SEGMENT) || find(w, w->bound, WS_BOUND_STATE) ||
             find(w, w->changes, WS_BOUND_STATE)) ||
           ws_input_error(
               error, WS_NOWHERE,
               "a segment and a state serve only a run that is not stepped, and automatic differentiation");
}

static bool names_state(const ws_problem *problem) {
    bool found = !ws_names_segment(problem->equations, WS_BOUND_STATE);
    for (int k = 0; k < problem->record_count; k++)
        found |= strcmp(ws_quantity_name(problem->equations, problem->record[k]), WS_BOUND_STATE) == 0;
    return found;
}

/* NULL if there is nothing. */
static const char *in_the_way(const wavesmith *w) {
    const ws_problem *problem = &w->context->problem;
    if (w->settings.out) return "an out folder; for that, use save_state and continue";
    if (!ws_keeps_results(&w->settings)) return "keep set to false";
    if (ws_uses_ranks(&w->settings)) return "a split over ranks";
    if (w->settings.every > 1) return "every, since its gradient needs every step";
    if (problem->snapshots.count) return "snapshots";
    if (problem->scheme.stores_float16) return "storage = \"float16\"";
    if (ws_has_aperture(problem)) return "an aperture";
    return names_state(problem) ? "a material or a recorded quantity that is called state" : NULL;
}

bool ws_check_state_shape(const wavesmith *w, const ws_plan *plan, const ws_array *values, const char *what,
                          ws_error *error) {
    size_t shape[] = {(size_t)w->context->problem.shot_count, ws_state_size(plan)};
    return (values->rank == 2 && memcmp(values->shape, shape, sizeof shape) == 0) ||
           ws_input_error(error, WS_NOWHERE,
                          "the %s is %s, but must be %s; give every segment the same shots and arrays", what,
                          ws_shape_name(values->rank, values->shape).text, ws_shape_name(2, shape).text);
}

bool ws_start_segment(wavesmith *w, const ws_plan *plan, bool changes, ws_error *error) {
    ws_segment *segment = &w->context->segment;
    const ws_bound_array *state = find(w, w->bound, WS_BOUND_STATE),
                         *change = changes ? find(w, w->changes, WS_BOUND_STATE) : NULL;
    if ((state || change) && !segment->first)
        return ws_input_error(
            error, WS_NOWHERE,
            "a state needs a segment that starts where the one that gave it ended; sample 0 takes none");
    if (!segment->end) return true;
    if (in_the_way(w))
        return ws_input_error(error, WS_NOWHERE, "a segment cannot be combined with %s", in_the_way(w));
    int samples = ws_plan_report(plan)->samples;
    if (segment->first >= samples)
        return ws_input_error(error, WS_NOWHERE,
                              "the segment starts at sample %d, but the run's count from 0 to %d",
                              segment->first, samples - 1);
    if (!segment->first) return true;
    if (!state)
        return ws_input_error(
            error, WS_NOWHERE,
            "the segment starts at sample %d, so it needs the state of the one that ends there",
            segment->first);
    return ws_check_state_shape(w, plan, &state->values, "state", error) &&
           ws_lend_bound(w, state, &segment->start, error) &&
           (!change || (ws_check_state_shape(w, plan, &change->values, "change of the state", error) &&
                        ws_lend_bound(w, change, &segment->change, error)));
}

bool ws_add_state_result(wavesmith *w, const ws_plan *plan, bool gradient, ws_error *error) {
    ws_context *context = w->context;
    if (!(gradient ? context->segment.first : context->segment.end)) return true;
    ws_result *result = &context->results.all[context->results.count++];
    ws_array like = {2,
                     {(size_t)context->problem.shot_count, ws_state_size(plan)},
                     .type = gradient ? WS_FLOAT64 : context->problem.scheme.type};
    ws_device *gpu = w->gpu ? ws_gpu_of_plan(plan) : NULL;
    *result = (ws_result){gradient ? "gradient_" WS_BOUND_STATE : WS_BOUND_STATE,
                          gpu ? ws_array_create_on(gpu, like) : like};
    if (!(gpu ? ws_device_status(gpu, error)
              : ws_array_create(&result->values, 2, like.shape, like.type, error)))
        return false;
    *(gradient ? &context->segment.gradient : &context->segment.state) = ws_array_borrow(&result->values);
    return true;
}
