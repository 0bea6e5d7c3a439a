/* The calls of automatic differentiation: a run that keeps its tapes, and products with its derivatives. */
#include "dsl/api/operations/operation.h"
#include "runtime/io/io.h"
#include "runtime/system/text/spelling.h"

#include <string.h>

static const ws_plan *plan_of(const wavesmith *w) {
    return ws_plan_of_derivatives(w->context->keys->derivatives);
}

/* With `changes`, it also lends those that are bound. */
static bool load(wavesmith *w, ws_variation *changes, ws_error *error) {
    ws_context *context = w->context;
    ws_operation operation = {
        w, context, context->keys, &w->settings, WS_OPERATION_GRADIENT, .observer = ws_observer_of(w)};
    bool ok = ws_request_options(&operation, error);
    operation.options.traces_only = false;
    operation.options.in_segments = ws_segment_of_problem(&context->problem);
    operation.options.keeps_tapes = operation.options.on_device = true;
    operation.portion = ws_whole_portion(&context->problem);
    ok = ok && (!changes || ws_request_bound_changes(&operation, error)) &&
         ws_load_derivatives(&operation, NULL, error) && ws_start_segment(w, plan_of(w), changes, error);
    if (changes) *changes = operation.changes;
    ws_arena_free(&operation.arena);
    return ok;
}

static bool begin(wavesmith *w) {
    ws_context_rewind(w->context);
    ws_results_free(&w->context->results);
    if (ws_uses_ranks(&w->settings))
        return ws_input_error(&w->error, WS_NOWHERE,
                              "a gradient in two calls cannot be split over ranks; use wavesmith_gradient");
    return ws_problem_of(w);
}

static bool finish(wavesmith *w, bool ok) {
    ws_derivatives *derivatives = w->context->keys->derivatives;
    ws_report_stepping(derivatives);
    ws_context_keep_report(w->context, ws_plan_of_derivatives(derivatives));
    if (!ok) ws_results_free(&w->context->results);
    return ok;
}

wavesmith_status wavesmith_run_with_tape(wavesmith *w, size_t *tape) {
    static atomic_size_t tapes;
    ws_context *context = w->context;
    *tape = 0;
    if (!begin(w)) return ws_end_call(w, false);
    /* A gradient's plan gives no more than traces and final fields. What it refuses, a run may still do. */
    bool is_plain = w->settings.out || w->watcher.call || context->problem.snapshots.count ||
                    ws_has_aperture(&context->problem);
    if (is_plain || !load(w, NULL, &w->error))
        return is_plain || w->error.status == WS_BAD_INPUT ? wavesmith_run(w) : ws_end_call(w, false);
    ws_derivatives *derivatives = context->keys->derivatives;
    const ws_plan *plan = ws_plan_of_derivatives(derivatives);
    ws_sink sink = {0};
    if (w->gpu) context->results.gpu = ws_gpu_of_plan(plan);
    bool ok =
        ws_results_collect(&context->results, &context->problem, ws_plan_report(plan), &sink, &w->error) &&
        ws_add_state_result(w, plan, false, &w->error) && ws_run_with_tapes(derivatives, &sink, &w->error);
    if (ok && ws_holds_tapes(derivatives)) *tape = context->keys->tape = ++tapes;
    context->keys->taped_first = context->segment.first;
    context->keys->taped_end = context->segment.end;
    return ws_end_call(w, finish(w, ok));
}

static bool holds(const wavesmith *w, size_t tape) {
    const ws_operation_keys *keys = w->context->keys;
    return tape && keys && keys->tape == tape && keys->derivatives && ws_holds_tapes(keys->derivatives);
}

void wavesmith_drop_tape(wavesmith *w, size_t tape) {
    if (holds(w, tape)) ws_drop_tapes(w->context->keys->derivatives);
}

/* For each output: that of all shots, or zeros for one; and a shot's part of it. */
typedef struct {
    const ws_problem *problem;
    ws_array *all, *parts;
    bool *is_given;
} cotangent_list;

static const ws_array *cotangents_of_shot(void *context, int shot, ws_error *error) {
    const cotangent_list *list = context;
    (void)error;
    for (int k = 0; k < list->problem->record_count + list->problem->final_count; k++) {
        list->parts[k] = ws_array_entry(&list->all[k], list->is_given[k] ? (size_t)shot : 0);
        list->parts[k].device = list->all[k].device;
        if (k < list->problem->record_count)
            list->parts[k].shape[0] = (size_t)list->problem->shots[shot].receiver_count;
    }
    return list->parts;
}

static ws_array shape_of_output(const wavesmith *w, int output) {
    const ws_problem *problem = &w->context->problem;
    ws_array shape = {
        2, {0, (size_t)ws_samples_to_give(problem, ws_plan_report(plan_of(w)))}, .type = WS_FLOAT32};
    for (int k = 0; k < problem->shot_count; k++)
        shape.shape[0] = (size_t)ws_max((int)shape.shape[0], problem->shots[k].receiver_count);
    if (output >= problem->record_count)
        shape = ws_grid_shape(problem->equations->dimensions, problem->scheme.grid.size, WS_FLOAT32);
    memmove(shape.shape + 1, shape.shape, (size_t)shape.rank++ * sizeof *shape.shape);
    shape.shape[0] = (size_t)problem->shot_count;
    return shape;
}

