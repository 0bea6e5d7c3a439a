/* The sources' matrices. Their cells are found once; their weights follow from the model on those few cells,
 * which is gathered from the device and interpreted. */
#include "codegen/rewrite/reverse.h"
#include "runtime/plan/discretisation/taps.h"
#include "runtime/plan/internal.h"
#include "runtime/plan/model/internal.h"

#include <math.h>
#include <string.h>

static bool derive_partials(ws_model *model, ws_expr value, ws_source_gain *gain) {
    ws_graph *graph = &model->compilation->program->graph;
    int count = 0;
    ws_partial *partials = model->keeps_materials ? ws_reverse(graph, &(ws_seed){value, WS_ONE, WS_NONE}, 1,
                                                               WS_BIT(WS_MATERIAL), &count)
                                                  : NULL;
    ws_node *leaves = WS_NEW(&model->arena, ws_node, count);
    ws_expr *roots = WS_NEW(&model->arena, ws_expr, count);
    for (int k = 0; leaves && roots && k < count; k++) {
        leaves[gain->leaf_count] = graph->nodes[partials[k].leaf];
        roots[gain->leaf_count] = partials[k].derivative;
        gain->leaf_count += model->compilation->options.differentiated[leaves[gain->leaf_count].index];
    }
    free(partials);
    gain->leaves = leaves;
    return !model->arena.failed && ws_flatten(graph, roots, gain->leaf_count, &model->arena, &gain->partials);
}

/* Surveys repeat a few terms many times, so the last few are looked through. -1 if memory ran out. */
static int find_gain(ws_model *model, ws_source_term term, int response) {
    enum { RECENT = 256 };
    ws_source_table *table = &model->sources;
    ws_program *program = model->compilation->program;
    for (int k = table->gains.count - 1; k >= ws_max(table->gains.count - RECENT, 0); k--) {
        const ws_source_gain *known = &table->gains.items[k];
        if (known->term.field == term.field && known->term.coefficient == term.coefficient &&
            known->response == response)
            return k;
    }
    ws_expr coefficient = ws_lower_static(program, model->compilation->options.varies, term.coefficient,
                                          program->equations->fields[term.field].position);
    ws_expr value = ws_mul(&program->graph, program->responses[response].gain, coefficient);
    ws_source_gain gain = {term, .response = response};
    if (!ws_flatten(&program->graph, &value, 1, &model->arena, &gain.formula) ||
        !derive_partials(model, value, &gain) || program->graph.failed)
        return -1;
    WS_APPEND(&table->gains, gain);
    return table->gains.failed ? -1 : table->gains.count - 1;
}

typedef struct {
    ws_model *model;
    int source, own_model;
    ws_source_term term;
    ws_entries *entries;
} term_listing;

static void list_taps(void *context, const ws_taps *taps) {
    const term_listing *listing = context;
    ws_model *model = listing->model;
    const ws_compilation *c = model->compilation;
    const ws_program *program = c->program;
    for (int r = 0; r < program->response_count; r++) {
        const ws_response *response = &program->responses[r];
        if (response->field != listing->term.field) continue;
        ws_source_tap tap = {.gain = find_gain(model, listing->term, r),
                             .source = listing->source,
                             .model = listing->own_model};
        int signal = ws_signals_a_source(model) * tap.source +
                     (int)(2 * program->unfused[response->stage].source_time);
        listing->entries->failed |= tap.gain < 0;
        /* Zeros stay, so that the cells of a source do not depend on the model. */
        for (int n = 0; n < taps[0].count * taps[1].count * taps[2].count; n++) {
            tap.weight = ws_tap_at(taps, n, tap.cell);
            WS_APPEND(listing->entries, (ws_entry){c->layout.storage[response->variable].inject_set,
                                                   {tap.cell[0], tap.cell[1], tap.cell[2]},
                                                   signal,
                                                   .number = listing->entries->count});
            WS_APPEND(&model->sources.taps, tap);
        }
    }
}

static bool list_shot(ws_model *model, const ws_shot *shot, ws_shot_sources *own) {
    const ws_program *program = model->compilation->program;
    ws_source_table *table = &model->sources;
    ws_entries entries = {0};
    int own_model = ws_model_of_shot(model, (int)(own - table->shots));
    for (int s = 0; s < shot->source_count; s++)
        for (const ws_source_term *term = shot->sources[s].terms;
             term < shot->sources[s].terms + shot->sources[s].term_count; term++) {
            int variable = program->variable_of[term->field];
            if (variable >= 0)
                ws_spread_source(model->compilation, &model->contacts[own_model], &shot->sources[s], variable,
                                 list_taps, &(term_listing){model, s, own_model, *term, &entries});
        }
    int count = entries.count, *places = malloc(((size_t)count + 1) * sizeof *places);
    entries.failed |= !places || table->taps.failed;
    bool ok =
        ws_build_points(&entries, true, 0, model->descriptor->type, &model->arena, &own->points, places);
    for (int k = 0; ok && places && k < count; k++) table->taps.items[own->first_tap + k].entry = places[k];
    free(places);
    own[1] = (ws_shot_sources){
        .first_tap = table->taps.count,
        .first_weight = own->first_weight + (size_t)ws_entry_count(&own->points.matrix),
        .first_signal = own->first_signal + (size_t)ws_signals_a_source(model) * (size_t)shot->source_count};
    return ok;
}

