#include "runtime/inversion/misfit/misfit.h"

#include "codegen/support/hash.h"
#include "codegen/support/vectorised.h"
#include "runtime/plan/parts.h"

static double period_of(const ws_misfit *misfit) {
    double frequency = ws_dominant_frequency(misfit->plan);
    return frequency > 0 ? 1 / frequency : 0;
}

static ws_filter_taps taps_of(const ws_misfit *misfit, const ws_misfit_method *method) {
    return ws_place_filter_taps(method->lags, period_of(misfit), ws_plan_report(misfit->plan)->sample);
}

bool ws_check_method(const ws_misfit *misfit, const ws_misfit_method *method, ws_error *error) {
    const ws_report *report = ws_plan_report(misfit->plan);
    ws_place place = misfit->problem->place;
    if (method->low_pass >= 0.5 / report->sample)
        return ws_input_error(
            error, place,
            "low_pass = %g Hz would filter nothing, since the traces end at %g Hz; leave it out",
            method->low_pass, 0.5 / report->sample);
    if (!ws_check_process(method->process, misfit->problem, report, error)) return false;
    if (!method->estimates_wavelets) return true;
    if (period_of(misfit) == 0)
        return ws_input_error(error, place,
                              "estimate_wavelets needs sources, with a first guess of their wavelet");
    ws_filter_taps taps = taps_of(misfit, method);
    if (taps.count > WS_MOST_FILTER_TAPS)
        return ws_input_error(
            error, place,
            "the lags of estimate_wavelets may span %g s with this wavelet; they are in seconds",
            (WS_MOST_FILTER_TAPS - 3) * taps.stride * report->sample);
    return -2 * taps.first < report->samples ||
           ws_input_error(
               error, place,
               "estimate_wavelets looks %g s ahead, and so leaves out over half of the record; lengthen "
               "the duration, or give it shorter lags",
               -taps.first * report->sample);
}

bool ws_check_quadratic(const ws_misfit *misfit, const char *user, ws_error *error) {
    const ws_misfit_method *method = &misfit->method;
    if (method->kind != WS_L2)
        return ws_input_error(error, misfit->problem->place, "%s needs the misfit l2", user);
    return !(method->estimates_wavelets || ws_process_has(method->process, WS_NORMALISE)) ||
           ws_input_error(error, misfit->problem->place, "%s needs linear operators; leave out %s", user,
                          method->estimates_wavelets ? "estimate_wavelets" : "normalise");
}

static int threads_for(const ws_misfit *misfit, size_t values) {
    const ws_misfit_method *method = &misfit->method;
    if (values <= (method->estimates_wavelets ? 5000 : 50000)) return 1;
    /* Long loops gain more from every core than they lose to other threads. */
    return method->estimates_wavelets || method->kind == WS_TRAVELTIME || method->kind == WS_TRANSPORT
               ? ws_plan_report(misfit->plan)->threads
               : ws_threads_between_steps(misfit->plan);
}

static bool counts(const ws_misfit *misfit, int shot, int which) {
    bool live = false;
    for (int row = 0; row < misfit->problem->shots[shot].receiver_count; row++)
        live |= !misfit->observed || ws_observed_weight(misfit->observed, which, shot, row) > 0;
    return live && misfit->weights[which] != 0;
}

WS_VECTORISED static void subtract_from(const ws_array *modelled, size_t first, size_t count,
                                        double *values) {
    if (modelled->type == WS_FLOAT64) {
#pragma omp simd
        for (size_t k = 0; k < count; k++)
            values[k] = ((const double *)modelled->data)[first + k] - values[k];
    } else {
#pragma omp simd
        for (size_t k = 0; k < count; k++) values[k] = ((const float *)modelled->data)[first + k] - values[k];
    }
}

/* A few traces at a time and with no copies, since a GPU waits for it. The filter need only see the
 * difference. */
