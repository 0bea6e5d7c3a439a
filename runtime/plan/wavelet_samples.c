/* A wavelet's values at given times, on the host. */
#include "runtime/plan/problem.h"

#include <math.h>
#include <stdlib.h>

/* A sinc under a Blackman-Harris window: flat to 1e-5 up to 70% of the Nyquist frequency. */
enum { HALF_WIDTH = 16 };

double ws_sinc_weight(const ws_sinc *sinc, size_t sample) {
    double phase = M_PI * ((sinc->at - (double)sample) / sinc->width), c = cos(phase / HALF_WIDTH);
    double window = 0.35875 + 0.48829 * c + 0.14128 * (2 * c * c - 1) + 0.01168 * c * (4 * c * c - 3);
    return fabs(phase) < 1e-9 ? 1 : window * sin(phase) / phase;
}

ws_sinc ws_place_sinc(size_t samples, double start, double interval, double time, double step) {
    double last = (double)samples - 1, at = (time - start) / interval;
    /* Where the new samples are further apart, the kernel widens, so that nothing is aliased. */
    double width = step > interval * (1 + 1e-9) ? step / interval : 1;
    if (!(at > -1e-6 && at < last + 1e-6)) return (ws_sinc){0};
    if (width == 1 && fabs(at - round(at)) < 1e-9)
        return (ws_sinc){(size_t)round(fabs(at)), (size_t)round(fabs(at)) + 1, round(at), 1};
    return (ws_sinc){(size_t)fmax(ceil(at - HALF_WIDTH * width), 0),
                     (size_t)fmin(floor(at + HALF_WIDTH * width), last) + 1, at, width};
}

double ws_interpolate_trace(const ws_array *samples, double start, double interval, double time,
                            double step) {
    ws_sinc sinc = ws_place_sinc(ws_array_count(samples), start, interval, time, step);
    double value = 0;
    for (size_t j = sinc.first; j < sinc.end; j++)
        value += ws_array_get(samples, j) * ws_sinc_weight(&sinc, j) / sinc.width;
    return value;
}

bool ws_evaluate_wavelet(const ws_wavelet *wavelet, const double *times, size_t count, double step,
                         double *values, ws_error *error) {
    if (wavelet->formula) return wavelet->formula(wavelet->context, times, count, step, values, error);
    ws_array samples = {0};
    bool ok = wavelet->fetch(wavelet->context, &samples, error) && ws_array_move(&samples, NULL, error);
    double interval = wavelet->interval > 0 ? wavelet->interval : step;
    for (size_t k = 0; ok && k < count; k++)
        values[k] = ws_interpolate_trace(&samples, wavelet->start, interval, times[k], step);
    ws_array_free(&samples);
    return ok;
}

bool ws_sample_wavelet(const ws_wavelet *wavelet, double first, double step, size_t count, double *values,
                       ws_error *error) {
    size_t each = wavelet->differentiated ? 2 : 1;
    double *times = calloc(2 * each * count + 1, sizeof *times);
    if (!times) return ws_out_of_memory(error);
    double *found = each == 1 ? values : times + each * count;
    for (size_t k = 0; k < each * count; k++) {
        size_t sample = k / each;
        times[k] = first + (double)sample * step + (each == 1 ? 0 : k % 2 ? step / 2 : -step / 2);
    }
    bool ok = ws_evaluate_wavelet(wavelet, times, each * count, step, found, error);
    for (size_t k = 0; ok && each == 2 && k < count; k++)
        values[k] = (found[2 * k + 1] - found[2 * k]) / step;
    free(times);
    return ok;
}
