/* From the materials to the values that kernels read, and back. All are computed in double precision and
 * rounded once, so every back end gets the same bits. */
#include "codegen/ir/print.h"
#include "runtime/plan/model/internal.h"

#include <math.h>
#include <string.h>

/* Every pool starts as well aligned as the first. */
static ws_array shape_of_pools(const ws_compilation *c) {
    size_t size = (size_t)c->descriptor.pool_size[WS_POOL_SHARED];
    return c->options.has_shot_models ? (ws_array){2,
                                                   {(size_t)ws_model_count(c), (size + 255) / 256 * 256},
                                                   .type = c->descriptor.type}
                                      : (ws_array){1, {size}, .type = c->descriptor.type};
}

static char *pool_of(const ws_model *model, int number) {
    return ws_dense_view(&model->coefficients, (size_t)number * model->coefficients.shape[1],
                         (int[]){1, 1, 1})
        .start;
}

ws_model *ws_open_model(const ws_discretisation *d, ws_engine *engine, const ws_materials *materials,
                        bool keeps_materials, ws_error *error) {
    ws_model *model = calloc(1, sizeof *model);
    if (!model) return (void)ws_out_of_memory(error), NULL;
    model->discretisation = d;
    model->compilation = d->compilation;
    model->descriptor = engine->descriptor;
    model->engine = engine;
    model->device = engine->device;
    model->keeps_materials = keeps_materials;
    model->is_accepted = true;
    model->coefficients = ws_array_create_on(model->device, shape_of_pools(d->compilation));
    model->numbers =
        ws_array_create_on(model->device, (ws_array){1, {1 + WS_MAX_MATERIALS}, .type = WS_FLOAT64});
    if (ws_device_status(model->device, error) && ws_open_contacts(model, materials, error) &&
        (ws_list_sources(model) || ws_out_of_memory(error)))
        return model;
    ws_close_model(model);
    return NULL;
}

void ws_close_model(ws_model *model) {
    if (!model) return;
    ws_free_signals(model);
    ws_free_sources(model);
    ws_release_materials(&model->materials);
    ws_array_free(&model->coefficients);
    ws_array_free(&model->numbers);
    ws_arena_free(&model->arena);
    ws_free_contacts(model);
    free(model);
}

bool ws_relist_sources(ws_model *model, ws_error *error) {
    ws_free_sources(model);
    ws_arena_free(&model->arena);
    model->sources = (ws_source_table){0};
    model->signals.kept_bytes = 0;
    model->is_accepted = false;
    return ws_list_sources(model) || ws_out_of_memory(error);
}

ws_run_inputs ws_inputs_of(ws_model *model) {
    return (ws_run_inputs){&model->coefficients, &model->numbers,  ws_find_points, ws_write_signals,
                           ws_write_initial,     ws_allows_growth, ws_find_gains,  model};
}

static bool refuse_factor(const ws_compilation *c, ws_expr definition, const int *cell, ws_error *error) {
    ws_text formula = {0};
    int node[WS_AXES];
    for (int axis = 0; cell && axis < WS_AXES; axis++) node[axis] = ws_node_of(c, axis, cell[axis]);
    ws_print_expression(&formula, c->program->equations, &c->program->graph, definition);
    (void)ws_input_error(error, c->problem->place,
                         "the equations' factor %s is not finite%s%s; look for a material that is 0 in a "
                         "divisor or negative under a root, or guard it with where()",
                         ws_text_string(&formula), cell ? " near " : "",
                         cell ? ws_describe_node(c, node).text : "");
    ws_text_free(&formula);
    return false;
}

