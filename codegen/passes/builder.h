/* What the passes that build a program share. After a fault they run on harmlessly; ws_compile reports it. */
#ifndef WS_BUILDER_H
#define WS_BUILDER_H

#include "codegen/ir/staggering.h"
#include "codegen/passes/passes.h"

#define WS_DYNAMIC                                                                                           \
    (WS_BIT(WS_LOAD) | WS_BIT(WS_STENCIL) | WS_BIT(WS_PROFILE) | WS_BIT(WS_UNKNOWN) | WS_BIT(WS_EDGE) |      \
     WS_BIT(WS_WITHIN) | WS_BIT(WS_NAMED) | WS_BIT(WS_UNIFORM))

/* The ranges of WS_UNKNOWN's index while a program is built. */
enum { WS_SOURCE_OF = 0, WS_NEW_VALUE_OF = WS_MAX_FIELDS, WS_NORMAL_DERIVATIVE = 2 * WS_MAX_FIELDS };

/* A derivative across a free side, whose value on that side is settled once all equations are lowered. */
typedef struct {
    int variable, axis;
} ws_normal;

typedef struct {
    ws_update update;
    bool early; /* others read its new value, so it needs a stage before theirs */
} ws_pending;

/* The updates that are lowered together: a leapfrog group, a Next statement, or the work behind some outputs.
 */
typedef struct {
    const char *name;
    bool stepping;    /* layers and surface conditions apply */
    bool is_output;   /* derivatives assume nothing on free sides */
    bool is_recorded; /* an output that receivers read */
    bool solving[WS_MAX_FIELDS];
    ws_memo lowered, stored;
    int pending_count, normal_count;
    ws_pending pending[WS_MAX_VARIABLES];
    ws_normal normals[WS_MAX_FIELDS];
} ws_substep;

enum { WS_RK_STAGES = 4 };

/* The state of a Runge-Kutta step while it is built. */
typedef struct {
    int stage;
    /* For each state variable, the temporaries that stages 1 to 3 read in its place; 0 before there is one.
     */
    short values[WS_MAX_VARIABLES][WS_RK_STAGES];
    /* The layers' memory variables, which each stage meets in the same order. */
    int memories[WS_MAX_VARIABLES], memory_count;
} ws_runge_kutta;

typedef struct {
    ws_program *program;
    ws_graph *graph;
    const ws_equations *equations;
    const ws_compile_options *options;
    ws_staggering staggering;
    ws_closure closures[WS_MAX_FIELDS][WS_AXES][2];
    ws_substep substep;
    ws_runge_kutta runge_kutta;
    int losses[WS_MAX_FIELDS][WS_AXES]; /* in supergrid layers: the variable, or 0 before there is one */
    int moved_nodes;
    ws_memory_owner stretched; /* the derivative that is being lowered */
    const char *subject;       /* names the temporaries of what is being lowered */
    ws_place place;
    ws_error *error;
    bool failed;
} ws_builder;

/* builder.c */
#define ws_build_error(builder, place, ...)                                                                  \
    ((builder)->failed = (builder)->failed || !ws_input_error((builder)->error, place, __VA_ARGS__))
/* The next free index of a table; at its limit the build fails and the last is given again. */
int ws_next_index(ws_builder *builder, int *count, int limit, const char *what);
int ws_add_variable(ws_builder *builder, const char *stem, const char *suffix, ws_role role,
                    ws_position position);
int ws_add_profile(ws_builder *builder, ws_profile profile);
ws_expr ws_profile_value(ws_builder *builder, int profile);
/* The profile of that name, with `values` by ws_edge_row if it is new. */
ws_expr ws_given_profile(ws_builder *builder, const char *stem, int axis, bool half, const double *values);
ws_expr ws_named(ws_builder *builder, const char *stem, const char *suffix, ws_expr value);
ws_expr ws_on_edges(ws_builder *builder, int axis, unsigned edges, ws_expr there, ws_expr elsewhere);
ws_expr ws_within(ws_builder *builder, int axis, int first, int end, ws_expr there, ws_expr elsewhere);
/* `sides` has bit WS_LOW or WS_HIGH set; a short axis is all one edge. */
unsigned ws_edges_of(const ws_extent *extent, unsigned sides);
unsigned ws_sides_of_kind(const ws_program *program, int axis, ws_side_kind kind);
void ws_begin_substep(ws_builder *builder, const char *name, bool stepping);
ws_update *ws_add_update(ws_builder *builder, int variable, ws_expr value, bool early);
/* Turns the pending updates into stages. */
void ws_end_substep(ws_builder *builder, double source_time);

/* domain.c */
void ws_plan_domain(ws_builder *builder);
ws_expr ws_inside_walls(ws_builder *builder, ws_expr value, ws_position position);
/* `value` is a velocity's derivative. Where a fixed side holds the stress that it strains, it must not feed
 * the other stresses, since nothing would give that work back. */
ws_expr ws_drop_held_strain(ws_builder *builder, ws_expr value, int velocity, int along,
                            ws_position position);
/* `value`, except where the sides fix the variable or it does not exist. */
ws_expr ws_apply_sides(ws_builder *builder, int variable, ws_expr value);

/* stencils.c */
/* Receivers read arrays with a plan's weights, so what they record is lowered as a plan lowers it. */
static inline bool ws_keeps_units(const ws_builder *builder) {
    return builder->options->plain && !builder->substep.is_recorded;
}
/* By what ws_apply_stencil's result is larger than it says: in a plain program the family's first weight over
 * a power of the spacing, and else 1. */
