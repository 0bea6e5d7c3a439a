/* Files that a problem names, with the options for reading them. */
#include "dsl/builder/internal.h"

static const char *read_path(ws_given given, ws_tree *owner) {
    const char *path = ws_as_text(given.kind == WS_VALUE_TEXT ? given : ws_need(given, "file"));
    if (path && !owner->files) owner->files = ws_new_table(owner);
    if (path) wavesmith_put_text(owner->files, NULL, path);
    return path;
}

static double read_scale(ws_given given) {
    ws_given scale = ws_at(given, "scale");
    if (ws_as_number(scale) == 0 && ws_has(scale)) ws_reject(scale, "cannot be 0");
    return scale.number;
}

const char *ws_read_file_options(ws_given given, const char *const *more, ws_tree *owner,
                                 ws_read_options *options) {
    const char *keys[16] = {"file", "format", "type", "byte_order", "shape", "transpose", "scale"};
    for (int k = 7; *more; k++) keys[k] = *more++;
    if (given.kind != WS_VALUE_TEXT) ws_as_table(given, keys, "key");
    *options = (ws_read_options){.format = ws_as_text(ws_at(given, "format")),
                                 .type = ws_as_text(ws_at(given, "type")),
                                 .byte_order = ws_as_text(ws_at(given, "byte_order")),
                                 .transpose = ws_as_boolean(ws_at(given, "transpose")),
                                 .scale = read_scale(given)};
    ws_given shape = ws_at(given, "shape");
    bool alone = shape.kind == WS_VALUE_NUMBER;
    size_t rank = alone ? 1 : ws_as_list(shape, "a list of numbers");
    if (ws_has(shape) && (rank < 1 || rank > WS_MAX_RANK))
        ws_reject(shape, "must have 1 to %d numbers", WS_MAX_RANK);
    for (size_t k = 0; ws_is_ok(given) && k < rank; k++)
        options->shape[options->rank++] = (size_t)ws_as_count(alone ? shape : ws_item(shape, k));
    return read_path(given, owner);
}

static void add_note(ws_tree *owner, const ws_path *note) {
    if (!*note->text) return;
    if (!owner->notes) owner->notes = ws_new_table(owner);
    wavesmith_put_text(owner->notes, NULL, note->text);
}

void ws_end_reading(ws_given given, const char *path, bool ok, const ws_table_summary *table,
                    ws_tree *owner) {
    if (!ok) ws_error_set(given.error, given.error->status, given.place, "%s", given.error->message);
    if (!ok || !table->rows) return;
    ws_path note =
        ws_path_format("%s: read %zu row%s, and skipped %zu line%s of titles and comments", path, table->rows,
                       table->rows == 1 ? "" : "s", table->skipped, table->skipped == 1 ? "" : "s");
    add_note(owner, &note);
}

void ws_give_notes(ws_tree *owner, const ws_observer *observer) {
    for (size_t k = 0; owner->notes && k < owner->notes->count; k++)
        ws_note(observer, "%s", owner->notes->items[k]->text);
    owner->notes = NULL;
}

void ws_read_array_file(ws_given given, ws_tree *owner, ws_array *array) {
    ws_read_options options;
    const char *path = ws_read_file_options(given, WS_NAMES(NULL), owner, &options);
    if (!path) return;
    options.summary = &(ws_table_summary){0};
    bool ok = ws_read_array(path, &options, array, NULL, given.error) && ws_array_detach(array, given.error);
    ws_end_reading(given, path, ok, options.summary, owner);
}

static ws_column read_column(ws_given given) {
    if (given.kind == WS_VALUE_TEXT) return (ws_column){.name = ws_as_text(given)};
    return (ws_column){.number = (int)ws_as_count(given)};
}

static int read_dimensions(ws_given given) {
    int dimensions = ws_as_integer(ws_at(given, "dimensions"), 1, WS_AXES);
    return dimensions ? dimensions : 2;
}

ws_map_frame ws_read_map(ws_given given) {
    if (!ws_as_table(given, WS_NAMES("origin", "azimuth"), "key")) return (ws_map_frame){0};
    ws_map_frame map = {true, .azimuth = ws_read_or(ws_as_number, ws_at(given, "azimuth"), 90)};
    ws_given origin = ws_need(given, "origin");
    const char *wanted = "{ easting, northing } or { easting, northing, elevation }";
    size_t count = ws_as_list(origin, wanted);
    if (count < 2 || count > 3) ws_expected(origin, wanted);
    for (size_t k = 0; ws_is_ok(given) && k < count; k++) map.origin[k] = ws_as_number(ws_item(origin, k));
    return map;
}

int ws_read_points_file(ws_given given, int dimensions, ws_tree *owner, ws_positions *points) {
    if (given.kind != WS_VALUE_TEXT)
        ws_as_table(given,
                    WS_NAMES("file", "x", "y", "z", "shot", "scale", "map", dimensions ? NULL : "dimensions"),
                    "key");
    if (!dimensions) dimensions = read_dimensions(given);
    ws_positions_options options = {.shot = read_column(ws_at(given, "shot")),
                                    .scale = read_scale(given),
                                    .map = ws_read_map(ws_at(given, "map")),
                                    .note = &(ws_path){""}};
    for (const char *const *name = ws_axis_names(WS_AXES); *name; name++) {
        int axis = ws_axis_named(options.map.is_given ? WS_AXES : dimensions, **name);
        ws_given column = ws_at(given, *name);
        if (axis >= 0)
            options.axes[axis] = read_column(column);
        else if (ws_has(column))
            ws_reject(column, "is no axis of a %dD grid, which has %s", dimensions,
                      dimensions == 1 ? "x" : "x and z");
    }
    const char *path = read_path(given, owner);
    options.summary = &(ws_table_summary){0};
    if (path)
        ws_end_reading(given, path, ws_read_positions(path, dimensions, &options, points, given.error),
                       options.summary, owner);
    add_note(owner, options.note);
    return dimensions;
}

int ws_read_survey_file(ws_given given, ws_tree *owner, ws_positions *sources, ws_positions *receivers) {
    ws_as_table(given, WS_NAMES("file", "dimensions", "map"), "key");
    ws_positions_options options = {.map = ws_read_map(ws_at(given, "map")), .note = &(ws_path){""}};
    int dimensions = read_dimensions(given);
    const char *path = read_path(given, owner);
    if (path)
        ws_end_reading(given, path,
                       ws_read_survey(path, dimensions, &options, sources, receivers, given.error),
                       &(ws_table_summary){0}, owner);
    add_note(owner, options.note);
    return dimensions;
}
