/* What a C caller may change in a script's survey: which shot runs, and the wavelets. */
#include "dsl/api/handle.h"

typedef struct {
    wavesmith *w;
    size_t shot, source, shots, most_sources;
} bound_wavelet;

static bool fetch(void *context, ws_array *samples, ws_error *error) {
    const bound_wavelet *wavelet = context;
    ws_array given;
    if (!ws_lend_bound(wavelet->w, ws_find_bound(wavelet->w, WS_BOUND_WAVELETS), &given, error)) return false;
    const ws_array *all = &given;
    size_t shots = wavelet->shots;
    if (all->rank != 3 || all->shape[0] != shots || all->shape[1] != wavelet->most_sources || !all->shape[2])
        return ws_input_error(error, WS_NOWHERE,
                              "the wavelets must be (shots, sources, samples), here %zu x %zu x n", shots,
                              wavelet->most_sources);
    size_t start = (wavelet->shot * all->shape[1] + wavelet->source) * all->shape[2];
    *samples = (ws_array){.rank = 1,
                          .shape = {all->shape[2]},
                          .type = all->type,
                          .data = (char *)all->data + start * ws_type_size(all->type),
                          .device = all->device};
    return true;
}

/* Shots may share their sources, so each gets a copy. */
bool ws_use_bound_wavelets(wavesmith *w, ws_shot *shots, const ws_problem *problem, ws_arena *arena,
                           ws_error *error) {
    if (!ws_find_bound(w, WS_BOUND_WAVELETS)) return true;
    int most = 0;
    for (int k = 0; k < problem->shot_count; k++) most = ws_max(most, problem->shots[k].source_count);
    for (int k = 0; k < problem->shot_count; k++) {
        const ws_shot *shot = &problem->shots[k];
        ws_source *sources = WS_NEW(arena, ws_source, shot->source_count);
        bound_wavelet *wavelets = WS_NEW(arena, bound_wavelet, shot->source_count);
        if (arena->failed) return ws_out_of_memory(error);
        for (int s = 0; s < shot->source_count; s++) {
            sources[s] = shot->sources[s];
            wavelets[s] = (bound_wavelet){w, (size_t)k, (size_t)s, (size_t)problem->shot_count, (size_t)most};
            sources[s].wavelet = (ws_wavelet){.fetch = fetch,
                                              .context = &wavelets[s],
                                              .interval = problem->time.sample,
                                              .differentiated = sources[s].wavelet.differentiated,
                                              .may_change = true};
        }
        shots[k].sources = sources;
    }
    return true;
}

bool ws_adjust_survey(wavesmith *w, ws_context *context, const ws_user_settings *settings, ws_error *error) {
    ws_problem *problem = &context->problem;
    int shot = settings->shot;
    if (shot >= problem->shot_count)
        return ws_input_error(error, problem->place, "there is no shot %d: they count from 0 to %d", shot,
                              problem->shot_count - 1);
    if (settings->dt > 0 && problem->time.dt > 0 && settings->dt != problem->time.dt)
        return ws_input_error(error, problem->time.place,
                              "the simulation gives dt, so the setting dt cannot");
    if (settings->dt > 0) problem->time.dt = settings->dt;
    if (shot >= 0) {
        problem->shots += shot;
        problem->shot_count = 1;
    }
    return ws_use_bound_survey(w, context, error);
}
