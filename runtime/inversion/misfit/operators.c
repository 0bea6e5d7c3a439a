#include "runtime/inversion/misfit/operators.h"

#include "codegen/support/hash.h"
#include "codegen/support/vectorised.h"
#include "runtime/plan/parts.h"

#include <math.h>
#include <string.h>

double *ws_new_values(const ws_gather_layout *gather, size_t count) {
    double *values = WS_NEW(gather->arena, double, count);
    if (!values) (void)ws_out_of_memory(gather->error);
    return values;
}

/* Several sums in a fixed order, so that it is vectorised and yet the same everywhere. */
WS_VECTORISED double ws_dot_traces(const double *a, const double *b, size_t count) {
    enum { SUMS = 16 };
    double sums[SUMS] = {0}, rest = 0;
    size_t k = 0;
    for (; k + SUMS <= count; k += SUMS) {
#pragma GCC unroll 16
        for (size_t j = 0; j < SUMS; j++) sums[j] += a[k + j] * b[k + j];
    }
    for (; k < count; k++) rest += a[k] * b[k];
#pragma GCC unroll 4
    for (size_t j = 0; j < 4; j++) rest += (sums[j] + sums[j + 4]) + (sums[j + 8] + sums[j + 12]);
    return rest;
}

bool ws_find_energies(const ws_gather_layout *gather, const double *traces, double **each, double *total) {
    double *energies = *each = ws_new_values(gather, gather->traces);
    if (!energies) return false;
#pragma omp parallel for num_threads(gather->threads)
    for (size_t row = 0; row < gather->traces; row++)
        energies[row] =
            ws_dot_traces(traces + row * gather->samples, traces + row * gather->samples, gather->samples);
    *total = 0;
    for (size_t row = 0; row < gather->traces; row++) *total += energies[row];
    return true;
}

bool ws_convolve_gather(const ws_gather_layout *gather, const double *weights, int first, int length,
                        double *traces) {
    ws_engine *engine = ws_engine_of(gather->plan, gather->error);
    if (!engine) return false;
    ws_band band = {0};
    double *own = ws_add_band_row(&band, first, length);
    if (own) memcpy(own, weights, (size_t)length * sizeof *own);
    for (int k = 1; own && k < (int)gather->samples; k++) ws_repeat_band_row(&band, 0, k + first);
    if (!ws_band_ok(&band)) return ws_free_band(&band), ws_out_of_memory(gather->error);

    ws_array values = {2, {gather->traces, gather->samples}, WS_FLOAT64, .data = traces}, moved = values;
    ws_array turned = ws_array_create_on(engine->device, values);
    ws_band_product product = ws_upload_band(engine->device, &band);
    bool ok = ws_array_move(&moved, engine->device, gather->error) && ws_device_ok(engine->device);
    if (ok) {
        /* A GPU's threads read neighbouring traces, which should lie side by side. */
        int size[WS_AXES] = {1, (int)gather->samples, (int)gather->traces};
        product.out = (ws_view){moved.data, {0, 1, size[1]}, .is_double = true};
        product.in = ws_dense_view(&turned, 0, size);
        product.end_column = size[1];
        product.lanes = size[2];
        engine->copy(engine, product.in, product.out, size, 1, false);
        engine->multiply_band(engine, &product);
    }
    ok = ws_device_status(engine->device, gather->error) && ok &&
         (moved.data == traces || ws_array_copy(&values, &moved, gather->error));
    ws_release_band(engine->device, &product);
    ws_array_free(&moved);
    ws_array_free(&turned);
    ws_free_band(&band);
    return ok;
}

typedef struct ws_process_step step;

/* Some traces that lie one after the other. They are of the rows from `row` on, or with `repeats` all of that
 * one. */
typedef struct {
    double *values;
    size_t row, count;
    bool repeats;
} trace_run;

/* Filters and weights are their own transposes, and have only `on_traces`. */
struct ws_process_step {
    void (*on_traces)(const step *s, size_t samples, trace_run run);
    bool (*on_observed)(step *s, const ws_gather_layout *gather, double *traces);
    bool (*on_modelled)(step *s, const ws_gather_layout *gather, double *traces);
    bool (*transpose)(const step *s, const ws_gather_layout *gather, double *cotangents);
    ws_butterworth filter;
    const double *weights;
    double *observed_scales, *scales, *normalised;
};

static void filter(const step *s, size_t samples, trace_run run) {
    ws_filter_traces(&s->filter, run.values, run.count, samples);
}

