#include "codegen/analysis/phase.h"

#include "codegen/analysis/eigenvalues.h"

#include <complex.h>
#include <math.h>
#include <stdlib.h>

static int descending(const void *a, const void *b) {
    return (*(const double *)a < *(const double *)b) - (*(const double *)a > *(const double *)b);
}

/* Angular; 0 for a branch that stands still but for rounding. */
static double frequency_of(const ws_symbol *symbol, const ws_wave *wave, bool exact) {
    double complex matrix[WS_MAX_WAVE_FIELDS * WS_MAX_WAVE_FIELDS];
    double k[WS_AXES], squares[WS_MAX_WAVE_FIELDS];
    int n = symbol->size;
    for (int axis = 0; axis < WS_AXES; axis++)
        k[axis] = wave->wavenumber * wave->direction[axis] * symbol->program->scheme.grid.spacing[axis];
    ws_wave_matrix(symbol, wave->coefficients, k, exact, matrix);
    ws_triangularise(matrix, n);
    for (int i = 0; i < n; i++) squares[i] = creal(matrix[i * n + i]);
    qsort(squares, (size_t)n, sizeof *squares, descending);
    return squares[wave->branch] > 1e-10 * fabs(squares[0]) ? sqrt(squares[wave->branch]) : 0;
}

/* Secant steps on the logarithms, in which a wave of one speed is a straight line. */
bool ws_find_wavenumber(const ws_symbol *symbol, ws_wave *wave) {
    double wanted = 2 * M_PI * wave->frequency, step = 0, before = 0;
    wave->wavenumber = 1 / symbol->program->scheme.grid.spacing[WS_FAST];
    for (int tries = 0; tries < 40; tries++) {
        double miss = log(frequency_of(symbol, wave, true) / wanted),
               slope = tries ? (miss - before) / step : 1;
        if (!isfinite(miss) || !(slope > 1e-6)) return false;
        if (fabs(miss) < 1e-9) return true;
        step = fmax(fmin(-miss / slope, 8), -8);
        before = miss;
        wave->wavenumber *= exp(step);
    }
    return false;
}

static double stepped(double frequency, double dt) { return 2 / dt * asin(fmin(frequency * dt / 2, 1)); }

ws_error_parts ws_speed_error(const ws_symbol *symbol, const ws_wave *wave, double dt) {
    double exact = 2 * M_PI * wave->frequency, discrete = frequency_of(symbol, wave, false);
    return (ws_error_parts){discrete / exact - 1, stepped(exact, dt) / exact - 1,
                            stepped(discrete, dt) / exact - 1};
}

int ws_list_directions(int dimensions, double directions[WS_MAX_DIRECTIONS][WS_AXES]) {
    int count = dimensions == 1 ? 1 : dimensions == 2 ? 12 : 13;
    for (int k = 0; k < count; k++) {
        /* In 3D, the half of the 26 neighbours that follow the centre in the order of memory. */
        int x = (14 + k) / 9 - 1, y = (14 + k) / 3 % 3 - 1, z = (14 + k) % 3 - 1;
        double length = sqrt(x * x + y * y + z * z);
        directions[k][0] = dimensions == 3 ? x / length : sin(M_PI * k / 12);
        directions[k][1] = dimensions == 3 ? y / length : 0;
        directions[k][2] = dimensions == 3 ? z / length : k == 6 ? 0 : cos(M_PI * k / 12);
    }
    return count;
}

ws_pulse ws_make_pulse(const ws_symbol *symbol, const ws_wave *centre) {
    ws_pulse pulse;
    double sum = 0;
    for (int k = 0; k < WS_PULSE_BINS; k++) {
        double ratio = 3.6 * (k + 0.5) / WS_PULSE_BINS;
        pulse.waves[k] = *centre;
        pulse.waves[k].frequency *= ratio;
        /* Spreading takes half a derivative of the wavelet in 2D, and a whole one in 3D. */
        double energy = pow(ratio, 3 + symbol->program->equations->dimensions) * exp(-2 * ratio * ratio);
        sum += pulse.weights[k] = ws_find_wavenumber(symbol, &pulse.waves[k]) ? energy : 0;
    }
    for (int k = 0; sum > 0 && k < WS_PULSE_BINS; k++) pulse.weights[k] /= sum;
    return pulse;
}

/* Past a quarter turn the phase counts as random, so that more error never looks better. */
static double squared_gap(double phase) { return fabs(phase) < M_PI / 2 ? 2 - 2 * cos(phase) : 2; }

ws_error_parts ws_pulse_misfit(const ws_symbol *symbol, const ws_pulse *pulse, double dt, double seconds) {
    ws_error_parts sum = {0};
    for (int k = 0; k < WS_PULSE_BINS; k++) {
        if (pulse->weights[k] == 0) continue;
        ws_error_parts error = ws_speed_error(symbol, &pulse->waves[k], dt);
        double phase = 2 * M_PI * pulse->waves[k].frequency * seconds;
        sum.space += pulse->weights[k] * squared_gap(phase * error.space);
        sum.time += pulse->weights[k] * squared_gap(phase * error.time);
        sum.both += pulse->weights[k] * squared_gap(phase * error.both);
    }
    return (ws_error_parts){sqrt(sum.space), sqrt(sum.time), sqrt(sum.both)};
}
