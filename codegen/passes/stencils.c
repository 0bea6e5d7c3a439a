/* Difference operators as banded matrices, and their expansion into arithmetic. */
#include "codegen/ir/walls.h"
#include "codegen/passes/builder.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static void fill_middle(ws_stencil *stencil, const ws_pair_weights *weights, bool operand_half) {
    int family = stencil->family, radius = weights->radius;
    stencil->first = ws_first_before(family, operand_half) - radius + 1;
    stencil->count = 2 * radius + (family == WS_CENTRED || family == WS_SECOND);
    for (int k = 0; k < radius; k++) {
        double weight = weights->pair[k] / weights->pair[0];
        stencil->weights[stencil->count - radius + k] = weight;
        stencil->weights[radius - 1 - k] = family == WS_STAGGERED || family == WS_CENTRED ? -weight : weight;
        if (family == WS_SECOND) stencil->weights[radius] -= 2 * weight;
    }
}

/* With `weights` the rows have only images. In a supergrid layer, interpolation is scaled to stay symmetric
 * in the stretched energy. */
static void fill_edges(const ws_builder *builder, ws_stencil *stencil, ws_line line,
                       const ws_pair_weights *weights) {
    const ws_program *program = builder->program;
    int family = stencil->family, axis = stencil->axis;
    double leading = weights ? weights->pair[0] : ws_scheme_weights(&program->scheme, family).pair[0];
    bool is_stretched = family == WS_MIDPOINT && ws_supergrid_edges(builder, axis);
    for (int row = 0; row < ws_edge_rows(line.extent); row++) {
        int cell = ws_edge_cell(line.extent, row);
        double at = cell + 0.5 * (line.half != (family == WS_STAGGERED));
        if (!(ws_segment_of(line.extent, cell) & stencil->edges)) continue;
        if (weights && (at < line.extent->wall[WS_LOW] - line.extent->margin[WS_LOW] ||
                        at > line.extent->wall[WS_HIGH] + line.extent->margin[WS_HIGH]))
            continue;
        ws_taps taps = weights ? ws_centred_row(line, family, weights, cell)
                               : ws_operator_row(program, line, family, cell);
        for (int k = 0; k < taps.count; k++) {
            if (is_stretched)
                taps.weight[k] *= sqrt(ws_supergrid_slowing(program, axis, cell + 0.5 * !line.half) /
                                       ws_supergrid_slowing(program, axis, taps.cell[k] + 0.5 * line.half));
            stencil->rows[row][WS_BAND + taps.cell[k] - cell] = taps.weight[k] / leading;
        }
    }
}

static bool same_stencil(const ws_stencil *a, const ws_stencil *b, size_t row_bytes) {
    return a->axis == b->axis && a->first == b->first && a->count == b->count && a->edges == b->edges &&
           a->is_scaled == b->is_scaled && (!a->is_scaled || a->family == b->family) &&
           memcmp((const void *)a->weights, (const void *)b->weights, sizeof a->weights) == 0 &&
           (!b->rows || memcmp((const void *)a->rows, (const void *)b->rows, row_bytes) == 0);
}

static void add_column_profiles(ws_builder *builder, int index) {
    ws_program *program = builder->program;
    ws_stencil *stencil = &program->stencils[index];
    int rows = stencil->edges ? ws_edge_rows(&program->extents[stencil->axis]) : 0;
    for (int column = 0; column < WS_BAND_WIDTH; column++) {
        bool used = false;
        for (int row = 0; row < rows; row++) used |= stencil->rows[row][column] != 0;
        double *values = used ? WS_NEW(&program->arena, double, rows) : NULL;
        stencil->profiles[column] = -1;
        if (!values) continue;
        for (int row = 0; row < rows; row++) values[row] = stencil->rows[row][column];
        const char *name = ws_arena_format(&program->arena, "wall%d_%c%d", index,
                                           column < WS_BAND ? 'm' : 'p', abs(column - WS_BAND));
        stencil->profiles[column] =
            ws_add_profile(builder, (ws_profile){.name = name, .axis = stencil->axis, .values = values});
    }
}

static int intern_stencil(ws_builder *builder, const ws_stencil *stencil) {
    ws_program *program = builder->program;
    size_t row_bytes = (size_t)ws_edge_rows(&program->extents[stencil->axis]) * sizeof *stencil->rows;
    for (int k = 0; k < program->stencil_count; k++)
        if (same_stencil(&program->stencils[k], stencil, row_bytes)) return k;
    int index = ws_next_index(builder, &program->stencil_count, WS_MAX_STENCILS, "stencils");
    program->stencils[index] = *stencil;
    add_column_profiles(builder, index);
    return index;
}

ws_expr ws_stencil_node(ws_builder *builder, int variable, const ws_stencil *stencil) {
    int index = intern_stencil(builder, stencil);
    return ws_graph_add(builder->graph, (ws_node){.op = WS_STENCIL, .index = variable, .offset = {index}});
}

