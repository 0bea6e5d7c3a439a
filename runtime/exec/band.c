#include "runtime/exec/band.h"

#include <math.h>
#include <string.h>

double *ws_add_band_row(ws_band *band, long long first, int length) {
    if (!WS_RESERVE(&band->weights, (size_t)length + 1) || !WS_RESERVE(&band->rows, 1)) return NULL;
    band->rows.items[band->rows.count] = (ws_band_row){first, band->rows.count, length, band->weights.count};
    band->rows.count++;
    band->weights.count += length;
    return memset(band->weights.items + band->weights.count - length, 0, (size_t)length * sizeof(double));
}

void ws_repeat_band_row(ws_band *band, int row, long long first) {
    if (!ws_band_ok(band)) return;
    ws_band_row copy = {first, band->rows.count, band->rows.items[row].length, band->rows.items[row].at};
    WS_APPEND(&band->rows, copy);
}

long long ws_band_columns(const ws_band *band) {
    long long columns = 0;
    for (int r = 0; r < band->rows.count; r++) {
        const ws_band_row *row = &band->rows.items[r];
        if (row->first + row->length > columns) columns = row->first + row->length;
    }
    return columns;
}

bool ws_transpose_band(const ws_band *band, int columns, ws_band *transposed) {
    ws_span *readers = calloc((size_t)columns + 1, sizeof *readers);
    *transposed = (ws_band){.rows.failed = !readers};
    for (int r = 0; readers && r < band->rows.count; r++)
        for (int k = 0; k < band->rows.items[r].length; k++) {
            ws_span *span = &readers[band->rows.items[r].first + k];
            if (!span->count) span->first = r;
            span->count = r + 1 - span->first;
        }
    for (int column = 0; readers && column < columns; column++)
        ws_add_band_row(transposed, readers[column].first, readers[column].count);
    for (int r = 0; ws_band_ok(transposed) && r < band->rows.count; r++)
        for (int k = 0; k < band->rows.items[r].length; k++) {
            const ws_band_row *row = &band->rows.items[r], *to = &transposed->rows.items[row->first + k];
            transposed->weights.items[to->at + r - to->first] = band->weights.items[row->at + k];
        }
    free(readers);
    return ws_band_ok(transposed);
}

void ws_free_band(ws_band *band) {
    free(band->rows.items);
    free(band->weights.items);
    *band = (ws_band){0};
}

ws_band_product ws_upload_band(ws_device *device, const ws_band *band) {
    ws_band_product product = {band->rows.items, band->weights.items,           .end_column = LLONG_MAX,
                               .outer = 1,       .row_count = band->rows.count, .lanes = 1};
    if (ws_is_host(device) || !band->rows.count) return product;
    product.rows = ws_upload_new(device, product.rows, (size_t)band->rows.count * sizeof *product.rows);
    product.weights =
        ws_upload_new(device, product.weights, (size_t)band->weights.count * sizeof *product.weights);
    return product;
}

void ws_release_band(ws_device *device, ws_band_product *product) {
    if (!ws_is_host(device) && product->row_count) {
        ws_release(device, (void *)product->rows);
        ws_release(device, (void *)product->weights);
    }
    *product = (ws_band_product){0};
}

int ws_lagrange_weights(double at, int *count, double *weights) {
    if (fabs(at - round(at)) < 1e-7) {
        *count = 1;
        weights[0] = 1;
        return (int)round(at);
    }
    int first = ws_max((int)floor(at) - *count / 2 + 1, 0);
    for (int k = 0; k < *count; k++) {
        weights[k] = 1;
        for (int j = 0; j < *count; j++)
            if (j != k) weights[k] *= (at - first - j) / (k - j);
    }
    return first;
}

double ws_kaiser_window(double beta, double distance) {
    double x = beta * sqrt(fmax(1 - distance * distance, 0)), sum = 1, term = 1;
    for (int k = 1; term > 1e-17 * sum; k++) sum += term *= x * x / (4.0 * k * k);
    return sum;
}
