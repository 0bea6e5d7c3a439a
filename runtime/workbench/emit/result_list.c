#include "runtime/workbench/emit/result_list.h"

#include "runtime/output/outputs.h"

static ws_kit_result positions(const ws_outputs *outputs, bool sources, ws_arena *arena) {
    const ws_problem *problem = outputs->problem;
    size_t points = sources ? outputs->most_sources : outputs->most_receivers,
           dimensions = (size_t)problem->equations->dimensions;
    ws_array array = {
        .rank = 3, .shape = {(size_t)problem->shot_count, points, dimensions}, .type = WS_FLOAT64};
    double *values = array.data = WS_NEW(arena, double, ws_array_count(&array));
    for (size_t shot = 0; values && shot < array.shape[0]; shot++)
        ws_list_positions(problem, (int)shot, sources, points, values + shot * points * dimensions);
    return (ws_kit_result){sources ? "sources.npy" : "receivers.npy", array};
}

bool ws_list_kit_results(const ws_problem *problem, const ws_plan *plan, ws_arena *arena,
                         ws_kit_results *results, ws_error *error) {
    ws_outputs outputs;
    bool ok = ws_outputs_plan(&outputs, problem, plan, "npy", error);
    int count = outputs.first[WS_OUTPUT_KINDS];
    ws_kit_result *list = WS_NEW(arena, ws_kit_result, count + 2);
    if (ok && list) {
        for (int k = 0; k < count; k++)
            list[k] =
                (ws_kit_result){ws_arena_format(arena, "%s", outputs.list[k].file), outputs.list[k].shape};
        list[count] = positions(&outputs, true, arena);
        list[count + 1] = positions(&outputs, false, arena);
        *results = (ws_kit_results){list, count + 2};
    }
    ws_outputs_free(&outputs);
    return ok && (!arena->failed || ws_out_of_memory(error));
}
