/* Brings snapshots and final fields from rows that follow a surface back to the user's grid. */
#include "codegen/ir/staggering.h"
#include "runtime/plan/earth/earth.h"

static int snapshot_size(const ws_snapshots *snapshots, int axis) {
    int stride = ws_max(snapshots->stride[axis], 1);
    return (snapshots->window.high[axis] - snapshots->window.low[axis] + stride - 1) / stride;
}

int ws_snapshot_rows(const ws_problem *given) { return snapshot_size(&given->snapshots, WS_FAST); }

static ws_column_set columns_of(const ws_earth *earth, ws_result_id id, int planes) {
    const ws_problem *given = earth->given;
    int first = id.is_part ? id.first_plane : 0;
    if (id.kind == WS_RESULT_FINAL)
        return ws_columns_of(earth, earth->equations.fields[given->final[id.which]].position, first, planes);
    ws_staggering staggering = {.equations = &earth->equations, .graph = (ws_graph *)&earth->equations.graph};
    ws_column_set columns = {.position =
                                 ws_quantity_position(&staggering, given->snapshots.quantities[id.which])};
    ws_staggering_free(&staggering);
    for (int axis = 0; axis < WS_AXES; axis++) {
        columns.first[axis] = given->snapshots.window.low[axis];
        columns.stride[axis] = ws_max(given->snapshots.stride[axis], 1);
        columns.size[axis] = axis ? snapshot_size(&given->snapshots, axis) : planes;
    }
    columns.first[0] += first * columns.stride[0];
    return columns;
}

static bool take(void *context, ws_result_id id, const ws_array *values, ws_error *error) {
    const ws_earth_sink *own = context;
    const ws_sink *given = own->given;
    if (id.kind != WS_RESULT_SNAPSHOT && id.kind != WS_RESULT_FINAL)
        return given->take(given->context, id, values, error);
    ws_column_set columns = columns_of(own->earth, id, (int)values->shape[0]);
    ws_array on_grid = {0};
    bool ok = ws_resample_columns(own->earth, WS_FIELD_ONTO_GRID, false, &columns, values, &on_grid, error) &&
              given->take(given->context, id, &on_grid, error);
    ws_array_free(&on_grid);
    return ok;
}

static const ws_sink *given_of(void *context) { return ((const ws_earth_sink *)context)->given; }

static bool wants_shot(void *own, int shot) { return ws_sink_wants(given_of(own), shot); }

static bool load_state(void *own, int shot, void **bytes, size_t *count, ws_error *error) {
    return given_of(own)->load_state(given_of(own)->context, shot, bytes, count, error);
}

static bool shot_done(void *own, int shot, ws_error *error) {
    return given_of(own)->shot_done(given_of(own)->context, shot, error);
}

static bool progress(void *own, double done, double total) {
    return given_of(own)->progress(given_of(own)->context, done, total);
}

const ws_sink *ws_sink_on_grid(const ws_earth *earth, const ws_sink *given, ws_earth_sink *room) {
    if (!earth || !earth->terrain) return given;
    *room = (ws_earth_sink){earth, given, *given};
    room->sink.context = room;
    room->sink.wants_shot = wants_shot;
    if (given->take) room->sink.take = take;
    if (given->load_state) room->sink.load_state = load_state;
    if (given->shot_done) room->sink.shot_done = shot_done;
    if (given->progress) room->sink.progress = progress;
    return &room->sink;
}
