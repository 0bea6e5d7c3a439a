#include "codegen/ir/dump.h"

#include "codegen/ir/algebra.h"
#include "codegen/ir/print.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

const char *ws_family_name(int family) {
    static const char *const names[WS_FAMILY_COUNT] = {"staggered", "centred", "second", "interpolation"};
    return names[family];
}

void ws_dump_equations(const ws_program *program, ws_text *text) {
    const ws_equations *equations = program->equations;
    for (int f = 0; f < equations->field_count; f++) {
        ws_text_add(text, "field ");
        ws_print_name(text, equations->fields[f].name);
        ws_text_format(text, " at %s, time %s%s\n",
                       ws_describe_position(equations->dimensions, equations->fields[f].position).text,
                       ws_spell_time_level(program, f),
                       program->variable_of[f] < 0 ? "; no output needs it" : "");
    }
    for (int k = 0; k < equations->statement_count; k++) {
        ws_text_add(text, "\n");
        ws_print_statement(text, equations, k);
    }
    ws_text_add(text, "\n");
}

typedef struct {
    ws_program *program;
    ws_text *text;
    ws_arena arena;
    ws_memo uses, slot_of;
    const char **spellings;
    int temporaries;
} dumper;

static char letter_of(const ws_program *program, int axis) {
    return ws_axis_letter(program->equations->dimensions, axis);
}

static const char *edges_name(unsigned edges) {
    return edges == WS_LOW_EDGE ? "low_edge" : edges == WS_HIGH_EDGE ? "high_edge" : "edges";
}

static const char *spell_read(dumper *d, const char *name, const ws_node *node) {
    const char *offsets = "";
    for (int axis = 0; axis < WS_AXES; axis++)
        if (node->offset[axis])
            offsets = ws_arena_format(&d->arena, "%s%s%c=%d", offsets, *offsets ? "," : "",
                                      letter_of(d->program, axis), node->offset[axis]);
    return *offsets ? ws_arena_format(&d->arena, "%s{%s}", name, offsets) : name;
}

/* Such as "x" or "x+2". */
static const char *spell_cell(dumper *d, const ws_node *node) {
    return ws_arena_format(&d->arena, node->offset[WS_SHIFT] ? "%c%+d" : "%c",
                           letter_of(d->program, node->axis), node->offset[WS_SHIFT]);
}

static const char *spell_leaf(dumper *d, ws_expr e) {
    const ws_program *program = d->program;
    const ws_node *node = &program->graph.nodes[e];
    switch (node->op) {
    case WS_LOAD: return spell_read(d, program->variables[node->index].name, node);
    case WS_WEIGHT: return program->labels[node->index];
    case WS_UNIFORM: return program->uniforms[node->index].name;
    case WS_STENCIL:
        return ws_arena_format(&d->arena, "stencil%d(%s)", node->offset[0],
                               program->variables[node->index].name);
    case WS_PROFILE:
        return ws_arena_format(&d->arena, "%s[%s]", program->profiles[node->index].name, spell_cell(d, node));
    default: {
        ws_text words = {0};
        ws_print_expression(&words, program->equations, &program->graph, e);
        const char *spelt = ws_arena_format(&d->arena, "%s", ws_text_string(&words));
        ws_text_free(&words);
        return spelt;
    }
    }
}

static int binding_of(ws_op op) {
    return op == WS_ADD || op == WS_SUB ? 1 : op == WS_MUL || op == WS_DIV ? 2 : op == WS_NEG ? 3 : 4;
}

/* Brackets keep the order of operations, which fixes the rounding. */
static const char *spell_operand(dumper *d, const ws_node *node, int k) {
    const char *spelt = d->spellings[ws_memo_get(&d->slot_of, node->operand[k])];
    int own = binding_of(d->program->graph.nodes[node->operand[k]].op), outer = binding_of(node->op);
    bool bracketed = outer < 4 && own < outer + k && strchr(spelt, ' ');
    return bracketed ? ws_arena_format(&d->arena, "(%s)", spelt) : spelt;
}

