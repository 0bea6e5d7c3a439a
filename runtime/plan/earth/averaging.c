#include "runtime/plan/earth/averaging.h"

#include "codegen/ir/staggering.h"
#include "codegen/ir/weights.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

void ws_add_medium(const ws_model_planes *p, size_t node, ws_media *media) {
    for (int m = 0; m < p->averaging->given_count; m++)
        media->values[media->count][m] =
            p->values[m].data ? ws_array_get(&p->values[m], node) : p->averaging->given[m].constant;
    media->count++;
}

static void read_media(void *context, const ws_node *leaf, int count, double *values) {
    for (int k = 0; k < count; k++) values[k] = ((const ws_media *)context)->values[k][leaf->index];
}

void ws_evaluate_media(const ws_model_planes *p, const ws_formula *formula, const ws_media *media) {
    ws_run_formula(formula, p->registers, media->count, read_media, (void *)media);
}

typedef struct {
    const ws_model_planes *planes;
    size_t first;
} node_reader;

static void read_nodes(void *context, const ws_node *leaf, int count, double *values) {
    const node_reader *r = context;
    const ws_array own = r->planes->values[leaf->index];
    double constant = r->planes->averaging->given[leaf->index].constant;
    for (int k = 0; k < count; k++)
        values[k] = own.data ? ws_array_get(&own, r->first + (size_t)k) : constant;
}

/* Arrays with a value for each node of the planes. */
typedef struct {
    double *mean, *accurate, *spare;
    unsigned char *rough, *spare_rough; /* bit `axis`: so is the gap after it, on some line around the cell */
    bool *is_near_jump, *is_narrowed;
} workspace;

/* Marks the half cells whose widest stencil would pass a rough gap or an end of the axis. */
static void mark_narrowed(const ws_model_planes *p, int axis, size_t radius, const workspace *w) {
    size_t stride = p->stride[axis], line = stride * (size_t)p->size[axis], ends = radius * stride;
    memset(w->is_narrowed, 0, p->count);
    for (size_t start = 0; start < p->count; start += line) {
        memset(w->is_narrowed + start, true, ends < line ? ends : line);
        if (ends < line) memset(w->is_narrowed + start + line - ends, true, ends);
    }
    for (size_t k = 0; k < p->count; k++)
        for (size_t r = 0; w->rough[k] >> axis & 1 && r < ends; r += stride)
            w->is_narrowed[k < r ? k : k - r] = w->is_narrowed[k + r < p->count ? k + r : k] = true;
}

static int radius_at(const ws_model_planes *p, int axis, int most, const workspace *w, size_t node) {
    int index = (int)(node / p->stride[axis] % (size_t)p->size[axis]), radius = 1;
    if (!p->wraps[axis]) most = ws_min(most, ws_min(index + 1, p->size[axis] - 1 - index));
    for (; radius < most; radius++)
        if ((w->rough[node] | w->rough[ws_node_along(p, node, axis, -radius)] |
             w->rough[ws_node_along(p, node, axis, radius)]) >>
                axis &
            1)
            break;
    return radius;
}

/* From the nodes to the half cells along an axis, in place. */
static void interpolate(const ws_model_planes *p, int axis, int most, workspace *w, double **values) {
    ws_pair_weights weights[WS_MAX_RADIUS];
    for (int r = 0; r < most; r++) weights[r] = ws_taylor_weights(WS_MIDPOINT, r + 1);
    size_t stride = p->stride[axis];
    double *from = *values, *to = w->spare;
    for (size_t k = 0; k < p->count; k++) {
        double sum = 0;
        if (w->is_narrowed[k])
            for (int r = 0, radius = radius_at(p, axis, most, w, k); r < radius; r++)
                sum += weights[radius - 1].pair[r] *
                       (from[ws_node_along(p, k, axis, -r)] + from[ws_node_along(p, k, axis, r + 1)]);
        else
            for (size_t r = 0; r < (size_t)most; r++)
                sum += weights[most - 1].pair[r] * (from[k - r * stride] + from[k + (r + 1) * stride]);
        to[k] = sum;
    }
    *values = to;
    w->spare = from;
}

