#include "runtime/plan/kernels/kernels.h"

#include "runtime/plan/internal.h"
#include "runtime/system/clock.h"

#include <math.h>

static void interpret_map(const void *program, int map, double *spans, int count) {
    ws_interpret_map(&((const ws_program *)program)->maps.items[map], spans, count);
}

ws_host *ws_open_bare_host(const ws_engine_request *request) {
    ws_host *host = ws_open_host(request->device, &request->compilation->descriptor, &request->schedule);
    if (host) host->interpret_map = interpret_map, host->program = request->compilation->program;
    return host;
}

static ws_engine *open_engine(ws_plan *plan, ws_backend backend, const ws_schedule *schedule,
                              ws_error *error) {
    double start = ws_now();
    int threads = plan->target.threads;
    if (!plan->device)
        plan->device = backend == WS_CUDA ? ws_open_gpu_device(plan->settings.device, threads, error)
                                          : ws_open_host_device(threads, error);
    if (!plan->device) return NULL;
    plan->device->error.status = WS_OK;
    plan->device->allocator = backend == WS_CUDA ? plan->settings.allocator : NULL;
    ws_engine_request request = {plan->compilation, *schedule, plan->device, &plan->settings.observer,
                                 .is_trial = schedule != &plan->schedule};
    request.is_chosen = plan->settings.schedule != NULL;
    request.updates = request.is_chosen || plan->gradient.iterates
                          ? INFINITY
                          : plan->report.cells * plan->report.steps * plan->compilation->problem->shot_count *
                                (plan->settings.gradient ? 3 : 1);
    ws_engine *engine = backend == WS_CUDA        ? ws_open_cuda(&request, &plan->target.gpu, error)
                        : backend == WS_REFERENCE ? ws_open_reference(&request, error)
                                                  : ws_open_cpu(&request, backend == WS_CPU, error);
    plan->report.seconds.compile += ws_now() - start;
    return engine;
}

ws_engine *ws_open_engine(ws_plan *plan, const ws_schedule *schedule, ws_error *error) {
    return open_engine(plan, plan->target.backend, schedule, error);
}

ws_engine *ws_open_reference_for(ws_plan *plan, ws_error *error) {
    return open_engine(plan, WS_REFERENCE, &(ws_schedule){.kind = WS_PLAIN, .steps = 1, .batch = 1}, error);
}

bool ws_await_kernels(ws_plan *plan, ws_error *error) {
    double start = ws_now();
    bool ok = plan->target.backend != WS_CUDA ||
              ws_await_cuda(plan->engine, plan->settings.schedule ? WS_FASTEST : WS_ABLE_TO_START, error);
    plan->report.seconds.compile += ws_now() - start;
    return ok;
}

void ws_await_optimised(const ws_plan *plan, ws_engine *engine) {
    if (!engine && !(engine = plan->engine)) return;
    if (plan->target.backend == WS_CPU) ws_await_system_compiler(engine);
    if (plan->target.backend == WS_CUDA) ws_await_cuda(engine, WS_FASTEST, &engine->device->error);
}
