/* The time loop of a gradient. Steps are numbered forwards; the adjoint's own step m undoes step total - 1 -
 * m. */
#include "runtime/mpi/gradient.h"

#include <math.h>
#include <stdlib.h>

static bool report_progress(ws_sweep *s, int steps) {
    const ws_observer *observer = &s->plan->settings.observer;
    s->done += (double)steps * s->count;
    if (observer->progress &&
        !observer->progress(observer->context, fmin(s->done, s->total) * s->plan->job.cells,
                            s->total * s->plan->job.cells))
        return ws_runtime_error(s->error, "stopped in the gradient of shot %d", s->shots[0]);
    return ws_engine_status(s->engine, s->error) && ws_sweep_is_well(s);
}

static char *frame_at(const ws_sweep *s, int frame) {
    return s->tape + (size_t)frame * (size_t)s->plan->descriptor.pool_size[WS_POOL_TAPE] *
                         ws_value_size(&s->plan->descriptor);
}

/* The frame of a step in a piece that began at `first`. */
static char *frame_of(const ws_sweep *s, int first, int step) {
    int every = s->gradient->options.every;
    return frame_at(s, every - 1 + (step - first) / every);
}

static bool restart(ws_sweep *s) {
    const ws_descriptor *descriptor = &s->plan->descriptor;
    s->engine->zero(s->engine, s->forward.batch.state,
                    (size_t)s->count * (size_t)descriptor->pool_size[WS_POOL_STATE] *
                        ws_value_size(descriptor));
    if (!ws_write_initial(s->plan, &s->forward, s->error)) return false;
    s->forward.batch.tape = frame_of(s, 0, 0);
    s->engine->advance(s->engine, &s->forward.batch, WS_START, 0, 1);
    s->step = 0;
    return ws_engine_status(s->engine, s->error) && ws_exchange(s, &s->forward);
}

/* Steps to `end`, and tapes on the way if `first`, the start of the piece, is not negative. */
static bool go_forward(ws_sweep *s, int end, int first) {
    const ws_job *job = &s->plan->job;
    int every = s->gradient->options.every;
    for (;;) {
        if (s->step == job->steps && !s->finals && !ws_keep_finals(s)) return false;
        if (s->step == end) return true;
        int next = ws_min(s->step + s->forward.chunk,
                          !s->finals && job->final_count ? ws_min(end, job->steps) : end);
        int exchange = ws_min(s->step + ws_steps_to_exchange(s, s->step, true), end);
        next = ws_min(next, exchange);
        bool tapes = first >= 0 && s->step % every == 0;
        if (first >= 0 && every > 1) next = ws_min(next, tapes ? s->step + 1 : ws_round_up(s->step, every));
        s->forward.batch.tape = tapes ? frame_of(s, first, s->step) : NULL;
        /* The series are complete after the first time through. */
        s->forward.silent = s->judged;
        ws_fly(&s->forward, tapes ? WS_TAPING : WS_STEP, s->step, next - s->step);
        if (!report_progress(s, next - s->step) || (next == exchange && !ws_exchange(s, &s->forward)))
            return false;
        s->step = next;
    }
}

static bool go_back(ws_sweep *s, int first, int end) {
    const ws_job *job = &s->plan->job;
    int every = s->gradient->options.every;
    if (!s->judged && !ws_judge_batch(s)) return false;
    for (int step = end;;) {
        if (step == job->steps && (step > first || first == 0)) ws_inject_finals(s);
        if (step == first) return true;
        int next = ws_max(step - s->backward.chunk,
                          step > job->steps && job->final_count ? ws_max(first, job->steps) : first);
        int exchange = ws_max(step - ws_steps_to_exchange(s, step, false), first);
        next = ws_max(next, exchange);
        bool taped = (step - 1) % every == 0;
        if (every > 1) next = ws_max(next, taped ? step - 1 : (step - 1) / every * every + 1);
        s->backward.batch.tape = taped ? frame_of(s, first, step - 1) : frame_at(s, every - 2);
        ws_fly(&s->backward, WS_ADJOINT, job->total_steps - step, step - next);
        if (!report_progress(s, step - next) || (next == exchange && !ws_exchange(s, &s->backward)))
            return false;
        step = next;
    }
}

static int step_of(const ws_sweep *s, int piece) {
    int64_t step = (int64_t)piece * s->gradient->budget.taped_steps;
    return step < s->plan->job.total_steps ? (int)step : s->plan->job.total_steps;
}

static bool return_to(ws_sweep *s, int piece, int slot) {
    if (s->step == step_of(s, piece)) return true;
    s->step = step_of(s, piece);
    return slot < 0 ? restart(s) : ws_unshelve(s->shelf, slot, s->error);
}

/* Undoes pieces `first` to `end` - 1. The state at the start of `first` is in `slot`, or with -1, the initial
 * one. */
