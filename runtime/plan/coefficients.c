/* Works out the values that kernels read: coefficient arrays, uniforms, layer profiles and initial fields.
 * All are computed in double precision on the host and rounded once, so every back end gets the same bits. */
#include "codegen/equations/print.h"
#include "runtime/plan/internal.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Denormals are flushed here, since kernels may pass a value through without arithmetic. False if any is
 * too large for the precision. */
WS_VECTORISED static bool store_span(ws_array *pool, int64_t at, const double *values, int count) {
    double limit = pool->float64 ? DBL_MAX : FLT_MAX, bad = 0;
#pragma omp simd reduction(+ : bad)
    for (int k = 0; k < count; k++) bad += fabs(values[k]) <= limit ? 0.0 : 1.0;
    if (pool->float64) memcpy((double *)pool->data + at, values, (size_t)count * sizeof *values);
    if (pool->float64) return bad == 0;
    float *to = (float *)pool->data + at;
#pragma omp simd
    for (int k = 0; k < count; k++) {
        float value = (float)values[k];
        to[k] = fabsf(value) < FLT_MIN ? 0 : value;
    }
    return bad == 0;
}

static bool refuse_coefficient(ws_plan *plan, ws_expr definition, const int *cell, ws_error *error) {
    ws_text formula = {0};
    int node[WS_AXES];
    for (int axis = 0; cell && axis < WS_AXES; axis++) node[axis] = ws_node_of(plan, axis, cell[axis]);
    ws_print_expression(&formula, plan->program->equations, &plan->program->graph, definition);
    (void)ws_refuse(error, plan->problem->place,
                    "the equations' factor %s is not finite%s%s; look for a material that is 0 in a divisor "
                    "or negative under a "
                    "root, or guard it with where()",
                    ws_text_string(&formula), cell ? " near " : "", cell ? ws_describe_node(plan, node) : "");
    ws_text_free(&formula);
    return false;
}

static bool fill_tables(ws_plan *plan, const ws_model *model, ws_array *pool, int copy, ws_error *error) {
    const ws_program *program = plan->program;
    int64_t start = copy * plan->layout.tables_size;
    const ws_formula *formula = &plan->formulas.uniforms;
    double *registers = malloc((size_t)formula->register_count * WS_SPAN * sizeof *registers);
    bool ok = registers || ws_out_of_memory(error);
    if (ok) ws_run_formula(formula, registers, 1, ws_read_model, &(ws_model_reader){plan, model, {0}});
    for (int k = 0; ok && k < program->uniform_count; k++)
        ok = store_span(pool, start + k, ws_formula_result(formula, registers, k), 1) ||
             refuse_coefficient(plan, program->uniforms[k].definition, NULL, error);
    free(registers);
    for (int p = 0; ok && p < program->profile_count; p++) {
        int axis = program->profiles[p].axis;
        for (int row = 0; row < ws_edge_rows(&program->extents[axis]); row++) {
            int cell = ws_edge_cell(&program->extents[axis], row);
            store_span(pool, start + plan->layout.profiles[p] + ws_fold(program, &plan->layout, axis, cell),
                       &(double){ws_profile_at(plan, p, cell, copy == WS_LATE_TABLES)}, 1);
        }
    }
    return ok;
}

typedef struct {
    int coefficient, cell[WS_AXES]; /* coefficient is -1 for none, and -2 if memory ran out */
} bad_value;

static void fill_span(const ws_plan *plan, ws_model_reader *reader, double *registers, ws_array *pool,
                      int64_t pool_start, bad_value *bad) {
    const ws_model_formulas *formulas = &plan->formulas;
    int count = ws_min(WS_SPAN, plan->anatomy.size[WS_FAST] - reader->cell[WS_FAST]);
    ws_run_formula(&formulas->coefficients, registers, count, ws_read_model, reader);
    for (int c = 0; c < formulas->coefficient_count; c++) {
        const double *values = ws_formula_result(&formulas->coefficients, registers, c);
        int64_t at =
            ws_address(plan->program, &plan->layout, formulas->coefficient_variables[c], reader->cell) -
            pool_start;
        if (store_span(pool, at, values, count) || bad->coefficient >= 0) continue;
        *bad = (bad_value){c, {reader->cell[0], reader->cell[1], reader->cell[2]}};
        for (int k = 0; k < count - 1 && fabs(values[k]) <= (pool->float64 ? DBL_MAX : FLT_MAX); k++)
            bad->cell[WS_FAST]++;
    }
}

/* Fills planes `first` to `end` - 1 along x, in a piece of the pool that begins at `pool_start`. */
static bool fill_planes(ws_plan *plan, const ws_model *model, int first, int end, ws_array *pool,
                        int64_t pool_start, ws_error *error) {
    const int *size = plan->anatomy.size;
    int64_t per_row = (size[2] + WS_SPAN - 1) / WS_SPAN, spans = (int64_t)(end - first) * size[1] * per_row;
    bad_value worst = {-1, {0}};
#pragma omp parallel num_threads(spans > WS_FEW_CELLS / WS_SPAN ? plan->report.threads : 1)
    {
        double *registers =
            malloc((size_t)plan->formulas.coefficients.register_count * WS_SPAN * sizeof *registers);
        bad_value bad = {registers ? -1 : -2, {0}};
#pragma omp for schedule(static)
        for (int64_t span = 0; span < spans; span++) {
            ws_model_reader reader = {plan,
                                      model,
                                      {first + (int)(span / per_row / size[1]),
                                       (int)(span / per_row % size[1]), (int)(span % per_row) * WS_SPAN}};
            if (registers) fill_span(plan, &reader, registers, pool, pool_start, &bad);
        }
        free(registers);
#pragma omp critical
        if (bad.coefficient != -1 && (worst.coefficient == -1 || bad.cell[0] < worst.cell[0])) worst = bad;
    }
    if (worst.coefficient < 0) return worst.coefficient == -1 || ws_out_of_memory(error);
    return refuse_coefficient(
        plan, plan->program->variables[plan->formulas.coefficient_variables[worst.coefficient]].definition,
        worst.cell, error);
}