/* The coefficients' map has found one out of range; this names the first. */
static bool refuse_coefficient(const ws_model *model, int number, ws_error *error) {
    const ws_compilation *c = model->compilation;
    const int *size = model->descriptor->size;
    ws_expr definitions[WS_MAX_VARIABLES];
    int count = 0;
    for (int v = 0; v < c->program->variable_count; v++)
        if (c->program->variables[v].role == WS_COEFFICIENT)
            definitions[count++] = c->program->variables[v].definition;
    ws_arena arena = {0};
    ws_formula formula;
    ws_materials one, on_host;
    ws_select_model(c, &model->materials, number, &one);
    bool goes_on = ws_materials_on(NULL, &one, &on_host, error);
    double *registers = goes_on && ws_flatten(&c->program->graph, definitions, count, &arena, &formula)
                            ? ws_new_registers(&formula)
                            : NULL;
    if (goes_on) (void)ws_out_of_memory(error);
    for (size_t at = 0, cells; registers && goes_on && at < ws_cell_count(size); at += cells) {
        size_t row = at / (size_t)size[2];
        ws_material_reader reader = {c, &on_host,
                                     .cell = {(int)(row / (size_t)size[1]), (int)(row % (size_t)size[1]),
                                              (int)(at % (size_t)size[2])}};
        cells = (size_t)ws_min(WS_SPAN, size[2] - reader.cell[2]);
        ws_run_formula(&formula, registers, (int)cells, ws_read_materials, &reader);
        for (size_t k = 0; k < cells; k++, reader.cell[2]++)
            for (int n = 0; goes_on && n < count; n++)
                if (!(fabs(ws_formula_result(&formula, registers, n)[k]) <=
                      ws_type_max(model->descriptor->type)))
                    goes_on = refuse_factor(c, definitions[n], reader.cell, error);
    }
    free(registers);
    ws_release_materials(&on_host);
    ws_arena_free(&arena);
    return false;
}

/* The uniforms and the profiles, which the shared pool starts with. */
static bool write_tables(ws_model *model, ws_error *error) {
    const ws_compilation *c = model->compilation;
    const ws_program *program = c->program;
    const ws_formula *uniforms = &c->formulas->uniforms;
    int size[WS_AXES] = {1, 1, (int)c->layout.tables_size};
    ws_array tables = {0};
    double *registers = ws_new_registers(uniforms);
    bool ok = registers ? ws_array_create(&tables, 1, (size_t[]){(size_t)size[2]}, WS_FLOAT64, error)
                        : ws_out_of_memory(error);
    if (ok)
        ws_run_formula(uniforms, registers, 1, ws_read_materials,
                       &(ws_material_reader){c, .materials = &model->materials});
    double *values = tables.data;
    for (int k = 0; ok && k < program->uniform_count; k++)
        ok = fabs(values[k] = *ws_formula_result(uniforms, registers, k)) <=
                 ws_type_max(model->descriptor->type) ||
             refuse_factor(c, program->uniforms[k].definition, NULL, error);
    for (int p = 0; ok && p < program->profile_count; p++) {
        int axis = program->profiles[p].axis;
        for (int row = 0; row < ws_edge_rows(&program->extents[axis]); row++) {
            int cell = ws_edge_cell(&program->extents[axis], row);
            values[c->layout.profiles[p] + ws_fold(program, &c->layout, axis, cell)] =
                ws_profile_at(model->discretisation, p, cell);
        }
    }
    ws_view first = ws_dense_view(&model->coefficients, 0, size), others = first;
    if (ok) ws_write_cells(model->engine, first, &tables, size);
    others.start = pool_of(model, 1);
    others.stride[0] = (long long)model->coefficients.shape[1];
    first.stride[0] = 0;
    size[0] = ws_model_count(c) - 1;
    if (ok && size[0]) model->engine->copy(model->engine, others, first, size, 1, false);
    ws_array_free(&tables);
    free(registers);
    return ok;
}

/* Makes an operand of the coordinates of all cells along an axis that a map reads. The caller frees them. */
static ws_array list_coordinates(const ws_model *model, int map, int axis, int first, int size,
                                 ws_operand *operand) {
    const ws_map_info *info = &model->descriptor->maps[map];
    int reach = -1;
    for (const ws_map_access *read = info->reads; read < info->reads + info->read_count; read++)
        if (read->operand == WS_MAP_COORDINATES + axis) reach = ws_max(reach, abs(read->offset[axis]));
    ws_array line = {0};
    size += 2 * reach;
    if (reach < 0 || !ws_array_create(&line, 1, (size_t[]){(size_t)size}, WS_FLOAT64, &model->device->error))
        return line;
    for (int k = 0; k < size; k++)
        ws_array_set(&line, (size_t)k, ws_coordinate_of(model->compilation, axis, first - reach + k));
    (void)ws_array_move(&line, model->device, &model->device->error);
    *operand = (ws_operand){.cells = {line.data, .is_double = true}};
    operand->cells.stride[axis] = 1;
    operand->first[axis] = -reach;
    operand->size[axis] = size;
    return line;
}