static void weigh(const step *s, size_t samples, trace_run run) {
    for (size_t n = 0; n < run.count; n++) {
        const double *weights = s->weights + (run.repeats ? run.row : run.row + n) * samples;
#pragma omp simd
        for (size_t k = 0; k < samples; k++) run.values[n * samples + k] *= weights[k];
    }
}

static void scale(const double *scales, size_t samples, trace_run run) {
    for (size_t n = 0; n < run.count; n++) {
        double factor = scales[run.repeats ? run.row : run.row + n];
#pragma omp simd
        for (size_t k = 0; k < samples; k++) run.values[n * samples + k] *= factor;
    }
}

static void scale_like_observed(const step *s, size_t samples, trace_run run) {
    scale(s->observed_scales, samples, run);
}

static bool on_all_traces(const step *s, const ws_gather_layout *gather, double *traces) {
    if (!s->on_traces) return true;
#pragma omp parallel for num_threads(gather->threads)
    for (size_t row = 0; row < gather->traces; row += WS_FILTER_LANES)
        s->on_traces(s, gather->samples,
                     (trace_run){traces + row * gather->samples, row,
                                 .count = gather->traces - row < WS_FILTER_LANES ? gather->traces - row
                                                                                 : WS_FILTER_LANES});
    return true;
}

/* Normalisation adds this share of the gather's energy to each trace's, so that one that no wave has reached
 * is not scaled up. */
static const double WATER_LEVEL = 1e-10;

/* `copy` may be NULL. */
static bool normalise(const ws_gather_layout *gather, double *traces, double **scales, double *copy) {
    size_t samples = gather->samples;
    double total;
    if (!ws_find_energies(gather, traces, scales, &total)) return false;
#pragma omp parallel for num_threads(gather->threads)
    for (size_t row = 0; row < gather->traces; row++) {
        (*scales)[row] = isnormal(WATER_LEVEL * total) ? 1 / sqrt((*scales)[row] + WATER_LEVEL * total) : 0;
        scale(*scales, samples, (trace_run){traces + row * samples, row, .count = 1});
        if (copy) memcpy(copy + row * samples, traces + row * samples, samples * sizeof *copy);
    }
    return true;
}

static bool normalise_observed(step *s, const ws_gather_layout *gather, double *traces) {
    return normalise(gather, traces, &s->observed_scales, NULL);
}

static bool normalise_modelled(step *s, const ws_gather_layout *gather, double *traces) {
    s->normalised = ws_new_values(gather, gather->traces * gather->samples);
    return s->normalised && normalise(gather, traces, &s->scales, s->normalised);
}

static bool transpose_normalisation(const step *s, const ws_gather_layout *gather, double *cotangents) {
    size_t samples = gather->samples;
    double *along = ws_new_values(gather, gather->traces), by_total = 0;
    if (!along) return false;
#pragma omp parallel for num_threads(gather->threads)
    for (size_t row = 0; row < gather->traces; row++)
        along[row] = ws_dot_traces(cotangents + row * samples, s->normalised + row * samples, samples);
    for (size_t row = 0; row < gather->traces; row++)
        by_total += WATER_LEVEL * along[row] * s->scales[row] * s->scales[row];
#pragma omp parallel for num_threads(gather->threads)
    for (size_t row = 0; row < gather->traces; row++) {
        double own = s->scales[row], by_size = own > 0 ? own * along[row] + by_total / own : 0;
        for (size_t k = row * samples; k < (row + 1) * samples; k++)
            cotangents[k] = own * cotangents[k] - by_size * s->normalised[k];
    }
    return true;
}

/* Convolves with 1 / sqrt(t), and then weighs. The three samples at the singularity are corrected by values
 * of Riemann's zeta function, which leaves an error of 3e-4 at ten samples a period. */
static bool correct_to_line(step *s, const ws_gather_layout *gather, double *traces) {
    const double zeta[] = {-1.4603545088095868, -0.2078862249773546,
                           -0.0254852018898330}; /* at 1/2, -1/2, -3/2 */
    int past = (int)gather->samples;
    double *weights = ws_new_values(gather, (size_t)past + 2);
    if (!weights) return false;
    for (int lag = 1; lag <= past; lag++) weights[past - lag] = 1 / sqrt(lag);
    weights[past - 1] -= (zeta[1] + zeta[2]) / 2;
    weights[past] = zeta[2] - zeta[0];
    weights[past + 1] = (zeta[1] - zeta[2]) / 2;
    for (int k = 0; k < past + 2; k++) weights[k] *= sqrt(gather->sample);
    return ws_convolve_gather(gather, weights, -past, past + 2, traces) &&
           on_all_traces(&(step){weigh, .weights = s->weights}, gather, traces);
}

