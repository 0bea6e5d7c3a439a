/* A function, or a CUDA kernel, for each stage. Updates that have nothing in common get loops of their own,
 * over the cells where they act. */
#include "codegen/emit/plain/writer.h"
#include "codegen/ir/print.h"

#include <string.h>

ws_box ws_whole_box(const ws_plain_writer *w) {
    const ws_extent *extents = w->program->extents;
    return (ws_box){.high = {extents[0].size, extents[1].size, extents[2].size}};
}

void ws_open_loops(ws_plain_writer *w, ws_box box) {
    for (int axis = 0; axis < WS_AXES; axis++) {
        char c = ws_letter_of(w, axis);
        if (c == '-') continue;
        ws_put_line(w, "for (int %c = %s; %c < %s; %c++)%s", c, ws_bound_code(w, axis, box.low[axis]), c,
                    ws_bound_code(w, axis, box.high[axis]), c, axis == WS_FAST ? " {" : "");
        w->indent += axis != WS_FAST;
    }
    ws_put_line(w, "const long i = %s;", ws_cell_code(w, (int32_t[WS_AXES]){0}));
}

void ws_close_loops(ws_plain_writer *w) {
    ws_put_line(w, "}");
    w->indent -= w->program->equations->dimensions - 1;
}

typedef struct {
    ws_plain_writer *w;
    const char *code, *parameters, *arguments;
} signature;

static void add_parameter(signature *s, const char *type, const char *name, const char *after) {
    if (!name || !ws_mentions(s->code, name)) return;
    s->parameters = ws_join(s->w, s->parameters, ", ", ws_words(s->w, "%s%s", type, name));
    s->arguments = ws_join(s->w, s->arguments, ", ", ws_words(s->w, "%s%s", name, after));
}

ws_kernel ws_write_function(ws_plain_writer *w, const char *kind, const char *name, ws_text *body,
                            const bool *written) {
    const ws_program *program = w->program;
    const char *number = w->in_double ? "double " : "real ";
    signature s = {w, ws_words(w, "%s %s", ws_code_in(w, body), ws_for_axes(w, ws_stride_axes(w), "n@", " ")),
                   "", ""};
    for (unsigned axis = 0; axis < WS_AXES; axis++)
        add_parameter(&s, "int ", ws_for_axes(w, 1U << axis, "n@", ""), "");
    for (unsigned axis = 0; axis < WS_AXES; axis++)
        add_parameter(&s, number, ws_for_axes(w, 1U << axis, "d@", ""), "");
    add_parameter(&s, number, "dt", "");
    for (unsigned axis = 0; axis < WS_AXES; axis++)
        add_parameter(&s, number, ws_for_axes(w, 1U << axis, "origin_@", ""), "");
    if (ws_mentions(s.code, "NODE")) s.code = ws_words(w, "%s grid", s.code);
    add_parameter(&s, "Window ", "grid", "");
    add_parameter(&s, number, "scale", "");
    for (int m = 0; m < program->equations->material_count; m++)
        add_parameter(&s, "real *", w->gradients[m], "");
    for (int reads = 0; reads < 2; reads++)
        for (int v = 0; v < program->variable_count; v++)
            if ((written && written[v]) != reads)
                add_parameter(&s, reads ? "const real *" : "real *", w->variables[v],
                              program->variables[v].role == WS_TAPE ? "$frame$" : "");
    for (int m = 0; m < program->equations->material_count; m++)
        add_parameter(&s, w->run->options->varies[m] ? "const real *" : number, w->materials[m], "");
    for (int k = 0; k < program->uniform_count; k++) add_parameter(&s, number, w->uniforms[k], "");
    for (int p = 0; p < program->profile_count; p++) add_parameter(&s, "const real *", w->profiles[p], "");
    for (int k = 0; k < program->stencil_count; k++) add_parameter(&s, "const real *", w->tables[k], "");
    w->indent = 0;
    ws_put_line(w, "%svoid %s(%s) {", kind, name, s.parameters);
    ws_move_text(w, body);
    ws_put_line(w, "}");
    ws_blank_line(w);
    return (ws_kernel){name, s.arguments};
}

/* An update as a loop does it. */
typedef struct {
    const ws_update *update;
    ws_expr value; /* within the box */
    ws_box box;
    int group; /* the first that must share its loop */
} part;

/* Whether other updates that use its value can read that from its array. */
static bool is_named_result(const ws_plain_writer *w, const ws_update *update) {
    const ws_variable *variable = &w->program->variables[update->variable];
    return w->graph->nodes[update->code].op == WS_NAMED && variable->role == WS_STATE && !variable->adjoint;
}