void ws_run_model_map(const ws_model *model, int number, int map, ws_operands *o, const int *first,
                      const int *size) {
    const ws_descriptor *descriptor = model->descriptor;
    int count = model->compilation->program->equations->material_count;
    o->list[WS_MAP_NUMBERS] =
        (ws_operand){{.start = model->numbers.data, .is_double = true}, .component_stride = 1};
    for (int m = 0; m < count; m++) {
        ws_operand *own = &o->list[WS_MAP_MATERIALS + m];
        ws_array values = ws_material_in_model(model->compilation, &model->materials, m, number);
        own->cells = values.data ? ws_dense_view(&values, 0, descriptor->grid_size)
                                 : (ws_view){(double *)model->numbers.data + 1 + m, .is_double = true};
        for (int axis = 0; axis < WS_AXES; axis++) {
            own->first[axis] = descriptor->grid_start[axis] - first[axis];
            own->size[axis] = descriptor->grid_size[axis];
            own->beyond[axis] = descriptor->period[axis] ? WS_READS_WRAPPED : WS_READS_NEAREST;
        }
    }
    ws_array lines[WS_AXES];
    for (int axis = 0; axis < WS_AXES; axis++)
        lines[axis] =
            list_coordinates(model, map, axis, first[axis], size[axis], &o->list[WS_MAP_COORDINATES + axis]);
    if (ws_device_ok(model->device))
        model->engine->run_map(model->engine, map, o->list, WS_MAP_MATERIALS + count, size);
    for (int axis = 0; axis < WS_AXES; axis++) ws_array_free(&lines[axis]);
}

static const int box_start[WS_AXES];

/* Gives, on the host, each model's fault and then each factor's peaks there. */
static bool run_with_findings(const ws_model *model, int map, const ws_factor_peaks *peaks,
                              ws_array *findings, ws_error *error) {
    const ws_compilation *c = model->compilation;
    size_t each = 1 + (peaks ? peaks->total * (size_t)c->formulas->patch.factor_count : 0);
    *findings = ws_array_create_on(model->device,
                                   (ws_array){2, {(size_t)ws_model_count(c), each}, .type = WS_FLOAT64});
    for (int k = 0; ws_device_ok(model->device) && k < ws_model_count(c); k++) {
        ws_operands o = {0};
        o.list[WS_MAP_FAULT].cells =
            (ws_view){(double *)findings->data + (size_t)k * each, .is_double = true};
        if (peaks)
            o.list[WS_MAP_PEAKS] = (ws_operand){ws_dense_view(findings, (size_t)k * each + 1, peaks->counts),
                                                .component_stride = (long long)peaks->total};
        for (int v = c->program->variable_count; v--;)
            if (c->program->variables[v].role == WS_COEFFICIENT)
                o.list[WS_MAP_OUTPUTS] =
                    (ws_operand){ws_array_view(&model->descriptor->arrays[v], pool_of(model, k), box_start),
                                 .component_stride = c->layout.blocks[c->layout.storage[v].block].spacing};
        ws_run_model_map(model, k, map, &o, box_start, model->descriptor->size);
    }
    return ws_device_status(model->device, error) && ws_array_move(findings, NULL, error);
}

static bool write_coefficients(const ws_model *model, ws_error *error) {
    int map = model->compilation->program->coefficient_map;
    if (map < 0) return true;
    ws_array faults;
    bool ok = run_with_findings(model, map, NULL, &faults, error);
    for (int k = 0; ok && k < ws_model_count(model->compilation); k++)
        ok = ws_array_get(&faults, (size_t)k) == 0 || refuse_coefficient(model, k, error);
    ws_array_free(&faults);
    return ok;
}

static bool check_on_device(const ws_model *model, const ws_materials *given, bool *is_admissible,
                            ws_error *error) {
    const ws_compilation *c = model->compilation;
    ws_factor_peaks peaks = ws_plan_peaks(c->program);
    ws_array findings;
    bool ok = *is_admissible = run_with_findings(model, c->program->check_map, &peaks, &findings, error);
    for (int k = 0; *is_admissible && k < ws_model_count(c); k++) {
        double *own = (double *)findings.data + (size_t)k * findings.shape[1];
        ws_materials one;
        ws_select_model(c, given, k, &one);
        peaks.sizes = own + 1;
        *is_admissible =
            *own == 0 && ws_is_within_bound(&(ws_scan){c, &one, .threads = model->device->threads}, &peaks);
    }
    ws_array_free(&findings);
    return ok;
}