static double time_on(ws_mute_line line, double offset) {
    if (line.count == 1) return line.points[0][1];
    int k = 1;
    while (k < line.count - 1 && line.points[k][0] < offset) k++;
    const double *a = line.points[k - 1], *b = line.points[k];
    return a[1] + (b[1] - a[1]) * (offset - a[0]) / (b[0] - a[0]);
}

/* From 0 where `time` is 0, to 1 where it is `taper`. */
static double ramp(double time, double taper) {
    return time >= taper ? 1 : time <= 0 ? 0 : 0.5 - 0.5 * cos(M_PI * time / taper);
}

typedef struct {
    double first, last;
} interval;

static interval kept_by(const ws_trace_operator *mute, double offset) {
    if (offset < mute->numbers.nearer || (mute->numbers.farther > 0 && offset > mute->numbers.farther))
        return (interval){INFINITY, -INFINITY};
    return (interval){mute->before.count ? time_on(mute->before, offset) : -INFINITY,
                      mute->after.count ? time_on(mute->after, offset) : INFINITY};
}

static void fill_mute(const ws_trace_operator *o, const ws_gather_layout *gather, double offset,
                      double *weights) {
    double taper = o->numbers.taper < 0 ? gather->period / 2 : o->numbers.taper;
    interval kept = kept_by(o, offset);
    for (size_t k = 0; k < gather->samples; k++) {
        double time = (double)k * gather->sample;
        weights[k] = ramp(time - kept.first, taper) * ramp(kept.last - time, taper);
    }
}

/* After Forbriger, Groos and Schäfer (2014): for reflections, for waves of one speed, or for direct waves. */
static double line_source_factor(const ws_trace_operator *o, double offset, double time) {
    time -= o->numbers.delay;
    if (o->numbers.are_reflected != 0) return o->numbers.speed * sqrt(2 * fmax(time, 0));
    return o->numbers.speed > 0 ? sqrt(2 * offset * o->numbers.speed)
           : time > 0           ? offset * sqrt(2 / time)
                                : 0;
}

static const double *make_weights(const ws_trace_operator *o, const ws_gather_layout *gather) {
    size_t samples = gather->samples;
    double *all = ws_new_values(gather, gather->traces * samples), *by_time = ws_new_values(gather, samples);
    if (!all || !by_time) return NULL;
    for (size_t k = 0; k < samples; k++) by_time[k] = pow((double)k * gather->sample, o->numbers.time_power);
#pragma omp parallel for num_threads(gather->threads)
    for (size_t row = 0; row < gather->traces; row++) {
        double offset = gather->offsets[row], by_offset = pow(offset, o->numbers.offset_power),
               *weights = all + row * samples;
        if (o->kind == WS_MUTE) fill_mute(o, gather, offset, weights);
        for (size_t k = 0; o->kind != WS_MUTE && k < samples; k++)
            weights[k] = o->kind == WS_GAIN ? by_offset * by_time[k]
                                            : line_source_factor(o, offset, (double)k * gather->sample);
    }
    return all;
}

static step step_of(const ws_trace_operator *o, const ws_gather_layout *gather) {
    switch (o->kind) {
    case WS_BAND_PASS:
        return (step){filter, .filter = ws_design_butterworth(o->numbers.band, gather->sample)};
    case WS_NORMALISE:
        return (step){scale_like_observed, normalise_observed, normalise_modelled,
                      .transpose = transpose_normalisation};
    case WS_POINT_TO_LINE: return (step){.on_observed = correct_to_line, .weights = make_weights(o, gather)};
    default: return (step){weigh, .weights = make_weights(o, gather)};
    }
}

bool ws_prepare_processing(const ws_gather_layout *gather, const double *window, double low_pass,
                           ws_process process, ws_processing *p) {
    *p = (ws_processing){*gather, .steps = WS_NEW(gather->arena, step, process.count + 2)};
    if (!p->steps) return ws_out_of_memory(gather->error);
    p->steps[p->count++] = (step){weigh, .weights = window};
    p->steps[p->count++] = step_of(&(ws_trace_operator){WS_BAND_PASS, .numbers.band.high = low_pass}, gather);
    for (int k = 0; k < process.count; k++) p->steps[p->count++] = step_of(&process.operators[k], gather);
    return !gather->arena->failed;
}

