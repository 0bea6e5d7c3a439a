/* From equations to a discrete program. */
#ifndef WS_PASSES_H
#define WS_PASSES_H

#include "codegen/ir/program.h"

/* The shape of a problem: all that changes its program. Values do not. */
typedef struct {
    bool varies[WS_MAX_MATERIALS], differentiated[WS_MAX_MATERIALS];
    bool has_source[WS_MAX_FIELDS], has_initial[WS_MAX_FIELDS];
    bool is_left_out[WS_MAX_FIELDS]; /* of the initial values */
    /* The part of a field's source terms that depends on the materials, and WS_ZERO for none. It is WS_NONE
     * if they differ in that, or if their wavelets are differentiated. */
    ws_expr source_factors[WS_MAX_FIELDS];
    const ws_quantity *records, *views;
    const int *finals; /* fields */
    int record_count, view_count, final_count;
    bool has_adjoint, subsamples; /* the latter: only some steps may add to the gradient */
    bool has_segments;            /* the adjoint takes and gives the cotangents of states */
    bool has_shot_models;         /* each shot has coefficients of its own */
    bool has_first_layout;        /* that of the saved states of 0.1.0 */
    bool for_c_kernels;           /* and not for a GPU or the interpreter */
    bool in_parts;                /* steps may be taken on some rows at a time */
    /* Of the grid that this is a subdomain of, or NULL. Ranks exchange arrays, so all must store them alike.
     */
    const ws_program *whole;
    /* For reading, and not for an engine. Derivatives keep their units, dt and the spacings stay symbols,
     * simple factors stay in place, and there is no `code` and there are no maps. */
    bool plain;
} ws_compile_options;

ws_program *ws_compile(const ws_equations *equations, const ws_scheme *scheme,
                       const ws_compile_options *options, ws_error *error);
/* The same before hoisting and rounding: it can be printed, but not run. */
ws_program *ws_lower_only(const ws_equations *equations, const ws_scheme *scheme,
                          const ws_compile_options *options, ws_error *error);
/* A map that gives the factors' peaks, and a fault where any condition fails. */
void ws_add_check_map(ws_program *program, const ws_expr *factors, int factor_count,
                      const ws_expr *conditions, int condition_count);
/* A map that gives only a fault, where `differs` is not 0. */
void ws_add_contact_map(ws_program *program, ws_expr differs);
/* Fuses stages where that saves a GPU more than it costs. With `may_copy`, arrays that cover the box may get
 * a second copy for it. The program then needs a new layout. */
bool ws_fuse(ws_program *program, const ws_compile_options *options, bool may_copy, ws_error *error);
/* Whether a GPU's threads gain by walking along x in a stage, with register queues. A walk takes longer to
 * compile, so a generic kernel must gain more by it. */
bool ws_stage_walks(ws_program *program, const ws_stage *stage, bool is_generic);
void ws_program_free(ws_program *program);

/* An expression in the materials alone, as it is evaluated at `position`. */
ws_expr ws_lower_static(ws_program *program, const bool *varies, ws_expr e, ws_position position);
/* In the materials: 1 if a strong contrast lies between a node and the next along the axis, and else 0. */
ws_expr ws_lower_contact(ws_program *program, const ws_compile_options *options, int axis);

#endif
