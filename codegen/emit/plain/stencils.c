/* Cells, ranges and stencils, written out. */
#include "codegen/analysis/fractions.h"
#include "codegen/emit/plain/writer.h"

#include <math.h>
#include <string.h>

static const char WEIGHT_LETTERS[WS_FAMILY_COUNT] = {
    [WS_STAGGERED] = 'C', [WS_CENTRED] = 'A', [WS_SECOND] = 'S', [WS_MIDPOINT] = 'M'};

const char *ws_cell_code(ws_plain_writer *w, const int32_t *offset) {
    const char *list = "";
    for (int axis = 0; axis < WS_AXES; axis++) {
        char letter = ws_letter_of(w, axis);
        if (letter == '-') continue;
        list = ws_join(w, list, ", ",
                       offset[axis]
                           ? ws_words(w, "%c %c %d", letter, offset[axis] < 0 ? '-' : '+', abs(offset[axis]))
                           : ws_words(w, "%c", letter));
    }
    return ws_words(w, "AT(%s)", list);
}

const char *ws_bound_code(ws_plain_writer *w, int axis, int cell) {
    int rest = w->program->extents[axis].size - cell;
    if (cell <= rest) return ws_words(w, "%d", cell);
    return rest > 0 ? ws_words(w, "n%c - %d", ws_letter_of(w, axis), rest)
                    : ws_words(w, "n%c", ws_letter_of(w, axis));
}

const char *ws_range_code(ws_plain_writer *w, int axis, int first, int end) {
    char letter = ws_letter_of(w, axis);
    return ws_join(w, first > 0 ? ws_words(w, "%c >= %s", letter, ws_bound_code(w, axis, first)) : "", " && ",
                   end < w->program->extents[axis].size
                       ? ws_words(w, "%c < %s", letter, ws_bound_code(w, axis, end))
                       : "");
}

const char *ws_both_code(ws_plain_writer *w, const char *a, const char *b) {
    if (!*a || !*b) return *a ? a : b;
    return ws_words(w, "%s && %s", strchr(a, '|') && !strchr(a, '&') ? ws_words(w, "(%s)", a) : a,
                    strchr(b, '|') ? ws_words(w, "(%s)", b) : b);
}

static const char *outside_code(ws_plain_writer *w, int axis, int first, int end) {
    int size = w->program->extents[axis].size;
    if (first >= end) return "";
    const char *code = ws_join(w, first > 0 ? ws_range_code(w, axis, 0, first) : "", " || ",
                               end < size ? ws_range_code(w, axis, end, size) : "");
    return *code ? code : "0";
}

const char *ws_edges_code(ws_plain_writer *w, int axis, unsigned edges) {
    const ws_extent *extent = &w->program->extents[axis];
    return outside_code(w, axis, edges & WS_LOW_EDGE ? extent->low_end : 0,
                        edges & WS_HIGH_EDGE ? extent->high_start : extent->size);
}

static double middle_weight(const ws_stencil *stencil, int offset) {
    int k = offset - stencil->first;
    return k >= 0 && k < stencil->count ? stencil->weights[k] : 0;
}

static double weight_at(const ws_program *program, const ws_stencil *stencil, int cell, int offset) {
    const ws_extent *extent = &program->extents[stencil->axis];
    if (!(stencil->edges & ws_segment_of(extent, cell))) return middle_weight(stencil, offset);
    return abs(offset) <= WS_BAND ? stencil->rows[ws_edge_row(extent, cell)][WS_BAND + offset] : 0;
}

/* The longest run of cells that have the usual weights. */
static ws_span usual_cells(const ws_program *program, const ws_stencil *stencil) {
    int size = program->extents[stencil->axis].size;
    ws_span longest = {0, stencil->edges ? 0 : size};
    for (int cell = 0, first = 0; stencil->edges && cell < size; cell++) {
        for (int offset = -WS_BAND; offset <= WS_BAND; offset++)
            if (cell + offset >= 0 && cell + offset < size &&
                fabs(weight_at(program, stencil, cell, offset) - middle_weight(stencil, offset)) > 1e-15)
                first = cell + 1;
        if (cell + 1 - first > longest.count) longest = (ws_span){first, cell + 1 - first};
    }
    return longest;
}

