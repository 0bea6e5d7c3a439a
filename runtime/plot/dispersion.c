#include "runtime/plot/plot.h"

#include <complex.h>
#include <stdlib.h>

enum { FREQUENCIES = WS_DISPERSION_FREQUENCIES, SPEEDS = 300, WAVENUMBERS = 400 };
enum { LEAST_TRACES = 4, SPECTRUM_TRACES = 16 };

/* The default band is where the spectrum has this share of its peak. */
static const double band_floor = 0.1;
/* A pick needs the traces to agree this well. */
static const double least_coherence = 0.5;
/* Near the source, body waves bias a pick: by 1% where the spread is about four wavelengths long. Longer
 * waves are picked only on request, or where the spread is too short for anything else. */
static const double safe_wavelengths = 5, least_wavelengths = 1;

typedef struct {
    const ws_array *traces;
    size_t count, samples;
    double interval, length, gap; /* of the spread, and between its receivers */
    double *offsets, *weights;
} spread;

/* The Fourier transform of every `stride`-th trace at one frequency. */
static void transform(const spread *line, double frequency, size_t stride, double complex *spectra) {
    double turn = -2 * M_PI * frequency * line->interval;
#pragma omp parallel for if (line->count * line->samples / stride > 100000)
    for (size_t trace = 0; trace < line->count; trace += stride) {
        /* Goertzel's recurrence, from the last sample. */
        double twice_cos = 2 * cos(turn), newer = 0, older = 0;
        for (size_t k = line->samples; k-- > 0;) {
            double next = ws_array_get(line->traces, trace * line->samples + k) - older + twice_cos * newer;
            older = newer;
            newer = next;
        }
        spectra[trace] = newer - older * cexp(-I * turn);
    }
}

/* The weighted mean of the spectra, once a wave of that many cycles a metre is shifted into phase. */
static double stack(const spread *line, const double complex *spectra, double wavenumber) {
    double complex sum = 0;
    for (size_t k = 0; k < line->count; k++)
        sum += line->weights[k] * spectra[k] * cexp(2 * M_PI * I * wavenumber * line->offsets[k]);
    return cabs(sum);
}

