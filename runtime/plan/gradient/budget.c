/* Fits a gradient into its memory. The run is cut into pieces short enough to tape; the pieces are reversed
 * from checkpoints, placed by Griewank's binomial rule, which recomputes the least for their number. */
#include "runtime/mpi/gradient.h"

#include <math.h>

/* The most pieces that can be reversed if none is passed more than `repeats` times. */
static double reach(int slots, int repeats) {
    double pieces = 1;
    for (int k = 1; k <= ws_min(slots, repeats) && pieces < 1e18; k++)
        pieces = pieces * (ws_max(slots, repeats) + k) / k;
    return repeats < 0 ? 0 : round(pieces);
}

static int repeats_for(int pieces, int slots) {
    int repeats = 0;
    while (reach(slots + 1, repeats) < pieces) repeats++;
    return repeats;
}

int ws_split_pieces(int pieces, int slots) {
    if (slots == 0) return pieces - 1;
    int repeats = repeats_for(pieces, slots);
    return (int)fmax(1,
                     fmax(pieces - reach(slots, repeats), fmin(reach(slots + 1, repeats - 2), pieces - 1)));
}

/* Bytes for one shot. */
typedef struct {
    double fixed, checkpoint, frame;
} costs;

static costs costs_of(const ws_gradient *gradient) {
    const ws_plan *plan = gradient->plan;
    const int64_t *pools = plan->descriptor.pool_size;
    double size = (double)ws_value_size(&plan->descriptor), lines = 0, most_lines = 0;
    for (int k = 0; k < plan->problem->shot_count; k++) {
        const ws_sparse *sources = &plan->sources[k].matrix;
        lines = sources->starts[sources->rows];
        for (int r = 0; r < plan->job.record_count; r++)
            lines += (double)plan->job.records[r].channel_count * plan->problem->shots[k].receiver_count;
        most_lines = fmax(most_lines, lines);
    }
    double fields =
        (double)(pools[WS_POOL_STATE] + pools[WS_POOL_ADJOINT]) * (plan->schedule.kind == WS_STREAM ? 2 : 1);
    double frame = (double)pools[WS_POOL_TAPE] * size;
    return (costs){(fields + most_lines * plan->job.total_steps) * size +
                       frame * (gradient->options.every - 1),
                   (double)pools[WS_POOL_STATE] * (gradient->options.compressed ? 2 : size),
                   frame / gradient->options.every};
}

static ws_gradient_budget budget_for(const ws_gradient *gradient, costs c, int batch, int taped,
                                     int checkpoints, bool spills) {
    int steps = ws_max(gradient->plan->job.total_steps, 1), pieces = (steps + taped - 1) / taped;
    checkpoints = ws_min(checkpoints, ws_max(pieces - 2, 0));
    int repeats = repeats_for(pieces, checkpoints);
    double passes = pieces + repeats * (double)pieces - reach(checkpoints + 2, repeats - 1);
    double bytes = batch * (c.fixed + c.frame * ws_round_up(taped, gradient->options.every) +
                            (spills ? 0 : c.checkpoint * checkpoints));
    return (ws_gradient_budget){batch, checkpoints, taped, spills && checkpoints > 0, bytes, passes / pieces};
}

bool ws_plan_budget(ws_gradient *gradient, ws_error *error) {
    const ws_plan *plan = gradient->plan;
    costs c = costs_of(gradient);
    double shared =
               (double)plan->descriptor.pool_size[WS_POOL_SHARED] * (double)ws_value_size(&plan->descriptor),
           available = ws_bytes_available(plan);
    double least = shared + c.fixed + c.frame * gradient->options.every;
    double cap =
        gradient->options.memory > 0
            ? fmin(gradient->options.memory, 0.95 * available)
            : fmin(fmax(0.5 * available / ws_ranks_sharing_memory(gradient), 1.2 * least), 0.95 * available);
    if (cap < least)
        return ws_input_error(
            error, plan->problem->place,
            "this gradient needs at least %.3g MB, but may use %.3g MB; raise --memory, or use "
            "a smaller grid",
            least / 1e6, cap / 1e6);
    /* Pieces are whole passes of the schedule. Their length that needs least memory balances tapes and
     * checkpoints. */
    int steps = ws_max(plan->job.total_steps, 1),
        unit = gradient->options.every > 1 ? gradient->options.every : 2 * plan->schedule.steps;
    int taped =
        ws_min(ws_round_up((int)fmin(sqrt(steps * c.checkpoint / fmax(c.frame, 1)) + 1, steps), unit), steps);
    /* What is small is taped whole. Compressed checkpoints change the result, so then the pieces never vary.
     */
    bool small = c.frame * steps < 64e6 && !gradient->options.compressed &&
                 shared + plan->schedule.batch * (c.fixed + c.frame * (steps + unit)) <= cap;
    if (small) taped = steps;
    int shots = plan->problem->shot_count;
    for (int batch = plan->schedule.batch; batch >= 1; batch--) {
        int batches = (shots + batch - 1) / batch;
        gradient->budget =
            budget_for(gradient, c, plan->engine->on_host ? batch : (shots + batches - 1) / batches, taped,
                       steps, false);
        if (shared + gradient->budget.bytes <= cap) break;
    }
    /* Otherwise a third of the room goes to tapes, and the pieces are passed several times, or come from a
     * file. */
    if (shared + gradient->budget.bytes > cap) {
        double room = cap - shared - c.fixed;
        int every = gradient->options.every;
        taped = ws_max((int)fmin(room / 3 / fmax(c.frame, 1), taped) / every, 1) * every;
        gradient->budget = budget_for(gradient, c, 1, taped,
                                      (int)fmin((room - c.frame * taped) / c.checkpoint, steps), false);
        if (gradient->budget.forward_runs > 6) {
            taped = ws_max((int)fmin(room / fmax(c.frame, 1), steps) / every, 1) * every;
            int slots = 1;
            while (repeats_for((steps + taped - 1) / taped, slots) > 3) slots++;
            gradient->budget = budget_for(gradient, c, 1, taped, slots, true);
        }
    }
    gradient->budget.bytes += shared;
    return true;
}