static int64_t node_read(const ws_compilation *c, const ws_node *leaf, const ws_source_tap *tap) {
    int64_t node = c->problem->model[leaf->index].by_shot ? tap->model : 0;
    for (int axis = 0; axis < WS_AXES; axis++)
        node =
            node * c->descriptor.grid_size[axis] + ws_node_of(c, axis, tap->cell[axis] + leaf->offset[axis]);
    return node;
}

static int compare_rows(const void *a, const void *b) {
    long long left = ((const ws_band_row *)a)->first, right = ((const ws_band_row *)b)->first;
    return (left > right) - (left < right);
}

static void list_samples(ws_model *model, int material) {
    ws_source_table *table = &model->sources;
    ws_band *gather = &table->gather;
    int first = table->first_sample[material] = gather->rows.count;
    for (const ws_source_tap *tap = table->taps.items; tap < table->taps.items + table->taps.count; tap++) {
        const ws_formula *gain = &table->gains.items[tap->gain].formula;
        for (const ws_instruction *step = gain->code; step < gain->code + gain->count; step++)
            if (step->node.op == WS_MATERIAL && step->node.index == material)
                WS_APPEND(&gather->rows,
                          (ws_band_row){node_read(model->compilation, &step->node, tap), .length = 1});
    }
    int listed = gather->rows.count;
    if (listed > first)
        qsort(gather->rows.items + first, (size_t)(listed - first), sizeof(ws_band_row), compare_rows);
    gather->rows.count = first;
    for (int k = first; k < listed; k++)
        if (k == first || gather->rows.items[k].first != gather->rows.items[k - 1].first) {
            gather->rows.items[gather->rows.count] =
                (ws_band_row){gather->rows.items[k].first, gather->rows.count, .length = 1};
            gather->rows.count++;
        }
    table->first_sample[material + 1] = gather->rows.count;
}

bool ws_list_sources(ws_model *model) {
    const ws_problem *problem = model->compilation->problem;
    ws_source_table *table = &model->sources;
    bool ok = (table->shots = WS_NEW(&model->arena, ws_shot_sources, problem->shot_count + 1)) != NULL;
    for (int k = 0; ok && k < problem->shot_count; k++)
        ok = list_shot(model, &problem->shots[k], &table->shots[k]);
    for (int m = 0; ok && m < problem->equations->material_count; m++) list_samples(model, m);
    WS_APPEND(&table->gather.weights, 1);
    table->samples = WS_NEW(&model->arena, double, table->gather.rows.count);
    if (ok)
        model->signals.kept =
            WS_NEW(&model->arena, const double *, table->shots[problem->shot_count].first_signal);
    return ok && ws_band_ok(&table->gather) && !model->arena.failed;
}

void ws_free_sources(ws_model *model) {
    free(model->sources.taps.items);
    free(model->sources.gains.items);
    ws_free_band(&model->sources.gather);
}

static void gather_samples(ws_model *model) {
    ws_source_table *table = &model->sources;
    if (!table->gather.rows.count) return;
    ws_array samples = ws_array_create_on(
        model->device, (ws_array){1, {(size_t)table->gather.rows.count}, .type = WS_FLOAT64});
    ws_band_product all = ws_upload_band(model->device, &table->gather);
    for (int m = 0; ws_device_ok(model->device) && m < model->compilation->program->equations->material_count;
         m++) {
        const ws_array *values = &model->materials.values[m];
        ws_band_product own = all;
        own.rows += table->first_sample[m];
        own.row_count = table->first_sample[m + 1] - table->first_sample[m];
        own.in = values->data ? ws_dense_view(values, 0, (int[]){1, 1, 1})
                              : (ws_view){(double *)model->numbers.data + 1 + m, .is_double = true};
        own.out = ws_dense_view(&samples, 0, (int[]){1, 1, 1});
        model->engine->multiply_band(model->engine, &own);
    }
    ws_download(model->device, table->samples, samples.data, ws_array_bytes(&samples));
    ws_release_band(model->device, &all);
    ws_array_free(&samples);
}

typedef struct {
    const ws_model *model;
    const ws_source_tap *tap;
} tap_reader;

