/* The derivative along a tangent, or Born modelling: the linearised equations as a problem of their own. */
#include "codegen/rewrite/tangent.h"
#include "runtime/plan/internal.h"

#include <string.h>

typedef struct ws_jvp_plan {
    const ws_problem *original;
    const ws_earth *earth;
    ws_problem problem;
    ws_linearised linearised;
    ws_unknowns changed;
    double sample;
    ws_arena arena;
    ws_plan *plan, *reverse; /* the second is for gradients */
    ws_tangent tangent;      /* of the call under way */
    const ws_sink *sink;
} ws_jvp_plan;

/* One array of the changes, or one trace of the wavelets'. */
typedef struct {
    const ws_jvp_plan *jvp;
    int unknown, shot, source;
} part;

static part *new_part(ws_jvp_plan *jvp, int unknown, int shot, int source) {
    part *made = WS_NEW(&jvp->arena, part, 1);
    if (made) *made = (part){jvp, unknown, shot, source};
    return made;
}

/* A new array of `like`'s shape, from value `first` of the change on. */
static bool scale_part(const part *p, ws_array like, size_t first, ws_array *values, ws_error *error) {
    const ws_tangent *tangent = &p->jvp->tangent;
    const ws_array *all = &tangent->changes->of[p->unknown];
    size_t count = ws_array_count(&like);
    if (first > ws_array_count(all) || count > ws_array_count(all) - first)
        return ws_runtime_error(error, "internal error: a rank was asked for planes that it does not hold");
    if (!ws_array_create(values, like.rank, like.shape, WS_FLOAT64, error)) return false;
    for (size_t k = 0; k < count; k++) ws_array_set(values, k, tangent->scale * ws_array_get(all, first + k));
    return true;
}

static bool fetch_change_planes(void *context, int first, int count, ws_array *values, ws_error *error) {
    const part *p = context;
    const ws_earth *earth = p->jvp->earth;
    ws_array like = ws_unknown_shape(earth ? earth->given : p->jvp->original, 0, p->unknown), given = {0};
    size_t plane = ws_array_count(&like) / like.shape[0];
    if (count) like.shape[0] = (size_t)count;
    size_t start = (size_t)(first - p->jvp->tangent.first_plane) * plane;
    if (!earth || !earth->terrain) return scale_part(p, like, start, values, error);
    bool is_model = p->unknown < WS_FIRST_INITIAL;
    ws_column_set columns = ws_columns_of(
        earth, is_model ? 0 : earth->equations.fields[p->unknown - WS_FIRST_INITIAL].position, first, count);
    bool ok = scale_part(p, like, start, &given, error) &&
              ws_resample_columns(earth, is_model ? WS_MODEL_ONTO_ROWS : WS_FIELD_ONTO_ROWS, false, &columns,
                                  &given, values, error);
    ws_array_free(&given);
    return ok;
}

static bool fetch_change(void *context, ws_array *values, ws_error *error) {
    return fetch_change_planes(context, 0, 0, values, error);
}

static bool fetch_wavelet_change(void *context, ws_array *samples, ws_error *error) {
    const part *p = context;
    const size_t *shape = p->jvp->tangent.changes->of[WS_WAVELETS].shape;
    return scale_part(p, (ws_array){1, .shape = {shape[2]}},
                      ((size_t)p->shot * shape[1] + (size_t)p->source) * shape[2], samples, error);
}

static void add_inputs(ws_jvp_plan *jvp) {
    const ws_equations *original = jvp->original->equations;
    for (int unknown = 0; unknown < WS_WAVELETS; unknown++) {
        bool is_material = unknown < WS_FIRST_INITIAL;
        int index = is_material ? unknown : unknown - WS_FIRST_INITIAL,
            count = is_material ? original->material_count : original->field_count;
        if (index >= count) continue;
        ws_input *inputs = is_material ? jvp->problem.model : jvp->problem.initial;
        inputs[count + index] =
            (ws_input){.place = inputs[index].place, .is_left_out = inputs[index].is_left_out};
        if (!jvp->changed.has[unknown]) continue;
        inputs[count + index].by_shot = inputs[index].by_shot;
        inputs[count + index].fetch = fetch_change;
        inputs[count + index].fetch_planes = fetch_change_planes;
        inputs[count + index].context = new_part(jvp, unknown, 0, 0);
    }
}

