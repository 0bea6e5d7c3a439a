/* Compiles a problem's shape, and the expressions in the materials that a plan evaluates on the host. */
#include "codegen/analysis/runge_kutta.h"
#include "codegen/ir/algebra.h"
#include "codegen/rewrite/factors.h"
#include "runtime/plan/internal.h"

#include <math.h>
#include <string.h>

static void add_source_term(const ws_graph *graph, ws_source_term term, ws_compile_options *options) {
    ws_expr factor = term.coefficient, *known = &options->source_factors[term.field];
    options->has_source[term.field] = true;
    if (!ws_contains(graph, factor, WS_BIT(WS_MATERIAL))) return;
    for (const ws_node *node; (node = &graph->nodes[factor])->op == WS_MUL || node->op == WS_NEG;) {
        bool second = ws_contains(graph, node->operand[1], WS_BIT(WS_MATERIAL));
        if (second && ws_contains(graph, node->operand[0], WS_BIT(WS_MATERIAL))) break;
        factor = node->operand[second];
    }
    *known = *known == WS_ZERO || *known == factor ? factor : WS_NONE;
}

static ws_compile_options options_for(const ws_problem *problem, const ws_gradient_options *gradient) {
    static const ws_gradient_options none;
    const bool *by = (gradient ? gradient : &none)->by.has;
    ws_compile_options options = {
        .records = problem->record,
        .views = problem->snapshots.quantities,
        .record_count = problem->record_count,
        .view_count = gradient ? 0 : problem->snapshots.count,
        .finals = problem->final,
        .final_count = gradient && gradient->traces_only ? 0 : problem->final_count,
        .has_adjoint = gradient != NULL,
        .has_segments = gradient && gradient->in_segments,
        .subsamples = gradient && (gradient->every > 1 || ws_may_choose_interval(problem, gradient))};
    for (int m = 0; m < problem->equations->material_count; m++) {
        options.varies[m] = problem->model[m].fetch || by[m];
        options.differentiated[m] = by[m];
    }
    for (int f = 0; f < problem->equations->field_count; f++)
        options.has_initial[f] =
            problem->initial[f].fetch || problem->initial[f].constant != 0 || by[WS_FIRST_INITIAL + f];
    for (int f = 0; f < problem->equations->field_count; f++)
        options.is_left_out[f] = problem->initial[f].is_left_out;
    for (const ws_shot *shot = problem->shots; shot < problem->shots + problem->shot_count; shot++)
        for (const ws_source *source = shot->sources; source < shot->sources + shot->source_count; source++)
            for (int t = 0; t < source->term_count; t++)
                add_source_term(&problem->equations->graph, source->terms[t], &options);
    for (int f = 0; by[WS_WAVELETS] && f < problem->equations->field_count; f++)
        options.source_factors[f] = WS_NONE;
    return options;
}

/* That each material is finite, and then the equations' conditions. */
static void list_checks(const ws_compilation *c, ws_expr *checks) {
    ws_graph *graph = &c->program->graph;
    const ws_equations *equations = c->program->equations;
    for (int m = 0; m < equations->material_count; m++) {
        ws_expr size =
            ws_unary(graph, WS_ABS, ws_leaf(graph, c->options.varies[m] ? WS_MATERIAL : WS_PARAMETER, m));
        *checks++ = ws_binary(graph, WS_LT, size, ws_constant(graph, INFINITY));
    }
    for (int k = 0; k < equations->condition_count; k++)
        *checks++ = ws_lower_static(c->program, c->options.varies, equations->conditions[k].holds, 0);
}

static const ws_symbol *find_symbol(const ws_compilation *c, bool is_whole) {
    ws_symbol *symbol = is_whole ? &c->formulas->system : &c->formulas->symbol;
    if (c->program->equations->linearised ||
        !(is_whole ? ws_find_whole_symbol : ws_find_symbol)(c->program, c->options.varies, symbol))
        return NULL;
    /* A limit that itself depends on the step is none that could choose it. */
    return c->problem->time.dt > 0 || !ws_symbol_reads_dt(symbol) ? symbol : NULL;
}

bool ws_has_local_coupling(const ws_program *program) {
    const ws_coupling *coupling = &program->coupling;
    bool found = false;
    for (int a = 0; program->equations->form == WS_FORM_DT && a < program->equations->field_count; a++)
        for (int b = 0; b < a; b++)
            found |= (coupling->reads[a][b] & coupling->reads[b][a] & WS_READ_HERE) != 0;
    return found;
}

const ws_symbol *ws_symbol_of_waves(const ws_compilation *c) {
    return c->system ? c->system : c->coupled ? c->coupled : c->symbol;
}

/* Where leapfrog steps a term explicitly and only sources drive it, its error is that of any wave. */
static ws_expr oscillation_squared(const ws_compilation *c) {
    const ws_symbol *symbol = ws_symbol_of_waves(c);
    return symbol ? ws_oscillation_squared(c->program, symbol, c->system || !ws_only_sources_drive(c))
                  : WS_ZERO;
}

