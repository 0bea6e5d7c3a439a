/* Another model for an emitted program. The plan's formulas are interpreted on the host, which gives a run's
 * bits. */
#include "runtime/workbench/emit/standalone/standalone.h"

#include <limits.h>
#include <math.h>

typedef struct {
    const ws_standalone_plan *plan;
    const ws_array *materials;
    int cell[WS_AXES];
    const double *fixed; /* the next of a tap's */
} reader;

/* Counted from the grid's first. Within a layer it lies outside the grid. */
static int node_of(const reader *r, const ws_node *leaf, int axis, int along_row) {
    const ws_descriptor *descriptor = &r->plan->descriptor;
    int node = r->cell[axis] + leaf->offset[axis] + (axis == WS_FAST ? along_row : 0) -
               descriptor->grid_start[axis],
        period = descriptor->period[axis];
    return period ? (node % period + period) % period : node;
}

static double material_at(const reader *r, const ws_node *leaf, int along_row) {
    const ws_standalone_model *model = &r->plan->model;
    size_t at = 0;
    if (leaf->index >= model->material_count) return 1;
    for (int axis = 0; model->materials[leaf->index].varies && axis < WS_AXES; axis++)
        at = at * (size_t)model->grid.size[axis] +
             (size_t)ws_min(ws_max(node_of(r, leaf, axis, along_row), 0), model->grid.size[axis] - 1);
    return ws_array_get(&r->materials[leaf->index], at);
}

static void read_leaf(void *context, const ws_node *leaf, int count, double *values) {
    reader *r = context;
    const ws_grid *grid = &r->plan->model.grid;
    for (int k = 0; k < count; k++)
        values[k] = leaf->op == WS_DT           ? r->plan->job.dt
                    : leaf->op == WS_COORDINATE ? grid->origin[leaf->axis] + node_of(r, leaf, leaf->axis, k) *
                                                                                 grid->spacing[leaf->axis]
                    : r->fixed && ws_is_fixed_leaf(leaf->op) ? *r->fixed++
                                                             : material_at(r, leaf, k);
}

/* Takes a formula's results on some cells of a row. Gives the first root that is at fault, or -1. */
typedef int span_visitor(const reader *r, double *registers, int count, ws_array *pool);

static int check_conditions(const reader *r, double *registers, int count, ws_array *pool) {
    const ws_standalone_model *model = &r->plan->model;
    (void)pool;
    for (int c = 0; c < model->condition_count; c++)
        for (int k = 0; k < count; k++)
            if (ws_formula_result(&model->conditions, registers, c)[k] == 0) return c;
    return -1;
}

static bool store(ws_array *array, size_t at, double value) {
    ws_array_set(array, at, value);
    return fabs(value) <= ws_type_max(array->type);
}

static int store_uniforms(const reader *r, double *registers, int count, ws_array *pool) {
    const ws_standalone_model *model = &r->plan->model;
    (void)count;
    for (int k = 0; k < model->uniform_count; k++)
        if (!store(pool, (size_t)k, *ws_formula_result(&model->uniforms, registers, k))) return k;
    return -1;
}

static int store_coefficients(const reader *r, double *registers, int count, ws_array *pool) {
    const ws_standalone_model *model = &r->plan->model;
    for (int c = 0; c < model->coefficient_count; c++) {
        const ws_array_info *array = &r->plan->descriptor.arrays[model->arrays[c]];
        int64_t first =
            array->origin + r->cell[0] * array->stride[0] + r->cell[1] * array->stride[1] + r->cell[2];
        for (int k = 0; k < count; k++)
            if (!store(pool, (size_t)(first + k), ws_formula_result(&model->coefficients, registers, c)[k]))
                return c;
    }
    return -1;
}

enum { NO_FAULT = INT_MAX, NO_MEMORY = -1 };

/* Gives the lowest root that is at fault anywhere. */
static int visit_cells(reader start, const ws_formula *formula, const int *size, span_visitor *visit,
                       ws_array *pool) {
    int fault = NO_FAULT;
#pragma omp parallel reduction(min : fault)
    {
        double *registers = ws_new_registers(formula);
        if (!registers) fault = NO_MEMORY;
#pragma omp for
        for (long row = 0; row < (long)size[0] * size[1]; row++)
            for (int z = 0; registers && z < size[2]; z += WS_SPAN) {
                reader r = start;
                int count = ws_min(WS_SPAN, size[2] - z);
                r.cell[0] += (int)(row / size[1]), r.cell[1] += (int)(row % size[1]), r.cell[2] += z;
                ws_run_formula(formula, registers, count, read_leaf, &r);
                int found = visit(&r, registers, count, pool);
                if (found >= 0) fault = ws_min(fault, found);
            }
        free(registers);
    }
    return fault;
}