static void move_to_half_cells(const ws_model_planes *p, int axis, workspace *w) {
    int most = p->averaging->problem->scheme.order / 2;
    mark_narrowed(p, axis, (size_t)most, w);
    interpolate(p, axis, 1, w, &w->mean);
    interpolate(p, axis, most, w, &w->accurate);
    for (size_t k = 0; k < p->count; k++)
        w->spare_rough[k] =
            w->rough[k] | w->rough[w->is_narrowed[k] ? ws_node_along(p, k, axis, 1) : k + p->stride[axis]];
    memcpy(w->rough, w->spare_rough, p->count);
}

static double mean_of(const ws_model_planes *p, const ws_formula *quantity, bool is_harmonic,
                      const ws_mixture *mixture) {
    ws_media media;
    media.count = 0;
    for (int k = 0; k < mixture->count; k++) ws_add_medium(p, mixture->nodes[k], &media);
    ws_evaluate_media(p, quantity, &media);
    double sum = 0;
    const double *values = ws_formula_result(quantity, p->registers, 0);
    for (int k = 0; k < mixture->count; k++)
        sum += is_harmonic ? mixture->shares[k] / values[k] : mixture->shares[k] * values[k];
    return is_harmonic ? 1 / sum : sum;
}

static ws_mixture corners_of(const ws_model_planes *p, size_t node, ws_position position) {
    ws_mixture corners = {0};
    for (unsigned corner = 0; corner < 8; corner++) {
        if (corner & ~position) continue;
        size_t *own = &corners.nodes[corners.count];
        *own = node;
        for (int axis = 0; axis < WS_AXES; axis++)
            *own = ws_node_along(p, *own, axis, (int)(corner >> axis & 1));
        corners.shares[corners.count++] = 1.0 / (1 << __builtin_popcount(position));
    }
    return corners;
}

static bool reads_function(const ws_model_planes *p, const ws_formula *formula) {
    bool found = false;
    for (int k = 0; k < formula->count; k++)
        found |= formula->code[k].node.op == WS_MATERIAL && ws_is_averaged(p, formula->code[k].node.index);
    return found;
}

/* `given` has the functions' own values on the nodes, and `averaged` those that the equations will get. */
static void find_ratios(const ws_model_planes *given, const ws_model_planes *averaged, int number,
                        workspace *w, ws_array *ratios) {
    const ws_equations *equations = given->averaging->problem->equations;
    const ws_correction *correction = &equations->corrections[number];
    const ws_formula *quantity = &given->averaging->quantities[number];
    bool is_harmonic = equations->graph.nodes[correction->of].op == WS_HARMONIC,
         applies = reads_function(given, quantity),
         is_refined = ws_cell_count(given->averaging->refinement) > 1;
    for (size_t first = 0; first < given->count; first += WS_SPAN) {
        size_t count = given->count - first < WS_SPAN ? given->count - first : WS_SPAN;
        ws_run_formula(quantity, given->registers, (int)count, read_nodes, &(node_reader){given, first});
        memcpy(w->mean + first, ws_formula_result(quantity, given->registers, 0), count * sizeof *w->mean);
    }
    memcpy(w->accurate, w->mean, given->count * sizeof *w->mean);
    for (size_t k = 0; k < given->count; k++)
        w->rough[k] = (unsigned char)((given->gaps[0][k] > 0) + 2 * (given->gaps[1][k] > 0) +
                                      4 * (given->gaps[2][k] > 0));
    for (int axis = 0; applies && axis < WS_AXES; axis++)
        if (correction->position >> axis & 1) move_to_half_cells(given, axis, w);
    for (size_t k = 0; k < given->count; k++) {
        double ratio = w->accurate[k] / w->mean[k];
        if (!(ratio > 0.5 && ratio < 2)) ratio = 1;
        if (applies && (is_refined || w->is_near_jump[k])) {
            ws_mixture mixture = is_refined ? (ws_mixture){.normal = WS_FAST}
                                            : ws_mixture_at(given, k, correction->position),
                       corners = corners_of(given, k, correction->position);
            bool is_parallel = given->averaging->parallel[number] >> mixture.normal & 1;
            double own = is_refined
                             ? ws_mean_of_finer_files(given, quantity, is_parallel, k, correction->position)
                         : mixture.count ? mean_of(given, quantity, is_parallel, &mixture)
                                         : ratio * w->mean[k];
            ratio = own / mean_of(averaged, quantity, false, &corners);
        }
        ws_array_set(ratios, k, !(ratio > 0 && isfinite(ratio)) ? 1 : is_harmonic ? 1 / ratio : ratio);
    }
}

