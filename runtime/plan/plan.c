/* From a problem to a plan, in order, and what is done with one. */
#include "codegen/emit/emit.h"
#include "codegen/ir/staggering.h"
#include "runtime/plan/internal.h"
#include "runtime/plan/kernels/kernels.h"
#include "runtime/system/clock.h"

#include <math.h>
#include <string.h>

static const ws_problem *problem_of(const ws_plan *plan) { return plan->compilation->problem; }

static void close_engine(ws_plan *plan) {
    if (plan->engine) plan->engine->close(plan->engine);
    plan->engine = NULL;
}

static bool fetch_materials(ws_plan *plan, ws_error *error) {
    ws_release_materials(&plan->materials);
    plan->materials.dt = plan->discretisation ? plan->discretisation->job.dt : problem_of(plan)->time.dt;
    return ws_fetch_materials(plan->compilation, &plan->materials, error);
}

static ws_scan scan_of(const ws_plan *plan, const ws_materials *materials) {
    return (ws_scan){plan->compilation, materials, plan->target.threads, &plan->settings.observer, NULL};
}

/* The plan's materials stay where they lie. */
static bool scan_materials(const ws_plan *plan, ws_limits *limits, ws_error *error) {
    ws_materials on_host;
    ws_scan scan = scan_of(plan, &on_host);
    bool ok =
        ws_materials_on(NULL, &plan->materials, &on_host, error) && ws_scan_models(&scan, limits, error);
    ws_release_materials(&on_host);
    return ok;
}

static void report_discretisation(ws_plan *plan) {
    const ws_discretisation *d = plan->discretisation;
    ws_report *report = &plan->report;
    report->dt = plan->materials.dt = d->job.dt;
    report->stable_dt = d->limits.stable_dt;
    report->steps = d->job.final_step - d->job.lead;
    report->early_steps = d->job.lead;
    report->sample = d->sample;
    report->samples = d->samples;
    report->snapshot_times = d->job.snapshot_count;
    memcpy(report->snapshot_size, d->job.view_size, sizeof report->snapshot_size);
    report->cells = plan->compilation->descriptor.cells;
}

/* The kind of layer and the contacts are known only with the model, and may need another program. */
static bool discretise(ws_plan *plan, ws_discretise_request request, ws_error *error) {
    if (!(plan->discretisation = ws_discretise(plan->compilation, &request, error))) return false;
    const ws_problem *problem = problem_of(plan);
    ws_problem chosen = *problem;
    ws_state_choices(plan->discretisation, &chosen);
    const ws_scheme scheme = chosen.scheme;
    bool same = memcmp(&scheme.contacts, &problem->scheme.contacts, sizeof scheme.contacts) == 0;
    for (int k = 0; k < 2 * WS_AXES; k++)
        same &= ws_is_layer(&scheme.sides[k / 2][k % 2], WS_CPML) ==
                ws_is_layer(&problem->scheme.sides[k / 2][k % 2], WS_CPML);
    if (same) return true;
    close_engine(plan);
    ws_free_discretisation(plan->discretisation);
    ws_free_compilation(plan->compilation);
    plan->discretisation = NULL;
    request.observer = NULL;
    plan->compilation = ws_compile_window(problem, &scheme, &plan->settings, NULL, NULL, error);
    return plan->compilation && (plan->discretisation = ws_discretise(plan->compilation, &request, error));
}

/* Before the model is read, which for too large a grid could take long. The processor's usual kernels serve
 * most schedules, so their compiler can work meanwhile. */
static bool start_early(ws_plan *plan, ws_error *error) {
    bool on_gpu = plan->target.backend == WS_CUDA;
    ws_schedule plainest = ws_default_schedule(plan, on_gpu ? WS_SWEEP : WS_PLAIN);
    return ws_check_schedule(plan, &plainest, error) &&
           (on_gpu || (plan->engine = ws_open_engine(plan, &plainest, error)));
}

static void name_backend(ws_plan *plan) {
    if (plan->target.backend == WS_CPU && !ws_is_optimising(plan->engine)) plan->report.backend = "tcc";
}

