/* A shot's sources and receivers, checked and turned into what engines take. */
#include "codegen/ir/algebra.h"
#include "runtime/plan/flatten.h"
#include "runtime/plan/sources.h"

#include <float.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>

static bool check_inside(ws_plan *plan, const ws_point *point, const char *what, int number, int shot,
                         ws_place place, ws_error *error) {
    const ws_grid *grid = &plan->program->scheme.grid;
    for (int axis = 0; axis < WS_AXES; axis++) {
        const ws_extent *extent = &plan->program->extents[axis];
        double node = ws_place_of(plan, point, axis) - extent->grid_start,
               last = grid->size[axis] - !extent->period;
        if (node >= -1e-6 && node <= last + 1e-6) continue;
        return ws_input_error(
            error, place,
            "%s %d of shot %d has %c = %.10g, outside the grid, which spans %.10g to %.10g; "
            "move it, or change the grid or its origin",
            what, number, shot, ws_axis_letter(plan->program->equations->dimensions, axis), point->at[axis],
            grid->origin[axis], grid->origin[axis] + last * grid->spacing[axis]);
    }
    return true;
}

/* The side, if the point lies on one where the variable is held at 0. */
static const char *silencing_side(const ws_plan *plan, int variable, const ws_point *point) {
    const ws_program *program = plan->program;
    int field = program->variables[variable].field;
    for (int axis = 0; field >= 0 && axis < WS_AXES; axis++)
        for (int side = 0; side < 2; side++)
            if (program->scheme.sides[axis][side].kind == WS_SIDE_FREE &&
                program->equations->fields[field].traction >> axis & 1 &&
                fabs(ws_place_of(plan, point, axis) - program->extents[axis].wall[side]) < 1e-6)
                return ws_side_name(program->equations->dimensions, axis, side);
    return NULL;
}

static bool warn_of_silence(ws_plan *plan, int variable, const ws_point *point, const char *what, int number,
                            ws_place place) {
    const char *side = variable < 0 ? NULL : silencing_side(plan, variable, point);
    if (side)
        ws_warn(plan, place,
                "%s %d lies on the free surface at the %s, where %s is 0, so that part of it is silent; over "
                "a fluid, "
                "pressure there is 0 altogether. Put it a little deeper if that is not meant",
                what, number, side, plan->descriptor.arrays[variable].name);
    return side != NULL;
}

static void warn_of_silent_points(ws_plan *plan) {
    const ws_program *program = plan->program;
    bool sources_warned = false, receivers_warned = false;
    for (const ws_shot *shot = plan->problem->shots; shot < plan->problem->shots + plan->problem->shot_count;
         shot++) {
        for (int s = 0; s < shot->source_count; s++)
            for (int t = 0; t < shot->sources[s].term_count && !sources_warned; t++)
                sources_warned =
                    warn_of_silence(plan, program->variable_of[shot->sources[s].terms[t].field],
                                    &shot->sources[s].point, "source", s, shot->sources[s].place);
        if (shot > plan->problem->shots && shot->receivers == shot[-1].receivers) continue;
        for (int k = 0; k < program->record_count; k++)
            for (int c = program->records[k].channels.first;
                 c < program->records[k].channels.first + program->records[k].channels.count; c++)
                for (int n = 0; n < program->channels[c].count * shot->receiver_count && !receivers_warned;
                     n++) {
                    const ws_channel_term *term = &program->channels[c].terms[n / shot->receiver_count];
                    int r = n % shot->receiver_count;
                    receivers_warned =
                        term->stencil < 0 && warn_of_silence(plan, term->variable, &shot->receivers[r],
                                                             "receiver", r, shot->receivers_place);
                }
    }
}

bool ws_check_points(ws_plan *plan, ws_error *error) {
    for (int k = 0; k < plan->problem->shot_count; k++) {
        const ws_shot *shot = &plan->problem->shots[k];
        for (int s = 0; s < shot->source_count; s++)
            if (!check_inside(plan, &shot->sources[s].point, "source", s, k, shot->sources[s].place, error))
                return false;
        if ((double)shot->receiver_count * plan->program->channel_count > INT_MAX / 1024)
            return ws_input_error(error, shot->receivers_place,
                                  "%d receivers are too many for one shot; use snapshots for whole fields",
                                  shot->receiver_count);
        for (int r = 0; r < shot->receiver_count && (k == 0 || shot->receivers != shot[-1].receivers ||
                                                     shot->receiver_count > shot[-1].receiver_count);
             r++)
            if (!check_inside(plan, &shot->receivers[r], "receiver", r, k, shot->receivers_place, error))
                return false;
    }
    warn_of_silent_points(plan);
    return true;
}

