/* The weights make the least squared error for a spectrum that falls off like a Gaussian, as a smooth
 * wavelet's does, to 2.5e-8 at the frames' Nyquist frequency. A windowed sinc that looks as far ahead needs
 * frames that are a sixth closer. */
#include "runtime/exec/interpolator.h"

#include "templates/math.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>

/* The weights are solved for at this many phases between two frames, and are smooth in the phase. */
enum { FRAMES = WS_FRAMES_READ, PHASES = 13, FREQUENCIES = 80, ROWS = 2 * FREQUENCIES + FRAMES };

/* By frame, from the latest back. */
static double weights_at[PHASES][FRAMES];

/* The spectrum of an impulse at a time in frames, times the wavelet's. The problem is ill-conditioned, so it
 * takes functions that round alike on every machine. */
static void fill_column(double time, double *column) {
    const double flat_up_to = 0.1, decay = 17.5;
    for (int k = 0; k < FREQUENCIES; k++) {
        double frequency = 0.5 * (k + 0.5) / FREQUENCIES,
               past = fmax(frequency - flat_up_to, 0) / (0.5 - flat_up_to),
               size = ws_exp(-decay * past * past) / sqrt(FREQUENCIES);
        column[2 * k] = size * ws_cos(2 * M_PI * frequency * time);
        column[2 * k + 1] = size * ws_sin(2 * M_PI * frequency * time);
    }
}

static double dot(const double *a, const double *b) {
    double sum = 0;
    for (int row = 0; row < ROWS; row++) sum += a[row] * b[row];
    return sum;
}

/* By modified Gram-Schmidt, with the phases' right-hand sides as further columns. */
static void solve_for_weights(void) {
    const double noise = 2e-8; /* keeps the weights small */
    static double columns[FRAMES + PHASES][ROWS], r[FRAMES][FRAMES + PHASES];
    for (int j = 0; j < FRAMES; j++) {
        fill_column(WS_LATER_FRAMES - j, columns[j]);
        columns[j][2 * FREQUENCIES + j] = noise;
    }
    for (int p = 0; p < PHASES; p++) fill_column(p / (PHASES - 1.0), columns[FRAMES + p]);
    for (int j = 0; j < FRAMES; j++) {
        double squared = dot(columns[j], columns[j]);
        for (int k = j + 1; k < FRAMES + PHASES; k++) {
            r[j][k] = dot(columns[j], columns[k]) / squared;
            for (int row = 0; row < ROWS; row++) columns[k][row] -= r[j][k] * columns[j][row];
        }
    }
    for (int p = 0; p < PHASES; p++)
        for (int j = FRAMES; j--;) {
            weights_at[p][j] = r[j][FRAMES + p];
            for (int k = j + 1; k < FRAMES; k++) weights_at[p][j] -= r[j][k] * weights_at[p][k];
        }
}

double *ws_interpolator(int every) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, solve_for_weights);
    double *weights = calloc((size_t)FRAMES * (size_t)every + 1, sizeof *weights);
    if (!weights) return NULL;
    weights[WS_LATER_FRAMES * every] = 1;
    for (int step = 1; step < every; step++)
        for (int p = 0; p < PHASES; p++) {
            double share = 1, at = (PHASES - 1.0) * step / every;
            for (int q = 0; q < PHASES; q++) share *= q == p ? 1 : (at - q) / (p - q);
            for (int j = 0; j < FRAMES; j++) weights[j * every + step] += share * weights_at[p][j];
        }
    return weights;
}
