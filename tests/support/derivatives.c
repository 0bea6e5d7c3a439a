#include "tests/support/derivatives.h"

#include "codegen/support/hash.h"
#include "codegen/support/text.h"
#include "dsl/api/handle.h"
#include "dsl/api/operations/keys.h"
#include "runtime/inversion/derivatives/variation.h"
#include "runtime/plan/internal.h"
#include "tests/support/agreement.h"

#include <math.h>
#include <stdlib.h>

enum { MOST_RESULTS = 32 };

typedef struct {
    const char *name;
    bool on_grid;
    ws_array start, now, change; /* wavelets have only a change */
} unknown;

typedef struct {
    wavesmith *w;
    ws_arena arena;
    unknown unknowns[WS_UNKNOWN_COUNT]; /* the wavelets come last */
    int count, result_count;
    bool at_rest, without_wavelets;
    const char *results[MOST_RESULTS];
    double weights[MOST_RESULTS]; /* bring each result to a size near 1 */
    size_t per_shot[MOST_RESULTS];
    uint64_t bits;
} prober;

static double noise(size_t k, int seed) {
    uint64_t bits = ((k + 1) * 0x9e3779b97f4a7c15U) ^ (uint64_t)seed * 0xd1b54a32d192ed03U;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9U;
    return (double)((bits ^ bits >> 31) * 0x9e3779b97f4a7c15U >> 11) * 0x1p-52 - 1;
}

static wavesmith_array lent(const ws_array *values) {
    wavesmith_array array = {.data = values->data, .type = WAVESMITH_FLOAT64, .rank = values->rank};
    memcpy(array.shape, values->shape, sizeof array.shape);
    return array;
}

static ws_array borrowed(const wavesmith_array *values) {
    ws_array array = {.rank = values->rank,
                      .type = values->type == WAVESMITH_FLOAT64 ? WS_FLOAT64 : WS_FLOAT32,
                      .data = (void *)values->data};
    memcpy(array.shape, values->shape, sizeof array.shape);
    return array;
}

static ws_array result_named(prober *p, const char *prefix, const char *name) {
    wavesmith_array result;
    if (wavesmith_get_result(p->w, ws_path_format("%s%s", prefix, name).text, &result)) abort();
    ws_array array = borrowed(&result);
    p->bits = ws_hash(p->bits, array.data, ws_array_bytes(&array));
    return array;
}

/* Fields at rest would sit on the kinks of abs and max, so all start from noise. */
static void list_unknowns(prober *p, ws_problem *problem) {
    ws_error error;
    ws_portion whole = ws_whole_portion(problem);
    for (int number = 0; number < WS_UNKNOWN_COUNT; number++) {
        const char *name = ws_arena_format(&p->arena, "%s", ws_unknown_name(problem->equations, number).text);
        bool is_field = number >= WS_FIRST_INITIAL;
        if (!*name || (p->at_rest && is_field && number != WS_WAVELETS)) continue;
        unknown *u = &p->unknowns[p->count++];
        u->name = name;
        if (number == WS_WAVELETS) break;
        u->on_grid = true;
        if (!ws_fetch_input(&whole, ws_input_of(problem, number), &u->start, &error) ||
            !ws_scaled_copy(&u->start, 1, WS_FLOAT64, &u->now, &error) ||
            !ws_scaled_copy(&u->start, 1, WS_FLOAT64, &u->change, &error))
            abort();
        for (size_t k = 0; k < ws_array_count(&u->start); k++) {
            double value = ws_array_get(&u->start, k) + (is_field ? 0.01 * noise(k, -number) : 0);
            ws_array_set(&u->start, k, value);
            ws_array_set(&u->now, k, value);
            ws_array_set(&u->change, k,
                         (is_field                   ? 0.01
                          : p->at_rest && value == 0 ? 1
                                                     : value) *
                             noise(k, 100 + number));
        }
    }
    for (int k = 0; k < problem->record_count; k++)
        p->results[p->result_count++] =
            ws_arena_format(&p->arena, "%s", ws_quantity_name(problem->equations, problem->record[k]));
    for (int k = 0; k < problem->final_count; k++)
        p->results[p->result_count++] =
            ws_arena_format(&p->arena, "final_%s", problem->equations->fields[problem->final[k]].name);
}

static wavesmith_status bind_unknowns(prober *p) {
    ws_text by = {0};
    wavesmith_status status = WAVESMITH_OK;
    for (const unknown *u = p->unknowns; !status && u < p->unknowns + p->count; u++) {
        wavesmith_array values = lent(&u->now);
        if (u->on_grid || !p->without_wavelets) ws_text_format(&by, "%s%s", by.length ? "," : "", u->name);
        if (u->on_grid) status = wavesmith_bind(p->w, u->name, &values);
    }
    if (!status) status = wavesmith_set(p->w, "by", ws_text_string(&by));
    ws_text_free(&by);
    return status;
}