/* 1 on the last row above a sea floor, which is no contact. */
static ws_expr above_seafloor(ws_program *program) {
    ws_graph *g = &program->graph;
    const ws_scheme *scheme = &program->scheme;
    if (!scheme->seafloor) return WS_ZERO;
    double spacing = scheme->grid.spacing[WS_FAST];
    ws_expr distance = ws_sub(g, ws_graph_add(g, (ws_node){.op = WS_COORDINATE, .axis = WS_FAST}),
                              ws_constant(g, scheme->grid.origin[WS_FAST] + scheme->seafloor * spacing));
    return ws_binary(g, WS_LT, ws_unary(g, WS_ABS, distance), ws_constant(g, spacing / 2));
}

/* With `compares` it adds the map, whose input is 1 more than a known node, or 0 outside the known rows. */
static bool flatten_contacts(const ws_compilation *c, bool compares) {
    enum { MOST_STIFFNESSES = 31 };
    ws_program *program = c->program;
    ws_graph *g = &program->graph;
    ws_expr contacts = WS_ZERO, along_fast = WS_ZERO, stiffnesses = WS_ZERO;
    ws_wave_factors factors = ws_find_wave_factors(program->equations, g, &program->coupling, ~0U);
    bool may_have_any = ws_model_varies(c) && !program->scheme.plain_interfaces;
    for (int axis = 0; may_have_any && axis < WS_AXES; axis++) {
        ws_expr bit = ws_mul(g, ws_constant(g, 1 << axis), ws_lower_contact(program, &c->options, axis));
        contacts = ws_add(g, contacts, bit);
        if (axis == WS_FAST) along_fast = bit;
    }
    for (int k = may_have_any ? factors.count : 0; k--;)
        stiffnesses = ws_add(
            g, stiffnesses,
            ws_where(g, ws_lower_static(program, c->options.varies, factors.list[k], 0), WS_ONE, WS_ZERO));
    stiffnesses = ws_binary(g, WS_MIN, stiffnesses, ws_constant(g, MOST_STIFFNESSES));
    ws_expr node = ws_add(g, contacts, ws_mul(g, ws_constant(g, 1 << WS_AXES), stiffnesses));
    if (compares && c->formulas->patch.fields && contacts != WS_ZERO) {
        ws_expr known = ws_leaf(g, WS_UNKNOWN, 0),
                differs = ws_where(g, known, ws_sub(g, ws_add(g, node, WS_ONE), known), contacts);
        ws_add_contact_map(program,
                           ws_sub(g, differs, ws_where(g, above_seafloor(program), along_fast, WS_ZERO)));
    }
    return ws_flatten(g, &node, 1, &program->arena, &c->formulas->contacts);
}

static bool flatten_terms(ws_program *program, const ws_symbol *symbol, ws_formula *formula) {
    int count = symbol ? symbol->term_count : 0;
    ws_expr *roots = WS_NEW(&program->arena, ws_expr, count);
    for (int t = 0; roots && t < count; t++) roots[t] = symbol->terms[t].coefficient;
    return roots && ws_flatten(&program->graph, roots, count, &program->arena, formula);
}

static void flatten_formulas(ws_compilation *c, const ws_settings *settings) {
    bool checks_on_device = settings->reloads && !settings->limits;
    ws_program *program = c->program;
    ws_model_formulas *formulas = c->formulas;
    ws_graph *graph = &program->graph;
    ws_arena *arena = &program->arena;
    formulas->check_count = program->equations->material_count + program->equations->condition_count;
    ws_expr *roots =
        WS_NEW(arena, ws_expr, program->uniform_count + WS_SCAN_FIRST_CHECK + formulas->check_count);
    if (!roots) return;
    bool ok = flatten_terms(program, c->symbol, &formulas->terms) &&
              flatten_terms(program, c->system ? c->system : c->coupled, &formulas->system_terms);
    for (int k = 0; k < program->uniform_count; k++) roots[k] = program->uniforms[k].definition;
    ok &= ws_flatten(graph, roots, program->uniform_count, arena, &formulas->uniforms);
    roots[WS_SCAN_SCORE] = c->symbol ? ws_stiffness_score(program, c->symbol) : WS_ZERO;
    roots[WS_SCAN_SLOWEST] = c->symbol ? ws_slowest_speed_squared(program, c->symbol) : WS_ZERO;
    roots[WS_SCAN_WITHIN_GROUPS] = c->system ? ws_within_group_score(program, c->system) : WS_ZERO;
    roots[WS_SCAN_OSCILLATION] = oscillation_squared(c);
    formulas->may_oscillate = roots[WS_SCAN_OSCILLATION] != WS_ZERO;
    list_checks(c, roots + WS_SCAN_FIRST_CHECK);
    ok &= ws_flatten(graph, roots, WS_SCAN_FIRST_CHECK + formulas->check_count, arena, &formulas->scan);
    ws_expr kinds[2] = {0};
    if (c->symbol) ws_wave_kinds(program, c->symbol, &kinds[0], &kinds[1]);
    ok &= ws_flatten(graph, kinds, 2, arena, &formulas->wave_kinds);
    if (!c->symbol || !ws_model_varies(c) || !ws_find_patch(program, c->options.varies, &formulas->patch))
        formulas->patch = (ws_patch){0};
    ok &= ws_flatten(graph, formulas->patch.factors, formulas->patch.factor_count, arena, &formulas->factors);
    ok &= flatten_contacts(c, checks_on_device && settings->compares_contacts);
    if (checks_on_device && ws_model_varies(c))
        ws_add_check_map(program, formulas->patch.factors, formulas->patch.factor_count,
                         roots + WS_SCAN_FIRST_CHECK, formulas->check_count);
    arena->failed |= !ok;
}

