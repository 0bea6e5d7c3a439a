#include "codegen/ir/weights.h"

#include <math.h>

ws_pair_weights ws_taylor_weights(int family, int radius) {
    ws_pair_weights weights = {.radius = radius};
    for (int k = 0; k < radius; k++) {
        /* Each pair is an estimate whose error is a series in distance squared: extrapolate that to 0. */
        long double own = ws_pair_distance(family, k), share = 1;
        for (int j = 0; j < radius; j++) {
            long double other = ws_pair_distance(family, j);
            if (j != k) share *= other * other / (other * other - own * own);
        }
        weights.pair[k] = (double)(share / (family == WS_MIDPOINT ? 2
                                            : family == WS_SECOND ? own * own
                                                                  : 2 * own));
    }
    return weights;
}

static double pair_response(int family, int pair, double k) {
    double phase = k * ws_pair_distance(family, pair);
    if (family == WS_MIDPOINT) return 2 * cos(phase);
    return family == WS_SECOND ? 4 * sin(phase / 2) * sin(phase / 2) : 2 * sin(phase);
}

double ws_weights_response(int family, const ws_pair_weights *weights, double k) {
    double sum = 0;
    for (int pair = 0; pair < weights->radius; pair++)
        sum += weights->pair[pair] * pair_response(family, pair, k);
    return sum;
}

/* Least squares on the relative error up to wavenumber `band`. The first weight makes up for changes to the
 * others, so that long waves stay exact. */
static void fit_band(int family, double band, ws_pair_weights *weights) {
    enum { SAMPLES = 200 };
    int n = weights->radius - 1, power = family == WS_SECOND ? 2 : 1;
    long double system[WS_MAX_SYSTEM][WS_MAX_SYSTEM + 1] = {{0}};
    double leverage[WS_MAX_RADIUS];
    for (int j = 0; j < n; j++)
        leverage[j] = pow(ws_pair_distance(family, j + 1) / ws_pair_distance(family, 0), power);
    for (int s = 1; s <= SAMPLES; s++) {
        double k = band * s / SAMPLES, exact = pow(k, power);
        long double row[WS_MAX_RADIUS + 1];
        for (int j = 0; j < n; j++)
            row[j] = (pair_response(family, j + 1, k) - leverage[j] * pair_response(family, 0, k)) / exact;
        row[n] = 1 - ws_weights_response(family, weights, k) / exact;
        for (int i = 0; i < n; i++)
            for (int j = 0; j <= n; j++) system[i][j] += row[i] * row[j];
    }
    /* A narrow band leaves high orders undetermined; they then stay near Taylor's. */
    for (int i = 0; i < n; i++) system[i][i] *= 1 + 1e-15L;
    ws_solve_numeric(n, WS_MAX_SYSTEM + 1, (long double *)system);
    for (int j = 0; j < n; j++) {
        weights->pair[j + 1] += (double)system[j][n];
        weights->pair[0] -= leverage[j] * (double)system[j][n];
    }
}

ws_pair_weights ws_scheme_weights(const ws_scheme *scheme, int family) {
    ws_pair_weights weights = ws_taylor_weights(family, scheme->order / 2);
    if (family == WS_MIDPOINT) return weights;
    const double *given = scheme->weights.given[family];
    if (given[0] != 0)
        for (int k = 0; k < weights.radius; k++) weights.pair[k] = given[k];
    else if (scheme->weights.points_per_wavelength > 0)
        fit_band(family, 2 * M_PI / scheme->weights.points_per_wavelength, &weights);
    return weights;
}

ws_pair_weights ws_flux_weights(const ws_scheme *scheme) {
    ws_pair_weights weights = ws_scheme_weights(scheme, WS_SECOND);
    for (int k = weights.radius - 1; k > 0; k--) weights.pair[k - 1] += weights.pair[k];
    return weights;
}

static long double monomial(int power, ws_datum datum, double centre) {
    long double value = 1;
    for (int k = 0; k < datum.derivative; k++) value *= power - k;
    for (int k = datum.derivative; k < power; k++) value *= datum.at - centre;
    return value;
}

void ws_polynomial_weights(const ws_datum *known, int count, ws_datum wanted, double *weights) {
    long double system[WS_MAX_SYSTEM][WS_MAX_SYSTEM + 1];
    for (int power = 0; power < count; power++) {
        for (int k = 0; k < count; k++) system[power][k] = monomial(power, known[k], wanted.at);
        system[power][count] = monomial(power, wanted, wanted.at);
    }
    ws_solve_numeric(count, WS_MAX_SYSTEM + 1, (long double *)system);
    for (int k = 0; k < count; k++)
        weights[k] = fabsl(system[k][count]) < 1e-15L ? 0 : (double)system[k][count];
}

void ws_solve_numeric(int n, int row_length, long double *rows) {
    long double(*system)[row_length] = (void *)rows;
    for (int p = 0; p < n; p++) {
        int best = p;
        for (int i = p + 1; i < n; i++)
            if (fabsl(system[i][p]) > fabsl(system[best][p])) best = i;
        long double pivot = system[best][p];
        for (int j = p; j <= n; j++) {
            long double value = system[best][j];
            system[best][j] = system[p][j];
            system[p][j] = value / pivot;
        }
        for (int i = 0; i < n; i++)
            for (int j = n; i != p && j >= p; j--) system[i][j] -= system[i][p] * system[p][j];
    }
}
