/* The statements of main: the time loop, and the way from what it records to the results. */
#include "codegen/emit/plain/main.h"

#include <string.h>

void ws_call_kernel(ws_main *m, int stage, const char *frame) {
    ws_plain_writer *w = m->w;
    const ws_stage *own = &w->program->stages[stage];
    if (!w->kernels[stage].name) return;
    ws_text arguments = {0};
    ws_text_fill(&arguments, w->kernels[stage].arguments,
                 (ws_hole[]){{"frame", ws_words(w, " + %s * CELLS", frame)}, {0}});
    ws_put_line(w, "%s%s(%s);", w->kernels[stage].name, w->run->cuda ? "<<<blocks, threads>>>" : "",
                ws_text_string(&arguments));
    ws_text_free(&arguments);
    for (const ws_update *update = own->updates; update < own->updates + own->count; update++)
        if (update->swaps)
            ws_put_line(w, "swap(&%s, &%s);", w->variables[update->variable],
                        w->variables[ws_target_of(w->program, update)]);
}

void ws_call_phase(ws_main *m, ws_phase phase) {
    for (int s = 0; s < m->w->program->phases[phase].count; s++)
        ws_call_kernel(m, m->w->program->phases[phase].first + s, "steps");
}

void ws_call_on_points(ws_main *m, const char *function, const char *to, const char *points,
                       const char *from) {
    ws_plain_writer *w = m->w;
    ws_put_line(w, "%s%s(%s, %s, %s, n, steps);", function,
                w->run->cuda ? ws_words(w, "<<<%s.count / 256 + 1, 256>>>", points) : "", to, points, from);
}

void ws_for_receivers(ws_main *m, int variable,
                      void (*visit)(ws_main *m, int variable, int channel, const char *points)) {
    ws_plain_writer *w = m->w;
    const ws_program *program = w->program;
    for (int k = 0; k < program->record_count; k++)
        for (int c = program->records[k].channels.first;
             c < program->records[k].channels.first + program->records[k].channels.count; c++) {
            bool reads = false, is_itself = strcmp(m->stems[k], program->variables[variable].name) == 0;
            for (int t = 0; t < program->channels[c].count; t++)
                reads |= program->channels[c].terms[t].variable == variable;
            const char *stem =
                is_itself ? m->stems[k] : ws_words(w, "%s_in_%s", m->stems[k], w->variables[variable]);
            if (reads) visit(m, variable, c, ws_offer_points(m, variable, c, stem));
        }
}

const char *ws_part_of_shot(ws_main *m, const char *array, const char *count) {
    return m->w->run->shots > 1 ? ws_words(m->w, "%s + shot * %s", array, count) : array;
}

bool ws_is_one_channel(const ws_plain_writer *w, const ws_output *output) {
    return w->graph->nodes[output->value].op == WS_UNKNOWN;
}

const char *ws_shot_traces_count(ws_main *m) {
    const ws_plain_run *run = m->w->run;
    for (int shot = 0; shot < run->shots; shot++)
        if (run->receiver_counts[shot] != run->receivers) return "receiver_counts[shot] * steps";
    return "receivers * steps";
}

void ws_write_elementwise(ws_main *m, const char *count, const char *const *arrays, int array_count,
                          const ws_assignment *assignments, int assignment_count) {
    ws_plain_writer *w = m->w;
    const char **elements = WS_NEW(&w->arena, const char *, array_count);
    if (!elements) return;
    for (int k = 0; k < array_count; k++) elements[k] = ws_words(w, "(double)%s[k]", arrays[k]);
    ws_put_line(w, "for (long k = 0; k < %s; k++) {", count);
    w->unknowns = elements, w->in_double = true;
    ws_write_assignments(w, assignments, assignment_count);
    w->unknowns = NULL, w->in_double = false;
    ws_put_line(w, "}");
}

/* An observable from its channels. */
static void write_observable(ws_main *m, const ws_output *output, const char *target, const char *count) {
    ws_plain_writer *w = m->w;
    const char *arrays[WS_MAX_CHANNELS];
    for (int c = 0; c < output->channels.count; c++)
        arrays[c] = m->channels[output->channels.first + c].whole;
    ws_assignment assignment = {target, ws_tidy(w, output->value), .old = WS_NONE, .result = WS_NONE};
    ws_write_elementwise(m, count, arrays, output->channels.count, &assignment, 1);
}

static void offer_result(ws_main *m, int k, ws_quantity quantity, const char *suffix, const char *count) {
    ws_plain_writer *w = m->w;
    m->stems[k] = ws_word_for(w, ws_quantity_name(w->program->equations, quantity), "quantity");
    m->results[k] = ws_offer_array(m, WS_RESULTS, ws_words(w, "%s_%s", m->stems[k], suffix),
                                   w->run->shots > 1 ? ws_words(w, "shots * %s", count) : count);
}

