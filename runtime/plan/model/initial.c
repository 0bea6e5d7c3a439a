/* Checks the initial fields, and writes them into a batch at rest. */
#include "runtime/plan/internal.h"

#include <float.h>
#include <math.h>

static bool check_initial(ws_plan *plan, int field, const ws_array *values, ws_error *error) {
    const int *size = plan->job.grid_size;
    const char *name = plan->program->equations->fields[field].name;
    ws_place place = plan->problem->initial[field].place;
    int64_t count = (int64_t)size[0] * size[1] * size[2], first_bad = count;
    if (ws_array_count(values) != (size_t)count)
        return ws_input_error(error, place, "initial %s does not have one value for each node of the grid",
                              name);
    double limit = ws_type_max(plan->descriptor.type);
#pragma omp parallel for reduction(min : first_bad) num_threads(count > 100000 ? plan->report.threads : 1)
    for (int64_t k = 0; k < count; k++)
        if (!(fabs(ws_array_get(values, (size_t)k)) <= limit) && k < first_bad) first_bad = k;
    if (first_bad == count) return true;
    int node[WS_AXES] = {(int)(first_bad / size[2] / size[1]), (int)(first_bad / size[2] % size[1]),
                         (int)(first_bad % size[2])};
    return ws_input_error(error, place, "initial %s is %g in %s; it must be finite in this precision", name,
                          ws_array_get(values, (size_t)first_bad), ws_describe_node(plan, node).text);
}

static bool write_initial_field(ws_plan *plan, ws_flight *flight, int field, ws_error *error) {
    ws_engine *engine = flight->engine;
    const ws_input *input = &plan->problem->initial[field];
    const ws_array_facts *array = &plan->descriptor.arrays[plan->program->variable_of[field]];
    const int *size = plan->job.grid_size;
    ws_view first = ws_array_view(&plan->descriptor, array, flight->batch.state, plan->job.grid_start, NULL);
    if (!input->fetch) {
        char *one = engine->allocate(engine, sizeof(double));
        ws_write_cells(engine, (ws_view){one, {0}}, &input->constant, WS_FLOAT64, (int[]){1, 1, 1});
        engine->copy(engine, first, (ws_view){one, {0}}, size, 1, false);
        engine->release(engine, one);
    } else if (engine != plan->engine || !ws_copy_initial_on_gpu(plan, field, first)) {
        ws_array values = {0};
        bool ok = input->fetch(input->context, &values, error) && check_initial(plan, field, &values, error);
        if (ok) ws_write_cells(engine, first, values.data, values.type, size);
        ws_array_free(&values);
        if (!ok) return false;
    }
    for (int shot = 1; shot < flight->batch.count; shot++)
        engine->copy(engine,
                     ws_array_view(&plan->descriptor, array, ws_shot_state(engine, &flight->batch, shot),
                                   plan->job.grid_start, NULL),
                     first, size, 1, false);
    return ws_engine_status(engine, error);
}

bool ws_write_initial(void *context, ws_flight *flight, ws_error *error) {
    ws_plan *plan = context;
    for (int f = 0; f < plan->program->equations->field_count; f++)
        if (plan->usage.has_initial[f] && plan->program->variable_of[f] >= 0 &&
            !write_initial_field(plan, flight, f, error))
            return false;
    return true;
}
