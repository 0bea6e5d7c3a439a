#ifndef WS_FRACTIONS_H
#define WS_FRACTIONS_H

#include "codegen/ir/weights.h"

typedef struct {
    char text[48];
    double value;
} ws_spelt_weight;

/* Pair k of a scheme's weights, or with k = -1 the middle weight of a second derivative. Taylor's are exact
 * fractions. Others are fractions if a small one gives their value, and else decimals. */
ws_spelt_weight ws_spell_weight(const ws_scheme *scheme, int family, int k);

/* "Taylor", "optimised" or "own". */
const char *ws_weights_origin(const ws_scheme *scheme, int family);

#endif
