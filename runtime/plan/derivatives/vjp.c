/* Tapes, and the product of cotangents with the Jacobian of their shots. */
#include "runtime/device/jit/cache.h"
#include "runtime/plan/derivatives/tape.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

static bool has_aperture(const ws_plan *plan) { return ws_has_aperture(plan->compilation->problem); }

static bool convert(const ws_plan *outer, ws_conversion conversion, ws_array *values, ws_error *error) {
    return !outer->wrapper.convert ||
           outer->wrapper.convert(outer->wrapper.context, conversion, values, error);
}

bool ws_resample_output(const ws_plan *outer, int output, bool transposed, ws_array *values,
                        ws_error *error) {
    const ws_problem *problem = outer->compilation->problem;
    int field = problem->final[output - outer->compilation->descriptor.record_count];
    return ws_resample_array(outer->earth, WS_FIELD_ONTO_GRID, transposed,
                             problem->equations->fields[field].position, values, error);
}

/* Takes a gradient from those rows to the user's grid. */
static bool resample_gradient(const ws_plan *outer, int unknown, ws_array *values, ws_error *error) {
    if (unknown == WS_WAVELETS || !outer->earth || !outer->earth->terrain) return true;
    bool is_model = unknown < WS_FIRST_INITIAL;
    ws_position position = is_model ? 0 : outer->earth->equations.fields[unknown - WS_FIRST_INITIAL].position;
    ws_device *device = values->device;
    return ws_resample_array(outer->earth, is_model ? WS_MODEL_ONTO_ROWS : WS_FIELD_ONTO_ROWS, true, position,
                             values, error) &&
           ws_array_move(values, device, error);
}

int ws_output_count(const ws_plan *plan) {
    return plan->compilation->descriptor.record_count + plan->compilation->descriptor.final_count;
}

