/* The job of a segment. A sample is a weighted sum over the steps around it, so a segment takes the steps
 * that its samples read, with the whole run's weights, and hands on the state of the first step that any
 * later sample reads. The steps after that one are taken again by the next segment. */
#include "codegen/support/hash.h"
#include "runtime/plan/internal.h"

const ws_segment *ws_segment_of_problem(const ws_problem *problem) {
    return problem->segment && problem->segment->end ? problem->segment : NULL;
}

/* The first step that a sample or any later one reads. */
static int first_step_from(const ws_discretisation *d, int sample) {
    const ws_job *job = &d->job;
    if (sample == 0) return 0;
    if (sample >= d->samples) return job->final_step;
    if (!job->to_samples.rows.count) return job->lead + (int)ws_whole_below(sample * d->sample / job->dt);
    long long first = job->final_step;
    for (int row = sample; row < d->samples; row++)
        if (job->to_samples.rows.items[row].first < first) first = job->to_samples.rows.items[row].first;
    const ws_band *half = &job->to_whole_steps;
    return (int)(first < half->rows.count && half->rows.items[first].first < first
                     ? half->rows.items[first].first
                     : first);
}

static ws_band rows_of(const ws_band *band, int first, int end) {
    ws_band part = *band;
    end = ws_min(end, band->rows.count);
    part.rows.count = ws_max(end - first, 0);
    if (part.rows.count) part.rows.items += first;
    return part;
}

/* Steps are counted in the whole run. */
typedef struct {
    int first_step, state_step, whole_steps, total_steps;
} bounds;

static bounds bounds_of(const ws_discretisation *d, const ws_segment *segment) {
    bounds b = {first_step_from(d, segment->first), .state_step = first_step_from(d, segment->end)};
    ws_band samples = rows_of(&d->job.to_samples, segment->first, segment->end);
    b.whole_steps = ws_max((int)ws_band_columns(&samples), b.first_step);
    ws_band half = rows_of(&d->job.to_whole_steps, b.first_step, b.whole_steps);
    b.total_steps = ws_max(ws_max(b.state_step, b.whole_steps), (int)ws_band_columns(&half));
    return b;
}

int ws_steps_of_run(const ws_plan *plan) {
    const ws_segment *segment = ws_segment_of_problem(plan->compilation->problem);
    if (!segment) return plan->discretisation->job.total_steps;
    bounds b = bounds_of(plan->discretisation, segment);
    return b.total_steps - b.first_step;
}

/* Counts the columns from `first` on. No sample reads a row that needs earlier ones, so that takes its own
 * step.
 */
static bool shift_rows(ws_band rows, int first, ws_band *shifted) {
    *shifted = (ws_band){0};
    for (int r = 0; r < rows.rows.count && ws_band_ok(shifted); r++) {
        const ws_band_row *row = &rows.rows.items[r];
        bool is_read = row->first >= first;
        if (is_read && r > 0 && row[-1].first >= first && row[-1].at == row->at &&
            row[-1].length == row->length) {
            ws_repeat_band_row(shifted, r - 1, row->first - first);
            continue;
        }
        double *weights =
            ws_add_band_row(shifted, is_read ? row->first - first : r, is_read ? row->length : 1);
        for (int k = 0; weights && k < (is_read ? row->length : 1); k++)
            weights[k] = is_read ? rows.weights.items[row->at + k] : 1;
    }
    return ws_band_ok(shifted);
}

static void write_label(const ws_discretisation *d, uint64_t layout, int sample, int step, double *label) {
    /* The last state lies where none does in a longer run. */
    int last_step = sample < d->samples ? 0 : step;
    uint64_t hash = ws_hash(ws_hash(ws_hash(layout, &d->job.dt, sizeof(double)), &d->sample, sizeof(double)),
                            &d->corrected_band, sizeof(double));
    hash = ws_hash(ws_hash(hash, &d->job.lead, sizeof(int)), &last_step, sizeof(int)) >> 32;
    const uint64_t digits[] = {(uint64_t)sample / WS_LABEL_BASE, (uint64_t)sample, hash / WS_LABEL_BASE,
                               hash};
    for (int k = 0; k < WS_LABEL_VALUES; k++) label[k] = (double)(digits[k] % WS_LABEL_BASE);
}

bool ws_open_run_job(const ws_plan *plan, ws_run_job *run, ws_error *error) {
    const ws_discretisation *d = plan->discretisation;
    const ws_segment *arrays = ws_segment_of_problem(plan->compilation->problem);
    ws_job *job = &run->job;
    *run = (ws_run_job){.job = d->job};
    if (!arrays) return true;
    bounds b = bounds_of(d, arrays);
    int end = ws_min(arrays->end, d->samples);
    job->to_samples = job->to_whole_steps = (ws_band){0};
    job->segment = &run->segment;
    job->lead -= b.first_step;
    job->final_step = end == d->samples ? job->final_step - b.first_step : INT_MAX;
    job->total_steps = b.total_steps - b.first_step;
    job->whole_steps = b.whole_steps - b.first_step;
    run->segment =
        (ws_segment_job){.arrays = arrays,
                         .continues = arrays->first > 0,
                         .first_step = b.first_step,
                         .run_steps = d->job.total_steps,
                         .state_step = b.state_step - b.first_step,
                         .change_scale = plan->origin.compilation ? plan->origin.tangent->scale : 0};
    uint64_t layout;
    if (!ws_lay_out_state(plan, run, &layout, error)) return false;
    write_label(d, layout, arrays->first, b.first_step, run->segment.labels[0]);
    write_label(d, layout, end, b.state_step, run->segment.labels[1]);
    return (shift_rows(rows_of(&d->job.to_samples, arrays->first, end), b.first_step, &job->to_samples) &&
            shift_rows(rows_of(&d->job.to_whole_steps, b.first_step, b.whole_steps), b.first_step,
                       &job->to_whole_steps)) ||
           ws_out_of_memory(error);
}

void ws_close_run_job(ws_run_job *run) {
    if (!run->job.segment) return;
    ws_free_band(&run->job.to_samples);
    ws_free_band(&run->job.to_whole_steps);
    free(run->parts.items);
}
