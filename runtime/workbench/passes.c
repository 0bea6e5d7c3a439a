/* The program on its way from equations to machine code. */
#include "runtime/workbench/internal.h"

enum { EQUATIONS, LOWER, HOIST, ROUND, FUSE, LAYOUT, KERNELS, PTX, PASS_COUNT };
static const char *const names[PASS_COUNT] = {"equations", "lower",  "hoist",   "round",
                                              "fuse",      "layout", "kernels", "ptx"};

static bool show_ptx(const ws_plan *plan, ws_text *text, ws_error *error) {
    enum { WITHOUT_A_GPU = 90 };
    const ws_target *target = ws_target_of_plan(plan);
    if (target->backend != WS_CUDA)
        return ws_input_error(error, WS_NOWHERE, "PTX is for GPUs; add --target cuda");
    int architecture = target->cuda ? 10 * target->gpu.major + target->gpu.minor : WITHOUT_A_GPU;
    ws_auto_text source = {0}, ptx = {0};
    ws_kernel_cost cost;
    if (!ws_emit_kernels(plan, &source, error)) return false;
    if (!ws_compile_cuda(source.data, architecture, true, &ptx, &cost, error)) return false;
    ws_text_format(text,
                   "// On sm_%d, the largest kernel takes %d registers a thread, and spills %d bytes.\n%s",
                   architecture, cost.registers, cost.spilled_bytes, ws_text_string(&ptx));
    return true;
}

static bool show_lowered(const ws_compilation *c, ws_text *text, ws_error *error) {
    ws_program *program = ws_lower_only(c->problem->equations, &c->program->scheme, &c->options, error);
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
            "there is no stage '%s'; use equations, lower, hoist, round, fuse, layout, kernels or ptx", pass);
    if (which < KERNELS && settings->schedule)
        return ws_input_error(
            error, WS_NOWHERE,
            "a schedule first acts on the stage kernels, which comes after %s; leave it out", pass);
    if (which >= KERNELS) {
        ws_auto_plan *plan = ws_plan_without_kernels(problem, settings, error);
        return plan && ws_choose_schedule(plan, error) &&
               (which == PTX ? show_ptx : ws_emit_kernels)(plan, text, error);
    }
    ws_compilation *c = ws_compile_problem(problem, settings, error);
    if (!c) return false;
    bool ok = which < FUSE || settings->backend != WS_CUDA || ws_fuse_compilation(c, true, error);
    switch (which) {
    case EQUATIONS: ws_dump_equations(c->program, text); break;
    case LOWER: ok = show_lowered(c, text, error); break;
    case LAYOUT: ws_dump_layout(c->program, &c->layout, text); break;
    default: ws_dump_program(c->program, which >= ROUND, text);
    }
    ws_free_compilation(c);
    return ok;
}
