/* A run's traces in memory, and how far apart two sets of them are. */
#include "runtime/workbench/compare/comparison.h"

#include <stdlib.h>

static bool allocate(ws_recording *recording, ws_error *error) {
    recording->values = calloc((size_t)recording->quantities * (size_t)recording->receivers + 1,
                               (size_t)recording->samples * sizeof(double));
    return recording->values || ws_out_of_memory(error);
}

void ws_free_recording(ws_recording *recording) {
    free(recording->values);
    recording->values = NULL;
}

typedef struct {
    const ws_problem *problem;
    ws_recording *recording;
    uint64_t hash;
} recorder;

/* A sum, since batches change the order in which results come. */
static bool take(void *context, ws_result_id id, const ws_array *values, ws_error *error) {
    recorder *r = context;
    const uint32_t parts[] = {id.kind, (uint32_t)id.shot, (uint32_t)id.which, (uint32_t)id.time,
                              ws_checksum(values->data, ws_array_bytes(values))};
    (void)error;
    r->hash += (uint64_t)ws_checksum(parts, sizeof parts) << 32 | parts[4];
    if (id.kind != WS_RESULT_TRACES) return true;
    int before = 0;
    for (int k = 0; k < id.shot; k++) before += r->problem->shots[k].receiver_count;
    double *to = ws_trace_of(r->recording, id.which, before);
    for (size_t k = 0, count = ws_array_count(values); k < count; k++) to[k] = ws_array_get(values, k);
    return true;
}

bool ws_record_run(ws_plan *plan, ws_recording *recording, uint64_t *hash, ws_error *error) {
    const ws_problem *problem = ws_compilation_of(plan)->problem;
    ws_free_recording(recording);
    const ws_report *report = ws_plan_report(plan);
    *recording = (ws_recording){NULL, problem->record_count, 0, report->samples, report->sample};
    for (int k = 0; k < problem->shot_count; k++) recording->receivers += problem->shots[k].receiver_count;
    recorder r = {problem, recording, 0};
    bool ok = allocate(recording, error) &&
              ws_forward(plan, &(ws_sink){WS_TAKES_ARRAYS, .take = take, .context = &r}, NULL, error);
    if (hash) *hash = r.hash;
    return ok;
}

bool ws_resample(const ws_recording *from, const ws_recording *like, ws_recording *to, ws_error *error) {
    enum { POINTS = 8 };
    *to = *like;
    if (!allocate(to, error)) return false;
    for (int sample = 0; sample < to->samples; sample++) {
        double weights[POINTS];
        int count = POINTS, first = ws_lagrange_weights(sample * to->sample / from->sample, &count, weights);
        for (int trace = 0; trace < to->quantities * to->receivers; trace++)
            for (int k = 0; k < count && first + k < from->samples; k++)
                ws_trace_of(to, 0, trace)[sample] += weights[k] * ws_trace_of(from, 0, trace)[first + k];
    }
    return true;
}

/* There the true field is singular, and every grid gives another value. */
static bool is_beside_source(const ws_problem *problem, const ws_shot *shot, int receiver) {
    const double cells = 4;
    for (const ws_source *source = shot->sources; source < shot->sources + shot->source_count; source++) {
        bool near = true;
        for (int axis = 0; axis < WS_AXES; axis++)
            near &= fabs(source->point.at[axis] - shot->receivers[receiver].at[axis]) <
                    cells * problem->scheme.grid.spacing[axis];
        if (near) return true;
    }
    return false;
}

static bool same_unit(const ws_problem *problem, int a, int b) {
    const char *first = ws_quantity_unit(problem->equations, problem->record[a]),
               *second = ws_quantity_unit(problem->equations, problem->record[b]);
    return strcmp(first ? first : "", second ? second : "") == 0;
}

typedef struct {
    double gap, size; /* squared */
    int strongest;
} sums;

static sums sum_receiver(const ws_problem *problem, const ws_recording *got, const ws_recording *exact,
                         int quantity, int receiver) {
    sums total = {.strongest = quantity};
    double most = 0;
    for (int q = 0; q < got->quantities; q++) {
        if (!same_unit(problem, q, quantity)) continue;
        const double *a = ws_trace_of(got, q, receiver), *b = ws_trace_of(exact, q, receiver);
        double size = 0;
        for (int k = 0; k < got->samples; k++)
            total.gap += (a[k] - b[k]) * (a[k] - b[k]), size += b[k] * b[k];
        if (size > most) most = size, total.strongest = q;
        total.size += size;
    }
    return total;
}

/* A receiver that the waves have barely reached is weighed as if it had 1% of the strongest's amplitude. */
static void find_worst(const ws_problem *problem, const ws_recording *got, const ws_recording *exact,
                       int quantity, bool skip_near, ws_trace_error *worst) {
    double largest = 0;
    for (int pass = 0; pass < 2; pass++)
        for (int s = 0, receiver = 0; s < problem->shot_count; s++)
            for (int r = 0; r < problem->shots[s].receiver_count; r++, receiver++) {
                if (skip_near && is_beside_source(problem, &problem->shots[s], r)) continue;
                sums total = sum_receiver(problem, got, exact, quantity, receiver);
                largest = fmax(largest, total.size);
                if (pass == 0 || largest == 0) continue;
                double error = sqrt(total.gap / fmax(total.size, 1e-4 * largest));
                if (!(error <= worst->error)) *worst = (ws_trace_error){error, total.strongest, receiver};
            }
}

ws_trace_error ws_worst_trace_error(const ws_problem *problem, const ws_recording *got,
                                    const ws_recording *exact) {
    ws_trace_error worst = {NAN, 0, 0};
    for (int skip_near = 1; skip_near >= 0 && isnan(worst.error); skip_near--)
        for (int q = 0; q < got->quantities; q++) {
            int first = 0;
            while (!same_unit(problem, first, q)) first++;
            if (first == q) find_worst(problem, got, exact, q, skip_near, &worst);
        }
    return worst;
}