static bool compile(ws_compilation *c, const ws_scheme *scheme, const ws_settings *settings,
                    ws_error *error) {
    const ws_problem *problem = c->problem;
    if (c->options.has_adjoint && !c->options.record_count && !c->options.final_count)
        return ws_input_error(error, problem->place,
                              "a gradient needs something to compare: give record, or final");
    if (scheme->stores_float16 && c->options.has_adjoint && settings->gradient->compressed)
        return ws_input_error(
            error, problem->place,
            "with storage = \"float16\" the checkpoints have 16 bits already, and cannot be compressed");
    if (!(c->program = ws_compile(problem->equations, scheme, &c->options, error))) return false;
    if (c->options.has_adjoint && settings->gradient->every > 1 && c->program->adjoint_needs_tapes)
        return ws_input_error(error, problem->place,
                              "the adjoint of nonlinear equations needs every step, so the gradient cannot "
                              "be subsampled in time");
    if (!ws_lay_out(c->program, settings->backend == WS_CUDA, &c->layout)) {
        const int *size = problem->scheme.grid.size;
        return ws_input_error(error, problem->place, "a grid of %.3g cells needs more than 1e8 GB of memory",
                              (double)size[0] * size[1] * size[2]);
    }
    if (!(c->formulas = WS_NEW(&c->program->arena, ws_model_formulas, 1))) return ws_out_of_memory(error);
    c->reads_coordinates = ws_reads_coordinates(problem->equations);
    c->system = problem->equations->method == WS_RK4 ? find_symbol(c, true) : NULL;
    /* The waves alone say too little about a Runge-Kutta step. */
    c->symbol = c->system || problem->equations->method == WS_LEAPFROG ? find_symbol(c, false) : NULL;
    if (c->symbol && !c->system && ws_has_local_coupling(c->program)) c->coupled = find_symbol(c, true);
    flatten_formulas(c, settings);
    if (c->program->graph.failed)
        return ws_input_error(
            error, problem->place,
            "the equations' factors grow past the limit of %d operations, nested %d deep; simplify them",
            WS_MAX_NODES, WS_MAX_DEPTH);
    return (!c->program->arena.failed && ws_describe_program(c)) || ws_out_of_memory(error);
}

ws_compilation *ws_compile_window(const ws_problem *problem, const ws_scheme *scheme,
                                  const ws_settings *settings, const ws_compilation *whole,
                                  const ws_window *window, ws_error *error) {
    ws_compilation *c = calloc(1, sizeof *c);
    if (!c) return (void)ws_out_of_memory(error), NULL;
    c->problem = problem;
    c->options = options_for(problem, settings->gradient);
    c->options.has_first_layout = settings->has_first_layout;
    c->options.for_c_kernels = settings->backend != WS_CUDA && settings->backend != WS_REFERENCE;
    c->options.in_parts = window && window->hooks;
    c->options.has_shot_models = ws_has_shot_models(problem);
    c->whole = whole;
    c->options.whole = whole && c->options.in_parts ? whole->program : NULL;
    if (window) memcpy(c->first_node, window->first, sizeof c->first_node);
    /* The whole places a window's points, so their arrays must be numbered alike. */
    if (whole) memcpy(c->options.has_source, whole->options.has_source, sizeof c->options.has_source);
    if (whole)
        memcpy(c->options.source_factors, whole->options.source_factors, sizeof c->options.source_factors);
    if (compile(c, scheme, settings, error)) return c;
    ws_free_compilation(c);
    return NULL;
}

ws_compilation *ws_compile_problem(const ws_problem *problem, const ws_settings *settings, ws_error *error) {
    return ws_compile_window(problem, &problem->scheme, settings, NULL, NULL, error);
}

bool ws_fuse_compilation(ws_compilation *c, bool may_copy, ws_error *error) {
    if (c->descriptor.dimensions < 3) return true;
    return ws_fuse(c->program, &c->options, may_copy, error) &&
           ((ws_lay_out(c->program, true, &c->layout) && ws_describe_program(c)) || ws_out_of_memory(error));
}

void ws_free_compilation(ws_compilation *c) {
    if (c) ws_program_free(c->program);
    free(c);
}
