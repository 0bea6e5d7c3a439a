/* Fetches the materials, and reads them on cells of the box. */
#include "runtime/plan/scan/scan.h"

#include <stdio.h>
#include <string.h>

bool ws_fetch_materials(const ws_compilation *c, ws_materials *materials, ws_error *error) {
    const ws_problem *problem = c->problem;
    for (int m = 0; m < problem->equations->material_count; m++) {
        const ws_input *input = &problem->model[m];
        materials->numbers[m] = input->constant;
        if (!input->fetch) continue;
        if (!input->fetch(input->context, &materials->values[m], error)) return false;
        size_t models = input->by_shot ? (size_t)problem->shot_count : 1;
        if (ws_array_count(&materials->values[m]) != models * ws_cell_count(c->descriptor.grid_size))
            return ws_input_error(error, input->place, "%s does not have one value for each node of the grid",
                                  problem->equations->materials[m].name);
    }
    return true;
}

bool ws_materials_on(ws_device *device, const ws_materials *materials, ws_materials *copy, ws_error *error) {
    bool ok = true;
    *copy = *materials;
    for (ws_array *values = copy->values; values < copy->values + WS_MAX_MATERIALS; values++) {
        *values = ws_array_borrow(values);
        ok = ok && (!values->data || ws_array_move(values, device, error));
    }
    return ok;
}

void ws_release_materials(ws_materials *materials) {
    for (int m = 0; m < WS_MAX_MATERIALS; m++) ws_array_free(&materials->values[m]);
}

ws_array ws_material_in_model(const ws_compilation *c, const ws_materials *all, int material, int model) {
    ws_array values = ws_array_borrow(&all->values[material]);
    if (!values.data || !c->problem->model[material].by_shot) return values;
    memmove(values.shape, values.shape + 1, (size_t)--values.rank * sizeof *values.shape);
    values.data = (char *)values.data + (size_t)model * ws_array_bytes(&values);
    return values;
}

void ws_select_model(const ws_compilation *c, const ws_materials *all, int model, ws_materials *one) {
    *one = *all;
    for (int m = 0; m < WS_MAX_MATERIALS; m++) one->values[m] = ws_material_in_model(c, all, m, model);
}

bool ws_model_varies(const ws_compilation *c) {
    return c->reads_coordinates || memchr(c->options.varies, true, sizeof c->options.varies);
}

int ws_node_of(const ws_compilation *c, int axis, int cell) {
    int node = cell - c->descriptor.grid_start[axis], nodes = c->descriptor.grid_size[axis];
    return c->descriptor.period[axis] ? (node % nodes + nodes) % nodes : ws_min(ws_max(node, 0), nodes - 1);
}

double ws_coordinate_of(const ws_compilation *c, int axis, int cell) {
    const ws_compilation *whole = c->whole ? c->whole : c;
    int node = cell - c->descriptor.grid_start[axis] + c->first_node[axis],
        period = whole->descriptor.period[axis];
    if (period) node = (node % period + period) % period;
    return whole->program->scheme.grid.origin[axis] + node * whole->program->scheme.grid.spacing[axis];
}

/* A coordinate goes on through a layer, so the outermost node answers for the layer's far end. */
static int cell_answered_for(const ws_compilation *c, int axis, int cell) {
    const ws_compilation *whole = c->whole ? c->whole : c;
    const ws_extent *extent = &whole->program->extents[axis];
    int shift = c->descriptor.grid_start[axis] - c->first_node[axis], node = cell - shift;
    if (node != 0 && node != whole->descriptor.grid_size[axis] - 1) return cell;
    return extent->wall[node > 0] - extent->grid_start + shift;
}

void ws_node_numbered(const ws_compilation *c, int64_t number, int *node) {
    for (int axis = WS_FAST; axis >= 0; number /= c->descriptor.grid_size[axis--])
        node[axis] = (int)(number % c->descriptor.grid_size[axis]);
}

