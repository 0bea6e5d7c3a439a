/* Reduces arrays to the panels that show them. */
#include "runtime/plot/plot.h"

#include <sys/mman.h>

enum { MOST_ROWS = 620, MOST_CURVE_POINTS = 4000 };

/* The most columns and rows that a panel keeps. */
static const int whole_cells[] = {860, MOST_ROWS}, small_cells[] = {560, 380}, slice_cells[] = {330, 330};

static double coordinate(const ws_file_axis *axis, double index) {
    return axis->spacing != 0 ? axis->origin + index * axis->spacing : index;
}

static ws_plot_axis plot_axis_of(const ws_file_axis *axis, double first, double last) {
    const char *counted = strcmp(axis->label, "time") == 0 ? "sample"
                          : axis->label[0]                 ? axis->label
                                                           : "index";
    return (ws_plot_axis){coordinate(axis, first), coordinate(axis, last), .whole = axis->spacing == 0,
                          .label = axis->spacing != 0 ? ws_caption_with_unit(axis->label, axis->unit)
                                                      : ws_caption_format("%s", counted)};
}

static ws_panel *add_panel(ws_figure *figure, const ws_panel_request *request, int columns, int rows) {
    ws_panel *panel = &figure->panels[figure->panel_count++];
    *panel = (ws_panel){request->title,
                        request->quantity,
                        request->low,
                        request->high,
                        columns,
                        rows,
                        .values = WS_NEW(&figure->arena, double, columns *(rows ? rows : 2))};
    return panel;
}

/* A long curve keeps the lowest and highest value of each range, so that no peak is lost. */
static void add_curve(ws_figure *figure, const ws_array *array, const ws_file_axis *axis,
                      const ws_panel_request *request) {
    size_t count = ws_array_count(array), kept = count < MOST_CURVE_POINTS ? count : MOST_CURVE_POINTS;
    ws_panel *panel = add_panel(figure, request, (int)kept, 0);
    panel->across = plot_axis_of(axis, 0, (double)count - 1);
    for (size_t k = 0; panel->values && k < kept; k++) {
        size_t best = kept < count ? k / 2 * 2 * count / kept : k;
        for (size_t j = best; kept < count && j < (k / 2 * 2 + 2) * count / kept; j++)
            if ((ws_array_get(array, j) > ws_array_get(array, best)) == k % 2) best = j;
        panel->values[k] = coordinate(axis, (double)best);
        panel->values[kept + k] = ws_array_get(array, best);
    }
}

/* Two indices spread over the range that cell `cell` of `cells` covers. */
static void sample_indices(size_t size, int cells, int cell, size_t *indices) {
    for (size_t k = 0; k < 2; k++) indices[k] = (4 * (size_t)cell + 2 * k + 1) * size / (4 * (size_t)cells);
}

static size_t stride_of(const ws_array *array, int axis) {
    return ws_shape_count(array->rank - 1 - axis, array->shape + axis + 1);
}

static void add_plane(ws_figure *figure, const ws_array *array, const ws_file_axis *axes, int across,
                      int down, size_t start, const int most[2], const ws_panel_request *request) {
    size_t width = array->shape[across], height = array->shape[down], rows[MOST_ROWS][2] = {{0}}, columns[2];
    size_t column_step = stride_of(array, across), row_step = stride_of(array, down);
    ws_panel *panel =
        add_panel(figure, request, (int)fmin((double)width, most[0]), (int)fmin((double)height, most[1]));
    double ends[] = {(double)height - 0.5, -0.5}, *value = panel->values;
    panel->across = plot_axis_of(&axes[across], -0.5, (double)width - 0.5);
    panel->down = plot_axis_of(&axes[down], ends[request->upward], ends[!request->upward]);
    panel->to_scale = strcmp(axes[across].unit, axes[down].unit) == 0 &&
                      (axes[across].spacing == 0) == (axes[down].spacing == 0) &&
                      strcmp(axes[down].label, "time") != 0;
    panel->axes[0] = across;
    panel->axes[1] = down;
    for (int row = 0; row < panel->rows; row++)
        sample_indices(height, panel->rows, request->upward ? panel->rows - 1 - row : row, rows[row]);
    for (int column = 0; value && column < panel->columns; column++) {
        if (request->drop_pages && array->mapped_bytes && column % 16 == 0)
            madvise(array->owned, array->mapped_bytes, MADV_DONTNEED);
        sample_indices(width, panel->columns, column, columns);
        /* A panel that keeps every column needs each only once. */
        int taken = columns[0] == columns[1] ? 2 : 4;
        for (int row = 0; row < panel->rows; row++, value++) {
            double sum = 0;
            for (int k = 0; k < taken; k++)
                sum +=
                    ws_array_get(array, start + columns[k / 2] * column_step + rows[row][k % 2] * row_step) *
                    (taken == 2 ? 0.5 : 0.25);
            *value = sum;
        }
    }
}

void ws_add_panels(ws_figure *figure, const ws_array *array, const ws_file_axis *axes,
                   ws_panel_request request) {
    int long_axes[WS_MAX_RANK] = {0}, count = 0;
    for (int k = 0; k < array->rank; k++)
        if (array->shape[k] > 1) long_axes[count++] = k;
    if (count < 2) add_curve(figure, array, &axes[long_axes[0]], &request);
    if (count == 2)
        add_plane(figure, array, axes, long_axes[0], long_axes[1], 0,
                  request.small ? small_cells : whole_cells, &request);
    if (count < 3) return;
    static const int slices[3][3] = {{0, 2, 1}, {1, 2, 0}, {0, 1, 2}}; /* across, down, fixed */
    const int *last = long_axes + count - 3;
    ws_caption title = request.title;
    for (int k = 0; k < 3; k++) {
        int fixed = last[slices[k][2]];
        const ws_file_axis *axis = &axes[fixed];
        double size = (double)array->shape[fixed], index = floor(size / 2);
        if (request.through && axis->spacing != 0)
            index = fmin(fmax(round((request.through[fixed] - axis->origin) / axis->spacing), 0), size - 1);
        request.title = ws_caption_format(
            "%s%s%s = %s %s", title.text, *title.text ? ", " : "", axis->label[0] ? axis->label : "index",
            ws_caption_number(coordinate(axis, index)).text, axis->spacing != 0 ? axis->unit : "");
        add_plane(figure, array, axes, last[slices[k][0]], last[slices[k][1]],
                  (size_t)index * stride_of(array, fixed), slice_cells, &request);
    }
    figure->columns = 3;
    if (request.low == request.high) ws_share_limits(figure, figure->panel_count - 3);
}
