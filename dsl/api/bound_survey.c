/* The shots, sources and receivers that a caller binds. They may change from call to call, and a plan then
 * takes them without compiling. */
#include "codegen/support/hash.h"
#include "dsl/api/handle.h"
#include "dsl/api/operations/keys.h"

#include <math.h>
#include <string.h>

enum { SHOTS, SOURCES, RECEIVERS };
static const char *const names[WS_SURVEY_ARRAYS] = {"shots", "sources", "receivers"};

bool ws_names_survey(const ws_equations *equations, const char *name) {
    bool found = false;
    for (int k = 0; k < WS_SURVEY_ARRAYS; k++) found |= strcmp(name, names[k]) == 0;
    for (int m = 0; equations && m < equations->material_count; m++)
        found &= strcmp(name, equations->materials[m].name) != 0;
    return found;
}

/* Lends those that are bound, on the host. */
static bool read_arrays(wavesmith *w, const ws_problem *problem, ws_array *arrays, ws_error *error) {
    for (int k = 0; k < WS_SURVEY_ARRAYS; k++) {
        ws_bound_array *bound =
            ws_names_survey(problem->equations, names[k]) ? ws_find_bound(w, names[k]) : NULL;
        arrays[k] = (ws_array){0};
        if (bound && !ws_read_bound(w, bound, &arrays[k], error)) return false;
    }
    return true;
}

static uint64_t hash_of(const ws_array *arrays) {
    uint64_t hash = WS_HASH_START;
    for (const ws_array *a = arrays; a < arrays + WS_SURVEY_ARRAYS; a++)
        if (a->data)
            hash = ws_hash(ws_hash(hash, a->shape, (size_t)a->rank * sizeof *a->shape), a->data,
                           ws_array_bytes(a));
    return hash;
}

/* -1 on a fault. */
static int count_shots(const ws_bound_survey *survey, const ws_array *arrays, int dimensions,
                       ws_error *error) {
    size_t count = arrays[SHOTS].data        ? arrays[SHOTS].shape[0]
                   : survey->given_count > 1 ? (size_t)survey->given_count
                                             : 0;
    if (arrays[SHOTS].rank > 1 || count > INT32_MAX / 2)
        return (void)ws_input_error(error, WS_NOWHERE, "shots must be a list of the shots' numbers"), -1;
    for (int k = SOURCES; k <= RECEIVERS; k++) {
        const ws_array *a = &arrays[k];
        if (a->rank == 3 && !count) count = a->shape[0];
        if (!a->data || ((a->rank == 2 || (a->rank == 3 && a->shape[0] == count)) &&
                         a->shape[a->rank - 1] == (size_t)dimensions &&
                         a->shape[a->rank - 2] <= WS_MAX_RECEIVERS && (a->rank == 3 || k == RECEIVERS)))
            continue;
        return (void)ws_input_error(error, WS_NOWHERE,
                                    "%s must be (shots, %s, coordinates), here %zu x n x %d%s", names[k],
                                    names[k], count ? count : 1, dimensions,
                                    k == RECEIVERS ? ", or one list for all shots"
                                                   : "; give shots too, to run another number of them"),
               -1;
    }
    return count ? (int)count : 1;
}

/* A shot's list ends at the first point of NaN, as in a run's results. */
static int read_points(const ws_array *all, int shot, int dimensions, ws_point *points) {
    size_t count = all->shape[all->rank - 2],
           at = all->rank == 3 ? (size_t)shot * count * (size_t)dimensions : 0;
    for (size_t k = 0; k < count; k++) {
        bool is_blank = true;
        for (int axis = 0; axis < WS_AXES; axis++)
            if (ws_axis_used(dimensions, axis))
                is_blank &= isnan(points[k].at[axis] = ws_array_get(all, at++));
        if (is_blank) return (int)k;
    }
    return (int)count;
}

static bool move_sources(const ws_array *all, int number, int dimensions, ws_shot *shot, ws_arena *arena,
                         ws_error *error) {
    ws_point *points = WS_NEW(arena, ws_point, all->shape[1]);
    ws_source *sources = WS_NEW(arena, ws_source, all->shape[1]);
    if (arena->failed) return ws_out_of_memory(error);
    int count = read_points(all, number, dimensions, points);
    if (count != shot->source_count && shot->source_count != 1)
        return ws_input_error(
            error, WS_NOWHERE,
            "sources has %d points for shot %d, which has %d sources; only a shot's one source is repeated",
            count, number, shot->source_count);
    for (int s = 0; s < count; s++) {
        sources[s] = shot->sources[shot->source_count > 1 ? s : 0];
        sources[s].point = points[s];
    }
    shot->sources = sources;
    shot->source_count = count;
    return true;
}

static bool move_receivers(const ws_array *all, int number, int dimensions, ws_shot *shot, ws_arena *arena,
                           ws_error *error) {
    if (shot->gauges)
        return ws_input_error(error, shot->receivers_place,
                              "these receivers have directions, so an array of points cannot replace them");
    bool repeats = all->rank == 2 && number > 0;
    ws_point *points = repeats ? NULL : WS_NEW(arena, ws_point, all->shape[all->rank - 2]);
    if (arena->failed) return ws_out_of_memory(error);
    shot->receivers = repeats ? shot[-1].receivers : points;
    shot->receiver_count = repeats ? shot[-1].receiver_count : read_points(all, number, dimensions, points);
    return true;
}

