/* The files that the plain source reads, from what the plan would give its executor. */
#include "runtime/workbench/emit/plain.h"

/* The plan's own program numbers its arrays otherwise, but names them alike. -1 if it has no such one. */
static int planned_variable(const ws_plain_emission *e, int variable) {
    const ws_program *planned = e->compilation->program;
    int v = planned->variable_count - 1;
    while (v >= 0 && strcmp(planned->variables[v].name, e->program->variables[variable].name) != 0) v--;
    return v;
}

static int set_of(const ws_plain_emission *e, int variable, bool of_sources) {
    int v = planned_variable(e, variable);
    if (v < 0) return -1;
    return of_sources ? e->compilation->layout.storage[v].inject_set
                      : e->compilation->layout.storage[v].sample_set;
}

static double weight_of(const ws_plain_emission *e, const ws_points *points, int entry) {
    return ws_array_get(&(ws_array){.type = e->program->scheme.type, .data = (void *)points->matrix.weights},
                        (size_t)entry);
}

typedef struct {
    ws_shot_points points;
    int *wavelet_of, wavelets; /* for each signal, its row among those that drive anything, or -1 */
} shot_points;

static bool find_points(const ws_plain_emission *e, int number, shot_points *shot, ws_arena *arena,
                        ws_error *error) {
    const ws_points *sources = &shot->points.sources;
    *shot = (shot_points){0};
    if (!e->setup.inputs.find_points(e->setup.inputs.context, number, -1, &shot->points, arena, error))
        return false;
    if (!(shot->wavelet_of = WS_NEW(arena, int, shot->points.signal_count))) return ws_out_of_memory(error);
    for (int k = 0; k < ws_entry_count(&sources->matrix); k++)
        shot->wavelet_of[sources->matrix.columns[k]] |= weight_of(e, sources, k) != 0;
    for (int k = 0; k < shot->points.signal_count; k++)
        shot->wavelet_of[k] = shot->wavelet_of[k] ? shot->wavelets++ : -1;
    return true;
}

static const ws_band *band_of(const ws_plain_emission *e, int filter) {
    return filter == WS_TO_WHOLE_STEPS ? &e->setup.job->to_whole_steps
           : filter == WS_TO_SAMPLES   ? &e->setup.job->to_samples
                                       : &e->snapshot_filters[filter == WS_HALF_STEPS_TO_SNAPSHOTS];
}

static bool measure_filters(ws_plain_emission *e) {
    for (int half = 0; half < 2; half++)
        for (int time = 0; time < e->run.snapshots; time++) {
            ws_interpolation i = ws_snapshot_interpolation(e->setup.job, time, half);
            double *weights = ws_add_band_row(&e->snapshot_filters[half], i.first, i.count);
            if (!weights) return false;
            memcpy(weights, i.weights, (size_t)i.count * sizeof *weights);
        }
    for (int filter = 0; filter < WS_PLAIN_FILTERS; filter++)
        for (int row = 0; row < band_of(e, filter)->rows.count; row++)
            e->run.filter_widths[filter] =
                ws_max(e->run.filter_widths[filter], band_of(e, filter)->rows.items[row].length);
    return true;
}

bool ws_measure_plain_data(ws_plain_emission *e, ws_error *error) {
    e->setup = ws_setup_of(e->plan);
    for (int number = 0; number < e->run.shots; number++) {
        ws_auto_arena arena = {0};
        shot_points shot;
        if (!find_points(e, number, &shot, &arena, error)) return false;
        const ws_points *sources = &shot.points.sources;
        e->run.wavelets = ws_max(e->run.wavelets, shot.wavelets);
        for (int v = 0; v < e->program->variable_count; v++) {
            int set = e->program->variables[v].injected && !e->program->variables[v].adjoint
                          ? set_of(e, v, true)
                          : -1;
            for (int row = 0; set >= 0 && row < sources->matrix.rows; row++)
                for (int k = sources->matrix.starts[row]; k < sources->matrix.starts[row + 1]; k++)
                    e->run.is_driven[v] |=
                        sources->quads[row / WS_QUAD].set == set && weight_of(e, sources, k) != 0;
        }
    }
    return measure_filters(e) || ws_out_of_memory(error);
}

