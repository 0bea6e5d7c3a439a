/* Plans a problem without an engine, and works out what a run would cost and how wrong it would be. */
#include "runtime/workbench/check/analysis.h"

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

double ws_estimate_seconds(const ws_analysis *a, ws_cost cost, double cells, double steps) {
    enum { MULTIPROCESSORS_WITHOUT_A_GPU = 132, CELLS_A_THREAD = 2000 };
    const double launch_seconds = 2.5e-6;
    const ws_schedule *schedule = ws_schedule_of(a->plan);
    ws_backend backend = a->target->backend;
    bool gpu = backend == WS_CUDA;
    double shots = a->compilation->problem->shot_count, batch = ws_max(schedule->batch, 1);
    double units = a->target->cuda ? a->target->gpu.multiprocessors : MULTIPROCESSORS_WITHOUT_A_GPU;
    if (!gpu) units = fmin(a->report->threads, ceil(cells * batch / CELLS_A_THREAD));
    double arithmetic = cost.flops * (a->program->scheme.type == WS_FLOAT64 ? 2 : 1) / rates[backend].flops;
    double traffic = cost.bytes / rates[backend].bytes / (gpu ? schedule->steps : 1);
    /* A processor's threads share its memory, so they gain less than their number. */
    double cell = gpu ? fmax(arithmetic, traffic) / units : arithmetic / units + traffic / pow(units, 0.7);
    /* In 3D a stencil's rows no longer stay in the nearest cache, and more of the cells are layer. */
    if (backend == WS_CPU && a->dimensions == 3) cell *= 3;
    double launches = gpu ? a->program->phases[WS_STEP].count * ceil(shots / batch) : 0;
    return steps * (shots * cells * cell + launches * launch_seconds);
}

static const int *node_of(const ws_analysis *a, int k) {
    return k == 2 ? a->limits->oscillating : k ? a->limits->stiffest : a->limits->slowest;
}

bool ws_use_step(const ws_analysis *a, double dt) {
    bool ok = true;
    for (int k = 0; k < a->node_count && a->at_step[k] != a->coefficients[k]; k++)
        ok &= ws_symbol_terms_at(a->plan, a->symbol, node_of(a, k), dt, a->at_step[k]);
    return ok;
}

static ws_time_step step_of(const ws_analysis *a) {
    return (ws_time_step){a->report->dt, a->removes_step_error};
}

ws_error_parts ws_worst_pulse_error(const ws_analysis *a, const ws_symbol *symbol, ws_time_step step) {
    ws_error_parts worst = {0};
    for (int k = 0; k < a->pulse_count; k++) {
        ws_error_parts pulse_error = ws_pulse_error(symbol, &a->pulses[k], step, a->duration);
        worst = (ws_error_parts){fmax(worst.space, pulse_error.space), fmax(worst.time, pulse_error.time),
                                 fmax(worst.both, pulse_error.both)};
    }
    return worst;
}

static void consider(const ws_analysis *a, ws_wave wave, double frequency, ws_worst_wave *worst) {
    wave.frequency = frequency;
    if (!ws_find_wavenumber(a->symbol, &wave)) return;
    ws_error_parts error = ws_speed_error(a->symbol, &wave, step_of(a));
    double points = 2 * M_PI / wave.wavenumber / ws_coarsest_spacing(a->program);
    bool first = worst->points_per_wavelength == 0;
    if (first || points < worst->points_per_wavelength) worst->points_per_wavelength = points;
    if (fabs(error.space) > fabs(worst->error.space)) worst->error.space = error.space;
    if (fabs(error.time) > fabs(worst->error.time)) worst->error.time = error.time;
    /* Of two symmetric directions, the first is kept. */
    if (!first && fabs(error.both) <= fabs(worst->error.both) * (1 + 1e-6)) return;
    worst->wave = wave;
    worst->error.both = error.both;
}

