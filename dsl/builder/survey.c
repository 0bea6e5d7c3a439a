/* Sources and shots. */
#include "dsl/builder/internal.h"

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

const char *ws_directed_record(const ws_problem *problem) {
    for (const ws_quantity *q = problem->record; q < problem->record + problem->record_count; q++)
        if (ws_component_count(problem->equations, *q)) return ws_quantity_name(problem->equations, *q);
    return NULL;
}

void ws_read_shots(wavesmith_problem *p, ws_given keys) {
    const char *directed = ws_directed_record(&p->problem);
    p->problem.map = ws_read_map(ws_at(keys, "map"));
    ws_given list = ws_at(keys, "shots"), common_sources = ws_at(keys, "sources"),
             common_receivers = ws_at(keys, "receivers");
    size_t count = ws_has(list) ? ws_as_list(list, "a list of shots") : 1;
    if (count == 0) ws_reject(list, "is empty; list at least one, or leave the key out");
    ws_shot *shots = WS_NEW_FOR(keys, &p->tree, ws_shot, count), common = {0};
    ws_receivers common_points = ws_read_receivers(p, common_receivers), points = {0};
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
            points = ws_read_receivers(p, receivers);
        last_sources = sources;
        last_receivers = receivers;

        if (!ws_has(receivers)) receivers = common_receivers;
        if (points.positions.group_count > 1 && (size_t)points.positions.group_count != count)
            ws_reject(receivers, "has receivers for %d shots, but the simulation has %zu",
                      points.positions.group_count, count);
        if (!ws_is_ok(keys) || !points.positions.starts) return;
        const int *start = &points.positions.starts[points.positions.group_count > 1 ? k : 0];
        shots[k].receivers = points.positions.points + start[0];
        shots[k].receiver_count = start[1] - start[0];
        shots[k].receivers_place = receivers.place;
        shots[k].gauges = points.gauges ? points.gauges + start[0] : NULL;
        if (directed && !points.gauges && shots[k].receiver_count)
            ws_reject(receivers,
                      "have no direction to record %s along; give fibre(points, { ... }) or directed(points, "
                      "direction)",
                      directed);
    }
    if (!common.sources) read_sources(p, common_sources, false, &common);
    p->problem.shots = shots;
    p->problem.shot_count = (int)count;
}
