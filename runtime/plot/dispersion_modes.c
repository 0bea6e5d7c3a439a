/* Follows the peaks of a dispersion image from frequency to frequency. A ridge that lasts is a mode. */
#include "runtime/plot/plot.h"

enum { ROWS = WS_DISPERSION_FREQUENCIES, PEAKS = WS_DISPERSION_PEAKS, LONGEST_GAP = 3 };

/* For each peak: its ridge, which is numbered by its first peak, from 1. 0 where there is no peak. */
typedef struct {
    int of[ROWS][PEAKS];
    int lengths[ROWS * PEAKS + 1], last_rows[ROWS * PEAKS + 1], modes[ROWS * PEAKS + 1];
} ridges;

/* The ridge that has just come nearest to a peak, within half of what the spread resolves. Or 0. */
static int find_ridge(const ws_dispersion *result, const ridges *r, int row, double speed, double length) {
    double frequency = result->image_axes[0].origin + row * result->image_axes[0].spacing,
           nearest = 0.5 / length;
    int found = 0;
    for (int before = ws_max(row - 1 - LONGEST_GAP, 0); before < row; before++)
        for (int k = 0; k < PEAKS && r->of[before][k]; k++) {
            double apart = fabs(frequency / speed - frequency / result->peaks[before][k].speed);
            if (r->last_rows[r->of[before][k]] == before && apart < nearest)
                nearest = apart, found = r->of[before][k];
        }
    return found;
}

/* Gives each lasting ridge a number above those of all that are slower at any of its frequencies. */
static void number_modes(const ws_dispersion *result, ridges *r, int least_length) {
    for (int pass = 0; pass < PEAKS; pass++)
        for (int row = 0; row < ROWS; row++)
            for (int k = 0; k < PEAKS * PEAKS; k++) {
                int slow = r->of[row][k / PEAKS], fast = r->of[row][k % PEAKS];
                if (ws_min(r->lengths[slow], r->lengths[fast]) >= least_length &&
                    result->peaks[row][k / PEAKS].speed < result->peaks[row][k % PEAKS].speed)
                    r->modes[fast] = ws_min(ws_max(r->modes[fast], r->modes[slow] + 1), PEAKS - 1);
            }
}

void ws_follow_modes(ws_dispersion *result, double length, double duration) {
    ridges r = {0};
    for (int row = 0; row < ROWS; row++)
        for (int k = 0; k < PEAKS && result->peaks[row][k].speed > 0; k++) {
            int ridge = find_ridge(result, &r, row, result->peaks[row][k].speed, length);
            ridge = r.of[row][k] = ridge ? ridge : 1 + row * PEAKS + k;
            r.lengths[ridge]++;
            r.last_rows[ridge] = row;
        }
    /* A peak of noise lasts for about as many hertz as the record resolves. */
    int least_length = (int)fmin(fmax(6 / duration / result->image_axes[0].spacing, 12), ROWS / 3.0);
    number_modes(result, &r, least_length);
    for (int row = 0; row < ROWS; row++)
        for (int k = 0; k < PEAKS; k++) {
            int ridge = r.of[row][k], mode = r.lengths[ridge] >= least_length ? r.modes[ridge] : -1;
            result->peaks[row][k].mode = mode;
            result->mode_count = ws_max(result->mode_count, mode + 1);
        }
}