static bool open_file(ws_tape *tape, ws_error *error) {
    ws_path folder;
    if (ws_make_work_folder(&folder)) {
        tape->file =
            open(ws_path_format("%s/checkpoints", folder.text).text, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
        ws_remove_work_folder(&folder);
    }
    return tape->file >= 0 ||
           ws_runtime_error(error, "no temporary file for checkpoints can be made: %s; raise --memory",
                            strerror(errno));
}

static bool open_tape(ws_tape *tape, bool reversible, ws_error *error) {
    ws_plan *plan = tape->plan;
    tape->shots = calloc((size_t)tape->capacity, sizeof *tape->shots);
    tape->outputs = calloc((size_t)ws_output_count(plan) + 1, sizeof *tape->outputs);
    if (!tape->shots || !tape->outputs) return ws_out_of_memory(error);
    tape->reversible = reversible;
    if (has_aperture(plan)) return true;
    if (reversible && ws_segment_of_problem(plan->compilation->problem) && !plan->gradient.in_segments)
        return ws_runtime_error(error, "internal error: this plan cannot reverse a segment");
    if (!ws_open_run_job(plan, &tape->run, error)) return false;
    ws_job *job = &tape->run.job;
    if (reversible) {
        job->total_steps = ws_steps_to_reverse(job, plan->checkpoints.every, plan->checkpoints.filters);
        tape->actions = ws_list_actions(job, &plan->checkpoints);
    } else {
        WS_APPEND(&tape->actions, (ws_action){.kind = WS_RESTART});
        WS_APPEND(&tape->actions, (ws_action){WS_ADVANCE, .step = job->total_steps});
    }
    while (tape->first_reverse < tape->actions.count &&
           tape->actions.items[tape->first_reverse].kind != WS_REVERSE)
        tape->first_reverse++;
    if (tape->actions.failed) return ws_out_of_memory(error);
    if (reversible && plan->checkpoints.spills && !open_file(tape, error)) return false;
    ws_executor_setup setup = ws_setup_of(plan);
    setup.job = job;
    setup.capacity = tape->capacity;
    setup.keeps_outputs = true;
    setup.schedule = reversible ? &plan->checkpoints : NULL;
    setup.checkpoint_file = tape->file;
    return (tape->executor = ws_open_executor(&setup, error));
}

ws_tape *ws_open_tape(ws_plan *plan, int shots, bool reversible, ws_error *error) {
    ws_tape *tape = malloc(sizeof *tape);
    if (tape) *tape = (ws_tape){plan, ws_inner_plan(plan), .file = -1, .capacity = shots};
    if (tape ? open_tape(tape, reversible, error) : ws_out_of_memory(error)) return tape;
    ws_close_tape(tape);
    return NULL;
}

void ws_close_tape(ws_tape *tape) {
    if (!tape) return;
    for (int k = 0; tape->outputs && k < ws_output_count(tape->plan); k++) ws_array_free(&tape->outputs[k]);
    ws_close_executor(tape->executor);
    ws_close_run_job(&tape->run);
    ws_close_tape(tape->window);
    if (tape->file >= 0) close(tape->file);
    free(tape->actions.items);
    free(tape->outputs);
    free(tape->shots);
    free(tape);
}

static bool execute(ws_tape *tape, int first, int end, ws_error *error) {
    bool ok = ws_execute(tape->executor, tape->actions.items + first, end - first, error);
    ws_report_times(tape->plan, ws_times_of(tape->executor));
    ws_adopt_report(tape->outer, tape->plan);
    return ok;
}

bool ws_record_tape(ws_tape *tape, const ws_sink *sink, ws_error *error) {
    const ws_job *job = ws_job_of(tape->plan);
    tape->count = 0;
    for (int shot = job->first_shot; shot < job->first_shot + job->shot_count; shot++) {
        if (!ws_sink_wants(sink, shot)) continue;
        if (tape->count == tape->capacity)
            return ws_runtime_error(error, "internal error: a tape holds at most %d shots", tape->capacity);
        tape->shots[tape->count++] = shot;
    }
    if (!tape->count) return true;
    if (has_aperture(tape->plan)) return ws_record_window(tape, sink, error);
    ws_begin_run(tape->executor, ws_sink_on_grid(tape->outer->earth, sink, &tape->on_grid), tape->count);
    return ws_load_shots(tape->executor, tape->shots, tape->count, error) &&
           execute(tape, 0, tape->first_reverse, error) && ws_finish_shots(tape->executor, error);
}

const ws_array *ws_outputs_on_tape(ws_tape *tape, int shot, ws_error *error) {
    int slot = 0;
    while (slot < tape->count && tape->shots[slot] != shot) slot++;
    if (slot == tape->count)
        return (void)ws_runtime_error(error, "internal error: shot %d is not on the tape", shot), NULL;
    for (int k = 0; k < ws_output_count(tape->plan); k++) {
        const ws_array *values =
            ws_read_output((tape->window ? tape->window : tape)->executor, slot, k, error);
        if (!values) return NULL;
        ws_array_free(&tape->outputs[k]);
        tape->outputs[k] = ws_array_borrow(values);
        if (k >= tape->plan->compilation->descriptor.record_count &&
            !((!tape->window || ws_change_grid(tape->plan, false, &tape->outputs[k], error)) &&
              convert(tape->outer, WS_JOIN_FINAL, &tape->outputs[k], error) &&
              ws_resample_output(tape->outer, k, false, &tape->outputs[k], error)))
            return NULL;
    }
    return tape->outputs;
}

static bool wants_initial(const ws_plan *plan, int field) {
    return plan->gradient.by.has[WS_FIRST_INITIAL + field];
}

ws_gradient *ws_open_gradient(ws_plan *plan, ws_error *error) {
    ws_plan *outer = plan;
    plan = ws_inner_plan(outer);
    const ws_problem *problem = plan->compilation->problem;
    ws_gradient *gradient = malloc(sizeof *gradient);
    if (!gradient) return (void)ws_out_of_memory(error), NULL;
    *gradient = (ws_gradient){.outer = outer, .plan = plan};
    if (has_aperture(plan))
        return ws_open_window_sums(gradient, error) ? gradient : (ws_close_gradient(gradient), NULL);
    size_t sums = ws_coefficient_cotangent_count(plan->model);
    for (int f = 0; f < WS_MAX_FIELDS; f++)
        sums += wants_initial(plan, f) ? ws_cell_count(problem->scheme.grid.size) : 0;
    sums *= (size_t)ws_model_count(plan->compilation);
    plan->device->error.status = WS_OK;
    gradient->partial.sums = ws_array_create_on(plan->device, (ws_array){1, {sums}, .type = WS_FLOAT64});
    if (plan->gradient.by.has[WS_WAVELETS])
        gradient->partial.by_shot[WS_BY_WAVELETS] =
            ws_array_create_on(plan->device, ws_unknown_shape(problem, plan->report.samples, WS_WAVELETS));
    size_t weights = ws_first_source_weight(plan->model, problem->shot_count);
    if (ws_device_status(plan->device, error) &&
        ws_array_create(&gradient->partial.by_shot[WS_BY_WEIGHTS], 1, &weights, WS_FLOAT64, error))
        return gradient;
    ws_close_gradient(gradient);
    return NULL;
}

ws_partial_sums *ws_partial_sums_of(ws_gradient *gradient) { return &gradient->partial; }

void ws_close_gradient(ws_gradient *gradient) {
    if (!gradient) return;
    ws_array_free(&gradient->partial.sums);
    for (int k = 0; k < 2; k++) ws_array_free(&gradient->partial.by_shot[k]);
    free(gradient);
}

static size_t first_sum(const ws_plan *plan, const ws_array *sums, int shot) {
    const ws_compilation *c = plan->compilation;
    return c->options.has_shot_models ? (size_t)shot * ws_array_count(sums) / (size_t)ws_model_count(c) : 0;
}

static void add_sums(const ws_tape *tape, const ws_wavefield *adjoint, int slot, int shot, double weight,
                     const ws_array *sums) {
    const ws_plan *plan = tape->plan;
    const ws_compilation *c = plan->compilation;
    const ws_descriptor *d = &c->descriptor;
    size_t at = first_sum(plan, sums, shot);
    for (int a = 0; a < d->array_count; a++) {
        if (!d->arrays[a].is_sum) continue;
        plan->engine->copy(plan->engine, ws_dense_view(sums, at, d->size),
                           ws_field_view(adjoint, slot, a, 0, (int[WS_AXES]){0}), d->size,
                           weight * plan->checkpoints.every, true);
        at += ws_cell_count(d->size);
    }
    for (int f = 0; f < WS_MAX_FIELDS; f++) {
        if (!wants_initial(plan, f)) continue;
        int v = c->program->variable_of[f];
        if (v >= 0 && !ws_continues_state(&tape->run.job))
            plan->engine->copy(plan->engine, ws_dense_view(sums, at, d->grid_size),
                               ws_field_view(adjoint, slot, d->arrays[v].adjoint, 0, d->grid_start),
                               d->grid_size, weight, true);
        at += ws_cell_count(d->grid_size);
    }
}

/* `by_weights` is the adjoint's, on the host. */
static bool add_shot(const ws_tape *tape, int slot, double weight, const ws_array *by_weights,
                     ws_partial_sums *partial, ws_error *error) {
    ws_plan *plan = tape->plan;
    const ws_wavefield *adjoint = ws_wavefield_of(tape->executor, true);
    int shot = tape->shots[slot] - tape->run.job.first_shot;
    const ws_segment_job *segment = tape->run.job.segment;
    add_sums(tape, adjoint, slot, shot, weight, &partial->sums);
    size_t first = ws_first_source_weight(plan->model, shot),
           count = ws_first_source_weight(plan->model, shot + 1) - first;
    for (size_t k = 0; by_weights->data && k < count; k++)
        ((double *)partial->by_shot[WS_BY_WEIGHTS].data)[first + k] +=
            weight * ws_array_get(by_weights, (size_t)slot * by_weights->shape[1] + k);
    ws_array wavelets = partial->by_shot[WS_BY_WAVELETS];
    if (wavelets.data && adjoint->raw.shape[1]) {
        ws_view by_signals =
            ws_shifted_view(ws_raw_traces_of(adjoint, slot), 1, (long long)adjoint->raw.shape[1] - 1);
        by_signals.stride[1] = -by_signals.stride[1];
        wavelets.data = (double *)wavelets.data + (size_t)shot * wavelets.shape[1] * wavelets.shape[2];
        ws_transpose_signals(plan->model, tape->shots[slot], by_signals,
                             (ws_span){segment ? segment->first_step : 0, ws_steps_of_run(plan)}, weight,
                             &wavelets);
    }
    return (!segment || ws_give_state_gradient(tape->executor, slot, weight, error)) &&
           ws_device_status(plan->device, error) &&
           (!partial->after_shot || partial->after_shot(partial->context, error));
}

static bool seed(ws_tape *tape, int slot, const ws_array *cotangents, ws_array *own, ws_seeding *seeding,
                 ws_error *error) {
    bool ok = true;
    for (int k = 0; ok && k < ws_output_count(tape->plan); k++) {
        ws_array_free(&own[k]);
        own[k] = ws_array_borrow(&cotangents[k]);
        ok = k < tape->plan->compilation->descriptor.record_count ||
             (ws_resample_output(tape->outer, k, true, &own[k], error) &&
              convert(tape->outer, WS_CUT_FINAL, &own[k], error));
    }
    return ok && ws_seed_adjoint(tape->executor, slot, own, seeding, error);
}

static bool reverse(ws_tape *tape, const ws_seeding *seedings, ws_gradient *gradient, ws_error *error) {
    ws_plan *plan = tape->plan;
    bool ok = ws_start_adjoint(tape->executor, plan->gradient.by.has[WS_WAVELETS],
                               ws_weights_depend_on_unknowns(plan->model), error) &&
              execute(tape, tape->first_reverse, tape->actions.count, error);
    ws_array by_weights = {0};
    ok = ok && ws_read_by_weights(tape->executor, &by_weights, error);
    for (int slot = 0; ok && slot < tape->count; slot++)
        ok = add_shot(tape, slot, 1 / seedings[slot].scale, &by_weights, &gradient->partial, error);
    ws_array_free(&by_weights);
    return ok;
}

bool ws_needs_every_step(const ws_gradient *gradient) {
    /* The rounding of float16 is noise that no interpolation follows, and that taking every step keeps. */
    double allowed = gradient->plan->compilation->program->scheme.stores_float16 ? 2e-2 : 1.5e-5;
    return gradient->partial.imaging.error > allowed * gradient->partial.imaging.size;
}

bool ws_take_every_step(ws_plan *plan, bool wanted, ws_error *error) {
    ws_inner_plan(plan)->takes_every_step = wanted;
    return ws_plan_reload(plan, error);
}

bool ws_reverse_tape(ws_tape *tape, ws_cotangent_source *source, void *context, ws_gradient *gradient,
                     bool holds_all, ws_error *error) {
    ws_plan *plan = tape->plan;
    ws_seeding *seedings = calloc((size_t)tape->count, sizeof *seedings);
    ws_array *own = calloc((size_t)ws_output_count(plan) + 1, sizeof *own);
    bool ok = (seedings && own) || ws_out_of_memory(error);
    for (int slot = 0; ok && slot < tape->count; slot++) {
        const ws_array *cotangents = source(context, tape->shots[slot], error);
        ok = cotangents && seed(tape, slot, cotangents, own, &seedings[slot], error);
    }
    for (int slot = 0; ok && slot < tape->count; slot++) {
        ws_imaging_error *all = &gradient->partial.imaging, next = seedings[slot].imaging;
        *all = (ws_imaging_error){fmax(all->size, next.size), fmax(all->error, next.error)};
    }
    bool is_of_no_use = holds_all && ws_needs_every_step(gradient);
    ok = ok && (is_of_no_use || reverse(tape, seedings, gradient, error));
    tape->count = 0;
    for (int k = 0; own && k < ws_output_count(plan); k++) ws_array_free(&own[k]);
    free(seedings);
    free(own);
    return ok;
}

bool ws_vjp(ws_tape *tape, ws_cotangent_source *source, void *context, ws_gradient *gradient,
            ws_error *error) {
    if (!tape->reversible) return ws_runtime_error(error, "internal error: this tape cannot be reversed");
    if (!tape->count) return true;
    if (tape->window) return ws_reverse_window(tape, source(context, tape->shots[0], error), gradient, error);
    return ws_reverse_tape(tape, source, context, gradient,
                           tape->count == ws_job_of(tape->plan)->shot_count && !gradient->partial.after_shot,
                           error);
}

/* `at` is its place among a model's sums. A field that the models share gets the sum of theirs. */
static void gather_initial(const ws_plan *plan, const ws_array *sums, size_t at, int field,
                           const ws_array *result) {
    const int *size = plan->compilation->descriptor.grid_size;
    for (int k = 0; ws_device_ok(plan->device) && k < ws_model_count(plan->compilation); k++) {
        size_t first =
            plan->compilation->problem->initial[field].by_shot ? (size_t)k * ws_cell_count(size) : 0;
        plan->engine->copy(plan->engine, ws_dense_view(result, first, size),
                           ws_dense_view(sums, first_sum(plan, sums, k) + at, size), size, 1, k && !first);
    }
}

/* Creates the derivatives by the unknowns from the sums. */
static bool transpose_inputs(const ws_gradient *gradient, ws_variation *result, ws_error *error) {
    ws_plan *plan = gradient->plan;
    const ws_partial_sums *partial = &gradient->partial;
    size_t at = ws_coefficient_cotangent_count(plan->model);
    bool ok = ws_transpose_model(plan->model, &partial->sums, partial->by_shot[WS_BY_WEIGHTS].data,
                                 result->of, error);
    for (int unknown = WS_FIRST_INITIAL; ok && unknown < WS_UNKNOWN_COUNT; unknown++) {
        if (!plan->gradient.by.has[unknown]) continue;
        ws_array *own = &result->of[unknown];
        *own = ws_array_create_on(
            plan->device, ws_unknown_shape(plan->compilation->problem, plan->report.samples, unknown));
        if (unknown < WS_WAVELETS) gather_initial(plan, &partial->sums, at, unknown - WS_FIRST_INITIAL, own);
        ok = ws_device_status(plan->device, error) &&
             (unknown < WS_WAVELETS || ws_array_copy(own, &partial->by_shot[WS_BY_WAVELETS], error));
        at += ws_cell_count(plan->compilation->descriptor.grid_size);
    }
    return ok;
}

bool ws_finish_gradient(ws_gradient *gradient, ws_variation *result, ws_error *error) {
    ws_plan *plan = gradient->plan;
    memset(result, 0, sizeof *result);
    bool ok = has_aperture(plan) || transpose_inputs(gradient, result, error);
    for (int unknown = 0; ok && unknown < WS_UNKNOWN_COUNT; unknown++) {
        if (!plan->gradient.by.has[unknown]) continue;
        if (has_aperture(plan)) {
            ws_array sums = ws_window_sums_by(gradient, unknown);
            ok = ws_array_create(&result->of[unknown], sums.rank, sums.shape, sums.type, error) &&
                 ws_array_copy(&result->of[unknown], &sums, error);
        }
        ok = ok && (plan->gradient.on_device || ws_array_detach(&result->of[unknown], error)) &&
             convert(gradient->outer, unknown == WS_WAVELETS ? WS_JOIN_WAVELETS : WS_JOIN_GRADIENT,
                     &result->of[unknown], error) &&
             resample_gradient(gradient->outer, unknown, &result->of[unknown], error);
    }
    if (!ok) ws_variation_free(result);
    return ok;
}

ws_array ws_unknown_shape(const ws_problem *problem, int samples, int unknown) {
    int sources = 0;
    for (int k = 0; unknown == WS_WAVELETS && k < problem->shot_count; k++)
        sources = ws_max(sources, problem->shots[k].source_count);
    if (unknown == WS_WAVELETS)
        return (ws_array){
            3, {(size_t)problem->shot_count, (size_t)sources, (size_t)samples}, .type = WS_FLOAT64};
    ws_array shape = ws_grid_shape(problem->equations->dimensions, problem->scheme.grid.size, WS_FLOAT64);
    if (!(unknown < WS_FIRST_INITIAL ? problem->model[unknown] : problem->initial[unknown - WS_FIRST_INITIAL])
             .by_shot)
        return shape;
    memmove(shape.shape + 1, shape.shape, (size_t)shape.rank++ * sizeof *shape.shape);
    shape.shape[0] = (size_t)problem->shot_count;
    return shape;
}

void ws_variation_free(ws_variation *variation) {
    for (int unknown = 0; unknown < WS_UNKNOWN_COUNT; unknown++) ws_array_free(&variation->of[unknown]);
}
