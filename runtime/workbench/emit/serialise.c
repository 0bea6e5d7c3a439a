#include "runtime/workbench/emit/sources.h"

typedef struct {
    ws_text *bytes;
    ws_text pointers; /* their places */
} packer;

/* A structure in memory, and where its copy lies in the output. */
typedef struct {
    const void *original;
    size_t at;
} copy;

static copy put(packer *p, const void *original, size_t size) {
    static const char padding[16];
    copy made = {original, p->bytes->length};
    if (size) ws_text_append(p->bytes, original, size);
    ws_text_append(p->bytes, padding, -size % sizeof padding);
    return made;
}

static void point(packer *p, copy owner, const void *member, uint64_t target) {
    uint64_t place = owner.at + (uint64_t)((const char *)member - (const char *)owner.original);
    if (!p->bytes->failed) memcpy(p->bytes->data + place, &target, sizeof target);
    ws_text_append(&p->pointers, (const char *)&place, sizeof place);
}

/* Copies what a pointer within `owner` points at. NULL stays NULL. */
static copy follow(packer *p, copy owner, const void *member, size_t size) {
    const void *target;
    memcpy(&target, member, sizeof target);
    copy made = put(p, target, target ? size : 0);
    if (target) point(p, owner, member, made.at);
    return made;
}

#define FOLLOW(p, owner, member, count) follow(p, owner, &(member), (size_t)(count) * sizeof *(member))

static void follow_text(packer *p, copy owner, const char *const *member) {
    if (*member) follow(p, owner, member, strlen(*member) + 1);
}

static copy begin(packer *p, const void *root, size_t size) {
    put(p, &(ws_serialised_header){0}, sizeof(ws_serialised_header));
    return put(p, root, size);
}

static void finish(packer *p, uint64_t kernels) {
    ws_serialised_header header = {WS_SERIALISED_MAGIC, kernels, 0, 0, p->pointers.length / sizeof(uint64_t)};
    ws_text_append(p->bytes, ws_text_string(&p->pointers), p->pointers.length);
    p->bytes->failed |= p->pointers.failed;
    ws_text_free(&p->pointers);
    if (p->bytes->failed) return;
    header.size = p->bytes->length;
    memcpy(p->bytes->data, &header, sizeof header);
    header.checksum = ws_serialised_checksum(p->bytes->data, header.size);
    memcpy(p->bytes->data, &header, sizeof header);
}

static void pack_outputs(packer *p, copy outputs, int count) {
    const ws_output_info *first = outputs.original;
    for (const ws_output_info *output = first; output < first + count; output++) {
        copy channels = FOLLOW(p, outputs, output->channels, output->channel_count);
        for (int c = 0; c < output->channel_count; c++)
            FOLLOW(p, channels, output->channels[c].terms, output->channels[c].count);
    }
}

static void pack_descriptor(packer *p, copy owner, const ws_descriptor *descriptor) {
    copy arrays = FOLLOW(p, owner, descriptor->arrays, descriptor->array_count);
    for (int a = 0; a < descriptor->array_count; a++) follow_text(p, arrays, &descriptor->arrays[a].name);
    copy stages = FOLLOW(p, owner, descriptor->stages, descriptor->stage_count);
    for (const ws_stage_info *stage = descriptor->stages;
         stage < descriptor->stages + descriptor->stage_count; stage++) {
        FOLLOW(p, stages, stage->sampled.list, stage->sampled.count);
        FOLLOW(p, stages, stage->written.list, stage->written.count);
        FOLLOW(p, stages, stage->injected.list, stage->injected.count);
        FOLLOW(p, stages, stage->wrapped.list, stage->wrapped.count);
    }
    copy maps = FOLLOW(p, owner, descriptor->maps, descriptor->map_count);
    for (const ws_map_info *map = descriptor->maps; map < descriptor->maps + descriptor->map_count; map++) {
        FOLLOW(p, maps, map->reads, map->read_count);
        FOLLOW(p, maps, map->writes, map->write_count);
    }
    pack_outputs(p, FOLLOW(p, owner, descriptor->records, descriptor->record_count),
                 descriptor->record_count);
    pack_outputs(p, FOLLOW(p, owner, descriptor->views, descriptor->view_count), descriptor->view_count);
    FOLLOW(p, owner, descriptor->finals, descriptor->final_count);
    FOLLOW(p, owner, descriptor->adjoint_sets, descriptor->set_count);
}