static void normalise_spectra(const spread *line, double complex *spectra) {
    for (size_t k = 0; k < line->count; k++)
        if (cabs(spectra[k]) > 0) spectra[k] /= cabs(spectra[k]);
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double offset_of(const ws_dataset *gather, size_t trace) {
    if (!gather->traces.rows || gather->axes[0].spacing != 0) return (double)trace * gather->axes[0].spacing;
    const ws_trace_row *row = &gather->traces.rows[trace];
    const double *source = row->at[WS_AT_SOURCE], *receiver = row->at[WS_AT_RECEIVER];
    return ws_trace_table_locates(&gather->traces, WS_AT_RECEIVER)
               ? hypot(receiver[0] - source[0], receiver[1] - source[1])
               : fabs(row->offset);
}

static bool measure_spread(const ws_dataset *gather, spread *line, ws_arena *arena, ws_error *error) {
    line->offsets = WS_NEW(arena, double, line->count);
    line->weights = WS_NEW(arena, double, line->count);
    double *sorted = WS_NEW(arena, double, line->count), total = 0;
    if (arena->failed) return ws_out_of_memory(error);
    for (size_t k = 0; k < line->count; k++) sorted[k] = line->offsets[k] = offset_of(gather, k);
    qsort(sorted, line->count, sizeof *sorted, ascending);
    line->length = sorted[line->count - 1] - sorted[0];
    if (!(line->length > 0 && isfinite(line->length)))
        return ws_file_error(error, gather->path,
                             "the offsets of its receivers are unknown or all equal; give their --spacing");
    size_t distinct = 0; /* a split spread has most offsets twice */
    for (size_t k = 1; k < line->count; k++) distinct += sorted[k] - sorted[k - 1] > 1e-6 * line->length;
    line->gap = line->length / (double)distinct;
    /* The taper keeps other waves' side lobes off the peak. */
    for (size_t k = 0; k < line->count; k++)
        total += line->weights[k] =
            (gather->traces.rows ? gather->traces.rows[k].weight : 1) *
            sin(M_PI * (line->offsets[k] - sorted[0] + line->gap) / (line->length + 2 * line->gap));
    for (size_t k = 0; k < line->count; k++) line->weights[k] /= total;
    return true;
}

/* Gives the strongest frequency between the limits, and the band around it. */
static double scan_spectrum(const spread *line, double from, double to, double complex *spectra,
                            double band[2]) {
    enum { BINS = 512 };
    double sizes[BINS], step = (to - from) / (BINS - 1);
    size_t stride = line->count / SPECTRUM_TRACES + 1;
    int peak = 0;
    for (int bin = 0; bin < BINS; bin++) {
        transform(line, from + bin * step, stride, spectra);
        sizes[bin] = 0;
        for (size_t k = 0; k < line->count; k += stride) sizes[bin] += line->weights[k] * cabs(spectra[k]);
        if (sizes[bin] > sizes[peak]) peak = bin;
    }
    int low = 0, high = BINS - 1;
    while (sizes[low] < band_floor * sizes[peak]) low++;
    while (sizes[high] < band_floor * sizes[peak]) high--;
    band[0] = from + fmax(low - 1, 0) * step;
    band[1] = from + fmin(high + 1, BINS - 1) * step;
    return sizes[peak] > 0 && isfinite(sizes[peak]) ? from + peak * step : 0;
}

/* Walks uphill from a wavenumber to the nearest peak. */
static double nearest_peak(const spread *line, const double complex *phases, double wavenumber) {
    double best = stack(line, phases, wavenumber), step = 0.125 / line->length;
    for (int tries = 0; tries < 200 && step * line->length > 1e-6; tries++) {
        double up = stack(line, phases, wavenumber + step), down = stack(line, phases, wavenumber - step);
        if (fmax(up, down) > best) {
            wavenumber += up > down ? step : -step;
            best = fmax(up, down);
        } else {
            step /= 2;
        }
    }
    return wavenumber;
}

static double strongest_between(const spread *line, const double complex *phases, double from, double to) {
    int steps = (int)fmin(4 * fabs(to - from) * line->length + 1, 1e5);
    double best = from, most = 0;
    for (int k = 0; k <= steps; k++) {
        double wavenumber = from + (to - from) * k / steps, size = stack(line, phases, wavenumber);
        if (size <= most) continue;
        most = size;
        best = wavenumber;
    }
    return nearest_peak(line, phases, best);
}

/* Without geometry, the source may lie at either end. The wave is then taken not to be aliased. */
static void orient_spread(spread *line, const double complex *phases) {
    if (strongest_between(line, phases, -0.5 / line->gap, 0.5 / line->gap) >= 0) return;
    for (size_t k = 0; k < line->count; k++) line->offsets[k] = -line->offsets[k];
}

static double frequency_of(const ws_dispersion *result, int row) {
    return result->image_axes[0].origin + row * result->image_axes[0].spacing;
}

/* The strongest peaks between two wavenumbers, down to a tenth of the first. */
static void find_peaks(const spread *line, const double complex *spectra, double frequency, double from,
                       double to, ws_dispersion_peak *peaks) {
    double step = fmax(0.25 / line->length, (to - from) / 4000), sizes[3] = {0};
    for (int k = -1; from + (k - 1) * step <= to; k++) {
        sizes[0] = sizes[1], sizes[1] = sizes[2], sizes[2] = stack(line, spectra, from + k * step);
        if (k < 1 || sizes[1] <= sizes[0] || sizes[1] < sizes[2] || sizes[1] < 0.05 * peaks->amplitude)
            continue;
        ws_dispersion_peak own = {frequency / nearest_peak(line, spectra, from + (k - 1) * step), sizes[1],
                                  -1};
        for (ws_dispersion_peak *place = peaks, other; place < peaks + WS_DISPERSION_PEAKS; place++)
            if (own.amplitude > place->amplitude) other = *place, *place = own, own = other;
    }
    for (int k = WS_DISPERSION_PEAKS - 1; k >= 0; k--) {
        peaks[k].amplitude /= peaks->amplitude;
        if (!(peaks[k].amplitude >= 0.1)) peaks[k] = (ws_dispersion_peak){.mode = -1};
    }
}

/* The phase-shift image hides weak modes and makes false ones, so these come from the spectra with their
 * amplitudes. With the traces made equally strong, and a smoother taper, side lobes stay near 3%. */
static bool find_modes(spread line, const double complex *spectra, const double speeds[2], ws_arena *arena,
                       ws_dispersion *result) {
    const double *taper = line.weights;
    if (!(line.weights = WS_NEW(arena, double, line.count))) return false;
    for (size_t k = 0; k < line.count; k++) {
        double size = 0;
        for (size_t row = 0; row < FREQUENCIES; row++)
            size = hypot(size, cabs(spectra[row * line.count + k]));
        line.weights[k] = size > 0 ? taper[k] * taper[k] / size : 0;
    }
#pragma omp parallel for
    for (int row = 0; row < FREQUENCIES; row++) {
        /* Where the spread aliases the slowest speeds, their aliases would pass for faster waves. */
        double frequency = frequency_of(result, row), highest = frequency / speeds[0];
        find_peaks(&line, spectra + (size_t)row * line.count, frequency,
                   fmax(fmax(frequency / speeds[1], 2 / line.length), highest - 1 / line.gap),
                   fmin(highest, 1 / line.gap), result->peaks[row]);
    }
    ws_follow_modes(result, line.length, (double)line.samples * line.interval);
    return true;
}

/* Leaves each frequency's phases in `spectra`. */
static void make_images(const spread *line, double complex *spectra, ws_dispersion *result) {
    float *fk = result->fk.data, *image = result->image.data, peak = 0;
#pragma omp parallel for reduction(max : peak)
    for (int row = 0; row < FREQUENCIES; row++) {
        double complex *at = spectra + (size_t)row * line->count;
        double frequency = frequency_of(result, row);
        for (int k = 0; k < WAVENUMBERS; k++) {
            fk[k * FREQUENCIES + row] = (float)stack(line, at, k * result->fk_axes[0].spacing);
            peak = fmaxf(peak, fk[k * FREQUENCIES + row]);
        }
        normalise_spectra(line, at);
        for (int k = 0; k < SPEEDS; k++)
            image[row * SPEEDS + k] = (float)stack(
                line, at, frequency / (result->image_axes[1].origin + k * result->image_axes[1].spacing));
    }
    for (int k = 0; k < WAVENUMBERS * FREQUENCIES && peak > 0; k++) fk[k] /= peak;
}

/* The mode whose peak at that frequency is nearest to a speed, or -1 if it has none. */
static int nearest_mode(const ws_dispersion *result, int row, double speed) {
    const ws_dispersion_peak *best = result->peaks[row];
    for (const ws_dispersion_peak *peak = best; peak < result->peaks[row] + WS_DISPERSION_PEAKS; peak++)
        if (peak->speed > 0 && fabs(peak->speed - speed) < fabs(best->speed - speed)) best = peak;
    return best->mode;
}

/* Follows the ridge both ways from the strongest frequency, so as to stay on one mode. */
static void pick(const spread *line, const double complex *phases, double strongest, double speed,
                 const double speeds[2], double wavelengths, ws_dispersion *result) {
    int start = (int)lround((strongest - frequency_of(result, 0)) / result->image_axes[0].spacing);
    int mode = nearest_mode(result, ws_min(ws_max(start, 0), FREQUENCIES - 1), speed);
    for (int direction = -1; direction <= 1; direction += 2) {
        double last = speed;
        for (int row = start + (direction > 0); row >= 0 && row < FREQUENCIES; row += direction) {
            const double complex *at = phases + (size_t)row * line->count;
            double frequency = frequency_of(result, row),
                   wavenumber = nearest_peak(line, at, frequency / last);
            double found = frequency / wavenumber, coherence = stack(line, at, wavenumber);
            if (coherence < least_coherence || wavenumber * line->length < wavelengths || found < speeds[0] ||
                found > speeds[1])
                continue;
            int own = nearest_mode(result, row, found);
            if (mode >= 0 && own >= 0 && own != mode) continue;
            last = result->speed[row] = found;
            result->coherence[row] = coherence;
        }
    }
    for (int row = 0; row < FREQUENCIES; row++) {
        if (result->speed[row] == 0) continue;
        result->frequency[result->picks] = frequency_of(result, row);
        result->speed[result->picks] = result->speed[row];
        result->coherence[result->picks++] = result->coherence[row];
    }
}

static bool allocate(const double band[2], const double speeds[2], ws_dispersion *result, ws_error *error) {
    result->image_axes[0] = result->fk_axes[1] =
        (ws_file_axis){(band[1] - band[0]) / (FREQUENCIES - 1), band[0], "frequency", "Hz"};
    result->image_axes[1] =
        (ws_file_axis){(speeds[1] - speeds[0]) / (SPEEDS - 1), speeds[0], "phase speed", "m/s"};
    result->fk_axes[0] = (ws_file_axis){band[1] / speeds[0] / (WAVENUMBERS - 1), 0, "wavenumber", "cycles/m"};
    return ws_array_create(&result->fk, 2, (size_t[]){WAVENUMBERS, FREQUENCIES}, WS_FLOAT32, error) &&
           ws_array_create(&result->image, 2, (size_t[]){FREQUENCIES, SPEEDS}, WS_FLOAT32, error);
}

static bool analyse(const ws_dataset *gather, const ws_dispersion_options *options, spread *line,
                    ws_arena *arena, ws_dispersion *result, ws_error *error) {
    double complex *spectra = WS_NEW(arena, double complex, line->count *FREQUENCIES);
    if (!spectra) return ws_out_of_memory(error);
    double nyquist = 0.5 / line->interval, band[2], speeds[2] = {options->speeds[0], options->speeds[1]};
    double from = options->frequencies[0] > 0 ? options->frequencies[0] : 2 * nyquist / (double)line->samples;
    double to = options->frequencies[1] > 0 ? options->frequencies[1] : nyquist;
    if (!(from < to && to <= nyquist))
        return ws_file_error(error, gather->path, "the frequencies must rise, and end at or below %g Hz",
                             nyquist);
    /* The second scan resolves a band that is narrow beside the Nyquist frequency. */
    double strongest = scan_spectrum(line, from, to, spectra, band);
    if (strongest > 0) strongest = scan_spectrum(line, band[0], band[1], spectra, band);
    if (!(strongest > 0)) return ws_file_error(error, gather->path, "its traces are all zero, or not finite");
    if (options->frequencies[0] > 0) band[0] = from;
    if (options->frequencies[1] > 0) band[1] = to;

    transform(line, strongest, 1, spectra);
    normalise_spectra(line, spectra);
    if (gather->axes[0].spacing != 0) orient_spread(line, spectra);
    double speed =
        strongest /
        fabs(strongest_between(line, spectra, speeds[1] > 0 ? strongest / speeds[1] : 0.5 / line->length,
                               speeds[0] > 0 ? strongest / speeds[0] : 0.9 / line->gap));
    if (speeds[0] <= 0) speeds[0] = 0.5 * fmin(speed, speeds[1] > 0 ? speeds[1] : speed);
    if (speeds[1] <= 0) speeds[1] = 2.5 * fmax(speed, speeds[0]);
    if (!(speeds[0] < speeds[1] && isfinite(speeds[1])))
        return ws_file_error(error, gather->path,
                             "no range of speeds was found or given; give one that rises");
    if (!allocate(band, speeds, result, error)) return false;
#pragma omp parallel for
    for (int row = 0; row < FREQUENCIES; row++)
        transform(line, frequency_of(result, row), 1, spectra + (size_t)row * line->count);
    if (!find_modes(*line, spectra, speeds, arena, result)) return ws_out_of_memory(error);
    make_images(line, spectra, result);
    double wavelengths =
        options->frequencies[0] > 0 ? 0 : fmin(safe_wavelengths, 0.7 * line->length * strongest / speed);
    pick(line, spectra, strongest, speed, speeds, fmax(wavelengths, least_wavelengths), result);
    return true;
}

bool ws_dispersion_analyse(const ws_dataset *gather, const ws_dispersion_options *options,
                           ws_dispersion *result, ws_error *error) {
    const ws_array *traces = &gather->values;
    *result = (ws_dispersion){0};
    if (traces->rank != 2 || traces->shape[0] < LEAST_TRACES || traces->shape[1] < 8)
        return ws_file_error(error, gather->path,
                             "it holds %s values; dispersion needs a gather of (receivers, samples), with at "
                             "least %d receivers",
                             ws_shape_name(traces->rank, traces->shape).text, LEAST_TRACES);
    if (fmin(options->frequencies[0], options->frequencies[1]) < 0 ||
        fmin(options->speeds[0], options->speeds[1]) < 0)
        return ws_input_error(error, WS_NOWHERE, "frequencies and speeds cannot be negative");
    if (!(gather->axes[1].spacing > 0))
        return ws_file_error(error, gather->path, "its sample interval is unknown; give --interval");
    spread line = {traces, traces->shape[0], traces->shape[1], .interval = gather->axes[1].spacing};
    ws_auto_arena arena = {0};
    return measure_spread(gather, &line, &arena, error) &&
           analyse(gather, options, &line, &arena, result, error);
}

void ws_dispersion_free(ws_dispersion *result) {
    ws_array_free(&result->fk);
    ws_array_free(&result->image);
}
