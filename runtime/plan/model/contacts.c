/* The first model's strong contrasts, and whether a later model has the same. */
#include "runtime/plan/model/internal.h"

bool ws_open_contacts(ws_model *model, const ws_materials *materials, ws_error *error) {
    const ws_compilation *c = model->compilation;
    model->contacts = WS_NEW(&model->contact_arena, ws_contact_map, ws_model_count(c));
    model->contacts_on_device = WS_NEW(&model->contact_arena, ws_array, ws_model_count(c));
    bool ok = !model->contact_arena.failed || ws_out_of_memory(error);
    for (int k = 0; ok && k < ws_model_count(c); k++) {
        ws_materials one;
        ws_select_model(c, materials, k, &one);
        ok = ws_map_contacts(c, &one, &model->contact_arena, &model->contacts[k], error);
    }
    return ok;
}

/* Each node is 1 more, so that the rows outside, which read as 0, stand out. */
static bool upload(const ws_model *model, int number, ws_operand *operand, ws_error *error) {
    const ws_contact_map *map = &model->contacts[number];
    const int *grid = model->descriptor->grid_size;
    bool has_columns = map->rows && !map->is_flat;
    int size[WS_AXES] = {has_columns ? grid[0] : 1, has_columns ? grid[1] : 1, ws_max(map->rows, 1)};
    ws_array *nodes = &model->contacts_on_device[number];
    if (!nodes->data) {
        size_t count = ws_cell_count(size);
        if (!ws_array_create(nodes, 1, &count, WS_FLOAT32, error)) return false;
        for (size_t k = 0; k < count; k++) ws_array_set(nodes, k, map->rows ? 1 + map->nodes[k] : 0);
    }
    if (!ws_array_move(nodes, model->device, error)) return false;
    *operand = (ws_operand){.cells = ws_dense_view(nodes, 0, size)};
    for (int axis = 0; axis < WS_AXES; axis++) operand->size[axis] = size[axis];
    operand->first[WS_FAST] = map->first_row;
    operand->beyond[WS_FAST] = WS_READS_ZERO;
    return true;
}

bool ws_compare_contacts(ws_model *model, ws_error *error) {
    const ws_descriptor *descriptor = model->descriptor;
    int map = model->compilation->program->contact_map;
    if (map < 0) return true;
    ws_array fault = ws_array_create_on(model->device, (ws_array){1, {1}, .type = WS_FLOAT64});
    bool ok = ws_device_status(model->device, error);
    for (int k = 0; ok && k < ws_model_count(model->compilation); k++) {
        ws_operands o = {.list[WS_MAP_FAULT].cells = {fault.data, .is_double = true}};
        ok = upload(model, k, &o.list[WS_MAP_INPUTS], error);
        if (ok) ws_run_model_map(model, k, map, &o, descriptor->grid_start, descriptor->grid_size);
    }
    ok = ok && ws_device_status(model->device, error) && ws_array_move(&fault, NULL, error);
    model->contacts_have_moved = ok && ws_array_get(&fault, 0) != 0;
    ws_array_free(&fault);
    return ok;
}

bool ws_contacts_have_moved(const ws_model *model) { return model->contacts_have_moved; }

void ws_free_contacts(ws_model *model) {
    for (int k = 0; model->contacts_on_device && k < ws_model_count(model->compilation); k++)
        ws_array_free(&model->contacts_on_device[k]);
    ws_arena_free(&model->contact_arena);
}
