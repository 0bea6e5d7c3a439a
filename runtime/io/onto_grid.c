/* Brings an array onto the grid's nodes: as it is if it has their shape, else by interpolation. */
#include "runtime/io/formats/formats.h"

ws_grid_axes ws_axes_of_grid(int dimensions, const ws_grid *grid) {
    ws_grid_axes own = {0};
    for (int axis = 0; axis < WS_AXES; axis++) {
        if (!ws_axis_used(dimensions, axis)) continue;
        own.shape[own.rank] = (size_t)grid->size[axis];
        own.axes[own.rank++] =
            (ws_file_axis){grid->spacing[axis], grid->origin[axis], {ws_axis_letter(dimensions, axis)}, "m"};
    }
    return own;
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

static bool take_grid_shape(const char *path, const ws_grid_axes *target, bool transposed, ws_array *values,
                            ws_error *error) {
    static const char *const names[] = {"nx", "nx, nz", "nx, ny, nz"};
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
    const char *remedy = "change the grid, or give the file's spacing to have it resampled";
    if (same_shape(values, rank, reversed))
        remedy = transposed ? "the axes look swapped, so leave out transpose"
                            : "the axes look swapped, so set transpose = true";
    return ws_file_error(error, path, "the array is %s%s, but the grid is %s (%s); %s",
                         ws_shape_name(values->rank, values->shape).text,
                         transposed ? " once transposed" : "", ws_shape_name(rank, shape).text,
                         names[rank - 1], remedy);
}

/* A node lies `fraction` of the way from file index `low` to the next. */
typedef struct {
    size_t low;
    double fraction;
} bracket;

static bool find_brackets(const char *path, const ws_grid_axes *target, int k, size_t size,
                          const ws_file_axis *axis, bracket *brackets, ws_error *error) {
    if (axis->spacing == 0 || !isfinite(axis->spacing))
        return ws_file_error(error, path, "resampling needs the file's spacing along %s; give spacing",
                             target->axes[k].label);
    double last = (double)size - 1;
    for (size_t node = 0; node < target->shape[k]; node++) {
        double at = target->axes[k].origin + (double)node * target->axes[k].spacing;
        double index = (at - axis->origin) / axis->spacing;
        /* Each value stands for a cell, so the grid may pass the last one by less than a spacing. */
        if (!(index > -1 + 1e-6 && index < last + 1 - 1e-6))
            return ws_file_error(
                error, path,
                "it covers %s = %g to %g m, but the grid runs from %g to %g m; shrink or move the "
                "grid, or check the file's spacing and origin",
                target->axes[k].label, axis->origin, axis->origin + last * axis->spacing,
                target->axes[k].origin,
                target->axes[k].origin + (double)(target->shape[k] - 1) * target->axes[k].spacing);
        index = fmin(fmax(index, 0), last);
        if (fabs(index - round(index)) < 1e-6) index = round(index); /* a shared node keeps its exact value */
        brackets[node] = (bracket){(size_t)index, index - floor(index)};
    }
    return true;
}

static double interpolate(const ws_array *values, const bracket *const *at, int axis, size_t index,
                          bool keeps_zeros) {
    if (axis == values->rank) return ws_array_get(values, index);
    index = index * values->shape[axis] + at[axis]->low;
    double low = interpolate(values, at, axis + 1, index, keeps_zeros);
    if (at[axis]->fraction == 0) return low;
    double high = interpolate(values, at, axis + 1, index + 1, keeps_zeros);
    if (keeps_zeros && (low == 0 || high == 0)) return at[axis]->fraction < 0.5 ? low : high;
    return low + at[axis]->fraction * (high - low);
}

static void fill(const ws_array *values, bracket *const *brackets, bool keeps_zeros, ws_array *result) {
    size_t count = ws_array_count(result), length = result->shape[values->rank - 1];
#pragma omp parallel for if (count > 1 << 20)
    for (size_t row = 0; row < count / length; row++) {
        const bracket *at[WS_AXES] = {0};
        size_t rest = row;
        for (int k = values->rank - 2; k >= 0; rest /= result->shape[k--])
            at[k] = brackets[k] + rest % result->shape[k];
        for (size_t k = 0; k < length; k++) {
            at[values->rank - 1] = brackets[values->rank - 1] + k;
            ws_array_set(result, row * length + k, interpolate(values, at, 0, 0, keeps_zeros));
        }
    }
}

static bool resample(const char *path, const ws_grid_axes *target, const ws_file_axis *axes, bool keeps_zeros,
                     ws_array *values, ws_error *error) {
    if (values->rank != target->rank)
        return ws_file_error(
            error, path, "the array is %s, but resampling it onto this grid needs %d axes; give its shape",
            ws_shape_name(values->rank, values->shape).text, target->rank);
    ws_auto_arena arena = {0};
    bracket *brackets[WS_AXES] = {0};
    for (int k = 0; k < values->rank; k++) {
        if (!(brackets[k] = WS_NEW(&arena, bracket, target->shape[k]))) return ws_out_of_memory(error);
        if (!find_brackets(path, target, k, values->shape[k], &axes[k], brackets[k], error)) return false;
    }
    ws_array result;
    if (!ws_array_create(&result, target->rank, target->shape, values->type, error)) return false;
    fill(values, brackets, keeps_zeros, &result);
    ws_array_free(values);
    *values = result;
    return true;
}

/* Values are taken node for node, which a header that states another spacing contradicts. */
static bool check_spacing(const char *path, const ws_grid_axes *target, const ws_file_axis *axes,
                          ws_error *error) {
    for (int k = 0; k < target->rank; k++) {
        double ratio = axes[k].spacing / target->axes[k].spacing;
        /* With no unit, 1 is Madagascar's default, and other spacings may be in kilometres. */
        bool excused = !axes[k].unit[0] && (axes[k].spacing == 1 || fabs(1000 * ratio - 1) < 1e-3);
        if (ratio != 0 && target->shape[k] > 1 && fabs(ratio - 1) > 1e-3 && !excused)
            return ws_file_error(error, path,
                                 "its spacing along %s is %g, but the grid's is %g m; set resample = true to "
                                 "interpolate it, or resample = false to take it node for node",
                                 target->axes[k].label, axes[k].spacing, target->axes[k].spacing);
    }
    return true;
}

/* A raw file with no stated shape must have the grid's, which its size then proves. */
static bool read_values(const char *path, ws_read_options options, const ws_grid_axes *target,
                        ws_array *values, ws_file_axis *axes, ws_error *error) {
    ws_auto_mapping file = {0};
    ws_format format;
    if (!ws_map_file(path, &file, error) || !ws_format_detect(&file, &options, &format, error)) return false;
    if ((format == WS_RAW || format == WS_UNKNOWN_FORMAT) && !options.rank && !options.resample) {
        options.rank = target->rank;
        for (int k = 0; k < target->rank; k++)
            options.shape[k] = target->shape[options.transpose ? target->rank - 1 - k : k];
    }
    return ws_read_array(path, &options, values, axes, error) && ws_order_by_labels(values, axes, error);
}

static bool check_unit(const char *path, const ws_read_options *options, ws_error *error) {
    const char *heading = options->summary->heading;
    return options->scale != 0 ||
           !ws_find_word(ws_str_of(heading), "km kms kilometres kilometers ft feet kft cm cc mm gpa mpa") ||
           ws_file_error(error, path, "its heading '%s' is not in SI units; give the factor as scale",
                         heading);
}

static bool place_on_grid(const char *path, const ws_read_options *options, const ws_grid_axes *target,
                          ws_file_axis *axes, ws_array *values, ws_error *error) {
    for (int k = 0; k < target->rank; k++) {
        if (isnan(axes[k].origin) && !options->has_origin)
            return ws_file_error(error, path,
                                 "its traces start at different depths; give them all the same delay");
        if (strcmp(axes[k].unit, "s") == 0) axes[k] = (ws_file_axis){0}; /* a time is no depth */
        if (options->resample && options->spacing[k] == 0 && axes[k].spacing != 0 && axes[k].unit[0] &&
            strcmp(axes[k].unit, "m") != 0)
            return ws_file_error(error, path, "the unit '%s' is unknown; give spacing and origin",
                                 axes[k].unit);
        if (options->spacing[k] != 0) axes[k].spacing = options->spacing[k];
        if (options->spacing_found) options->spacing_found[k] = axes[k].spacing;
        if (options->has_origin) axes[k].origin = options->origin[k];
    }
    if (options->resample) return resample(path, target, axes, options->keeps_zeros, values, error);
    bool own_axes = values->rank == target->rank && !options->node_for_node;
    return take_grid_shape(path, target, options->transpose, values, error) &&
           (!own_axes || check_spacing(path, target, axes, error));
}

bool ws_read_onto_grid(const char *path, const ws_read_options *options, int dimensions, const ws_grid *grid,
                       ws_array *values, ws_error *error) {
    ws_read_options how = options ? *options : (ws_read_options){0};
    how.resample |= how.spacing[0] != 0 || how.has_origin;
    *values = (ws_array){0};
    if (how.resample && how.node_for_node)
        return ws_file_error(error, path,
                             "spacing and origin are for resampling, but resample is false; leave one out");
    ws_grid_axes target = ws_axes_of_grid(dimensions, grid);
    ws_file_axis axes[WS_MAX_RANK];
    how.summary = &(ws_table_summary){0};
    if (read_values(path, how, &target, values, axes, error) && check_unit(path, &how, error) &&
        place_on_grid(path, &how, &target, axes, values, error))
        return true;
    ws_array_free(values);
    return false;
}