static void offer_results(ws_main *m) {
    ws_plain_writer *w = m->w;
    const ws_program *program = w->program;
    const ws_compile_options *options = w->run->options;
    int result = 0;
    for (int k = 0; k < program->record_count; k++, result++) {
        offer_result(m, result, options->records[k], "traces", "receivers * samples");
        for (int c = program->records[k].channels.first;
             c < program->records[k].channels.first + program->records[k].channels.count; c++) {
            ws_channel_arrays *own = &m->channels[c];
            const char *stem = ws_words(w, "%s%s", m->stems[result],
                                        ws_is_one_channel(w, &program->records[k]) ? "" : "_term");
            if (program->channels[c].half_step)
                own->raw =
                    ws_offer_array(m, WS_SURVEY, ws_words(w, "%s_half_steps", stem), "receivers * steps");
            own->whole = ws_offer_array(m, WS_SURVEY, ws_words(w, "%s_steps", stem), "receivers * steps");
            if (!own->raw) own->raw = own->whole;
        }
    }
    for (int k = 0; k < program->view_count; k++, result++) {
        const ws_output *view = &program->views[k];
        offer_result(m, result, options->views[k], "snapshots", "snapshots * view_size");
        for (int c = view->channels.first; c < view->channels.first + view->channels.count; c++)
            m->channels[c].whole =
                ws_is_one_channel(w, view)
                    ? ws_part_of_shot(m, m->results[result], "snapshots * view_size")
                    : ws_offer_array(m, WS_FIELDS, ws_words(w, "%s_term", m->stems[result]),
                                     "snapshots * view_size");
    }
    for (int k = 0; k < options->final_count; k++)
        offer_result(m, result++, (ws_quantity){false, options->finals[k]}, "final", "nodes");
}

static void wait_for_kernels(ws_plain_writer *w) {
    if (w->run->cuda) ws_put_line(w, "finish();");
}

static void write_finals(ws_main *m) {
    ws_plain_writer *w = m->w;
    const ws_program *program = w->program;
    for (int k = 0; k < w->run->options->final_count; k++)
        ws_put_line(w, "add_from_window(%s, 1, %s, grid%s);",
                    ws_part_of_shot(m, m->results[program->record_count + program->view_count + k], "nodes"),
                    w->variables[program->variable_of[w->run->options->finals[k]]], ws_stride_arguments(w));
}

static void write_snapshots(ws_main *m) {
    static const char *const weights[2] = {"weight", "half_step_weight"}, *const filters[2] = {
                                                                              "to_snapshots",
                                                                              "half_steps_to_snapshots"};
    ws_plain_writer *w = m->w;
    const ws_program *program = w->program;
    int first = program->view_count ? program->views->channels.first : program->channel_count;
    const char *idle = "";
    if (first == program->channel_count) return;
    ws_comment(w, "A snapshot is interpolated between the steps around its time.");
    ws_put_line(w, "for (long t = 0; t < snapshots; t++) {");
    for (int half = 0; half < 2; half++) {
        bool is_used = false;
        for (int c = first; c < program->channel_count; c++)
            is_used |= program->channels[c].half_step == half;
        if (is_used) ws_put_line(w, "const real %s = weight_of(%s, t, n);", weights[half], filters[half]);
        if (is_used) idle = ws_join(w, idle, " && ", ws_words(w, "%s == 0", weights[half]));
    }
    ws_put_line(w, "if (%s) continue;", idle);
    ws_call_phase(m, WS_SNAPSHOT);
    wait_for_kernels(w);
    for (const ws_channel *c = program->channels + first; c < program->channels + program->channel_count; c++)
        for (const ws_channel_term *term = c->terms; term < c->terms + c->count; term++)
            ws_put_line(w, "add_from_window(%s + t * view_size, %s, %s, view%s);",
                        m->channels[c - program->channels].whole,
                        ws_join(w, term->weight == 1 ? "" : ws_literal(w, term->weight), " * ",
                                weights[c->half_step]),
                        w->variables[term->variable], ws_stride_arguments(w));
    ws_put_line(w, "}");
}

static void write_recording(ws_main *m, int variable, int channel, const char *points) {
    ws_call_on_points(m, "record", m->channels[channel].raw, points, m->w->variables[variable]);
}

static void write_time_loop(ws_main *m) {
    ws_plain_writer *w = m->w;
    const ws_program *program = w->program;
    const ws_plain_run *run = w->run;
    ws_span step = program->phases[ws_forward_phase(w)];
    ws_call_phase(m, WS_INIT);
    if (run->lead) ws_comment(w, "A wavelet starts early, so time 0 is at step %d.", run->lead);
    ws_put_line(w, "for (long n = 0; n < steps; n++) {");
    if (run->options->final_count && run->final_step < run->steps) {
        ws_put_line(w, "if (n == %d) {", run->final_step);
        wait_for_kernels(w);
        write_finals(m);
        ws_put_line(w, "}");
    }
    write_snapshots(m);
    for (int place = 0; place < step.count; place++) {
        const ws_stage *stage = &program->stages[step.first + place];
        for (int v = 0; v < program->variable_count; v++)
            if (program->variables[v].sampled_before == place && !program->variables[v].adjoint)
                ws_for_receivers(m, v, write_recording);
        ws_call_kernel(m, step.first + place, "n");
        for (const ws_update *update = stage->updates; update < stage->updates + stage->count; update++) {
            const char *field = w->variables[update->variable];
            if (update->takes_sources && run->is_driven[update->variable])
                ws_call_on_points(m, "inject", field, ws_offer_points(m, update->variable, -1, field),
                                  "wavelets");
        }
    }
    ws_put_line(w, "}");
    wait_for_kernels(w);
    if (run->final_step == run->steps) write_finals(m);
}