static bool apply(ws_processing *p, bool is_observed, double *traces) {
    for (step *s = p->steps; s < p->steps + p->count; s++) {
        bool (*own)(step *, const ws_gather_layout *, double *) =
            is_observed ? s->on_observed : s->on_modelled;
        if (!(own ? own(s, &p->gather, traces) : on_all_traces(s, &p->gather, traces))) return false;
    }
    return true;
}

bool ws_process_observed(ws_processing *p, double *traces) { return apply(p, true, traces); }
bool ws_process_modelled(ws_processing *p, double *traces) { return apply(p, false, traces); }

bool ws_transpose_process(const ws_processing *p, double *cotangents) {
    for (int k = p->count; k--;)
        if (!(p->steps[k].transpose ? p->steps[k].transpose : on_all_traces)(&p->steps[k], &p->gather,
                                                                             cotangents))
            return false;
    return true;
}

void ws_process_linearly(const ws_processing *p, size_t row, bool transposed, double *traces, size_t count) {
    for (int k = 0; k < p->count; k++) {
        const step *s = &p->steps[transposed ? p->count - 1 - k : k];
        if (s->on_traces) s->on_traces(s, p->gather.samples, (trace_run){traces, row, count, true});
    }
}

bool ws_process_has(ws_process process, ws_operator_kind kind) {
    for (int k = 0; k < process.count; k++)
        if (process.operators[k].kind == kind) return true;
    return false;
}

static bool uses_offsets(const ws_trace_operator *o) {
    return o->numbers.nearer > 0 || o->numbers.farther > 0 || o->before.count > 1 || o->after.count > 1 ||
           o->numbers.offset_power > 0 || o->kind == WS_POINT_TO_LINE;
}

double ws_offset_of(const ws_shot *shot, int receiver) {
    double offset = 0;
    for (int axis = 0; shot->source_count && axis < WS_AXES; axis++)
        offset = hypot(offset, shot->receivers[receiver].at[axis] - shot->sources[0].point.at[axis]);
    return offset;
}

static bool keeps_any(const ws_trace_operator *mute, const ws_problem *problem, double duration) {
    for (const ws_shot *shot = problem->shots; shot < problem->shots + problem->shot_count; shot++)
        for (int r = 0; r < shot->receiver_count; r++) {
            interval kept = kept_by(mute, ws_offset_of(shot, r));
            if (fmax(kept.first, 0) < fmin(kept.last, duration)) return true;
        }
    return false;
}

bool ws_check_process(ws_process process, const ws_problem *problem, const ws_report *report,
                      ws_error *error) {
    double sample = report->sample;
    for (const ws_trace_operator *o = process.operators; o < process.operators + process.count; o++) {
        double corner = fmax(o->numbers.band.low, o->numbers.band.high);
        if (corner >= 0.5 / sample)
            return ws_input_error(error, o->place,
                                  "a filter has a corner at %g Hz, but the traces end at %g Hz; lower it, or "
                                  "sample more often",
                                  corner, 0.5 / sample);
        if (o->kind == WS_MUTE && !keeps_any(o, problem, report->samples * sample))
            return ws_input_error(
                error, o->place,
                "this mute would leave nothing of any trace; offsets are in metres, and times in seconds");
        if (o->kind == WS_POINT_TO_LINE && problem->equations->dimensions != 2)
            return ws_input_error(
                error, o->place,
                "point_to_line makes field data fit a 2D grid, and this one is %dD; leave it out",
                problem->equations->dimensions);
        for (int shot = 0; uses_offsets(o) && shot < problem->shot_count; shot++)
            if (!problem->shots[shot].source_count)
                return ws_input_error(
                    error, o->place,
                    "this operator needs offsets, but shot %d has no source to measure them from", shot);
    }
    return true;
}

uint64_t ws_hash_process(uint64_t hash, ws_process process) {
    for (const ws_trace_operator *o = process.operators; o < process.operators + process.count; o++) {
        hash = ws_hash(hash + o->kind + 8 * (uint64_t)o->before.count, &o->numbers, sizeof o->numbers);
        hash = ws_hash(hash, o->before.points, (size_t)o->before.count * sizeof *o->before.points);
        hash = ws_hash(hash, o->after.points, (size_t)o->after.count * sizeof *o->after.points);
    }
    return hash;
}