static bool open_model(ws_plan *plan, bool interpreted, ws_error *error) {
    if (!(plan->model = ws_open_model(plan->discretisation, plan->engine, &plan->materials,
                                      plan->settings.gradient != NULL, error)))
        return false;
    bool ok = (interpreted || ws_await_kernels(plan, error)) &&
              ws_load_model(plan->model, &plan->materials, NULL, error);
    ws_release_materials(&plan->materials);
    if (interpreted) return ok;
    ok = ok && (!plan->settings.gradient || ws_plan_checkpoints(plan, error));
    plan->engine->schedule = plan->schedule;
    name_backend(plan);
    plan->report.seconds.setup = ws_now() - plan->started - plan->report.seconds.compile;
    return ok;
}

/* Second copies of fields are made only if they leave room for all else. */
static bool fuse(ws_plan *plan, ws_error *error) {
    if (plan->target.backend != WS_CUDA || ws_has_aperture(problem_of(plan))) return true;
    double needed = ws_bytes_needed(plan, &(ws_schedule){.kind = WS_SWEEP, .batch = 1}),
           room = plan->settings.gradient && plan->gradient.memory > 0 ? plan->gradient.memory
                                                                       : ws_bytes_available(plan);
    return ws_fuse_compilation(plan->compilation, (plan->settings.gradient ? 16 : 4) * needed < room, error);
}

static bool build(ws_plan *plan, const ws_problem *problem, const ws_plan *whole, const ws_window *window,
                  ws_error *error) {
    const ws_settings *settings = &plan->settings;
    bool prepares = !settings->without_kernels && !ws_has_aperture(problem);
    if (!ws_choose_target(plan, prepares, error)) return false;
    plan->compilation = ws_compile_window(problem, &problem->scheme, settings,
                                          whole ? whole->compilation : NULL, window, error);
    if (!plan->compilation ||
        (!settings->limits && !ws_check_points(plan->compilation, &settings->observer, error)))
        return false;
    if (prepares && !start_early(plan, error)) return false;
    if ((prepares || !settings->limits) && !fetch_materials(plan, error)) return false;
    ws_discretise_request request = {.observer = &settings->observer,
                                     .whole = whole ? whole->discretisation : NULL,
                                     .first_shot = window ? window->first_shot : 0,
                                     .gradient = settings->gradient,
                                     .is_checked = settings->limits != NULL,
                                     .available_bytes = ws_bytes_available(plan)};
    if (whole || problem->equations->linearised) request.observer = NULL; /* their origin has said it all */
    if (settings->limits)
        request.limits = *settings->limits;
    else if (!scan_materials(plan, &request.limits, error))
        return false;
    if (!discretise(plan, request, error) || !fuse(plan, error)) return false;
    if (settings->limits) plan->settings.limits = &plan->discretisation->limits;
    report_discretisation(plan);
    return prepares ? ws_prepare_plan(plan, false, error)
                    : !ws_has_aperture(problem) || ws_check_apertures(plan, error);
}

bool ws_replan_window(ws_plan *plan, const ws_plan *whole, int first_shot, ws_error *error) {
    ws_discretise_request request = {.whole = whole->discretisation,
                                     .first_shot = first_shot,
                                     .gradient = plan->settings.gradient,
                                     .is_checked = true,
                                     .available_bytes = INFINITY,
                                     .limits = plan->discretisation->limits};
    plan->started = ws_now();
    plan->report.seconds.compile = plan->interval = plan->checkpoints.every = 0;
    ws_close_model(plan->model);
    ws_free_discretisation(plan->discretisation);
    plan->model = NULL;
    if (!(plan->discretisation = ws_discretise(plan->compilation, &request, error))) return false;
    plan->settings.limits = &plan->discretisation->limits;
    return fetch_materials(plan, error) && open_model(plan, false, error);
}

ws_plan *ws_build_plan(ws_plan *plan, const ws_problem *problem, const ws_settings *settings,
                       const ws_plan *whole, const ws_window *window, ws_error *error) {
    if (!plan) return (void)ws_out_of_memory(error), NULL;
    plan->settings = *settings;
    plan->survey_revision = problem->shots->revision;
    plan->started = ws_now();
    if (settings->schedule) plan->settings.schedule = ws_arena_format(&plan->arena, "%s", settings->schedule);
    if (settings->gradient) plan->gradient = *settings->gradient, plan->settings.gradient = &plan->gradient;
    if (build(plan, problem, whole, window, error)) return plan;
    ws_plan_free(plan);
    return NULL;
}

