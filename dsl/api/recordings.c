/* Gives a file's traces to the caller, sorted into shots. */
#include "dsl/api/handle.h"
#include "runtime/io/io.h"

#include <math.h>

enum { TRACES, SOURCES, RECEIVERS, STARTS, WEIGHTS, SAMPLE, RESULT_COUNT };

static bool make_room(ws_results *results, size_t shots, size_t most, size_t samples, ws_error *error) {
    const struct {
        const char *name;
        int rank;
        size_t shape[3];
    } layouts[RESULT_COUNT] = {{"traces", 3, {shots, most, samples}}, {"sources", 3, {shots, 1, 3}},
                               {"receivers", 3, {shots, most, 3}},    {"starts", 2, {shots, most}},
                               {"weights", 2, {shots, most}},         {"sample", 1, {1}}};
    for (int k = 0; k < RESULT_COUNT; k++) {
        ws_result *result = &results->all[results->count++];
        result->name = layouts[k].name;
        if (!ws_array_create(&result->values, layouts[k].rank, layouts[k].shape, WS_FLOAT64, error))
            return false;
        bool is_position = k == SOURCES || k == RECEIVERS;
        for (size_t n = 0, count = is_position ? ws_array_count(&result->values) : 0; n < count; n++)
            ws_array_set(&result->values, n, NAN);
    }
    return true;
}

static bool sort_traces(const ws_trace_table *table, ws_results *results, ws_error *error) {
    size_t shots = (size_t)table->shot_count, most = 0;
    size_t *counts = WS_NEW(&results->arena, size_t, 2 * shots + 1), *placed = counts;
    ws_result *all = results->all = WS_NEW(&results->arena, ws_result, RESULT_COUNT);
    if (!counts || !all) return ws_out_of_memory(error);
    for (const ws_trace_row *row = table->rows; row < table->rows + table->count; row++)
        if (row->shot >= 0 && ++counts[row->shot] > most) most++;
    if (!make_room(results, shots, most, table->samples, error)) return false;
    placed += shots;
    for (const ws_trace_row *row = table->rows; row < table->rows + table->count; row++) {
        if (row->shot < 0) continue;
        size_t shot = (size_t)row->shot, index = shot * most + placed[shot]++;
        ws_trace_table_samples(table, row, (double *)all[TRACES].values.data + index * table->samples);
        for (size_t axis = 0; axis < 3; axis++) {
            ws_array_set(&all[SOURCES].values, 3 * shot + axis, row->at[WS_AT_SOURCE][axis]);
            ws_array_set(&all[RECEIVERS].values, 3 * index + axis, row->at[WS_AT_RECEIVER][axis]);
        }
        ws_array_set(&all[STARTS].values, index, row->start);
        ws_array_set(&all[WEIGHTS].values, index, row->weight);
    }
    ws_array_set(&all[SAMPLE].values, 0, table->interval);
    return true;
}

wavesmith_status wavesmith_read_traces(wavesmith *w, const char *path) {
    ws_results *results = &w->context->results;
    ws_context_rewind(w->context);
    ws_results_free(results);
    ws_trace_table table;
    bool ok = ws_trace_table_read(path, NULL, &table, &w->error) && sort_traces(&table, results, &w->error);
    if (ok && table.angular)
        ws_observer_of(w).warning(w, "x and y of these traces are longitudes and latitudes");
    ws_trace_table_free(&table);
    if (!ok) ws_results_free(results);
    return ws_end_call(w, ok);
}