static const char *value_name(ws_plain_writer *w, const ws_node *node) {
    const ws_stencil *stencil = &w->program->stencils[node->offset[0]];
    const char *operand = w->variables[node->index];
    char letter = ws_letter_of(w, stencil->axis);
    if (stencil->family == WS_MIDPOINT) return ws_words(w, "%s_mean_%c", operand, letter);
    if (!stencil->is_scaled) return ws_words(w, "%s_difference_%c", operand, letter);
    return stencil->family == WS_SECOND ? ws_words(w, "d2%s_d%c2", operand, letter)
                                        : ws_words(w, "d%s_d%c", operand, letter);
}

static void survey_stencil(ws_plain_writer *w, const ws_node *node) {
    const ws_program *program = w->program;
    const ws_stencil *stencil = &program->stencils[node->offset[0]];
    const ws_extent *extent = &program->extents[stencil->axis];
    ws_span usual = usual_cells(program, stencil);
    w->halo = ws_max(w->halo, stencil->count / 2);
    if (stencil->is_scaled && usual.count) w->families |= 1U << stencil->family;
    if (usual.count == extent->size || w->tables[node->offset[0]]) return;
    w->tables[node->offset[0]] = ws_new_name(w, ws_words(w, "weights_%c", ws_letter_of(w, stencil->axis)));
    for (int row = 0; row < ws_edge_rows(extent); row++)
        for (int offset = -WS_BAND; offset <= WS_BAND; offset++)
            if (stencil->rows[row][WS_BAND + offset] != 0) w->halo = ws_max(w->halo, abs(offset));
}

static void survey(ws_plain_writer *w, ws_expr e) {
    int count;
    ws_expr *order = ws_graph_order(w->graph, &e, 1, &count);
    for (int n = 0; n < count; n++) {
        const ws_node *node = &w->graph->nodes[order[n]];
        if (node->op == WS_STENCIL) survey_stencil(w, node);
        for (int axis = 0; (node->op == WS_LOAD || ws_is_on_grid(node->op)) && axis < WS_AXES; axis++)
            w->halo = ws_max(w->halo, abs(node->offset[axis]));
    }
    free(order);
}

void ws_survey_stencils(ws_plain_writer *w) {
    const ws_program *program = w->program;
    ws_phase first = ws_forward_phase(w);
    for (ws_phase phase = first, k = 0; k < WS_PHASE_COUNT; k++, phase = (first + k) % WS_PHASE_COUNT)
        for (int s = 0; s < program->phases[phase].count; s++) {
            const ws_stage *stage = &program->stages[program->phases[phase].first + s];
            for (int u = 0; u < stage->count; u++) survey(w, stage->updates[u].code);
        }
    for (int v = 0; v < program->variable_count; v++)
        if (program->variables[v].role == WS_COEFFICIENT) survey(w, program->variables[v].definition);
}

void ws_write_stencil_weights(ws_plain_writer *w) {
    static const char *const purposes[WS_FAMILY_COUNT] = {[WS_STAGGERED] =
                                                              "a first derivative on a staggered grid",
                                                          [WS_CENTRED] = "a centred first derivative",
                                                          [WS_SECOND] = "a second derivative",
                                                          [WS_MIDPOINT] = "interpolation to a midpoint"};
    const ws_scheme *scheme = &w->program->scheme;
    for (int family = 0; family < WS_FAMILY_COUNT; family++) {
        if (!(w->families >> family & 1)) continue;
        ws_comment(w, "The weights of %s, for the nearest pair of cells first.", purposes[family]);
        const char *list = "";
        for (int pair = 0; pair < scheme->order / 2; pair++) {
            const char *text = ws_words(w, "%s", ws_spell_weight(scheme, family, pair).text),
                       *bar = strchr(text, '/');
            if (bar) text = ws_words(w, "%.*s.0 / %s", (int)(bar - text), text, bar + 1);
            const char *item = ws_words(w, "%c%d = %s", WEIGHT_LETTERS[family], pair + 1, text);
            if (strlen(list) + strlen(item) > 88) ws_put_line(w, "static const real %s;", list), list = "";
            list = ws_join(w, list, ", ", item);
        }
        ws_put_line(w, "static const real %s;", list);
    }
}

