#include "runtime/inversion/derivatives/born.h"

#include "codegen/rewrite/tangent.h"
#include "runtime/io/io.h"
#include "runtime/mpi/split.h"

#include <stdlib.h>

struct ws_born {
    const ws_problem *original;
    ws_problem problem;
    ws_linearised linearised;
    ws_unknowns changed;
    double sample;
    ws_arena arena;
    const ws_portion *portion;
    ws_plan *plan;
    ws_split_plan *split; /* if set, it owns the plan */
    /* Of the call under way. */
    const ws_variation *changes;
    double factor;
};

/* One array of the changes, or one trace of the wavelets'. */
typedef struct {
    const ws_born *born;
    int unknown, shot, source;
} part;

static part *new_part(ws_born *born, int unknown, int shot, int source) {
    part *made = WS_NEW(&born->arena, part, 1);
    if (made) *made = (part){born, unknown, shot, source};
    return made;
}

static bool fetch_change_planes(void *context, int first, int count, ws_array *values, ws_error *error) {
    const part *p = context;
    ws_loan loan = {p->born->portion, &p->born->changes->of[p->unknown]};
    ws_array planes;
    return ws_input_lending(&loan, WS_NOWHERE).fetch_planes(&loan, first, count, &planes, error) &&
           ws_scaled_copy(&planes, p->born->factor, WS_FLOAT64, values, error);
}

static bool fetch_change(void *context, ws_array *values, ws_error *error) {
    return fetch_change_planes(context, 0, ((const part *)context)->born->portion->cuts.nodes, values, error);
}

static bool fetch_wavelet_change(void *context, ws_array *samples, ws_error *error) {
    const part *p = context;
    ws_array of_shot = ws_array_entry(&p->born->changes->of[WS_WAVELETS], (size_t)p->shot);
    ws_array trace = ws_array_entry(&of_shot, (size_t)p->source);
    return ws_scaled_copy(&trace, p->born->factor, WS_FLOAT64, samples, error);
}

static void add_inputs(ws_born *born) {
    const ws_equations *original = born->original->equations;
    for (int unknown = 0; unknown < WS_WAVELETS; unknown++) {
        bool is_material = unknown < WS_FIRST_INITIAL;
        int index = is_material ? unknown : unknown - WS_FIRST_INITIAL,
            count = is_material ? original->material_count : original->field_count;
        if (index >= count) continue;
        ws_input *inputs = is_material ? born->problem.model : born->problem.initial;
        inputs[count + index] = (ws_input){.place = inputs[index].place};
        if (!born->changed.has[unknown]) continue;
        inputs[count + index].fetch = fetch_change;
        inputs[count + index].fetch_planes = fetch_change_planes;
        inputs[count + index].context = new_part(born, unknown, 0, 0);
    }
}

/* A fixed value does not change. */
static void hold_changes(ws_born *born, ws_side *side) {
    ws_held_value *held = WS_NEW(&born->arena, ws_held_value, 2 * side->held_count);
    for (int k = 0; held && k < side->held_count; k++) {
        held[k] = side->held[k];
        held[side->held_count + k].field = side->held[k].field + born->original->equations->field_count;
    }
    side->held = held;
    side->held_count *= 2;
}

/* The source as it was, which also drives the changes by the change of its coefficients. */
static ws_source with_changed_terms(ws_born *born, ws_source source) {
    ws_source_term *terms = WS_NEW(&born->arena, ws_source_term, 2 * source.term_count);
    int count = 0;
    for (int t = 0; terms && t < source.term_count; t++) {
        ws_source_term term = terms[count++] = source.terms[t];
        term.field += born->original->equations->field_count;
        term.coefficient = ws_change_of(&born->linearised, term.coefficient);
        if (term.coefficient != WS_ZERO) terms[count++] = term;
    }
    source.terms = terms;
    source.term_count = count;
    return source;
}

static ws_source with_changed_wavelet(ws_born *born, int shot, int number) {
    ws_source source = born->original->shots[shot].sources[number];
    ws_source_term *terms = WS_NEW(&born->arena, ws_source_term, source.term_count);
    for (int t = 0; terms && t < source.term_count; t++)
        terms[t] = (ws_source_term){source.terms[t].field + born->original->equations->field_count,
                                    source.terms[t].coefficient};
    source.terms = terms;
    source.wavelet = (ws_wavelet){.fetch = fetch_wavelet_change,
                                  .context = new_part(born, WS_WAVELETS, shot, number),
                                  .interval = born->sample,
                                  .frequency = source.wavelet.frequency,
                                  .differentiated = source.wavelet.differentiated};
    return source;
}