/* Adds a file of zeros in the run's precision, for the caller to fill. */
static bool add_array(ws_plain_emission *e, const char *path, ws_array *values, ws_error *error) {
    values->type = e->program->scheme.type;
    if (!(values->data = ws_arena_alloc(&e->files.arena, ws_array_bytes(values), 1)))
        return ws_out_of_memory(error);
    ws_file_set_add_array(&e->files, path, values);
    return true;
}

static void fill_filter(const ws_band *band, ws_array *values) {
    long long width = (long long)values->shape[1] - 1, last = ws_band_columns(band) - width;
    for (int r = 0; r < band->rows.count; r++) {
        const ws_band_row *row = &band->rows.items[r];
        long long first = row->first < last ? row->first : last;
        size_t start = (size_t)r * values->shape[1];
        ws_array_set(values, start, (double)first);
        for (int k = 0; k < row->length; k++)
            ws_array_set(values, start + (size_t)(1 + row->first - first + k),
                         band->weights.items[row->at + k]);
    }
}

static void fill_profile(const ws_plain_emission *e, const ws_plain_data *data, ws_array *values) {
    const ws_profile *profile = &e->program->profiles[data->index];
    const ws_program *planned = e->compilation->program;
    const ws_extent *extent = &e->program->extents[profile->axis];
    int own = planned->profile_count - 1;
    while (own > 0 && strcmp(planned->profiles[own].name, profile->name) != 0) own--;
    for (int cell = 0; cell < extent->size; cell++)
        ws_array_set(values, (size_t)cell,
                     ws_segment_of(extent, cell) == WS_MIDDLE ? data->middle
                     : profile->kind == WS_PROFILE_GIVEN      ? profile->values[ws_edge_row(extent, cell)]
                                                              : ws_layer_profile_at(e->plan, own, cell));
}

static bool fill_material(const ws_input *input, ws_array *values, ws_error *error) {
    ws_auto_array given = {0};
    if (input->fetch && !ws_fetch_on_host(input, 0, 0, &given, error)) return false;
    for (size_t k = 0, count = ws_array_count(values); k < count; k++)
        ws_array_set(values, k, input->fetch ? ws_array_get(&given, k) : input->constant);
    return true;
}

static ws_array shape_of(const ws_plain_emission *e, const ws_plain_data *data) {
    const ws_descriptor *descriptor = &e->compilation->descriptor;
    switch (data->kind) {
    case WS_DATA_TABLE: return (ws_array){2, .shape = {(size_t)data->rows, (size_t)data->columns}};
    case WS_DATA_PROFILE:
        return (ws_array){
            1, .shape = {(size_t)e->program->extents[e->program->profiles[data->index].axis].size}};
    case WS_DATA_FILTER:
        return (ws_array){
            2, .shape = {(size_t)(data->index == WS_TO_WHOLE_STEPS ? e->run.steps
                                                                   : band_of(e, data->index)->rows.count),
                         (size_t)e->run.filter_widths[data->index] + 1}};
    case WS_DATA_OBSERVED: return e->outputs.list[data->index].shape;
    default: return ws_grid_shape(descriptor->dimensions, descriptor->grid_size, descriptor->type);
    }
}

static bool add_shared_file(ws_plain_emission *e, const ws_plain_data *data, ws_error *error) {
    const ws_descriptor *descriptor = &e->compilation->descriptor;
    ws_array values = shape_of(e, data);
    if (!add_array(e, ws_arena_format(&e->files.arena, "data/%s", data->name), &values, error)) return false;
    for (size_t k = 0; data->values && k < ws_array_count(&values); k++)
        ws_array_set(&values, k, data->values[k]);
    if (data->kind == WS_DATA_PROFILE) fill_profile(e, data, &values);
    if (data->kind == WS_DATA_FILTER) fill_filter(band_of(e, data->index), &values);
    if (data->kind == WS_DATA_INITIAL)
        ws_read_cells(
            e->setup.engine, &values,
            ws_field_view(&e->field, 0, planned_variable(e, data->index), 0, descriptor->grid_start),
            descriptor->grid_size);
    return data->kind != WS_DATA_MATERIAL ||
           fill_material(&e->compilation->problem->model[data->index], &values, error);
}