/* Takes an array over, unless the device has a copy of its own. */
static bool keep(ws_array *kept, ws_array *given, ws_error *error) {
    if (kept->owned) return true;
    if (given->mapped_bytes && !ws_array_detach(given, error)) return false;
    *kept = *given;
    *given = ws_array_borrow(given);
    return true;
}

bool ws_load_model(ws_model *model, ws_materials *materials, bool *is_admissible, ws_error *error) {
    const ws_compilation *c = model->compilation;
    bool same_numbers =
        model->is_accepted &&
        memcmp((void *)materials->numbers, (void *)model->materials.numbers, sizeof materials->numbers) == 0;
    double numbers[1 + WS_MAX_MATERIALS] = {materials->dt};
    memcpy(numbers + 1, materials->numbers, sizeof materials->numbers);
    if (is_admissible && (*is_admissible = same_numbers && !ws_model_varies(c))) return true;
    model->device->error.status = WS_OK;
    model->gain = NAN;
    model->device->transfer(model->device, model->numbers.data, numbers, sizeof numbers, WS_UPLOAD_ASYNC);
    ws_release_materials(&model->materials);
    bool ok = ws_materials_on(model->device, materials, &model->materials, error) &&
              write_tables(model, error) && write_coefficients(model, error);
    if (ok && is_admissible && c->program->check_map >= 0)
        ok = check_on_device(model, materials, is_admissible, error);
    ok = ok && (!is_admissible || ws_compare_contacts(model, error)) && ws_weigh_sources(model, error);
    for (int m = 0; ok && model->keeps_materials && m < WS_MAX_MATERIALS; m++)
        ok = keep(&model->materials.values[m], &materials->values[m], error);
    if (!ok || !model->keeps_materials) ws_release_materials(&model->materials);
    return ok;
}

void ws_accept_model(ws_model *model, bool is_admissible) { model->is_accepted = is_admissible; }

size_t ws_coefficient_cotangent_count(const ws_model *model) {
    size_t count = 0;
    for (int a = 0; a < model->descriptor->array_count; a++) count += model->descriptor->arrays[a].is_sum;
    return count * ws_cell_count(model->descriptor->size);
}

/* The transpose of continuing the edge materials along one axis. Cell 0 of `cells` is that of the box at
 * `first`. */
static ws_array fold(const ws_model *model, ws_view cells, int *size, int axis, int first) {
    const int order[WS_AXES] = {axis == 0 ? 1 : 0, axis, axis == WS_FAST ? 1 : WS_FAST};
    ws_band continuation = {0}, transposed;
    for (int cell = 0; cell < size[axis]; cell++) {
        double *weight =
            ws_add_band_row(&continuation, ws_node_of(model->compilation, axis, first + cell), 1);
        if (weight) *weight = 1;
    }
    size[axis] = model->descriptor->grid_size[axis];
    if (!ws_transpose_band(&continuation, size[axis], &transposed) || !ws_band_ok(&continuation))
        (void)ws_out_of_memory(&model->device->error);
    ws_array folded =
        ws_array_create_on(model->device, ws_grid_shape(model->descriptor->dimensions, size, WS_FLOAT64));
    ws_band_product product = ws_upload_band(model->device, &transposed);
    ws_view nodes = ws_dense_view(&folded, 0, size);
    product.in = cells;
    product.out = nodes;
    for (int k = 0; k < WS_AXES; k++)
        product.in.stride[k] = cells.stride[order[k]], product.out.stride[k] = nodes.stride[order[k]];
    product.outer = size[order[0]];
    product.lanes = size[order[2]];
    model->engine->multiply_band(model->engine, &product);
    ws_release_band(model->device, &product);
    ws_free_band(&continuation);
    ws_free_band(&transposed);
    return folded;
}

/* The cells whose materials some coefficient reads, and how their transposed map sees the cotangents. */
static void find_read_cells(const ws_model *model, ws_operand *cotangents, int *first, int *size) {
    const ws_descriptor *descriptor = model->descriptor;
    const ws_map_info *map = &descriptor->maps[model->compilation->program->material_map];
    for (int axis = 0; axis < WS_AXES; axis++) {
        int period = descriptor->period[axis], last = 0;
        first[axis] = 0;
        for (const ws_map_access *read = map->reads; !period && read < map->reads + map->read_count; read++)
            if (read->operand == WS_MAP_COTANGENTS)
                first[axis] = ws_min(first[axis], -read->offset[axis]),
                last = ws_max(last, -read->offset[axis]);
        /* Cells past a period are images, which must not count again. */
        cotangents->size[axis] = period ? period : descriptor->size[axis];
        cotangents->first[axis] = -first[axis];
        cotangents->beyond[axis] = period ? WS_READS_WRAPPED : WS_READS_ZERO;
        size[axis] = cotangents->size[axis] + last - first[axis];
    }
}