static void add_shots(ws_born *born) {
    ws_shot *shots = WS_NEW(&born->arena, ws_shot, born->original->shot_count);
    for (int k = 0; shots && k < born->original->shot_count; k++) {
        const ws_shot *shot = &born->original->shots[k];
        ws_source *sources = WS_NEW(&born->arena, ws_source, 2 * shot->source_count);
        shots[k] = *shot;
        shots[k].sources = sources;
        for (int s = 0; sources && s < shot->source_count; s++) {
            sources[s] = with_changed_terms(born, shot->sources[s]);
            if (born->changed.has[WS_WAVELETS])
                sources[shots[k].source_count++] = with_changed_wavelet(born, k, s);
        }
    }
    born->problem.shots = shots;
}

static const ws_quantity *changes_of(ws_born *born, const ws_quantity *quantities, int count) {
    const ws_equations *original = born->original->equations;
    ws_quantity *changes = WS_NEW(&born->arena, ws_quantity, count);
    for (int k = 0; changes && k < count; k++) {
        changes[k] = quantities[k];
        changes[k].index += changes[k].is_observable ? original->observable_count : original->field_count;
    }
    return changes;
}

static bool describe(ws_born *born, ws_error *error) {
    ws_problem *problem = &born->problem;
    const ws_equations *original = problem->equations;
    if (!ws_tangent_equations(original, born->changed.has, &born->linearised, error)) return false;
    problem->equations = &born->linearised.equations;
    add_inputs(born);
    add_shots(born);
    for (int axis = 0; axis < WS_AXES; axis++)
        for (int side = 0; side < 2; side++) hold_changes(born, &problem->scheme.sides[axis][side]);
    problem->record = changes_of(born, problem->record, problem->record_count);
    problem->snapshots.quantities = changes_of(born, problem->snapshots.quantities, problem->snapshots.count);
    int *final = WS_NEW(&born->arena, int, problem->final_count);
    for (int k = 0; final && k < problem->final_count; k++)
        final[k] = problem->final[k] + original->field_count;
    problem->final = final;
    return !(born->arena.failed || born->linearised.equations.graph.failed) || ws_out_of_memory(error);
}

static bool plan_born(ws_born *born, const ws_settings *settings, ws_error *error) {
    if (!ws_is_split(settings))
        born->plan = ws_plan_create(&born->problem, settings, error);
    else if ((born->split = ws_plan_split(&born->problem, settings, error)))
        born->plan = ws_plan_of_split(born->split);
    return born->plan;
}

ws_born *ws_plan_born(const ws_problem *problem, const ws_report *report, const ws_settings *settings,
                      const ws_portion *portion, const ws_variation *changes, ws_error *error) {
    ws_born *born = calloc(1, sizeof *born);
    if (!born) {
        (void)ws_out_of_memory(error);
        return NULL;
    }
    born->original = problem;
    born->portion = portion;
    born->problem = *problem;
    born->sample = report->sample;
    born->changes = changes; /* with a factor of 0 until a run gives one */
    for (int unknown = 0; unknown < WS_UNKNOWN_COUNT; unknown++)
        born->changed.has[unknown] = changes->of[unknown].data;
    if (describe(born, error) && plan_born(born, settings, error)) return born;
    ws_free_born(born);
    return NULL;
}

bool ws_born_serves(const ws_born *born, const ws_variation *changes) {
    for (int unknown = 0; unknown < WS_UNKNOWN_COUNT; unknown++)
        if (born->changed.has[unknown] != (changes->of[unknown].data != NULL)) return false;
    return true;
}

bool ws_run_born(ws_born *born, const ws_variation *changes, double factor, const ws_sink *sink,
                 ws_error *error) {
    born->changes = changes;
    born->factor = factor;
    if (born->split) return ws_reload_split(born->split, error) && ws_run_split(born->split, sink, error);
    return ws_plan_reload(born->plan, error) && ws_plan_run(born->plan, sink, error);
}

ws_plan *ws_plan_of_born(const ws_born *born) { return born->plan; }

void ws_free_born(ws_born *born) {
    if (!born) return;
    if (!born->split) ws_plan_free(born->plan);
    ws_free_split(born->split);
    ws_linearised_free(&born->linearised);
    ws_arena_free(&born->arena);
    free(born);
}