/* A line for each weight that is not 0. */
static void write_taps(const ws_plain_emission *e, const shot_points *shot, const ws_plain_data *data,
                       ws_text *out) {
    bool of_sources = data->kind == WS_DATA_SOURCES;
    const ws_points *points = of_sources ? &shot->points.sources : &shot->points.receivers;
    int set = set_of(e, data->index, of_sources), dimensions = e->program->equations->dimensions, count = 0;
    int rows = of_sources ? points->matrix.rows : shot->points.receiver_count,
        first = of_sources ? 0 : data->channel * rows;
    ws_auto_text lines = {0};
    for (int row = first; row < first + rows; row++)
        for (int k = points->matrix.starts[row]; k < points->matrix.starts[row + 1]; k++) {
            int column = points->matrix.columns[k], place = of_sources ? row : column;
            ws_quad tap = points->quads[place / WS_QUAD];
            tap.cell[WS_FAST] += place % WS_QUAD;
            if (tap.set != set || weight_of(e, points, k) == 0 ||
                tap.cell[WS_FAST] >= e->program->extents[WS_FAST].size)
                continue;
            for (int axis = 0; axis < WS_AXES; axis++)
                if (ws_axis_used(dimensions, axis)) ws_text_format(&lines, "%d ", tap.cell[axis]);
            ws_text_format(&lines, "%d %s\n", of_sources ? shot->wavelet_of[column] : row - first,
                           ws_number(weight_of(e, points, k), e->program->scheme.type == WS_FLOAT32).text);
            count++;
        }
    ws_text_format(out, "%d taps: the cell, the %s and the weight\n%s", count,
                   of_sources ? "wavelet" : "receiver", ws_text_string(&lines));
    out->failed |= lines.failed;
}

static bool add_wavelets(ws_plain_emission *e, int number, const shot_points *shot, const char *path,
                         ws_error *error) {
    ws_array values = {2, .shape = {(size_t)e->run.wavelets, (size_t)e->run.steps}};
    size_t signals = (size_t)shot->points.signal_count;
    if (!add_array(e, path, &values, error) ||
        !ws_load_signals(&e->setup, &e->field, number, &shot->points, error))
        return false;
    for (size_t k = 0; k < signals; k++)
        for (size_t step = 0; shot->wavelet_of[k] >= 0 && step < (size_t)e->setup.job->total_steps; step++)
            ws_array_set(&values, (size_t)shot->wavelet_of[k] * values.shape[1] + step,
                         ws_array_get(&e->field.signals, step * signals + k));
    return true;
}

static bool add_shot_files(ws_plain_emission *e, int number, const ws_plain_data_list *list,
                           ws_error *error) {
    ws_auto_arena arena = {0};
    shot_points shot;
    bool ok = find_points(e, number, &shot, &arena, error);
    for (const ws_plain_data *data = list->items; ok && data < list->items + list->count; data++) {
        if (data->kind < WS_DATA_WAVELETS) continue;
        const char *path = e->run.shots > 1
                               ? ws_arena_format(&e->files.arena, "data/shot%d/%s", number, data->name)
                               : ws_arena_format(&e->files.arena, "data/%s", data->name);
        if (data->kind == WS_DATA_WAVELETS)
            ok = add_wavelets(e, number, &shot, path, error);
        else
            write_taps(e, &shot, data, ws_file_set_add(&e->files, path));
    }
    e->field.batch.shots = NULL;
    return ok;
}

bool ws_add_plain_data(ws_plain_emission *e, const ws_plain_data_list *list, ws_error *error) {
    ws_open_wavefield(&e->field, e->setup.engine, e->setup.inputs.coefficients, WS_POOL_STATE, 1);
    bool ok = ws_device_status(e->setup.engine->device, error);
    for (int shot = 0; ok && shot < e->run.shots; shot++) ok = add_shot_files(e, shot, list, error);
    e->field.batch.count = 1;
    ok = ok && e->setup.inputs.write_initial(e->setup.inputs.context, &e->field, error);
    for (const ws_plain_data *data = list->items; ok && data < list->items + list->count; data++)
        ok = data->kind >= WS_DATA_WAVELETS || add_shared_file(e, data, error);
    return ok;
}
