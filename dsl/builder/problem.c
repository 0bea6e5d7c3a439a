/* A problem from its creation to the copy that is planned. */
#include "dsl/builder/internal.h"

#include <stdlib.h>

const char *const ws_simulation_keys[] = {
    "equations", "order",   "weights", "precision", "grid",      "model",      "initial",
    "boundary",  "time",    "sources", "receivers", "shots",     "aperture",   "record",
    "snapshots", "final",   "misfit",  "loss",      "inversion", "interfaces", "topography",
    "seafloor",  "process", "map",     "storage",   NULL};

void *ws_allocate_for(ws_given given, ws_tree *owner, size_t count, size_t size) {
    void *block = ws_arena_alloc(&owner->arena, count, size);
    if (owner->arena.failed) (void)ws_out_of_memory(given.error);
    return owner->arena.failed ? NULL : block;
}

wavesmith_problem *ws_create_problem(void) {
    wavesmith_problem *p = calloc(1, sizeof *p);
    if (!p) return NULL;
    p->problem.equations = &p->equations;
    p->keys = ws_new_table(&p->tree);
    if (p->keys && ws_graph_init(&p->draft) && ws_graph_init(&p->equations.graph)) return p;
    wavesmith_problem_destroy(p);
    return NULL;
}

wavesmith_problem *wavesmith_problem_create(int dimensions) {
    wavesmith_problem *p = ws_create_problem();
    if (p && dimensions >= 1 && dimensions <= WS_AXES)
        p->equations.dimensions = dimensions;
    else if (p)
        ws_error_set(&p->error, WS_BAD_INPUT, WS_NOWHERE, "a problem has 1 to 3 dimensions, not %d",
                     dimensions);
    return p;
}

static void free_draft(wavesmith_problem *p) {
    ws_graph_free(&p->draft);
    ws_memo_free(&p->copied);
}

void wavesmith_problem_destroy(wavesmith_problem *p) {
    if (!p) return;
    free_draft(p);
    ws_graph_free(&p->equations.graph);
    ws_free_tree(&p->tree);
    free(p);
}

wavesmith_table *wavesmith_keys(wavesmith_problem *p) { return p ? p->keys : NULL; }
wavesmith_table *wavesmith_options(wavesmith_problem *p) { return p ? ws_new_table(&p->tree) : NULL; }

void wavesmith_set_place(wavesmith_problem *p, const char *file, int line) {
    if (p) ws_set_place(&p->tree, file, line);
}

ws_given ws_keys_of(const wavesmith_problem *p, ws_error *error) {
    ws_given keys = ws_given_of(p->keys, "the simulation", error);
    keys.bare = true;
    return keys;
}

bool ws_build_problem(wavesmith_problem *p) {
    /* Each may rely on those before it. */
    static void (*const readers[])(wavesmith_problem *, ws_given) = {
        ws_finish_equations, ws_override_grid, ws_read_outputs, ws_read_scheme,
        ws_override_scheme,  ws_read_inputs,   ws_read_shots};
    if (p->error.status != WS_OK || !ws_read_grid(p)) return false;
    ws_given keys = ws_keys_of(p, &p->error);
    p->problem.place = keys.place;
    for (size_t k = 0; ws_is_ok(keys) && k < sizeof readers / sizeof *readers; k++) readers[k](p, keys);
    free_draft(p);
    if (p->tree.arena.failed) return ws_out_of_memory(&p->error);
    return ws_is_ok(keys) && ws_validate_problem(&p->problem, &p->error);
}

ws_problem ws_problem_to_plan(wavesmith_problem *p, const ws_observer *observer) {
    ws_problem problem = p->problem;
    ws_give_notes(&p->tree, observer);
    ws_note_overrides(p, observer);
    ws_place record = ws_at(ws_keys_of(p, &p->error), "record").place;
    bool has_receivers = false;
    for (int k = 0; k < problem.shot_count; k++) has_receivers |= problem.shots[k].receiver_count > 0;
    if (!has_receivers && problem.record_count > 0)
        ws_warn(observer, record, "record has no receivers, so there will be no traces; add receivers");
    if (has_receivers && problem.record_count == 0)
        ws_warn(observer, record, "the receivers record nothing; add, say, record = { \"%s\" }",
                p->field_names[0]);
    if (problem.shots[0].gauges && problem.record_count > 0 && !ws_directed_record(&problem))
        ws_warn(observer, record,
                "nothing in record uses the receivers' directions; the stock physics have velocity, "
                "displacement, "
                "strain and strain_rate for that");
    if (!problem.time.by_steps && problem.time.sample > problem.time.duration)
        ws_warn(observer, problem.time.place,
                "time.sample is longer than the duration, so traces have one sample; both are seconds");
    if (!has_receivers) problem.record_count = 0;
    return problem;
}

#define HASH(hash, ...) ws_hash(hash, (const double[]){__VA_ARGS__}, sizeof((const double[]){__VA_ARGS__}))

static uint64_t hash_shot(uint64_t hash, const ws_shot *shot, bool shares_receivers) {
    size_t bytes = shares_receivers ? 0 : (size_t)shot->receiver_count * sizeof *shot->receivers;
    hash = HASH(hash, shot->source_count, shot->receiver_count, ws_checksum(shot->receivers, bytes));
    if (!shares_receivers) hash = ws_hash_gauges(hash, shot);
    for (const ws_source *source = shot->sources; source < shot->sources + shot->source_count; source++) {
        hash = HASH(hash, source->point.at[0], source->point.at[1], source->point.at[2], source->delay);
        hash = ws_hash(hash, source->terms, (size_t)source->term_count * sizeof *source->terms);
        hash = ws_hash_wavelet(hash, &source->wavelet);
    }
    return hash;
}

uint64_t ws_hash_problem(wavesmith_problem *p, bool *exact) {
    const ws_problem *problem = &p->problem;
    const ws_grid *grid = &problem->scheme.grid;
    const ws_graph *graph = &p->equations.graph;
    uint64_t hash = ws_hash(WS_HASH_START, grid->size, sizeof grid->size);
    for (int k = 0; k < WS_AXES; k++) hash = HASH(hash, grid->spacing[k], grid->origin[k]);
    hash = HASH(hash, problem->scheme.order, problem->time.duration, problem->time.steps, problem->time.dt,
                problem->time.sample, problem->topography.constant, problem->seafloor.constant);
    for (int k = 0; k < graph->count; k++) hash = ws_hash(hash, &graph->nodes[k], offsetof(ws_node, depth));
    for (int k = 0; k < p->equations.material_count; k++) hash = HASH(hash, problem->model[k].constant);
    for (int k = 0; k < p->equations.field_count; k++) hash = HASH(hash, problem->initial[k].constant);
    for (const ws_shot *shot = problem->shots; shot < problem->shots + problem->shot_count; shot++)
        hash = hash_shot(hash, shot, shot > problem->shots && shot->receivers == shot[-1].receivers);
    *exact = !p->has_wavelet_function;
    return ws_hash_inputs(p, hash, exact);
}
