/* Points in reverse: receivers inject, and every cell of every source is sampled on its own. */
#include "runtime/mpi/gradient.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    const ws_plan *plan;
    ws_entries list;
} lister;

static int tap_count(const ws_taps *taps) { return taps[0].count * taps[1].count * taps[2].count; }

static bool list_cells(void *context, const ws_source_part *part) {
    lister *l = context;
    for (int n = 0; n < tap_count(part->taps); n++) {
        ws_entry entry = {
            .set = l->plan->layout.storage[l->plan->program->adjoint_of[part->variable]].sample_set,
            .line = (int)l->list.count,
            .weight = 1};
        ws_tap_at(part->taps, n, entry.cell);
        ws_add_entry(&l->list, entry);
    }
    return true;
}

static bool transpose_receivers(const ws_plan *plan, const ws_shot *shot, ws_arena *arena,
                                ws_points *points) {
    int sets[2 * WS_MAX_VARIABLES] = {0};
    for (int v = 0; v < plan->program->variable_count; v++)
        if (plan->layout.storage[v].sample_set >= 0 && !plan->program->variables[v].adjoint)
            sets[plan->layout.storage[v].sample_set] =
                plan->layout.storage[plan->program->adjoint_of[v]].inject_set;
    ws_entries list = {0};
    ws_list_receiver_taps(plan, shot, &list);
    for (size_t k = 0; k < list.count; k++) list.entries[k].set = sets[list.entries[k].set];
    return ws_build_points(&list, true, 0, plan->descriptor.type, arena, points);
}

bool ws_find_adjoint_points(ws_gradient *gradient, int number, const ws_shot_points *previous,
                            ws_shot_points *points, ws_arena *arena) {
    ws_plan *plan = gradient->plan;
    const ws_shot *shot = &plan->problem->shots[number];
    lister l = {plan, {0}};
    for (int s = 0; s < shot->source_count; s++)
        l.list.failed |= !ws_visit_source(plan, &shot->sources[s], s, list_cells, &l);
    if (!ws_build_points(&l.list, false, (int)l.list.count, plan->descriptor.type, arena, &points->receivers))
        return false;
    if (previous) points->sources = previous->sources;
    return previous || transpose_receivers(plan, shot, arena, &points->sources);
}

struct ws_gain_chain {
    ws_expr gain;
    ws_chain chain;
    struct ws_gain_chain *next;
};

static const ws_chain *chain_of(ws_gradient *gradient, ws_expr gain) {
    struct ws_gain_chain *entry = gradient->gains;
    while (entry && entry->gain != gain) entry = entry->next;
    if (entry) return &entry->chain;
    entry = WS_NEW(&gradient->plan->arena, struct ws_gain_chain, 1);
    if (!entry || !ws_prepare_chain(gradient, &(ws_seed){gain, WS_ONE, WS_NONE}, 1, &entry->chain))
        return NULL;
    entry->gain = gain;
    entry->next = gradient->gains;
    return &(gradient->gains = entry)->chain;
}

typedef struct {
    ws_gradient *gradient;
    ws_array signals;
    int signal_count;
    const ws_array *series; /* (adjoint steps, lines) */
    double scale;
    ws_totals *totals;
    size_t line;
    double *by_signals[WS_SIGNALS_A_SOURCE]; /* of the source in hand; NULL if not wanted */
    bool used[WS_SIGNALS_A_SOURCE];
} puller;

static bool pull_part(void *context, const ws_source_part *part) {
    puller *p = context;
    const ws_chain *chain = chain_of(p->gradient, part->gain);
    double *registers =
        chain ? malloc((size_t)ws_max(chain->formula.register_count, part->formula->register_count) *
                       WS_SPAN * sizeof *registers)
              : NULL;
    if (!registers) return false;
    size_t steps = p->series->shape[0], lines = p->series->shape[1];
    double *by_signal = p->by_signals[part->signal % WS_SIGNALS_A_SOURCE];
    p->used[part->signal % WS_SIGNALS_A_SOURCE] = true;
    for (int n = 0; n < tap_count(part->taps); n++, p->line++) {
        ws_model_reader reader = {p->gradient->plan, &p->gradient->model, {0}};
        double weight = ws_tap_at(part->taps, n, reader.cell) / p->scale, by_gain = 0;
        ws_run_formula(part->formula, registers, 1, ws_read_model, &reader);
        double gain = weight * *ws_formula_result(part->formula, registers, 0);
        for (size_t step = 0; step < steps && (chain->count || by_signal); step++) {
            double adjoint = ws_array_get(p->series, (steps - 1 - step) * lines + p->line);
            by_gain +=
                adjoint * ws_array_get(&p->signals, step * (size_t)p->signal_count + (size_t)part->signal);
            if (by_signal) by_signal[step] += gain * adjoint * ws_signal_share(p->gradient->plan, (int)step);
        }
        if (by_gain == 0) continue;
        ws_run_formula(&chain->formula, registers, 1, ws_read_model, &reader);
        ws_add_to_materials(p->gradient, chain, registers, reader.cell, 1, weight * by_gain, p->totals);
    }
    free(registers);
    return true;
}

bool ws_pull_sources(ws_gradient *gradient, int number, const ws_shot_points *forward, const ws_array *series,
                     double scale, const ws_loss *loss, ws_totals *totals, ws_error *error) {
    ws_plan *plan = gradient->plan;
    const ws_shot *shot = &plan->problem->shots[number];
    size_t steps = series->shape[0];
    double *by_signals =
        loss->by_wavelet ? malloc((WS_SIGNALS_A_SOURCE * steps + 1) * sizeof *by_signals) : NULL;
    puller p = {.gradient = gradient,
                .signals = {.type = series->type, .data = (void *)forward->signals},
                .signal_count = forward->signal_count,
                .series = series,
                .scale = scale,
                .totals = totals,
                .by_signals = {by_signals, by_signals ? by_signals + steps : NULL}};
    bool ok = by_signals || !loss->by_wavelet || ws_out_of_memory(error);
    for (int s = 0; ok && s < shot->source_count; s++) {
        if (by_signals) memset(by_signals, 0, WS_SIGNALS_A_SOURCE * steps * sizeof *by_signals);
        memset(p.used, 0, sizeof p.used);
        ok = ws_visit_source(plan, &shot->sources[s], s, pull_part, &p) || ws_out_of_memory(error);
        for (int half = 0; ok && by_signals && half < WS_SIGNALS_A_SOURCE; half++)
            if (p.used[half] && ws_owns_source(gradient, &shot->sources[s]))
                ok = loss->by_wavelet(loss->context, number, s,
                                      0.5 * half * plan->job.dt - shot->sources[s].delay, plan->job.dt, steps,
                                      p.by_signals[half], error);
    }
    free(by_signals);
    return ok;
}
