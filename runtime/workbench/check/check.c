/* Plans a problem without an engine, and works out what a run would cost and how wrong it would be. */
#include "runtime/workbench/check/analysis.h"
#include "runtime/workbench/workbench.h"

#include <string.h>

double ws_coarsest_spacing(const ws_program *program) {
    double spacing = 0;
    for (int axis = 0; axis < WS_AXES; axis++)
        if (ws_axis_used(program->equations->dimensions, axis))
            spacing = fmax(spacing, program->scheme.grid.spacing[axis]);
    return spacing;
}

unsigned ws_families_used(const ws_program *program) {
    unsigned families = 0;
    for (int k = 0; k < program->stencil_count; k++)
        if (program->stencils[k].family >= 0) families |= 1U << program->stencils[k].family;
    return families;
}

/* Flops and bytes a second that the kernels reach on one thread, or on one of a GPU's multiprocessors. */
static const struct {
    double flops, bytes;
} rates[] = {[WS_CPU] = {4e10, 6e10},
             [WS_TCC] = {7e8, 1e10},
             [WS_REFERENCE] = {3e8, 1e10},
             [WS_CUDA] = {1.5e11, 2.4e10}};

double ws_estimate_seconds(const ws_plan *plan, ws_cost cost, double cells, double steps) {
    enum { MULTIPROCESSORS_WITHOUT_A_GPU = 132, CELLS_A_THREAD = 2000 };
    const double launch_seconds = 2.5e-6;
    bool gpu = ws_target_of_plan(plan)->backend == WS_CUDA;
    double shots = ws_compilation_of(plan)->problem->shot_count,
           batch = ws_max(ws_schedule_of(plan)->batch, 1);
    double units = !gpu ? fmin(ws_plan_report(plan)->threads, ceil(cells * batch / CELLS_A_THREAD))
                   : ws_target_of_plan(plan)->cuda ? ws_target_of_plan(plan)->gpu.multiprocessors
                                                   : MULTIPROCESSORS_WITHOUT_A_GPU;
    double arithmetic = cost.flops * (ws_compilation_of(plan)->descriptor.type == WS_FLOAT64 ? 2 : 1) /
                        rates[ws_target_of_plan(plan)->backend].flops,
           traffic = cost.bytes / rates[ws_target_of_plan(plan)->backend].bytes /
                     (gpu ? ws_schedule_of(plan)->steps : 1);
    /* A processor's threads share its memory, so they gain less than their number. */
    double cell = gpu ? fmax(arithmetic, traffic) / units : arithmetic / units + traffic / pow(units, 0.7);
    /* In 3D a stencil's rows no longer stay in the nearest cache, and more of the cells are layer. */
    if (ws_target_of_plan(plan)->backend == WS_CPU && ws_compilation_of(plan)->descriptor.dimensions == 3)
        cell *= 3;
    double launches = gpu ? ws_compilation_of(plan)->program->phases[WS_STEP].count * ceil(shots / batch) : 0;
    return steps * (shots * cells * cell + launches * launch_seconds);
}

ws_error_parts ws_worst_misfit(const ws_analysis *analysis, const ws_symbol *symbol, double dt) {
    ws_error_parts worst = {0};
    for (int k = 0; k < analysis->pulse_count; k++) {
        ws_error_parts misfit = ws_pulse_misfit(symbol, &analysis->pulses[k], dt, analysis->duration);
        worst = (ws_error_parts){fmax(worst.space, misfit.space), fmax(worst.time, misfit.time),
                                 fmax(worst.both, misfit.both)};
    }
    return worst;
}

static void consider(const ws_plan *plan, ws_wave wave, double frequency, ws_worst_wave *worst) {
    wave.frequency = frequency;
    if (!ws_find_wavenumber(ws_compilation_of(plan)->symbol, &wave)) return;
    ws_error_parts error = ws_speed_error(ws_compilation_of(plan)->symbol, &wave, ws_job_of(plan)->dt);
    double points = 2 * M_PI / wave.wavenumber / ws_coarsest_spacing(ws_compilation_of(plan)->program);
    bool first = worst->points_per_wavelength == 0;
    if (first || points < worst->points_per_wavelength) worst->points_per_wavelength = points;
    if (fabs(error.space) > fabs(worst->error.space)) worst->error.space = error.space;
    worst->error.time = error.time;
    /* Of two symmetric directions, the first is kept. */
    if (!first && fabs(error.both) <= fabs(worst->error.both) * (1 + 1e-6)) return;
    worst->wave = wave;
    worst->error.both = error.both;
}

static void follow_waves(ws_analysis *f) {
    const ws_plan *plan = f->plan;
    double directions[WS_MAX_DIRECTIONS][WS_AXES];
    int count = ws_list_directions(ws_compilation_of(plan)->descriptor.dimensions, directions),
        branches = ws_compilation_of(plan)->symbol->size;
    bool uniform = memcmp((const void *)f->coefficients[0], (const void *)f->coefficients[1],
                          (size_t)ws_compilation_of(plan)->symbol->term_count * sizeof(double)) == 0;
    for (int n = 0; n < (uniform ? 1 : 2) * count * branches; n++) {
        ws_wave wave = {f->coefficients[n / branches / count], .branch = n % branches,
                        .frequency = f->frequency};
        memcpy(wave.direction, directions[n / branches % count], sizeof wave.direction);
        if (!ws_find_wavenumber(ws_compilation_of(plan)->symbol, &wave)) continue;
        f->pulses[f->pulse_count++] = ws_make_pulse(ws_compilation_of(plan)->symbol, &wave);
        consider(plan, wave, f->frequency, &f->worst[0]);
        consider(plan, wave, WS_BAND_TOP * f->frequency, &f->worst[1]);
    }
    f->misfit = ws_worst_misfit(f, ws_compilation_of(plan)->symbol, ws_job_of(plan)->dt);
}