static bool check_shot_models(const ws_problem *problem, const ws_settings *settings, ws_error *error) {
    if (!ws_has_shot_models(problem)) return true;
    if (settings->plan_on_ranks ||
        !(settings->gradient ? settings->gradient->keeps_tapes : settings->takes_shot_models))
        return ws_input_error(
            error, problem->place,
            "an array for each shot serves only a run, or a gradient in two calls, in one process");
    return ws_allows_shot_models(problem) ||
           ws_input_error(
               error, problem->place,
               "an array for each shot cannot be combined with topography, a sea floor, an aperture, or a "
               "material that is averaged from a function or a finer file; run the shots one by one");
}

ws_plan *ws_plan_create(const ws_problem *problem, const ws_settings *settings, ws_error *error) {
    ws_earth *earth;
    if (!check_shot_models(problem, settings, error) || !ws_open_earth(problem, &earth, error)) return NULL;
    const ws_problem *own = earth ? &earth->problem : problem;
    ws_plan *plan = settings->plan_on_ranks
                        ? settings->plan_on_ranks(own, settings, error)
                        : ws_build_plan(calloc(1, sizeof(ws_plan)), own, settings, NULL, NULL, error);
    if (!plan) ws_close_earth(earth);
    if (!plan || !earth) return plan;
    plan->earth = earth;
    if (plan->report.snapshot_times) plan->report.snapshot_size[WS_FAST] = ws_snapshot_rows(problem);
    return plan;
}

ws_plan *ws_plan_without_kernels(const ws_problem *problem, const ws_settings *settings, ws_error *error) {
    ws_settings own = *settings;
    own.without_kernels = true;
    return ws_plan_create(problem, &own, error);
}

bool ws_prepare_plan(ws_plan *plan, bool interpreted, ws_error *error) {
    if (plan->model) return true;
    if (!ws_choose_schedule(plan, error)) return false;
    if (plan->engine && !ws_share_c_kernels(&plan->engine->schedule, &plan->schedule)) close_engine(plan);
    if (!plan->engine)
        plan->engine =
            interpreted ? ws_open_reference_for(plan, error) : ws_open_engine(plan, &plan->schedule, error);
    return plan->engine && open_model(plan, interpreted, error);
}

bool ws_scan_plan(ws_plan *plan, ws_limits *limits, ws_error *error) {
    if (plan->wrapper.scan) return plan->wrapper.scan(plan->wrapper.context, limits, error);
    return fetch_materials(plan, error) && scan_materials(plan, limits, error);
}

static bool is_admissible(ws_plan *plan, ws_error *error) {
    ws_limits limits;
    if (!scan_materials(plan, &limits, error)) return false;
    /* An aperture's windows place their points anew in each run, so they need only the same rows. */
    if (!plan->model && plan->settings.compares_contacts)
        plan->has_other_contacts = memcmp(&limits.contacts, &plan->compilation->program->scheme.contacts,
                                          sizeof limits.contacts) != 0;
    return ws_check_stable(plan->compilation, &limits, plan->report.dt, error);
}

static bool take_new_survey(ws_plan *plan, ws_error *error) {
    int revision = problem_of(plan)->shots->revision;
    if (revision == plan->survey_revision) return true;
    ws_free_jvp(plan->jvp);
    plan->jvp = NULL;
    plan->interval = plan->checkpoints.every = 0;
    if (!ws_check_points(plan->compilation, &plan->settings.observer, error) ||
        (plan->model && !ws_relist_sources(plan->model, error)))
        return false;
    plan->survey_revision = revision;
    return true;
}

