/* For each order, the coarsest grid and then the longest step that meet an accuracy. Errors in space and time
 * often cancel, but only for one speed and direction, so each must meet it alone as well. */
#include "runtime/workbench/check/analysis.h"

/* Sources and receivers off the grid are not interpolated well below this, at the top of the band. */
static const double FEWEST_POINTS = 3;

typedef struct {
    const ws_analysis *analysis;
    ws_compilation *compilation; /* of the order being tried; only its symbol follows the spacing */
} trial;

static double two_digits_below(double value) {
    double exponent = floor(log10(value)) - 1, power = pow(10, fabs(exponent));
    return exponent < 0 ? floor(value * power + 1e-9) / power : floor(value / power + 1e-9) * power;
}

/* The axes keep their ratios. */
static void set_spacing(const trial *t, double coarsest) {
    const ws_program *own = t->analysis->compilation->program;
    for (int axis = 0; axis < WS_AXES; axis++)
        t->compilation->program->scheme.grid.spacing[axis] =
            coarsest * (own->scheme.grid.spacing[axis] / ws_coarsest_spacing(own));
}

static const ws_symbol *symbol_of(const trial *t) { return ws_symbol_of_waves(t->compilation); }

static double space_error(const trial *t, double spacing) {
    set_spacing(t, spacing);
    return ws_worst_pulse_error(t->analysis, symbol_of(t), (ws_time_step){.dt = t->analysis->report->dt})
        .space;
}

/* A plain step's error is the same for all waves of a frequency, so one pulse stands for them. */
static double time_error(const trial *t, double dt) {
    const ws_analysis *a = t->analysis;
    if (!ws_use_step(a, dt)) return NAN;
    return a->symbol->is_whole || ws_symbol_reads_dt(a->symbol)
               ? ws_worst_pulse_error(a, symbol_of(t), (ws_time_step){.dt = dt}).time
               : ws_pulse_error(symbol_of(t), a->pulses, (ws_time_step){.dt = dt}, a->duration).time;
}

/* The largest value up to `most` whose error is within the accuracy, or 0. */
static double largest_within(const trial *t, double (*error_of)(const trial *, double), double most) {
    enum { HALVINGS = 16, BISECTIONS = 6 };
    double good = most, bad = most;
    for (int k = 0; !(error_of(t, good) <= t->analysis->accuracy); k++) {
        if (k == HALVINGS) return 0;
        bad = good;
        good /= 2;
    }
    for (int k = 0; k < BISECTIONS && bad > good; k++) {
        double middle = sqrt(good * bad);
        *(error_of(t, middle) <= t->analysis->accuracy ? &good : &bad) = middle;
    }
    return two_digits_below(good);
}

static double step_for(const trial *t) {
    const ws_analysis *a = t->analysis;
    /* Contrasts, surfaces and the method in time change the limit by as much as they do now. */
    double share = ws_highest_frequency(a->symbol, a->coefficients[1]) /
                   ws_highest_frequency(symbol_of(t), a->coefficients[1]);
    double most = 0.9 * share * a->report->stable_dt, sample = a->compilation->problem->time.sample;
    return largest_within(t, time_error, sample > 0 ? fmin(most, sample) : most);
}

/* The grid covers the same metres, and the layers keep their cells. */
static void estimate_cost(const trial *t, ws_suggested_scheme *s) {
    const ws_compilation *own = t->analysis->compilation;
    const ws_grid *grid = &own->program->scheme.grid;
    s->cells = 1;
    for (int axis = 0; axis < WS_AXES; axis++) {
        const ws_extent *extent = &own->program->extents[axis];
        int layers = extent->wall[WS_HIGH] - extent->wall[WS_LOW] + 1 - grid->size[axis],
            ends = !extent->period;
        s->spacing[axis] = t->compilation->program->scheme.grid.spacing[axis];
        double nodes = ceil((grid->size[axis] - ends) * grid->spacing[axis] / s->spacing[axis] - 1e-9) + ends;
        s->size[axis] = (int)fmin(nodes, 2e9);
        s->cells *= nodes + layers;
    }
    s->steps = ceil(t->analysis->duration / s->dt - 1e-9);
    s->seconds = ws_estimate_seconds(t->analysis, ws_step_cost(t->compilation->program), s->cells, s->steps);
    s->bytes = t->analysis->bytes * s->cells / own->descriptor.cells;
}

static bool suggest(const trial *t, ws_suggested_scheme *s) {
    const ws_analysis *a = t->analysis;
    double shortest = a->worst[1].points_per_wavelength * ws_coarsest_spacing(a->program);
    double spacing = largest_within(t, space_error, shortest / FEWEST_POINTS);
    for (int tries = 0; spacing > 0 && tries < 40; tries++) {
        set_spacing(t, spacing);
        *s = (ws_suggested_scheme){.order = t->compilation->program->scheme.order, .dt = step_for(t)};
        if (!(s->dt > 0) || !ws_use_step(a, s->dt)) break;
        s->pulse_error = ws_worst_pulse_error(a, symbol_of(t), (ws_time_step){.dt = s->dt});
        estimate_cost(t, s);
        if (s->pulse_error.both <= a->accuracy && s->pulse_error.space <= a->accuracy) return true;
        spacing = two_digits_below(0.98 * spacing);
    }
    return false;
}

bool ws_suggest_schemes(ws_analysis *a, ws_error *error) {
    const ws_compilation *own = a->compilation;
    if (!a->pulse_count)
        return ws_input_error(
            error, own->problem->place, "%s",
            a->coefficients[0] && !(a->frequency > 0)
                ? "--accuracy needs a frequency, and there is no wavelet; add --frequency HZ"
                : "--accuracy needs linear Dt or Dtt equations with waves that travel; measure these "
                  "with wavesmith compare");
    ws_problem *problem = WS_NEW(&a->arena, ws_problem, 1);
    if (!problem) return ws_out_of_memory(error);
    *problem = *own->problem;
    /* A user's own weights are for one order, so the others take Taylor's. */
    for (int order = 2; order <= WS_MAX_ORDER; order += 2) {
        problem->scheme = own->problem->scheme;
        if (order != problem->scheme.order) problem->scheme.weights = (ws_weights){0};
        problem->scheme.order = order;
        trial t = {a, ws_compile_problem(problem, &(ws_settings){.backend = WS_CPU}, error)};
        if (!t.compilation && error->status != WS_BAD_INPUT) return false;
        ws_suggested_scheme *s = &a->suggestions[a->suggestion_count];
        if (t.compilation && symbol_of(&t) && suggest(&t, s)) {
            if (s->seconds < a->suggestions[a->cheapest].seconds) a->cheapest = a->suggestion_count;
            a->suggestion_count++;
        }
        ws_free_compilation(t.compilation);
    }
    if (!ws_use_step(a, a->report->dt)) return ws_out_of_memory(error);
    return a->suggestion_count > 0 ||
           ws_input_error(error, WS_NOWHERE,
                          "no order reaches an error of %g on any usable grid; ask for less", a->accuracy);
}