static const char *spell(dumper *d, ws_expr e) {
    const ws_node *node = &d->program->graph.nodes[e];
    int arity = ws_op_arity(node->op);
    if (arity == 0) return spell_leaf(d, e);
    const char *a = spell_operand(d, node, 0), *b = arity > 1 ? spell_operand(d, node, 1) : "",
               *c = arity > 2 ? spell_operand(d, node, 2) : "", *name = ws_op_name(node->op);
    if (node->op == WS_NAMED) return a;
    if (node->op == WS_NEG) return ws_arena_format(&d->arena, "-%s", a);
    if (binding_of(node->op) < 3) return ws_arena_format(&d->arena, "%s %s %s", a, name, b);
    if (node->op == WS_EDGE)
        return ws_arena_format(&d->arena, "where(%s_%s, %s, %s)", spell_cell(d, node),
                               edges_name((unsigned)node->index), a, b);
    if (node->op == WS_WITHIN)
        return ws_arena_format(&d->arena, "where(%d <= %s < %d, %s, %s)", node->offset[0],
                               spell_cell(d, node), node->offset[1], a, b);
    return ws_arena_format(&d->arena, "%s(%s%s%s%s%s)", name, a, *b ? ", " : "", b, *c ? ", " : "", c);
}

/* What is named, shared or long gets a line of its own. */
static void spell_nodes(dumper *d, const ws_expr *order, int count) {
    enum { LONGEST_INLINE = 70 };
    ws_graph *graph = &d->program->graph;
    for (int n = 0; n < count; n++)
        for (int k = 0; k < ws_op_arity(graph->nodes[order[n]].op); k++) {
            ws_expr operand = graph->nodes[order[n]].operand[k];
            ws_memo_set(&d->uses, graph, operand, ws_max(ws_memo_get(&d->uses, operand), 0) + 1);
        }
    for (int n = 0; n < count && !graph->failed; n++) {
        const ws_node *node = &graph->nodes[order[n]];
        const char *spelt = spell(d, order[n]);
        bool named_next = n + 1 < count && graph->nodes[order[n + 1]].op == WS_NAMED &&
                          graph->nodes[order[n + 1]].operand[0] == order[n];
        bool apart = ws_op_arity(node->op) &&
                     (ws_memo_get(&d->uses, order[n]) > 1 || (strlen(spelt) > LONGEST_INLINE && !named_next));
        if (node->op == WS_NAMED || apart) {
            const char *name = node->op == WS_NAMED ? d->program->labels[node->index]
                                                    : ws_arena_format(&d->arena, "t%d", ++d->temporaries);
            ws_text_format(d->text, "    %s = %s\n", name, spelt);
            spelt = name;
        }
        d->spellings[ws_memo_set(&d->slot_of, graph, order[n], n)] = spelt;
    }
}

static void dump_stage(ws_program *program, const ws_stage *stage, bool rounded, ws_text *text) {
    dumper d = {.program = program, .text = text};
    ws_expr *roots = WS_NEW(&d.arena, ws_expr, stage->count);
    for (int k = 0; roots && k < stage->count; k++)
        roots[k] = rounded ? stage->updates[k].code : stage->updates[k].value;
    int count = 0;
    ws_expr *order = roots ? ws_graph_order(&program->graph, roots, stage->count, &count) : NULL;
    if (order && (d.spellings = WS_NEW(&d.arena, const char *, count))) spell_nodes(&d, order, count);
    for (int k = 0; d.spellings && !program->graph.failed && k < stage->count; k++) {
        const ws_update *update = &stage->updates[k];
        const ws_variable *variable = &program->variables[update->variable];
        ws_text_format(text, "    %s <- %s%s", variable->name, d.spellings[ws_memo_get(&d.slot_of, roots[k])],
                       update->takes_sources ? ", plus sources" : "");
        if (update->swaps)
            ws_text_format(text, "; the old value moves to %s", program->variables[variable->partner].name);
        ws_text_add(text, "\n");
    }
    text->failed |= d.arena.failed || program->graph.failed;
    free(order);
    ws_memo_free(&d.uses);
    ws_memo_free(&d.slot_of);
    ws_arena_free(&d.arena);
}

static void dump_definition(const ws_program *program, ws_expr definition, ws_text *text) {
    ws_text_add(text, " = ");
    ws_print_expression(text, program->equations, &program->graph, definition);
}