bool ws_allocate_rows(ws_builder *builder, ws_stencil *stencil) {
    size_t rows = (size_t)ws_edge_rows(&builder->program->extents[stencil->axis]);
    stencil->rows = ws_arena_alloc(&builder->program->arena, rows, sizeof *stencil->rows);
    return stencil->rows != NULL;
}

ws_expr ws_stencil_scale(ws_builder *builder, int axis, int family) {
    ws_graph *graph = builder->graph;
    if (!ws_keeps_units(builder)) return WS_ONE;
    ws_expr spacing = ws_graph_add(graph, (ws_node){.op = WS_SPACING, .axis = axis});
    return ws_div(graph, ws_constant(graph, ws_scheme_weights(&builder->program->scheme, family).pair[0]),
                  family == WS_MIDPOINT ? WS_ONE
                  : family == WS_SECOND ? ws_mul(graph, spacing, spacing)
                                        : spacing);
}

ws_expr ws_apply_stencil(ws_builder *builder, int variable, int axis, int family) {
    const ws_program *program = builder->program;
    ws_line line = ws_line_of(program, variable, axis);
    line.is_weak &= !builder->substep.is_output;
    unsigned sides = family == WS_MIDPOINT ? ws_supergrid_edges(builder, axis) : 0;
    for (int side = 0; side < 2; side++) sides |= (unsigned)(line.closure[side] != WS_ZERO_BEYOND) << side;
    if (line.extent->seafloor || (family == WS_STAGGERED && line.extent->contact_count))
        sides |= line.extent->contact_edges;
    ws_stencil stencil = {axis, family, .edges = ws_edges_of(line.extent, sides),
                          .is_scaled = ws_keeps_units(builder)};
    ws_pair_weights weights = ws_scheme_weights(&program->scheme, family);
    fill_middle(&stencil, &weights, line.half);
    if (builder->failed || (sides && !ws_allocate_rows(builder, &stencil))) return WS_ZERO;
    if (sides) fill_edges(builder, &stencil, line, NULL);
    return ws_stencil_node(builder, variable, &stencil);
}

ws_expr ws_apply_pairs(ws_builder *builder, int variable, int axis, int family,
                       const ws_pair_weights *weights) {
    ws_line line = ws_line_of(builder->program, variable, axis);
    unsigned sides = 0;
    for (int side = 0; side < 2; side++)
        if (line.closure[side] != WS_ZERO_BEYOND && !ws_is_one_sided(line.closure[side])) sides |= 1U << side;
    ws_stencil stencil = {axis, family, .edges = ws_edges_of(line.extent, sides)};
    fill_middle(&stencil, weights, line.half);
    if (builder->failed || (sides && !ws_allocate_rows(builder, &stencil))) return WS_ZERO;
    if (sides) fill_edges(builder, &stencil, line, weights);
    return ws_stencil_node(builder, variable, &stencil);
}

static ws_expr load(ws_builder *builder, int variable, const int32_t *offset) {
    return ws_graph_add(
        builder->graph,
        (ws_node){.op = WS_LOAD, .index = variable, .offset = {offset[0], offset[1], offset[2]}});
}

/* Reflects the read along `axis` and those after it, on the rows where it would leave the grid. */
static ws_expr read_reflected(ws_builder *builder, int variable, const int32_t *offset, int axis) {
    if (axis == WS_AXES) return load(builder, variable, offset);
    ws_expr value = read_reflected(builder, variable, offset, axis + 1);
    ws_line line = ws_line_of(builder->program, variable, axis);
    int side = offset[axis] > 0;
    if (line.closure[side] == WS_ZERO_BEYOND || ws_is_one_sided(line.closure[side])) return value;
    for (int rank = 0; rank < abs(offset[axis]); rank++) {
        int cell = line.extent->wall[side] + (side == WS_LOW ? rank : -rank - line.half);
        ws_taps taps = {0};
        ws_add_image(&taps, line, cell + offset[axis], 1);
        ws_expr sum = WS_ZERO;
        for (int k = 0; k < taps.count; k++) {
            int32_t image[WS_AXES] = {offset[0], offset[1], offset[2]};
            image[axis] = taps.cell[k] - cell;
            ws_expr term = read_reflected(builder, variable, image, axis + 1);
            sum = ws_add(builder->graph, sum,
                         ws_mul(builder->graph, ws_constant(builder->graph, taps.weight[k]), term));
        }
        value = ws_within(builder, axis, cell, cell + 1, sum, value);
    }
    return value;
}

ws_expr ws_read_shifted(ws_builder *builder, int variable, const int32_t *offset) {
    return read_reflected(builder, variable, offset, 0);
}

static ws_expr load_along(ws_builder *builder, int variable, int axis, int distance) {
    int32_t offset[WS_AXES] = {0};
    offset[axis] = distance;
    return load(builder, variable, offset);
}

