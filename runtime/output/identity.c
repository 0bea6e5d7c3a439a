/* A hash of all that decides a run's results, so that no run resumes the folder of another.
 * Back end, schedule and threads are left out: they give the same bits. */

#include "codegen/support/hash.h"
#include "runtime/output/outputs.h"

static void mix(uint64_t *hash, const void *bytes, size_t count) { *hash = ws_hash(*hash, bytes, count); }

#define MIX(hash, ...) mix(hash, (const double[]){__VA_ARGS__}, sizeof((const double[]){__VA_ARGS__}))

static void mix_text(uint64_t *hash, const char *text) { *hash = ws_hash_text(*hash, text); }

/* As format version 1 numbers the operators. */
static int stored_number(ws_op op) { return op == WS_COORDINATE ? -1 : (int)op - (op > WS_COORDINATE); }

static void mix_equations(uint64_t *hash, const ws_equations *equations) {
    MIX(hash, equations->dimensions, equations->form);
    if (equations->method != WS_LEAPFROG) MIX(hash, equations->method);
    for (const ws_node *node = equations->graph.nodes; node < equations->graph.nodes + equations->graph.count;
         node++)
        MIX(hash, node->value, stored_number(node->op), node->operand[0], node->operand[1], node->operand[2],
            node->index, node->axis, node->offset[0], node->offset[1], node->offset[2]);
    for (int k = 0; k < equations->field_count; k++) {
        if (equations->fields[k].is_rate) continue; /* the others imply it */
        mix_text(hash, equations->fields[k].name);
        MIX(hash, equations->fields[k].position, equations->fields[k].traction);
    }
    for (int k = 0; k < equations->statement_count; k++)
        MIX(hash, equations->statements[k].field, equations->statements[k].right);
    for (int k = 0; k < equations->observable_count; k++) {
        mix_text(hash, equations->observables[k].name);
        MIX(hash, equations->observables[k].value);
    }
}

static void mix_scheme(uint64_t *hash, const ws_scheme *scheme) {
    MIX(hash, scheme->order, scheme->type, scheme->weights.points_per_wavelength);
    if (scheme->stores_float16) mix_text(hash, "float16");
    mix(hash, scheme->weights.given, sizeof scheme->weights.given);
    for (int axis = 0; axis < WS_AXES; axis++) {
        MIX(hash, scheme->grid.size[axis], scheme->grid.spacing[axis], scheme->grid.origin[axis]);
        for (const ws_side *side = scheme->sides[axis]; side < scheme->sides[axis] + 2; side++) {
            MIX(hash, side->kind, side->cells, side->speed, side->frequency, side->damping, side->method);
            for (int k = 0; k < side->held_count; k++) MIX(hash, side->held[k].field, side->held[k].value);
        }
    }
}

static bool mix_shots(uint64_t *hash, const ws_problem *problem, const ws_report *report, ws_error *error) {
    size_t count = (size_t)(report->early_steps + report->steps) + 1;
    ws_auto_array samples = {0};
    if (!ws_array_create(&samples, 1, &count, WS_FLOAT64, error)) return false;
    const ws_wavelet *sampled = NULL;
    uint32_t sum = 0;
    for (const ws_shot *shot = problem->shots; shot < problem->shots + problem->shot_count; shot++) {
        MIX(hash, shot->source_count, shot->receiver_count,
            ws_checksum(shot->receivers, (size_t)shot->receiver_count * sizeof(ws_point)));
        *hash = ws_hash_gauges(*hash, shot);
        for (int number = 0; number < shot->source_count; number++) {
            const ws_source *source = &shot->sources[number];
            const ws_wavelet *wavelet = &source->wavelet;
            if (!sampled || sampled->differentiated != wavelet->differentiated ||
                sampled->context != wavelet->context) {
                double start = -report->early_steps * report->dt;
                if (!ws_sample_wavelet(wavelet, start, report->dt, count, samples.data, error)) return false;
                sum = ws_checksum(samples.data, ws_array_bytes(&samples));
                sampled = wavelet;
            }
            MIX(hash, source->point.at[0], source->point.at[1], source->point.at[2], source->delay,
                wavelet->frequency, sum);
            for (int k = 0; k < source->term_count; k++)
                MIX(hash, source->terms[k].field, source->terms[k].coefficient);
        }
    }
    return true;
}

/* In runs of planes where the input allows it, since the whole may be too large for one rank. */
static bool mix_input(uint64_t *hash, const ws_problem *problem, const ws_input *input, ws_error *error) {
    enum { RUN_VALUES = 1 << 20 };
    const int *size = problem->scheme.grid.size;
    int planes = size[ws_axis_named(problem->equations->dimensions, 'x')];
    size_t nodes = (size_t)size[0] * (size_t)size[1] * (size_t)size[2];
    int run = (int)(RUN_VALUES / (nodes / (size_t)planes)) + 1;
    if (!input->fetch) MIX(hash, input->constant);
    for (int first = 0, count; input->fetch && first < planes; first += count) {
        ws_auto_array values = {0};
        count = ws_min(run, planes - first);
        if (!ws_fetch_on_host(input, first, count, &values, error)) return false;
        if (ws_array_count(&values) == nodes) count = planes;
        MIX(hash, ws_checksum(values.data, ws_array_bytes(&values)));
    }
    return true;
}