/* The place among the samples of what a leaf of a gain reads for a tap. */
static long long sample_read(const ws_model *model, const ws_node *leaf, const ws_source_tap *tap) {
    const int *first = &model->sources.first_sample[leaf->index];
    const ws_band_row *row = bsearch(&(ws_band_row){.first = node_read(model->compilation, leaf, tap)},
                                     model->sources.gather.rows.items + first[0],
                                     (size_t)(first[1] - first[0]), sizeof *row, compare_rows);
    return row ? row->out : 0;
}

static void read_leaf(void *context, const ws_node *leaf, int count, double *value) {
    const tap_reader *reader = context;
    const ws_model *model = reader->model;
    const ws_source_table *table = &model->sources;
    int cell = reader->tap->cell[leaf->axis];
    unsigned segment = ws_segment_of(&model->compilation->program->extents[leaf->axis], cell);
    (void)count;
    if (leaf->op == WS_MATERIAL) {
        *value = table->samples[sample_read(model, leaf, reader->tap)];
    } else if (leaf->op == WS_COORDINATE) {
        *value = ws_coordinate_of(model->compilation, leaf->axis, cell + leaf->offset[leaf->axis]);
    } else if (leaf->op == WS_DT || leaf->op == WS_PARAMETER) {
        *value = leaf->op == WS_DT ? model->materials.dt : model->materials.numbers[leaf->index];
    } else if (leaf->op == WS_PROFILE) {
        *value = segment == WS_MIDDLE ? 0 : ws_profile_at(model->discretisation, leaf->index, cell);
    } else {
        *value = leaf->op == WS_EDGE ? (segment & (unsigned)leaf->index) != 0
                                     : cell >= leaf->offset[0] && cell < leaf->offset[1];
    }
}

/* For any gain or its partials. NULL if memory ran out. */
static double *new_registers(const ws_source_table *table) {
    ws_formula widest = {.register_count = 1};
    for (const ws_source_gain *gain = table->gains.items; gain < table->gains.items + table->gains.count;
         gain++)
        widest.register_count = ws_max(widest.register_count,
                                       ws_max(gain->formula.register_count, gain->partials.register_count));
    return ws_new_registers(&widest);
}

static bool weigh_shot(ws_model *model, int shot, double *registers, ws_error *error) {
    const ws_source_table *table = &model->sources;
    const ws_shot_sources *own = &table->shots[shot];
    ws_array weights = {1,
                        {own[1].first_weight - own->first_weight},
                        model->descriptor->type,
                        .data = (void *)own->points.matrix.weights};
    double *sums = calloc(weights.shape[0] + 1, sizeof *sums);
    bool ok = sums || ws_out_of_memory(error);
    for (const ws_source_tap *tap = table->taps.items + own->first_tap;
         ok && tap < table->taps.items + own[1].first_tap; tap++) {
        const ws_formula *gain = &table->gains.items[tap->gain].formula;
        ws_run_formula(gain, registers, 1, read_leaf, &(tap_reader){model, tap});
        sums[tap->entry] += tap->weight * *ws_formula_result(gain, registers, 0);
        if (!(fabs(sums[tap->entry]) <= ws_type_max(weights.type)))
            ok = ws_input_error(error, model->compilation->problem->shots[shot].sources[tap->source].place,
                                "source %d of shot %d is not finite in this precision; look for a material "
                                "that is 0 there, or lower the amplitude",
                                tap->source, shot + model->discretisation->job.first_shot);
    }
    for (size_t k = 0; ok && k < weights.shape[0]; k++) ws_array_set(&weights, k, sums[k]);
    free(sums);
    return ok;
}

bool ws_weigh_sources(ws_model *model, ws_error *error) {
    gather_samples(model);
    double *registers = new_registers(&model->sources);
    bool ok = registers ? ws_device_status(model->device, error) : ws_out_of_memory(error);
    for (int shot = 0; ok && shot < model->compilation->problem->shot_count; shot++)
        ok = weigh_shot(model, shot, registers, error);
    free(registers);
    return ok;
}

const ws_source_tap *ws_taps_of_shot(const ws_plan *plan, int shot, int *count) {
    const ws_source_table *table = &plan->model->sources;
    *count = table->shots[shot + 1].first_tap - table->shots[shot].first_tap;
    return *count ? &table->taps.items[table->shots[shot].first_tap] : NULL;
}

const ws_formula *ws_gain_of_sources(const ws_plan *plan, int gain) {
    return gain < plan->model->sources.gains.count ? &plan->model->sources.gains.items[gain].formula : NULL;
}

double ws_leaf_of_gain(const ws_plan *plan, const ws_node *leaf, const ws_source_tap *tap) {
    double value;
    read_leaf(&(tap_reader){plan->model, tap}, leaf, 1, &value);
    return value;
}