/* Cells of a row that lie past one end of the grid. */
static inline void read_beyond(const ws_compilation *c, const ws_array *array, size_t row, int cell,
                               int count, double *values) {
    if (c->descriptor.period[WS_FAST])
        for (int k = 0; k < count; k++)
            values[k] = ws_array_get(array, row + (size_t)ws_node_of(c, WS_FAST, cell + k));
    else if (count)
        ws_fill_span(values, count, ws_array_get(array, row + (size_t)ws_node_of(c, WS_FAST, cell)));
}

WS_VECTORISED static void read_array(const ws_material_reader *reader, const ws_node *leaf, int count,
                                     double *values) {
    const ws_compilation *c = reader->compilation;
    const int *size = c->descriptor.grid_size;
    const ws_array *array = &reader->materials->values[leaf->index];
    size_t row = (size_t)ws_node_of(c, 0, reader->cell[0] + leaf->offset[0]) * (size_t)size[1] +
                 (size_t)ws_node_of(c, 1, reader->cell[1] + leaf->offset[1]);
    row *= (size_t)size[2];
    int cell = reader->cell[2] + leaf->offset[2], first = cell - c->descriptor.grid_start[WS_FAST];
    int begin = ws_min(ws_max(-first, 0), count), end = ws_max(ws_min(size[2] - first, count), begin);
    read_beyond(c, array, row, cell, begin, values);
    if (array->type == WS_FLOAT64 && begin < end)
        memcpy(values + begin, (const double *)array->data + row + (first + begin),
               (size_t)(end - begin) * sizeof *values);
    if (array->type == WS_FLOAT32) {
        const float *from = (const float *)array->data + row;
#pragma omp simd
        for (int k = begin; k < end; k++) values[k] = from[first + k];
    }
    read_beyond(c, array, row, cell + end, count - end, values + end);
}

void ws_read_materials(void *context, const ws_node *leaf, int count, double *values) {
    const ws_material_reader *reader = context;
    if (leaf->op == WS_MATERIAL && reader->materials->values[leaf->index].data)
        read_array(reader, leaf, count, values);
    else if (leaf->op == WS_COORDINATE)
        for (int k = 0, axis = leaf->axis; k < count; k++) {
            int cell = reader->cell[axis] + leaf->offset[axis] + (axis == WS_FAST ? k : 0);
            if (reader->answers_for_layers) cell = cell_answered_for(reader->compilation, axis, cell);
            values[k] = ws_coordinate_of(reader->compilation, axis, cell);
        }
    else
        ws_fill_span(values, count,
                     leaf->op == WS_DT ? reader->materials->dt : reader->materials->numbers[leaf->index]);
}

ws_material_reader ws_reader_at_node(const ws_scan *scan, const int *node) {
    ws_material_reader reader = {scan->compilation, scan->materials, .answers_for_layers = true};
    for (int axis = 0; axis < WS_AXES; axis++)
        reader.cell[axis] = node[axis] + scan->compilation->descriptor.grid_start[axis];
    return reader;
}

ws_node_text ws_describe_node(const ws_compilation *c, const int *node) {
    const ws_grid *grid = &(c->whole ? c->whole : c)->program->scheme.grid;
    ws_text indices = {0}, metres = {0};
    for (int axis = 0; axis < WS_AXES; axis++) {
        char letter = ws_axis_letter(c->descriptor.dimensions, axis);
        if (letter == '-') continue;
        int index = (node[axis] + c->first_node[axis] + grid->size[axis]) % grid->size[axis];
        ws_text_format(&indices, "%s%d", indices.length ? ", " : "", index);
        ws_text_format(&metres, "%s%c = %g", metres.length ? ", " : "", letter,
                       grid->origin[axis] + index * grid->spacing[axis]);
    }
    ws_node_text result;
    snprintf(result.text, sizeof result.text, "cell (%s), at %s", ws_text_string(&indices),
             ws_text_string(&metres));
    ws_text_free(&indices);
    ws_text_free(&metres);
    return result;
}
