/* Brings an array onto the grid's nodes: as it is if it has their shape, else by interpolation. */
#include "runtime/io/formats/formats.h"
#include "runtime/system/text/words.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* The grid's own axes, without the unused ones. */
typedef struct {
    int rank;
    size_t shape[WS_AXES];
    double spacing[WS_AXES], origin[WS_AXES];
    char letter[WS_AXES];
} nodes;

static nodes nodes_of(int dimensions, const ws_grid *grid) {
    nodes target = {0};
    for (int axis = 0; axis < WS_AXES; axis++) {
        if (!ws_axis_used(dimensions, axis)) continue;
        target.shape[target.rank] = (size_t)grid->size[axis];
        target.spacing[target.rank] = grid->spacing[axis];
        target.origin[target.rank] = grid->origin[axis];
        target.letter[target.rank++] = ws_axis_letter(dimensions, axis);
    }
    return target;
}

/* Axes of one value say nothing about the order of the others. */
static bool same_shape(const ws_array *values, int rank, const size_t *shape) {
    for (int a = 0, b = 0;; a++, b++) {
        while (a < values->rank && values->shape[a] == 1) a++;
        while (b < rank && shape[b] == 1) b++;
        if (a == values->rank || b == rank) return a == values->rank && b == rank;
        if (values->shape[a] != shape[b]) return false;
    }
}

static bool adopt_shape(const char *path, const nodes *target, bool transposed, ws_array *values,
                        ws_error *error) {
    int rank = target->rank;
    const size_t *shape = target->shape;
    size_t flat = ws_shape_count(rank, shape), columns[] = {flat / shape[rank - 1], shape[rank - 1]};
    size_t reversed[WS_AXES] = {0};
    for (int k = 0; k < rank; k++) reversed[k] = shape[rank - 1 - k];
    if (same_shape(values, rank, shape) ||
        (!transposed && (same_shape(values, 1, &flat) || same_shape(values, 2, columns)))) {
        values->rank = rank;
        memcpy(values->shape, shape, (size_t)rank * sizeof *shape);
        return true;
    }
    const char *cure = "change the grid, or give the file's spacing to have it resampled";
    if (same_shape(values, rank, reversed))
        cure = transposed ? "the axes look swapped, so leave out transpose"
                          : "the axes look swapped, so set transpose = true";
    return ws_input_error(error, WS_IN_FILE(path), "the array is %s%s, but the grid is %s (%s); %s",
                          ws_shape_name(values->rank, values->shape).text,
                          transposed ? " once transposed" : "", ws_shape_name(rank, shape).text,
                          rank == 1   ? "nx"
                          : rank == 2 ? "nx, nz"
                                      : "nx, ny, nz",
                          cure);
}

/* A node lies `share` of the way from file index `low` to the next. */
typedef struct {
    size_t low;
    double share;
} bracket;

static bool find_brackets(const char *path, const nodes *target, int k, size_t size, const ws_file_axis *axis,
                          bracket *brackets, ws_error *error) {
    if (axis->spacing == 0 || !isfinite(axis->spacing))
        return ws_input_error(error, WS_IN_FILE(path),
                              "resampling needs the file's spacing along %c; give spacing",
                              target->letter[k]);
    double last = (double)size - 1;
    for (size_t node = 0; node < target->shape[k]; node++) {
        double at = target->origin[k] + (double)node * target->spacing[k];
        double index = (at - axis->origin) / axis->spacing;
        /* Each value stands for a cell, so the grid may pass the last one by less than a spacing. */
        if (!(index > -1 + 1e-6 && index < last + 1 - 1e-6))
            return ws_input_error(
                error, WS_IN_FILE(path),
                "it covers %c = %g to %g m, but the grid runs from %g to %g m; shrink or move the "
                "grid, or check the file's spacing and origin",
                target->letter[k], axis->origin, axis->origin + last * axis->spacing, target->origin[k],
                target->origin[k] + (double)(target->shape[k] - 1) * target->spacing[k]);
        index = fmin(fmax(index, 0), last);
        if (fabs(index - round(index)) < 1e-6) index = round(index); /* a shared node keeps its exact value */
        brackets[node] = (bracket){(size_t)index, index - floor(index)};
    }
    return true;
}

static double interpolate(const ws_array *values, const bracket *const *at, int axis, size_t index) {
    if (axis == values->rank) return ws_array_get(values, index);
    index = index * values->shape[axis] + at[axis]->low;
    double low = interpolate(values, at, axis + 1, index);
    if (at[axis]->share == 0) return low;
    return low + at[axis]->share * (interpolate(values, at, axis + 1, index + 1) - low);
}

