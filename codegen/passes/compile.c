/* The passes from equations to a discrete program, in order. */
#include "codegen/ir/regions.h"
#include "codegen/passes/builder.h"

#include <stdlib.h>
#include <string.h>

static void need_quantity(ws_builder *builder, ws_quantity quantity, bool *needed) {
    if (!quantity.is_observable) {
        needed[quantity.index] = true;
        return;
    }
    int nodes;
    ws_expr *order =
        ws_graph_order(builder->graph, &builder->equations->observables[quantity.index].value, 1, &nodes);
    for (int n = 0; n < nodes; n++) {
        const ws_node *node = &builder->graph->nodes[order[n]];
        if (node->op == WS_FIELD || node->op == WS_RATE) needed[node->index] = true;
    }
    free(order);
}

static void need_quantities(ws_builder *builder, const ws_quantity *quantities, int count, bool *needed) {
    for (int k = 0; k < count; k++)
        for (int c = 0; c == 0 || c < ws_component_count(builder->equations, quantities[k]); c++)
            need_quantity(builder, ws_component_of(builder->equations, quantities[k], c), needed);
}

static void find_needed(ws_builder *builder, bool *needed) {
    const ws_compile_options *options = builder->options;
    bool any = false;
    for (int k = 0; k < options->final_count; k++) needed[options->finals[k]] = true;
    need_quantities(builder, options->records, options->record_count, needed);
    need_quantities(builder, options->views, options->view_count, needed);
    for (int f = 0; f < builder->equations->field_count; f++) any |= needed[f];
    /* A run with no output is there to be timed, so it steps the system of its first equation. */
    if (!any) needed[builder->equations->statements[0].field] = true;
    ws_close_needed(builder->equations, &builder->program->coupling, needed);
    for (int f = 0; f < builder->equations->field_count; f++) {
        const ws_field *field = &builder->equations->fields[f];
        if (!field->is_rate) continue;
        needed[f] |= options->has_initial[f] && needed[field->rate_of];
        if (options->has_source[f])
            ws_build_error(builder, field->place, "%s has no equation for a source to drive; drive %s",
                           field->name, builder->equations->fields[field->rate_of].name);
    }
}

static int add_field_variable(ws_builder *builder, int f, const char *suffix) {
    const ws_field *field = &builder->equations->fields[f];
    int v = ws_add_variable(builder, field->name, suffix, WS_STATE, field->position);
    ws_variable *variable = &builder->program->variables[v];
    variable->field = f;
    variable->is_weak = builder->program->coupling.is_weak[f];
    variable->half_step =
        ws_is_on_half_steps(builder->equations, &builder->program->coupling, f) || field->is_rate;
    memcpy(variable->closure, builder->closures[field->is_rate ? field->rate_of : f],
           sizeof variable->closure);
    return v;
}

static void add_fields(ws_builder *builder) {
    ws_program *program = builder->program;
    ws_form form = builder->equations->form;
    bool needed[WS_MAX_FIELDS] = {0};
    find_needed(builder, needed);
    for (int f = 0; f < builder->equations->field_count; f++) {
        int v = program->variable_of[f] = needed[f] ? add_field_variable(builder, f, "") : -1;
        bool reads_neighbours =
            form == WS_FORM_NEXT && program->coupling.reads[f][f] & (WS_READ_DERIVATIVE | WS_READ_NEARBY);
        if (v < 0 || program->coupling.statement[f] < 0 || !(form == WS_FORM_DTT || reads_neighbours))
            continue;
        int partner = add_field_variable(builder, f, "_before");
        program->variables[v].partner = partner;
        program->variables[partner].partner = v;
        program->variables[partner].is_scratch = form == WS_FORM_NEXT || program->scheme.stores_float16;
        if (form != WS_FORM_DTT || !program->scheme.stores_float16) continue;
        int change = program->variables[v].change = add_field_variable(builder, f, "_step");
        program->variables[change].half_step = true;
    }
}

/* Receivers read state as the step finds it, so no later than its update; a temporary, right after its own.
 */
static void mark_sampled(ws_program *program) {
    ws_span step = program->phases[WS_STEP];
    for (int c = 0; c < program->channel_count; c++)
        for (int t = 0; t < program->channels[c].count; t++) {
            int v = program->channels[c].terms[t].variable;
            ws_variable *variable = &program->variables[v];
            for (int s = step.first; s < step.first + step.count; s++)
                if (ws_stage_writes(program, &program->stages[s], v))
                    variable->sampled_before = s - step.first + (variable->role == WS_TEMPORARY);
        }
}

static void end_phase(ws_program *program, ws_phase phase) {
    int first = phase == WS_INIT ? 0 : program->phases[phase - 1].first + program->phases[phase - 1].count;
    program->phases[phase] = (ws_span){first, program->stage_count - first};
}

static bool is_sound(const ws_builder *builder) {
    return !builder->failed && !builder->graph->failed && !builder->program->arena.failed;
}

static ws_expr zero_field(ws_rewriter *rewriter, ws_expr e) {
    return WS_BIT(rewriter->graph->nodes[e].op) & WS_FIELD_READS ? WS_ZERO : WS_NONE;
}

static bool is_forced(const ws_builder *builder) {
    const ws_equations *equations = builder->equations;
    bool forced = false;
    for (int k = 0; k < 2 * WS_AXES; k++)
        forced |= ws_drives_fields(&builder->program->scheme.sides[k / 2][k % 2]);
    ws_rewriter rewriter = {.graph = builder->graph, .replace = zero_field, .only = WS_FIELD_READS};
    for (int k = 0; k < equations->statement_count; k++)
        forced |= ws_rewrite(&rewriter, equations->statements[k].right) != WS_ZERO;
    ws_memo_free(&rewriter.done);
    return forced;
}