ws_expr ws_stencil_scale(ws_builder *builder, int axis, int family);
/* The operator of a family on a variable, divided by the family's first weight. */
ws_expr ws_apply_stencil(ws_builder *builder, int variable, int axis, int family);
/* The same with other weights, and with no closure but images. */
ws_expr ws_apply_pairs(ws_builder *builder, int variable, int axis, int family,
                       const ws_pair_weights *weights);
bool ws_allocate_rows(ws_builder *builder, ws_stencil *stencil);
ws_expr ws_read_shifted(ws_builder *builder, int variable, const int32_t *offset);
ws_expr ws_expand_stencil(ws_builder *builder, ws_expr e);
ws_expr ws_stencil_node(ws_builder *builder, int variable, const ws_stencil *stencil);

/* lower.c */
ws_expr ws_lower(ws_builder *builder, ws_expr e, ws_position position);
ws_expr ws_shift_static(ws_builder *builder, ws_expr e, const int32_t *offset);
/* A variable that holds a lowered expression. */
int ws_store(ws_builder *builder, ws_expr value, ws_position position);

/* held_values.c */
/* What an operator's operand is on the two sides of an axis, where they hold its fields; else WS_ZERO. */
typedef struct {
    ws_expr value[2];
} ws_held_operand;
ws_held_operand ws_operand_on_sides(ws_builder *builder, ws_expr operand, ws_position position, int axis);
/* Adds to `value` what the stencil `applied` misses of them. */
ws_expr ws_add_held_values(ws_builder *builder, ws_expr value, ws_expr applied, ws_held_operand held);
/* `value` is a field's neighbour, which beyond a side is what the side holds. */
ws_expr ws_hold_neighbour(ws_builder *builder, const ws_node *read, ws_expr value);

/* contacts.c */
/* In the materials: 1 if a contact lies between a node and the next along the axis, and else 0. */
ws_expr ws_contact_after_node(ws_builder *builder, int axis);
/* In the materials: 0 on the nodes of a fluid or a vacuum, where some kind of wave is missing, and else 1. */
ws_expr ws_carries_all_waves(ws_builder *builder);
/* `wide` is the variable's staggered derivative, from ws_apply_stencil. */
ws_expr ws_narrow_at_contacts(ws_builder *builder, ws_expr wide, int variable, int axis,
                              ws_held_operand held);

/* supergrid.c */
unsigned ws_supergrid_edges(const ws_builder *builder, int axis);
/* The factor of derivatives along the axis, at a place in cells. */
double ws_supergrid_slowing(const ws_program *program, int axis, double at);
ws_expr ws_slowing_profile(ws_builder *builder, int axis, bool half);
/* Adds to the substep the updates that ws_dissipate reads. */
void ws_prepare_dissipation(ws_builder *builder);
ws_expr ws_dissipate(ws_builder *builder, int field, ws_expr value);

/* layers.c */
ws_expr ws_layer_profile(ws_builder *builder, ws_profile_kind kind, int axis, bool half);
/* A derivative of the variable, as it is in absorbing layers. */
ws_expr ws_absorb(ws_builder *builder, ws_expr derivative, int variable, int axis, ws_position position);
ws_expr ws_absorb_second(ws_builder *builder, ws_expr derivative, int variable, int axis);
ws_expr ws_sponge(ws_builder *builder, ws_expr value, ws_position position);

/* surface.c */
ws_expr ws_normal_derivative(ws_builder *builder, int variable, int axis);
/* `values` has each solved field's new value, before ws_apply_sides. */
void ws_close_surfaces(ws_builder *builder, const ws_expr *values);

/* step.c */
void ws_build_start(ws_builder *builder);
void ws_build_step(ws_builder *builder);
/* A Dtt field's value a step before. */
ws_expr ws_previous_level(ws_builder *builder, int variable);
/* The right-hand side of a field's equation, with its source. */
ws_expr ws_driven_right_side(ws_builder *builder, int field);
/* Ends a substep that gives `fields` the new `values`, which are as yet untouched by the sides. */
void ws_finish_fields(ws_builder *builder, const int *fields, const ws_expr *values, int count,
                      double source_time);

/* runge_kutta.c */
void ws_build_runge_kutta(ws_builder *builder, const int *fields, int count);
/* The variable that holds a state's value for the stage that is being built. */
int ws_stage_input(const ws_builder *builder, int variable);
/* Adds the stage's update of a layer's memory, which changes by `change` in a step. */
void ws_advance_memory(ws_builder *builder, int variable, ws_expr change);

/* outputs.c */
ws_output *ws_build_outputs(ws_builder *builder, const ws_quantity *quantities, int count, bool whole_grid);

/* hoist.c */
void ws_hoist(ws_builder *builder);

/* long_factors.c: for a plain program, in place of ws_hoist */
void ws_hoist_long_factors(ws_builder *builder);

/* adjoint/ */
void ws_build_adjoint(ws_builder *builder);

/* storage.c */
void ws_store_in_float16(ws_builder *builder);

/* maps.c */
void ws_build_maps(ws_builder *builder);

/* rounding.c */
void ws_fix_roundings(ws_builder *builder);

/* second_copies.c. The caller of the first makes the variable's update swap. */
void ws_add_second_copy(ws_builder *builder, int variable);
void ws_shorten_adjoint_lags(ws_builder *builder);

/* fusion.c: after the roundings are fixed, which it keeps */
void ws_fuse_stages(ws_builder *builder, bool may_copy);

#endif