static bool fill_pool(const ws_standalone_plan *plan, const ws_array *materials, ws_array *pool,
                      ws_error *error) {
    const ws_standalone_model *model = &plan->model;
    const int *start = plan->descriptor.grid_start;
    reader on_grid = {plan, materials, {start[0], start[1], start[2]}, NULL},
           in_box = {plan, materials, {0}, NULL};
    int fault = visit_cells(on_grid, &model->conditions, model->grid.size, check_conditions, NULL);
    if (fault != NO_FAULT && fault != NO_MEMORY)
        return ws_input_error(error, WS_NOWHERE, "%s", model->complaints[fault]);
    if (fault == NO_FAULT)
        fault = visit_cells(in_box, &model->uniforms, (int[]){1, 1, 1}, store_uniforms, pool);
    if (fault == NO_FAULT)
        fault = visit_cells(in_box, &model->coefficients, plan->descriptor.size, store_coefficients, pool);
    if (fault == NO_MEMORY) return ws_out_of_memory(error);
    return fault == NO_FAULT || ws_input_error(error, WS_NOWHERE,
                                               "a factor of the equations is not finite in this model; look "
                                               "for a material that is 0 in a divisor");
}

static bool copy_material(const ws_standalone *standalone, int m, const void *values, bool on_device,
                          ws_array *copy, ws_error *error) {
    const ws_descriptor *descriptor = &standalone->plan->descriptor;
    const ws_standalone_material *material = &standalone->plan->model.materials[m];
    ws_array given =
        ws_grid_shape(descriptor->dimensions, material->varies ? descriptor->grid_size : (int[]){1, 1, 1},
                      descriptor->type);
    given.data = (void *)values;
    given.device = on_device ? standalone->caller : NULL;
    if (!values) return ws_input_error(error, WS_NOWHERE, "the model lacks %s", material->name);
    return (!on_device || standalone->target->holds(standalone->caller, &given, material->name, error)) &&
           ws_array_create(copy, given.rank, given.shape, given.type, error) &&
           ws_array_copy(copy, &given, error);
}

static bool load_model(ws_standalone *standalone, const ws_array *materials, ws_error *error) {
    const ws_standalone_plan *plan = standalone->plan;
    ws_array pool = {0};
    bool ok = ws_array_create(&pool, 1, standalone->coefficients.shape, plan->descriptor.type, error) &&
              ws_array_copy(&pool, &standalone->coefficients, error) &&
              fill_pool(plan, materials, &pool, error) &&
              ws_array_copy(&standalone->coefficients, &pool, error);
    ws_array_free(&pool);
    /* Observables may read the materials that are numbers. */
    ws_array numbers = ws_array_borrow(&plan->numbers);
    for (int m = 0; ok && m < plan->model.material_count; m++)
        if (!plan->model.materials[m].varies)
            ws_array_set(&numbers, 1 + (size_t)m, ws_array_get(&materials[m], 0));
    return ok &&
           (numbers.data == standalone->numbers.data || ws_array_copy(&standalone->numbers, &numbers, error));
}

bool ws_set_standalone_model(ws_standalone *standalone, const void *const *values, bool on_device,
                             ws_error *error) {
    const ws_standalone_model *model = &standalone->plan->model;
    if (model->refusal) return ws_input_error(error, WS_NOWHERE, "%s", model->refusal);
    ws_array *materials = calloc((size_t)model->material_count + 1, sizeof *materials);
    if (!materials) return ws_out_of_memory(error);
    bool ok = true;
    for (int m = 0; ok && m < model->material_count; m++)
        ok = copy_material(standalone, m, values ? values[m] : NULL, on_device, &materials[m], error);
    ok = ok && load_model(standalone, materials, error);
    ws_free_standalone_model(standalone, ok ? standalone->materials : materials);
    if (ok) standalone->materials = materials;
    return ok;
}

void ws_free_standalone_model(const ws_standalone *standalone, ws_array *materials) {
    for (int m = 0; materials && m < standalone->plan->model.material_count; m++)
        ws_array_free(&materials[m]);
    free(materials);
}

bool ws_weigh_standalone_shot(const ws_standalone *standalone, const ws_standalone_shot *shot,
                              ws_error *error) {
    const ws_standalone_plan *plan = standalone->plan;
    const ws_sparse *matrix = &shot->points.sources.matrix;
    ws_array weights = {
        1, {(size_t)ws_entry_count(matrix)}, plan->descriptor.type, .data = (void *)matrix->weights};
    ws_formula widest = {.register_count = 1};
    for (int k = 0; k < plan->model.gain_count; k++)
        widest.register_count = ws_max(widest.register_count, plan->model.gains[k].register_count);
    double *sums = calloc(weights.shape[0] + 1, sizeof *sums), *registers = ws_new_registers(&widest);
    bool ok = (sums && registers) || ws_out_of_memory(error);
    for (const ws_standalone_tap *tap = shot->taps; ok && tap < shot->taps + shot->tap_count; tap++) {
        const ws_formula *gain = &plan->model.gains[tap->gain];
        reader r = {plan,
                    standalone->materials,
                    {tap->cell[0], tap->cell[1], tap->cell[2]},
                    shot->fixed + tap->first_fixed};
        ws_run_formula(gain, registers, 1, read_leaf, &r);
        ok = store(&weights, (size_t)tap->entry,
                   sums[tap->entry] += tap->weight * *ws_formula_result(gain, registers, 0)) ||
             ws_input_error(error, WS_NOWHERE,
                            "a source is not finite in this model; look for a material that is 0 there");
    }
    free(sums);
    free(registers);
    return ok;
}
