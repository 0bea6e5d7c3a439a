#include "dsl/api/results.h"

#include "runtime/mpi/communicator.h"
#include "runtime/system/text/spelling.h"

#include <math.h>
#include <string.h>

/* Copies one block of a shot. A shot with fewer receivers than the others leaves zeros behind. */
static void store(const ws_array *array, int shot, int block, const ws_array *values) {
    size_t bytes = ws_array_bytes(values), shot_bytes = ws_array_bytes(array) / array->shape[0];
    char *place = (char *)array->data + (size_t)shot * shot_bytes + (size_t)block * bytes;
    if (array->device)
        array->device->transfer(array->device, place, values->data, bytes, WS_ON_DEVICE);
    else if (bytes > 0)
        memcpy(place, values->data, bytes);
}

static bool take(void *context, ws_result_id id, const ws_array *values, ws_error *error) {
    ws_results *results = context;
    if (id.kind != WS_RESULT_STATE)
        store(&results->of_kind[id.kind][id.which].values, id.shot, id.time, values);
    return !ws_sink_takes(&results->next, id.kind) ||
           results->next.take(results->next.context, id, values, error);
}

static bool on_load_state(void *context, int shot, void **bytes, size_t *count, ws_error *error) {
    const ws_sink *next = &((ws_results *)context)->next;
    return next->load_state(next->context, shot, bytes, count, error);
}

static bool on_shot_done(void *context, int shot, ws_error *error) {
    const ws_sink *next = &((ws_results *)context)->next;
    return !next->shot_done || next->shot_done(next->context, shot, error);
}

typedef struct {
    int rank;
    size_t sizes[WS_MAX_RANK];
} result_shape;

static result_shape with_grid(result_shape shape, int dimensions, const int *size) {
    for (int axis = 0; axis < WS_AXES; axis++)
        if (ws_axis_used(dimensions, axis)) shape.sizes[shape.rank++] = (size_t)size[axis];
    return shape;
}

static ws_array *add(ws_results *results, const char *prefix, const char *name, result_shape shape,
                     ws_type type, ws_error *error) {
    ws_result *result = &results->all[results->count++];
    result->name = ws_arena_format(&results->arena, "%s%s", prefix, name);
    bool is_traces = results->of_kind[WS_RESULT_TRACES] && !results->of_kind[WS_RESULT_SNAPSHOT];
    if (!is_traces || !results->gpu)
        return ws_array_create(&result->values, shape.rank, shape.sizes, type, error) ? &result->values
                                                                                      : NULL;
    result->values = ws_array_create_on(
        results->gpu, (ws_array){3, {shape.sizes[0], shape.sizes[1], shape.sizes[2]}, .type = type});
    return ws_device_status(results->gpu, error) ? &result->values : NULL;
}

static int point_count(const ws_shot *shot, bool sources) {
    return sources ? shot->source_count : shot->receiver_count;
}

static const ws_array *add_points(ws_results *results, const ws_problem *problem, bool sources,
                                  ws_error *error) {
    int dimensions = problem->equations->dimensions, most = 0;
    for (int s = 0; s < problem->shot_count; s++)
        most = ws_max(most, point_count(&problem->shots[s], sources));
    result_shape shape = {3, {(size_t)problem->shot_count, (size_t)most, (size_t)dimensions}};
    ws_array *array = add(results, "", sources ? "sources" : "receivers", shape, WS_FLOAT64, error);
    size_t next = 0;
    for (const ws_shot *shot = problem->shots; array && shot < problem->shots + problem->shot_count; shot++)
        for (int k = 0; k < most; k++)
            for (int axis = 0; axis < WS_AXES; axis++) {
                if (!ws_axis_used(dimensions, axis)) continue;
                double at = NAN;
                if (k < point_count(shot, sources))
                    at = (sources ? shot->sources[k].point : shot->receivers[k]).at[axis];
                ws_array_set(array, next++, at);
            }
    return array;
}