static void fill(const ws_array *values, bracket *const *brackets, ws_array *result) {
    size_t count = ws_array_count(result), length = result->shape[result->rank - 1];
#pragma omp parallel for if (count > 1 << 20)
    for (size_t row = 0; row < count / length; row++) {
        const bracket *at[WS_AXES] = {0};
        size_t rest = row;
        for (int k = result->rank - 2; k >= 0; rest /= result->shape[k--])
            at[k] = brackets[k] + rest % result->shape[k];
        for (size_t k = 0; k < length; k++) {
            at[result->rank - 1] = brackets[result->rank - 1] + k;
            ws_array_set(result, row * length + k, interpolate(values, at, 0, 0));
        }
    }
}

static bool resample(const char *path, const nodes *target, const ws_file_axis *axes, ws_array *values,
                     ws_error *error) {
    if (values->rank != target->rank)
        return ws_input_error(
            error, WS_IN_FILE(path),
            "the array is %s, but resampling it onto this grid needs %d axes; give its shape",
            ws_shape_name(values->rank, values->shape).text, target->rank);
    bracket *brackets[WS_AXES] = {0};
    bool ok = true;
    for (int k = 0; ok && k < target->rank; k++) {
        brackets[k] = calloc(target->shape[k], sizeof(bracket));
        ok = brackets[k] ? find_brackets(path, target, k, values->shape[k], &axes[k], brackets[k], error)
                         : ws_out_of_memory(error);
    }
    ws_array result;
    ok = ok && ws_array_create(&result, target->rank, target->shape, values->type, error);
    if (ok) {
        fill(values, brackets, &result);
        ws_array_free(values);
        *values = result;
    }
    for (int k = 0; k < WS_AXES; k++) free(brackets[k]);
    return ok;
}

/* Madagascar's cubes usually run z, x, y from the fastest axis. Their labels tell. */
static bool order_by_labels(ws_array *values, ws_file_axis *axes, ws_error *error) {
    if (values->rank != 3 || !ws_str_among(ws_str_of(axes[0].label), "y") ||
        !ws_str_among(ws_str_of(axes[1].label), "x"))
        return true;
    ws_file_axis y = axes[0];
    axes[0] = axes[1];
    axes[1] = y;
    return ws_array_permute(values, (const int[]){1, 0, 2}, error);
}

static bool is_raw(const char *path, const ws_read_options *options, bool *raw, ws_error *error) {
    ws_mapping file;
    ws_format format = WS_NPY;
    bool ok = ws_map(path, &file, error) && ws_format_detect(&file, options->format, &format, error);
    ws_unmap(&file);
    *raw = format == WS_RAW;
    return ok;
}

bool ws_read_onto_grid(const char *path, const ws_read_options *options, int dimensions, const ws_grid *grid,
                       ws_array *values, ws_error *error) {
    ws_read_options how = options ? *options : (ws_read_options){0};
    nodes target = nodes_of(dimensions, grid);
    bool resampling = how.resample || how.spacing[0] != 0, raw;
    *values = (ws_array){0};
    if (!is_raw(path, &how, &raw, error)) return false;
    if (raw && !how.rank && !resampling) {
        how.rank = target.rank;
        for (int k = 0; k < how.rank; k++) how.shape[k] = target.shape[how.transpose ? how.rank - 1 - k : k];
    }
    /* The options' spacing and origin are in the grid's order, so they wait until the axes are. */
    ws_read_options stored = how;
    memset(stored.spacing, 0, sizeof stored.spacing);
    stored.has_origin = false;
    ws_file_axis axes[WS_MAX_RANK];
    bool ok = ws_read_array(path, &stored, values, axes, error) && order_by_labels(values, axes, error);
    for (int k = 0; ok && k < target.rank; k++) {
        if (strcmp(axes[k].unit, "s") == 0) axes[k] = (ws_file_axis){0}; /* a time is no depth */
        if (how.spacing[k] != 0) axes[k].spacing = how.spacing[k];
        if (how.has_origin) axes[k].origin = how.origin[k];
    }
    ok = ok && (resampling || how.has_origin ? resample(path, &target, axes, values, error)
                                             : adopt_shape(path, &target, how.transpose, values, error));
    if (!ok) ws_array_free(values);
    return ok;
}
