/* Puts each shot's arrays at their place in the files, so that none has to be kept in memory. */
#include "runtime/io/npy_header.h"
#include "runtime/output/outputs.h"

size_t ws_output_bytes(const ws_outputs *outputs, const ws_output_file *output, int shots) {
    if (ws_output_is_seismic(outputs, output))
        return ws_segy_offset(&outputs->layout, outputs->first_trace[shots]);
    ws_array part = output->shape;
    part.shape[0] = (size_t)shots;
    char header[WS_NPY_HEADER_ROOM];
    return ws_npy_header(header, part.rank, output->shape.shape, part.type) +
           ws_shape_count(part.rank, part.shape) * ws_type_size(part.type);
}

/* The shape of what one call of the sink brings. */
static ws_array part_of(const ws_outputs *outputs, const ws_output_file *output, int shot) {
    int skipped = output->kind == WS_RESULT_SNAPSHOT ? 2 : 1;
    ws_array part = {.rank = output->shape.rank - skipped, .type = output->shape.type};
    memcpy(part.shape, output->shape.shape + skipped, (size_t)part.rank * sizeof(size_t));
    if (output->kind == WS_RESULT_TRACES)
        part.shape[0] = (size_t)outputs->problem->shots[shot].receiver_count;
    return part;
}

static void to_xyz(ws_point point, int dimensions, double *xyz) {
    for (int axis = 0; axis < WS_AXES; axis++)
        if (ws_axis_used(dimensions, axis)) xyz[ws_axis_letter(dimensions, axis) - 'x'] = point.at[axis];
}

static ws_trace_header header_of(const ws_outputs *outputs, int number, size_t row) {
    const ws_shot *shot = &outputs->problem->shots[number];
    int dimensions = outputs->problem->equations->dimensions;
    ws_trace_row geometry = {.record = number + 1, .channel = (int)row + 1};
    if (shot->source_count) to_xyz(shot->sources[0].point, dimensions, geometry.at[WS_AT_SOURCE]);
    to_xyz(shot->receivers[row], dimensions, geometry.at[WS_AT_RECEIVER]);
    for (int end = 0; end < 2; end++) ws_onto_map(&outputs->problem->map, geometry.at[end]);
    return ws_segy_make_header(&outputs->layout, outputs->first_trace[number] + row, &geometry);
}

bool ws_output_write(ws_outputs *outputs, ws_result_id id, const ws_array *values, ws_error *error) {
    const ws_output_file *output = &outputs->list[outputs->first[id.kind] + id.which];
    ws_array part = part_of(outputs, output, id.shot);
    size_t bytes = ws_array_bytes(&part),
           at = ws_output_bytes(outputs, output, id.shot) + (size_t)id.time * bytes;
    if (id.is_part) at += bytes / part.shape[0] * (size_t)id.first_plane;
    if (!id.is_part && (values->type != part.type || ws_array_bytes(values) != bytes))
        return ws_runtime_error(error, "%s: the run gave %s values where %s were planned", output->file,
                                ws_shape_name(values->rank, values->shape).text,
                                ws_shape_name(part.rank, part.shape).text);
    ws_writer file;
    if (!ws_writer_open_at(&file, ws_staging_path(&outputs->staging, output->file).text, at, error))
        return false;
    bool seismic = ws_output_is_seismic(outputs, output);
    if (!seismic) ws_writer_add(&file, values->data, ws_array_bytes(values));
    for (size_t row = 0; seismic && row < part.shape[0]; row++)
        ws_segy_add_trace(&file, &outputs->layout, header_of(outputs, id.shot, row), values, row);
    return ws_writer_commit(&file, error);
}

bool ws_outputs_end_shot(ws_outputs *outputs, int shot, ws_error *error) {
    const ws_problem *problem = outputs->problem;
    if (!ws_staging_begin(&outputs->staging, error)) return false;
    /* One zero at the end of a short shot's room makes the file system supply the others. */
    if (outputs->trace_format == WS_NPY &&
        (size_t)problem->shots[shot].receiver_count < outputs->most_receivers)
        for (const ws_output_file *output = outputs->list; output < outputs->list + problem->record_count;
             output++)
            if (!ws_write_at(ws_staging_path(&outputs->staging, output->file).text,
                             ws_output_bytes(outputs, output, shot + 1) - 1, "", 1, error))
                return false;
    return true;
}