/* A GPU gets the pool in slabs of planes, through one pinned buffer. */
static bool upload_planes(ws_plan *plan, ws_engine *engine, const ws_model *model, ws_error *error) {
    enum { SLAB_VALUES = 1 << 23 };
    const ws_block *block =
        &plan->layout.blocks[plan->layout.storage[plan->formulas.coefficient_variables[0]].block];
    int size = plan->anatomy.size[0],
        thickness = ws_min(ws_max((int)(SLAB_VALUES / block->stride[0]), 1), size);
    size_t plane = (size_t)block->stride[0] * ws_value_size(&plan->anatomy);
    ws_array slab = {.float64 = plan->anatomy.float64,
                     .data = engine->allocate_staging(engine, (size_t)thickness * plane)};
    bool ok = ws_engine_status(engine, error);
    if (ok) memset(slab.data, 0, (size_t)thickness * plane);
    for (int first = 0; ok && first < size; first += thickness) {
        int end = ws_min(first + thickness, size);
        int64_t start = block->origin + first * block->stride[0], values = (end - first) * block->stride[0];
        ok = fill_planes(plan, model, first, end, &slab, start, error);
        if (values > plan->anatomy.pool_size[WS_POOL_SHARED] - start)
            values = plan->anatomy.pool_size[WS_POOL_SHARED] - start;
        engine->upload(engine, engine->shared + (size_t)start * ws_value_size(&plan->anatomy), slab.data,
                       (size_t)values * ws_value_size(&plan->anatomy));
    }
    engine->release_staging(engine, slab.data);
    return ok;
}

bool ws_write_coefficients(ws_plan *plan, ws_engine *engine, const ws_model *model, ws_error *error) {
    const ws_anatomy *anatomy = &plan->anatomy;
    if (!engine->shared)
        engine->shared =
            engine->allocate(engine, (size_t)anatomy->pool_size[WS_POOL_SHARED] * ws_value_size(anatomy));
    ws_array tables;
    size_t count = (size_t)(plan->layout.table_copies * plan->layout.tables_size);
    if (!ws_engine_status(engine, error) || !ws_array_create(&tables, 1, &count, anatomy->float64, error))
        return false;
    bool ok = true;
    for (int copy = 0; ok && copy < plan->layout.table_copies; copy++)
        ok = fill_tables(plan, model, &tables, copy, error);
    engine->upload(engine, engine->shared, tables.data, ws_array_bytes(&tables));
    ws_array_free(&tables);
    if (ok && plan->formulas.coefficient_count)
        ok = engine->on_host
                 ? fill_planes(plan, model, 0, anatomy->size[0],
                               &(ws_array){.float64 = anatomy->float64, .data = engine->shared}, 0, error)
                 : upload_planes(plan, engine, model, error);
    return ok && ws_engine_status(engine, error);
}

static bool check_initial(ws_plan *plan, int field, const ws_array *values, ws_error *error) {
    const int *size = plan->job.grid_size;
    const char *name = plan->program->equations->fields[field].name;
    ws_place place = plan->problem->initial[field].place;
    int64_t count = (int64_t)size[0] * size[1] * size[2], first_bad = count;
    if (ws_array_count(values) != (size_t)count)
        return ws_refuse(error, place, "initial %s does not have one value for each node of the grid", name);
    double limit = plan->anatomy.float64 ? DBL_MAX : FLT_MAX;
#pragma omp parallel for reduction(min : first_bad) num_threads(count > 100000 ? plan->report.threads : 1)
    for (int64_t k = 0; k < count; k++)
        if (!(fabs(ws_array_get(values, (size_t)k)) <= limit) && k < first_bad) first_bad = k;
    if (first_bad == count) return true;
    int node[WS_AXES] = {(int)(first_bad / size[2] / size[1]), (int)(first_bad / size[2] % size[1]),
                         (int)(first_bad % size[2])};
    return ws_refuse(error, place, "initial %s is %g in %s; it must be finite in this precision", name,
                     ws_array_get(values, (size_t)first_bad), ws_describe_node(plan, node));
}

static bool write_initial_field(ws_plan *plan, ws_flight *flight, int field, ws_error *error) {
    ws_engine *engine = flight->engine;
    const ws_input *input = &plan->problem->initial[field];
    const ws_array_facts *array = &plan->anatomy.arrays[plan->program->variable_of[field]];
    const int *size = plan->job.grid_size;
    ws_view first = ws_array_view(&plan->anatomy, array, flight->batch.state, plan->job.grid_start, NULL);
    if (input->fetch) {
        ws_array values = {0};
        bool ok = input->fetch(input->context, &values, error) && check_initial(plan, field, &values, error);
        if (ok) ws_write_cells(engine, first, values.data, values.float64, size);
        ws_array_free(&values);
        if (!ok) return false;
    } else {
        char *one = engine->allocate(engine, sizeof(double));
        ws_write_cells(engine, (ws_view){one, {0}}, &input->constant, true, (int[]){1, 1, 1});
        engine->copy(engine, first, (ws_view){one, {0}}, size, 1, false);
        engine->release(engine, one);
    }
    for (int shot = 1; shot < flight->batch.count; shot++)
        engine->copy(engine,
                     ws_array_view(&plan->anatomy, array, ws_shot_state(engine, &flight->batch, shot),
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
