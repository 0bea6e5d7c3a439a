#include "dsl/api/handle.h"
#include "runtime/device/jit/units.h"

#include <stdlib.h>
#include <string.h>

_Static_assert((int)WAVESMITH_MAX_RANK == (int)WS_MAX_RANK, "arrays are copied shape for shape");

const char *wavesmith_version(void) { return WAVESMITH_VERSION; }
const char *wavesmith_message(const wavesmith *w) { return w->error.message; }
bool wavesmith_has_simulation(const wavesmith *w) { return w->problem != NULL; }

wavesmith_status ws_end_call(wavesmith *w, bool ok) {
    w->calls++;
    if (ok) return WAVESMITH_OK;
    w->stopping = false;
    w->busy_since = 0;
    return w->error.status == WS_BAD_INPUT ? WAVESMITH_BAD_INPUT : WAVESMITH_FAILED;
}

wavesmith *wavesmith_create(void) {
    wavesmith *w = calloc(1, sizeof *w);
    if (w) w->settings = ws_default_settings();
    return w;
}

void wavesmith_destroy(wavesmith *w) {
    if (!w) return;
    ws_unload(w);
    ws_close_interpreter(w->interpreter);
    ws_close_communicator(w->settings.communicator, &w->error);
    ws_free_bound(w->bound);
    ws_free_bound(w->changes);
    ws_free_bound(w->observed);
    ws_close_device(w->gpu);
    json_decref(w->settings.texts);
    ws_text_free(&w->text);
    ws_text_free(&w->script_name);
    ws_text_free(&w->script_text);
    ws_free_tree(&w->given_tree);
    free(w);
}

void wavesmith_set_callbacks(wavesmith *w, const wavesmith_callbacks *callbacks) {
    w->callbacks = callbacks ? *callbacks : (wavesmith_callbacks){0};
}

int wavesmith_mpi_rank(const wavesmith *w) { return ws_ranks_of(w->settings.communicator).rank; }

void wavesmith_stop(wavesmith *w) { w->stopping = true; }

bool ws_join_ranks(wavesmith *w, ws_user_settings *settings, ws_error *error) {
    if (settings->split == WS_UNSPLIT) return true;
    if (!w->settings.communicator) w->settings.communicator = ws_open_communicator(error);
    settings->communicator = w->settings.communicator;
    return settings->communicator;
}

wavesmith_status wavesmith_set(wavesmith *w, const char *setting, const char *value) {
    const ws_setting *row = ws_find_setting(setting, &w->error);
    bool ok = row && ws_change_setting(&w->settings, row, value, &w->error);
    ok = ok && ws_join_ranks(w, &w->settings, &w->error);
    if (ok && row->effect == WS_OUTDATES_PLAN) ws_context_clear(w->context), w->kept_sample = 0;
    if (ok && row->effect == WS_OUTDATES_ENGINE) ws_context_drop_plans(w->context);
    return ws_end_call(w, ok);
}

static const ws_problem *open_problem(wavesmith *w) {
    if (w->context->serves_one_call) ws_context_clear(w->context);
    if (w->problem && w->has_late_option)
        ws_error_set(&w->error, WS_BAD_INPUT, WS_NOWHERE,
                     "an option is set that no script has seen; set options, then load the script");
    else if (!w->problem)
        ws_error_set(&w->error, WS_BAD_INPUT, WS_NOWHERE,
                     "there is no simulation; load a script that ends with return simulation { ... }");
    else if (w->context->source)
        return w->context->stepper || ws_use_bound_survey(w, w->context, &w->error) ? &w->context->problem
                                                                                    : NULL;
    else if (ws_context_open(w, w->context, w->problem, &w->settings, NULL, &w->error))
        return &w->context->problem;
    ws_context_clear(w->context);
    return NULL;
}

const ws_problem *ws_problem_of(wavesmith *w) {
    const ws_problem *problem = open_problem(w);
    return problem && ws_use_bound_segment(w, &w->error) ? problem : NULL;
}