/* The kernels usually show that all is well. Any doubt goes to the scan, whose complaints are the clearer. */
static bool reload(ws_plan *plan, ws_error *error) {
    bool is_checked = plan->settings.limits != NULL;
    if (!take_new_survey(plan, error) || !fetch_materials(plan, error)) return false;
    if (!plan->model) return is_checked || is_admissible(plan, error);
    bool loaded = ws_load_model(plan->model, &plan->materials, is_checked ? NULL : &is_checked, error);
    bool ok = ((loaded && is_checked) || plan->settings.limits || is_admissible(plan, error)) && loaded;
    ws_accept_model(plan->model, ok);
    plan->has_other_contacts = ws_contacts_have_moved(plan->model);
    ws_release_materials(&plan->materials);
    /* A plan that runs again will run often, and its times should be steady from now on. */
    if (ok && plan->engine && plan->target.backend == WS_CUDA && !plan->gradient.iterates)
        ok = ws_await_cuda(plan->engine, WS_ON_SCHEDULE, error);
    return ok && (!plan->settings.gradient || ws_plan_checkpoints(plan, error));
}

bool ws_plan_reload(ws_plan *plan, ws_error *error) {
    plan->started = ws_now();
    plan->report.seconds.compile = 0;
    bool ok = plan->wrapper.reload ? plan->wrapper.reload(plan->wrapper.context, error) : reload(plan, error);
    plan->report.seconds.setup = ws_now() - plan->started;
    return ok;
}

bool ws_has_other_contacts(const ws_plan *plan) { return plan->has_other_contacts; }

ws_executor_setup ws_setup_of(ws_plan *plan) {
    return (ws_executor_setup){&plan->discretisation->job, plan->engine, ws_inputs_of(plan->model),
                               plan->settings.observer,    plan->hooks,  .capacity = plan->schedule.batch};
}

void ws_report_times(ws_plan *plan, ws_run_times times) {
    plan->report.seconds.stepping = times.stepping;
    plan->report.seconds.first_step = times.first_step_at > 0 ? times.first_step_at - plan->started : 0;
    name_backend(plan);
}

void ws_adopt_report(ws_plan *plan, const ws_plan *inner) {
    if (plan == inner) return;
    memcpy(plan->report.schedule, inner->report.schedule, sizeof plan->report.schedule);
    plan->report.backend = inner->report.backend;
    plan->report.tuned = inner->report.tuned;
    plan->report.seconds = inner->report.seconds;
}

bool ws_scheme_is_revised(const ws_plan *plan) {
    return plan->earth || ws_departs_from_textbook(plan->discretisation);
}

bool ws_forward_unwrapped(ws_plan *plan, const ws_sink *sink, ws_error *error) {
    if (ws_has_aperture(problem_of(plan))) return ws_run_apertures(plan, sink, error);
    if (!ws_prepare_plan(plan, false, error)) return false;
    ws_run_times times = {0};
    ws_executor_setup setup = ws_setup_of(plan);
    /* A problem that states no choices is compiled as the first release did. */
    ws_settings first = plan->settings;
    first.has_first_layout = true;
    ws_compilation *released = sink->loads_states && !plan->hooks && ws_scheme_is_revised(plan)
                                   ? ws_compile_problem(problem_of(plan), &first, &(ws_error){0})
                                   : NULL;
    if (released) {
        const ws_scheme *scheme = &released->program->scheme;
        setup.first_release = &released->descriptor;
        setup.slope_to_flux = ws_scheme_weights(scheme, WS_CENTRED).pair[0] / ws_flux_weights(scheme).pair[0];
    }
    ws_run_job run;
    setup.job = &run.job;
    bool ok = ws_open_run_job(plan, &run, error) && ws_run_shots(setup, sink, &times, error);
    ws_close_run_job(&run);
    ws_free_compilation(released);
    ws_report_times(plan, times);
    return ok;
}

bool ws_forward(ws_plan *plan, const ws_sink *sink, ws_tape *tape, ws_error *error) {
    ws_earth_sink on_grid;
    if (!tape) sink = ws_sink_on_grid(plan->earth, sink, &on_grid);
    bool ok = tape                    ? ws_record_tape(tape, sink, error)
              : plan->wrapper.forward ? plan->wrapper.forward(plan->wrapper.context, sink, error)
                                      : ws_forward_unwrapped(plan, sink, error);
    ws_adopt_report(plan, ws_inner_plan(plan));
    return ok;
}