/* Takes off the choices that make a value 0 outside a box. */
static part peel(const ws_plain_writer *w, const ws_update *update, bool takes_box) {
    const ws_node *nodes = w->graph->nodes;
    part p = {update, update->code, ws_whole_box(w), 0};
    if (is_named_result(w, update)) p.value = nodes[p.value].operand[0];
    for (const ws_node *node;
         takes_box && (node = &nodes[p.value])->op == WS_WITHIN && node->operand[1] == WS_ZERO;
         p.value = node->operand[0]) {
        p.box.low[node->axis] = ws_max(p.box.low[node->axis], node->offset[0]);
        p.box.high[node->axis] = ws_min(p.box.high[node->axis], node->offset[1]);
    }
    return p;
}

/* Zeros outside a box need not be written if nothing else is ever written there. The start clears them. */
static bool stays_zero_outside(const ws_plain_writer *w, const part *own) {
    const ws_program *program = w->program;
    int v = own->update->variable;
    bool stays = !program->variables[v].adjoint && program->variables[v].role != WS_TAPE;
    for (const ws_stage *stage = program->stages; stage < program->stages + program->stage_count; stage++)
        for (const ws_update *other = stage->updates; stays && other < stage->updates + stage->count;
             other++) {
            if (other->variable != v && other->variable != program->variables[v].partner) continue;
            part p = peel(w, other, true);
            stays = memcmp(&p.box, &own->box, sizeof p.box) == 0;
        }
    return stays;
}

/* With a group of -1, whether any has. */
static bool has_equation(const part *parts, int count, int group) {
    bool has = false;
    for (int k = 0; k < count; k++)
        has |= (group < 0 || parts[k].group == group) && parts[k].update->statement >= 0;
    return has;
}

static void merge_groups(part *parts, int count, int a, int b) {
    int kept = ws_min(parts[a].group, parts[b].group), other = ws_max(parts[a].group, parts[b].group);
    for (int k = 0; k < count; k++)
        if (parts[k].group == other) parts[k].group = kept;
}

/* Updates share a loop if they share a stencil, or one reads what another overwrites. So do all that are left
 * with no equation. */
static void find_groups(ws_plain_writer *w, part *parts, int count) {
    ws_memo first_user = {0};
    for (int k = 0; k < count; k++) parts[k].group = k;
    for (int k = 0; k < count; k++) {
        int nodes;
        ws_expr *order = ws_graph_order(w->graph, &parts[k].update->code, 1, &nodes);
        for (int n = 0; n < nodes; n++) {
            const ws_node *node = &w->graph->nodes[order[n]];
            int user = ws_memo_get(&first_user, order[n]);
            if (user >= 0) merge_groups(parts, count, user, k);
            if (node->op == WS_STENCIL || node->op == WS_NAMED)
                ws_memo_set(&first_user, w->graph, order[n], k);
            for (int j = 0; node->op == WS_LOAD && j < count; j++)
                if (ws_target_of(w->program, parts[j].update) == node->index)
                    merge_groups(parts, count, j, k);
        }
        free(order);
    }
    ws_memo_free(&first_user);
    for (int k = 0, rest = -1; k < count; k++)
        if (!has_equation(parts, count, parts[k].group))
            merge_groups(parts, count, rest = rest < 0 ? k : rest, k);
}

/* A layer's memory that only its own loop reads matters only where the rest of that loop acts. */
static bool follows_its_loop(ws_plain_writer *w, const ws_stage *stage, const ws_update *update) {
    const ws_program *program = w->program;
    const ws_variable *variable = &program->variables[update->variable];
    bool follows =
        variable->edges && variable->role == WS_STATE && !variable->adjoint && variable->sampled_before < 0;
    ws_span step = program->phases[ws_forward_phase(w)];
    for (const ws_stage *other = program->stages + step.first;
         other < program->stages + step.first + step.count; other++)
        for (int k = 0; follows && strcmp(other->name, stage->name) != 0 && k < other->count; k++) {
            int nodes;
            ws_expr *order = ws_graph_order(w->graph, &other->updates[k].code, 1, &nodes);
            for (int n = 0; n < nodes; n++) {
                const ws_node *node = &w->graph->nodes[order[n]];
                follows &= (node->op != WS_LOAD && node->op != WS_STENCIL) || node->index != update->variable;
            }
            free(order);
        }
    return follows;
}