static void follow_waves(ws_analysis *a) {
    double directions[WS_MAX_DIRECTIONS][WS_AXES];
    int count = ws_list_directions(a->dimensions, directions), branches = a->symbol->size;
    for (int n = 0; n < a->node_count * count * branches; n++) {
        if (n >= count * branches &&
            memcmp((const void *)a->coefficients[0], (const void *)a->coefficients[n / branches / count],
                   (size_t)a->symbol->term_count * sizeof(double)) == 0)
            continue;
        ws_wave wave = {a->coefficients[n / branches / count], a->at_step[n / branches / count],
                        .branch = n % branches, .frequency = a->frequency};
        memcpy(wave.direction, directions[n / branches % count], sizeof wave.direction);
        ws_wave top = wave;
        top.frequency *= WS_BAND_TOP;
        if (!ws_find_wavenumber(a->symbol, &wave) && !ws_find_wavenumber(a->symbol, &top)) continue;
        a->pulses[a->pulse_count++] = ws_make_pulse(a->symbol, &wave);
        consider(a, wave, a->frequency, &a->worst[0]);
        consider(a, wave, WS_BAND_TOP * a->frequency, &a->worst[1]);
    }
    a->pulse_error = ws_worst_pulse_error(a, a->symbol, step_of(a));
}

static void list_not_counted(ws_analysis *a) {
    const ws_scheme *scheme = &a->program->scheme;
    const char **next = a->not_counted;
    bool has_surface = false;
    for (int k = 0; k < 2 * WS_AXES; k++) has_surface |= scheme->sides[k / 2][k % 2].kind == WS_SIDE_FREE;
    if (a->symbol && !a->symbol->is_whole && ws_has_local_coupling(a->program))
        *next++ = "resonances, whose fields are too many";
    if (has_surface) *next++ = "free surfaces";
    if (scheme->seafloor) *next++ = "the sea floor";
    if (memchr(a->compilation->options.varies, true, sizeof a->compilation->options.varies))
        *next = scheme->contacts.end_row ? "strong contrasts, where the order is 2" : "interfaces";
}

static bool analyse_waves(ws_analysis *a) {
    a->node_count = a->limits->oscillation > 0 ? 3 : 2;
    for (int k = 0; k < a->node_count; k++) {
        a->at_step[k] = a->coefficients[k] = WS_NEW(&a->arena, double, a->symbol->term_count);
        if (ws_symbol_reads_dt(a->symbol)) a->at_step[k] = WS_NEW(&a->arena, double, a->symbol->term_count);
        if (a->arena.failed || !ws_symbol_terms_at(a->plan, a->symbol, node_of(a, k), 0, a->coefficients[k]))
            return false;
        /* A term that divides by dt has no limit, and is taken as it is. */
        bool is_finite = true;
        for (int t = 0; t < a->symbol->term_count; t++) is_finite &= isfinite(a->coefficients[k][t]);
        if (!is_finite &&
            !ws_symbol_terms_at(a->plan, a->symbol, node_of(a, k), a->report->dt, a->coefficients[k]))
            return false;
    }
    if (!ws_use_step(a, a->report->dt)) return false;
    a->pulses = WS_NEW(&a->arena, ws_pulse, a->node_count * WS_MAX_DIRECTIONS * a->symbol->size);
    /* The longest waves travel just above the frequency at which the medium oscillates. */
    ws_wave longest = {a->coefficients[2],
                       a->at_step[2],
                       {0, 0, 1},
                       .frequency = 1.002 * a->limits->oscillation / (2 * M_PI)};
    if (a->node_count == 3 && ws_find_wavenumber(a->symbol, &longest))
        a->oscillation_error = ws_speed_error(a->symbol, &longest, step_of(a)).time;
    if (a->pulses && a->frequency > 0) follow_waves(a);
    return a->pulses != NULL;
}

/* A run that is too large for this machine may be meant for another, so its cost is still worth knowing. */
static bool choose_schedule(const ws_analysis *a, ws_error *error) {
    if (ws_choose_schedule(a->plan, error)) return true;
    const ws_schedule *schedule = ws_schedule_of(a->plan);
    if (!schedule->batch || ws_bytes_needed(a->plan, schedule) <= ws_bytes_available(a->plan) ||
        ws_is_gpu_schedule(schedule->kind) != (a->target->backend == WS_CUDA))
        return false;
    ws_warn(ws_observer_of_plan(a->plan), WS_NOWHERE, "%s", error->message);
    return true;
}