/* The gain of a response to one term of a source. */
struct ws_source_cache {
    ws_source_term term;
    int response, dipole_axis;
    ws_expr gain;
    ws_formula formula;
    struct ws_source_cache *next;
};

/* A dipole belongs to what lands on the surface, so in each of its cells it gains as the surface does. */
static ws_expr as_on_surface(ws_program *program, ws_expr gain, int axis) {
    ws_expr one = WS_ONE;
    for (int p = 0; p < program->profile_count; p++) {
        if (!program->profiles[p].marks_surface || program->profiles[p].axis != axis) continue;
        ws_expr mark = ws_graph_add(&program->graph, (ws_node){.op = WS_PROFILE, .index = p, .axis = axis});
        gain = ws_substitute(&program->graph, gain, &mark, &one, 1);
    }
    return gain;
}

/* Surveys repeat a few terms many times, so the last few are kept. */
static const ws_source_cache *gain_for(ws_plan *plan, ws_source_term term, int response, int dipole_axis) {
    enum { REMEMBERED = 256 };
    ws_program *program = plan->program;
    ws_source_cache *entry = plan->source_cache;
    for (int age = 0; entry && age < REMEMBERED; age++, entry = entry->next)
        if (entry->term.field == term.field && entry->term.coefficient == term.coefficient &&
            entry->response == response && entry->dipole_axis == dipole_axis)
            return entry;
    if (!(entry = WS_NEW(&plan->source_arena, ws_source_cache, 1))) return NULL;
    ws_expr coefficient = ws_lower_static(program, plan->usage.varies, term.coefficient,
                                          program->equations->fields[term.field].position);
    ws_expr gain = as_on_surface(program, program->responses[response].gain, dipole_axis);
    *entry = (ws_source_cache){
        term, response, dipole_axis, ws_mul(&program->graph, gain, coefficient), {0}, plan->source_cache};
    if (!ws_flatten(&program->graph, &entry->gain, 1, &plan->source_arena, &entry->formula)) return NULL;
    return plan->source_cache = entry;
}

/* A term itself, or with an axis, the dipole that it needs on that axis's free sides. */
static bool visit_term(ws_plan *plan, const ws_source *source, ws_source_term term, int number,
                       int dipole_axis, ws_source_visitor *visit, void *context) {
    const ws_program *program = plan->program;
    ws_taps taps[WS_AXES];
    ws_source_taps(plan, program->variable_of[term.field], &source->point, dipole_axis, taps);
    for (int r = 0; r < program->response_count; r++) {
        const ws_response *response = &program->responses[r];
        if (response->field != term.field) continue;
        const ws_field *driven = &program->equations->fields[program->variables[response->variable].field];
        if (dipole_axis >= 0 && (!taps[dipole_axis].count || driven->traction >> dipole_axis & 1)) continue;
        const ws_source_cache *gain = gain_for(plan, term, r, dipole_axis);
        int signal = WS_SIGNALS_A_SOURCE * number + (program->stages[response->stage].source_time > 0);
        if (!gain ||
            !visit(context, &(ws_source_part){response->variable, signal, gain->gain, &gain->formula, taps}))
            return false;
    }
    return true;
}

bool ws_visit_source(ws_plan *plan, const ws_source *source, int number, ws_source_visitor *visit,
                     void *context) {
    for (const ws_source_term *term = source->terms; term < source->terms + source->term_count; term++) {
        int variable = plan->program->variable_of[term->field];
        if (variable < 0) continue;
        if (!visit_term(plan, source, *term, number, -1, visit, context)) return false;
        for (int axis = 0; axis < WS_AXES; axis++) {
            const ws_closure *closure = plan->program->variables[variable].closure[axis];
            if ((ws_is_one_sided(closure[WS_LOW]) || ws_is_one_sided(closure[WS_HIGH])) &&
                !visit_term(plan, source, *term, number, axis, visit, context))
                return false;
        }
    }
    return true;
}

typedef struct {
    ws_plan *plan;
    const ws_model *model;
    ws_entries list;
    bool finite;
} weigher;

static bool weigh_part(void *context, const ws_source_part *part) {
    weigher *w = context;
    const ws_taps *taps = part->taps;
    double *registers = malloc((size_t)part->formula->register_count * WS_SPAN * sizeof *registers);
    if (!registers) return false;
    for (int n = 0; n < taps[0].count * taps[1].count * taps[2].count; n++) {
        ws_model_reader reader = {w->plan, w->model, {0}};
        double weight = ws_tap_at(taps, n, reader.cell);
        ws_run_formula(part->formula, registers, 1, ws_read_model, &reader);
        weight *= *ws_formula_result(part->formula, registers, 0);
        w->finite &= fabs(weight) <= (ws_type_max(w->plan->descriptor.type));
        ws_entry entry = {w->plan->layout.storage[part->variable].inject_set,
                          {reader.cell[0], reader.cell[1], reader.cell[2]},
                          part->signal,
                          weight};
        /* Zeros stay, so that the cells of a source do not depend on the model. */
        ws_add_entry(&w->list, entry);
    }
    free(registers);
    return true;
}

