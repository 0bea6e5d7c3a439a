/* Finite-difference and interpolation weights, computed for any order. */
#ifndef WS_WEIGHTS_H
#define WS_WEIGHTS_H

#include "codegen/ir/scheme.h"

enum { WS_MAX_RADIUS = WS_MAX_ORDER / 2, WS_MAX_SYSTEM = 32 };

/* The three families of ws_weights, and then this one. */
enum { WS_MIDPOINT = WS_WEIGHT_FAMILIES, WS_FAMILY_COUNT };

/* One weight for each pair of points around the result, nearest first, for a spacing of 1. */
typedef struct {
    int radius;
    double pair[WS_MAX_RADIUS];
} ws_pair_weights;

ws_pair_weights ws_taylor_weights(int family, int radius);
ws_pair_weights ws_scheme_weights(const ws_scheme *scheme, int family);
/* Of the staggered first derivative whose difference on two neighbouring cells is the second derivative. */
ws_pair_weights ws_flux_weights(const ws_scheme *scheme);

/* How far pair k lies from the result, in cells. */
static inline double ws_pair_distance(int family, int k) {
    return family == WS_STAGGERED || family == WS_MIDPOINT ? k + 0.5 : k + 1;
}

/* What the weights make of a wave of `k` radians a cell: near k for a first derivative, k * k for a second,
 * and 1 for interpolation. */
double ws_weights_response(int family, const ws_pair_weights *weights, double k);

/* A polynomial's value (0) or derivative (1, 2) at a place. */
typedef struct {
    double at;
    int derivative;
} ws_datum;

/* The weights that give `wanted` from the `known` data, exactly for polynomials of degree count - 1. */
void ws_polynomial_weights(const ws_datum *known, int count, ws_datum wanted, double *weights);

/* Solves n equations in place; column n is the right-hand side, and ends as the answer. */
void ws_solve_numeric(int n, int row_length, long double *rows);

#endif