void ws_list_positions(const ws_problem *problem, int number, bool sources, size_t room, double *values) {
    const ws_shot *shot = &problem->shots[number];
    size_t count = (size_t)(sources ? shot->source_count : shot->receiver_count);
    for (size_t k = 0; k < room; k++) {
        ws_point point = k >= count ? (ws_point){{NAN, NAN, NAN}}
                         : sources  ? shot->sources[k].point
                                    : shot->receivers[k];
        for (int axis = 0; axis < WS_AXES; axis++)
            if (ws_axis_used(problem->equations->dimensions, axis)) *values++ = point.at[axis];
    }
}

static bool write_positions(const ws_outputs *outputs, bool sources, ws_error *error) {
    const ws_problem *problem = outputs->problem;
    int dimensions = problem->equations->dimensions;
    size_t shape[] = {(size_t)problem->shot_count, sources ? outputs->most_sources : outputs->most_receivers,
                      (size_t)dimensions};
    ws_path path = ws_staging_path(&outputs->staging, sources ? "sources.npy" : "receivers.npy");
    ws_auto_array row = {0};
    ws_writer writer;
    if (!ws_array_create(&row, 2, shape + 1, WS_FLOAT64, error) || !ws_writer_open(&writer, path.text, error))
        return false;
    char header[WS_NPY_HEADER_ROOM];
    ws_writer_add(&writer, header, ws_npy_header(header, 3, shape, WS_FLOAT64));
    for (int shot = 0; shot < problem->shot_count; shot++) {
        ws_list_positions(problem, shot, sources, shape[1], row.data);
        ws_writer_add(&writer, row.data, ws_array_bytes(&row));
    }
    return ws_writer_commit(&writer, error);
}

static bool write_header(const ws_outputs *outputs, const ws_output_file *output, ws_error *error) {
    ws_path path = ws_staging_path(&outputs->staging, output->file);
    if (ws_output_is_seismic(outputs, output)) {
        ws_path title =
            ws_path_format("QUANTITY %s, UNIT %s", output->name, output->unit ? output->unit : "SI");
        return ws_segy_write_file_header(path.text, &outputs->layout, title.text, outputs->most_receivers,
                                         error);
    }
    char header[WS_NPY_HEADER_ROOM];
    size_t size = ws_npy_header(header, output->shape.rank, output->shape.shape, output->shape.type);
    return ws_write_at(path.text, 0, header, size, error);
}

bool ws_outputs_write_headers(ws_outputs *outputs, ws_error *error) {
    bool ok = ws_staging_begin(&outputs->staging, error);
    for (int k = 0; ok && k < outputs->count; k++) ok = write_header(outputs, &outputs->list[k], error);
    return ok && write_positions(outputs, true, error) && write_positions(outputs, false, error);
}

bool ws_output_read(const ws_outputs *outputs, const ws_output_file *output, int shot, int time,
                    ws_array *values, ws_error *error) {
    ws_path path = ws_staging_path(&outputs->staging, output->file);
    ws_auto_mapping file = {0};
    if (!ws_map_file(path.text, &file, error)) return false;
    size_t offset = ws_output_bytes(outputs, output, shot);
    *values = part_of(outputs, output, shot);
    if (file.size < ws_output_bytes(outputs, output, shot + 1))
        return ws_runtime_error(error, "%s: it was cut short during the run", path.text);
    if (!ws_output_is_seismic(outputs, output)) {
        values->data = file.bytes + offset + (size_t)time * ws_array_bytes(values);
        values->owned = file.bytes;
        values->mapped_bytes = file.size;
        file.bytes = NULL;
        return true;
    }
    ws_segy gather = {.file = file,
                      .element = {'f', sizeof(float), !outputs->layout.su},
                      .first_trace = offset,
                      .trace_size = ws_segy_offset(&outputs->layout, 1) - ws_segy_offset(&outputs->layout, 0),
                      .traces = values->shape[0],
                      .samples = values->shape[1]};
    return ws_segy_samples(&gather, values, error);
}