static bool analyse_waves(ws_analysis *f) {
    const ws_symbol *symbol = ws_compilation_of(f->plan)->symbol;
    const ws_limits *limits = ws_limits_of(f->plan);
    for (int k = 0; k < 2; k++) {
        f->coefficients[k] = WS_NEW(&f->arena, double, symbol->term_count);
        if (!f->coefficients[k] ||
            !ws_symbol_terms_at(f->plan, k ? limits->stiffest : limits->slowest, f->coefficients[k]))
            return false;
    }
    f->pulses = WS_NEW(&f->arena, ws_pulse, 2 * WS_MAX_DIRECTIONS * symbol->size);
    if (f->pulses && f->frequency > 0) follow_waves(f);
    return f->pulses != NULL;
}

/* A run that is too large for this machine may be meant for another, so its cost is still worth knowing. */
static bool choose_schedule(ws_plan *plan, ws_error *error) {
    if (ws_choose_schedule(plan, error)) return true;
    const ws_schedule *schedule = ws_schedule_of(plan);
    if (!schedule->batch || ws_bytes_needed(plan, schedule) <= ws_bytes_available(plan) ||
        ws_is_gpu_schedule(schedule->kind) != (ws_target_of_plan(plan)->backend == WS_CUDA))
        return false;
    ws_warn(ws_observer_of_plan(plan), WS_NOWHERE, "%s", error->message);
    return true;
}

static bool analyse(ws_analysis *f, ws_error *error) {
    ws_plan *plan = f->plan;
    if (!choose_schedule(plan, error)) return false;
    f->duration = ws_plan_report(plan)->steps * ws_job_of(plan)->dt;
    if (f->frequency == 0) f->frequency = ws_dominant_frequency(plan);
    if (ws_limits_of(plan)->stable_dt > 0 && !analyse_waves(f)) return ws_out_of_memory(error);
    f->cost = ws_step_cost(ws_compilation_of(plan)->program);
    f->bytes = ws_bytes_needed(plan, ws_schedule_of(plan));
    f->seconds = ws_estimate_seconds(plan, f->cost, ws_compilation_of(plan)->descriptor.cells,
                                     ws_job_of(plan)->total_steps);
    if (ws_has_aperture(ws_compilation_of(plan)->problem))
        ws_note(ws_observer_of_plan(plan),
                "memory and time are those of the whole grid; with its aperture, each shot takes less");
    return !ws_compilation_of(plan)->program->graph.failed || ws_out_of_memory(error);
}

static bool draw(const ws_analysis *f, ws_presentation presentation, ws_error *error) {
    const char *folder = presentation.pictures;
    bool has_waves = f->coefficients[0] != NULL;
    const char *names[] = {"check_cell.png", has_waves ? "check_dispersion.png" : NULL, NULL};
    if (!ws_claim_pictures(presentation, names, error)) return false;
    if (!ws_draw_cell(ws_compilation_of(f->plan)->program, ws_path_format("%s/%s", folder, names[0]).text,
                      error))
        return false;
    if (has_waves && !ws_draw_speed_errors(f, ws_path_format("%s/%s", folder, names[1]).text, error))
        return false;
    ws_note(ws_observer_of_plan(f->plan), "Drew check_cell.png%s in %s",
            has_waves ? " and check_dispersion.png" : "", folder);
    return true;
}

/* check needs no GPU, unless it is asked about a particular one. */
static bool check_device(const ws_settings *settings, ws_error *error) {
    if (settings->device == WS_ANY_GPU || (settings->backend != WS_AUTO && settings->backend != WS_CUDA))
        return true;
    ws_error reason;
    ws_cuda *cuda = ws_acquire_gpu(settings->device, &(ws_gpu){0}, &reason);
    bool found = cuda != NULL;
    ws_release_gpu(cuda);
    return found || ws_input_error(error, WS_NOWHERE, "device %d cannot be used: %s", settings->device,
                                   reason.message);
}

bool ws_check_problem(const ws_problem *problem, const ws_settings *settings, double frequency,
                      double accuracy, ws_presentation presentation, ws_text *report, ws_error *error) {
    if (!check_device(settings, error)) return false;
    ws_analysis analysis = {.plan = ws_plan_without_kernels(problem, settings, error),
                            .frequency = frequency,
                            .accuracy = accuracy};
    bool ok = analysis.plan && analyse(&analysis, error);
    if (ok && frequency > 0 && !analysis.coefficients[0])
        ok = ws_input_error(
            error, problem->place,
            "--frequency needs linear Dt or Dtt equations, whose waves can be derived; leave it out");
    if (ok && accuracy > 0) ok = ws_suggest_schemes(&analysis, error);
    if (ok && presentation.pictures) ok = draw(&analysis, presentation, error);
    if (ok && presentation.json)
        ok = ws_json_print(ws_analysis_json(&analysis), report, error);
    else if (ok)
        ws_print_analysis(&analysis, report);
    ws_arena_free(&analysis.arena);
    ws_plan_free(analysis.plan);
    return ok;
}
