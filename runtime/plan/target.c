/* Which back end and device a plan runs on. */
#include "codegen/emit/emit.h"
#include "runtime/plan/internal.h"
#include "runtime/system/machine.h"

#include <stdio.h>

/* Only on a machine without GPUs does `auto` take the processor in silence. */
static bool choose_gpu(ws_plan *plan, bool needs_device, ws_error *error) {
    ws_settings *settings = &plan->settings;
    ws_target *target = &plan->target;
    bool any = settings->device == WS_ANY_GPU, ok = true;
    ws_text reasons = {0};
    target->cuda = ws_choose_gpu(&settings->device, &target->gpu, &reasons);
    const char *why = ws_text_string(&reasons);
    if (needs_device && !target->cuda && settings->backend == WS_CUDA)
        ok = ws_input_error(error, WS_NOWHERE, "no GPU can be used: %s. Try --backend cpu", why);
    else if (needs_device && *why && (!any || ws_count_gpus()))
        ws_warn(&settings->observer, WS_NOWHERE, "running on %s instead: %s",
                target->cuda ? "another GPU" : "the processor", why);
    ws_text_free(&reasons);
    return ok;
}

int ws_thread_count(const ws_settings *settings) {
    return settings->threads > 0 ? settings->threads : ws_core_count();
}

bool ws_choose_target(ws_plan *plan, bool needs_device, ws_error *error) {
    static const char *const names[] = {
        [WS_CPU] = "cpu", [WS_TCC] = "tcc", [WS_CUDA] = "cuda", [WS_REFERENCE] = "reference"};
    ws_target *target = &plan->target;
    ws_backend wanted = plan->settings.backend;
    ws_schedule_kind kind = WS_SWEEP;
    if (wanted == WS_AUTO && plan->settings.schedule &&
        !ws_parse_schedule_kind(plan->settings.schedule, &kind, error))
        return false;
    bool tries_gpu = wanted == WS_CUDA || (wanted == WS_AUTO && ws_is_gpu_schedule(kind));
    if (tries_gpu && !choose_gpu(plan, needs_device, error)) return false;
    plan->settings.backend = target->backend = wanted != WS_AUTO ? wanted : target->cuda ? WS_CUDA : WS_CPU;
    plan->report.backend = names[target->backend];
    plan->report.threads = target->threads = ws_thread_count(&plan->settings);
    plan->report.ranks = 1;
    snprintf(plan->report.device, sizeof plan->report.device, "%s",
             target->cuda ? target->gpu.name : ws_this_processor().name);
    return true;
}
