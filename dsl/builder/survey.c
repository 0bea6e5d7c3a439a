/* Sources, receivers and shots. */
#include "dsl/builder/internal.h"

#include <math.h>
#include <string.h>

/* A source that no shot fires is checked, but adds nothing to the equations. */
static void read_terms(wavesmith_problem *p, ws_given given, bool fired, ws_source *source) {
    if (!ws_as_table(given, p->field_names, "field")) return;
    if (given.value->count == 0) ws_reject(given, "drives no field");
    ws_source_term *terms = WS_NEW_FOR(given, &p->tree, ws_source_term, given.value->count);
    for (int f = 0; ws_is_ok(given) && (size_t)source->term_count < given.value->count; f++) {
        ws_given coefficient = ws_at(given, p->field_names[f]);
        if (!ws_has(coefficient)) continue;
        wavesmith_expr e = ws_read_coefficient(p, coefficient);
        terms[source->term_count++] = (ws_source_term){f, fired ? ws_use_expression(p, e) : WS_ZERO};
    }
    source->terms = terms;
}

static void read_kind(wavesmith_problem *p, const ws_source_kind *kind, ws_given given, bool fired,
                      ws_source *source) {
    ws_tree scratch = {.place = given.place};
    ws_value *arguments = ws_new_table(&scratch), *results = ws_new_table(&scratch);
    if (arguments) ws_share_value(arguments, given.value);
    ws_error error; /* the function writes expressions, which a fault in p->error would stop */
    if (scratch.arena.failed)
        (void)ws_out_of_memory(given.error);
    else if (!kind->terms.call(&kind->terms, arguments, results, &error))
        *given.error = error;
    else
        read_terms(p, ws_given_of(results->items[0], given.name, given.error), fired, source);
    ws_free_tree(&scratch);
}

static void read_source(wavesmith_problem *p, ws_given given, bool fired, ws_source *source) {
    enum { INTO = 3 };
    const char *keys[INTO + 2 + WS_MAX_SOURCE_KINDS] = {"at", "wavelet", "delay", [INTO] = "into"};
    for (int k = 0; k < p->kind_count; k++) keys[INTO + 1 + k] = p->kinds[k].name;
    ws_as_table(given, keys, "key");
    int chosen = 0;
    for (int k = INTO; keys[k]; k++) {
        if (!ws_has(ws_at(given, keys[k]))) continue;
        if (chosen) ws_reject(given, "has both %s and %s; list a source for each", keys[chosen], keys[k]);
        chosen = k;
    }
    if (!chosen)
        ws_reject(given, "does not say what it drives; give it %s", ws_join_names(keys + INTO, "or").text);
    if (!ws_is_ok(given)) return;

    const ws_source_kind *kind = chosen > INTO ? &p->kinds[chosen - INTO - 1] : NULL;
    if (kind)
        read_kind(p, kind, ws_at(given, kind->name), fired, source);
    else
        read_terms(p, ws_at(given, "into"), fired, source);
    ws_given wavelet = ws_need(given, "wavelet");
    source->wavelet = ws_read_wavelet(wavelet, &p->tree);
    source->wavelet.differentiated = kind && kind->differentiates;
    p->has_wavelet_function |= wavelet.kind == WS_VALUE_FUNCTION;
    ws_as_vector(ws_need(given, "at"), p->equations.dimensions, ws_as_number, source->point.at);
    source->delay = ws_as_number(ws_at(given, "delay"));
    source->place = given.place;
}

static void read_sources(wavesmith_problem *p, ws_given given, bool fired, ws_shot *shot) {
    if (ws_has(ws_at(given, "at")))
        ws_reject(given, "is a list, also of one source: { { at = ..., wavelet = ... } }");
    size_t count = ws_as_list(given, "a list of sources");
    ws_source *sources = WS_NEW_FOR(given, &p->tree, ws_source, count);
    for (size_t k = 0; ws_is_ok(given) && k < count; k++)
        read_source(p, ws_item(given, k), fired, &sources[k]);
    shot->sources = sources;
    shot->source_count = (int)count;
}

