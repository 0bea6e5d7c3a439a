/* The oracle: interprets each stage whole, with every edge and mask decided cell by cell. It shares neither
 * the specialiser nor any generated text with the other back ends, and takes nothing on trust from halos. */
#include "runtime/plan/kernels/kernels.h"
#include "templates/float16.h"

#include <stdlib.h>

typedef struct {
    const ws_program *program;
    const ws_layout *layout;
    ws_engine *engine;
    ws_arena arena;
    ws_formula *formulas; /* by stage */
} interpreter;

typedef struct {
    const interpreter *interpreter;
    ws_array pools[WS_POOL_COUNT];
    ws_phase phase;
    int place, odd, cell[WS_AXES];
} visit;

static bool exists_at(const ws_program *program, const ws_variable *variable, const int *cell) {
    for (int axis = 0; axis < WS_AXES; axis++)
        if (cell[axis] < 0 || cell[axis] >= program->extents[axis].size) return false;
    return !variable->edges ||
           variable->edges & ws_segment_of(&program->extents[variable->edge_axis], cell[variable->edge_axis]);
}

static int storage_of(const visit *v, int variable) {
    const ws_program *program = v->interpreter->program;
    int partner = program->variables[variable].partner;
    return partner >= 0 && ws_has_swapped(program, v->phase, v->place, variable) != v->odd ? partner
                                                                                           : variable;
}

static ws_pool pool_of(const ws_layout *layout, int variable) {
    return layout->blocks[layout->storage[variable].block].pool;
}

static double get(const visit *v, int storage, const int *cell) {
    const ws_program *program = v->interpreter->program;
    const ws_variable *variable = &program->variables[storage];
    const ws_array *pool = &v->pools[pool_of(v->interpreter->layout, storage)];
    size_t place = (size_t)ws_address(program, v->interpreter->layout, storage, cell);
    if (!variable->is_float16) return ws_array_get(pool, place);
    return ws_from_float16(((const ws_float16 *)pool->data)[place]) *
           ((const ws_scale *)pool->data)[variable->scale].value;
}

static void set(visit *v, int storage, const int *cell, double value) {
    const ws_program *program = v->interpreter->program;
    const ws_variable *variable = &program->variables[storage];
    ws_array *pool = &v->pools[pool_of(v->interpreter->layout, storage)];
    size_t place = (size_t)ws_address(program, v->interpreter->layout, storage, cell);
    if (variable->is_float16)
        ((ws_float16 *)pool->data)[place] =
            ws_to_float16((float)value / ((const ws_scale *)pool->data)[variable->scale].value);
    else
        ws_array_set(pool, place, value);
}

static double load(const visit *v, const ws_node *leaf, int storage, int *cell) {
    const ws_program *program = v->interpreter->program;
    for (int axis = 0; axis < WS_AXES; axis++) {
        int period = program->extents[axis].period;
        cell[axis] += leaf->offset[axis];
        if (period) cell[axis] = (cell[axis] % period + period) % period;
    }
    return exists_at(program, &program->variables[storage], cell) ? get(v, storage, cell) : 0;
}

static void read_leaf(void *context, const ws_node *leaf, int count, double *values) {
    const visit *v = context;
    const ws_program *program = v->interpreter->program;
    const ws_layout *layout = v->interpreter->layout;
    int storage = leaf->op == WS_LOAD ? storage_of(v, leaf->index) : 0;
    for (int k = 0; k < count; k++) {
        int cell[WS_AXES] = {v->cell[0], v->cell[1], v->cell[2] + k},
            along = cell[leaf->axis] + (ws_has_shift(leaf->op) ? leaf->offset[WS_SHIFT] : 0);
        unsigned segment = ws_segment_of(&program->extents[leaf->axis], along);
        switch (leaf->op) {
        case WS_LOAD: values[k] = load(v, leaf, storage, cell); break;
        case WS_EDGE: values[k] = (segment & (unsigned)leaf->index) != 0; break;
        case WS_WITHIN: values[k] = along >= leaf->offset[0] && along < leaf->offset[1]; break;
        case WS_UNIFORM: values[k] = ws_array_get(&v->pools[WS_POOL_SHARED], (size_t)leaf->index); break;
        default:
            values[k] = segment == WS_MIDDLE || along < 0 || along >= program->extents[leaf->axis].size
                            ? 0
                            : ws_array_get(&v->pools[WS_POOL_SHARED],
                                           (size_t)(layout->profiles[leaf->index] +
                                                    ws_fold(program, layout, leaf->axis, along)));
        }
    }
}