/* Marks the nodes of the cells that a jump may cut, or whose corners it may change. */
static void mark_near_jumps(const ws_model_planes *p, bool *is_near) {
    for (int axis = 0; axis < WS_AXES; axis++)
        for (size_t node = 0; p->size[axis] > 1 && node < p->count; node++) {
            int gap = p->gaps[axis][node];
            if (gap < WS_FIRST_JUMP || gap == WS_FIRST_JUMP + WS_JUMP_PLACES / 2) continue;
            for (unsigned corner = 0; corner < 16; corner++) {
                size_t other = ws_node_along(p, node, axis, (int)(corner >> WS_AXES));
                for (int k = 0; k < WS_AXES; k++)
                    other = corner >> k & 1 ? ws_node_along(p, other, k, -1) : other;
                is_near[other] = true;
            }
        }
}

static bool average_jumps(const ws_model_planes *p, size_t node, double *materials) {
    ws_mixture mixture = ws_mixture_at(p, node, 0);
    double shares[WS_MOST_TRIALS] = {0};
    ws_media media;
    ws_blend blend = {.normal = mixture.normal};
    media.count = 0;
    ws_add_medium(p, node, &media);
    memcpy(materials, media.values[0], (size_t)p->averaging->given_count * sizeof *materials);
    for (int k = 0; k < mixture.count; k++) {
        shares[media.count] = mixture.shares[k];
        ws_add_medium(p, mixture.nodes[k], &media);
    }
    ws_add_to_blend(p, &media, shares, &blend);
    return ws_fit_blend(p, &blend, materials);
}

static void average_nodes(const ws_model_planes *given, const bool *is_near_jump, ws_model_planes *averaged) {
    bool is_refined = ws_cell_count(given->averaging->refinement) > 1;
    const ws_averaging *a = given->averaging;
    for (size_t node = 0; node < given->count; node++) {
        double materials[WS_MAX_MATERIALS];
        for (int m = a->given_count; m < a->laminate_end; m++) materials[m] = 1;
        if (is_refined) ws_average_finer_files(given, node, materials);
        bool is_mixed = is_refined || (is_near_jump[node] && average_jumps(given, node, materials));
        for (int m = is_mixed ? 0 : a->given_count; m < a->laminate_end; m++)
            if (m >= a->given_count || ws_is_averaged(given, m))
                ws_array_set(&averaged->values[m], node, materials[m]);
    }
}

/* The planes that are wanted, and those around them that they depend on. */
static bool load_planes(const ws_averaging *a, ws_model_planes *p, ws_error *error) {
    const ws_scheme *scheme = &a->problem->scheme;
    int x = ws_axis_named(a->problem->equations->dimensions, 'x'), nodes = scheme->grid.size[x];
    *p = (ws_model_planes){a, .count = 1};
    for (int axis = WS_FAST; axis >= 0; axis--) {
        p->wraps[axis] = scheme->sides[axis][WS_LOW].kind == WS_SIDE_PERIODIC;
        int margin = p->wraps[axis] ? nodes : scheme->order / 2 + 6;
        if (axis == x) p->first[x] = ws_max(a->first_plane - margin, 0);
        p->size[axis] = axis == x ? ws_min(a->first_plane + a->planes + margin, nodes) - p->first[x]
                                  : scheme->grid.size[axis];
        p->stride[axis] = p->count;
        p->count *= (size_t)p->size[axis];
    }
    for (int m = 0; m < a->given_count; m++) {
        if (a->given[m].fetch &&
            !ws_fetch_planes(a->problem, &a->given[m], p->first[x], p->size[x], &p->values[m], error))
            return false;
        if (a->given[m].refine &&
            !a->given[m].refine(a->given[m].sample_context, (int *)a->refinement, &p->finer[m], error))
            return false;
    }
    return true;
}

