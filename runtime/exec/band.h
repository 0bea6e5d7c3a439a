/* Band matrices, in which each row's weights lie side by side: filters, resampling, padding and gathering. */
#ifndef WS_BAND_H
#define WS_BAND_H

#include "codegen/support/vector.h"
#include "runtime/exec/engine.h"

/* A zeroed one is empty. Rows may share their weights. */
typedef struct {
    WS_VECTOR(ws_band_row) rows;
    WS_VECTOR(double) weights;
} ws_band;

/* Adds a row whose sum goes after the last one's, and gives its zeroed weights; NULL if memory ran out. */
double *ws_add_band_row(ws_band *band, long long first, int length);
/* The same, with the weights of an earlier row. */
void ws_repeat_band_row(ws_band *band, int row, long long first);
/* One past the last column that any row reads. */
long long ws_band_columns(const ws_band *band);
/* Has a row for each of the columns. False if memory ran out. */
bool ws_transpose_band(const ws_band *band, int columns, ws_band *transposed);
static inline bool ws_band_ok(const ws_band *band) { return !band->rows.failed && !band->weights.failed; }
void ws_free_band(ws_band *band);

/* A product of all rows and columns, with the matrix on the device, for the caller to complete. On the host
 * it borrows the matrix. */
ws_band_product ws_upload_band(ws_device *device, const ws_band *band);
void ws_release_band(ws_device *device, ws_band_product *product);

/* At a distance from the middle of 1 at its ends, and not scaled. */
double ws_kaiser_window(double beta, double distance);

/* Lagrange weights on `count` values around `at`, none before value 0. Gives the first, and makes the count 1
 * if `at` is a whole number. */
int ws_lagrange_weights(double at, int *count, double *weights);

#endif
