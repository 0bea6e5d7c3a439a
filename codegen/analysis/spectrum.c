/* The frequencies of a symbol, as numbers. */
#include "codegen/analysis/eigenvalues.h"

#include <math.h>
#include <string.h>

typedef double complex square[WS_MAX_WAVE_FIELDS * WS_MAX_WAVE_FIELDS];

static double complex operator_gain(const ws_symbol *symbol, int axis, int family, double k, bool exact) {
    double spacing = symbol->program->scheme.grid.spacing[axis];
    double response = exact ? (family == WS_MIDPOINT ? 1
                               : family == WS_SECOND ? k * k
                                                     : k)
                            : ws_weights_response(family, &symbol->weights[family], k);
    if (family == WS_MIDPOINT) return response;
    return family == WS_SECOND ? -response / (spacing * spacing) : CMPLX(0, response / spacing);
}

/* Without the recovery of infinities that makes the operator slow. */
static double complex times(double complex a, double complex b) {
    return CMPLX(creal(a) * creal(b) - cimag(a) * cimag(b), creal(a) * cimag(b) + cimag(a) * creal(b));
}

static void square_corner(const double complex *a, int n, int rows, double scale, double complex *product) {
    for (int i = 0; i < rows; i++)
        for (int j = 0; j < rows; j++) {
            double complex sum = 0;
            for (int k = 0; k < n; k++) sum += times(a[i * n + k] * scale, a[k * n + j] * scale);
            product[i * rows + j] = sum;
        }
}

void ws_term_matrix(const ws_symbol *symbol, const double *coefficients, const double *k, bool exact,
                    double complex *matrix) {
    int n = symbol->size + symbol->inner;
    double complex gains[WS_AXES][WS_FAMILY_COUNT];
    bool known[WS_AXES][WS_FAMILY_COUNT] = {{0}};
    memset(matrix, 0, (size_t)(n * n) * sizeof *matrix);
    for (int t = 0; t < symbol->term_count; t++) {
        const ws_symbol_term *term = &symbol->terms[t];
        double complex value = coefficients[t];
        for (int axis = 0; axis < WS_AXES; axis++) {
            if (term->shift[axis]) value = times(value, cexp(CMPLX(0, k[axis] * term->shift[axis])));
            for (int family = 0; family < WS_FAMILY_COUNT; family++)
                for (int use = 0; use < term->applied[axis][family]; use++) {
                    if (!known[axis][family])
                        gains[axis][family] = operator_gain(symbol, axis, family, k[axis], exact);
                    known[axis][family] = true;
                    value = times(value, gains[axis][family]);
                }
        }
        matrix[term->target * n + term->source] += value;
    }
}

void ws_wave_matrix(const ws_symbol *symbol, const double *coefficients, const double *k, bool exact,
                    double complex *matrix) {
    square step;
    bool is_first_order = symbol->inner || symbol->is_whole;
    ws_term_matrix(symbol, coefficients, k, exact, step);
    if (is_first_order) square_corner(step, symbol->size + symbol->inner, symbol->size, 1, matrix);
    for (int at = 0; at < symbol->size * symbol->size; at++)
        matrix[at] = is_first_order ? -matrix[at] : -step[at];
}

static double norm_of(const double complex *matrix, int n) {
    double sum = 0;
    for (int at = 0; at < n * n; at++) sum += fabs(creal(matrix[at])) + fabs(cimag(matrix[at]));
    return sum;
}

/* The 2^k-th root of the norm of the 2^k-th power, by repeated squaring. That only falls, so it is given up
 * below `least`. */
static double spectral_radius(double complex *matrix, int n, double least) {
    square other;
    double complex *from = matrix, *to = other;
    double logarithm = 0, share = 1, too_low = least > 0 ? log(least) : -INFINITY;
    for (int round = 0; round < (n == 1 ? 1 : 24); round++) {
        double norm = n == 1 ? cabs(*from) : norm_of(from, n);
        if (!(norm > 0)) return 0;
        logarithm += share * log(norm);
        if (logarithm < too_low) break;
        share /= 2;
        square_corner(from, n, n, 1 / norm, to);
        double complex *swap = from;
        from = to;
        to = swap;
    }
    return exp(logarithm);
}

static double frequency_above(const ws_symbol *symbol, const double *coefficients, const double *k,
                              bool exact, double least) {
    square matrix;
    ws_wave_matrix(symbol, coefficients, k, exact, matrix);
    return sqrt(spectral_radius(matrix, symbol->size, least * least));
}

typedef struct {
    const ws_symbol *symbol;
    const double *coefficients;
    ws_wave_measure *measure;
    double k[WS_AXES], largest;
} search;

static bool try_wave(search *s, const double *k) {
    double value = s->measure(s->symbol, s->coefficients, k, s->largest);
    if (!(value > s->largest * (1 + 1e-9))) return false;
    s->largest = value;
    memcpy(s->k, k, sizeof s->k);
    return true;
}

double ws_search_waves(const ws_symbol *symbol, const double *coefficients, ws_wave_measure *measure) {
    enum { PARTS = 4 };
    int dimensions = symbol->program->equations->dimensions, x = dimensions > 1 ? PARTS : 0,
        y = dimensions > 2 ? PARTS : 0;
    search s = {.symbol = symbol, .coefficients = coefficients, .measure = measure};
    for (int i = -x; i <= x; i++)
        for (int j = -y; j <= y; j++)
            for (int l = 0; l <= PARTS; l++)
                try_wave(&s, (double[]){M_PI * i / PARTS, M_PI * j / PARTS, M_PI * l / PARTS});
    for (int halvings = 1; halvings <= 8;) {
        bool moved = false;
        for (int move = 0; move < 2 * WS_AXES; move++) {
            double k[WS_AXES] = {s.k[0], s.k[1], s.k[2]};
            k[move / 2] += ldexp(move % 2 ? M_PI / PARTS : -M_PI / PARTS, -halvings);
            if (ws_axis_used(dimensions, move / 2)) moved |= try_wave(&s, k);
        }
        halvings += !moved;
    }
    return s.largest;
}

static double discrete_frequency(const ws_symbol *symbol, const double *coefficients, const double *k,
                                 double least) {
    return frequency_above(symbol, coefficients, k, false, least);
}

double ws_highest_frequency(const ws_symbol *symbol, const double *coefficients) {
    return ws_search_waves(symbol, coefficients, discrete_frequency);
}

double ws_fastest_speed(const ws_symbol *symbol, const double *coefficients) {
    double speed = 0;
    for (int axis = 0; axis < WS_AXES; axis++) {
        if (!ws_axis_used(symbol->program->equations->dimensions, axis)) continue;
        double k[WS_AXES] = {0};
        k[axis] = 1;
        speed = fmax(speed, frequency_above(symbol, coefficients, k, true, 0) *
                                symbol->program->scheme.grid.spacing[axis]);
    }
    return speed;
}
