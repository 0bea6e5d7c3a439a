/* Works out the values that kernels read: coefficient arrays, uniforms and layer profiles. All are computed
 * in double precision and rounded once, so every back end gets the same bits. */
#include "codegen/ir/print.h"
#include "runtime/plan/model/audit.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Kernels may pass a value through without arithmetic, which would keep a denormal. */
static inline float flushed(float value) { return fabsf(value) < FLT_MIN ? 0 : value; }

/* False if any is too large for the precision. */
WS_VECTORISED static bool store_span(ws_array *pool, int64_t at, const double *values, int count) {
    double limit = ws_type_max(pool->type), bad[WS_RUN] = {0}, all_bad = 0;
    WS_EACH_CELL(count, bad[lane] += fabs(values[k]) <= limit ? 0.0 : 1.0);
#pragma omp simd reduction(+ : all_bad)
    for (int lane = 0; lane < WS_RUN; lane++) all_bad += bad[lane];
    if (pool->type == WS_FLOAT64) {
        memcpy((double *)pool->data + at, values, (size_t)count * sizeof *values);
    } else {
        float *to = (float *)pool->data + at;
        WS_EACH_CELL(count, to[k] = flushed((float)values[k]));
    }
    return all_bad == 0;
}

static bool refuse_coefficient(const ws_plan *plan, ws_expr definition, const int *cell, ws_error *error) {
    ws_text formula = {0};
    int node[WS_AXES];
    for (int axis = 0; cell && axis < WS_AXES; axis++) node[axis] = ws_node_of(plan, axis, cell[axis]);
    ws_print_expression(&formula, plan->program->equations, &plan->program->graph, definition);
    (void)ws_input_error(
        error, plan->problem->place,
        "the equations' factor %s is not finite%s%s; look for a material that is 0 in a divisor "
        "or negative under a "
        "root, or guard it with where()",
        ws_text_string(&formula), cell ? " near " : "", cell ? ws_describe_node(plan, node).text : "");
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
    int coefficient, cell[WS_AXES]; /* coefficient is -1 for none */
} bad_value;

static void keep_first(bad_value *first, bad_value other) {
    int axis = 0;
    while (axis < WS_FAST && other.cell[axis] == first->cell[axis]) axis++;
    if (other.coefficient >= 0 && (first->coefficient < 0 || other.cell[axis] < first->cell[axis]))
        *first = other;
}

/* One thread's part in filling a piece of the pool, which begins at `pool_start`. */
typedef struct {
    const ws_plan *plan;
    const ws_model *model;
    const ws_formula *formula;
    ws_audit_function *compiled; /* NULL if there is none */
    ws_array *pool;
    int64_t pool_start;
    const ws_factor_peaks *peaks; /* NULL without an audit */
    double *registers, *leaves;
    double (*largest)[WS_SPAN]; /* each factor's, over the rows of a tile */
    bad_value bad;
    bool doubtful;
} filler;

WS_VECTORISED static void audit_span(filler *f, int count) {
    const ws_model_formulas *formulas = &f->plan->formulas;
    int root = formulas->coefficient_count;
    for (int factor = 0; factor < formulas->patch.factor_count; factor++) {
        const double *values = ws_formula_result(f->formula, f->registers, root++);
        double *largest = f->largest[factor];
        WS_EACH_CELL(count, largest[k] = fabs(values[k]) > largest[k] ? fabs(values[k]) : largest[k]);
    }
    const double *passes = ws_formula_result(f->formula, f->registers, root);
    double passed = 0;
#pragma omp simd reduction(+ : passed)
    for (int k = 0; k < count; k++) passed += passes[k];
    f->doubtful |= passed < count;
}

static int64_t place_of(const filler *f, int coefficient, const int *cell) {
    const ws_array_facts *array =
        &f->plan->descriptor.arrays[f->plan->formulas.coefficient_variables[coefficient]];
    return array->origin + cell[0] * array->stride[0] + cell[1] * array->stride[1] + cell[2] - f->pool_start;
}

