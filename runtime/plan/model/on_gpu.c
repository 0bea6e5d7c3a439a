/* New models for a GPU are checked there, and inputs that lie there are used in place. The host sees only the
 * factors' peaks and the nodes under the sources. */
#include "runtime/exec/cuda/gpu.h"
#include "runtime/plan/model/audit.h"
#include "runtime/plan/sources.h"

#include <stdlib.h>
#include <string.h>

typedef unsigned long long word;

struct ws_gpu_audit {
    void *module, *audit, *gather; /* no module if the formula cannot run there */
    ws_factor_peaks peaks;
    ws_samples samples;
    size_t peak_count, finding_count;
    char *inputs, *keys, *findings; /* on the GPU. Findings are a doubt, the peaks, and the samples */
    double *found;                  /* their copy */
};

static bool find_input(const ws_plan *plan, const ws_input *input, ws_array *values, void **stream) {
    const ws_gpu_inputs *inputs = &plan->settings.on_gpu;
    return plan->backend == WS_CUDA && inputs->problem == plan->problem &&
           inputs->find(inputs->context, input, values, stream);
}

bool ws_audits_on_gpu(const ws_plan *plan) {
    return plan->backend == WS_CUDA && plan->settings.on_gpu.problem == plan->problem &&
           ws_model_varies(plan);
}

/* What the engine does from now on comes after what is on the caller's stream. */
static void follow(ws_engine *engine, void *stream) {
    ws_gpu_engine *gpu = (ws_gpu_engine *)engine;
    if (!ws_enter_gpu(gpu)) return;
    int status = gpu->cuda->record_event(gpu->handover, stream);
    ws_leave_gpu(gpu, status ? status : gpu->cuda->await_event(gpu->stream, gpu->handover, 0),
                 "waiting for the caller's stream");
}

typedef struct {
    const ws_plan *plan;
    ws_text keys;
} key_list;

static bool list_part(void *context, const ws_source_part *part) {
    key_list *list = context;
    const ws_formula *gain = part->formula;
    for (int n = 0; n < part->taps[0].count * part->taps[1].count * part->taps[2].count; n++) {
        int cell[WS_AXES];
        ws_tap_at(part->taps, n, cell);
        for (const ws_instruction *step = gain->code; step < gain->code + gain->count; step++)
            if (step->node.op == WS_MATERIAL)
                ws_text_append(&list->keys,
                               (const char *)&(int64_t){ws_sample_key(list->plan, &step->node, cell)},
                               sizeof(int64_t));
    }
    return !list->keys.failed;
}

static bool list_samples(ws_plan *plan, ws_samples *samples) {
    key_list list = {plan, {0}};
    bool ok = true;
    for (const ws_shot *shot = plan->problem->shots; shot < plan->problem->shots + plan->problem->shot_count;
         shot++)
        for (int s = 0; ok && s < shot->source_count; s++)
            ok = ws_visit_source(plan, &shot->sources[s], s, list_part, &list);
    size_t count = list.keys.length / sizeof *samples->keys;
    samples->keys = (int64_t *)(void *)list.keys.data;
    if (count) qsort(samples->keys, count, sizeof *samples->keys, ws_compare_keys);
    for (size_t k = 0; k < count; k++)
        if (!k || samples->keys[k] != samples->keys[k - 1])
            samples->keys[samples->count++] = samples->keys[k];
    return ok;
}

static size_t input_bytes(const ws_plan *plan) {
    return (size_t)(1 + 2 * plan->problem->equations->material_count) * sizeof(word);
}

static bool load_audit(ws_plan *plan, const char *source, ws_error *error) {
    struct ws_gpu_audit *a = plan->gpu_audit;
    ws_engine *engine = plan->engine;
    ws_gpu_engine *gpu = (ws_gpu_engine *)engine;
    ws_text image = {0};
    bool ok = ws_compile_cuda(source, 10 * plan->gpu.major + plan->gpu.minor, false, &image, NULL, error);
    if (ok && ws_enter_gpu(gpu)) {
        int status = gpu->cuda->load_module(&a->module, image.data);
        if (!status) status = gpu->cuda->find_kernel(&a->audit, a->module, "audit");
        if (!status) status = gpu->cuda->find_kernel(&a->gather, a->module, "gather");
        ws_leave_gpu(gpu, status, "loading the kernels");
    }
    ws_text_free(&image);
    if (!ok) return false;
    a->peak_count = (size_t)plan->formulas.patch.factor_count * a->peaks.total;
    a->finding_count = 1 + a->peak_count + a->samples.count;
    a->inputs = engine->allocate(engine, input_bytes(plan));
    a->keys = engine->allocate(engine, a->samples.count * sizeof *a->samples.keys);
    a->findings = engine->allocate(engine, a->finding_count * sizeof *a->found);
    a->found = (double *)engine->allocate_staging(engine, a->finding_count * sizeof *a->found);
    engine->upload(engine, a->keys, a->samples.keys, a->samples.count * sizeof *a->samples.keys);
    return ws_engine_status(engine, error);
}

bool ws_open_gpu_audit(ws_plan *plan, ws_error *error) {
    if (plan->gpu_audit) return true;
    double start = ws_now();
    struct ws_gpu_audit *a = plan->gpu_audit = calloc(1, sizeof *a);
    ws_text source = {0};
    bool ok = a && ws_open_peaks(plan->program, &plan->formulas.patch, &a->peaks) &&
              list_samples(plan, &a->samples);
    bool can_run = ok && ws_write_audit_in_cuda(plan, &a->peaks, &source);
    ok = ok && !source.failed ? !can_run || load_audit(plan, source.data, error) : ws_out_of_memory(error);
    ws_text_free(&source);
    if (!ok) ws_close_gpu_audit(plan);
    plan->report.seconds.compile += ws_now() - start;
    return ok;
}

