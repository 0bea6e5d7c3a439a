/* Source wavelets: pulses, traces and functions of time. */
#include "dsl/builder/internal.h"

#include <math.h>

enum { RICKER, GAUSSIAN, GAUSSIAN_DERIVATIVE };
static const char *const pulse_names[] = {"ricker", "gaussian", "gaussian_derivative", NULL};

typedef struct {
    int shape;
    double frequency, delay;
} pulse;

static bool evaluate_pulse(void *context, const double *times, size_t count, double step, double *values,
                           ws_error *error) {
    const pulse *own = context;
    (void)step, (void)error;
    for (size_t k = 0; k < count; k++) {
        double s = M_PI * own->frequency * (times[k] - own->delay), bell = exp(-s * s);
        double factor = own->shape == RICKER     ? 1 - 2 * s * s
                        : own->shape == GAUSSIAN ? 1
                                                 : -sqrt(2 * exp(1)) * s;
        values[k] = isfinite(factor) ? factor * bell : 0;
    }
    return true;
}

static ws_wavelet read_pulse(ws_given given, int shape, ws_tree *owner) {
    ws_as_table(given, WS_NAMES(pulse_names[shape], "delay"), "key");
    double frequency = ws_as_positive(ws_at(given, pulse_names[shape]));
    double delay = ws_read_or(ws_as_number, ws_at(given, "delay"), 1.5 / frequency);
    pulse *own = WS_NEW_FOR(given, owner, pulse, 1);
    if (own) *own = (pulse){shape, frequency, delay};
    return (ws_wavelet){.formula = evaluate_pulse, .context = own, .frequency = frequency};
}

static bool evaluate_function(void *context, const double *times, size_t count, double step, double *values,
                              ws_error *error) {
    const ws_function *function = context;
    ws_evaluation at = {
        .points = times, .rank = 1, .count = count, .values = values, .in_time = true, .allows_random = true};
    (void)step;
    if (!function->evaluate(function, &at, error)) return false;
    size_t k = 0;
    while (k < at.done && isfinite(values[k])) k++;
    if (k == count) return true;
    return ws_input_error(error, function->place,
                          "%s returns %s at t = %s s; it must return a finite number at every time",
                          function->name,
                          k == at.done       ? at.not_a_number
                          : isnan(values[k]) ? "NaN"
                                             : "an infinity",
                          ws_number(times[k], true).text);
}

static bool lend_samples(void *context, ws_array *samples, ws_error *error) {
    (void)error;
    *samples = ws_array_borrow(context);
    return true;
}

static ws_trace read_samples(ws_given given, ws_tree *owner) {
    ws_as_table(given, WS_NAMES("sampled", "interval", "start"), "key");
    ws_given samples = ws_at(given, "sampled");
    size_t count = ws_as_list(samples, "a list of numbers or a file name");
    if (count == 0) ws_reject(samples, "is empty");
    ws_as_positive(ws_need(given, "interval"));
    double *values = WS_NEW_FOR(given, owner, double, count);
    for (size_t k = 0; ws_is_ok(given) && k < count; k++) values[k] = ws_as_number(ws_item(samples, k));
    return (ws_trace){.samples = {.rank = 1, .shape = {count}, .type = WS_FLOAT64, .data = values}};
}

static ws_wavelet read_trace(ws_given given, ws_tree *owner) {
    ws_trace trace = {0};
    ws_read_options options;
    const char *path = NULL;
    if (ws_has(ws_at(given, "sampled")))
        trace = read_samples(given, owner);
    else
        path = ws_read_file_options(given, WS_NAMES("interval", "start"), owner, &options);
    options.summary = &(ws_table_summary){0};
    if (path) {
        bool ok = ws_read_trace(path, &options, &trace, given.error) &&
                  ws_array_detach(&trace.samples, given.error);
        ws_end_reading(given, path, ok, options.summary, owner);
    }
    ws_array *samples = ws_own_array(owner, trace.samples);
    if (!samples) (void)ws_out_of_memory(given.error);
    trace.interval = ws_read_or(ws_as_positive, ws_at(given, "interval"), trace.interval);
    trace.start = ws_read_or(ws_as_number, ws_at(given, "start"), trace.start);
    if (path && trace.interval == 0)
        ws_reject(given,
                  "needs the time between samples, which %s does not give; write sampled(\"%s\", seconds)",
                  path, path);
    return (ws_wavelet){
        .fetch = lend_samples, .context = samples, .start = trace.start, .interval = trace.interval};
}

ws_pass_band ws_read_filter(ws_given given) {
    if (!ws_has_keys(given) || given.value->count != 1)
        ws_expected(given, "band_pass(low, high), low_pass(f) or high_pass(f)");
    ws_as_table(given, WS_NAMES(WS_FILTER_KEYS), "filter");
    double ends[] = {ws_as_positive(ws_at(given, "high_pass")), ws_as_positive(ws_at(given, "low_pass"))};
    ws_given both = ws_at(given, "band_pass");
    if (ws_as_pair(both, "two frequencies in Hz", ends) && !(0 < ends[0] && ends[0] < ends[1]))
        ws_reject(both, "needs two frequencies above 0, the lower first");
    return (ws_pass_band){ends[0], ends[1]};
}