static bool average(ws_averaging *a, ws_model_planes *given, ws_arena *scratch, ws_error *error) {
    const ws_equations *equations = a->problem->equations;
    int x = ws_axis_named(equations->dimensions, 'x');
    size_t count = given->count;
    workspace w = {WS_NEW(scratch, double, count),        WS_NEW(scratch, double, count),
                   WS_NEW(scratch, double, count),        WS_NEW(scratch, unsigned char, count),
                   WS_NEW(scratch, unsigned char, count), WS_NEW(scratch, bool, count),
                   WS_NEW(scratch, bool, count)};
    for (int axis = 0; axis < WS_AXES; axis++) given->gaps[axis] = WS_NEW(scratch, unsigned char, count);
    given->registers = ws_new_registers(&(ws_formula){.register_count = a->most_registers});
    if (scratch->failed || !given->registers) return ws_out_of_memory(error);
    ws_find_jumps(given);
    mark_near_jumps(given, w.is_near_jump);
    ws_model_planes averaged = *given;
    for (int m = 0; m < equations->material_count; m++) {
        if (!a->results[m].averaging) continue;
        ws_array *result = &a->results[m].values,
                 shape = ws_planes_shape(a->problem, given->size[x], a->problem->scheme.type);
        if (!ws_array_create(result, shape.rank, shape.shape,
                             m < a->given_count ? given->values[m].type : shape.type, error))
            return false;
        if (m < a->given_count && !ws_array_copy(result, &given->values[m], error)) return false;
        averaged.values[m] = *result;
    }
    average_nodes(given, w.is_near_jump, &averaged);
    for (int k = 0; k < equations->correction_count; k++)
        find_ratios(given, &averaged, k, &w, &a->results[equations->corrections[k].material].values);
    bool ok = true;
    for (int m = 0; ok && m < equations->material_count; m++)
        ok = !a->results[m].averaging ||
             ws_keep_planes(&a->results[m].values, a->first_plane - given->first[x], a->planes, error);
    return ok;
}

void ws_free_averaging(ws_averaging *a) {
    for (int m = 0; a && m < WS_MAX_MATERIALS; m++) ws_array_free(&a->results[m].values);
}

/* All results are worked out together, and each is handed out once. */
static bool fetch_planes(void *context, int first, int count, ws_array *values, ws_error *error) {
    ws_averaged_input *input = context;
    ws_averaging *a = input->averaging;
    if (!count) count = (int)ws_planes_shape(a->problem, 0, WS_FLOAT64).shape[0];
    bool ok = true;
    if (!input->values.data || first != a->first_plane || count != a->planes) {
        ws_free_averaging(a);
        a->first_plane = first;
        a->planes = count;
        ws_model_planes given;
        ws_arena scratch = {0};
        ok = load_planes(a, &given, error) && average(a, &given, &scratch, error);
        for (int m = 0; m < a->given_count; m++)
            ws_array_free(&given.values[m]), ws_array_free(&given.finer[m]);
        free(given.registers);
        ws_arena_free(&scratch);
        if (!ok) ws_free_averaging(a);
    }
    *values = input->values;
    input->values = (ws_array){0};
    return ok;
}

static bool fetch(void *context, ws_array *values, ws_error *error) {
    return fetch_planes(context, 0, 0, values, error);
}

static ws_input averaged_input(ws_averaging *a, int material, ws_place place) {
    a->results[material] = (ws_averaged_input){.averaging = a};
    return (ws_input){
        .fetch = fetch, .fetch_planes = fetch_planes, .context = &a->results[material], .place = place};
}

