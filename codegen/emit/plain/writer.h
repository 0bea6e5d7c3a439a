/* What the parts of the plain source are written with. Each thing has one name in all of the file, so a
 * function's parameters, and what main declares, are simply the names that their code mentions. */
#ifndef WS_PLAIN_WRITER_H
#define WS_PLAIN_WRITER_H

#include "codegen/emit/plain/plain.h"
#include "codegen/emit/prune.h"
#include "codegen/ir/algebra.h"

typedef struct {
    const char *name, *arguments; /* the latter has $frame$ after each tape */
} ws_kernel;

typedef struct {
    ws_program *program;
    ws_graph *graph;
    const ws_plain_run *run;
    ws_arena arena;
    ws_text *out;
    int indent;
    bool in_double;                /* else literals and locals are `real` */
    int halo, locals;              /* the latter counts those without a name of their own in this function */
    unsigned families;             /* whose weights are named */
    WS_VECTOR(const char *) names; /* that are taken */
    const char *const *unknowns;   /* the code of each WS_UNKNOWN */
    const char *variables[WS_MAX_VARIABLES], *materials[WS_MAX_MATERIALS], *gradients[WS_MAX_MATERIALS];
    const char *uniforms[WS_MAX_UNIFORMS], *profiles[WS_MAX_PROFILES], *tables[WS_MAX_STENCILS];
    bool is_factor[WS_MAX_PROFILES]; /* so that it is 1 in the middle of its axis, and not 0 */
    ws_kernel kernels[WS_MAX_STAGES], coefficients, chain_rule; /* a name is NULL if there is none */
} ws_plain_writer;

#define ws_words(w, ...) ws_arena_format(&(w)->arena, __VA_ARGS__)

static inline char ws_letter_of(const ws_plain_writer *w, int axis) {
    return ws_axis_letter(w->program->equations->dimensions, axis);
}

/* The phase that steps forwards. */
static inline ws_phase ws_forward_phase(const ws_plain_writer *w) {
    return w->run->options->has_adjoint ? WS_TAPING : WS_STEP;
}

/* lines.c */
/* One statement, wrapped if it is long. Braces at its ends change the indent. */
void ws_put_line(ws_plain_writer *w, const char *format, ...) WS_PRINTF(2);
void ws_blank_line(ws_plain_writer *w);
void ws_comment(ws_plain_writer *w, const char *format, ...) WS_PRINTF(2);
/* `list`, the separator unless that is empty, and `item`. */
const char *ws_join(ws_plain_writer *w, const char *list, const char *separator, const char *item);
/* The pattern for each of some axes, with the axis's letter in place of each @. */
const char *ws_for_axes(ws_plain_writer *w, unsigned axes, const char *pattern, const char *separator);
/* The axes whose sizes AT() needs. */
unsigned ws_stride_axes(const ws_plain_writer *w);
enum { WS_ALL_AXES = 7 };
/* The text without its comments. */
const char *ws_code_in(ws_plain_writer *w, const ws_text *text);
/* Adds a text to the output, and frees it. */
void ws_move_text(ws_plain_writer *w, ws_text *text);

/* names.c */
/* As near to `wanted` as C, C++ and the names so far allow. */
const char *ws_new_name(ws_plain_writer *w, const char *wanted);
/* A user's text as a name in C, if it can be one. */
const char *ws_word_for(ws_plain_writer *w, const char *given, const char *otherwise);
void ws_name_everything(ws_plain_writer *w);

/* tidy.c: rewrites that make the program's expressions shorter to read, and keep their values. The first
 * gives each update its `code`. */
void ws_tidy_program(ws_plain_writer *w);
ws_expr ws_tidy(ws_plain_writer *w, ws_expr e);

/* stencils.c */
/* Finds the halo, and the weights and the tables that the stages need. */
void ws_survey_stencils(ws_plain_writer *w);
void ws_write_stencil_weights(ws_plain_writer *w);
/* Declares the value of a WS_STENCIL, and gives its name. */
const char *ws_write_stencil(ws_plain_writer *w, const ws_node *node);
ws_plain_data ws_stencil_table(ws_plain_writer *w, int index);
/* Such as "AT(x + 1, z)". */
const char *ws_cell_code(ws_plain_writer *w, const int32_t *offset);
/* A cell along an axis, counted from the nearer end. */
const char *ws_bound_code(ws_plain_writer *w, int axis, int cell);
/* A condition; "" if it always holds. */
const char *ws_edges_code(ws_plain_writer *w, int axis, unsigned edges);
const char *ws_range_code(ws_plain_writer *w, int axis, int first, int end);
const char *ws_both_code(ws_plain_writer *w, const char *a, const char *b);

/* statements.c */
typedef struct {
    const char *target; /* as code; it may be a declaration */
    ws_expr value;
    const char *condition; /* NULL or "" for none */
    ws_expr old, result;   /* what reads the target before and after; WS_NONE if nothing does */
    bool adds;
} ws_assignment;

/* A parallel assignment, with the locals that it needs. */
void ws_write_assignments(ws_plain_writer *w, const ws_assignment *assignments, int count);
const char *ws_literal(ws_plain_writer *w, double value);

/* kernels.c */
void ws_write_kernels(ws_plain_writer *w);
/* Opens loops over a box. What follows, up to ws_close_loops, is their body. */
void ws_open_loops(ws_plain_writer *w, ws_box box);
void ws_close_loops(ws_plain_writer *w);
ws_box ws_whole_box(const ws_plain_writer *w);
/* Writes a function around its body, which it frees. `written` may be NULL, and else has the variables that
 * are not const. */
ws_kernel ws_write_function(ws_plain_writer *w, const char *kind, const char *name, ws_text *body,
                            const bool *written);

/* linearity.c */
/* Whether the phase is linear in its arrays, so that it also keeps a state of 0. */
bool ws_is_linear_phase(ws_plain_writer *w, ws_phase phase);
bool ws_is_linear_value(ws_plain_writer *w, ws_expr e);
/* Whether the run needs the phase WS_INIT. */
bool ws_needs_start(ws_plain_writer *w);

/* coefficients.c: the functions from the materials to the coefficients, and back */
void ws_write_coefficient_functions(ws_plain_writer *w);
/* Such as "(x + 1/2, z)". */
const char *ws_position_words(ws_plain_writer *w, ws_position position);

/* main.c */
void ws_write_main(ws_plain_writer *w, ws_plain_data_list *data);

#endif