int ws_samples_to_give(const ws_problem *problem, const ws_report *report) {
    const ws_segment *segment = ws_segment_of_problem(problem);
    return segment ? ws_min(segment->end, report->samples) - segment->first : report->samples;
}

bool ws_gives_finals(const ws_problem *problem, const ws_report *report) {
    const ws_segment *segment = ws_segment_of_problem(problem);
    return !segment || segment->end >= report->samples;
}

static bool make_room(ws_results *results, const ws_problem *problem, const ws_report *report,
                      ws_error *error) {
    const ws_equations *equations = problem->equations;
    const ws_array *receivers = add_points(results, problem, false, error);
    if (!receivers || !add_points(results, problem, true, error)) return false;
    size_t shots = (size_t)problem->shot_count;
    ws_type type = problem->scheme.type;
    bool ok = true;

    results->of_kind[WS_RESULT_TRACES] = results->all + results->count;
    result_shape shape = {3, {shots, receivers->shape[1], (size_t)ws_samples_to_give(problem, report)}};
    for (int k = 0; ok && k < problem->record_count; k++)
        ok = add(results, "", ws_quantity_name(equations, problem->record[k]), shape, type, error);

    results->of_kind[WS_RESULT_SNAPSHOT] = results->all + results->count;
    shape = (result_shape){2, {shots, (size_t)report->snapshot_times}};
    shape = with_grid(shape, equations->dimensions, report->snapshot_size);
    for (int k = 0; ok && k < problem->snapshots.count; k++) {
        const char *name = ws_quantity_name(equations, problem->snapshots.quantities[k]);
        ok = add(results, "snapshots_", name, shape, type, error);
    }

    results->of_kind[WS_RESULT_FINAL] = results->all + results->count;
    shape = with_grid((result_shape){1, {shots}}, equations->dimensions, problem->scheme.grid.size);
    for (int k = 0; ok && ws_gives_finals(problem, report) && k < problem->final_count; k++)
        ok = add(results, "final_", equations->fields[problem->final[k]].name, shape, type, error);
    return ok;
}

bool ws_results_collect(ws_results *results, const ws_problem *problem, const ws_report *report,
                        ws_sink *sink, ws_error *error) {
    int count = 3 + problem->record_count + problem->snapshots.count + problem->final_count;
    results->all = WS_NEW(&results->arena, ws_result, count);
    if (!results->all) return ws_out_of_memory(error);
    if (!make_room(results, problem, report, error)) return false;
    results->next = *sink;
    *sink = (ws_sink){WS_TAKES_ARRAYS | sink->kinds,
                      .takes_on_device = results->gpu,
                      .loads_states = sink->loads_states,
                      .take = take,
                      .load_state = on_load_state,
                      .shot_done = on_shot_done,
                      .context = results};
    return true;
}

bool ws_results_share(ws_results *results, struct ws_communicator *communicator, ws_error *error) {
    bool ok = true;
    for (int k = 0; ok && k < results->count; k++) {
        const ws_array *values = &results->all[k].values;
        ok = ws_broadcast(communicator, 0, values->data, ws_array_bytes(values), error);
    }
    return ok;
}

ws_array *ws_results_find(const ws_results *results, const char *name, ws_error *error) {
    ws_spelling spelling = {.word = name};
    for (int k = 0; k < results->count; k++) {
        if (strcmp(name, results->all[k].name) == 0) return &results->all[k].values;
        ws_spelling_offer(&spelling, results->all[k].name);
    }
    ws_error_set(error, WS_BAD_INPUT, WS_NOWHERE, "the run has no result '%s'%s", name,
                 ws_spelling_suggestion(&spelling).text);
    return NULL;
}

void ws_results_detach(ws_results *results) {
    bool ok = true;
    for (int k = 0; ok && k < results->count; k++)
        ok = ws_array_detach(&results->all[k].values, &(ws_error){0});
    if (!ok) ws_results_free(results);
}

void ws_results_free(ws_results *results) {
    for (int k = 0; k < results->count; k++) ws_array_free(&results->all[k].values);
    ws_arena_free(&results->arena);
    *results = (ws_results){0};
}