size_t ws_first_source_weight(const ws_model *model, int shot) {
    return model->sources.shots[shot].first_weight;
}

bool ws_weights_depend_on_unknowns(const ws_model *model) {
    bool any = false;
    for (int k = 0; k < model->sources.gains.count; k++) any |= model->sources.gains.items[k].leaf_count > 0;
    return any;
}

/* The transpose of gather_samples. */
static void scatter_samples(const ws_model *model, const double *cotangents, const ws_array *by_materials) {
    const ws_source_table *table = &model->sources;
    ws_band scatter = {0};
    for (const ws_band_row *row = table->gather.rows.items;
         row < table->gather.rows.items + table->gather.rows.count; row++)
        WS_APPEND(&scatter.rows, (ws_band_row){row->out, row->first, .length = 1});
    WS_APPEND(&scatter.weights, 1);
    if (!ws_band_ok(&scatter)) (void)ws_out_of_memory(&model->device->error);
    ws_band_product all = ws_upload_band(model->device, &scatter);
    ws_array values = {
        .type = WS_FLOAT64,
        .data = ws_upload_new(model->device, cotangents, (size_t)scatter.rows.count * sizeof *cotangents)};
    for (int m = 0; ws_device_ok(model->device) && m < model->compilation->program->equations->material_count;
         m++) {
        if (!by_materials[m].data) continue;
        ws_band_product own = all;
        own.rows += table->first_sample[m];
        own.row_count = table->first_sample[m + 1] - table->first_sample[m];
        own.in = ws_dense_view(&values, 0, (int[]){1, 1, 1});
        own.out = own.start = ws_dense_view(&by_materials[m], 0, (int[]){1, 1, 1});
        model->engine->multiply_band(model->engine, &own);
    }
    ws_release(model->device, values.data);
    ws_release_band(model->device, &all);
    ws_free_band(&scatter);
}

void ws_transpose_weights(const ws_model *model, const double *by_weights, ws_array *by_materials) {
    const ws_source_table *table = &model->sources;
    if (!ws_weights_depend_on_unknowns(model)) return;
    double *registers = new_registers(table),
           *by_samples = calloc((size_t)table->gather.rows.count + 1, sizeof *by_samples);
    if (!registers || !by_samples) (void)ws_out_of_memory(&model->device->error);
    for (const ws_shot_sources *own = table->shots;
         registers && by_samples && own < table->shots + model->compilation->problem->shot_count; own++)
        for (const ws_source_tap *tap = table->taps.items + own->first_tap;
             tap < table->taps.items + own[1].first_tap; tap++) {
            const ws_source_gain *gain = &table->gains.items[tap->gain];
            double cotangent = tap->weight * by_weights[own->first_weight + (size_t)tap->entry];
            if (cotangent == 0 || !gain->leaf_count) continue;
            ws_run_formula(&gain->partials, registers, 1, read_leaf, &(tap_reader){model, tap});
            for (int k = 0; k < gain->leaf_count; k++)
                by_samples[sample_read(model, &gain->leaves[k], tap)] +=
                    cotangent * *ws_formula_result(&gain->partials, registers, k);
        }
    if (by_samples) scatter_samples(model, by_samples, by_materials);
    free(by_samples);
    free(registers);
}

static bool share_receivers(const ws_shot *a, const ws_shot *b) {
    return b && a->receivers == b->receivers && a->receiver_count == b->receiver_count;
}

bool ws_find_points(void *context, int number, int previous, ws_shot_points *points, ws_arena *arena,
                    ws_error *error) {
    ws_model *model = context;
    ws_source_table *table = &model->sources;
    const ws_shot *shot = ws_shot_of(model, number),
                  *before = previous < 0 ? NULL : ws_shot_of(model, previous);
    *points = (ws_shot_points){.sources = table->shots[ws_shot_index(model, number)].points,
                               .signal_count = ws_signals_a_source(model) * shot->source_count,
                               .receiver_count = shot->receiver_count};
    const ws_contact_map *contacts = &model->contacts[ws_model_of_shot(model, number)];
    bool can_share = !(contacts->nodes && model->compilation->options.has_shot_models);
    if (can_share && !table->receivers_of) {
        if (!ws_place_receivers(model->compilation, contacts, shot, &model->arena, &table->receivers))
            return ws_out_of_memory(error);
        table->receivers_of = shot;
    }
    if (can_share && share_receivers(shot, table->receivers_of))
        points->receivers = table->receivers;
    else if (can_share && share_receivers(shot, before))
        points->receivers = points[-1].receivers;
    else if (!ws_place_receivers(model->compilation, contacts, shot, arena, &points->receivers))
        return ws_out_of_memory(error);
    return true;
}
