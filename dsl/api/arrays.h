/* The arrays that a caller binds, in the host's memory or a GPU's. */
#ifndef WS_API_ARRAYS_H
#define WS_API_ARRAYS_H

#include "dsl/include/wavesmith.h"
#include "runtime/plan/plan.h"

/* The name that binds every source's wavelet. */
#define WS_BOUND_WAVELETS "wavelets"
/* Those that make a call run a segment, and give the state that it starts from. */
#define WS_BOUND_SEGMENT "segment"
#define WS_BOUND_STATE "state"

typedef struct ws_bound_array {
    struct ws_bound_array *next;
    ws_array values;
    bool on_gpu;
    ws_array copy;                /* of those, on the host */
    unsigned long long copied_in; /* which call; 0 for none */
    char name[];
} ws_bound_array;

ws_bound_array *ws_find_bound(const wavesmith *w, const char *name);
/* Lends its values where they lie. */
bool ws_lend_bound(wavesmith *w, const ws_bound_array *bound, ws_array *values, ws_error *error);
/* Lends its values in the host's memory. Those on a GPU are fetched once in a call. */
bool ws_read_bound(wavesmith *w, ws_bound_array *bound, ws_array *values, ws_error *error);
/* Has an array with the address of a caller's memory on a GPU say so, or refuses it. */
bool ws_place_on_gpu(wavesmith *w, ws_array *values, const char *what, ws_error *error);
void ws_free_bound(ws_bound_array *list);

#endif
