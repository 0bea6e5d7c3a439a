/* The parts of generated code that follow from the layout. */
#include "codegen/analysis/cost.h"
#include "codegen/analysis/fractions.h"
#include "codegen/emit/coder.h"
#include "codegen/ir/dump.h"
#include "codegen/ir/print.h"
#include "codegen/ir/regions.h"

#include <stdlib.h>

static bool is_used(const ws_coder *coder, int axis) {
    return ws_axis_used(coder->program->equations->dimensions, axis);
}

const char *ws_block_name(const ws_coder *coder, int variable) {
    return coder->layout->blocks[coder->layout->storage[variable].block].name;
}

static void need_variable(const ws_coder *coder, int variable, ws_needs *needs) {
    needs->variables[variable] = needs->blocks[coder->layout->storage[variable].block] = true;
}

void ws_add_needs(ws_coder *coder, const ws_update *updates, int count, ws_needs *needs) {
    int nodes = 0;
    ws_expr *order = count ? ws_order_of_updates(&coder->program->graph, updates, count, &nodes) : NULL;
    for (int n = 0; n < nodes; n++) {
        const ws_node *node = &coder->program->graph.nodes[order[n]];
        if (node->op == WS_LOAD) need_variable(coder, node->index, needs);
        if (node->op == WS_UNIFORM) needs->uniforms[node->index] = true;
        if (node->op == WS_PROFILE) needs->profile_axes[node->axis] = true;
    }
    free(order);
    for (int k = 0; k < count; k++) need_variable(coder, ws_target_of(coder->program, &updates[k]), needs);
}

static void write_definition(ws_coder *coder, const char *name, ws_expr definition) {
    if (coder->sizes) return; /* it has the spacing in it */
    ws_text words = {0};
    ws_text_format(&words, "%s = ", name);
    ws_print_expression(&words, coder->program->equations, &coder->program->graph, definition);
    ws_write_comment(coder, ws_text_string(&words));
    ws_text_free(&words);
}

static void write_opening(ws_coder *coder, const char *schedule) {
    const ws_program *program = coder->program;
    ws_text_format(coder->out, "/* Wavesmith kernels of order %d, in %s%s.\n *\n", program->scheme.order,
                   ws_type_name(program->scheme.type),
                   program->scheme.stores_float16 ? " with fields stored in float16" : "");
    for (int k = 0; k < program->equations->statement_count; k++) {
        if (program->variable_of[program->equations->statements[k].field] < 0) continue;
        ws_text_add(coder->out, " *   ");
        ws_print_statement(coder->out, program->equations, k);
        ws_text_add(coder->out, "\n");
    }
    ws_cost cost = ws_step_cost(coder->program);
    ws_text_format(
        coder->out,
        " *\n * Layout: %c is fastest. Arrays of one shape form a block, in which they lie interleaved, "
        "so\n"
        " * that each access is the block's pointer plus a constant. Layer memory exists only on the edges.\n"
        " * The step, the spacing and a stencil's first weight are folded into the coefficients.\n"
        " * Schedule: %s.\n"
        " * Cost: %d flops a cell and step away from the edges, and %d bytes if each stage is one pass.\n *\n"
        " * Each stage has one loop for the middle of the grid, which is the one to read, and more for its "
        "edges.\n"
        " * A `vec` is a few neighbouring cells, splat(a) is a in each of them, and fused(a, b, c) is a * b "
        "+ c.\n"
        " * Every rounding is written out, so compile without contraction or fast math. */\n\n",
        ws_letter(coder, WS_FAST), schedule, cost.flops, cost.bytes);
}

static void write_weights(ws_coder *coder) {
    const ws_program *program = coder->program;
    unsigned families = 0;
    for (int k = 0; k < program->stencil_count; k++) {
        int family = program->stencils[k].family;
        if (family < 0 || families >> family & 1) continue;
        const char *list = "";
        for (int pair = 0; pair < program->scheme.order / 2; pair++)
            list = ws_code(coder, "%s%s%s", list, pair ? ", " : "",
                           ws_spell_weight(&program->scheme, family, pair).text);
        if (!families) ws_put(coder, "%s", "");
        ws_write_comment(coder, ws_code(coder, "Weights (%s), nearest pair of points first: %s.",
                                        ws_family_name(family), list));
        families |= 1U << family;
    }
    if (families && program->scheme.order > 2)
        ws_write_comment(coder, "In the code, each weight is divided by the first.");
    ws_write_weights(coder);
}

static void write_box(ws_coder *coder) {
    ws_write_comment(coder,
                     "Along each axis: the cells, layers included; where the middle starts and ends; and how "
                     "much of it is left out by arrays that exist only on the edges.");
    for (int axis = 0; axis < WS_AXES; axis++) {
        const ws_extent *extent = &coder->program->extents[axis];
        const char *const names[] = {"SIZE", "MIDDLE", "HIGH", "SKIP"};
        const int values[] = {extent->size, extent->low_end, extent->high_start, coder->layout->skip[axis]};
        if (coder->sizes && is_used(coder, axis)) {
            for (int k = 0; k < 4; k++)
                ws_put(coder, "#define %s_%d %s", names[k], axis, ws_size_code(coder, values[k], false));
            continue;
        }
        ws_put(coder, "enum { SIZE_%d = %d, MIDDLE_%d = %d, HIGH_%d = %d, SKIP_%d = %d };%s", axis, values[0],
               axis, values[1], axis, values[2], axis, values[3],
               is_used(coder, axis) ? ws_code(coder, " /* %c */", ws_letter(coder, axis)) : " /* unused */");
    }
}

