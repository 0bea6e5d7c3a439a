/* From the series of each step to traces: onto whole steps, through the quantity's formula, onto the samples.
 */
#include "runtime/exec/traces.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

int ws_time_weights(double at, int *count, double *weights) {
    if (fabs(at - round(at)) < 1e-7) {
        *count = 1;
        weights[0] = 1;
        return (int)round(at);
    }
    int first = ws_max((int)floor(at) - *count / 2 + 1, 0);
    for (int k = 0; k < *count; k++) {
        weights[k] = 1;
        for (int j = 0; j < *count; j++)
            if (j != k) weights[k] *= (at - first - j) / (k - j);
    }
    return first;
}

void ws_read_job_constant(const ws_job *job, const ws_node *leaf, int count, double *values) {
    ws_fill_span(values, count, leaf->op == WS_DT ? job->dt : job->parameters[leaf->index]);
}

WS_VECTORISED static void filter_row(const ws_filter *filter, int row, const ws_gang *in, double *out) {
    const double *weights = filter->weights[row];
    int first = filter->first[row], k = 0;
    double sum[WS_GANG] = {0};
    for (; first + k < 0 && k < filter->width; k++)
        for (int j = 0; filter->reflects && j < WS_GANG; j++)
            sum[j] += weights[k] * (2 * in[0][j] - in[-first - k][j]);
    for (; k < filter->width; k++) {
#pragma GCC unroll 16
        for (int j = 0; j < WS_GANG; j++) sum[j] += weights[k] * in[first + k][j];
    }
    memcpy(out, sum, sizeof sum);
}

static void read_channel(const ws_gang_work *work, int channel, int first, int count, ws_gang *out,
                         int steps) {
    size_t column = (size_t)channel * (size_t)work->receivers + (size_t)first;
    for (int step = 0; step < steps; step++) {
        size_t at = (size_t)step * (size_t)work->rows + column;
        for (int j = 0; j < count; j++)
            out[step][j] = work->type == WS_FLOAT64 ? ((const double *)work->series)[at + (size_t)j]
                                                    : ((const float *)work->series)[at + (size_t)j];
    }
}

void ws_read_gang_leaf(void *context, const ws_node *leaf, int count, double *values) {
    const ws_gang_work *work = context;
    if (leaf->op == WS_UNKNOWN)
        memcpy(values, work->channels[leaf->index * work->length + work->step],
               (size_t)count * sizeof *values);
    else
        ws_read_job_constant(work->job, leaf, count, values);
}

bool ws_open_gang_work(ws_gang_work *work, int registers) {
    work->length = work->job->to_whole_steps.rows;
    work->raw = calloc((size_t)work->job->total_steps +
                           (size_t)work->recipe->channel_count * (size_t)work->length + 1,
                       sizeof(ws_gang));
    work->channels = work->raw ? work->raw + work->job->total_steps : NULL;
    work->registers = calloc((size_t)registers * WS_SPAN, sizeof(double));
    return work->raw && work->registers;
}

void ws_close_gang_work(ws_gang_work *work) {
    free(work->raw);
    free(work->registers);
}

void ws_gather_gang(ws_gang_work *work, int first, int count) {
    const ws_job *job = work->job;
    for (int c = 0; c < work->recipe->channel_count; c++) {
        ws_gang *whole = work->channels + (size_t)c * (size_t)work->length;
        bool half = work->recipe->channels[c].half_step;
        read_channel(work, work->recipe->first_channel + c, first, count, half ? work->raw : whole,
                     half ? job->total_steps : work->length);
        for (int step = 0; half && step < work->length; step++)
            filter_row(&job->to_whole_steps, step, (const ws_gang *)work->raw, whole[step]);
    }
}

static void trace_gang(ws_gang_work *work, int first, int count, ws_array *traces) {
    const ws_formula *formula = &work->recipe->formula;
    ws_gather_gang(work, first, count);
    bool is_channel = formula->count == 1 && formula->code[0].node.op == WS_UNKNOWN;
    for (work->step = 0; !is_channel && work->step < work->length; work->step++) {
        ws_run_formula(formula, work->registers, WS_GANG, ws_read_gang_leaf, work);
        memcpy(work->raw[work->step], ws_formula_result(formula, work->registers, 0), sizeof(ws_gang));
    }
    size_t samples = traces->shape[1];
    for (size_t sample = 0; sample < samples; sample++) {
        ws_gang values;
        filter_row(&work->job->to_samples, (int)sample,
                   (const ws_gang *)(is_channel ? work->channels : work->raw), values);
        for (int j = 0; j < count; j++)
            ws_array_set(traces, (size_t)(first + j) * samples + sample, values[j]);
    }
}

bool ws_make_traces(const ws_job *job, const ws_recipe *recipe, const void *series, int rows, int threads,
                    ws_array *traces) {
    int receivers = (int)traces->shape[0], gangs = (receivers + WS_GANG - 1) / WS_GANG;
    bool ok = true;
    if (!gangs) return true;
#pragma omp parallel num_threads(gangs > 1 ? threads : 1) reduction(&& : ok)
    {
        ws_gang_work work = {.job = job,
                             .recipe = recipe,
                             .series = series,
                             .type = traces->type,
                             .rows = rows,
                             .receivers = receivers};
        ok = ws_open_gang_work(&work, recipe->formula.register_count);
#pragma omp for schedule(static)
        for (int gang = 0; gang < gangs; gang++)
            if (ok) trace_gang(&work, gang * WS_GANG, ws_min(WS_GANG, receivers - gang * WS_GANG), traces);
        ws_close_gang_work(&work);
    }
    return ok;
}
