/* The part of main that takes a shot's residuals back to the model: the transposes, in the opposite order. */
#include "codegen/emit/plain/main.h"
#include "codegen/rewrite/reverse.h"

#include <string.h>

/* The results that the misfit compares: the traces or, where there are none, the final fields. */
typedef struct {
    int count;
    const char *size; /* of each, for one shot */
    const char *residuals[WS_MAX_FIELDS + WS_MAX_OBSERVABLES];
} comparison;

static int digits_of(const ws_plain_writer *w) { return w->program->scheme.type == WS_FLOAT64 ? 15 : 7; }

static void write_misfit(ws_main *m, comparison *c) {
    ws_plain_writer *w = m->w;
    const char *squares = "";
    ws_blank_line(w);
    ws_comment(w, "The misfit is half the sum of the squared residuals. The observed data are 0 until you "
                  "replace them.");
    for (int k = 0; k < c->count; k++) {
        const char *observed = ws_new_name(w, ws_words(w, "observed_%s", m->stems[k]));
        ws_offer_file(m, WS_RESULTS, observed, (ws_plain_data){WS_DATA_OBSERVED, .index = k},
                      ws_words(w, "shots, %s", c->size));
        c->residuals[k] = ws_offer_array(m, WS_ADJOINTS, ws_words(w, "%s_residual", m->stems[k]), c->size);
        ws_put_line(w, "subtract(%s, %s, %s, %s);", c->residuals[k],
                    ws_part_of_shot(m, m->results[k], c->size), ws_part_of_shot(m, observed, c->size),
                    c->size);
        squares = ws_join(w, squares, " + ",
                          ws_words(w, "dot(%s, %s, %s)", c->residuals[k], c->residuals[k], c->size));
    }
    ws_put_line(w, c->count > 1 ? "const double misfit = (%s) / 2;" : "const double misfit = %s / 2;",
                squares);
    ws_put_line(w,
                w->run->shots > 1 ? "printf(\"misfit %%.%dg in shot %%ld\\n\", misfit, shot);"
                                  : "printf(\"misfit %%.%dg\\n\", misfit);",
                digits_of(w));
    ws_blank_line(w);
    ws_comment(
        w,
        "The residuals drive the adjoint. They are scaled, so that it stays within the range of its type.");
    ws_put_line(w, "const double scale = misfit > 0 ? misfit : 1;");
    for (int k = 0; k < c->count; k++)
        ws_put_line(w, "multiply(%s, 1 / scale, %s);", c->residuals[k], c->size);
}

/* From the adjoint of an observable's values to those of its channels. */
static void transpose_observable(ws_main *m, const ws_output *record, const char *bar,
                                 const char *const *channel_bars) {
    ws_plain_writer *w = m->w;
    int channels = record->channels.count, count = 0;
    const char *arrays[WS_MAX_CHANNELS + 1];
    for (int c = 0; c < channels; c++) arrays[c] = m->channels[record->channels.first + c].whole;
    arrays[channels] = bar;
    ws_expr cotangent = ws_leaf(w->graph, WS_UNKNOWN, channels);
    ws_seed seed = {record->value, cotangent, ws_where(w->graph, cotangent, WS_ONE, WS_ZERO)};
    ws_partial *partials = ws_reverse(w->graph, &seed, 1, WS_BIT(WS_UNKNOWN), &count);
    ws_assignment *assignments = WS_NEW(&w->arena, ws_assignment, count);
    for (int k = 0; assignments && k < count; k++)
        assignments[k] =
            (ws_assignment){ws_words(w, "%s[k]", channel_bars[w->graph->nodes[partials[k].leaf].index]),
                            .value = ws_tidy(w, partials[k].derivative), .old = WS_NONE, .result = WS_NONE};
    if (assignments && count)
        ws_write_elementwise(m, ws_shot_traces_count(m), arrays, channels + 1, assignments, count);
    free(partials);
}

static const char *offer_bar(ws_main *m, const char *name) {
    return ws_offer_array(m, WS_ADJOINTS, ws_words(m->w, "%s_bar", name), "receivers * steps");
}