/* Keeps what is over 1e-4 of the peak, and tapers the next `taper` samples, since a wavelet that starts early
 * makes the stepping do so. Gives the first sample that is left. */
static size_t trim(ws_array *samples, size_t taper) {
    double *values = samples->data, peak = 0;
    size_t count = samples->shape[0], first = 0, last = count - 1;
    for (size_t k = 0; k < count; k++) peak = fmax(peak, fabs(values[k]));
    while (fabs(values[first]) < 1e-4 * peak) first++;
    while (fabs(values[last]) < 1e-4 * peak) last--;
    size_t start = first > taper ? first - taper : 0, end = last + taper < count ? last + taper + 1 : count;
    for (size_t k = start; k < end; k++)
        values[k] *= pow(cos(M_PI / 2 *
                             (double)(k < first  ? first - k
                                      : k > last ? k - last
                                                 : 0) /
                             (double)taper),
                         2);
    samples->data = values + start;
    samples->shape[0] = end - start;
    return start;
}

static ws_wavelet read_filtered(ws_given given, ws_tree *owner) {
    ws_as_table(given, WS_NAMES("filtered", "filter"), "key");
    ws_wavelet own = ws_read_wavelet(ws_at(given, "filtered"), owner);
    ws_pass_band band = ws_read_filter(ws_need(given, "filter"));
    if (own.formula == evaluate_function)
        ws_reject(given,
                  "needs a wavelet with known ends, and a function has none; give sampled(values, interval)");
    if (!ws_is_ok(given) || !own.context) return (ws_wavelet){0};
    double highest = fmax(band.low, band.high), lowest = band.low > 0 ? band.low : band.high,
           interval = own.fetch ? own.interval : 1 / (40 * fmax(own.frequency, highest)),
           start = own.fetch ? own.start : ((const pulse *)own.context)->delay - 2 / own.frequency,
           length = own.fetch ? (double)ws_array_count(own.context) : 4 / own.frequency / interval,
           padding = ceil(8 / lowest / interval); /* in which the filter's response dies away */
    if (highest >= 0.5 / interval)
        ws_reject(given, "has a corner at %g Hz, but its samples end at %g Hz", highest, 0.5 / interval);
    if (length + 2 * padding > 1e7)
        ws_reject(given, "has a corner at %g Hz, which is too far from the wavelet's band", lowest);
    size_t count = ws_is_ok(given) ? (size_t)(length + 2 * padding) : 0;
    double *values = WS_NEW_FOR(given, owner, double, count);
    ws_array *samples = WS_NEW_FOR(given, owner, ws_array, 1);
    start -= padding * interval;
    if (!ws_is_ok(given) || !ws_sample_wavelet(&own, start, interval, count, values, given.error))
        return (ws_wavelet){0};
    ws_butterworth filter = ws_design_butterworth(band, interval);
    ws_filter_traces(&filter, values, 1, count);
    *samples = (ws_array){1, {count}, WS_FLOAT64, .data = values};
    start += (double)trim(samples, (size_t)padding / 16 + 1) * interval;
    return (ws_wavelet){.fetch = lend_samples, .context = samples, .start = start, .interval = interval};
}

ws_wavelet ws_read_wavelet(ws_given given, ws_tree *owner) {
    if (given.kind == WS_VALUE_WAVELET) return *given.value->wavelet;
    if (given.kind == WS_VALUE_FUNCTION) {
        ws_function *function = given.value->function;
        if (!function->name) {
            function->name = ws_arena_format(&given.value->tree->arena, "%s", given.name);
            function->place = given.value->place;
        }
        return (ws_wavelet){.formula = evaluate_function, .context = function};
    }
    for (int shape = 0; pulse_names[shape]; shape++)
        if (ws_has(ws_at(given, pulse_names[shape]))) return read_pulse(given, shape, owner);
    if (ws_has(ws_at(given, "filtered"))) return read_filtered(given, owner);
    if (ws_names_file(given)) return read_trace(given, owner);
    ws_expected(given, "ricker(f0), gaussian(f0), a function of time, a file, or sampled(values, interval)");
    return (ws_wavelet){0};
}

uint64_t ws_hash_wavelet(uint64_t hash, const ws_wavelet *wavelet) {
    double facts[5];
    memcpy(facts, (double[]){wavelet->start, wavelet->interval, wavelet->frequency, 0, 0}, sizeof facts);
    const pulse *own = wavelet->context;
    const ws_array *samples = wavelet->context;
    if (wavelet->formula == evaluate_pulse) facts[3] = own->shape, facts[4] = own->delay;
    if (wavelet->fetch) facts[3] = ws_checksum(samples->data, ws_array_bytes(samples));
    return ws_hash(hash, facts, sizeof facts);
}
