/* The actions that reverse a run. It is cut into segments short enough to tape, which are reversed from
 * checkpoints placed by Griewank's binomial rule. That recomputes the least for their number. The last
 * segment is never recomputed, so the first is the short one. */
#include "runtime/exec/executor.h"

#include <math.h>

/* The most segments that can be reversed if none is passed more than `repeats` times. */
static double reach(int slots, int repeats) {
    double segments = 1;
    for (int k = 1; k <= ws_min(slots, repeats) && segments < 1e18; k++)
        segments = segments * (ws_max(slots, repeats) + k) / k;
    return repeats < 0 ? 0 : round(segments);
}

int ws_count_repeats(int segments, int checkpoints) {
    int repeats = 0;
    while (reach(checkpoints + 1, repeats) < segments) repeats++;
    return repeats;
}

double ws_count_forward_runs(int steps, int taped_steps, int checkpoints) {
    int segments = (steps - 1) / taped_steps + 1, repeats = ws_count_repeats(segments, checkpoints);
    if (repeats == 1) return 2 - (double)taped_steps / steps;
    return 1 + repeats - reach(checkpoints + 2, repeats - 1) / segments;
}

/* How many of the segments to pass before using one of the spare checkpoints. */
static int split(int segments, int spare) {
    if (spare == 0 || segments == 1) return segments - 1;
    int repeats = ws_count_repeats(segments, spare);
    return (int)fmax(
        1, fmax(segments - reach(spare, repeats), fmin(reach(spare + 1, repeats - 2), segments - 1)));
}

typedef struct {
    const ws_job *job;
    const ws_checkpoint_schedule *schedule;
    ws_actions actions;
    int step;      /* of the forward state after them */
    int shortfall; /* of the first segment */
} lister;

static void add(lister *l, ws_action_kind kind, int segment, int slot) {
    int64_t step = segment ? (int64_t)segment * l->schedule->taped_steps - l->shortfall : 0;
    ws_action action = {kind, step < l->job->total_steps ? (int)step : l->job->total_steps, slot};
    bool moves = kind != WS_SAVE && kind != WS_REVERSE;
    if (moves && kind != WS_TAPE_TO && action.step == l->step) return;
    WS_APPEND(&l->actions, action);
    if (moves) l->step = action.step;
}

/* Segments `first` to `end` - 1. The state at the start of `first` is in `slot`, or with -1, the initial one.
 */
static void reverse(lister *l, int first, int end, int slot) {
    for (int middle; end > first; end = middle) {
        middle = first + split(end - first, l->schedule->checkpoints - slot - 1);
        add(l, slot < 0 ? WS_RESTART : WS_RESTORE, first, slot);
        add(l, WS_ADVANCE, middle, 0);
        if (end - middle > 1) {
            add(l, WS_SAVE, middle, slot + 1);
            reverse(l, middle, end, slot + 1);
        } else {
            add(l, WS_TAPE_TO, end, 0);
            add(l, WS_REVERSE, middle, 0);
        }
    }
}

ws_actions ws_list_actions(const ws_job *job, const ws_checkpoint_schedule *schedule) {
    int steps = ws_max(job->total_steps, 1), length = schedule->taped_steps,
        spare = (length - steps % length) % length;
    lister l = {job, schedule, .step = -1, .shortfall = spare - spare % schedule->every};
    reverse(&l, 0, (steps - 1) / length + 1, -1);
    if (job->descriptor->phases[WS_INIT_ADJOINT].count && !ws_continues_state(job)) {
        WS_APPEND(&l.actions, (ws_action){.kind = WS_RESTART});
        WS_APPEND(&l.actions, (ws_action){.kind = WS_REVERSE_INIT});
    }
    return l.actions;
}