bool wavesmith_shorten_step(wavesmith *w) {
    ws_context *context = w->context;
    if (!w->error.needs_shorter_step || !context->report.backend || w->settings.dt > 0) return false;
    ws_problem given = ws_problem_to_plan(context->source, &(ws_observer){0});
    if (given.time.dt > 0) return false;
    ws_context_drop_plans(context);
    ws_time *time = &context->problem.time;
    if (time->by_steps) time->duration = time->steps * context->report.dt;
    *time = (ws_time){time->duration, .sample = context->report.sample, .dispersion = given.time.dispersion,
                      .place = time->place};
    context->problem.scheme = given.scheme;
    w->error.needs_shorter_step = false;
    return true;
}

void wavesmith_share_samples(wavesmith *w, const wavesmith *other) {
    if (ws_sample_of(w) > 0 || !(ws_sample_of(other) > 0)) return;
    ws_context_clear(w->context);
    w->kept_sample = ws_sample_of(other);
}

wavesmith_status wavesmith_plan(wavesmith *w) {
    return ws_end_call(w, ws_problem_of(w) &&
                              (w->context->plan || ws_context_plan(w, w->context, &w->settings, &w->error)));
}

wavesmith_status wavesmith_get_outline(wavesmith *w, wavesmith_outline *outline) {
    if (!ws_problem_of(w)) return ws_end_call(w, false);
    const ws_problem *problem = &w->context->problem;
    *outline = (wavesmith_outline){.dimensions = problem->equations->dimensions,
                                   .shots = problem->shot_count,
                                   .allows_shot_models = ws_allows_shot_models(problem)};
    for (const ws_shot *shot = problem->shots; shot < problem->shots + problem->shot_count; shot++) {
        outline->sources = ws_max(outline->sources, shot->source_count);
        outline->receivers = ws_max(outline->receivers, shot->receiver_count);
    }
    return WAVESMITH_OK;
}

static int result_count(const wavesmith *w) { return w->context->stepper ? 0 : w->context->results.count; }

wavesmith_status wavesmith_find_result(wavesmith *w, const char *name, wavesmith_array *result) {
    if (result_count(w) == 0)
        return ws_refuse_call(w, "no results are in memory; run first, with no folder or with keep set");
    const ws_array *values = ws_results_find(&w->context->results, name, &w->error);
    if (values) *result = ws_public_array(values);
    return ws_end_call(w, values);
}

wavesmith_status wavesmith_get_result(wavesmith *w, const char *name, wavesmith_array *result) {
    if (wavesmith_find_result(w, name, result)) return WAVESMITH_BAD_INPUT;
    ws_array *values = ws_results_find(&w->context->results, name, &w->error);
    bool ok = ws_array_move(values, NULL, &w->error);
    *result = ws_public_array(values);
    return ws_end_call(w, ok);
}

wavesmith_status wavesmith_copy_result(wavesmith *w, const char *name, void *destination, size_t bytes,
                                       wavesmith_memory memory) {
    if (wavesmith_find_result(w, name, &(wavesmith_array){0})) return WAVESMITH_BAD_INPUT;
    const ws_array *values = ws_results_find(&w->context->results, name, &w->error);
    size_t size = ws_array_bytes(values);
    if (bytes != size) return ws_refuse_call(w, "%s takes %zu bytes, not %zu", name, size, bytes);
    if ((bytes && !destination) || (memory != WAVESMITH_HOST && memory != WAVESMITH_CUDA))
        return ws_refuse_call(w, "the copy of %s needs a destination, on the host or a GPU", name);
    ws_array copy = {values->rank, .type = values->type, .data = destination};
    memcpy(copy.shape, values->shape, sizeof copy.shape);
    return ws_end_call(
        w, (memory == WAVESMITH_HOST || ws_place_on_gpu(w, &copy, "the destination", &w->error)) &&
               ws_array_copy(&copy, values, &w->error));
}

const char *wavesmith_result_name(const wavesmith *w, int index) {
    return index >= 0 && index < result_count(w) ? w->context->results.all[index].name : NULL;
}

const wavesmith_report *wavesmith_get_report(const wavesmith *w) {
    return w->context->report.backend ? &w->context->report : NULL;
}

void wavesmith_stop_compiling(void) { ws_stop_compiling(); }