ws_plain_data ws_stencil_table(ws_plain_writer *w, int index) {
    ws_program *program = w->program;
    const ws_stencil *stencil = &program->stencils[index];
    int rows = program->extents[stencil->axis].size, columns = 2 * w->halo + 1;
    double *values = ws_arena_alloc(&program->arena, (size_t)rows, (size_t)columns * sizeof *values),
           scale = stencil->is_scaled ? ws_scheme_weights(&program->scheme, stencil->family).pair[0] : 1;
    for (size_t k = 0; values && k < (size_t)rows * (size_t)columns; k++)
        values[k] = scale * weight_at(program, stencil, (int)(k / (size_t)columns),
                                      (int)(k % (size_t)columns) - w->halo);
    return (ws_plain_data){WS_DATA_TABLE, .values = values, .rows = rows, .columns = columns};
}

static const char *neighbour(ws_plain_writer *w, const ws_node *node, int axis, int distance) {
    int32_t offset[WS_AXES] = {0};
    offset[axis] = distance;
    return ws_words(w, "%s[%s]", w->variables[node->index], ws_cell_code(w, offset));
}

/* A line for each pair of cells. A second difference of a constant is exactly 0, however its weight rounds.
 */
static const char *sum_of_pairs(ws_plain_writer *w, const ws_node *node, const ws_stencil *stencil) {
    const char *sum = "";
    for (int radius = stencil->count / 2, pair = 0; pair < radius; pair++) {
        int before = radius - 1 - pair, after = stencil->count - radius + pair;
        double weight = stencil->weights[after];
        const char *between = stencil->family == WS_SECOND
                                  ? ws_words(w, "- 2 * %s[i] +", w->variables[node->index])
                              : stencil->family == WS_MIDPOINT ? "+"
                                                               : "-";
        const char *term = ws_words(w, "%s %s %s", neighbour(w, node, stencil->axis, stencil->first + after),
                                    between, neighbour(w, node, stencil->axis, stencil->first + before));
        if (stencil->is_scaled)
            term = ws_words(w, "%c%d * (%s)", WEIGHT_LETTERS[stencil->family], pair + 1, term);
        else if (weight != 1)
            term = ws_words(w, "%s * (%s)", ws_literal(w, pair ? fabs(weight) : weight), term);
        sum = ws_join(w, sum, !stencil->is_scaled && weight < 0 ? " -\n" : " +\n", term);
    }
    return *sum ? sum : "0";
}

const char *ws_write_stencil(ws_plain_writer *w, const ws_node *node) {
    const ws_stencil *stencil = &w->program->stencils[node->offset[0]];
    const char *name = ws_new_name(w, value_name(w, node)), *code = sum_of_pairs(w, node, stencil),
               *table = w->tables[node->offset[0]];
    char letter = ws_letter_of(w, stencil->axis);
    if (table) {
        ws_span usual = usual_cells(w->program, stencil);
        int32_t next[WS_AXES] = {stencil->axis == 0, stencil->axis == 1};
        const char *stride = stencil->axis == WS_FAST ? "1" : ws_words(w, "%s - i", ws_cell_code(w, next));
        const char *own =
            ws_words(w, "row_sum(%s, %c, &%s[i], %s)", table, letter, w->variables[node->index], stride);
        code = usual.count ? ws_words(w, stencil->count ? "%s ? %s :\n%s" : "%s ? %s : %s",
                                      outside_code(w, stencil->axis, usual.first, usual.first + usual.count),
                                      own, code)
                           : own;
    }
    if (stencil->is_scaled && stencil->family != WS_MIDPOINT)
        code = ws_words(
            w, "%s / %s", table || stencil->count > 3 ? ws_words(w, "(%s)", code) : code,
            ws_for_axes(w, 1U << stencil->axis, stencil->family == WS_SECOND ? "(d@ * d@)" : "d@", ""));
    ws_put_line(w, "const real %s = %s;", name, code);
    return name;
}
