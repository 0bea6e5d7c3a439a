/* Plans as a run does, and has the same problem compiled again for reading. */
#include "runtime/workbench/emit/plain.h"

static bool open_plan(ws_plain_emission *e, const ws_settings *given, bool adjoint, ws_error *error) {
    ws_problem *problem = &e->problem;
    ws_settings settings = *given;
    ws_gradient_options gradient = {.every = 1};
    if (settings.schedule)
        return ws_input_error(error, WS_NOWHERE,
                              "the plain source has simple loops, and takes no schedule; leave it out");
    if (adjoint && problem->snapshots.count) {
        ws_warn(&settings.observer, problem->snapshots.place,
                "with its adjoint, the plain source takes no snapshots");
        problem->snapshots = (ws_snapshots){0};
    }
    if (!ws_can_stand_alone(problem, error)) return false;
    if (problem->time.dispersion == WS_REMOVE_DISPERSION)
        ws_warn(&settings.observer, problem->time.place,
                "the plain source keeps the step's error in its traces, as with dispersion = \"keep\"");
    if (problem->time.dispersion == WS_REMOVE_IF_LINEAR && problem->record_count)
        ws_note(&settings.observer, "the plain source keeps the step's error in its traces; to compare, run "
                                    "with dispersion = \"keep\"");
    problem->time.dispersion = WS_KEEP_DISPERSION;
    for (int m = 0; m < problem->equations->material_count; m++) gradient.by.has[m] = true;
    settings.gradient = adjoint ? &gradient : NULL;
    settings.backend = WS_REFERENCE;
    return (e->plan = ws_plan_without_kernels(problem, &settings, error)) != NULL;
}

static bool describe_run(ws_plain_emission *e, ws_error *error) {
    const ws_job *job = ws_job_of(e->plan);
    const ws_problem *problem = e->compilation->problem;
    ws_plain_run *run = &e->run;
    if (!ws_outputs_plan(&e->outputs, &e->problem, e->plan, "npy", error)) return false;
    int *counts = WS_NEW(&e->files.arena, int, problem->shot_count);
    const char **names = WS_NEW(&e->files.arena, const char *, e->outputs.count);
    if (!counts || !names) return ws_out_of_memory(error);
    for (int k = 0; k < e->outputs.count; k++) names[k] = e->outputs.list[k].file;
    for (int k = 0; k < problem->shot_count; k++) counts[k] = problem->shots[k].receiver_count;
    for (int m = 0; m < problem->equations->material_count; m++) run->numbers[m] = problem->model[m].constant;
    run->options = &e->options;
    run->result_files = names;
    run->receiver_counts = counts;
    run->dt = job->dt;
    /* A step begins with the snapshots, so the last one's state takes one more. */
    run->steps = ws_max(job->total_steps, job->snapshot_count ? ws_last_snapshot_step(job) + 1 : 0);
    run->lead = job->lead;
    run->final_step = job->final_step;
    run->samples = job->to_samples.rows.count;
    run->snapshots = job->snapshot_count;
    run->shots = problem->shot_count;
    run->receivers = (int)e->outputs.most_receivers;
    memcpy(run->view_first, job->view_first, sizeof run->view_first);
    memcpy(run->view_stride, job->view_stride, sizeof run->view_stride);
    memcpy(run->view_size, job->view_size, sizeof run->view_size);
    /* Its filters hold the numbers of steps among their weights. */
    return run->steps <= 1 << FLT_MANT_DIG || problem->scheme.type == WS_FLOAT64 ||
           !(run->samples || run->snapshots) ||
           ws_input_error(error, problem->time.place,
                          "in float32 the plain source records at most %d steps, and this run takes %d",
                          1 << FLT_MANT_DIG, run->steps);
}

static bool write_source(ws_plain_emission *e, ws_text *source, ws_error *error) {
    const ws_compilation *c = e->compilation = ws_compilation_of(e->plan);
    ws_plain_data_list data = {0};
    e->options = c->options;
    e->options.plain = true;
    bool ok =
        (e->program = ws_compile(c->problem->equations, &c->program->scheme, &e->options, error)) &&
        describe_run(e, error) &&
        (e->run.kernels_only || (ws_prepare_plan(e->plan, true, error) && ws_measure_plain_data(e, error))) &&
        ws_emit_plain(e->program, &e->run, source, &data, error) &&
        (e->run.kernels_only || ws_add_plain_data(e, &data, error));
    free(data.items);
    return ok;
}

bool ws_emit_plain_source(const ws_problem *problem, const ws_settings *settings, bool adjoint,
                          const char *folder, const ws_write_policy *policy, ws_text *kernels,
                          ws_error *error) {
    ws_plain_emission *e = calloc(1, sizeof *e);
    if (!e) return ws_out_of_memory(error);
    e->problem = *problem;
    e->run.cuda = settings->backend == WS_CUDA;
    e->run.kernels_only = !folder;
    bool ok = open_plan(e, settings, adjoint, error) &&
              write_source(e,
                           folder ? ws_file_set_add(&e->files, e->run.cuda ? "simulate.cu" : "simulate.c")
                                  : kernels,
                           error) &&
              (!folder || ws_file_set_write(&e->files, folder, policy, error));
    for (int k = 0; k < 2; k++) ws_free_band(&e->snapshot_filters[k]);
    ws_file_set_free(&e->files);
    ws_close_wavefield(&e->field);
    ws_outputs_free(&e->outputs);
    ws_program_free(e->program);
    ws_plan_free(e->plan);
    free(e);
    return ok;
}