static bool plain_least_squares(const ws_misfit *misfit, const ws_shot_results *results, int which,
                                double *value, ws_error *error) {
    const ws_array *modelled = &results->traces[which];
    size_t rows = modelled->shape[0], samples = modelled->shape[1];
    double *sums = calloc(rows, sizeof *sums), *differences = results->by_traces[which].data;
    if (!sums) return ws_out_of_memory(error);
    ws_butterworth filter =
        ws_design_butterworth((ws_pass_band){.high = misfit->method.low_pass}, results->sample);
#pragma omp parallel for num_threads(threads_for(misfit, rows *samples))
    for (size_t first = 0; first < rows; first += WS_FILTER_LANES) {
        size_t count = rows - first < WS_FILTER_LANES ? rows - first : WS_FILTER_LANES;
        double weights[WS_FILTER_LANES];
        for (size_t row = first; row < first + count; row++) {
            double *difference = differences + row * samples;
            weights[row - first] =
                misfit->weights[which] * ws_observed_weight(misfit->observed, which, results->shot, (int)row);
            if (weights[row - first] == 0) continue;
            ws_read_observed(misfit->observed, which, results->shot, (int)row, difference);
            for (size_t k = 0; misfit->scattered && k < samples; k++) difference[k] = 0 - difference[k];
            if (!misfit->scattered) subtract_from(modelled, row * samples, samples, difference);
        }
        ws_filter_traces(&filter, differences + first * samples, count, samples);
        for (size_t row = first; row < first + count; row++) {
            double *difference = differences + row * samples, weight = weights[row - first];
            sums[row] = ws_dot_traces(difference, difference, samples);
            for (size_t k = 0; weight != 1 && k < samples; k++) difference[k] *= weight;
        }
        ws_filter_traces(&filter, differences + first * samples, count, samples);
    }
    for (size_t row = 1; row < rows; row++) sums[0] += sums[row];
    *value += misfit->weights[which] * (sums[0] / 2);
    free(sums);
    ws_release_observed(misfit->observed, which);
    return true;
}

static ws_gather_layout gather_of(const ws_misfit *misfit, int number, ws_arena *arena, ws_error *error) {
    const ws_shot *shot = &misfit->problem->shots[number];
    const ws_report *report = ws_plan_report(misfit->plan);
    size_t traces = (size_t)shot->receiver_count, samples = (size_t)report->samples;
    double *offsets = WS_NEW(arena, double, traces);
    for (int r = 0; offsets && r < shot->receiver_count; r++) offsets[r] = ws_offset_of(shot, r);
    return (ws_gather_layout){traces,
                              samples,
                              report->sample,
                              period_of(misfit),
                              offsets,
                              misfit->plan,
                              threads_for(misfit, traces * samples),
                              arena,
                              error};
}

/* A filter that looks ahead has nothing to go on at the end of the record. */
static void cut_end(const ws_gather_layout *gather, ws_filter_taps taps, double *window) {
    double taper = gather->period / 2 / gather->sample, end = (double)gather->samples + fmin(taps.first, 0);
    for (size_t k = (size_t)fmax(end - taper, 0); taps.first < 0 && k < gather->samples; k++) {
        double weight = 0.5 - 0.5 * cos(M_PI * fmin(fmax((end - (double)k) / taper, 0), 1));
        for (size_t row = 0; row < gather->traces; row++) window[row * gather->samples + k] *= weight;
    }
}

