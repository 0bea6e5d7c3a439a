/* Equations as the user wrote them, for one number of dimensions. Plain data: whoever fills it owns it. */
#ifndef WS_EQUATIONS_H
#define WS_EQUATIONS_H

#include "codegen/ir/graph.h"
#include "codegen/support/arena.h"

enum { WS_MAX_FIELDS = 128, WS_MAX_MATERIALS = 128, WS_MAX_OBSERVABLES = 128, WS_MAX_CONDITIONS = 512 };
enum { WS_MAX_ORDER = 16, WS_MAX_OFFSET = 32 };

/* Bit `axis` is set where values lie half a cell further along that axis. */
typedef unsigned ws_position;

typedef enum { WS_FORM_DT, WS_FORM_DTT, WS_FORM_NEXT } ws_form;
typedef enum { WS_LEAPFROG, WS_RK4 } ws_time_method;

typedef struct {
    const char *name, *unit; /* a unit may be NULL, here and below */
    ws_position position;
    unsigned traction; /* bit `axis`: vanishes on a free side normal to that axis */
    bool is_rate; /* has no equation, but holds the change of field `rate_of` over the last step, over dt */
    int rate_of;
    ws_place place;
} ws_field;

typedef struct {
    const char *name, *unit;
    ws_place place;
} ws_material;

/* At most one a field. A field with none keeps its initial value. */
typedef struct {
    int field;
    ws_expr right;
    ws_place place;
} ws_statement;

typedef struct {
    const char *name, *unit;
    ws_expr value;
    ws_place place;
    /* One that is recorded along the receivers' directions has components: as many observables, from so many
     * places further on. Its own value is then the first one's. */
    int component_count, to_components;
    int powers[WS_AXES]; /* of a component: how often the direction along each axis multiplies it */
} ws_observable;

/* What the materials must satisfy on every node. The report adds the first bad cell and its values. */
typedef struct {
    ws_expr holds;
    const char *complaint;
    bool only_warns;
    ws_place place;
} ws_condition;

/* Between nodes, the mean of a material or a harmonic() is multiplied by another material, which holds what
 * the model is known to do there. */
typedef struct {
    ws_expr of;
    ws_position position;
    int material;
} ws_correction;

typedef struct {
    int dimensions;
    ws_form form;
    ws_time_method method; /* only Dt equations have a choice */
    bool linearised;       /* holds each field and its tangent, and is stable wherever the fields alone are */
    ws_graph graph;
    int field_count, material_count, statement_count, observable_count, condition_count;
    ws_field fields[WS_MAX_FIELDS];
    ws_material materials[WS_MAX_MATERIALS];
    ws_statement statements[WS_MAX_FIELDS]; /* in the script's order */
    ws_observable observables[WS_MAX_OBSERVABLES];
    ws_condition conditions[WS_MAX_CONDITIONS];
    int correction_count;
    ws_correction corrections[WS_MAX_MATERIALS];
} ws_equations;

/* Gives each field NAME with a Dtt equation a field NAME_rate, by which a run can start in motion and be
 * continued. It comes last, when the equations are complete. */
void ws_add_rate_fields(ws_equations *equations, ws_arena *arena);
/* -1 if the field has none. */
int ws_rate_field(const ws_equations *equations, int field);

bool ws_reads_coordinates(const ws_equations *equations);

/* Something that can be written out: a field or an observable. */
typedef struct {
    bool is_observable;
    int index;
} ws_quantity;

static inline int ws_component_count(const ws_equations *equations, ws_quantity quantity) {
    return quantity.is_observable ? equations->observables[quantity.index].component_count : 0;
}

/* A quantity with no components is its own only one. */
static inline ws_quantity ws_component_of(const ws_equations *equations, ws_quantity quantity, int k) {
    if (ws_component_count(equations, quantity))
        quantity.index += equations->observables[quantity.index].to_components + k;
    return quantity;
}

static inline const char *ws_quantity_name(const ws_equations *equations, ws_quantity quantity) {
    return quantity.is_observable ? equations->observables[quantity.index].name
                                  : equations->fields[quantity.index].name;
}

static inline const char *ws_quantity_unit(const ws_equations *equations, ws_quantity quantity) {
    return quantity.is_observable ? equations->observables[quantity.index].unit
                                  : equations->fields[quantity.index].unit;
}

#endif
