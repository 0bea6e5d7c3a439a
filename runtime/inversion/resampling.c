#include "runtime/inversion/resampling.h"

#include "runtime/plan/problem.h"

#include <math.h>

bool ws_make_resampling(ws_time_axis recorded, double sample, size_t samples, ws_band *band, double *window) {
    double shift = recorded.start / recorded.interval;
    bool picks = recorded.interval == sample && fabs(shift - round(shift)) < 1e-6;
    ws_free_band(band);
    for (size_t k = 0; k < samples; k++) {
        ws_sinc sinc = picks ? ws_place_sinc(recorded.samples, round(shift), 1, (double)k, 1)
                             : ws_place_sinc(recorded.samples, recorded.start, recorded.interval,
                                             (double)k * sample, sample);
        double *weights = ws_add_band_row(band, (long long)sinc.first, (int)(sinc.end - sinc.first));
        if (!weights) return false;
        for (size_t j = sinc.first; j < sinc.end; j++)
            weights[j - sinc.first] = ws_sinc_weight(&sinc, j) / sinc.width;
        window[k] = sinc.end > sinc.first;
        if (picks || window[k] == 0) continue;
        double inside = fmin(sinc.at, (double)recorded.samples - 1 - sinc.at) / sinc.width;
        window[k] = 0.5 - 0.5 * cos(M_PI * fmin(fmax((inside - 2) / 8, 0), 1));
    }
    return true;
}

void ws_resample_trace(const ws_band *band, const double *recorded, double *trace) {
    for (const ws_band_row *row = band->rows.items; row < band->rows.items + band->rows.count; row++) {
        double sum = 0;
        for (int j = 0; j < row->length; j++)
            sum += band->weights.items[row->at + j] * recorded[row->first + j];
        *trace++ = sum;
    }
}