void ws_close_gpu_audit(ws_plan *plan) {
    struct ws_gpu_audit *a = plan->gpu_audit;
    if (!a) return;
    ws_engine *engine = plan->engine;
    const ws_cuda *cuda = ((ws_gpu_engine *)engine)->cuda;
    engine->release(engine, a->inputs);
    engine->release(engine, a->keys);
    engine->release(engine, a->findings);
    engine->release_staging(engine, a->found);
    if (a->module && cuda->push_context(cuda->context) == 0) {
        cuda->unload_module(a->module);
        cuda->pop_context(&(void *){0});
    }
    free(a->peaks.sizes);
    free(a->samples.keys);
    free(a);
    plan->gpu_audit = NULL;
}

/* Materials that lie on the host get copies, which the caller releases. */
static bool upload_inputs(ws_plan *plan, char **copies, ws_error *error) {
    ws_engine *engine = plan->engine;
    word inputs[1 + 2 * WS_MAX_MATERIALS] = {0};
    memcpy(inputs, &plan->job.dt, sizeof *inputs);
    for (int m = 0; m < plan->problem->equations->material_count; m++) {
        word *own = inputs + 1 + 2 * m;
        ws_array values = {0};
        void *stream;
        memcpy(own, &plan->parameters[m], sizeof *own);
        if (!plan->usage.varies[m]) continue;
        bool ok = true;
        if (find_input(plan, &plan->problem->model[m], &values, &stream)) {
            follow(engine, stream);
        } else if ((ok = ws_fetch_material(plan, m, &values, error))) {
            copies[m] = engine->allocate(engine, ws_array_bytes(&values));
            engine->upload(engine, copies[m], values.data, ws_array_bytes(&values));
        }
        own[0] = (uintptr_t)(copies[m] ? copies[m] : values.data);
        own[1] = values.type;
        ws_array_free(&values);
        if (!ok) return false;
    }
    engine->upload(engine, plan->gpu_audit->inputs, inputs, input_bytes(plan));
    return true;
}

static int launch(ws_gpu_engine *gpu, void *kernel, double threads, void **arguments) {
    enum { BLOCK = 128, MOST_BLOCKS = 1 << 16 };
    int blocks = threads < (double)BLOCK * MOST_BLOCKS ? (int)threads / BLOCK + 1 : MOST_BLOCKS;
    return ws_launch_kernel(gpu, gpu->stream, kernel, (int[]){blocks, 1, 1}, (int[]){BLOCK, 1}, arguments);
}

static void run_audit(ws_plan *plan) {
    struct ws_gpu_audit *a = plan->gpu_audit;
    ws_engine *engine = plan->engine;
    ws_gpu_engine *gpu = (ws_gpu_engine *)engine;
    char *peaks = a->findings + sizeof *a->found, *samples = peaks + a->peak_count * sizeof *a->found;
    long long count = (long long)a->samples.count;
    engine->zero(engine, a->findings, a->finding_count * sizeof *a->found);
    if (!ws_enter_gpu(gpu)) return;
    int status = launch(gpu, a->audit, ws_box_cells(&plan->descriptor),
                        (void *[]){&a->inputs, &engine->shared, &a->findings, &peaks});
    if (!status)
        status = launch(gpu, a->gather, (double)count, (void *[]){&a->inputs, &a->keys, &count, &samples});
    ws_leave_gpu(gpu, status, "checking the model");
    engine->mark(engine);
    engine->download(engine, a->found, a->findings, a->finding_count * sizeof *a->found);
}

bool ws_reload_on_gpu(ws_plan *plan, bool *installed, ws_error *error) {
    *installed = false;
    if (!ws_open_gpu_audit(plan, error)) return false;
    struct ws_gpu_audit *a = plan->gpu_audit;
    /* The uniforms and profiles are not written again. */
    for (int m = 0; m < plan->problem->equations->material_count; m++)
        if (plan->parameters[m] != plan->problem->model[m].constant) return true;
    if (!a->module) return true;
    char *copies[WS_MAX_MATERIALS] = {0};
    bool ok = upload_inputs(plan, copies, error);
    if (ok) run_audit(plan);
    for (int m = 0; m < WS_MAX_MATERIALS; m++) plan->engine->release(plan->engine, copies[m]);
    if (!ok || !ws_engine_status(plan->engine, error)) return false;
    memcpy(a->peaks.sizes, a->found + 1, a->peak_count * sizeof *a->found);
    a->samples.values = a->found + 1 + a->peak_count;
    *installed = a->found[0] == 0 && ws_prove_stable(plan, NULL, &a->peaks);
    return !*installed || ws_weigh_sources(plan, &(ws_model){.samples = &a->samples}, error);
}

bool ws_copy_initial_on_gpu(ws_plan *plan, int field, ws_view to) {
    ws_engine *engine = plan->engine;
    ws_array values;
    void *stream;
    if (!find_input(plan, &plan->problem->initial[field], &values, &stream) ||
        values.type != plan->descriptor.type)
        return false;
    ws_view from = ws_dense_view(values.data, plan->job.grid_size);
    int *flag = (int *)engine->allocate(engine, sizeof *flag), found = 0;
    follow(engine, stream);
    engine->scan(engine, from, plan->job.grid_size, flag, 1);
    engine->mark(engine);
    engine->download(engine, &found, flag, sizeof found);
    engine->release(engine, flag);
    if (!found) engine->copy(engine, to, from, plan->job.grid_size, 1, false);
    return !found;
}