/* As in a uniform medium. */
static ws_expr freeze(ws_rewriter *rewriter, ws_expr e) {
    const ws_grid *grid = rewriter->context;
    ws_node node = rewriter->graph->nodes[e];
    if (node.op == WS_SPACING) return ws_constant(rewriter->graph, grid->spacing[node.axis]);
    if (node.op == WS_DERIVATIVE || node.op == WS_SECOND_DERIVATIVE) return WS_ZERO;
    if (ws_moves_operand(node.op)) return ws_rewrite(rewriter, node.operand[0]);
    return node.op == WS_MATERIAL ? ws_leaf(rewriter->graph, WS_MATERIAL, node.index) : WS_NONE;
}

static ws_expr frozen(ws_earth *earth, ws_expr e) {
    return ws_rewrite_once(
        (ws_rewriter){&earth->equations.graph, freeze, .context = &earth->problem.scheme.grid}, e);
}

static void flatten(ws_earth *earth, const ws_expr *roots, int count, ws_formula *formula) {
    earth->arena.failed |= !ws_flatten(&earth->equations.graph, roots, count, &earth->arena, formula);
    earth->averaging->most_registers = ws_max(earth->averaging->most_registers, formula->register_count);
}

/* Room is left for Born modelling, which doubles the materials. */
static void add_correction(ws_earth *earth, ws_expr e, ws_position position) {
    ws_equations *equations = &earth->equations;
    ws_averaging *a = earth->averaging;
    ws_graph *graph = &equations->graph;
    bool is_harmonic = graph->nodes[e].op == WS_HARMONIC;
    ws_expr operand = is_harmonic ? graph->nodes[e].operand[0] : e;
    int m = 0;
    while (m < a->given_count && !((a->given[m].sample || a->given[m].refine) &&
                                   ws_depends_on(graph, operand, ws_leaf(graph, WS_MATERIAL, m))))
        m++;
    if (m == a->given_count || equations->material_count >= WS_MAX_MATERIALS / 2 ||
        ws_contains(graph, operand, WS_FIELD_READS | WS_BIT(WS_DT) | WS_BIT(WS_COORDINATE)) ||
        frozen(earth, operand) != operand)
        return;
    const char *name = ws_arena_format(&earth->arena, "cell_ratio%d", equations->correction_count + 1);
    int material =
        ws_add_hidden_material(earth, name, averaged_input(a, equations->material_count, a->given[m].place));
    flatten(earth, &(ws_expr){is_harmonic ? ws_div(graph, WS_ONE, operand) : operand}, 1,
            &a->quantities[equations->correction_count]);
    /* Along the layers, a field that may jump across them feels the mean of the inverse. */
    for (int axis = 0; axis < WS_AXES; axis++) {
        bool has_field = false, is_continuous = position >> axis & 1;
        for (int f = 0; f < equations->field_count; f++) {
            has_field |= equations->fields[f].position == position;
            is_continuous |= equations->fields[f].position == position &&
                             ws_is_continuous(equations, &a->coupling, f, axis);
        }
        bool is_factor = false;
        for (int f = 0; !is_harmonic && f < a->wave_factors.count; f++)
            is_factor |= a->wave_factors.list[f] == e;
        if (has_field && !is_continuous && !is_factor)
            a->parallel[equations->correction_count] |= (unsigned char)(1 << axis);
    }
    equations->corrections[equations->correction_count++] = (ws_correction){e, position, material};
}

/* Finds the means that the equations take between nodes. */
static void find_means(ws_earth *earth, ws_staggering *staggering, ws_expr e, ws_position position) {
    int key = e * 8 + (int)position;
    if (!ws_contains(staggering->graph, e, WS_BIT(WS_MATERIAL)) || ws_memo_get(&staggering->checked, key) > 0)
        return;
    ws_memo_set(&staggering->checked, staggering->graph, key, 1);
    ws_node node = staggering->graph->nodes[e];
    if (position && (node.op == WS_MATERIAL || node.op == WS_HARMONIC)) add_correction(earth, e, position);
    for (int k = 0; k < ws_op_arity(node.op); k++)
        find_means(earth, staggering, node.operand[k], ws_operand_position(staggering, e, position));
}