/* Gives a new array for each differentiated material of one model. */
static bool transpose_coefficients(const ws_model *model, int own_model, ws_view by_coefficients,
                                   ws_array *by_materials, ws_error *error) {
    const ws_compilation *c = model->compilation;
    const ws_descriptor *descriptor = model->descriptor;
    int map = c->program->material_map, first[WS_AXES], size[WS_AXES];
    ws_array by_cells = {0}, grid = ws_grid_shape(descriptor->dimensions, descriptor->grid_size, WS_FLOAT64);
    if (map >= 0) {
        ws_operands o = {
            .list[WS_MAP_COTANGENTS] = {by_coefficients,
                                        .component_stride = (long long)ws_cell_count(descriptor->size)}};
        find_read_cells(model, &o.list[WS_MAP_COTANGENTS], first, size);
        by_cells = ws_array_create_on(
            model->device, (ws_array){2,
                                      {(size_t)descriptor->maps[map].write_count, ws_cell_count(size)},
                                      .type = WS_FLOAT64});
        o.list[WS_MAP_OUTPUTS] =
            (ws_operand){ws_dense_view(&by_cells, 0, size), .component_stride = (long long)by_cells.shape[1]};
        ws_run_model_map(model, own_model, map, &o, first, size);
    }
    bool ok = ws_device_status(model->device, error);
    for (int m = 0, number = 0; ok && m < c->program->equations->material_count; m++) {
        if (!c->options.differentiated[m]) continue;
        if (map < 0) by_materials[m] = ws_array_create_on(model->device, grid);
        if (map < 0) continue;
        int now[WS_AXES] = {size[0], size[1], size[2]};
        ws_array values = {.type = WS_FLOAT64,
                           .data =
                               ws_dense_view(&by_cells, (size_t)number++ * by_cells.shape[1], size).start};
        for (int axis = 0; axis < WS_AXES && ws_device_ok(model->device); axis++) {
            if (!ws_axis_used(descriptor->dimensions, axis)) continue;
            ws_array folded = fold(model, ws_dense_view(&values, 0, now), now, axis, first[axis]);
            ws_array_free(&values);
            values = folded;
        }
        by_materials[m] = values.owned ? values : (ws_array){0};
        ok = ws_device_status(model->device, error);
    }
    ws_array_free(&by_cells);
    return ok;
}

/* A material that the models share gets the sum of theirs. */
static void add_model(const ws_model *model, int number, ws_array *own, ws_array *all) {
    const int *size = model->descriptor->grid_size;
    for (int m = 0; m < model->compilation->program->equations->material_count; m++) {
        if (!own[m].data) continue;
        bool by_shot = model->compilation->problem->model[m].by_shot;
        if (!all[m].data)
            all[m] = ws_array_create_on(model->device, ws_unknown_shape(model->compilation->problem, 0, m));
        if (ws_device_ok(model->device))
            model->engine->copy(
                model->engine,
                ws_dense_view(&all[m], by_shot ? (size_t)number * ws_cell_count(size) : 0, size),
                ws_dense_view(&own[m], 0, size), size, 1, true);
        ws_array_free(&own[m]);
    }
}

bool ws_transpose_model(ws_model *model, const ws_array *by_coefficients, const double *by_weights,
                        ws_array *by_materials, ws_error *error) {
    bool ok = true, has_several = model->compilation->options.has_shot_models;
    for (int k = 0; ok && k < ws_model_count(model->compilation); k++) {
        ws_array own[WS_MAX_MATERIALS] = {{0}};
        ws_view sums = ws_dense_view(by_coefficients,
                                     (size_t)k * ws_array_count(by_coefficients) /
                                         (size_t)ws_model_count(model->compilation),
                                     model->descriptor->size);
        ok = transpose_coefficients(model, k, sums, has_several ? own : by_materials, error);
        add_model(model, k, own, by_materials);
    }
    if (ok) ws_transpose_weights(model, by_weights, by_materials);
    return ok && ws_device_status(model->device, error);
}