static wavesmith_status bind_changes(prober *p) {
    ws_array *wavelets = &p->unknowns[p->count - 1].change,
             shape = ws_unknown_shape(ws_problem_of(p->w), wavesmith_get_report(p->w)->samples, WS_WAVELETS);
    if (!ws_array_create(wavelets, shape.rank, shape.shape, WS_FLOAT64, &(ws_error){0})) abort();
    for (size_t k = 0; k < ws_array_count(wavelets); k++) ws_array_set(wavelets, k, noise(k, 99));
    wavesmith_status status = WAVESMITH_OK;
    for (const unknown *u = p->unknowns; !status && u < p->unknowns + p->count; u++) {
        wavesmith_array change = lent(&u->change);
        if (u->on_grid || !p->without_wavelets) status = wavesmith_bind_change(p->w, u->name, &change);
    }
    return status;
}

/* <y, results>, and the size that such a sum has when it does not happen to cancel. */
static double weigh_results(prober *p, double *size) {
    double sum = 0, squares = 0;
    for (int r = 0; r < p->result_count; r++) {
        ws_array values = result_named(p, "", p->results[r]);
        size_t count = ws_array_count(&values);
        if (p->weights[r] == 0) p->weights[r] = 1 / fmax(ws_largest_size(&values), 1e-9);
        p->per_shot[r] = count / values.shape[0];
        for (size_t k = 0; k < count; k++) {
            double term = p->weights[r] * noise(k, r) * ws_array_get(&values, k);
            sum += term;
            squares += term * term;
        }
    }
    *size = fmax(sqrt(squares), fabs(sum));
    return sum;
}

static bool give_y(void *context, int shot, const wavesmith_loss_term *terms, int count, double *loss) {
    const prober *p = context;
    for (int r = 0; r < count; r++) {
        ws_array values = borrowed(&terms[r].values);
        for (size_t k = 0; k < ws_array_count(&values); k++) {
            terms[r].derivative[k] = p->weights[r] * noise((size_t)shot * p->per_shot[r] + k, r);
            *loss += terms[r].derivative[k] * ws_array_get(&values, k);
        }
    }
    return count == p->result_count && strcmp(terms[count - 1].name, p->results[count - 1]) == 0;
}

static double along_change(prober *p, const char *prefix, const unknown *u) {
    ws_array values = result_named(p, prefix, u->name);
    double sum = 0;
    for (size_t k = 0; k < ws_array_count(&values); k++)
        sum += ws_array_get(&values, k) * ws_array_get(&u->change, k);
    return sum;
}

static wavesmith_status run_moved(prober *p, double step, double *loss) {
    for (unknown *u = p->unknowns; u->on_grid; u++)
        for (size_t k = 0; k < ws_array_count(&u->now); k++)
            ws_array_set(&u->now, k, ws_array_get(&u->start, k) + step * ws_array_get(&u->change, k));
    wavesmith_status status = wavesmith_run(p->w);
    if (!status) *loss = weigh_results(p, &(double){0});
    return status;
}

static void describe_adjoint(const wavesmith *w, derivative_probe *probe) {
    const ws_program *program = ws_plan_of_derivatives(w->context->keys->derivatives)->compilation->program;
    probe->is_linear = program->has_linear_adjoint;
    for (const ws_variable *v = program->variables; v < program->variables + program->variable_count; v++)
        probe->scaled_fields += v->scaled_by >= 0 && !v->is_sum;
}

static wavesmith_status measure(prober *p, double step, derivative_probe *probe) {
    wavesmith_status status;
    double loss, size, on_grid = 0, on_grid_size = 0;
    if ((status = bind_unknowns(p)) || (status = run_moved(p, 0, &loss)) || (status = bind_changes(p)) ||
        (status = wavesmith_born(p->w)))
        return status;
    double forward = weigh_results(p, &size);
    if ((status = wavesmith_gradient(p->w, give_y, p))) return status;
    for (const unknown *u = p->unknowns; u->on_grid; u++) {
        double part = along_change(p, "gradient_", u);
        on_grid += part;
        on_grid_size += fabs(part);
    }
    double backward = on_grid, above, below;
    if (!p->without_wavelets) backward += along_change(p, "gradient_", &p->unknowns[p->count - 1]);
    *probe = (derivative_probe){.transpose = forward == backward ? 0 : fabs(forward - backward) / size};
    describe_adjoint(p->w, probe);
    if (step > 0) {
        if ((status = run_moved(p, step, &above)) || (status = run_moved(p, -step, &below))) return status;
        probe->differences = fabs((above - below) / (2 * step) - on_grid) / on_grid_size;
    } else {
        if ((status = wavesmith_hessian(p->w))) return status;
        for (const unknown *u = p->unknowns; u < p->unknowns + p->count - p->without_wavelets; u++)
            along_change(p, "hessian_", u);
    }
    probe->bits = p->bits;
    return WAVESMITH_OK;
}