static bool build(ws_builder *builder, bool optimise) {
    ws_program *program = builder->program;
    const ws_compile_options *options = builder->options;
    if (!ws_check_staggering(&builder->staggering, builder->error)) return false;
    if (!ws_find_coupling(builder->equations, builder->graph, &program->coupling, builder->error))
        return false;
    ws_plan_domain(builder);
    if (builder->failed) return false;
    add_fields(builder);
    program->is_forced = is_forced(builder);

    ws_build_start(builder);
    end_phase(program, WS_INIT);
    program->records =
        ws_build_outputs(builder, options->records, program->record_count = options->record_count, false);
    ws_build_step(builder);
    end_phase(program, WS_STEP);
    mark_sampled(program);
    program->views =
        ws_build_outputs(builder, options->views, program->view_count = options->view_count, true);
    end_phase(program, WS_SNAPSHOT);

    if (is_sound(builder) && !optimise) return true;
    if (is_sound(builder)) (options->plain ? ws_hoist_long_factors : ws_hoist)(builder);
    if (is_sound(builder) && options->has_adjoint) ws_build_adjoint(builder);
    if (is_sound(builder) && options->plain) return true;
    if (is_sound(builder) && program->scheme.stores_float16) ws_store_in_float16(builder);
    if (is_sound(builder)) ws_fix_roundings(builder);
    if (is_sound(builder) && options->for_c_kernels) ws_shorten_adjoint_lags(builder);
    if (is_sound(builder)) ws_build_maps(builder);
    if (is_sound(builder)) return ws_verify_program(program, builder->error);
    if (builder->failed) return false;
    if (program->arena.failed) return ws_out_of_memory(builder->error);
    return ws_input_error(
        builder->error, builder->place,
        "these equations grow past the limit of %d operations, nested %d deep; simplify them", WS_MAX_NODES,
        WS_MAX_DEPTH);
}

static ws_builder *open_builder(ws_program *program, const ws_compile_options *options, ws_error *error) {
    ws_builder *builder = calloc(1, sizeof *builder);
    if (!builder) return NULL;
    builder->program = program;
    builder->graph = &program->graph;
    builder->equations = program->equations;
    builder->options = options;
    builder->staggering = (ws_staggering){.equations = program->equations, .graph = &program->graph};
    builder->place = program->equations->statements[0].place;
    builder->error = error;
    return builder;
}

static void close_builder(ws_builder *builder) {
    if (!builder) return;
    ws_staggering_free(&builder->staggering);
    ws_memo_free(&builder->substep.lowered);
    ws_memo_free(&builder->substep.stored);
    free(builder);
}

static ws_program *compile(const ws_equations *equations, const ws_scheme *scheme,
                           const ws_compile_options *options, bool optimise, ws_error *error) {
    ws_program *program = calloc(1, sizeof *program);
    ws_builder *builder = NULL;
    if (program && ws_graph_copy(&program->graph, &equations->graph)) {
        program->equations = equations;
        program->scheme = *scheme;
        program->unfused = program->stages;
        program->coefficient_map = program->material_map = program->check_map = program->contact_map = -1;
        program->in_parts = options->in_parts;
        program->has_shot_models = options->has_shot_models;
        program->starts_at_rest = true;
        for (int f = 0; f < equations->field_count; f++) program->starts_at_rest &= !options->has_initial[f];
        builder = open_builder(program, options, error);
    }
    bool ok = !builder ? ws_out_of_memory(error)
              : equations->statement_count == 0
                  ? ws_input_error(error, WS_NOWHERE, "the equations have no Dt, Dtt or Next statement")
                  : build(builder, optimise);
    close_builder(builder);
    if (ok) return program;
    ws_program_free(program);
    return NULL;
}

ws_program *ws_compile(const ws_equations *equations, const ws_scheme *scheme,
                       const ws_compile_options *options, ws_error *error) {
    return compile(equations, scheme, options, true, error);
}

ws_program *ws_lower_only(const ws_equations *equations, const ws_scheme *scheme,
                          const ws_compile_options *options, ws_error *error) {
    return compile(equations, scheme, options, false, error);
}

bool ws_fuse(ws_program *program, const ws_compile_options *options, bool may_copy, ws_error *error) {
    ws_builder *builder = open_builder(program, options, error);
    if (builder) ws_fuse_stages(builder, may_copy);
    bool ok = builder && is_sound(builder) ? ws_verify_program(program, error)
                                           : !(builder && builder->failed) && ws_out_of_memory(error);
    close_builder(builder);
    return ok;
}

ws_expr ws_lower_contact(ws_program *program, const ws_compile_options *options, int axis) {
    ws_error unused;
    ws_builder *builder = open_builder(program, options, &unused);
    program->graph.failed |= !builder;
    ws_expr value = builder ? ws_contact_after_node(builder, axis) : WS_ZERO;
    close_builder(builder);
    return value;
}

ws_expr ws_lower_static(ws_program *program, const bool *varies, ws_expr e, ws_position position) {
    ws_compile_options options = {0};
    ws_error unused;
    memcpy(options.varies, varies, sizeof options.varies);
    ws_builder *builder = open_builder(program, &options, &unused);
    program->graph.failed |= !builder;
    ws_expr value = builder ? ws_lower(builder, e, position) : WS_ZERO;
    close_builder(builder);
    return value;
}

void ws_program_free(ws_program *program) {
    if (!program) return;
    free(program->maps.items);
    ws_graph_free(&program->graph);
    ws_arena_free(&program->arena);
    free(program);
}