/* False if anything is amiss, which the interpreter then finds. */
static bool fill_compiled(filler *f, ws_model_reader *reader, int count) {
    const ws_model_formulas *formulas = &f->plan->formulas;
    void *rows[WS_MAX_VARIABLES];
    for (int c = 0; c < formulas->coefficient_count; c++)
        rows[c] = (char *)f->pool->data + (size_t)place_of(f, c, reader->cell) * ws_type_size(f->pool->type);
    ws_run_formula(&formulas->staged_audit, f->leaves, count, ws_read_model, reader);
    return f->compiled(f->leaves, count, rows, *f->largest, ws_op_apply);
}

static void fill_span(filler *f, const int *cell, int count) {
    const ws_plan *plan = f->plan;
    ws_model_reader reader = {plan, f->model, {cell[0], cell[1], cell[2]}};
    if (f->compiled && fill_compiled(f, &reader, count)) return;
    ws_run_formula(f->formula, f->registers, count, ws_read_model, &reader);
    for (int c = 0; c < plan->formulas.coefficient_count; c++) {
        const double *values = ws_formula_result(f->formula, f->registers, c);
        if (store_span(f->pool, place_of(f, c, cell), values, count)) continue;
        bad_value bad = {c, {cell[0], cell[1], cell[2]}};
        for (int k = 0; k < count - 1 && fabs(values[k]) <= (ws_type_max(f->pool->type)); k++)
            bad.cell[WS_FAST]++;
        keep_first(&f->bad, bad);
    }
    if (f->peaks) audit_span(f, count);
}

/* A tile is one span of the rows that share their blocks, so no two threads meet in a peak. */
static void fill_tile(filler *f, const int *low, int end_plane) {
    const int *size = f->plan->descriptor.size;
    int count = ws_min(WS_SPAN, size[WS_FAST] - low[WS_FAST]),
        factors = f->peaks ? f->plan->formulas.patch.factor_count : 0;
    memset(f->largest, 0, (size_t)factors * sizeof *f->largest);
    for (int x = low[0]; x < end_plane; x++)
        for (int y = low[1]; y < ws_min(low[1] + WS_BLOCK_SIDE, size[1]); y++)
            fill_span(f, (int[]){x, y, low[WS_FAST]}, count);
    for (int factor = 0; factor < factors; factor++) {
        size_t block = 0;
        for (int axis = 0; axis < WS_AXES; axis++)
            block = block * (size_t)f->peaks->counts[axis] + (size_t)(low[axis] / WS_BLOCK_SIDE);
        double *peaks = f->peaks->sizes + (size_t)factor * f->peaks->total + block;
        for (int k = 0; k < count; k += WS_BLOCK_SIDE, peaks++) {
            double peak = *peaks;
            for (int j = k; j < k + WS_BLOCK_SIDE; j++)
                peak = f->largest[factor][j] > peak ? f->largest[factor][j] : peak;
            *peaks = peak;
        }
    }
}

/* Fills planes `first` to `end` - 1 along x. */
static bool fill_planes(filler task, int first, int end, ws_audit *audit, ws_error *error) {
    const ws_plan *plan = task.plan;
    const int *size = plan->descriptor.size;
    int first_block = first / WS_BLOCK_SIDE, across = (size[1] + WS_BLOCK_SIDE - 1) / WS_BLOCK_SIDE,
        along = (size[2] + WS_SPAN - 1) / WS_SPAN;
    int64_t tiles = (int64_t)((end - 1) / WS_BLOCK_SIDE + 1 - first_block) * across * along;
    bool ok = true;
    bad_value worst = task.bad = (bad_value){.coefficient = -1};
    if (audit && plan->backend == WS_CPU)
        *(void **)&task.compiled = ws_find_optimised(plan->engine, WS_AUDIT_FUNCTION);
    task.formula = audit ? &plan->formulas.audit : &plan->formulas.coefficients;
    task.peaks = audit ? &audit->peaks : NULL;
#pragma omp parallel reduction(&& : ok) num_threads((double)(end - first) * size[1] * size[2] > WS_FEW_CELLS ? plan->report.threads : 1)
    {
        filler f = task;
        f.registers = ws_new_registers(f.formula);
        f.leaves = ws_new_registers(&plan->formulas.staged_audit);
        f.largest = aligned_alloc(64, (size_t)(plan->formulas.patch.factor_count + 1) * sizeof *f.largest);
        ok = f.registers && f.leaves && f.largest;
#pragma omp for schedule(static)
        for (int64_t tile = 0; tile < tiles; tile++) {
            int x = (first_block + (int)(tile / along / across)) * WS_BLOCK_SIDE;
            int low[WS_AXES] = {ws_max(x, first), (int)(tile / along % across) * WS_BLOCK_SIDE,
                                (int)(tile % along) * WS_SPAN};
            if (ok) fill_tile(&f, low, ws_min(x + WS_BLOCK_SIDE, end));
        }
        free(f.registers);
        free(f.leaves);
        free(f.largest);
#pragma omp critical
        {
            keep_first(&worst, f.bad);
            if (f.doubtful) audit->doubtful = true;
        }
    }
    if (!ok) return ws_out_of_memory(error);
    return worst.coefficient < 0 ||
           refuse_coefficient(
               plan,
               plan->program->variables[plan->formulas.coefficient_variables[worst.coefficient]].definition,
               worst.cell, error);
}