/* A fast path for large arrays. False if ws_as_vector must read the point, or refuse it. */
static bool copy_point(ws_given list, size_t index, int dimensions, ws_point *point) {
    const ws_array *array = list.value->array;
    if (list.kind != WS_VALUE_ARRAY || array->rank > 2 ||
        ws_array_count(array) != array->shape[0] * (size_t)dimensions)
        return false;
    size_t next = index * (size_t)dimensions;
    for (int axis = 0; axis < WS_AXES; axis++)
        if (ws_axis_used(dimensions, axis) && !isfinite(point->at[axis] = ws_array_get(array, next++)))
            return false;
    return true;
}

/* In the problem's memory: one group for all shots, or from a file that tells shots apart, one for each. */
static ws_positions read_receivers(wavesmith_problem *p, ws_given given) {
    int dimensions = p->equations.dimensions;
    ws_positions file = {0};
    bool in_file = ws_names_file(given);
    if (in_file) ws_read_points_file(given, dimensions, &p->tree, &file);
    size_t count = in_file ? (size_t)file.count : ws_as_list(given, "a list of points, or a file");
    ws_positions own = {.count = (int)count, .group_count = ws_max(file.group_count, 1)};
    own.points = WS_NEW_FOR(given, &p->tree, ws_point, count);
    own.starts = WS_NEW_FOR(given, &p->tree, int, own.group_count + 1);
    if (ws_is_ok(given)) own.starts[1] = own.count;
    if (ws_is_ok(given) && in_file && count > 0) {
        memcpy(own.points, file.points, count * sizeof *own.points);
        memcpy(own.starts, file.starts, ((size_t)own.group_count + 1) * sizeof *own.starts);
    }
    ws_positions_free(&file);
    if (!in_file && count > 0 && dimensions > 1 && ws_item(given, 0).kind == WS_VALUE_NUMBER)
        ws_reject(given, "is a list, also of one point: { { %s } }", ws_axes_text(dimensions));
    for (size_t k = 0; !in_file && ws_is_ok(given) && k < count; k++)
        if (!copy_point(given, k, dimensions, &own.points[k]))
            ws_as_vector(ws_item(given, k), dimensions, ws_as_number, own.points[k].at);
    return own;
}

void ws_read_shots(wavesmith_problem *p, ws_given keys) {
    ws_given list = ws_at(keys, "shots"), common_sources = ws_at(keys, "sources"),
             common_receivers = ws_at(keys, "receivers");
    size_t count = ws_has(list) ? ws_as_list(list, "a list of shots") : 1;
    if (count == 0) ws_reject(list, "is empty; list at least one, or leave the key out");
    ws_shot *shots = WS_NEW_FOR(keys, &p->tree, ws_shot, count), common = {0};
    ws_positions common_points = read_receivers(p, common_receivers), points = {0};
    /* Shots that are given the same list share what is made of it. */
    ws_given last_sources = {0}, last_receivers = {0};
    for (size_t k = 0; ws_is_ok(keys) && k < count; k++) {
        ws_given shot = ws_has(list) ? ws_item(list, k) : list;
        ws_given sources = ws_at(shot, "sources"), receivers = ws_at(shot, "receivers");
        ws_as_table(shot, WS_NAMES("sources", "receivers"), "key");
        if (!ws_has(sources) && !common.sources) read_sources(p, common_sources, true, &common);
        if (!ws_has(sources))
            shots[k] = common;
        else if (k > 0 && ws_same_value(sources, last_sources))
            shots[k] = shots[k - 1];
        else
            read_sources(p, sources, true, &shots[k]);
        if (!ws_has(receivers))
            points = common_points;
        else if (!ws_same_value(receivers, last_receivers))
            points = read_receivers(p, receivers);
        last_sources = sources;
        last_receivers = receivers;

        if (!ws_has(receivers)) receivers = common_receivers;
        if (points.group_count > 1 && (size_t)points.group_count != count)
            ws_reject(receivers, "has receivers for %d shots, but the simulation has %zu", points.group_count,
                      count);
        if (!ws_is_ok(keys) || !points.starts) return;
        const int *start = &points.starts[points.group_count > 1 ? k : 0];
        shots[k].receivers = points.points + start[0];
        shots[k].receiver_count = start[1] - start[0];
        shots[k].receivers_place = receivers.place;
    }
    if (!common.sources) read_sources(p, common_sources, false, &common);
    p->problem.shots = shots;
    p->problem.shot_count = (int)count;
}