static void store_span(visit *v, const ws_update *update, const double *values, int count) {
    const ws_program *program = v->interpreter->program;
    int storage = storage_of(v, ws_target_of(program, update));
    for (int k = 0; k < count; k++) {
        int cell[WS_AXES] = {v->cell[0], v->cell[1], v->cell[2] + k};
        if (exists_at(program, &program->variables[storage], cell)) set(v, storage, cell, values[k]);
    }
}

static void interpret(void *context, int index, void *state, const void *shared, void *tape, int odd,
                      const int *box) {
    const interpreter *self = context;
    const ws_program *program = self->program;
    const ws_formula *formula = &self->formulas[index];
    visit v = {.interpreter = self, .odd = odd};
    for (ws_pool pool = 0; pool < WS_POOL_COUNT; pool++)
        v.pools[pool] = (ws_array){.type = program->scheme.type,
                                   .data = pool == WS_POOL_SHARED ? (void *)shared
                                           : pool == WS_POOL_TAPE ? tape
                                                                  : state};
    while (index >= program->phases[v.phase].first + program->phases[v.phase].count) v.phase++;
    v.place = index - program->phases[v.phase].first;
    double *registers = malloc((size_t)formula->register_count * WS_SPAN * sizeof *registers);
    if (!registers) {
#pragma omp critical
        (void)ws_out_of_memory(&self->engine->device->error);
        return;
    }
    for (v.cell[0] = box[0]; v.cell[0] < box[3]; v.cell[0]++)
        for (v.cell[1] = box[1]; v.cell[1] < box[4]; v.cell[1]++)
            for (v.cell[2] = box[2]; v.cell[2] < box[5]; v.cell[2] += WS_SPAN) {
                int count = ws_min(WS_SPAN, box[5] - v.cell[2]);
                ws_run_formula(formula, registers, count, read_leaf, &v);
                for (int k = 0; k < program->stages[index].count; k++)
                    store_span(&v, &program->stages[index].updates[k],
                               ws_formula_result(formula, registers, k), count);
            }
    free(registers);
}

static void close_interpreter(void *context) {
    ws_arena_free(&((interpreter *)context)->arena);
    free(context);
}

static bool flatten_stages(interpreter *self, ws_program *program) {
    self->formulas = WS_NEW(&self->arena, ws_formula, program->stage_count);
    for (int s = 0; self->formulas && s < program->stage_count; s++) {
        const ws_stage *stage = &program->stages[s];
        ws_expr roots[WS_MAX_VARIABLES];
        for (int k = 0; k < stage->count; k++) roots[k] = stage->updates[k].code;
        if (!ws_flatten(&program->graph, roots, stage->count, &self->arena, &self->formulas[s])) return false;
        self->formulas[s].single = program->scheme.type == WS_FLOAT32;
    }
    return self->formulas != NULL;
}

ws_engine *ws_open_reference(const ws_engine_request *request, ws_error *error) {
    ws_host *host = ws_open_bare_host(request);
    interpreter *self = host ? calloc(1, sizeof *self) : NULL;
    if (self) {
        *self = (interpreter){.program = request->compilation->program,
                              .layout = &request->compilation->layout,
                              .engine = &host->engine};
        host->interpret = interpret;
        host->close_context = close_interpreter;
        host->context = self;
        if (flatten_stages(self, request->compilation->program)) return &host->engine;
    }
    if (host) host->engine.close(&host->engine);
    (void)ws_out_of_memory(error);
    return NULL;
}