/* Reads and processes the observed traces of each quantity that counts. */
static bool prepare_shot(const ws_misfit *misfit, int shot, ws_shot_fit *fit, ws_error *error) {
    const ws_misfit_method *method = &misfit->method;
    int quantities = misfit->problem->record_count;
    *fit = (ws_shot_fit){0};
    fit->pairs = WS_NEW(&fit->arena, ws_gather_pair, quantities);
    fit->processings = WS_NEW(&fit->arena, ws_processing, quantities);
    ws_gather_layout gather = gather_of(misfit, shot, &fit->arena, error);
    if (fit->arena.failed) return ws_out_of_memory(error);
    size_t count = gather.traces * gather.samples;
    for (int q = 0; q < quantities; q++) {
        if (!counts(misfit, shot, q)) continue;
        ws_gather_pair *pair = &fit->pairs[q];
        /* The peak of all shots gives no weight to a gather that no wave reaches, unless operators rescale
         * it. */
        double peak = misfit->observed && !method->process.count ? ws_observed_peak(misfit->observed, q) : 0;
        *pair = (ws_gather_pair){gather,
                                 ws_new_values(&gather, count),
                                 ws_new_values(&gather, count),
                                 ws_new_values(&gather, count),
                                 peak * peak,
                                 fmax(gather.period, method->low_pass > 0 ? 1 / method->low_pass : 0)};
        double *window = ws_new_values(&gather, count);
        if (fit->arena.failed) return false;
        for (size_t k = 0; !misfit->observed && k < count; k++) window[k] = 1;
        if (misfit->observed && !ws_read_observed_gather(misfit->observed, q, shot, gather.threads,
                                                         pair->observed, window, error))
            return false;
        if (method->estimates_wavelets) cut_end(&gather, taps_of(misfit, method), window);
        if (!ws_prepare_processing(&gather, window, method->low_pass, method->process,
                                   &fit->processings[q]) ||
            !ws_process_observed(&fit->processings[q], pair->observed))
            return false;
    }
    return true;
}

static void copy_values(const ws_gather_layout *gather, const ws_array *from, double factor, double *to) {
#pragma omp parallel for num_threads(gather->threads)
    for (size_t k = 0; k < gather->traces * gather->samples; k++) to[k] = factor * ws_array_get(from, k);
}

/* Replaces the pairs' modelled traces by the filtered ones. */
static bool estimate_wavelet(const ws_misfit *misfit, ws_shot_fit *fit, ws_error *error) {
    int quantities = misfit->problem->record_count, count = 0;
    ws_estimation_term *terms = WS_NEW(&fit->arena, ws_estimation_term, quantities);
    for (int q = 0; terms && q < quantities; q++) {
        ws_gather_pair *pair = &fit->pairs[q];
        if (!pair->modelled) continue;
        terms[count++] = (ws_estimation_term){&fit->processings[q], pair->modelled, pair->observed,
                                              misfit->weights[q], pair->derivative};
        pair->modelled = ws_new_values(&pair->gather, pair->gather.traces * pair->gather.samples);
    }
    if (fit->arena.failed) return ws_out_of_memory(error);
    fit->estimation = (ws_estimation){taps_of(misfit, &misfit->method), terms, .term_count = count};
    if (count && !ws_estimate_filter(&fit->estimation)) return false;
    for (int q = 0; q < quantities; q++)
        if (fit->pairs[q].modelled) ws_apply_filter(&fit->estimation, terms++, fit->pairs[q].modelled);
    return true;
}

bool ws_fit_shot(const ws_misfit *misfit, int shot, const ws_array *traces, const ws_array *by_traces,
                 ws_shot_fit *fit, ws_error *error) {
    const ws_misfit_method *method = &misfit->method;
    int quantities = misfit->problem->record_count;
    if (!prepare_shot(misfit, shot, fit, error)) return false;
    for (int q = 0; q < quantities; q++) {
        ws_gather_pair *pair = &fit->pairs[q];
        if (pair->modelled && by_traces) pair->derivative = by_traces[q].data;
        if (pair->modelled && !misfit->scattered) copy_values(&pair->gather, &traces[q], 1, pair->modelled);
    }
    if (method->estimates_wavelets && !estimate_wavelet(misfit, fit, error)) return false;
    for (int q = 0; q < quantities; q++) {
        const ws_gather_pair *pair = &fit->pairs[q];
        double share = 0;
        if (!pair->modelled) continue;
        if (!ws_process_modelled(&fit->processings[q], pair->modelled) ||
            !(method->kind == WS_OWN_MISFIT ? method->own(method->context, pair, shot, q, &share)
                                            : ws_measure(method->kind, pair, &share)))
            return false;
        fit->value += misfit->weights[q] * share;
    }
    return true;
}