static void dump_arrays(const ws_program *program, ws_text *text) {
    static const char *const roles[] = {[WS_STATE] = "state",
                                        [WS_TEMPORARY] = "temporary",
                                        [WS_COEFFICIENT] = "coefficient",
                                        [WS_TAPE] = "tape"};
    for (const ws_variable *v = program->variables; v < program->variables + program->variable_count; v++) {
        if (v->is_unused) continue;
        ws_text_format(text, "%s %s", roles[v->role], v->name);
        if (v->role == WS_COEFFICIENT)
            dump_definition(program, v->definition, text);
        else
            ws_text_format(text, " at %s",
                           ws_describe_position(program->equations->dimensions, v->position).text);
        if (v->scaled_by >= 0) ws_text_format(text, ", times %s", program->variables[v->scaled_by].name);
        if (v->edges)
            ws_text_format(text, ", only on %c_%s", letter_of(program, v->edge_axis), edges_name(v->edges));
        ws_text_add(text, "\n");
    }
    for (int k = 0; k < program->uniform_count; k++) {
        ws_text_format(text, "uniform %s", program->uniforms[k].name);
        dump_definition(program, program->uniforms[k].definition, text);
        ws_text_add(text, "\n");
    }
}

static void dump_stencil(const ws_program *program, int index, ws_text *text) {
    const ws_stencil *stencil = &program->stencils[index];
    char letter = letter_of(program, stencil->axis);
    ws_text_format(text, "stencil%d: %s along %c", index,
                   stencil->family < 0 ? "closure" : ws_family_name(stencil->family), letter);
    for (int k = 0; k < stencil->count; k++)
        if (stencil->weights[k] != 0)
            ws_text_format(text, ", %s at %+d", ws_number(stencil->weights[k], true).text,
                           stencil->first + k);
    if (stencil->edges)
        ws_text_format(text, "; rows of its own on %c_%s", letter, edges_name(stencil->edges));
    ws_text_add(text, "\n");
}

void ws_dump_program(ws_program *program, bool rounded, ws_text *text) {
    static const char *const phases[WS_PHASE_COUNT] = {
        "once, at the start", "every step",         "for snapshots",       "every taped step",
        "every imaging step", "every adjoint step", "at the adjoint's end"};
    dump_arrays(program, text);
    for (int k = 0; !rounded && k < program->stencil_count; k++) dump_stencil(program, k, text);
    for (const ws_node *node = program->graph.nodes;
         rounded && node < program->graph.nodes + program->graph.count; node++)
        if (node->op == WS_WEIGHT)
            ws_text_format(text, "weight %s = %s\n", program->labels[node->index],
                           ws_number(node->value, program->scheme.type == WS_FLOAT32).text);
    for (ws_phase phase = 0; phase < WS_PHASE_COUNT; phase++)
        for (int place = 0; place < program->phases[phase].count; place++) {
            int s = program->phases[phase].first + place;
            ws_text_format(text, "\nstage %d, %s (%s)\n", s, program->stages[s].name, phases[phase]);
            dump_stage(program, &program->stages[s], rounded, text);
        }
}

void ws_dump_layout(const ws_program *program, const ws_layout *layout, ws_text *text) {
    static const char *const pools[WS_POOL_COUNT] = {"state", "shared", "tape", "adjoint"};
    for (int axis = 0; axis < WS_AXES; axis++) {
        const ws_extent *extent = &program->extents[axis];
        if (letter_of(program, axis) == '-') continue;
        ws_text_format(text,
                       "%c: %d cells and a halo of %d; node 0 is cell %d; the middle is from %d up to %d\n",
                       letter_of(program, axis), extent->size, layout->halo[axis], extent->grid_start,
                       extent->low_end, extent->high_start);
    }
    for (ws_pool pool = 0; pool < WS_POOL_COUNT; pool++) {
        if (layout->pool_size[pool])
            ws_text_format(text, "\npool %s: %" PRId64 " values\n", pools[pool], layout->pool_size[pool]);
        for (int b = 0; b < layout->block_count; b++) {
            const ws_block *block = &layout->blocks[b];
            if (block->pool != pool || !block->members) continue;
            ws_text_format(text, "    block %s at %" PRId64, block->name, block->origin);
            for (int axis = 0; axis < WS_FAST; axis++)
                if (letter_of(program, axis) != '-')
                    ws_text_format(text, " + %" PRId64 " * %c", block->stride[axis],
                                   letter_of(program, axis));
            ws_text_format(text, " + %c\n", letter_of(program, WS_FAST));
            for (int v = 0; v < program->variable_count; v++)
                if (layout->storage[v].block == b && !program->variables[v].is_unused)
                    ws_text_format(text, "        %s at + %" PRId64 "\n", program->variables[v].name,
                                   layout->storage[v].offset);
        }
    }
}