static void write_outputs(ws_main *m) {
    ws_plain_writer *w = m->w;
    const ws_program *program = w->program;
    ws_blank_line(w);
    if (program->record_count) ws_comment(w, "From the steps to the samples of the traces.");
    for (int k = 0; k < program->record_count; k++) {
        const ws_output *record = &program->records[k];
        const ws_channel_arrays *first = &m->channels[record->channels.first];
        for (const ws_channel_arrays *c = first; c < first + record->channels.count; c++)
            if (c->raw != c->whole)
                ws_put_line(w, "resample(%s, to_whole_steps, %s, receivers, steps);", c->whole, c->raw);
        const char *values = first->whole;
        if (!ws_is_one_channel(w, record)) {
            values = ws_offer_array(m, WS_SURVEY, ws_words(w, "%s_steps", m->stems[k]), "receivers * steps");
            write_observable(m, record, ws_words(w, "%s[k]", values), ws_shot_traces_count(m));
        }
        ws_put_line(w, "resample(%s, to_samples, %s, receivers, steps);",
                    ws_part_of_shot(m, m->results[k], "receivers * samples"), values);
    }
    for (int k = 0; k < program->view_count; k++)
        if (!ws_is_one_channel(w, &program->views[k]))
            write_observable(m, &program->views[k],
                             ws_words(w, "%s[%sk]", m->results[program->record_count + k],
                                      w->run->shots > 1 ? "shot * snapshots * view_size + " : ""),
                             "snapshots * view_size");
}

/* A user's text stays text: all but plain characters are escaped. */
static const char *in_string(ws_plain_writer *w, const char *text) {
    const char *code = "";
    for (const unsigned char *c = (const unsigned char *)text; *c; c++)
        code = ws_words(w, *c < ' ' || *c > '~' || strchr("\"\\?()[]{}", *c) ? "%s\\%03o" : "%s%c", code, *c);
    return code;
}

static void write_saving(ws_main *m) {
    ws_plain_writer *w = m->w;
    const ws_program *program = w->program;
    int views = program->record_count, finals = views + program->view_count;
    ws_put_line(w, "mkdir(\"out\", 0777);");
    for (int k = 0; k < finals + w->run->options->final_count; k++)
        ws_put_line(w, "save(\"out/%s\", %s, %s_shape);", in_string(w, w->run->result_files[k]),
                    m->results[k],
                    k < views    ? "trace"
                    : k < finals ? "snapshot"
                                 : "final");
    for (int k = 0; k < program->equations->material_count; k++)
        if (w->gradients[k])
            ws_put_line(w, "save(\"out/%s.npy\", %s, grid_shape);", w->gradients[k], w->gradients[k]);
}

void ws_write_main(ws_plain_writer *w, ws_plain_data_list *data) {
    ws_main *m = WS_NEW(&w->arena, ws_main, 1);
    ws_text shot = {0}, ending = {0}, *out = w->out;
    bool has_shots = w->run->shots > 1;
    if (!m) return;
    m->w = w;
    w->locals = 0;
    ws_offer_basics(m);
    offer_results(m);
    w->out = &shot, w->indent = 1 + has_shots;
    write_time_loop(m);
    write_outputs(m);
    if (w->run->options->has_adjoint) ws_write_gradient_of_shot(m);
    w->out = &ending, w->indent = 1;
    write_saving(m);
    const char *code =
        ws_words(w, "%s %s %s", ws_code_in(w, &shot), ws_code_in(w, &ending), has_shots ? "shots" : "");
    ws_offer_uniforms(m, code);
    ws_choose_declarations(m, code, data);

    w->out = out, w->indent = 0;
    ws_put_line(w, "int main(void) {");
    ws_write_declarations_in(m, WS_SIZES, WS_FIELDS);
    if (has_shots) ws_put_line(w, "for (long shot = 0; shot < shots; shot++) {");
    ws_write_declarations_in(m, WS_FIELDS, WS_PARAGRAPHS);
    ws_move_text(w, &shot);
    if (has_shots) ws_release_shot(m), ws_put_line(w, "}");
    ws_blank_line(w);
    ws_move_text(w, &ending);
    ws_put_line(w, "}");
    w->arena.failed |= m->declarations.failed;
    free(m->declarations.items);
}
