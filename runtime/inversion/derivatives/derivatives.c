#include "runtime/inversion/derivatives/internal.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

ws_derivatives *ws_open_derivatives(const ws_problem *problem, const ws_settings *settings,
                                    const ws_portion *portion, ws_error *error) {
    ws_derivatives *d = malloc(sizeof *d);
    if (!d) return (void)ws_out_of_memory(error), NULL;
    *d = (ws_derivatives){*problem, *settings, *settings->gradient, *portion, .base = NULL};
    d->settings.gradient = &d->options;
    d->settings.reloads = true;
    if (settings->schedule) d->settings.schedule = ws_arena_format(&d->arena, "%s", settings->schedule);
    if (portion->communicator) d->settings.portion = &d->portion;
    return d;
}

void ws_close_derivatives(ws_derivatives *d) {
    if (!d) return;
    ws_drop_tapes(d);
    ws_plan_free(d->reverse);
    ws_plan_free(d->base);
    ws_arena_free(&d->arena);
    free(d);
}

const ws_plan *ws_plan_of_derivatives(const ws_derivatives *d) { return d->latest; }

ws_plan *ws_reverse_plan(ws_derivatives *d) { return d->reverse; }

void ws_report_stepping(ws_derivatives *d) {
    if (d->latest) ws_mutable_report(d->latest)->seconds.stepping = d->stepping;
    d->stepping = 0;
}

static bool load(ws_derivatives *d, ws_plan **plan, const ws_settings *settings, ws_error *error) {
    if (*plan ? !ws_plan_reload(*plan, error) : !(*plan = ws_plan_create(&d->problem, settings, error)))
        return false;
    ws_fix_discretisation(d->latest = *plan, &d->problem);
    return true;
}

bool ws_load_reverse(ws_derivatives *d, ws_error *error) {
    ws_drop_tapes(d);
    return load(d, &d->reverse, &d->settings, error);
}

/* Its scale brings the changes to the size of what they change, so that float32 keeps them. */
static bool make_tangent(ws_derivatives *d, const ws_plan *plan, const ws_variation *changes,
                         ws_tangent *tangent, ws_error *error) {
    double largest = 0;
    if (!ws_check_changes(&d->problem, &d->portion, ws_plan_report(plan)->samples, changes, error))
        return false;
    for (int unknown = 0; unknown < WS_UNKNOWN_COUNT; unknown++) {
        if (!changes->of[unknown].data) continue;
        ws_array values = {0};
        if (unknown != WS_WAVELETS &&
            !ws_fetch_input(&d->portion, ws_input_of(&d->problem, unknown), &values, error))
            return false;
        double size = ws_largest_of_ranks(&d->portion, values.data ? ws_largest_size(&values) : 0),
               change = ws_largest_of_ranks(&d->portion, ws_largest_size(&changes->of[unknown]));
        largest = fmax(largest, change / (size > 0 ? size : 1));
        ws_array_free(&values);
    }
    *tangent = (ws_tangent){changes, d->portion.held.first,
                            .scale = isnormal(largest) ? ldexp(1, -ilogb(largest)) : 1};
    return true;
}

bool ws_load_forward(ws_derivatives *d, const ws_variation *changes, ws_tangent *tangent, ws_error *error) {
    ws_settings settings = d->settings;
    settings.gradient = NULL;
    settings.reloads = false;
    settings.without_kernels = true;
    if (!load(d, &d->base, &settings, error) || !make_tangent(d, d->base, changes, tangent, error))
        return false;
    return (d->latest = ws_prepare_jvp(d->base, tangent, error));
}

bool ws_run_forward(ws_derivatives *d, const ws_tangent *tangent, const ws_sink *sink, ws_error *error) {
    bool ok = ws_jvp(d->base, tangent, sink, error);
    d->stepping += ws_plan_report(d->latest)->seconds.stepping;
    return ok;
}

bool ws_apply_jvp(ws_derivatives *d, const ws_variation *changes, const ws_sink *sink, ws_error *error) {
    ws_tangent tangent;
    return make_tangent(d, d->reverse, changes, &tangent, error) && ws_jvp(d->reverse, &tangent, sink, error);
}

/* Leaves out the sources that the linearised problem added. */
static void keep_own_wavelets(const ws_problem *problem, ws_array *wavelets) {
    ws_array all = *wavelets;
    wavelets->shape[1] = ws_unknown_shape(problem, 0, WS_WAVELETS).shape[1];
    for (size_t k = 0, each = wavelets->shape[1] * all.shape[2]; k < ws_array_count(wavelets); k++) {
        bool is_own = k % each < (size_t)problem->shots[k / each].source_count * all.shape[2];
        ws_array_set(wavelets, k,
                     is_own ? ws_array_get(&all, k / each * all.shape[1] * all.shape[2] + k % each) : 0);
    }
}

bool ws_apply_hvp(ws_derivatives *d, const ws_variation *changes, ws_cotangent_source *source, void *context,
                  ws_variation *product, ws_error *error) {
    ws_tangent tangent;
    ws_plan *own = d->reverse, *linearised = make_tangent(d, own, changes, &tangent, error)
                                                 ? ws_load_jvp_reverse(own, &tangent, error)
                                                 : NULL;
    if (!linearised) return false;
    d->reverse = linearised;
    bool ok = ws_apply_vjp(d, source, context, product, error);
    d->reverse = own;
    if (ok && product->of[WS_WAVELETS].data) keep_own_wavelets(&d->problem, &product->of[WS_WAVELETS]);
    for (ws_array *values = product->of; ok && values < product->of + WS_UNKNOWN_COUNT; values++)
        for (size_t k = 0, count = values->data ? ws_array_count(values) : 0; k < count; k++)
            ws_array_set(values, k, ws_array_get(values, k) / tangent.scale);
    return ok;
}

