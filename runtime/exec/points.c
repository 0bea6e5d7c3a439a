/* In the adjoint, receivers inject and sources gather, through the transposed matrices. */
#include "runtime/exec/engine.h"

/* The matrix has that many columns. With 0, the transpose has no rows. */
static void transpose_points(const ws_descriptor *descriptor, const ws_points *points, int columns,
                             ws_arena *arena, ws_points *transposed) {
    const ws_sparse *matrix = &points->matrix;
    int entries = columns ? ws_entry_count(matrix) : 0;
    ws_quad *quads = WS_NEW(arena, ws_quad, points->count);
    int *starts = WS_NEW(arena, int, columns + 2), *rows = WS_NEW(arena, int, entries);
    ws_array from = {.type = descriptor->type, .data = (void *)matrix->weights}, to = from;
    to.data = ws_arena_alloc(arena, (size_t)entries, ws_value_size(descriptor));
    if (arena->failed) return;
    for (int q = 0; q < points->count; q++) {
        quads[q] = points->quads[q];
        quads[q].set = descriptor->adjoint_sets[quads[q].set];
    }
    for (int k = 0; k < entries; k++) starts[matrix->columns[k] + 2]++;
    for (int column = 0; column < columns; column++) starts[column + 2] += starts[column + 1];
    for (int row = 0; entries && row < matrix->rows; row++)
        for (int k = matrix->starts[row]; k < matrix->starts[row + 1]; k++) {
            int at = starts[matrix->columns[k] + 1]++;
            rows[at] = row;
            ws_array_set(&to, (size_t)at, ws_array_get(&from, (size_t)k));
        }
    *transposed = (ws_points){quads, points->count, {columns, starts, rows, to.data}};
}

void ws_transpose_shot(const ws_descriptor *descriptor, const ws_shot_points *shot, const ws_points *known,
                       bool by_signals, ws_arena *arena, ws_shot_points *transposed) {
    transposed->signal_count = shot->receivers.matrix.rows;
    if (known)
        transposed->sources = *known;
    else
        transpose_points(descriptor, &shot->receivers, WS_QUAD * shot->receivers.count, arena,
                         &transposed->sources);
    transpose_points(descriptor, &shot->sources, by_signals ? shot->signal_count : 0, arena,
                     &transposed->receivers);
}
