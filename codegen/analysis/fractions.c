#include "codegen/analysis/fractions.h"

#include "codegen/support/text.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    long long top, bottom;
} fraction;

static fraction reduced(long long top, long long bottom) {
    long long a = llabs(top), b = llabs(bottom);
    while (b) {
        long long rest = a % b;
        a = b;
        b = rest;
    }
    if (bottom < 0) a = -a;
    return a ? (fraction){top / a, bottom / a} : (fraction){0, 1};
}

/* As ws_taylor_weights, in whole numbers of half cells. At order 16 no part passes 2^50. */
static fraction taylor_fraction(int family, int radius, int k) {
    long long own = llround(2 * ws_pair_distance(family, k));
    fraction f = family == WS_MIDPOINT ? (fraction){1, 2}
                 : family == WS_SECOND ? reduced(4, own * own)
                                       : (fraction){1, own};
    for (int j = 0; j < radius; j++) {
        long long other = llround(2 * ws_pair_distance(family, j));
        if (j != k) f = reduced(f.top * other * other, f.bottom * (other * other - own * own));
    }
    return f;
}

/* With a bottom of 0 if there is none. */
static fraction small_fraction(double value) {
    enum { LARGEST_BOTTOM = 1000000 };
    for (long long bottom = 1; bottom <= LARGEST_BOTTOM && fabs(value) < 1e6; bottom++) {
        double top = round(value * (double)bottom);
        if (fabs(top / (double)bottom - value) <= 1e-15 * fabs(value))
            return (fraction){(long long)top, bottom};
    }
    return (fraction){0, 0};
}

const char *ws_weights_origin(const ws_scheme *scheme, int family) {
    if (family == WS_MIDPOINT) return "Taylor";
    if (scheme->weights.given[family][0] != 0) return "own";
    return scheme->weights.points_per_wavelength > 0 && scheme->order > 2 ? "optimised" : "Taylor";
}

ws_spelt_weight ws_spell_weight(const ws_scheme *scheme, int family, int k) {
    ws_pair_weights weights = ws_scheme_weights(scheme, family);
    ws_spelt_weight spelt = {.value = k < 0 ? 0 : weights.pair[k]};
    for (int j = 0; k < 0 && j < weights.radius; j++) spelt.value -= 2 * weights.pair[j];
    bool taylor = k >= 0 && strcmp(ws_weights_origin(scheme, family), "Taylor") == 0;
    fraction f = taylor ? taylor_fraction(family, weights.radius, k) : small_fraction(spelt.value);
    if (f.bottom > 1)
        snprintf(spelt.text, sizeof spelt.text, "%lld/%lld", f.top, f.bottom);
    else
        snprintf(spelt.text, sizeof spelt.text, "%s",
                 ws_number(f.bottom ? (double)f.top : spelt.value, false).text);
    return spelt;
}
