#include "codegen/analysis/runge_kutta.h"

#include "codegen/analysis/eigenvalues.h"
#include "codegen/analysis/phase.h"

#include <math.h>
#include <string.h>

double complex ws_runge_kutta_factor(double complex z) {
    return 1 + z * (1 + z / 2 * (1 + z / 3 * (1 + z / 4)));
}

/* The largest that a function gets on the eigenvalues of one plane wave. */
static double largest_of(const ws_symbol *symbol, const double *coefficients, const double *k,
                         double (*of)(double complex)) {
    double complex matrix[WS_MAX_WAVE_FIELDS * WS_MAX_WAVE_FIELDS];
    double largest = 0;
    ws_term_matrix(symbol, coefficients, k, false, matrix);
    ws_triangularise(matrix, symbol->size);
    for (int j = 0; j < symbol->size; j++) largest = fmax(largest, of(matrix[j * (symbol->size + 1)]));
    return largest;
}

/* In the left half plane, the edge of the stable region lies between 2.6 and 3 from the origin. A mode that
 * the equations amplify counts as one that they damp as fast. */
static double steps_needed(double complex eigenvalue) {
    double size = cabs(eigenvalue), inside = 2.6, outside = 3;
    double complex direction = CMPLX(-fabs(creal(eigenvalue)), cimag(eigenvalue)) / size;
    for (int halving = 0; size > 0 && halving < 32; halving++) {
        double middle = (inside + outside) / 2;
        double complex factor = ws_runge_kutta_factor(middle * direction);
        *(creal(factor * conj(factor)) <= 1 ? &inside : &outside) = middle;
    }
    return size / inside;
}

static double decay(double complex eigenvalue) { return -creal(eigenvalue); }
static double growth(double complex eigenvalue) { return creal(eigenvalue); }
static double frequency(double complex eigenvalue) { return fabs(cimag(eigenvalue)); }

static double steps_of_wave(const ws_symbol *symbol, const double *coefficients, const double *k,
                            double least) {
    (void)least;
    return largest_of(symbol, coefficients, k, steps_needed);
}

static double decay_of_wave(const ws_symbol *symbol, const double *coefficients, const double *k,
                            double least) {
    (void)least;
    return largest_of(symbol, coefficients, k, decay);
}

ws_runge_kutta_limits ws_limit_runge_kutta(const ws_symbol *symbol, const double *coefficients) {
    /* In radians a cell: every stencil resolves it, and it is short enough for derivatives to dominate. */
    const double wavenumber = 0.5;
    ws_runge_kutta_limits limits = {ws_search_waves(symbol, coefficients, steps_of_wave),
                                    ws_search_waves(symbol, coefficients, decay_of_wave), 0};
    for (int axis = 0; axis < WS_AXES; axis++) {
        double k[WS_AXES] = {0};
        k[axis] = wavenumber;
        if (ws_axis_used(symbol->program->equations->dimensions, axis))
            limits.speed = fmax(limits.speed, largest_of(symbol, coefficients, k, frequency) *
                                                  symbol->program->scheme.grid.spacing[axis] / wavenumber);
    }
    return limits;
}

/* A medium that amplifies does so at a rate that levels off in short waves. */
double ws_find_ill_posed_system(const ws_symbol *symbol, const double *coefficients,
                                double direction[WS_AXES]) {
    double directions[WS_MAX_DIRECTIONS][WS_AXES], worst = 0;
    for (int n = ws_list_directions(symbol->program->equations->dimensions, directions); n--;) {
        double k[WS_AXES], longer[WS_AXES];
        for (int axis = 0; axis < WS_AXES; axis++)
            longer[axis] = (k[axis] = M_PI / 2 * directions[n][axis]) / 4;
        double rate = largest_of(symbol, coefficients, k, growth);
        if (!(rate > 1e-3 * largest_of(symbol, coefficients, k, cabs)) || rate < worst * (1 - 1e-9) ||
            rate < 2 * largest_of(symbol, coefficients, longer, growth))
            continue;
        memcpy(direction, directions[n], sizeof directions[n]);
        worst = rate;
    }
    return worst;
}

/* The trace of the square of the terms' sizes, which does not depend on the fields' units. */
ws_expr ws_within_group_score(ws_program *program, const ws_symbol *symbol) {
    ws_graph *g = &program->graph;
    ws_expr sizes[WS_MAX_WAVE_FIELDS][WS_MAX_WAVE_FIELDS] = {{0}}, trace = WS_ZERO;
    for (const ws_symbol_term *t = symbol->terms; t < symbol->terms + symbol->term_count; t++) {
        double gain = t->is_within_group;
        for (int axis = 0; axis < WS_AXES; axis++) {
            const signed char *applied = t->applied[axis];
            gain *= pow(2 / program->scheme.grid.spacing[axis],
                        applied[WS_STAGGERED] + applied[WS_CENTRED] + 2 * applied[WS_SECOND]);
        }
        ws_expr *size = &sizes[t->target][t->source];
        *size = ws_add(g, *size, ws_mul(g, ws_constant(g, gain), ws_unary(g, WS_ABS, t->coefficient)));
    }
    for (int i = 0; i < symbol->size; i++)
        for (int j = 0; j < symbol->size; j++) trace = ws_add(g, trace, ws_mul(g, sizes[i][j], sizes[j][i]));
    return trace;
}