static bool analyse(ws_analysis *a, ws_error *error) {
    a->compilation = ws_compilation_of(a->plan);
    a->program = a->compilation->program;
    a->symbol = ws_symbol_of_waves(a->compilation);
    a->report = ws_plan_report(a->plan);
    a->target = ws_target_of_plan(a->plan);
    a->limits = ws_limits_of(a->plan);
    a->dimensions = a->program->equations->dimensions;
    if (!choose_schedule(a, error)) return false;
    a->duration = a->report->steps * a->report->dt;
    if (a->frequency == 0) a->frequency = ws_dominant_frequency(a->plan);
    a->oscillation_error = NAN;
    a->removes_step_error = ws_removes_step_error(a->plan);
    list_not_counted(a);
    if (a->limits->stable_dt > 0 && !analyse_waves(a)) return ws_out_of_memory(error);
    a->cost = ws_step_cost(a->program);
    a->bytes = ws_bytes_needed(a->plan, ws_schedule_of(a->plan));
    a->seconds =
        ws_estimate_seconds(a, a->cost, a->compilation->descriptor.cells, ws_job_of(a->plan)->total_steps);
    if (ws_has_aperture(a->compilation->problem))
        ws_note(ws_observer_of_plan(a->plan),
                "memory and time are those of the whole grid; with its aperture, each shot takes less");
    return !a->program->graph.failed || ws_out_of_memory(error);
}

static bool draw(const ws_analysis *a, ws_presentation presentation, ws_error *error) {
    bool has_waves = a->coefficients[0] != NULL;
    const char *names[] = {"check_cell", has_waves ? "check_dispersion" : NULL, NULL};
    if (!ws_claim_pictures(presentation, names, error)) return false;
    if (!ws_draw_cell(a->program, ws_picture_path(presentation, names[0]).text, presentation.options, error))
        return false;
    if (has_waves &&
        !ws_draw_speed_errors(a, ws_picture_path(presentation, names[1]).text, presentation.options, error))
        return false;
    ws_note(ws_observer_of_plan(a->plan), "Drew %s%s%s in %s",
            ws_picture_name(presentation.options, names[0]).text, has_waves ? " and " : "",
            has_waves ? ws_picture_name(presentation.options, names[1]).text : "", presentation.pictures);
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

bool ws_analyse_problem(const ws_problem *problem, const ws_settings *settings, double frequency,
                        ws_analysis *analysis, ws_error *error) {
    *analysis = (ws_analysis){.frequency = frequency};
    if (!check_device(settings, error)) return false;
    analysis->plan = ws_plan_without_kernels(problem, settings, error);
    return analysis->plan && analyse(analysis, error) &&
           (frequency == 0 || analysis->coefficients[0] ||
            ws_input_error(
                error, problem->place,
                "--frequency needs linear Dt or Dtt equations, whose waves can be derived; leave it out"));
}

void ws_free_analysis(ws_analysis *analysis) {
    ws_arena_free(&analysis->arena);
    ws_plan_free(analysis->plan);
}

bool ws_check_problem(const ws_problem *problem, const ws_settings *settings, double frequency,
                      double accuracy, ws_presentation presentation, ws_text *report, ws_error *error) {
    ws_analysis analysis;
    bool ok = ws_analyse_problem(problem, settings, frequency, &analysis, error);
    analysis.accuracy = accuracy;
    if (ok && accuracy > 0) ok = ws_suggest_schemes(&analysis, error);
    if (ok && presentation.pictures) ok = draw(&analysis, presentation, error);
    if (ok && presentation.json)
        ok = ws_json_print(ws_analysis_json(&analysis), report, error);
    else if (ok)
        ws_print_analysis(&analysis, report);
    ws_free_analysis(&analysis);
    return ok;
}