/* Emitters define the scheme's own weights by name: the family, and the pair counted from 1. */
static ws_expr named_weight(ws_builder *builder, int family, int pair, double weight) {
    static const char *const families[WS_FAMILY_COUNT] = {"STAGGERED", "CENTRED", "SECOND", "MIDPOINT"};
    ws_program *program = builder->program;
    ws_pair_weights own = ws_scheme_weights(&program->scheme, family);
    double expected = pair ? own.pair[pair - 1] / own.pair[0] : 0;
    for (int k = 0; !pair && k < own.radius; k++) expected -= 2 * (own.pair[k] / own.pair[0]);
    if (weight == 1 || weight != expected) return ws_constant(builder->graph, weight);
    const char *name = ws_arena_format(&program->arena, "%s_W%d", families[family], pair);
    int label = 0;
    while (label < program->label_count && strcmp(program->labels[label], name) != 0) label++;
    if (label == program->label_count)
        label = ws_next_index(builder, &program->label_count, WS_MAX_LABELS, "named values");
    program->labels[label] = name;
    return ws_graph_add(builder->graph, (ws_node){.op = WS_WEIGHT, .index = label, .value = weight});
}

static ws_expr expand_middle(ws_builder *builder, int variable, const ws_stencil *stencil) {
    ws_graph *graph = builder->graph;
    int radius = stencil->count / 2;
    ws_expr sum = WS_ZERO;
    for (int pair = 0; pair < radius; pair++) {
        int before = radius - 1 - pair, after = stencil->count - radius + pair;
        double weight = stencil->weights[after];
        ws_expr both = ws_binary(graph, stencil->weights[before] == weight ? WS_ADD : WS_SUB,
                                 load_along(builder, variable, stencil->axis, stencil->first + after),
                                 load_along(builder, variable, stencil->axis, stencil->first + before));
        if (weight != 0)
            sum = ws_add(graph, ws_mul(graph, named_weight(builder, stencil->family, pair + 1, weight), both),
                         sum);
    }
    if (stencil->count % 2 == 0 || stencil->weights[radius] == 0) return sum;
    ws_expr weight = named_weight(builder, stencil->family, 0, stencil->weights[radius]);
    return ws_add(graph, ws_mul(graph, weight, load_along(builder, variable, stencil->axis, 0)), sum);
}

/* Those that are not 0 on some edges, as bits. */
static unsigned columns_on(const ws_program *program, const ws_stencil *stencil, unsigned edges) {
    const ws_extent *extent = &program->extents[stencil->axis];
    unsigned columns = 0;
    for (int row = 0; stencil->edges && row < ws_edge_rows(extent); row++)
        for (int column = 0; column < WS_BAND_WIDTH; column++)
            if (stencil->rows[row][column] != 0 && edges & ws_segment_of(extent, ws_edge_cell(extent, row)))
                columns |= 1U << column;
    return columns;
}

static ws_expr add_columns(ws_builder *builder, int variable, const ws_stencil *stencil, unsigned columns,
                           ws_expr sum) {
    for (int column = 0; column < WS_BAND_WIDTH; column++) {
        if (!(columns >> column & 1)) continue;
        ws_expr value = load_along(builder, variable, stencil->axis, column - WS_BAND),
                weight = ws_profile_value(builder, stencil->profiles[column]);
        sum = ws_add(builder->graph, ws_mul(builder->graph, weight, value), sum);
    }
    return sum;
}

/* A surface's rows are often longer than those on the far edge, whose sum then stops early. Only along z,
 * since subdomains must keep the order of a sum, and have other edges of x. */
static ws_expr expand_edges(ws_builder *builder, int variable, const ws_stencil *stencil, ws_expr middle) {
    unsigned all = columns_on(builder->program, stencil, WS_EVERYWHERE),
             high = columns_on(builder->program, stencil, WS_HIGH_EDGE);
    if (stencil->axis != WS_FAST || stencil->edges != (WS_LOW_EDGE | WS_HIGH_EDGE) || high == all)
        return ws_on_edges(builder, stencil->axis, stencil->edges,
                           add_columns(builder, variable, stencil, all, WS_ZERO), middle);
    ws_expr on_high = add_columns(builder, variable, stencil, high, WS_ZERO),
            on_low = add_columns(builder, variable, stencil, all & ~high, on_high);
    return ws_on_edges(builder, WS_FAST, WS_LOW_EDGE, on_low,
                       ws_on_edges(builder, WS_FAST, WS_HIGH_EDGE, on_high, middle));
}

ws_expr ws_expand_stencil(ws_builder *builder, ws_expr e) {
    int variable = builder->graph->nodes[e].index;
    const ws_stencil *stencil = &builder->program->stencils[builder->graph->nodes[e].offset[0]];
    ws_expr value = expand_edges(builder, variable, stencil, expand_middle(builder, variable, stencil));
    char letter = ws_axis_letter(builder->equations->dimensions, stencil->axis);
    char suffix[5] = {'_', stencil->family == WS_MIDPOINT || stencil->family < 0 ? 'i' : 'd', letter};
    if (stencil->family == WS_SECOND) suffix[3] = letter;
    return ws_named(builder, builder->program->variables[variable].name, suffix, value);
}
