/* Which fields drive which: leapfrog groups, mirror symmetry, and the fields that an output needs. */
#ifndef WS_COUPLING_H
#define WS_COUPLING_H

#include "codegen/ir/equations.h"

enum {
    WS_READ_HERE = 1,       /* on the cell itself */
    WS_READ_DERIVATIVE = 2, /* inside a derivative */
    WS_READ_NEARBY = 4,     /* at an offset, or interpolated */
    WS_READ_EVEN = 8,       /* shifted by 2 * axis: through an even number of first derivatives along it */
    WS_READ_ODD = 16,
};

typedef struct {
    int statement[WS_MAX_FIELDS];                       /* -1 for a field without an equation */
    unsigned short reads[WS_MAX_FIELDS][WS_MAX_FIELDS]; /* how the first field's equation reads the second */
    int first_read[WS_MAX_FIELDS];                      /* the first other field that it reads, or -1 */
    bool goes_first[WS_MAX_FIELDS]; /* is in the first of two groups that drive each other */
    bool fits_leapfrog;             /* whatever the method */
    /* On the tractions' side of the equations: where its derivatives meet a free side, they take it as 0. */
    bool is_weak[WS_MAX_FIELDS];
    bool odd[WS_AXES][WS_MAX_FIELDS]; /* changes sign in a no-flux mirror */
    bool symmetric[WS_AXES];          /* the equations agree with those signs */
} ws_coupling;

/* `graph` holds the equations' nodes. Refuses equations that cannot be stepped. */
bool ws_find_coupling(const ws_equations *equations, ws_graph *graph, ws_coupling *coupling, ws_error *error);

static inline bool ws_is_on_half_steps(const ws_equations *equations, const ws_coupling *coupling,
                                       int field) {
    return coupling->goes_first[field] && equations->method == WS_LEAPFROG;
}

/* In the fields, but for a term that reads none. */
bool ws_is_linear(ws_graph *graph, ws_expr e);

/* Adds to `needed` all that its fields depend on. */
void ws_close_needed(const ws_equations *equations, const ws_coupling *coupling, bool *needed);

#endif
