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

/* Gives a field in float16 the scale for these values, in every slot that is to have them. */
static bool set_scales(const ws_model *model, ws_wavefield *batch, int field, int slot,
                       const ws_array *values, ws_error *error) {
    const ws_halo_hooks *hooks = batch->hooks;
    const int *size = ws_array_count(values) > 1 ? model->descriptor->grid_size : (int[]){1, 1, 1};
    ws_array own = ws_array_borrow(values);
    bool ok = ws_array_move(&own, batch->engine->device, error);
    double peak = ok ? ws_peak_of(batch->engine, ws_dense_view(&own, 0, size), size) : 0;
    ws_array_free(&own);
    ok = ok && (!hooks || hooks->largest(hooks->context, &peak, 1, error));
    int end = model->compilation->problem->initial[field].by_shot ? slot + 1 : batch->batch.count;
    for (; ok && slot < end; slot++) ws_set_scale(batch, slot, field, peak);
    return ok;
}

/* Writes one slot's values, which may lie anywhere, or with NULL the constant. */
static bool write_slot(const ws_model *model, ws_wavefield *batch, int field, int slot, const ws_array *given,
                       ws_error *error) {
    const int *size = model->descriptor->grid_size;
    ws_engine *engine = batch->engine;
    ws_array values =
        given
            ? ws_array_borrow(given)
            : (ws_array){
                  1, {1}, WS_FLOAT64, .data = (void *)&model->compilation->problem->initial[field].constant};
    bool ok = (given || ws_array_move(&values, engine->device, error)) &&
              (!batch->scales || set_scales(model, batch, field, slot, &values, error));
    ws_view cells = ws_field_view(batch, slot, model->compilation->program->variable_of[field], 0,
                                  model->descriptor->grid_start);
    if (ok && given) ws_write_cells(engine, cells, &values, size);
    if (ok && !given) engine->copy(engine, cells, (ws_view){values.data, .is_double = true}, size, 1, false);
    ok = ok && (isfinite(ws_peak_of(engine, cells, size)) || refuse_initial(model, field, &values, error));
    ws_array_free(&values);
    return ok;
}

static bool write_field(const ws_model *model, ws_wavefield *batch, int field, ws_error *error) {
    const ws_problem *problem = model->compilation->problem;
    const ws_input *input = &problem->initial[field];
    const int *size = model->descriptor->grid_size, *start = model->descriptor->grid_start;
    int array = model->compilation->program->variable_of[field];
    size_t nodes = ws_cell_count(size);
    ws_array all = {0};
    bool ok = !input->fetch || input->fetch(input->context, &all, error);
    if (ok && input->fetch &&
        ws_array_count(&all) != nodes * (input->by_shot ? (size_t)problem->shot_count : 1))
        ok = ws_input_error(error, input->place,
                            "initial %s does not have one value for each node of the grid",
                            problem->equations->fields[field].name);
    for (int slot = 0; ok && slot < batch->batch.count; slot++) {
        ws_array own = {1, {nodes}, all.type, .data = all.data, .device = all.device};
        if (input->by_shot)
            own.data = (char *)all.data + (size_t)(batch->first_shot + slot) * ws_array_bytes(&own);
        if (input->by_shot || slot == 0)
            ok = write_slot(model, batch, field, slot, input->fetch ? &own : NULL, error);
        else
            batch->engine->copy(batch->engine, ws_field_view(batch, slot, array, 0, start),
                                ws_field_view(batch, 0, array, 0, start), size, 1, false);
    }
    ws_array_free(&all);
    return ok && ws_device_status(batch->engine->device, error);
}

bool ws_write_initial(void *context, ws_wavefield *batch, ws_error *error) {
    const ws_compilation *c = ((const ws_model *)context)->compilation;
    for (int f = 0; f < c->program->equations->field_count; f++)
        if (c->options.has_initial[f] && c->program->variable_of[f] >= 0 &&
            !write_field(context, batch, f, error))
            return false;
    return true;
}
