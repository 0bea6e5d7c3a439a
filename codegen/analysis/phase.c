#include "codegen/analysis/phase.h"

#include "codegen/analysis/eigenvalues.h"
#include "codegen/analysis/runge_kutta.h"

#include <complex.h>
#include <math.h>
#include <stdlib.h>

static int by_falling_frequency(const void *a, const void *b) {
    double own = cimag(*(const double complex *)a), other = cimag(*(const double complex *)b);
    return (own < other) - (own > other);
}

/* The wave's rate of change, whose imaginary part is its angular frequency; 0 for a branch that stands still
 * but for rounding. */
static double complex rate_of(const ws_symbol *symbol, const double *coefficients, const ws_wave *wave,
                              bool exact) {
    double complex matrix[WS_MAX_WAVE_FIELDS * WS_MAX_WAVE_FIELDS], rates[WS_MAX_WAVE_FIELDS];
    double k[WS_AXES], largest = 0;
    int n = symbol->size;
    for (int axis = 0; axis < WS_AXES; axis++)
        k[axis] = wave->wavenumber * wave->direction[axis] * symbol->program->scheme.grid.spacing[axis];
    (symbol->is_whole ? ws_term_matrix : ws_wave_matrix)(symbol, coefficients, k, exact, matrix);
    ws_triangularise(matrix, n);
    for (int i = 0; i < n; i++) {
        double complex value = matrix[i * n + i];
        rates[i] = symbol->is_whole ? CMPLX(creal(value), fabs(cimag(value)))
                                    : CMPLX(0, sqrt(fmax(creal(value), 0)));
        largest = fmax(largest, cimag(rates[i]));
    }
    qsort(rates, (size_t)n, sizeof *rates, by_falling_frequency);
    return cimag(rates[wave->branch]) > 1e-5 * largest ? rates[wave->branch] : 0;
}

static double frequency_of(const ws_symbol *symbol, const ws_wave *wave, bool exact) {
    return cimag(rate_of(symbol, wave->coefficients, wave, exact));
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

/* Leapfrog averages the terms within a group over the step, which scales them by the cosine of half the
 * radians a step. That angle solves sin(angle) = frequency(cos(angle)) * dt / 2. */
static double angle_with_averages(const ws_symbol *symbol, const ws_wave *wave, bool exact, double dt) {
    double *scaled = malloc((size_t)symbol->term_count * sizeof *scaled), angle = 0, before = 0,
           last_miss = 0;
    for (int tries = 0; scaled && tries < 30; tries++) {
        for (int t = 0; t < symbol->term_count; t++)
            scaled[t] = wave->at_step[t] * (symbol->terms[t].is_within_group ? cos(angle) : 1);
        double sine = cimag(rate_of(symbol, scaled, wave, exact)) * dt / 2, miss = sin(angle) - sine;
        if (fabs(miss) <= 1e-13 * sine || miss == last_miss) break;
        double next = tries ? angle - miss * (angle - before) / (miss - last_miss) : atan(sine);
        before = angle;
        last_miss = miss;
        angle = fmin(fmax(next, 0), M_PI / 2);
    }
    free(scaled);
    return angle;
}

/* Angular, as the traces show it. */
static double stepped_frequency(const ws_symbol *symbol, const ws_wave *wave, bool exact, double complex rate,
                                ws_time_step step) {
    if (wave->at_step != wave->coefficients) rate = rate_of(symbol, wave->at_step, wave, exact);
    if (symbol->program->equations->method == WS_RK4) {
        double radians = cimag(rate) * step.dt;
        return (radians + remainder(carg(ws_runge_kutta_factor(rate * step.dt)) - radians, 2 * M_PI)) /
               step.dt;
    }
    if (!symbol->is_whole && step.is_removed) return cimag(rate);
    double angle = symbol->is_whole ? angle_with_averages(symbol, wave, exact, step.dt)
                                    : asin(fmin(cimag(rate) * step.dt / 2, 1));
    return 2 / step.dt * (step.is_removed ? sin(angle) : angle);
}

ws_error_parts ws_speed_error(const ws_symbol *symbol, const ws_wave *wave, ws_time_step step) {
    double exact = 2 * M_PI * wave->frequency;
    double complex discrete = rate_of(symbol, wave->coefficients, wave, false), rate = CMPLX(0, exact);
    if (symbol->is_whole) rate = rate_of(symbol, wave->coefficients, wave, true);
    return (ws_error_parts){cimag(discrete) / exact - 1,
                            stepped_frequency(symbol, wave, true, rate, step) / exact - 1,
                            stepped_frequency(symbol, wave, false, discrete, step) / exact - 1};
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

/* Terms in dt correct a wave's speed, but not the source. It then drives a wave whose amplitude is off by
 * this share, since that goes inversely with the slope of the dispersion relation. */
static double amplitude_error(const ws_symbol *symbol, const ws_wave *wave) {
    if (wave->at_step == wave->coefficients) return 0;
    double slopes[2], power = symbol->program->equations->form == WS_FORM_DTT ? 2 : 1;
    ws_wave shorter = *wave;
    shorter.wavenumber *= 1.001;
    for (int k = 0; k < 2; k++) {
        const double *terms = k ? wave->at_step : wave->coefficients;
        slopes[k] = pow(cimag(rate_of(symbol, terms, &shorter, true)), power) -
                    pow(cimag(rate_of(symbol, terms, wave, true)), power);
    }
    return fmin(fabs(slopes[0] / slopes[1] - 1), 1);
}

ws_error_parts ws_pulse_error(const ws_symbol *symbol, const ws_pulse *pulse, ws_time_step step,
                              double seconds) {
    ws_error_parts sum = {0};
    for (int k = 0; k < WS_PULSE_BINS; k++) {
        if (pulse->weights[k] == 0) continue;
        ws_error_parts error = ws_speed_error(symbol, &pulse->waves[k], step);
        double phase = 2 * M_PI * pulse->waves[k].frequency * seconds,
               amplitude = amplitude_error(symbol, &pulse->waves[k]);
        sum.space += pulse->weights[k] * squared_gap(phase * error.space);
        sum.time += pulse->weights[k] * (squared_gap(phase * error.time) + amplitude * amplitude);
        sum.both += pulse->weights[k] * (squared_gap(phase * error.both) + amplitude * amplitude);
    }
    return (ws_error_parts){sqrt(sum.space), sqrt(sum.time), sqrt(sum.both)};
}