static bool mix_initial(uint64_t *hash, const ws_problem *problem, ws_error *error) {
    for (int k = 0; k < problem->equations->field_count; k++) {
        const ws_input *input = &problem->initial[k];
        bool at_rest = problem->equations->fields[k].is_rate && !input->fetch && input->constant == 0;
        if (!at_rest && !mix_input(hash, problem, input, error)) return false;
    }
    return true;
}

static bool mix_state(uint64_t *hash, const char *folder, int shot, ws_error *error) {
    ws_path path = ws_path_format("%s/%s", folder, ws_state_name(shot).text);
    ws_auto_mapping file = {0};
    if (!ws_map_file(path.text, &file, error)) return false;
    MIX(hash, ws_file_checksum(&file));
    return true;
}

/* Those that are given, and no more, so that a problem without them keeps its identity. */
static bool mix_surfaces(uint64_t *hash, const ws_problem *problem, ws_error *error) {
    for (int k = 0; k < 2; k++) {
        const ws_input *surface = k ? &problem->seafloor : &problem->topography;
        ws_array values = {0};
        if (!(k ? problem->has_seafloor : problem->has_topography)) continue;
        if (surface->fetch && !ws_fetch_on_host(surface, 0, 0, &values, error)) return false;
        MIX(hash, k, surface->constant, values.data ? ws_checksum(values.data, ws_array_bytes(&values)) : 0);
        ws_array_free(&values);
    }
    return true;
}

bool ws_physics_identity(const ws_problem *problem, double seconds, uint64_t *identity, ws_error *error) {
    enum { WAVELET_SAMPLES = 4096 };
    ws_scheme scheme = {.grid = problem->scheme.grid};
    for (int k = 0; k < 2 * WS_AXES; k++) {
        const ws_side *side = &problem->scheme.sides[k / 2][k % 2];
        scheme.sides[k / 2][k % 2] =
            (ws_side){.kind = side->kind, .held = side->held, .held_count = side->held_count};
    }
    *identity = WS_HASH_START;
    mix_equations(identity, problem->equations);
    mix_scheme(identity, &scheme);
    MIX(identity, problem->time.sample, problem->aperture[0], problem->aperture[1], problem->aperture[2]);
    for (int k = 0; k < problem->record_count; k++)
        MIX(identity, problem->record[k].is_observable, problem->record[k].index);
    bool ok = mix_shots(identity, problem,
                        &(ws_report){.dt = seconds / WAVELET_SAMPLES, .steps = WAVELET_SAMPLES}, error);
    for (int k = 0; ok && k < problem->equations->material_count; k++)
        ok = mix_input(identity, problem, &problem->model[k], error);
    return ok && mix_initial(identity, problem, error) && mix_surfaces(identity, problem, error);
}

bool ws_problem_identity(const ws_outputs *outputs, const ws_folder_options *options, uint64_t *identity,
                         ws_error *error) {
    const ws_problem *problem = outputs->problem;
    const ws_report *report = outputs->report;
    *identity = WS_HASH_START;
    mix_text(identity, WAVESMITH_VERSION);
    MIX(identity, problem->time.dispersion, problem->scheme.plain_interfaces);
    if (!mix_surfaces(identity, problem, error)) return false;
    mix_equations(identity, problem->equations);
    mix_scheme(identity, &problem->scheme);
    MIX(identity, report->dt, report->steps, report->sample, options->save_state, problem->aperture[0],
        problem->aperture[1], problem->aperture[2]);
    const ws_map_frame *map = &problem->map;
    if (map->is_given) MIX(identity, map->origin[0], map->origin[1], map->origin[2], map->azimuth);
    for (const ws_output_file *output = outputs->list; output < outputs->list + outputs->count; output++) {
        mix_text(identity, output->file);
        for (int k = 0; k < output->shape.rank; k++)
            MIX(identity, (double)output->shape.shape[k], output->axes[k].origin, output->axes[k].spacing);
    }
    for (int k = 0; k < problem->equations->material_count; k++) {
        double value = problem->model[k].constant;
        if (problem->model[k].fetch && !ws_material_checksum(options->model_summary, k, &value, error))
            return false;
        MIX(identity, value);
    }
    bool ok = mix_shots(identity, problem, report, error) && mix_initial(identity, problem, error);
    for (int shot = 0; ok && options->continue_from && shot < problem->shot_count; shot++)
        ok = mix_state(identity, options->continue_from, shot, error);
    return ok;
}
