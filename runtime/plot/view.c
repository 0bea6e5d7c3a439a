#include "runtime/plot/plot.h"

#include <math.h>
#include <string.h>
#include <sys/mman.h>

enum {
    MOST_COLUMNS = 860,
    MOST_ROWS = 620,
    SMALL_COLUMNS = 560,
    SMALL_ROWS = 380,
    MOST_SLICE_CELLS = 330,
    MOST_CURVE_POINTS = 4000
};

static double coordinate(const ws_file_axis *axis, double index) {
    return axis->spacing != 0 ? axis->origin + index * axis->spacing : index;
}

static ws_plot_axis plot_axis_of(const ws_file_axis *axis, double first, double last) {
    return (ws_plot_axis){.from = coordinate(axis, first),
                          .to = coordinate(axis, last),
                          .whole = axis->spacing == 0,
                          .label = axis->spacing != 0 ? ws_caption_with_unit(axis->label, axis->unit)
                                   : strcmp(axis->label, "time") == 0
                                       ? ws_caption_format("sample")
                                       : ws_caption_format("%s", axis->label[0] ? axis->label : "index")};
}

/* A long curve keeps the lowest and highest value of each range, so that no peak is lost. */
static bool view_curve(const ws_array *array, const ws_file_axis *axis, ws_arena *arena,
                       ws_picture_view *view) {
    size_t count = ws_array_count(array), kept = count < MOST_CURVE_POINTS ? count : MOST_CURVE_POINTS;
    *view = (ws_picture_view){.columns = (int)kept,
                              .values = WS_NEW(arena, double, 2 * kept),
                              .across = plot_axis_of(axis, 0, (double)count - 1)};
    for (size_t k = 0; view->values && k < kept; k++) {
        size_t best = k;
        if (kept < count) {
            best = k / 2 * 2 * count / kept;
            for (size_t j = best; j < (k / 2 * 2 + 2) * count / kept; j++)
                if ((ws_array_get(array, j) > ws_array_get(array, best)) == k % 2) best = j;
        }
        view->values[k] = coordinate(axis, (double)best);
        view->values[kept + k] = ws_array_get(array, best);
    }
    return view->values;
}

/* Two indices spread over the range that cell `cell` of `cells` covers. */
static void sample_indices(size_t size, int cells, int cell, size_t *indices) {
    for (size_t k = 0; k < 2; k++) indices[k] = (4 * (size_t)cell + 2 * k + 1) * size / (4 * (size_t)cells);
}

static bool view_plane(const ws_array *array, const ws_file_axis *axes, int across, int down, size_t start,
                       const ws_view_request *request, bool slice, ws_arena *arena, ws_picture_view *view) {
    size_t width = array->shape[across], height = array->shape[down];
    size_t column_step = ws_shape_count(array->rank - 1 - across, array->shape + across + 1);
    size_t row_step = ws_shape_count(array->rank - 1 - down, array->shape + down + 1);
    *view = (ws_picture_view){.columns = (int)fmin((double)width, slice            ? MOST_SLICE_CELLS
                                                                  : request->small ? SMALL_COLUMNS
                                                                                   : MOST_COLUMNS),
                              .rows = (int)fmin((double)height, slice            ? MOST_SLICE_CELLS
                                                                : request->small ? SMALL_ROWS
                                                                                 : MOST_ROWS),
                              .across = plot_axis_of(&axes[across], -0.5, (double)width - 0.5),
                              .down = plot_axis_of(&axes[down], (double)height - 0.5, -0.5),
                              .to_scale = strcmp(axes[across].unit, axes[down].unit) == 0 &&
                                          (axes[across].spacing == 0) == (axes[down].spacing == 0) &&
                                          strcmp(axes[down].label, "time") != 0,
                              .axes = {across, down}};
    double *value = view->values = WS_NEW(arena, double, view->columns * view->rows);
    size_t rows[MOST_ROWS][2], columns[2];
    for (int row = 0; row < view->rows; row++) sample_indices(height, view->rows, row, rows[row]);
    for (int column = 0; value && column < view->columns; column++) {
        if (request->drop_pages && array->mapped_bytes && column % 16 == 0)
            madvise(array->owned, array->mapped_bytes, MADV_DONTNEED);
        sample_indices(width, view->columns, column, columns);
        for (int row = 0; row < view->rows; row++, value++)
            for (int k = 0; k < 4; k++)
                *value +=
                    ws_array_get(array, start + columns[k / 2] * column_step + rows[row][k % 2] * row_step) /
                    4;
    }
    return view->values;
}

int ws_views_of(const ws_array *array, const ws_file_axis *axes, const ws_view_request *request,
                ws_arena *arena, ws_picture_view *views) {
    static const ws_view_request whole = {0};
    if (!request) request = &whole;
    const double *through = request->through;
    int long_axes[WS_MAX_RANK] = {0}, count = 0;
    for (int k = 0; k < array->rank; k++)
        if (array->shape[k] > 1) long_axes[count++] = k;
    if (count < 2) return view_curve(array, &axes[long_axes[0]], arena, views);
    if (count == 2)
        return view_plane(array, axes, long_axes[0], long_axes[1], 0, request, false, arena, views);
    static const int slices[WS_MOST_VIEWS][3] = {{0, 2, 1}, {1, 2, 0}, {0, 1, 2}}; /* across, down, fixed */
    const int *last = long_axes + count - 3;
    for (int k = 0; k < WS_MOST_VIEWS; k++) {
        int fixed = last[slices[k][2]];
        const ws_file_axis *axis = &axes[fixed];
        double size = (double)array->shape[fixed], index = floor(size / 2);
        if (through && axis->spacing != 0)
            index = fmin(fmax(round((through[fixed] - axis->origin) / axis->spacing), 0), size - 1);
        size_t start = (size_t)index * ws_shape_count(array->rank - 1 - fixed, array->shape + fixed + 1);
        if (!view_plane(array, axes, last[slices[k][0]], last[slices[k][1]], start, request, true, arena,
                        &views[k]))
            return 0;
        views[k].place = ws_caption_format("%s = %.30s %s", axis->label[0] ? axis->label : "index",
                                           ws_caption_number(coordinate(axis, index)).text,
                                           axis->spacing != 0 ? axis->unit : "");
    }
    return WS_MOST_VIEWS;
}