static void write_block(ws_coder *coder, int b) {
    const ws_program *program = coder->program;
    const ws_block *block = &coder->layout->blocks[b];
    if (!block->members) return;
    ws_put(coder, "\n#define %s_origin %s", block->name, ws_size_code(coder, block->origin, true));
    for (int axis = 0; axis < WS_FAST; axis++)
        if (is_used(coder, axis))
            ws_put(coder, "#define %s_%c %s", block->name, ws_letter(coder, axis),
                   ws_size_code(coder, block->stride[axis], true));
    for (int v = 0; v < program->variable_count; v++) {
        const ws_variable *variable = &program->variables[v];
        if (coder->layout->storage[v].block != b || variable->is_unused) continue;
        if (variable->role == WS_COEFFICIENT) write_definition(coder, variable->name, variable->definition);
        ws_put(coder, "#define %s_%s %s", variable->name, variable->partner < 0 ? "at" : "home",
               ws_size_code(coder, coder->layout->storage[v].offset, true));
    }
}

void ws_write_declarations(ws_coder *coder, const char *schedule) {
    const ws_program *program = coder->program;
    write_opening(coder, schedule);
    ws_put(coder, "typedef %s real;\n#define REAL_BYTES %d\n", ws_type_c_name(program->scheme.type),
           (int)ws_type_size(program->scheme.type));
    write_box(coder);
    write_weights(coder);
    for (int b = 0; b < coder->layout->block_count; b++) write_block(coder, b);
    if (program->profile_count) ws_put(coder, "\n/* Values that vary along one axis, on its edges. */");
    for (int p = 0; p < program->profile_count; p++)
        ws_put(coder, "#define %s_line %s", program->profiles[p].name,
               ws_size_code(coder, coder->layout->profiles[p], true));
    for (int k = 0; k < program->uniform_count; k++)
        write_definition(coder, program->uniforms[k].name, program->uniforms[k].definition);
    ws_put(coder, "%s", "");
}

void ws_write_uniforms(ws_coder *coder, const ws_needs *needs) {
    for (int k = 0; k < coder->program->uniform_count; k++)
        if (needs->uniforms[k])
            ws_put(coder, "const vec %s_value = splat(shared[%d]);", coder->program->uniforms[k].name, k);
    bool scaled[2 * WS_MAX_FIELDS] = {0};
    for (int v = 0; v < coder->program->variable_count; v++)
        scaled[coder->program->variables[v].scale] |=
            needs->variables[v] && coder->program->variables[v].is_float16;
    for (int f = 0; f < ws_scale_count(coder->program); f++)
        if (scaled[f])
            ws_put(coder, "const vec SCALE%d = splat(SCALES[%d]), INVERSE%d = splat(SCALES[%d]);", f, 2 * f,
                   f, 2 * f + 1);
}

const char *ws_scaled_code(ws_coder *coder, int v, const char *stored) {
    const ws_variable *variable = &coder->program->variables[v];
    return variable->is_float16 ? ws_code(coder, "(%s * SCALE%d)", stored, variable->scale) : stored;
}

const char *ws_unscaled_code(ws_coder *coder, int v, const char *value) {
    const ws_variable *variable = &coder->program->variables[v];
    return variable->is_float16 ? ws_code(coder, "%s * INVERSE%d", value, variable->scale) : value;
}

void ws_write_time_levels(ws_coder *coder, const ws_needs *needs, ws_phase phase, int done) {
    const ws_variable *variables = coder->program->variables;
    for (int v = 0; v < coder->program->variable_count; v++) {
        if (!needs->variables[v] || variables[v].partner < 0) continue;
        bool swapped = ws_has_swapped(coder->program, phase, done, v);
        const char *own = variables[v].name, *other = variables[variables[v].partner].name;
        ws_put(coder, "const long %s_at = odd ? %s_home : %s_home;", own, swapped ? own : other,
               swapped ? other : own);
    }
}

static const char *edges_word(unsigned edges) {
    return edges == WS_LOW_EDGE ? "LOW" : edges == WS_HIGH_EDGE ? "HIGH" : "EITHER";
}

static const char *folded(ws_coder *coder, int axis, unsigned edges) {
    if (coder->clamped >> axis & 1)
        return ws_code(coder, "NEAR_%s(%d, %s)", edges_word(edges), axis, coder->index[axis]);
    return ws_code(coder, "FOLD(%d, %s)", axis, coder->index[axis]);
}

/* A cell outside the box is read from the zeros after it, if there are any, or from across a periodic axis.
 */