/* The smallest box that holds those of a group. */
static ws_box box_of_group(ws_plain_writer *w, const ws_stage *stage, part *parts, int group) {
    ws_box box = ws_whole_box(w);
    for (int k = 0, found = 0; k < stage->count; k++) {
        if (parts[k].group != group || follows_its_loop(w, stage, parts[k].update)) continue;
        if (!found++) box = parts[k].box;
        for (int axis = 0; axis < WS_AXES; axis++) {
            box.low[axis] = ws_min(box.low[axis], parts[k].box.low[axis]);
            box.high[axis] = ws_max(box.high[axis], parts[k].box.high[axis]);
        }
    }
    return box;
}

/* The condition that a cell of the outer box lies in the inner one. */
static const char *inside_code(ws_plain_writer *w, ws_box inner, ws_box outer) {
    const char *code = "";
    for (int axis = 0; axis < WS_AXES; axis++)
        code = ws_join(w, code, " && ",
                       ws_range_code(w, axis, inner.low[axis] > outer.low[axis] ? inner.low[axis] : 0,
                                     inner.high[axis] < outer.high[axis] ? inner.high[axis] : INT_MAX));
    return code;
}

static ws_assignment assignment_of(ws_plain_writer *w, const part *p, ws_box loop) {
    const ws_variable *variable = &w->program->variables[p->update->variable];
    int target = ws_target_of(w->program, p->update);
    const char *inside = inside_code(w, p->box, loop),
               *on_edges = variable->edges ? ws_edges_code(w, variable->edge_axis, variable->edges) : "";
    return (ws_assignment){ws_words(w, "%s[i]", w->variables[target]),
                           p->value,
                           ws_both_code(w, inside, on_edges),
                           ws_leaf(w->graph, WS_LOAD, target),
                           is_named_result(w, p->update) ? p->update->code : WS_NONE,
                           false};
}

static void write_group(ws_plain_writer *w, const ws_stage *stage, part *parts, int group) {
    ws_assignment *assignments = WS_NEW(&w->arena, ws_assignment, stage->count);
    ws_box box = box_of_group(w, stage, parts, group);
    int count = 0;
    if (!assignments) return;
    ws_blank_line(w);
    if (has_equation(parts, stage->count, -1) && !has_equation(parts, stage->count, group))
        ws_comment(w, "What other kernels read.");
    for (int k = 0; k < stage->count; k++) {
        if (parts[k].group != group) continue;
        assignments[count++] = assignment_of(w, &parts[k], box);
        if (parts[k].update->statement < 0) continue;
        ws_text equation = {0};
        ws_print_statement(&equation, w->program->equations, parts[k].update->statement);
        ws_comment(w, "%s", ws_text_string(&equation));
        ws_text_free(&equation);
    }
    const char *condition = inside_code(w, box, ws_whole_box(w));
    if (!w->run->cuda) ws_put_line(w, "#pragma omp parallel for"), ws_open_loops(w, box);
    if (w->run->cuda && *condition) ws_put_line(w, "if (%s) {", condition);
    int names = w->names.count, locals = w->locals;
    ws_write_assignments(w, assignments, count);
    if (!w->run->cuda || *condition) w->names.count = names, w->locals = locals;
    if (!w->run->cuda) ws_close_loops(w);
    if (w->run->cuda && *condition) ws_put_line(w, "}");
}

static void write_thread_cell(ws_plain_writer *w) {
    const char *list = "";
    for (int axis = WS_FAST, k = 0; axis >= 0; axis--) {
        if (ws_letter_of(w, axis) == '-') continue;
        char along = "xyz"[k++];
        if (k == 3) ws_put_line(w, "const int %s;", list), list = "";
        list = ws_join(w, list, ", ",
                       ws_words(w, "%c = blockIdx.%c * blockDim.%c + threadIdx.%c", ws_letter_of(w, axis),
                                along, along, along));
    }
    ws_put_line(w, "const int %s;", list);
    ws_put_line(w, "if (%s) return;", ws_for_axes(w, WS_ALL_AXES, "@ >= n@", " || "));
    ws_put_line(w, "const long i = %s;", ws_cell_code(w, (int32_t[WS_AXES]){0}));
}

static bool strip_prefix(const char **name, const char *prefix) {
    bool has = strncmp(*name, prefix, strlen(prefix)) == 0;
    if (has) *name += strlen(prefix);
    return has;
}

/* What the file calls the forward stage of that name. */
static const char *forward_name(const ws_plain_writer *w, const char *name) {
    for (int s = 0; s < w->program->stage_count; s++)
        if (w->kernels[s].name && strcmp(w->program->stages[s].name, name) == 0) return w->kernels[s].name;
    return name;
}