static void pack_band(packer *p, copy owner, const ws_band *band) {
    FOLLOW(p, owner, band->rows.items, band->rows.count);
    FOLLOW(p, owner, band->weights.items, band->weights.count);
}

static void pack_gpu_code(packer *p, copy owner) {
    const ws_gpu_code *code = owner.original;
    for (const ws_tiling *tiling = code->tilings; tiling < code->tilings + WS_PHASE_COUNT; tiling++)
        for (int kind = 0; kind < WS_TILE_KINDS; kind++)
            for (int which = 0; which < 2; which++)
                FOLLOW(p, owner, tiling->lookups[kind][which], tiling->lookup_counts[kind][which]);
}

static void pack_results(packer *p, copy owner, const ws_standalone_plan *plan) {
    copy list = FOLLOW(p, owner, plan->results, plan->result_count);
    for (const ws_standalone_result *result = plan->results; result < plan->results + plan->result_count;
         result++) {
        follow_text(p, list, &result->file);
        follow(p, list, &result->array.data, ws_array_bytes(&result->array));
    }
}

static void pack_formula(packer *p, copy owner, const ws_formula *formula, int roots) {
    FOLLOW(p, owner, formula->code, formula->count);
    FOLLOW(p, owner, formula->results, roots);
}

static void pack_model(packer *p, copy owner, const ws_standalone_model *model) {
    follow_text(p, owner, &model->refusal);
    copy materials = FOLLOW(p, owner, model->materials, model->material_count);
    for (int m = 0; m < model->material_count; m++) follow_text(p, materials, &model->materials[m].name);
    copy complaints = FOLLOW(p, owner, model->complaints, model->condition_count);
    for (int k = 0; k < model->condition_count; k++) follow_text(p, complaints, &model->complaints[k]);
    copy gains = FOLLOW(p, owner, model->gains, model->gain_count);
    for (int k = 0; k < model->gain_count; k++) pack_formula(p, gains, &model->gains[k], 1);
    pack_formula(p, owner, &model->conditions, model->condition_count);
    pack_formula(p, owner, &model->uniforms, model->uniform_count);
    pack_formula(p, owner, &model->coefficients, model->coefficient_count);
    FOLLOW(p, owner, model->arrays, model->coefficient_count);
}

void ws_serialise_plan(const ws_standalone_plan *plan, uint64_t kernels, ws_text *bytes) {
    packer p = {bytes, {0}};
    copy root = begin(&p, plan, sizeof *plan);
    pack_descriptor(&p, root, &plan->descriptor);
    pack_band(&p, root, &plan->job.to_whole_steps);
    pack_band(&p, root, &plan->job.to_samples);
    follow(&p, root, &plan->numbers.data, ws_array_bytes(&plan->numbers));
    if (plan->gpu_code) pack_gpu_code(&p, follow(&p, root, &plan->gpu_code, sizeof(ws_gpu_code)));
    copy fields = FOLLOW(&p, root, plan->fields, plan->field_count);
    for (int f = 0; f < plan->field_count; f++) follow_text(&p, fields, &plan->fields[f].initial);
    pack_model(&p, root, &plan->model);
    pack_results(&p, root, plan);
    finish(&p, kernels);
}

static void pack_points(packer *p, copy owner, const ws_points *points, size_t value_size) {
    const ws_sparse *matrix = &points->matrix;
    int entries = ws_entry_count(matrix);
    FOLLOW(p, owner, points->quads, points->count);
    FOLLOW(p, owner, matrix->starts, matrix->rows + 1);
    FOLLOW(p, owner, matrix->columns, entries);
    follow(p, owner, &matrix->weights, (size_t)entries * value_size);
}

void ws_serialise_shot(const ws_standalone_shot *shot, const ws_job *job, uint64_t kernels, ws_text *bytes) {
    packer p = {bytes, {0}};
    size_t value_size = ws_value_size(job->descriptor);
    copy root = begin(&p, shot, sizeof *shot);
    pack_points(&p, root, &shot->points.sources, value_size);
    pack_points(&p, root, &shot->points.receivers, value_size);
    FOLLOW(&p, root, shot->taps, shot->tap_count);
    FOLLOW(&p, root, shot->fixed, shot->fixed_count);
    follow(&p, root, &shot->signals,
           (size_t)job->total_steps * (size_t)shot->points.signal_count * value_size);
    finish(&p, kernels);
}