static bool take_cotangent(wavesmith *w, cotangent_list *list, const char *const *outputs, const char *name,
                           const wavesmith_array *given) {
    ws_segment *segment = &w->context->segment;
    if (segment->end && strcmp(name, WS_BOUND_STATE) == 0 && !segment->cotangent.data) {
        segment->cotangent = ws_callers_array(given);
        return ws_check_state_shape(w, plan_of(w), &segment->cotangent, "cotangent of the state",
                                    &w->error) &&
               (given->memory == WAVESMITH_HOST || ws_place_on_gpu(w, &segment->cotangent, name, &w->error));
    }
    int k = ws_find_name(outputs, name);
    if (k < 0)
        return ws_input_error(&w->error, WS_NOWHERE, "'%s' is no trace or final field; %s", name,
                              ws_suggest(name, outputs).text);
    ws_array wanted = shape_of_output(w, k), values = ws_callers_array(given);
    if (!ws_array_count(&wanted)) return true;
    if (list->is_given[k] || values.rank != wanted.rank ||
        memcmp(values.shape, wanted.shape, (size_t)wanted.rank * sizeof(size_t)) != 0)
        return ws_input_error(&w->error, WS_NOWHERE,
                              "give one cotangent of %s, with data, a type and the shape %s", name,
                              ws_shape_name(wanted.rank, wanted.shape).text);
    list->all[k] = values;
    list->is_given[k] = true;
    return given->memory == WAVESMITH_HOST || ws_place_on_gpu(w, &list->all[k], name, &w->error);
}

static bool keep_gradient(wavesmith *w, const ws_variation *gradient) {
    ws_results *results = &w->context->results;
    for (int unknown = 0; unknown < WS_UNKNOWN_COUNT; unknown++)
        if (gradient->of[unknown].data)
            results->all[results->count++] =
                (ws_result){ws_arena_format(&results->arena, "gradient_%s",
                                            ws_unknown_name(w->context->problem.equations, unknown).text),
                            gradient->of[unknown]};
    return !results->arena.failed || ws_out_of_memory(&w->error);
}

/* With `changes`, it gives the derivative of the gradient along them. */
static bool apply(wavesmith *w, const ws_variation *changes, const char *const *names,
                  const wavesmith_array *cotangents, int count) {
    const ws_problem *problem = &w->context->problem;
    ws_arena *arena = &w->context->results.arena;
    int outputs = problem->record_count + problem->final_count;
    cotangent_list list = {problem, WS_NEW(arena, ws_array, outputs), WS_NEW(arena, ws_array, outputs),
                           WS_NEW(arena, bool, outputs)};
    const char **known = WS_NEW(arena, const char *, outputs + 1);
    w->context->results.all = WS_NEW(arena, ws_result, WS_UNKNOWN_COUNT + 1);
    if (arena->failed) return ws_out_of_memory(&w->error);
    for (int k = 0;
         k < (ws_gives_finals(problem, ws_plan_report(plan_of(w))) ? outputs : problem->record_count); k++)
        known[k] = ws_loss_term_name(problem, k, arena);
    bool ok = !w->context->keys->by_state || ws_add_state_result(w, plan_of(w), true, &w->error);
    for (int k = 0; ok && k < count; k++) ok = take_cotangent(w, &list, known, names[k], &cotangents[k]);
    for (int k = 0; ok && k < outputs; k++) {
        ws_array zeros = shape_of_output(w, k);
        zeros.shape[0] = 1;
        ok =
            list.is_given[k] || ws_array_create(&list.all[k], zeros.rank, zeros.shape, zeros.type, &w->error);
    }
    ws_variation gradient;
    ws_derivatives *d = w->context->keys->derivatives;
    ok = ok &&
         (changes ? ws_apply_hvp(d, changes, cotangents_of_shot, &list, &gradient, &w->error)
                  : ws_apply_vjp(d, cotangents_of_shot, &list, &gradient, &w->error)) &&
         keep_gradient(w, &gradient);
    for (int k = 0; k < outputs; k++) ws_array_free(&list.all[k]);
    return ok;
}

static bool load_unless_taped(wavesmith *w, size_t tape) {
    const ws_context *context = w->context;
    bool is_taped = holds(w, tape) && context->keys->taped_first == context->segment.first &&
                    context->keys->taped_end == context->segment.end;
    return is_taped ? ws_start_segment(w, plan_of(w), false, &w->error) : load(w, NULL, &w->error);
}

wavesmith_status wavesmith_vjp(wavesmith *w, size_t tape, const char *const *names,
                               const wavesmith_array *cotangents, int count) {
    return ws_end_call(w, begin(w) && load_unless_taped(w, tape) &&
                              finish(w, apply(w, NULL, names, cotangents, count)));
}

wavesmith_status wavesmith_hvp(wavesmith *w, const char *const *names, const wavesmith_array *cotangents,
                               int count) {
    ws_variation changes;
    return ws_end_call(w, begin(w) && load(w, &changes, &w->error) &&
                              finish(w, apply(w, &changes, names, cotangents, count)));
}

wavesmith_status wavesmith_jvp(wavesmith *w) {
    ws_context *context = w->context;
    ws_variation changes;
    if (!begin(w) || !load(w, &changes, &w->error)) return ws_end_call(w, false);
    ws_derivatives *derivatives = context->keys->derivatives;
    ws_problem problem = context->problem;
    ws_sink sink = {0};
    problem.snapshots.count = 0;
    return ws_end_call(w, finish(w, ws_results_collect(&context->results, &problem,
                                                       ws_plan_report(plan_of(w)), &sink, &w->error) &&
                                        ws_add_state_result(w, plan_of(w), false, &w->error) &&
                                        ws_apply_jvp(derivatives, &changes, &sink, &w->error)));
}
