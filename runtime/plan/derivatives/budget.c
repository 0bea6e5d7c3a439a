/* Fits a gradient into its memory: how many shots go at once, how long a segment is taped, and how many
 * checkpoints there are. */
#include "codegen/emit/emit.h"
#include "runtime/plan/internal.h"
#include "runtime/system/machine.h"

#include <math.h>
#include <string.h>

/* Bytes for one shot. */
typedef struct {
    double fixed, checkpoint, frame;
    int steps, every;
    int unit; /* of a segment's steps, so that it is whole passes of the schedule */
} costs;

static costs costs_of(const ws_plan *plan, int every, bool filters) {
    const ws_descriptor *descriptor = &plan->compilation->descriptor;
    const ws_problem *problem = plan->compilation->problem;
    const int64_t *pools = descriptor->pool_size;
    double size = (double)ws_value_size(descriptor), channels = plan->compilation->program->channel_count,
           most_values = 0;
    for (const ws_shot *shot = problem->shots; shot < problem->shots + problem->shot_count; shot++)
        most_values = fmax(most_values, channels * shot->receiver_count + 4.0 * shot->source_count);
    double fields =
        (double)(pools[WS_POOL_STATE] + pools[WS_POOL_ADJOINT]) * (plan->schedule.kind == WS_STREAM ? 2 : 1) +
        descriptor->final_count * (double)ws_cell_count(descriptor->grid_size);
    double frame = (double)pools[WS_POOL_TAPE] * size;
    int steps =
        ws_max(filters ? ws_steps_to_reverse(ws_job_of(plan), every, filters) : ws_steps_of_run(plan), 1);
    if (ws_segment_of_problem(problem)) fields += (double)pools[WS_POOL_STATE]; /* the state's cotangent */
    return (costs){(fields + most_values * steps) * size,
                   (double)pools[WS_POOL_STATE] * (plan->gradient.compressed ? 2 : size),
                   frame / every,
                   steps,
                   every,
                   every > 1 ? every : 2 * plan->schedule.steps};
}

/* What all shots share. On a GPU that includes the sums, and the materials that the chain rule needs. */
static double shared_bytes(const ws_plan *plan) {
    const ws_descriptor *descriptor = &plan->compilation->descriptor;
    double bytes = (double)ws_pool_bytes(descriptor, WS_POOL_SHARED), arrays = 0;
    for (int a = 0; a < descriptor->array_count; a++) arrays += descriptor->arrays[a].is_sum;
    for (int m = 0; m < WS_MAX_MATERIALS; m++) arrays += plan->compilation->problem->model[m].fetch != NULL;
    bytes += plan->target.backend == WS_CUDA ? arrays * ws_box_cells(descriptor) * sizeof(double) : 0;
    return bytes * ws_model_count(plan->compilation);
}

static ws_checkpoint_schedule schedule_for(costs c, int batch, int taped, int checkpoints, bool spills) {
    int segments = (c.steps + taped - 1) / taped;
    checkpoints = ws_min(checkpoints, ws_max(segments - 2, 0));
    double bytes =
        batch * (c.fixed + c.frame * ws_round_up(taped, c.every) + (spills ? 0 : c.checkpoint * checkpoints));
    return (ws_checkpoint_schedule){batch,
                                    checkpoints,
                                    taped,
                                    c.every,
                                    .spills = spills && checkpoints > 0,
                                    .bytes = bytes,
                                    .forward_runs = ws_count_forward_runs(c.steps, taped, checkpoints)};
}

/* A third of the room goes to the tape, and the segments are passed several times, or come from a file. */
static ws_checkpoint_schedule tight_schedule(costs c, int taped, double room) {
    taped = ws_max((int)fmin(room / 3 / fmax(c.frame, 1), taped) / c.every, 1) * c.every;
    ws_checkpoint_schedule in_memory =
        schedule_for(c, 1, taped, (int)fmin((room - c.frame * taped) / c.checkpoint, c.steps), false);
    if (in_memory.forward_runs <= 6) return in_memory;
    taped = ws_max((int)fmin(room / fmax(c.frame, 1), c.steps) / c.every, 1) * c.every;
    int slots = 1;
    while (ws_count_repeats((c.steps + taped - 1) / taped, slots) > 3) slots++;
    return schedule_for(c, 1, taped, slots, true);
}

/* In forward runs of a batch that fills the device. A replay also moves its checkpoints, and memory costs its
 * first touch. */
static double time_of(const ws_plan *plan, costs c, const ws_checkpoint_schedule *schedule) {
    const double adjoint = 1.3, replay = 1.3, cells_to_fill_a_gpu = 8e5, updates_a_byte = 0.08;
    double cells = plan->compilation->descriptor.cells,
           updates = cells * c.steps * plan->compilation->problem->shot_count;
    double idling = plan->target.backend == WS_CUDA         ? cells_to_fill_a_gpu / (cells * schedule->batch)
                    : schedule->batch < plan->largest_batch ? 0.3
                                                            : 0;
    return (1 + replay * (schedule->forward_runs - 1) + adjoint) * (1 + idling) +
           updates_a_byte * schedule->bytes / updates;
}

/* The steps that fit in the tape of one of so many segments, or 0 if they do not add up to the run. */
static int longest_segment(costs c, int segments, double room) {
    double steps = (room - c.fixed - c.checkpoint * ws_max(segments - 2, 0)) / fmax(c.frame, 1);
    if (steps >= ws_round_up(c.steps, c.every)) return c.steps;
    int length = (int)fmin(fmax(steps, 0), c.steps) / c.unit * c.unit;
    return (double)length * segments >= c.steps ? length : 0;
}