/* Gives `problem` the shots that the arrays describe. */
static bool list_shots(wavesmith *w, const ws_bound_survey *survey, const ws_array *arrays,
                       ws_problem *problem, ws_arena *arena, ws_error *error) {
    int dimensions = problem->equations->dimensions, count = count_shots(survey, arrays, dimensions, error);
    ws_shot *shots = count < 0 ? NULL : WS_NEW(arena, ws_shot, count);
    if (!shots) return count >= 0 && ws_out_of_memory(error);
    for (int k = 0; k < count; k++) {
        double number = arrays[SHOTS].data        ? ws_array_get(&arrays[SHOTS], (size_t)k)
                        : survey->given_count > 1 ? k
                                                  : 0;
        if (!(number >= 0 && number < survey->given_count && number == floor(number)))
            return ws_input_error(error, WS_NOWHERE, "there is no shot %g: they count from 0 to %d", number,
                                  survey->given_count - 1);
        shots[k] = survey->given[(int)number];
        if ((arrays[SOURCES].data &&
             !move_sources(&arrays[SOURCES], k, dimensions, &shots[k], arena, error)) ||
            (arrays[RECEIVERS].data &&
             !move_receivers(&arrays[RECEIVERS], k, dimensions, &shots[k], arena, error)))
            return false;
    }
    problem->shots = shots;
    problem->shot_count = count;
    return ws_use_bound_wavelets(w, shots, problem, arena, error);
}

/* Marks the fields that sources drive; then whether receivers have directions, and whether a wavelet starts
 * early. */
static void mark_needs(const ws_problem *problem, bool *needs) {
    for (const ws_shot *shot = problem->shots; shot < problem->shots + problem->shot_count; shot++) {
        needs[WS_MAX_FIELDS] |= shot->gauges != NULL;
        for (const ws_source *source = shot->sources; source < shot->sources + shot->source_count; source++) {
            needs[WS_MAX_FIELDS + 1] |= source->wavelet.fetch && source->wavelet.start + source->delay < 0;
            needs[WS_MAX_FIELDS + 1] |= source->delay < 0;
            for (int t = 0; t < source->term_count; t++) needs[source->terms[t].field] = true;
        }
    }
}

/* Whether the kernels, the time axis and the rows of the grid all stay as they are. */
static bool fits_plans(const wavesmith *w, const ws_problem *before, const ws_problem *now) {
    bool needs[2][WS_MAX_FIELDS + 2] = {{false}};
    mark_needs(before, needs[0]);
    mark_needs(now, needs[1]);
    return before->shot_count == now->shot_count && memcmp(needs[0], needs[1], sizeof needs[0]) == 0 &&
           !needs[0][WS_MAX_FIELDS + 1] && !ws_has_terrain(now) && !ws_has_aperture(now) &&
           !ws_uses_ranks(&w->settings);
}

bool ws_use_bound_survey(wavesmith *w, ws_context *context, ws_error *error) {
    ws_bound_survey *survey = &context->survey;
    ws_array arrays[WS_SURVEY_ARRAYS];
    if (!read_arrays(w, &context->problem, arrays, error)) return false;
    uint64_t hash = hash_of(arrays);
    /* Bound wavelets have the traces' sampling. */
    if (survey->shots && hash == survey->hash && context->problem.time.sample == survey->sample) return true;
    if (!survey->shots && hash == WS_HASH_START && !ws_find_bound(w, WS_BOUND_WAVELETS)) return true;
    if (!survey->shots)
        survey->given = context->problem.shots, survey->given_count = context->problem.shot_count;
    ws_problem now = context->problem;
    ws_arena arena = {0};
    if (!list_shots(w, survey, arrays, &now, &arena, error)) return ws_arena_free(&arena), false;
    if (survey->shots && context->keys->derivatives) ws_drop_tapes(context->keys->derivatives);
    int revision = survey->shots ? survey->shots->revision + 1 : 0;
    if (!survey->shots || !fits_plans(w, &context->problem, &now)) ws_context_drop_plans(context);
    if (!survey->shots || now.shot_count != context->problem.shot_count) {
        ws_shot *shots = malloc((size_t)now.shot_count * sizeof *shots);
        if (!shots) return ws_arena_free(&arena), ws_out_of_memory(error);
        free(survey->shots);
        survey->shots = shots;
    }
    context->problem.shots = memcpy(survey->shots, now.shots, (size_t)now.shot_count * sizeof *now.shots);
    context->problem.shot_count = now.shot_count;
    context->problem.all_shots =
        arrays[SHOTS].data && !ws_find_bound(w, WS_BOUND_WAVELETS) ? survey->given : NULL;
    context->problem.all_shot_count = survey->given_count;
    survey->shots->revision = revision;
    ws_arena_free(&survey->arena);
    survey->arena = arena;
    survey->hash = hash;
    survey->sample = context->problem.time.sample;
    return true;
}
