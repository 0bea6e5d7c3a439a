#include "codegen/emit/cuda.h"

#include <string.h>

extern const char ws_template_launch[], ws_template_cuda_vectors[], ws_template_cuda_boxes[],
    ws_template_cuda_float16[];

static bool is_true(const char *condition) { return strcmp(condition, "true") == 0; }

const char *ws_parameters_code(const ws_coder *coder) {
    return coder->sizes ? "const ws_launch launch, const ws_sizes sizes" : "const ws_launch launch";
}

const char *ws_both(ws_coder *coder, const char *a, const char *b) {
    return is_true(a) ? b : is_true(b) ? a : ws_code(coder, "%s && %s", a, b);
}

const char *ws_exists_code(ws_coder *coder, int v, ws_region region) {
    const ws_variable *variable = &coder->program->variables[v];
    unsigned here = region.segments[variable->edge_axis] &
                    ws_segments_present(&coder->program->extents[variable->edge_axis]);
    if (!variable->edges || !(here & ~variable->edges)) return "true";
    return ws_on_edges_code(coder, variable->edge_axis, variable->edges, 0);
}

const char *ws_cuda_read(ws_coder *coder, const char *verb, const char *condition, const char *address) {
    if (is_true(condition)) return ws_code(coder, "%s(%s)", verb, address);
    return ws_code(coder, "%s_if(%s, %s)", verb, condition, address);
}

const char *ws_cuda_profile(ws_coder *coder, const ws_node *node) {
    unsigned clamped = coder->clamped;
    const char *index = coder->index[node->axis];
    coder->clamped = 1U << node->axis;
    coder->index[node->axis] = ws_index_code(coder, node->axis, node->offset[WS_SHIFT]);
    const char *address = ws_profile_address(coder, node);
    coder->index[node->axis] = index;
    coder->clamped = clamped;
    return ws_code(coder, node->axis == WS_FAST ? "fetch(%s)" : "splat(__ldg(%s))", address);
}

void ws_cuda_store(ws_coder *coder, const char *condition, const char *address, const char *value) {
    ws_put(coder, "%sstore(%s, %s);", is_true(condition) ? "" : ws_code(coder, "if (%s) ", condition),
           address, value);
}

ws_schedule ws_sweep_of(const ws_program *program, const ws_schedule *schedule) {
    ws_schedule sweep = *schedule;
    if (schedule->kind != WS_SWEEP)
        sweep = (ws_schedule){.kind = WS_SWEEP,
                              .steps = 1,
                              .tile = {1, 4, 32},
                              .lanes = schedule->lanes,
                              .resident = 8,
                              .unroll = 1,
                              .band = 64,
                              .early = 1};
    if (program->equations->dimensions == 1) sweep.tile[0] = sweep.tile[1] = 1;
    return sweep;
}

static void leave_out(char *settings, const char *key) {
    char *start = strstr(settings, key);
    if (!start) return;
    const char *rest = start + 1 + strcspn(start + 1, ",");
    memmove(start, rest, strlen(rest) + 1);
}

static ws_coder write_prelude(ws_program *program, const ws_layout *layout, const ws_schedule *schedule,
                              ws_sizes *sizes, ws_text *out) {
    ws_coder coder = ws_open_coder(program, layout, out);
    coder.sizes = sizes;
    coder.has_two_states = true;
    /* Kernels that differ only in these settings are the same, or take them as sizes. */
    char words[160];
    ws_format_schedule(schedule, words, sizeof words);
    leave_out(words, ",batch=");
    if (schedule->kind == WS_STREAM || sizes)
        leave_out(words, schedule->kind == WS_STREAM ? ",x=" : ",band=");
    ws_write_declarations(&coder, words);

    const char *real = ws_type_c_name(program->scheme.type);
    ws_put(&coder, "enum { LANES = %d };", schedule->lanes);
    ws_put(&coder, "typedef %s PACKED;",
           schedule->lanes == 1 ? real : ws_code(&coder, "%s%d", real, schedule->lanes));
    ws_put(&coder, "#define SHARED_STRIDE %s", program->has_shot_models ? "launch.shared_stride" : "0");
    ws_put(&coder, "#define WS_MATH inline __device__\n");
    ws_write_math(&coder);
    ws_text_format(out, "%s\n%s\n", ws_template_launch, ws_template_cuda_vectors);
    if (program->equations->dimensions == 3) ws_text_format(out, "%s\n", ws_template_cuda_boxes);
    if (program->scheme.stores_float16)
        ws_text_format(out, "typedef %s PACKED_FLOAT16;\n%s\n",
                       schedule->lanes == 1   ? "ws_float16"
                       : schedule->lanes == 2 ? "unsigned"
                                              : "uint2",
                       ws_template_cuda_float16);
    ws_write_accessors(&coder, "FETCH_CELLS", "FETCH_CELLS");
    return coder;
}

bool ws_emit_cuda_kernel(ws_program *program, const ws_layout *layout, const ws_schedule *schedule,
                         ws_phase phase, int place, ws_sizes *sizes, ws_text *out, ws_error *error) {
    ws_schedule sweep = ws_sweep_of(program, schedule);
    ws_text body = {0};
    ws_coder coder = write_prelude(program, layout, place < 0 ? schedule : &sweep, sizes, &body);
    if (place < 0)
        ws_write_stream(&coder, schedule, phase);
    else
        ws_write_sweep(&coder, &sweep, phase, place);
    if (sizes) ws_text_format(out, "struct ws_sizes {\n    long long of[%d];\n};\n\n", sizes->count);
    ws_text_add(out, ws_text_string(&body));
    body.failed |= out->failed || (sizes && sizes->failed);
    bool ok = ws_close_coder(&coder, error);
    ws_text_free(&body);
    return ok;
}

static bool emit_all(ws_program *program, const ws_layout *layout, const ws_schedule *schedule,
                     bool is_to_read, ws_text *out, ws_error *error) {
    static const ws_known_condition guards[] = {{"#ifndef WS_LAUNCH_H", true},  {"#ifndef WS_MATH_H", true},
                                                {"#ifndef WS_FLOAT16_H", true}, {"#ifndef WS_MATH", false},
                                                {"#ifdef WS_MATH_H", true},     {0}};
    ws_schedule sweep = ws_sweep_of(program, schedule);
    ws_coder coder = write_prelude(program, layout, schedule, NULL, out);
    size_t helpers = out->length;
    for (ws_phase phase = 0; phase < WS_PHASE_COUNT; phase++) {
        for (int place = 0; place < program->phases[phase].count; place++)
            ws_write_sweep(&coder, &sweep, phase, place);
        if (schedule->kind == WS_STREAM && ws_is_stepping(phase) && program->phases[phase].count)
            ws_write_stream(&coder, schedule, phase);
    }
    if (is_to_read) ws_drop_unused(&coder, helpers, guards);
    return ws_close_coder(&coder, error);
}

bool ws_emit_cuda(ws_program *program, const ws_layout *layout, const ws_schedule *schedule, ws_text *out,
                  ws_error *error) {
    return emit_all(program, layout, schedule, false, out, error);
}

bool ws_emit_cuda_to_read(ws_program *program, const ws_layout *layout, const ws_schedule *schedule,
                          ws_text *out, ws_error *error) {
    return emit_all(program, layout, schedule, true, out, error);
}