/* A GPU gets the pool in slabs of planes, through one pinned buffer. */
static bool upload_planes(ws_plan *plan, ws_engine *engine, const ws_model *model, ws_audit *audit,
                          ws_error *error) {
    enum { SLAB_VALUES = 1 << 23 };
    const ws_block *block =
        &plan->layout.blocks[plan->layout.storage[plan->formulas.coefficient_variables[0]].block];
    int size = plan->descriptor.size[0],
        thickness = ws_min(ws_max((int)(SLAB_VALUES / block->stride[0]), 1), size);
    size_t plane = (size_t)block->stride[0] * ws_value_size(&plan->descriptor);
    ws_array slab = {.type = plan->descriptor.type,
                     .data = engine->allocate_staging(engine, (size_t)thickness * plane)};
    bool ok = ws_engine_status(engine, error);
    if (ok) memset(slab.data, 0, (size_t)thickness * plane);
    for (int first = 0; ok && first < size; first += thickness) {
        int end = ws_min(first + thickness, size);
        int64_t start = block->origin + first * block->stride[0], values = (end - first) * block->stride[0];
        ok = fill_planes((filler){.plan = plan, .model = model, .pool = &slab, .pool_start = start}, first,
                         end, audit, error);
        if (values > plan->descriptor.pool_size[WS_POOL_SHARED] - start)
            values = plan->descriptor.pool_size[WS_POOL_SHARED] - start;
        engine->upload(engine, engine->shared + (size_t)start * ws_value_size(&plan->descriptor), slab.data,
                       (size_t)values * ws_value_size(&plan->descriptor));
    }
    engine->release_staging(engine, slab.data);
    return ok;
}

static bool write_tables(ws_plan *plan, ws_engine *engine, const ws_model *model, ws_error *error) {
    ws_array tables;
    size_t count = (size_t)(plan->layout.table_copies * plan->layout.tables_size);
    if (!ws_array_create(&tables, 1, &count, plan->descriptor.type, error)) return false;
    bool ok = true;
    for (int copy = 0; ok && copy < plan->layout.table_copies; copy++)
        ok = fill_tables(plan, model, &tables, copy, error);
    engine->upload(engine, engine->shared, tables.data, ws_array_bytes(&tables));
    ws_array_free(&tables);
    return ok;
}

bool ws_write_coefficients(ws_plan *plan, ws_engine *engine, const ws_model *model, ws_audit *audit,
                           ws_error *error) {
    const ws_descriptor *descriptor = &plan->descriptor;
    if (!engine->shared)
        engine->shared = engine->allocate(engine, (size_t)descriptor->pool_size[WS_POOL_SHARED] *
                                                      ws_value_size(descriptor));
    bool ok = ws_engine_status(engine, error) &&
              ((audit && audit->same_numbers) || write_tables(plan, engine, model, error));
    ws_array pool = {.type = descriptor->type, .data = engine->shared};
    if (ok && plan->formulas.coefficient_count && !engine->on_host)
        ok = upload_planes(plan, engine, model, audit, error);
    else if (ok && (plan->formulas.coefficient_count || audit))
        ok = fill_planes((filler){.plan = plan, .model = model, .pool = &pool}, 0, descriptor->size[0], audit,
                         error);
    return ok && ws_engine_status(engine, error);
}
