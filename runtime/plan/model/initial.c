/* Checks the initial fields, and writes them into a batch at rest. */
#include "runtime/plan/model/internal.h"

#include <math.h>
#include <string.h>

/* Some value is not finite in the run's precision; this names the first. */
static bool refuse_initial(const ws_model *model, int field, ws_array *values, ws_error *error) {
    const ws_problem *problem = model->compilation->problem;
    if (!ws_array_move(values, NULL, error)) return false;
    size_t bad = 0;
    while (bad + 1 < ws_array_count(values) &&
           fabs(ws_array_get(values, bad)) <= ws_type_max(model->descriptor->type))
        bad++;
    int node[WS_AXES];
    ws_node_numbered(model->compilation, (int64_t)bad, node);
    return ws_input_error(error, problem->initial[field].place,
                          "initial %s is %g in %s; it must be finite in this precision",
                          problem->equations->fields[field].name, ws_array_get(values, bad),
                          ws_describe_node(model->compilation, node).text);
}

static bool write_field(const ws_model *model, ws_wavefield *batch, int field, ws_error *error) {
    const ws_problem *problem = model->compilation->problem;
    const ws_input *input = &problem->initial[field];
    const int *size = model->descriptor->grid_size, *start = model->descriptor->grid_start;
    int array = model->compilation->program->variable_of[field];
    ws_engine *engine = batch->engine;
    ws_view first = ws_field_view(batch, 0, array, 0, start);
    ws_array values = {1, {1}, WS_FLOAT64, .data = (void *)&input->constant};
    bool ok = input->fetch ? input->fetch(input->context, memset(&values, 0, sizeof values), error)
                           : ws_array_move(&values, engine->device, error);
    if (ok && input->fetch && ws_array_count(&values) != ws_cell_count(size))
        ok = ws_input_error(error, input->place,
                            "initial %s does not have one value for each node of the grid",
                            problem->equations->fields[field].name);
    if (ok && input->fetch) ws_write_cells(engine, first, &values, size);
    if (ok && !input->fetch)
        engine->copy(engine, first, (ws_view){values.data, .is_double = true}, size, 1, false);
    ok = ok && (isfinite(ws_peak_of(engine, first, size)) || refuse_initial(model, field, &values, error));
    ws_array_free(&values);
    for (int slot = 1; ok && slot < batch->batch.count; slot++)
        engine->copy(engine, ws_field_view(batch, slot, array, 0, start), first, size, 1, false);
    return ok && ws_device_status(engine->device, error);
}

bool ws_write_initial(void *context, ws_wavefield *batch, ws_error *error) {
    const ws_compilation *c = ((const ws_model *)context)->compilation;
    for (int f = 0; f < c->program->equations->field_count; f++)
        if (c->options.has_initial[f] && c->program->variable_of[f] >= 0 &&
            !write_field(context, batch, f, error))
            return false;
    return true;
}