static bool check_staggering(ws_earth *earth, bool finds_means, ws_error *error) {
    ws_equations *equations = &earth->equations;
    ws_staggering staggering = {.equations = equations, .graph = &equations->graph};
    bool ok = ws_check_staggering(&staggering, error);
    ws_memo_free(&staggering.checked);
    for (const ws_statement *s = equations->statements;
         ok && finds_means && s < equations->statements + equations->statement_count; s++)
        find_means(earth, &staggering, s->right, equations->fields[s->field].position);
    ws_staggering_free(&staggering);
    return ok;
}

/* Smooth functions need no laminate, whose arrays slow each step. To find that out must itself be quick. */
static bool may_have_layers(ws_averaging *a) {
    enum { MOST_PROBED_NODES = 1 << 19 };
    const ws_problem *problem = a->problem;
    size_t nodes = ws_cell_count(problem->scheme.grid.size);
    if (nodes > MOST_PROBED_NODES || ws_find_refinement(problem, (int[WS_AXES]){0})) return true;
    for (int m = 0; m < a->given_count; m++)
        a->given[m] = problem->model[m].sample ? problem->model[m] : (ws_input){0};
    a->planes = (int)ws_planes_shape(problem, 0, WS_FLOAT64).shape[0];
    ws_model_planes p;
    unsigned char *gaps = calloc(nodes, 1);
    bool is_loaded = load_planes(a, &p, &(ws_error){0}) && gaps;
    p.gaps[0] = p.gaps[1] = p.gaps[2] = gaps;
    if (is_loaded) ws_mark_rough_gaps(&p);
    bool may = !is_loaded || memchr(gaps, WS_ROUGH, nodes);
    for (int m = 0; m < a->given_count; m++) ws_array_free(&p.values[m]);
    free(gaps);
    return may;
}

bool ws_open_averaging(ws_earth *earth, ws_error *error) {
    ws_equations *equations = &earth->equations;
    ws_averaging *a = earth->averaging = WS_NEW(&earth->arena, ws_averaging, 1);
    if (!a) return ws_out_of_memory(error);
    if (!check_staggering(earth, false, error) ||
        !ws_find_coupling(equations, &equations->graph, &a->coupling, error))
        return false;
    a->problem = &earth->problem;
    a->given_count = equations->material_count;
    a->wave_factors = ws_find_wave_factors(equations, &equations->graph, &a->coupling, ~0U);
    if (equations->dimensions > 1 && may_have_layers(a))
        ws_add_laminate_ratios(earth, &a->coupling, &a->laminate);
    a->laminate_end = equations->material_count;
    for (int m = a->given_count; m < a->laminate_end; m++)
        earth->problem.model[m] = averaged_input(a, m, earth->given->place);
    return true;
}

bool ws_average_functions(ws_earth *earth, ws_error *error) {
    ws_equations *equations = &earth->equations;
    ws_graph *graph = &equations->graph;
    ws_averaging *a = earth->averaging;
    memcpy(a->given, earth->problem.model, sizeof a->given);
    bool is_refined = ws_find_refinement(a->problem, a->refinement);
    for (int m = 0; m < a->given_count; m++) {
        if (!is_refined) a->given[m].refine = NULL;
        if (a->given[m].sample || a->given[m].refine)
            earth->problem.model[m] = averaged_input(a, m, a->given[m].place);
    }

    if (!check_staggering(earth, true, error)) return false;

    ws_expr roots[WS_MAX_WAVE_FACTORS + 1 + WS_AXES * WS_AXES],
        *holds = &roots[a->factor_count = a->wave_factors.count];
    for (int f = 0; f < a->factor_count; f++) roots[f] = frozen(earth, a->wave_factors.list[f]);
    for (int k = 0; k < WS_AXES * WS_AXES; k++)
        holds[1 + k] = frozen(earth, a->laminate.entries[k / WS_AXES][k % WS_AXES]);
    *holds = WS_ONE;
    for (const ws_condition *c = equations->conditions;
         c < equations->conditions + equations->condition_count; c++)
        if (!c->only_warns && !ws_contains(graph, c->holds, WS_BIT(WS_DT)))
            *holds = ws_where(graph, frozen(earth, c->holds), *holds, WS_ZERO);
    flatten(earth, roots, a->factor_count + 1 + WS_AXES * WS_AXES, &a->factors);
    return true;
}
