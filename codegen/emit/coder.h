/* Writes a stage's updates as statements on vectors. Targets differ only in how they read and store. */
#ifndef WS_CODER_H
#define WS_CODER_H

#include "codegen/emit/emit.h"
#include "codegen/emit/prune.h"
#include "codegen/ir/algebra.h"
#include "codegen/ir/layout.h"
#include "codegen/ir/regions.h"

typedef struct ws_coder ws_coder;
struct ws_coder {
    ws_program *program;
    const ws_layout *layout;
    ws_text *out;
    ws_arena arena;
    int indent;
    bool has_two_states;        /* as on a GPU, where a stream goes from one to the other */
    bool has_level_pointers;    /* NAME_cells, for each array that swaps with another */
    ws_sizes *sizes;            /* NULL if they are written as numbers */
    const char *index[WS_AXES]; /* the current cell's coordinates, as code */
    unsigned clamped; /* axes along which an address moves to a cell that exists, in place of a condition */
    ws_memo size_of_bound; /* places among the sizes */
    /* The code for a WS_LOAD, WS_PROFILE or WS_UNKNOWN. It may write declarations first. */
    const char *(*read)(ws_coder *coder, const ws_node *node);
    void (*store)(ws_coder *coder, const ws_update *update, const char *value);
    void *context;
};

ws_coder ws_open_coder(ws_program *program, const ws_layout *layout, ws_text *out);
bool ws_close_coder(ws_coder *coder, ws_error *error);

/* Takes out of the text up to `end` what the rest does not use. */
void ws_drop_unused(ws_coder *coder, size_t end, const ws_known_condition *conditions);

/* One line. A closing brace at its start, or an opening one at its end, changes the indent. */
void ws_put(ws_coder *coder, const char *format, ...) WS_PRINTF(2);
void ws_write_comment(ws_coder *coder, const char *words);
#define ws_code(coder, ...) ws_arena_format(&(coder)->arena, __VA_ARGS__)

/* A number that depends on the grid's size, as an int or a long. */
const char *ws_size_code(ws_coder *coder, int64_t value, bool is_long);

/* The elementary functions and the conversions of float16, if any stage uses them. */
void ws_write_math(ws_coder *coder);
void ws_write_weights(ws_coder *coder);
void ws_write_updates(ws_coder *coder, const ws_update *updates, int count);
typedef struct {
    const char *target;
    ws_expr code;
} ws_kept_value;
/* The same, and then assignments that share their work. */
void ws_write_statements(ws_coder *coder, const ws_update *updates, int count,
                         const ws_kept_value *assignments, int assignment_count);
/* The coordinate of a cell along an axis, so far from the current one. */
const char *ws_index_code(ws_coder *coder, int axis, int shift);

/* What the updates use. */
typedef struct {
    bool variables[WS_MAX_VARIABLES], blocks[WS_MAX_BLOCKS], uniforms[WS_MAX_UNIFORMS], profile_axes[WS_AXES];
} ws_needs;
void ws_add_needs(ws_coder *coder, const ws_update *updates, int count, ws_needs *needs);

/* A comment on the equations and the layout, the types, and a name for every offset and weight. */
void ws_write_declarations(ws_coder *coder, const char *schedule);
/* Those, and the scales of the fields that are stored in float16. */
void ws_write_uniforms(ws_coder *coder, const ws_needs *needs);
/* From a variable's stored values to what they mean, and back. Both differ only in float16. */
const char *ws_scaled_code(ws_coder *coder, int variable, const char *stored);
const char *ws_unscaled_code(ws_coder *coder, int variable, const char *value);
/* The offsets of swapped time levels, which depend on `odd`, at the start of a stage. */
void ws_write_time_levels(ws_coder *coder, const ws_needs *needs, ws_phase phase, int done);
/* A block's pointer to the current cell, counted from `pool`. */
const char *ws_block_address(ws_coder *coder, int block, const char *pool);
void ws_write_block_pointers(ws_coder *coder, const ws_needs *needs, ws_phase phase);
/* `pointer` to the variable's block, moved to the variable and by `offset` cells, which may be NULL. */
const char *ws_cell_address(ws_coder *coder, const char *pointer, int variable, const int32_t *offset);
/* For each variable, a macro such as vx_(+1, 0): the cells at that offset. Its body calls an accessor with
 * the address of their row and the offset along it. */
void ws_write_accessors(ws_coder *coder, const char *accessor, const char *of_float16);
const char *ws_accessor_code(ws_coder *coder, int variable, const int32_t *offset);
const char *ws_profile_address(ws_coder *coder, const ws_node *node);
/* A condition: the cell so far along the axis lies on those edges. */
const char *ws_on_edges_code(ws_coder *coder, int axis, unsigned edges, int shift);
const char *ws_block_name(const ws_coder *coder, int variable);
char ws_letter(const ws_coder *coder, int axis);

#endif