static bool reverse(ws_sweep *s, int first, int end, int slot) {
    for (int spare = s->gradient->budget.checkpoints - slot - 1; end > first;) {
        int middle = end - first == 1 ? first : first + ws_split_pieces(end - first, spare);
        if (!return_to(s, first, slot) || !go_forward(s, step_of(s, middle), -1)) return false;
        bool ok =
            end - middle > 1
                ? ws_shelve(s->shelf, slot + 1, s->error) && reverse(s, middle, end, slot + 1)
                : go_forward(s, step_of(s, end), s->step) && go_back(s, step_of(s, middle), step_of(s, end));
        if (!ok) return false;
        end = middle;
    }
    return true;
}

static bool sweep_batch(ws_sweep *s) {
    const ws_job *job = &s->plan->job;
    ws_shot_points *points = WS_NEW(&s->arena, ws_shot_points, s->count);
    bool ok = points || ws_out_of_memory(s->error);
    for (int k = 0; ok && k < s->count; k++)
        ok = ws_find_points(s->plan, s->shots[k], k ? s->shots[k - 1] : -1, &points[k], &s->arena, s->error);
    if (!ok) return false;
    ws_board(&s->forward, points, s->count, job->total_steps);
    s->finals = NULL;
    s->judged = false;
    if (!ws_engine_status(s->engine, s->error) || !restart(s)) return false;
    s->engine->finish(s->engine);
    s->waited = 0;
    double start = ws_now();
    int taped = s->gradient->budget.taped_steps;
    if (!reverse(s, 0, ws_max((job->total_steps + taped - 1) / taped, 1), -1)) return false;
    if (s->plan->descriptor.phases[WS_UNSTART].count) {
        if (!restart(s)) return false;
        s->backward.batch.tape = frame_of(s, 0, 0);
        s->engine->advance(s->engine, &s->backward.batch, WS_UNSTART, 0, 1);
    }
    ws_look_for_blow_up(&s->backward, 0, true);
    s->engine->mark(s->engine);
    s->engine->finish(s->engine);
    s->plan->report.seconds.stepping += ws_now() - start - s->waited;
    return ws_report_blow_up(&s->backward, s->shots, 0, s->error);
}

static bool open_sweep(ws_sweep *s, int capacity) {
    const ws_descriptor *descriptor = &s->plan->descriptor;
    int every = s->gradient->options.every;
    ws_open_flight(&s->forward, s->engine, WS_POOL_STATE, capacity);
    ws_open_flight(&s->backward, s->engine, WS_POOL_ADJOINT, capacity);
    s->frames = every - 1 + (s->gradient->budget.taped_steps + every - 1) / every;
    s->forward.batch.tape_stride = s->backward.batch.tape_stride =
        s->frames * descriptor->pool_size[WS_POOL_TAPE];
    s->forward.longest_chunk = s->backward.longest_chunk = s->gradient->budget.taped_steps;
    s->tape = s->engine->allocate(s->engine, (size_t)capacity * (size_t)s->forward.batch.tape_stride *
                                                 ws_value_size(descriptor));
    return ws_engine_status(s->engine, s->error) &&
           (s->shelf = ws_open_shelf(s->gradient, &s->forward, s->error));
}

bool ws_sweep_shots(ws_gradient *gradient, const ws_loss *loss, ws_totals *totals, ws_error *error) {
    ws_plan *plan = gradient->plan;
    int *shots = malloc((size_t)plan->job.shot_count * sizeof *shots), wanted = 0;
    if (!shots) return ws_out_of_memory(error);
    for (int shot = 0; shot < plan->job.shot_count; shot++)
        if (!loss->wants_shot || loss->wants_shot(loss->context, shot)) shots[wanted++] = shot;
    ws_sweep s = {.gradient = gradient,
                  .plan = plan,
                  .engine = plan->engine,
                  .loss = loss,
                  .totals = totals,
                  .error = error,
                  .total = (double)wanted * plan->job.total_steps * (gradient->budget.forward_runs + 1)};
    bool ok = !wanted || (open_sweep(&s, ws_batch_size(gradient, wanted)) && ws_open_tally(&s, wanted));
    plan->report.seconds.stepping = 0;
    for (ws_span hand = {0}; ok && (ok = ws_draw_batch(&s, wanted, &hand)) && hand.count;) {
        s.shots = shots + hand.first;
        s.count = hand.count;
        ok = sweep_batch(&s) && ws_collect_batch(&s);
        ws_arena_free(&s.arena);
    }
    ok = ws_close_tally(&s, ok);
    ws_close_shelf(s.shelf);
    plan->engine->release(plan->engine, s.tape);
    ws_close_flight(&s.backward);
    ws_close_flight(&s.forward);
    free(shots);
    return ok;
}
