#include "runtime/plan/earth/earth.h"

#include <stdlib.h>
#include <string.h>

bool ws_averages_model(const ws_problem *given) {
    bool has_functions = !given->is_rewritten && ws_find_refinement(given, (int[WS_AXES]){0});
    for (int m = 0; m < given->equations->material_count; m++)
        has_functions |= given->model[m].sample != NULL;
    return has_functions && !given->scheme.plain_interfaces && given->equations->form != WS_FORM_NEXT;
}

bool ws_open_earth(const ws_problem *given, ws_earth **opened, ws_error *error) {
    bool has_functions = ws_averages_model(given), has_terrain = ws_has_terrain(given);
    *opened = NULL;
    if (given->is_rewritten || (!has_terrain && !has_functions)) return true;
    ws_earth *earth = calloc(1, sizeof *earth);
    if (!earth) return ws_out_of_memory(error);
    earth->given = given;
    earth->problem = *given;
    earth->equations = *given->equations;
    earth->problem.equations = &earth->equations;
    earth->problem.is_rewritten = true;
    bool ok = ws_graph_copy(&earth->equations.graph, &given->equations->graph) || ws_out_of_memory(error);
    ok = ok && (!has_functions || ws_open_averaging(earth, error));
    ok = ok && (!has_terrain || ws_follow_terrain(earth, error));
    ok = ok && (!has_functions || ws_average_functions(earth, error));
    if (ok && (earth->arena.failed || earth->equations.graph.failed)) ok = ws_out_of_memory(error);
    if (ok) *opened = earth;
    if (!ok) ws_close_earth(earth);
    return ok;
}

void ws_close_earth(ws_earth *earth) {
    if (!earth) return;
    ws_free_averaging(earth->averaging);
    ws_graph_free(&earth->equations.graph);
    ws_arena_free(&earth->arena);
    free(earth);
}

int ws_add_hidden_material(ws_earth *earth, const char *name, ws_input input) {
    ws_equations *equations = &earth->equations;
    if (equations->material_count == WS_MAX_MATERIALS) return -1;
    equations->materials[equations->material_count] = (ws_material){.name = name, .place = input.place};
    earth->problem.model[equations->material_count] = input;
    return equations->material_count++;
}

ws_array ws_planes_shape(const ws_problem *problem, int count, ws_type type) {
    ws_array shape = ws_grid_shape(problem->equations->dimensions, problem->scheme.grid.size, type);
    if (count) shape.shape[0] = (size_t)count;
    return shape;
}

bool ws_keep_planes(ws_array *values, int first, int count, ws_error *error) {
    ws_array all = *values, part = ws_array_borrow(values);
    if (all.owned && !all.mapped_bytes && all.shape[0] == (size_t)count) return true;
    part.data = (char *)all.data + ws_array_bytes(&all) / all.shape[0] * (size_t)first;
    part.shape[0] = (size_t)count;
    *values = (ws_array){0};
    bool ok = ws_array_create(values, part.rank, part.shape, part.type, error) &&
              ws_array_copy(values, &part, error);
    ws_array_free(&all);
    return ok;
}

bool ws_fetch_planes(const ws_problem *problem, const ws_input *input, int first, int count, ws_array *values,
                     ws_error *error) {
    ws_array whole = ws_planes_shape(problem, 0, WS_FLOAT64);
    bool wants_all = !count || (size_t)count == whole.shape[0];
    if (!ws_fetch_on_host(input, first, wants_all ? 0 : count, values, error)) return false;
    bool is_whole = ws_array_count(values) == ws_array_count(&whole);
    if (wants_all && !is_whole)
        return ws_input_error(error, input->place,
                              "an array does not have one value for each node of the grid");
    values->rank = whole.rank;
    if (!is_whole) whole.shape[0] = (size_t)count;
    memcpy(values->shape, whole.shape, sizeof whole.shape);
    return wants_all || !is_whole || ws_keep_planes(values, first, count, error);
}