static void transpose_record(ws_main *m, int k, const char *residual) {
    ws_plain_writer *w = m->w;
    const ws_output *record = &w->program->records[k];
    ws_channel_arrays *channels = &m->channels[record->channels.first];
    const char *bars[WS_MAX_CHANNELS] = {0};
    for (int c = 0; c < record->channels.count; c++)
        channels[c].raw_bar = bars[c] = offer_bar(m, channels[c].whole);
    const char *bar =
        ws_is_one_channel(w, record) ? bars[0] : offer_bar(m, ws_words(w, "%s_steps", m->stems[k]));
    ws_put_line(w, "resample_transposed(%s, to_samples, %s, receivers, steps);", bar, residual);
    if (!ws_is_one_channel(w, record)) transpose_observable(m, record, bar, bars);
    for (int c = 0; c < record->channels.count; c++)
        if (channels[c].raw != channels[c].whole)
            ws_put_line(w, "resample_transposed(%s, to_whole_steps, %s, receivers, steps);",
                        channels[c].raw_bar = offer_bar(m, channels[c].raw), bars[c]);
}

/* Only a linear map from the wavelets to the results has a transpose to test. */
static bool has_dot_product_test(ws_plain_writer *w) {
    bool has = w->run->wavelets && !ws_needs_start(w) && ws_is_linear_phase(w, WS_STEP);
    for (int k = 0; k < w->program->record_count; k++)
        has &= ws_is_linear_value(w, w->program->records[k].value);
    return has;
}

static void write_injection(ws_main *m, int variable, int channel, const char *points) {
    ws_call_on_points(m, "inject", m->w->variables[m->w->program->adjoint_of[variable]], points,
                      m->channels[channel].raw_bar);
}

static void write_adjoint_loop(ws_main *m, bool by_wavelets) {
    ws_plain_writer *w = m->w;
    const ws_program *program = w->program;
    ws_span step = program->phases[WS_IMAGING];
    int forward_count = 0;
    while (forward_count < program->variable_count && !program->variables[forward_count].adjoint)
        forward_count++;
    ws_put_line(w, "for (long n = steps - 1; n >= 0; n--) {");
    for (int place = 0; place < step.count; place++) {
        const ws_stage *stage = &program->stages[step.first + place];
        for (int v = 0; by_wavelets && v < forward_count; v++)
            if (w->run->is_driven[v] && program->variables[program->adjoint_of[v]].sampled_before == place)
                ws_call_on_points(m, "record", "wavelets_bar", ws_offer_points(m, v, -1, w->variables[v]),
                                  w->variables[program->adjoint_of[v]]);
        ws_call_kernel(m, step.first + place, "n");
        for (const ws_update *update = stage->updates; update < stage->updates + stage->count; update++)
            for (int v = 0; update->takes_sources && v < forward_count; v++)
                if (program->adjoint_of[v] == update->variable) ws_for_receivers(m, v, write_injection);
    }
    ws_put_line(w, "}");
    ws_call_phase(m, WS_INIT_ADJOINT);
    if (w->run->cuda) ws_put_line(w, "finish();");
}

static void write_dot_product_test(ws_main *m, const comparison *c) {
    ws_plain_writer *w = m->w;
    const char *forwards = "";
    for (int k = 0; k < c->count; k++)
        forwards = ws_join(w, forwards, " + ",
                           ws_words(w, "dot(%s, %s, %s)", ws_part_of_shot(m, m->results[k], c->size),
                                    c->residuals[k], c->size));
    ws_blank_line(w);
    ws_comment(
        w,
        "The results are A w for the wavelets w. If the adjoint is the transpose, (A w) . r = w . (A^T r).");
    ws_put_line(w, "const double forwards = %s;", forwards);
    ws_put_line(w, "const double backwards = dot(wavelets, wavelets_bar, %s);",
                w->run->wavelets == 1 ? "steps" : ws_words(w, "%d * steps", w->run->wavelets));
    ws_put_line(w, "printf(\"dot-product test: %%.%dg = %%.%dg\\n\", scale * forwards, scale * backwards);",
                digits_of(w), digits_of(w));
}

void ws_write_gradient_of_shot(ws_main *m) {
    ws_plain_writer *w = m->w;
    const ws_program *program = w->program;
    int records = program->record_count;
    comparison c = {records ? records : w->run->options->final_count,
                    .size = records ? "receivers * samples" : "nodes"};
    bool tests = has_dot_product_test(w);
    write_misfit(m, &c);
    for (int k = 0; k < records; k++) transpose_record(m, k, c.residuals[k]);
    for (int k = 0; !records && k < c.count; k++)
        ws_put_line(w, "add_to_window(%s, %s, grid%s);",
                    w->variables[program->adjoint_of[program->variable_of[w->run->options->finals[k]]]],
                    c.residuals[k], ws_stride_arguments(w));
    write_adjoint_loop(m, tests);
    if (w->chain_rule.name) ws_put_line(w, "%s(%s);", w->chain_rule.name, w->chain_rule.arguments);
    if (tests) write_dot_product_test(m, &c);
}