/* <x, the results of wavesmith_vjp or of wavesmith_hvp> over the unknowns on the grid, after a run. */
static wavesmith_status pull_back(prober *p, bool second, double *product) {
    ws_array ys[MOST_RESULTS];
    wavesmith_array cotangents[MOST_RESULTS];
    for (int r = 0; r < p->result_count; r++) {
        ws_array like = result_named(p, "", p->results[r]);
        if (!ws_array_create(&ys[r], like.rank, like.shape, WS_FLOAT64, &(ws_error){0})) abort();
        for (size_t k = 0; k < ws_array_count(&like); k++)
            ws_array_set(&ys[r], k, p->weights[r] * noise(k, r));
        cotangents[r] = lent(&ys[r]);
    }
    wavesmith_status status = second ? wavesmith_hvp(p->w, p->results, cotangents, p->result_count)
                                     : wavesmith_vjp(p->w, 0, p->results, cotangents, p->result_count);
    *product = 0;
    for (const unknown *u = p->unknowns; !status && u->on_grid; u++)
        *product += along_change(p, "gradient_", u);
    for (int r = 0; r < p->result_count; r++) ws_array_free(&ys[r]);
    return status;
}

static wavesmith_status measure_second(prober *p, double step, derivative_probe *probe) {
    wavesmith_status status;
    double loss, size, second, first, above, below;
    if ((status = bind_unknowns(p)) || (status = run_moved(p, 0, &loss)) || (status = bind_changes(p)) ||
        (status = wavesmith_bind_change(p->w, "wavelets", NULL)) || (status = pull_back(p, true, &second)) ||
        (status = wavesmith_jvp(p->w)))
        return status;
    double forward = weigh_results(p, &size);
    if ((status = pull_back(p, false, &first)) || (status = run_moved(p, step, &loss)) ||
        (status = pull_back(p, false, &above)) || (status = run_moved(p, -step, &loss)) ||
        (status = pull_back(p, false, &below)))
        return status;
    *probe = (derivative_probe){fabs(forward - first) / size,
                                .differences = fabs((above - below) / (2 * step) / second - 1)};
    return WAVESMITH_OK;
}

static wavesmith_status with_prober(prober p, double step, derivative_probe *probe,
                                    wavesmith_status (*take)(prober *, double, derivative_probe *)) {
    wavesmith *w = p.w;
    if (!ws_problem_of(w)) return WAVESMITH_BAD_INPUT;
    ws_problem problem = *ws_problem_of(w);
    p.bits = WS_HASH_START;
    p.without_wavelets &= problem.equations->material_count > 0;
    list_unknowns(&p, &problem);
    wavesmith_status status = take(&p, step, probe);
    for (unknown *u = p.unknowns; u < p.unknowns + p.count; u++) {
        if (u->on_grid) wavesmith_bind(w, u->name, NULL);
        wavesmith_bind_change(w, u->name, NULL);
        ws_array_free(&u->start);
        ws_array_free(&u->now);
        ws_array_free(&u->change);
    }
    ws_arena_free(&p.arena);
    return status;
}

wavesmith_status probe_derivatives(wavesmith *w, double step, derivative_probe *probe) {
    return with_prober((prober){.w = w}, step, probe, measure);
}

wavesmith_status probe_derivatives_at_rest(wavesmith *w, bool by_wavelets, derivative_probe *probe) {
    return with_prober((prober){.w = w, .at_rest = true, .without_wavelets = !by_wavelets}, 0, probe,
                       measure);
}

wavesmith_status probe_second_derivatives(wavesmith *w, double step, derivative_probe *probe) {
    return with_prober((prober){.w = w}, step, probe, measure_second);
}

wavesmith_status load_random_linear_simulation(wavesmith *w, int seed, const char *precision) {
    return load_random_simulation(w, seed,
                                  (const char *[]){"precision", precision, "linear", "true", "only_traces",
                                                   "true", "method", "leapfrog", NULL});
}

void compare_gradients(int seed, const char *const *options, const char *backend, ws_text *faults) {
    derivative_probe probes[2] = {{0}};
    for (int k = 0; k < 2; k++) {
        wavesmith *w = wavesmith_create();
        if (set_options(w, options) || load_random_linear_simulation(w, seed, "float32") ||
            wavesmith_set(w, "every", seed % 4 ? "3" : "1") ||
            (k ? plan_at_random(w, backend, seed) : wavesmith_set(w, "backend", "reference")) ||
            probe_derivatives_at_rest(w, false, &probes[k]))
            ws_text_format(faults, "seed %d: %s\n", seed, wavesmith_message(w));
        else if (probes[k].bits != probes[0].bits)
            ws_text_format(faults, "seed %d: the derivatives on %s have other bits, under %s\n", seed,
                           backend, wavesmith_get_report(w)->schedule);
        wavesmith_destroy(w);
    }
}