/* A stage that is named after its first field gets those of the others too, if they are few. */
static const char *step_name(ws_plain_writer *w, const ws_stage *stage) {
    const char *name = "update", *first = stage->name;
    bool is_named_after_field = false;
    strip_prefix(&first, "update_");
    for (const ws_update *update = stage->updates; update < stage->updates + stage->count; update++) {
        const char *field = w->program->variables[update->variable].name;
        is_named_after_field |= strcmp(first, field) == 0;
        if (update->statement >= 0) name = ws_join(w, name, "_", field);
    }
    return is_named_after_field && strchr(name, '_') && strlen(name) <= 32 ? name : stage->name;
}

/* Writes the comment above a stage, and gives the name that it should have. */
static const char *introduce(ws_plain_writer *w, const ws_stage *stage, ws_phase phase) {
    const char *name = stage->name;
    if (strip_prefix(&name, "undo_")) {
        ws_comment(w,
                   "The transpose of %s within each cell. What a stencil must hand back to its neighbours "
                   "waits in a work array.",
                   name = forward_name(w, name));
        return ws_words(w, "adjoint_of_%s", name);
    }
    if (strip_prefix(&name, "sum_for_")) {
        ws_comment(w,
                   "Brings these adjoints up to date: the transposed stencils gather from the work arrays.");
        return ws_words(w, "gather_for_%s", forward_name(w, name));
    }
    bool quotes = false;
    for (const ws_update *update = stage->updates; update < stage->updates + stage->count; update++) {
        quotes |= update->statement >= 0;
        if (update->swaps)
            ws_comment(w, "The new %s goes to %s, and the caller then swaps the two.",
                       w->variables[update->variable], w->variables[ws_target_of(w->program, update)]);
    }
    if (!quotes)
        ws_comment(w, phase == WS_INIT ? "Prepares the initial values for the first step."
                      : phase == WS_SNAPSHOT
                          ? "Works out what the snapshots show."
                          : "Works out what a later kernel, or a receiver, reads on several cells.");
    return step_name(w, stage);
}

static void drop_idle_updates(ws_plain_writer *w, ws_stage *stage, ws_stage *busy) {
    *busy = (ws_stage){stage->name, .updates = WS_NEW(&w->arena, ws_update, stage->count)};
    for (int k = 0; busy->updates && k < stage->count; k++)
        if (stage->updates[k].code !=
            ws_leaf(w->graph, WS_LOAD, ws_target_of(w->program, &stage->updates[k])))
            busy->updates[busy->count++] = stage->updates[k];
}

static void write_stage(ws_plain_writer *w, ws_phase phase, int index) {
    ws_stage busy, *stage = &busy;
    drop_idle_updates(w, &w->program->stages[index], &busy);
    if (!busy.count) return;
    const char *name = ws_new_name(w, introduce(w, stage, phase));
    part *parts = WS_NEW(&w->arena, part, stage->count);
    bool written[WS_MAX_VARIABLES] = {0};
    if (!parts) return;
    for (int k = 0; k < stage->count; k++) {
        parts[k] = peel(w, &stage->updates[k], phase != WS_INIT);
        if (!stays_zero_outside(w, &parts[k])) parts[k] = peel(w, &stage->updates[k], false);
        written[ws_target_of(w->program, &stage->updates[k])] = true;
    }
    find_groups(w, parts, stage->count);
    ws_text body = {0}, *out = w->out;
    int names = w->names.count;
    w->out = &body, w->indent = 1, w->locals = 0;
    if (w->run->cuda) write_thread_cell(w);
    for (int rest = 0; rest < 2; rest++)
        for (int k = 0; k < stage->count; k++)
            if (parts[k].group == k && has_equation(parts, stage->count, k) != rest)
                write_group(w, stage, parts, k);
    w->out = out, w->names.count = names;
    w->kernels[index] = ws_write_function(w, w->run->cuda ? "__global__ " : "", name, &body, written);
}

void ws_write_kernels(ws_plain_writer *w) {
    const ws_phase phases[] = {ws_forward_phase(w), WS_INIT, WS_SNAPSHOT, WS_IMAGING, WS_INIT_ADJOINT};
    bool starts = ws_needs_start(w);
    for (size_t k = 0; k < sizeof phases / sizeof *phases; k++) {
        ws_span stages = w->program->phases[phases[k]];
        if (!starts && (phases[k] == WS_INIT || phases[k] == WS_INIT_ADJOINT)) continue;
        for (int s = 0; s < stages.count; s++) write_stage(w, phases[k], stages.first + s);
    }
}