/* The quickest of those with a whole tape, or with checkpoints that are passed once. Its bytes are infinite
 * if none fits. */
static ws_checkpoint_schedule quickest_schedule(const ws_plan *plan, costs c, int taped, double room,
                                                bool holds_all) {
    enum { MOST_LONG_SEGMENTS = 6 };
    int shots = plan->compilation->problem->shot_count;
    ws_checkpoint_schedule best = {.bytes = INFINITY};
    for (int most = plan->largest_batch; most >= 1; most--) {
        int batches = (shots + most - 1) / most,
            batch = plan->target.backend == WS_CUDA ? (shots + batches - 1) / batches : most;
        /* The last segment is not computed again, so a few long ones can beat many. Compressed checkpoints
         * change the result, so then the segments never vary. */
        for (int segments = 0; segments <= (plan->gradient.compressed ? 0 : MOST_LONG_SEGMENTS); segments++) {
            int length = segments ? longest_segment(c, segments, room / (holds_all ? shots : batch)) : taped;
            if (!length) continue;
            ws_checkpoint_schedule own = schedule_for(c, batch, length, c.steps, false);
            if (holds_all) own.bytes *= (double)shots / batch;
            own.holds_all = holds_all;
            if (own.bytes <= room && (!best.batch || time_of(plan, c, &own) < time_of(plan, c, &best)))
                best = own;
        }
    }
    return best;
}

/* Of what is free, since other simulations may hold tapes already. A GPU leaves more to a network that is
 * trained with the simulation. */
static double default_cap(const ws_plan *plan) {
    double bytes = plan->target.backend == WS_CUDA ? 0.5 * ws_bytes_available(plan)
                                                   : 0.75 * ws_free_memory(ws_idle_host_bytes());
    return bytes / ws_max(plan->settings.ranks_sharing_memory, 1);
}

static bool plan_checkpoints(ws_plan *plan, int every, bool filters, ws_error *error) {
    /* More than this gains little, where shots can take turns. */
    const double usual_bytes = 15e9;
    const ws_gradient_options *options = &plan->gradient;
    costs c = costs_of(plan, every, filters);
    double shared = shared_bytes(plan), available = ws_bytes_available(plan),
           least = shared + c.fixed + c.frame * every;
    double cap =
        fmin(options->memory > 0 ? options->memory : fmax(default_cap(plan), 1.2 * least), 0.95 * available);
    if (cap < least)
        return ws_input_error(error, plan->compilation->problem->place,
                              "this gradient needs at least %.3g MB, but may use %.3g MB; raise --memory, or "
                              "use a smaller grid",
                              least / 1e6, cap / 1e6);
    /* The length that needs least memory balances tape and checkpoints. */
    int taped =
        ws_min(ws_round_up((int)fmin(sqrt(c.steps * c.checkpoint / fmax(c.frame, 1)) + 1, c.steps), c.unit),
               c.steps);
    ws_checkpoint_schedule schedule = options->keeps_tapes
                                          ? quickest_schedule(plan, c, taped, cap - shared, true)
                                          : (ws_checkpoint_schedule){0};
    if (options->memory == 0)
        cap = fmin(cap, fmax(usual_bytes, shared + 1.01 * schedule_for(c, 1, c.steps, 0, false).bytes));
    if (!schedule.batch) schedule = quickest_schedule(plan, c, taped, cap - shared, false);
    if (!schedule.batch) schedule = tight_schedule(c, taped, cap - shared - c.fixed);
    schedule.bytes += shared;
    schedule.compressed = options->compressed;
    schedule.filters = filters;
    ws_use_checkpoints(plan, &schedule);
    return true;
}

bool ws_plan_checkpoints(ws_plan *plan, ws_error *error) {
    const ws_problem *problem = plan->compilation->problem;
    /* The cotangent of a state is not confined to the wavelets' band. */
    bool chooses = ws_may_choose_interval(problem, &plan->gradient) && !ws_segment_of_problem(problem);
    if (!plan->largest_batch) plan->largest_batch = plan->schedule.batch;
    if (chooses && !ws_choose_interval(plan, &plan->interval, error)) return false;
    int every = chooses && !plan->takes_every_step ? plan->interval : ws_max(plan->gradient.every, 1);
    int steps = ws_steps_of_run(plan);
    if (every == plan->checkpoints.every && steps == plan->reversed_steps) return true;
    if (!plan_checkpoints(plan, every, chooses && every > 1, error)) return false;
    plan->reversed_steps = steps;
    return true;
}

void ws_limit_batch(ws_plan *plan, int shots) {
    plan->schedule.batch = ws_min(plan->schedule.batch, shots);
    if (plan->engine) plan->engine->schedule.batch = plan->schedule.batch;
    ws_format_schedule(&plan->schedule, plan->report.schedule, sizeof plan->report.schedule);
}

void ws_use_checkpoints(ws_plan *plan, const ws_checkpoint_schedule *schedule) {
    plan->checkpoints = *schedule;
    plan->schedule.batch = schedule->batch;
    if (plan->schedule.kind == WS_STREAM && !plan->report.tuned &&
        !(plan->settings.schedule && strstr(plan->settings.schedule, "x=")))
        ws_fit_rows(plan, &plan->schedule);
    if (plan->model) plan->engine->schedule = plan->schedule;
    ws_format_schedule(&plan->schedule, plan->report.schedule, sizeof plan->report.schedule);
}

const ws_checkpoint_schedule *ws_checkpoints_of(const ws_plan *plan) {
    return &(plan->wrapper.inner ? plan->wrapper.inner : plan)->checkpoints;
}
