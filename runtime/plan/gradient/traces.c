/* The transpose of making traces: from the samples, through the quantity's formula, back to each step's
 * series. */
#include "runtime/exec/traces.h"
#include "runtime/plan/flatten.h"
#include "runtime/plan/gradient/internal.h"

#include <stdlib.h>
#include <string.h>

bool ws_prepare_trace_adjoints(ws_gradient *gradient) {
    ws_plan *plan = gradient->plan;
    ws_graph *graph = &plan->program->graph;
    gradient->by_channels = WS_NEW(&plan->arena, ws_formula, plan->job.record_count);
    for (int k = 0; gradient->by_channels && k < plan->job.record_count; k++) {
        int channels = plan->job.records[k].channel_count, count;
        ws_expr roots[WS_MAX_CHANNELS] = {0};
        ws_seed seed = {plan->program->records[k].value, ws_leaf(graph, WS_UNKNOWN, channels), WS_NONE};
        ws_partial *partials = ws_reverse(graph, &seed, 1, WS_BIT(WS_UNKNOWN), &count);
        for (int p = 0; p < count; p++) roots[graph->nodes[partials[p].leaf].index] = partials[p].derivative;
        free(partials);
        if (!ws_flatten(graph, roots, channels, &plan->arena, &gradient->by_channels[k])) return false;
    }
    return gradient->by_channels && !graph->failed;
}

WS_VECTORISED static void spread_row(const ws_filter *filter, int row, const double *value, ws_gang *out) {
    const double *weights = filter->weights[row];
    int first = filter->first[row], k = 0;
    ws_gang own;
    memcpy(own, value, sizeof own);
    for (; first + k < 0 && k < filter->width; k++)
        for (int j = 0; filter->reflects && j < WS_GANG; j++) {
            out[0][j] += 2 * weights[k] * own[j];
            out[-first - k][j] -= weights[k] * own[j];
        }
    for (; k < filter->width; k++) {
        double weight = weights[k], *to = out[first + k];
#pragma omp simd
        for (int j = 0; j < WS_GANG; j++) to[j] += weight * own[j];
    }
}

typedef struct {
    ws_gang_work work;
    ws_gang *by_value; /* on whole steps */
} puller;

static void read_leaf(void *context, const ws_node *leaf, int count, double *values) {
    puller *p = context;
    if (leaf->op == WS_UNKNOWN && leaf->index == p->work.recipe->channel_count)
        memcpy(values, p->by_value[p->work.step], (size_t)count * sizeof *values);
    else
        ws_read_gang_leaf(&p->work, leaf, count, values);
}

static void add_channel(puller *p, int channel, int first, int count, double *by_series) {
    ws_gang_work *work = &p->work;
    const ws_job *job = work->job;
    ws_gang *by_channel = work->channels + (size_t)channel * (size_t)work->length;
    int steps = work->length;
    if (work->recipe->channels[channel].half_step) {
        memset(work->raw, 0, (size_t)job->total_steps * sizeof(ws_gang));
        for (int step = 0; step < work->length; step++)
            spread_row(&job->to_whole_steps, step, by_channel[step], work->raw);
        by_channel = work->raw;
        steps = job->total_steps;
    }
    double *to =
        by_series + (size_t)(work->recipe->first_channel + channel) * (size_t)work->receivers + first;
    for (int step = 0; step < steps; step++)
        for (int j = 0; j < count; j++)
            to[(size_t)step * (size_t)work->rows + (size_t)j] = by_channel[step][j];
}

static void pull_gang(puller *p, const ws_formula *formula, const ws_array *by_traces, int first, int count,
                      double *by_series) {
    ws_gang_work *work = &p->work;
    bool is_channel = work->recipe->formula.count == 1 && work->recipe->formula.code[0].node.op == WS_UNKNOWN;
    ws_gang *by_value = is_channel ? work->channels : p->by_value;
    memset(by_value, 0, (size_t)work->length * sizeof(ws_gang));
    for (size_t sample = 0, samples = by_traces->shape[1]; sample < samples; sample++) {
        ws_gang values = {0};
        for (int j = 0; j < count; j++)
            values[j] = ws_array_get(by_traces, (size_t)(first + j) * samples + sample);
        spread_row(&work->job->to_samples, (int)sample, values, by_value);
    }
    if (!is_channel) ws_gather_gang(work, first, count);
    for (work->step = 0; !is_channel && work->step < work->length; work->step++) {
        ws_run_formula(formula, work->registers, WS_GANG, read_leaf, p);
        for (int c = 0; c < work->recipe->channel_count; c++)
            memcpy(work->channels[(size_t)c * (size_t)work->length + (size_t)work->step],
                   ws_formula_result(formula, work->registers, c), sizeof(ws_gang));
    }
    for (int c = 0; c < work->recipe->channel_count; c++) add_channel(p, c, first, count, by_series);
}

bool ws_pull_traces(const ws_gradient *gradient, int record, const void *series, int rows,
                    const ws_array *by_traces, double *by_series) {
    const ws_plan *plan = gradient->plan;
    const ws_formula *formula = &gradient->by_channels[record];
    int receivers = (int)by_traces->shape[0], gangs = (receivers + WS_GANG - 1) / WS_GANG;
    bool ok = true;
    if (!gangs) return true;
#pragma omp parallel num_threads(gangs > 1 ? plan->report.threads : 1) reduction(&& : ok)
    {
        puller p = {{.job = &plan->job,
                     .recipe = &plan->job.records[record],
                     .series = series,
                     .type = plan->descriptor.type,
                     .rows = rows,
                     .receivers = receivers},
                    calloc((size_t)plan->job.to_whole_steps.rows + 1, sizeof(ws_gang))};
        ok = ws_open_gang_work(&p.work, formula->register_count) && p.by_value;
#pragma omp for schedule(static)
        for (int gang = 0; gang < gangs; gang++)
            if (ok)
                pull_gang(&p, formula, by_traces, gang * WS_GANG, ws_min(WS_GANG, receivers - gang * WS_GANG),
                          by_series);
        ws_close_gang_work(&p.work);
        free(p.by_value);
    }
    return ok;
}