/* A fixed value does not change. */
static void hold_changes(ws_jvp_plan *jvp, ws_side *side) {
    ws_held_value *held = WS_NEW(&jvp->arena, ws_held_value, 2 * side->held_count);
    for (int k = 0; held && k < side->held_count; k++) {
        held[k] = side->held[k];
        held[side->held_count + k].field = side->held[k].field + jvp->original->equations->field_count;
    }
    side->held = held;
    side->held_count *= 2;
}

/* The source as it was, which also drives the changes by the change of its coefficients. */
static ws_source with_changed_terms(ws_jvp_plan *jvp, ws_source source) {
    ws_source_term *terms = WS_NEW(&jvp->arena, ws_source_term, 2 * source.term_count);
    int count = 0;
    for (int t = 0; terms && t < source.term_count; t++) {
        ws_source_term term = terms[count++] = source.terms[t];
        term.field += jvp->original->equations->field_count;
        term.coefficient = ws_tangent_of(&jvp->linearised, term.coefficient);
        if (term.coefficient != WS_ZERO) terms[count++] = term;
    }
    source.terms = terms;
    source.term_count = count;
    return source;
}

static ws_source with_changed_wavelet(ws_jvp_plan *jvp, int shot, int number) {
    ws_source source = jvp->original->shots[shot].sources[number];
    ws_source_term *terms = WS_NEW(&jvp->arena, ws_source_term, source.term_count);
    for (int t = 0; terms && t < source.term_count; t++)
        terms[t] = (ws_source_term){source.terms[t].field + jvp->original->equations->field_count,
                                    source.terms[t].coefficient};
    source.terms = terms;
    source.wavelet = (ws_wavelet){.fetch = fetch_wavelet_change,
                                  .context = new_part(jvp, WS_WAVELETS, shot, number),
                                  .interval = jvp->sample,
                                  .frequency = source.wavelet.frequency,
                                  .differentiated = source.wavelet.differentiated};
    return source;
}

static void add_shots(ws_jvp_plan *jvp) {
    ws_shot *shots = WS_NEW(&jvp->arena, ws_shot, jvp->original->shot_count);
    for (int k = 0; shots && k < jvp->original->shot_count; k++) {
        const ws_shot *shot = &jvp->original->shots[k];
        ws_source *sources = WS_NEW(&jvp->arena, ws_source, 2 * shot->source_count);
        shots[k] = *shot;
        shots[k].sources = sources;
        for (int s = 0; sources && s < shot->source_count; s++) {
            sources[s] = with_changed_terms(jvp, shot->sources[s]);
            if (jvp->changed.has[WS_WAVELETS])
                sources[shots[k].source_count++] = with_changed_wavelet(jvp, k, s);
        }
    }
    jvp->problem.shots = shots;
}

static const ws_quantity *changes_of(ws_jvp_plan *jvp, const ws_quantity *quantities, int count) {
    const ws_equations *original = jvp->original->equations;
    ws_quantity *changes = WS_NEW(&jvp->arena, ws_quantity, count);
    for (int k = 0; changes && k < count; k++) {
        changes[k] = quantities[k];
        changes[k].index += changes[k].is_observable ? original->observable_count : original->field_count;
    }
    return changes;
}

static bool describe(ws_jvp_plan *jvp, ws_error *error) {
    ws_problem *problem = &jvp->problem;
    const ws_equations *original = problem->equations;
    if (!ws_tangent_equations(original, jvp->changed.has, &jvp->linearised, error)) return false;
    problem->equations = &jvp->linearised.equations;
    add_inputs(jvp);
    add_shots(jvp);
    for (int axis = 0; axis < WS_AXES; axis++)
        for (int side = 0; side < 2; side++) hold_changes(jvp, &problem->scheme.sides[axis][side]);
    problem->record = changes_of(jvp, problem->record, problem->record_count);
    problem->snapshots.quantities = changes_of(jvp, problem->snapshots.quantities, problem->snapshots.count);
    int *final = WS_NEW(&jvp->arena, int, problem->final_count);
    for (int k = 0; final && k < problem->final_count; k++)
        final[k] = problem->final[k] + original->field_count;
    problem->final = final;
    return !(jvp->arena.failed || jvp->linearised.equations.graph.failed) || ws_out_of_memory(error);
}

void ws_free_jvp(ws_jvp_plan *jvp) {
    if (!jvp) return;
    if (jvp->reverse) jvp->reverse->earth = NULL;
    ws_plan_free(jvp->reverse);
    ws_plan_free(jvp->plan);
    ws_linearised_free(&jvp->linearised);
    ws_arena_free(&jvp->arena);
    free(jvp);
}