void ws_wrap_plan(ws_plan *plan, const ws_plan_wrapper *wrapper) {
    plan->wrapper = *wrapper;
    plan->wrapper.settings.schedule = plan->settings.schedule;
    plan->wrapper.settings.gradient = plan->settings.gradient;
    if (wrapper->settings.limits) plan->wrapper.settings.limits = ws_limits_of(plan);
    ws_adopt_report(plan, ws_inner_plan(plan));
}

const ws_plan_wrapper *ws_wrapper_of(const ws_plan *plan) {
    return plan->wrapper.context ? &plan->wrapper : NULL;
}
ws_device *ws_gpu_of_plan(const ws_plan *plan) {
    return ws_is_host(plan->device) || plan->wrapper.context ? NULL : plan->device;
}
/* Beside a GPU, other threads compile kernels and write files meanwhile. One OpenMP thread without a core
 * keeps the rest spinning for milliseconds, in every short loop. */
int ws_threads_between_steps(const ws_plan *plan) {
    return plan->target.backend == WS_CUDA ? (plan->target.threads + 2) / 3 : plan->target.threads;
}
void ws_hold_plan_memory(ws_plan *plan, bool holds) {
    ws_device *device = ws_inner_plan(plan)->device;
    if (device) ws_hold_memory(device, holds);
}
ws_engine *ws_engine_of(ws_plan *plan, ws_error *error) {
    plan = ws_inner_plan(plan);
    if (!ws_has_aperture(problem_of(plan))) return plan->engine;
    return plan->window || ws_open_aperture(plan, 0, error) ? plan->window->engine : NULL;
}
const ws_report *ws_plan_report(const ws_plan *plan) { return &plan->report; }
ws_report *ws_mutable_report(ws_plan *plan) { return &plan->report; }
const ws_compilation *ws_compilation_of(const ws_plan *plan) { return plan->compilation; }
const ws_limits *ws_limits_of(const ws_plan *plan) { return &plan->discretisation->limits; }
const ws_job *ws_job_of(const ws_plan *plan) { return &plan->discretisation->job; }
const ws_target *ws_target_of_plan(const ws_plan *plan) { return &plan->target; }
const ws_observer *ws_observer_of_plan(const ws_plan *plan) { return &plan->settings.observer; }
bool ws_removes_step_error(const ws_plan *plan) { return plan->discretisation->corrected_band > 0; }
double ws_dominant_frequency(const ws_plan *plan) { return plan->discretisation->frequency; }

double ws_layer_profile_at(const ws_plan *plan, int profile, int cell) {
    return ws_profile_at(plan->discretisation, profile, cell);
}

bool ws_symbol_terms_at(const ws_plan *plan, const ws_symbol *symbol, const int *node, double dt,
                        double *coefficients) {
    ws_materials on_host;
    ws_error error;
    ws_scan scan = scan_of(plan, &on_host);
    bool ok = ws_materials_on(NULL, &plan->materials, &on_host, &error);
    on_host.dt = dt;
    ok = ok && ws_terms_at(&scan, symbol, node, coefficients);
    ws_release_materials(&on_host);
    return ok;
}

bool ws_find_stable_from(ws_plan *plan, int shot, int *step, ws_error *error) {
    return ws_model_stable_from(plan->model, shot, step, error);
}

ws_position ws_plan_position(const ws_plan *plan, ws_quantity quantity) {
    ws_program *program = plan->compilation->program;
    ws_staggering staggering = {.equations = program->equations, .graph = &program->graph};
    ws_position position = ws_quantity_position(&staggering, quantity);
    ws_staggering_free(&staggering);
    return position;
}

void ws_fix_discretisation(const ws_plan *plan, ws_problem *problem) {
    ws_state_choices(plan->discretisation, problem);
}

void ws_plan_free(ws_plan *plan) {
    if (!plan) return;
    ws_free_jvp(plan->jvp);
    ws_close_aperture(plan);
    if (plan->wrapper.close) plan->wrapper.close(plan->wrapper.context);
    ws_close_model(plan->model);
    close_engine(plan);
    ws_release_materials(&plan->materials);
    ws_close_device(plan->device);
    ws_release_gpu(plan->target.cuda);
    ws_free_discretisation(plan->discretisation);
    ws_free_compilation(plan->compilation);
    ws_close_earth(plan->earth);
    ws_arena_free(&plan->arena);
    free(plan);
}