static const char *unfolded(ws_coder *coder, int axis, const ws_block *block) {
    const char *index = coder->index[axis];
    if (!(coder->clamped >> axis & 1)) return index;
    if (coder->program->extents[axis].period) return ws_code(coder, "wrapped(%s, SIZE_%d)", index, axis);
    bool zeros = block->padded && coder->layout->halo[axis];
    return ws_code(coder, "at_most(%s, SIZE_%d%s)", index, axis,
                   zeros             ? ""
                   : axis == WS_FAST ? " - LANES"
                                     : " - 1");
}

const char *ws_block_address(ws_coder *coder, int b, const char *pool) {
    const ws_block *block = &coder->layout->blocks[b];
    const char *code =
        ws_code(coder, "%s%s + %s_origin", block->is_float16 ? "(ws_float16 *)" : "", pool, block->name);
    for (int axis = 0; axis < WS_AXES; axis++) {
        if (!is_used(coder, axis)) continue;
        const char *index = block->edges && block->edge_axis == axis ? folded(coder, axis, block->edges)
                                                                     : unfolded(coder, axis, block);
        code = axis == WS_FAST
                   ? ws_code(coder, "%s + %s", code, index)
                   : ws_code(coder, "%s + %s * %s_%c", code, index, block->name, ws_letter(coder, axis));
    }
    return code;
}

void ws_write_block_pointers(ws_coder *coder, const ws_needs *needs, ws_phase phase) {
    for (int b = 0; b < coder->layout->block_count; b++) {
        const ws_block *block = &coder->layout->blocks[b];
        bool read_only =
            block->pool == WS_POOL_SHARED || (block->pool == WS_POOL_TAPE && phase == WS_IMAGING);
        const char *pool = block->pool == WS_POOL_SHARED                ? "shared"
                           : block->pool == WS_POOL_TAPE                ? "tape"
                           : block->holds_sums && coder->has_two_states ? "first_state"
                                                                        : "state";
        if (needs->blocks[b])
            ws_put(coder, "%s%s *const %s = %s;", read_only ? "const " : "",
                   block->is_float16 ? "ws_float16" : "real", block->name, ws_block_address(coder, b, pool));
    }
}

const char *ws_cell_address(ws_coder *coder, const char *pointer, int variable, const int32_t *offset) {
    const char *code = ws_code(coder, "%s + %s_at", pointer, coder->program->variables[variable].name);
    for (int axis = 0; offset && axis < WS_AXES; axis++) {
        int distance = abs(offset[axis]);
        char sign = offset[axis] < 0 ? '-' : '+';
        if (distance && axis == WS_FAST)
            code = ws_code(coder, "%s %c %d", code, sign, distance);
        else if (distance)
            code = ws_code(coder, "%s %c %s%s_%c", code, sign,
                           distance > 1 ? ws_code(coder, "%d * ", distance) : "",
                           ws_block_name(coder, variable), ws_letter(coder, axis));
    }
    return code;
}

void ws_write_accessors(ws_coder *coder, const char *accessor, const char *of_float16) {
    static const char *const offsets[] = {"", "k", "i, k", "i, j, k"};
    int dimensions = coder->program->equations->dimensions;
    ws_put(coder, "/* An array's values %s cells away from the current ones. */", offsets[dimensions]);
    for (int v = 0; v < coder->program->variable_count; v++) {
        if (coder->program->variables[v].is_unused) continue;
        const char *block = ws_block_name(coder, v), *row = ws_cell_address(coder, block, v, NULL);
        if (coder->has_level_pointers && coder->program->variables[v].partner >= 0)
            row = ws_code(coder, "%s_cells", coder->program->variables[v].name);
        if (dimensions > 1) row = ws_code(coder, "%s + (i) * %s_x", row, block);
        if (dimensions > 2) row = ws_code(coder, "%s + (j) * %s_y", row, block);
        ws_put(coder, "#define %s_(%s) %s(%s, k)", coder->program->variables[v].name, offsets[dimensions],
               coder->program->variables[v].is_float16 ? of_float16 : accessor, row);
    }
    ws_put(coder, "%s", "");
}

const char *ws_accessor_code(ws_coder *coder, int variable, const int32_t *offset) {
    const char *code = ws_code(coder, "%s_(", coder->program->variables[variable].name);
    for (int axis = 0; axis < WS_AXES; axis++)
        if (is_used(coder, axis))
            code = ws_code(coder, "%s%s%d%s", code, offset[axis] > 0 ? "+" : "", offset[axis],
                           axis == WS_FAST ? ")" : ",");
    return code;
}

const char *ws_profile_address(ws_coder *coder, const ws_node *node) {
    return ws_code(coder, "shared + %s_line + %s", coder->program->profiles[node->index].name,
                   folded(coder, node->axis, WS_LOW_EDGE | WS_HIGH_EDGE));
}

const char *ws_on_edges_code(ws_coder *coder, int axis, unsigned edges, int shift) {
    return ws_code(coder, "ON_%s(%d, %s)", edges_word(edges), axis, ws_index_code(coder, axis, shift));
}