/* Traces that a sink has taken, and what is to be done with them. */
typedef struct {
    const ws_derivatives *d;
    ws_array *traces; /* each shot's quantities in turn */
    /* For a Hessian. The traces are then the derivative along the tangent, with its scale. */
    ws_tangent tangent;
    const ws_objective *quadratic;
    /* For a visit. */
    ws_shot_visitor *visit;
    void *context;
} kept_traces;

static ws_array *traces_of(const kept_traces *data, int shot) {
    return data->traces + (size_t)shot * (size_t)data->d->problem.record_count;
}

static bool make_room(kept_traces *data, ws_error *error) {
    const ws_problem *problem = &data->d->problem;
    data->traces = calloc((size_t)problem->shot_count * (size_t)problem->record_count + 1, sizeof(ws_array));
    return data->traces || ws_out_of_memory(error);
}

static void free_traces(kept_traces *data) {
    for (ws_array *own = data->traces; own && own < traces_of(data, data->d->problem.shot_count); own++)
        ws_array_free(own);
    free(data->traces);
}

static bool keep_traces(void *data, ws_result_id id, const ws_array *values, ws_error *error) {
    return ws_scaled_copy(values, 1, values->type, traces_of(data, id.shot) + id.which, error);
}

static bool visit_kept(void *context, int shot, ws_error *error) {
    const kept_traces *data = context;
    bool ok = data->visit(data->context, shot, traces_of(data, shot), error);
    for (ws_array *own = traces_of(data, shot); own < traces_of(data, shot + 1); own++) ws_array_free(own);
    return ok;
}

static bool visit_results(void *context, const ws_shot_results *results, double *value, ws_error *error) {
    const kept_traces *data = context;
    *value = 0;
    return (ws_is_split(&data->d->settings) && ws_ranks_of(data->d->settings.communicator).rank > 0) ||
           data->visit(data->context, results->shot, results->traces, error);
}

/* Ranks that share the shots send theirs to rank 0's sink. Otherwise it has all on its own tape. */
bool ws_visit_shots(ws_derivatives *d, ws_shot_visitor *visit, void *context, void *result, size_t bytes,
                    ws_error *error) {
    kept_traces data = {d, .visit = visit, .context = context};
    bool ok, is_split = ws_is_split(&d->settings);
    if (is_split && d->settings.split == WS_SPLIT_SHOTS) {
        ws_sink sink = {WS_TAKES_TRACES, .take = keep_traces, .shot_done = visit_kept, .context = &data};
        ok = make_room(&data, error) && ws_forward(d->reverse, &sink, NULL, error);
        d->stepping += ws_plan_report(d->reverse)->seconds.stepping;
        free_traces(&data);
    } else {
        ok = ws_sum_over_shots(d, &(ws_objective){.evaluate = visit_results, .context = &data}, &(double){0},
                               NULL, error);
    }
    return ok && (!is_split || ws_broadcast(d->settings.communicator, 0, result, bytes, error));
}

static bool weigh_scattered(void *context, const ws_shot_results *results, double *value, ws_error *error) {
    const kept_traces *data = context;
    ws_shot_results own = *results;
    own.traces = traces_of(data, results->shot);
    if (!data->quadratic->evaluate(data->quadratic->context, &own, value, error)) return false;
    for (const ws_array *by = own.by_traces; by < own.by_traces + data->d->problem.record_count; by++)
        for (size_t k = 0, count = ws_array_count(by); k < count; k++)
            ((double *)by->data)[k] /= data->tangent.scale;
    return true;
}

/* Rank 0 has got them, but any rank may be given any shot on the way back. */
static bool share_scattered(const kept_traces *data, ws_error *error) {
    const ws_derivatives *d = data->d;
    bool ok = true;
    for (int shot = 0; ws_is_split(&d->settings) && shot < d->problem.shot_count; shot++) {
        size_t shape[] = {(size_t)d->problem.shots[shot].receiver_count,
                          (size_t)ws_plan_report(d->reverse)->samples};
        for (ws_array *traces = traces_of(data, shot); ok && traces < traces_of(data, shot + 1); traces++)
            ok = (traces->data || ws_array_create(traces, 2, shape, d->problem.scheme.type, error)) &&
                 ws_broadcast(d->settings.communicator, 0, traces->data, ws_array_bytes(traces), error);
    }
    return ok;
}

bool ws_gauss_newton(ws_derivatives *d, const ws_objective *quadratic, const ws_variation *changes,
                     ws_variation *product, ws_error *error) {
    kept_traces data = {d, .quadratic = quadratic};
    if (!make_room(&data, error)) return false;
    const ws_plan *born = make_tangent(d, d->reverse, changes, &data.tangent, error)
                              ? ws_prepare_jvp(d->reverse, &data.tangent, error)
                              : NULL;
    data.tangent.keeps_scale = true;
    bool ok = born &&
              ws_jvp(d->reverse, &data.tangent,
                     &(ws_sink){WS_TAKES_TRACES, .take = keep_traces, .context = &data}, error) &&
              share_scattered(&data, error) &&
              ws_sum_over_shots(d, &(ws_objective){.evaluate = weigh_scattered, .context = &data},
                                &(double){0}, product, error);
    if (born) d->stepping += ws_plan_report(born)->seconds.stepping;
    free_traces(&data);
    return ok;
}