/* Takes the pairs' derivatives back to the traces that the plan gave. */
static bool transpose_shot(const ws_misfit *misfit, const ws_shot_fit *fit) {
    for (int q = 0; q < misfit->problem->record_count; q++) {
        const ws_gather_pair *pair = &fit->pairs[q];
        if (pair->derivative && misfit->weights[q] != 1)
            copy_values(&pair->gather, &(ws_array){.type = WS_FLOAT64, .data = pair->derivative},
                        misfit->weights[q], pair->derivative);
        if (pair->derivative && !ws_transpose_process(&fit->processings[q], pair->derivative)) return false;
    }
    return !fit->estimation.filter || ws_transpose_estimation(&fit->estimation);
}

static bool evaluate(void *context, const ws_shot_results *results, double *value, ws_error *error) {
    const ws_misfit *misfit = context;
    const ws_misfit_method *method = &misfit->method;
    bool ok = true;
    if (method->kind == WS_L2 && !method->process.count && !method->estimates_wavelets &&
        ws_observed_is_aligned(misfit->observed)) {
        for (int q = 0; ok && q < misfit->problem->record_count; q++)
            ok = !counts(misfit, results->shot, q) || plain_least_squares(misfit, results, q, value, error);
        return ok;
    }
    ws_shot_fit fit;
    ok = ws_fit_shot(misfit, results->shot, results->traces, results->by_traces, &fit, error) &&
         transpose_shot(misfit, &fit);
    *value = fit.value;
    ws_arena_free(&fit.arena);
    return ok;
}

ws_objective ws_objective_of(const ws_misfit *misfit) {
    return (ws_objective){.evaluate = evaluate, .context = (void *)misfit};
}

/* Knuth's linear congruential generator. */
static uint64_t next_random(uint64_t state) { return state * 6364136223846793005U + 1442695040888963407U; }

/* The transpose of the linear operators: on the processed traces, or with a seed on random signs. */
static bool weigh_linearly(const ws_misfit *misfit, const ws_shot_results *results, const uint64_t *seed,
                           ws_error *error) {
    ws_shot_fit fit;
    bool ok = prepare_shot(misfit, results->shot, &fit, error);
    for (int q = 0; ok && q < misfit->problem->record_count; q++) {
        const ws_gather_layout *gather = &fit.pairs[q].gather;
        double *values = results->by_traces[q].data,
               weight = seed ? sqrt(misfit->weights[q]) : misfit->weights[q];
        if (!fit.pairs[q].modelled) continue;
        if (!seed) copy_values(gather, &results->traces[q], 1, values);
#pragma omp parallel for num_threads(gather->threads)
        for (size_t row = 0; row < gather->traces; row++) {
            double *trace = values + row * gather->samples;
            uint64_t state =
                next_random(next_random(next_random(seed ? *seed : 0) + (uint64_t)results->shot) +
                            (uint64_t)q) +
                row;
            for (size_t k = 0; seed && k < gather->samples; k++) {
                state = next_random(state);
                trace[k] = state >> 63 ? 1 : -1;
            }
            if (!seed) ws_process_linearly(&fit.processings[q], row, false, trace, 1);
            for (size_t k = 0; k < gather->samples; k++) trace[k] *= weight;
            ws_process_linearly(&fit.processings[q], row, true, trace, 1);
        }
    }
    ws_arena_free(&fit.arena);
    return ok;
}

static bool weigh_traces(void *misfit, const ws_shot_results *results, double *value, ws_error *error) {
    *value = 0;
    return weigh_linearly(misfit, results, NULL, error);
}

ws_objective ws_quadratic_part_of(const ws_misfit *misfit) {
    return (ws_objective){.evaluate = weigh_traces, .context = (void *)misfit};
}

static bool weigh_noise(void *context, const ws_shot_results *results, double *value, ws_error *error) {
    const ws_noise *noise = context;
    *value = 0;
    return weigh_linearly(noise->misfit, results, &noise->seed, error);
}

ws_objective ws_noise_objective(const ws_noise *noise) {
    return (ws_objective){.evaluate = weigh_noise, .context = (void *)noise};
}