/* Gives the plan the linearised problem for such a tangent, unless it has that. */
static bool linearise(ws_plan *plan, const ws_tangent *tangent, ws_error *error) {
    const ws_problem *problem = plan->compilation->problem;
    ws_unknowns changed;
    for (int unknown = 0; unknown < WS_UNKNOWN_COUNT; unknown++)
        changed.has[unknown] = tangent->changes->of[unknown].data;
    ws_jvp_plan *jvp = plan->jvp;
    if (jvp && (jvp->plan || jvp->reverse) && memcmp(&changed, &jvp->changed, sizeof changed) == 0)
        return jvp->tangent = *tangent, true;
    ws_free_jvp(jvp);
    if (!(jvp = plan->jvp = calloc(1, sizeof *jvp))) return ws_out_of_memory(error);
    jvp->original = problem;
    jvp->earth = plan->earth;
    jvp->problem = *problem;
    jvp->changed = changed;
    jvp->sample = plan->report.sample;
    jvp->tangent = *tangent;
    ws_fix_discretisation(plan, &jvp->problem);
    return describe(jvp, error);
}

static ws_plan *plan_linearised(ws_plan *plan, const ws_gradient_options *gradient, ws_error *error) {
    ws_settings settings = plan->wrapper.context ? plan->wrapper.settings : plan->settings;
    settings.gradient = gradient;
    settings.without_kernels = false;
    settings.takes_shot_models = true;
    settings.limits = ws_limits_of(plan);
    ws_plan *linearised = ws_plan_create(&plan->jvp->problem, &settings, error);
    if (linearised)
        linearised->origin =
            (ws_tangent_origin){plan->compilation, &plan->jvp->linearised, &plan->jvp->tangent};
    return linearised;
}

ws_plan *ws_prepare_jvp(ws_plan *plan, const ws_tangent *tangent, ws_error *error) {
    if (!linearise(plan, tangent, error)) return NULL;
    return plan->jvp->plan ? plan->jvp->plan : (plan->jvp->plan = plan_linearised(plan, NULL, error));
}

ws_plan *ws_load_jvp_reverse(ws_plan *plan, const ws_tangent *tangent, ws_error *error) {
    if (!linearise(plan, tangent, error)) return NULL;
    ws_jvp_plan *jvp = plan->jvp;
    if (jvp->reverse) return ws_plan_reload(jvp->reverse, error) ? jvp->reverse : NULL;
    ws_gradient_options options = plan->gradient;
    options.on_device = false;
    jvp->reverse = plan_linearised(plan, &options, error);
    /* Its problem is on the earth's rows already, but its results must still leave them. */
    if (jvp->reverse) jvp->reverse->earth = plan->earth;
    return jvp->reverse;
}

static bool take(void *context, ws_result_id id, const ws_array *values, ws_error *error) {
    const ws_jvp_plan *jvp = context;
    if (jvp->tangent.keeps_scale) return jvp->sink->take(jvp->sink->context, id, values, error);
    ws_array unscaled;
    if (!ws_array_create(&unscaled, values->rank, values->shape, values->type, error)) return false;
    for (size_t k = 0, count = ws_array_count(values); k < count; k++)
        ws_array_set(&unscaled, k, ws_array_get(values, k) / jvp->tangent.scale);
    bool ok = jvp->sink->take(jvp->sink->context, id, &unscaled, error);
    ws_array_free(&unscaled);
    return ok;
}

static bool wants_shot(void *jvp, int shot) { return ws_sink_wants(((ws_jvp_plan *)jvp)->sink, shot); }

static bool shot_done(void *jvp, int shot, ws_error *error) {
    const ws_sink *sink = ((ws_jvp_plan *)jvp)->sink;
    return !sink->shot_done || sink->shot_done(sink->context, shot, error);
}

bool ws_jvp(ws_plan *plan, const ws_tangent *tangent, const ws_sink *sink, ws_error *error) {
    if (!ws_prepare_jvp(plan, tangent, error)) return false;
    ws_jvp_plan *jvp = plan->jvp;
    ws_earth_sink on_grid;
    jvp->sink = ws_sink_on_grid(plan->earth, sink, &on_grid);
    ws_sink own = {sink->kinds & WS_TAKES_ARRAYS, sink->takes_parts, .wants_shot = wants_shot, .take = take,
                   .shot_done = shot_done,        .context = jvp};
    return ws_plan_reload(jvp->plan, error) && ws_forward(jvp->plan, &own, NULL, error);
}
