/* The program on its way from equations to machine code. */
#include "codegen/ir/dump.h"
#include "runtime/plan/internal.h"
#include "runtime/workbench/workbench.h"

#include <string.h>

enum { EQUATIONS, LOWER, HOIST, ROUND, LAYOUT, KERNELS, PTX, PASS_COUNT };
static const char *const names[PASS_COUNT] = {"equations", "lower",   "hoist", "round",
                                              "layout",    "kernels", "ptx"};

static bool show_ptx(const ws_plan *plan, ws_text *text, ws_error *error) {
    enum { WITHOUT_A_GPU = 90 };
    if (plan->backend != WS_CUDA)
        return ws_input_error(error, WS_NOWHERE, "PTX is for GPUs; add --target cuda");
    int architecture = plan->cuda ? 10 * plan->gpu.major + plan->gpu.minor : WITHOUT_A_GPU;
    ws_text source = {0}, ptx = {0};
    ws_kernel_cost cost;
    ws_settings quiet = plan->settings;
    quiet.observer.warning = NULL;
    bool ok = ws_emit_kernels(plan->problem, &quiet, &source, error) &&
              ws_compile_cuda(source.data, architecture, true, &ptx, &cost, error);
    if (ok)
        ws_text_format(
            text, "// On sm_%d, the largest kernel takes %d registers a thread, and spills %d bytes.\n%s",
            architecture, cost.registers, cost.spilled_bytes, ws_text_string(&ptx));
    ws_text_free(&source);
    ws_text_free(&ptx);
    return ok;
}

static bool show_lowered(const ws_plan *plan, ws_text *text, ws_error *error) {
    ws_program *program =
        ws_lower_only(plan->problem->equations, &plan->program->scheme, &plan->usage, error);
    if (program) ws_dump_program(program, false, text);
    bool ok = program != NULL;
    ws_program_free(program);
    return ok;
}

bool ws_show_pass(const ws_problem *problem, const ws_settings *settings, const char *pass, ws_text *text,
                  ws_error *error) {
    int which = 0;
    while (which < PASS_COUNT && strcmp(pass, names[which]) != 0) which++;
    if (which == PASS_COUNT)
        return ws_input_error(
            error, WS_NOWHERE,
            "there is no stage '%s'; use equations, lower, hoist, round, layout, kernels or ptx", pass);
    if (which < KERNELS && settings->schedule)
        return ws_input_error(
            error, WS_NOWHERE,
            "a schedule first acts on the stage kernels, which comes after %s; leave it out", pass);
    if (which == KERNELS) return ws_emit_kernels(problem, settings, text, error);
    ws_plan *plan = ws_begin_plan(problem, settings, false, error);
    if (!plan) return false;
    bool ok = true;
    switch (which) {
    case EQUATIONS: ws_dump_equations(plan->program, text); break;
    case LOWER: ok = show_lowered(plan, text, error); break;
    case LAYOUT: ws_dump_layout(plan->program, &plan->layout, text); break;
    case PTX: ok = show_ptx(plan, text, error); break;
    default: ws_dump_program(plan->program, which == ROUND, text);
    }
    ws_plan_free(plan);
    return ok;
}