bool ws_weigh_sources(ws_plan *plan, const ws_model *model, ws_error *error) {
    const ws_problem *problem = plan->problem;
    ws_arena_free(&plan->source_arena);
    plan->source_cache = NULL;
    if (!(plan->sources = WS_NEW(&plan->source_arena, ws_points, problem->shot_count)))
        return ws_out_of_memory(error);
    for (int k = 0; k < problem->shot_count; k++) {
        const ws_shot *shot = &problem->shots[k];
        weigher w = {plan, model, {0}, true};
        int s = 0;
        for (; s < shot->source_count && w.finite; s++)
            w.list.failed |= !ws_visit_source(plan, &shot->sources[s], s, weigh_part, &w);
        if (!ws_build_points(&w.list, true, 0, plan->descriptor.type, &plan->source_arena, &plan->sources[k]))
            return ws_out_of_memory(error);
        if (!w.finite)
            return ws_input_error(
                error, shot->sources[s - 1].place,
                "source %d of shot %d is not finite in this precision; look for a material that "
                "is 0 there, or lower the amplitude",
                s - 1, k);
    }
    return true;
}

double ws_signal_share(const ws_plan *plan, int step) {
    return step == 0 && plan->program->equations->form == WS_FORM_DTT ? 0.5 : 1;
}

static bool sample_wavelets(ws_plan *plan, const ws_shot *shot, const ws_points *sources, ws_array *signals,
                            ws_error *error) {
    size_t steps = (size_t)plan->job.total_steps, columns = WS_SIGNALS_A_SOURCE * (size_t)shot->source_count;
    double *values = malloc((steps + 1) * sizeof *values);
    bool *used = calloc(columns + 1, sizeof *used), ok = (values && used) || ws_out_of_memory(error);
    for (int k = 0; ok && k < sources->matrix.starts[sources->matrix.rows]; k++)
        used[sources->matrix.columns[k]] = true;
    for (size_t column = 0; ok && steps && column < columns; column++) {
        const ws_source *source = &shot->sources[column / WS_SIGNALS_A_SOURCE];
        double first = 0.5 * (double)(column % WS_SIGNALS_A_SOURCE) * plan->job.dt - source->delay;
        if (!used[column]) continue;
        ok = ws_sample_wavelet(&source->wavelet, first, plan->job.dt, steps, values, error);
        for (size_t step = 0; ok && step < steps; step++) {
            ws_array_set(signals, step * columns + column, values[step] * ws_signal_share(plan, (int)step));
            if (!isfinite(ws_array_get(signals, step * columns + column)))
                ok = ws_input_error(error, source->place,
                                    "the wavelet is %g at %g s; it must be finite in this precision",
                                    values[step], first + (double)step * plan->job.dt);
        }
    }
    free(values);
    free(used);
    return ok;
}

bool ws_find_points(void *context, int number, int previous, ws_shot_points *points, ws_arena *arena,
                    ws_error *error) {
    ws_plan *plan = context;
    const ws_shot *shot = &plan->problem->shots[number],
                  *before = previous < 0 ? NULL : &plan->problem->shots[previous];
    *points = (ws_shot_points){.sources = plan->sources[number],
                               .signal_count = WS_SIGNALS_A_SOURCE * shot->source_count,
                               .receiver_count = shot->receiver_count};
    if (before && before->receivers == shot->receivers && before->receiver_count == shot->receiver_count) {
        points->receivers = points[-1].receivers;
    } else {
        ws_entries list = {0};
        int channels = 0;
        for (int k = 0; k < plan->job.record_count; k++) channels += plan->job.records[k].channel_count;
        ws_list_receiver_taps(plan, shot, &list);
        if (!ws_build_points(&list, false, channels * shot->receiver_count, plan->descriptor.type, arena,
                             &points->receivers))
            return ws_out_of_memory(error);
        ws_order_like_whole(plan, &points->receivers);
    }
    ws_array signals = {.type = plan->descriptor.type};
    points->signals = signals.data =
        ws_arena_alloc(arena, (size_t)plan->job.total_steps * (size_t)points->signal_count,
                       ws_value_size(&plan->descriptor));
    return signals.data ? sample_wavelets(plan, shot, &points->sources, &signals, error)
                        : ws_out_of_memory(error);
}
