/* The declarations in main, and the files that they read. */
#include "codegen/emit/plain/main.h"

#include <string.h>

void ws_offer(ws_main *m, ws_declaration declaration) { WS_APPEND(&m->declarations, declaration); }

const char *ws_stride_arguments(ws_plain_writer *w) { return ws_for_axes(w, ws_stride_axes(w), ", n@", ""); }

static void offer_zeros(ws_main *m, ws_paragraph paragraph, const char *name, const char *count) {
    ws_offer(m, (ws_declaration){paragraph, "real *", name, .value = ws_words(m->w, "new_array(%s)", count)});
}

const char *ws_offer_array(ws_main *m, ws_paragraph paragraph, const char *wanted, const char *count) {
    const char *name = ws_new_name(m->w, wanted);
    offer_zeros(m, paragraph, name, count);
    return name;
}

/* Names the file, and gives its path as code. */
static const char *path_of(ws_main *m, ws_plain_data *data, const char *stem) {
    bool is_text = data->kind == WS_DATA_SOURCES || data->kind == WS_DATA_RECEIVERS;
    data->name = ws_arena_format(&m->w->program->arena, "%s.%s", stem, is_text ? "txt" : "npy");
    return ws_words(m->w,
                    data->kind >= WS_DATA_WAVELETS && m->w->run->shots > 1 ? "in_shot(shot, \"%s\")"
                                                                           : "\"data/%s\"",
                    data->name);
}

void ws_offer_file(ws_main *m, ws_paragraph paragraph, const char *name, ws_plain_data data,
                   const char *shape) {
    const char *value = ws_words(m->w, "load(%s, %s)", path_of(m, &data, name), shape);
    ws_offer(m, (ws_declaration){paragraph, "const real *", name, value, .data = data});
}

const char *ws_offer_points(ws_main *m, int variable, int channel, const char *stem) {
    ws_plain_writer *w = m->w;
    ws_plain_data data = {channel < 0 ? WS_DATA_SOURCES : WS_DATA_RECEIVERS, variable, .channel = channel};
    for (const ws_declaration *d = m->declarations.items; d < m->declarations.items + m->declarations.count;
         d++)
        if (d->data.kind == data.kind && d->data.index == variable && d->data.channel == channel)
            return d->name;
    const char *name = ws_new_name(w, ws_words(w, "%s_%s", channel < 0 ? "sources" : "receivers", stem));
    const char *value = ws_words(w, "load_points(%s%s)", path_of(m, &data, name), ws_stride_arguments(w));
    ws_offer(m, (ws_declaration){WS_SURVEY, "const Points ", name, value, .data = data});
    return name;
}

static void offer_number(ws_main *m, ws_paragraph paragraph, const char *type, const char *name,
                         double value) {
    ws_offer(m, (ws_declaration){paragraph, type, name,
                                 .value = ws_words(m->w, "%s", ws_number(value, false).text)});
}

static void offer_count(ws_main *m, const char *name, int count) {
    ws_offer(m, (ws_declaration){WS_SIZES, "const long ", name, .value = ws_words(m->w, "%d", count)});
}

static const char *list_along_axes(ws_plain_writer *w, const int *values) {
    const char *list = "";
    for (int axis = 0; axis < WS_AXES; axis++)
        if (ws_letter_of(w, axis) != '-') list = ws_join(w, list, ", ", ws_words(w, "%d", values[axis]));
    return list;
}

static void offer_window(ws_main *m, const char *name, const char *remark, const int *first, const int *size,
                         const int *stride) {
    ws_plain_writer *w = m->w;
    const char *value = ws_words(w, "{%s, %s, %s}", list_along_axes(w, first), list_along_axes(w, size),
                                 list_along_axes(w, stride));
    ws_offer(m, (ws_declaration){WS_SIZES, "const Window ", name, value, .remark = remark});
}

static void offer_launch(ws_main *m) {
    static const char *const blocks[] = {"256", "32, 8", "32, 4, 2"};
    ws_plain_writer *w = m->w;
    const char *counts = "";
    for (int axis = WS_FAST, k = 0; axis >= 0; axis--)
        if (ws_letter_of(w, axis) != '-')
            counts = ws_join(w, counts, ", ",
                             ws_words(w, "(n%c - 1) / threads.%c + 1", ws_letter_of(w, axis), "xyz"[k++]));
    ws_offer(m, (ws_declaration){WS_SIZES,
                                 .value = ws_words(w, "const dim3 threads(%s), blocks(%s);",
                                                   blocks[w->program->equations->dimensions - 1], counts)});
}

static void offer_sizes(ws_main *m) {
    ws_plain_writer *w = m->w;
    const ws_plain_run *run = w->run;
    const ws_extent *extents = w->program->extents;
    const ws_grid *grid = &w->program->scheme.grid;
    int start[WS_AXES];
    bool is_padded = false;
    for (unsigned axis = 0; axis < WS_AXES; axis++) {
        start[axis] = extents[axis].grid_start;
        is_padded |= extents[axis].size != grid->size[axis];
        ws_offer(m, (ws_declaration){WS_SIZES, "const int ", ws_for_axes(w, 1U << axis, "n@", ""),
                                     ws_words(w, "%d", extents[axis].size),
                                     .remark = axis == WS_FAST && is_padded
                                                   ? "with the layers and margins around the grid"
                                                   : NULL});
    }
    for (unsigned axis = 0; axis < WS_AXES; axis++)
        offer_number(m, WS_SIZES, "const double ", ws_for_axes(w, 1U << axis, "d@", ""), grid->spacing[axis]);
    offer_number(m, WS_SIZES, "const double ", "dt", run->dt);
    for (unsigned axis = 0; axis < WS_AXES; axis++)
        offer_number(m, WS_SIZES, "const double ", ws_for_axes(w, 1U << axis, "origin_@", ""),
                     grid->origin[axis] - start[axis] * grid->spacing[axis]);
    offer_count(m, "shots", run->shots);
    offer_count(m, "steps", run->steps);
    offer_count(m, "receivers", run->receivers);
    offer_count(m, "samples", run->samples);
    offer_count(m, "snapshots", run->snapshots);
    ws_text counts = {0};
    for (int shot = 0; shot < run->shots; shot++)
        ws_text_format(&counts, "%s%d", shot ? ", " : "{", run->receiver_counts[shot]);
    ws_offer(m, (ws_declaration){WS_SIZES, "const long ", "receiver_counts",
                                 .value = ws_words(w, "%s}", ws_text_string(&counts))});
    ws_text_free(&counts);
    offer_window(m, "grid", "the script's nodes among the cells", start, grid->size, (int[]){1, 1, 1});
    offer_window(m, "view", "what a snapshot shows", run->view_first, run->view_size, run->view_stride);
    ws_offer(m, (ws_declaration){WS_SIZES, "const long ", "nodes",
                                 .value = ws_for_axes(w, WS_ALL_AXES, "grid.n@", " * ")});
    ws_offer(m, (ws_declaration){WS_SIZES, "const long ", "view_size",
                                 .value = ws_for_axes(w, WS_ALL_AXES, "view.n@", " * ")});
    if (run->cuda) offer_launch(m);
}

static void offer_on_grid(ws_main *m, ws_paragraph paragraph, const char *name, ws_plain_data data) {
    ws_plain_writer *w = m->w;
    bool is_model = data.kind == WS_DATA_MATERIAL;
    const char *value = ws_words(w, "%s(%s, grid, %s)", is_model ? "load_model" : "load_field",
                                 path_of(m, &data, is_model ? name : ws_words(w, "initial_%s", name)),
                                 ws_for_axes(w, WS_ALL_AXES, "n@", ", "));
    ws_offer(m, (ws_declaration){paragraph, is_model ? "const real *" : "real *", name, value, .data = data});
}

static void offer_model(ws_main *m) {
    ws_plain_writer *w = m->w;
    const ws_program *program = w->program;
    for (int k = 0; k < program->equations->material_count; k++)
        if (!w->run->options->varies[k])
            offer_number(m, WS_MODEL, "const double ", w->materials[k], w->run->numbers[k]);
    for (int k = 0; k < program->equations->material_count; k++) {
        if (w->run->options->varies[k])
            offer_on_grid(m, WS_MODEL, w->materials[k], (ws_plain_data){WS_DATA_MATERIAL, .index = k});
        if (w->gradients[k]) offer_zeros(m, WS_RESULTS, w->gradients[k], "nodes");
    }
    for (int v = 0; v < program->variable_count; v++)
        if (program->variables[v].role == WS_COEFFICIENT) offer_zeros(m, WS_MODEL, w->variables[v], "CELLS");
    if (w->coefficients.name)
        ws_offer(m, (ws_declaration){WS_MODEL, .value = ws_words(w, "%s(%s);", w->coefficients.name,
                                                                 w->coefficients.arguments)});
}

static void offer_sides(ws_main *m) {
    ws_plain_writer *w = m->w;
    const ws_program *program = w->program;
    for (int p = 0; p < program->profile_count; p++)
        ws_offer_file(m, WS_SIDES, w->profiles[p],
                      (ws_plain_data){WS_DATA_PROFILE, .index = p, .middle = w->is_factor[p]},
                      ws_words(w, "n%c, 1", ws_letter_of(w, program->profiles[p].axis)));
    for (int k = 0; k < program->stencil_count; k++)
        if (w->tables[k])
            ws_offer_file(m, WS_SIDES, w->tables[k], ws_stencil_table(w, k),
                          ws_words(w, "n%c, 2 * HALO + 1", ws_letter_of(w, program->stencils[k].axis)));
}

static void offer_filter(ws_main *m, ws_plain_filter filter, const char *name, const char *rows) {
    ws_plain_data data = {WS_DATA_FILTER, .index = (int)filter};
    const char *shape = ws_words(m->w, "%s, %d", rows, m->w->run->filter_widths[filter] + 1);
    const char *value = ws_words(m->w, "{%s, load(%s, %s)}", shape, path_of(m, &data, name), shape);
    ws_offer(m, (ws_declaration){WS_RESULTS, "const Filter ", name, value, .data = data});
}

static void offer_shape(ws_main *m, const char *name, const char *first, const char *axis) {
    const char *lengths = ws_join(m->w, first, ", ", ws_for_axes(m->w, WS_ALL_AXES, axis, ", "));
    ws_offer(m,
             (ws_declaration){WS_RESULTS, "const long ", name, .value = ws_words(m->w, "{%s, -1}", lengths)});
}

static void offer_fields(ws_main *m) {
    ws_plain_writer *w = m->w;
    const ws_program *program = w->program;
    const char *frames =
        program->phases[WS_INIT].count && ws_needs_start(w) ? "(steps + 1) * CELLS" : "steps * CELLS";
    for (int v = 0; v < program->variable_count; v++) {
        const ws_variable *variable = &program->variables[v];
        if (variable->field >= 0 && program->variable_of[variable->field] == v &&
            w->run->options->has_initial[variable->field])
            offer_on_grid(m, WS_FIELDS, w->variables[v], (ws_plain_data){WS_DATA_INITIAL, .index = v});
        else if (variable->role != WS_COEFFICIENT)
            offer_zeros(m, variable->adjoint ? WS_ADJOINTS : WS_FIELDS, w->variables[v],
                        variable->role == WS_TAPE ? frames : "CELLS");
    }
}

void ws_offer_basics(ws_main *m) {
    offer_sizes(m);
    offer_model(m);
    offer_sides(m);
    offer_filter(m, WS_TO_WHOLE_STEPS, "to_whole_steps", "steps");
    offer_filter(m, WS_TO_SAMPLES, "to_samples", "samples");
    offer_filter(m, WS_TO_SNAPSHOTS, "to_snapshots", "snapshots");
    offer_filter(m, WS_HALF_STEPS_TO_SNAPSHOTS, "half_steps_to_snapshots", "snapshots");
    offer_shape(m, "trace_shape", "shots, receivers, samples", "");
    offer_shape(m, "snapshot_shape", "shots, snapshots", "view.n@");
    offer_shape(m, "final_shape", "shots", "grid.n@");
    offer_shape(m, "grid_shape", "", "grid.n@");
    offer_fields(m);
    int wavelets = m->w->run->wavelets;
    ws_offer_file(m, WS_SURVEY, "wavelets", (ws_plain_data){.kind = WS_DATA_WAVELETS},
                  ws_words(m->w, "%d, steps", wavelets));
    offer_zeros(m, WS_ADJOINTS, "wavelets_bar",
                wavelets == 1 ? "steps" : ws_words(m->w, "%d * steps", wavelets));
}

void ws_offer_uniforms(ws_main *m, const char *code) {
    ws_plain_writer *w = m->w;
    ws_program *program = w->program;
    ws_assignment *assignments = WS_NEW(&w->arena, ws_assignment, program->uniform_count);
    int count = 0;
    for (int k = 0; assignments && k < program->uniform_count; k++)
        if (ws_mentions(code, w->uniforms[k]))
            assignments[count++] = (ws_assignment){ws_words(w, "const double %s", w->uniforms[k]),
                                                   ws_tidy(w, program->uniforms[k].definition),
                                                   .old = WS_NONE, .result = WS_NONE};
    ws_text lines = {0}, *out = w->out;
    w->out = &lines, w->indent = 1, w->in_double = true;
    ws_write_assignments(w, assignments, count);
    w->out = out, w->in_double = false;
    if (count) ws_offer(m, (ws_declaration){WS_MODEL, .value = ws_words(w, "%s", ws_text_string(&lines))});
    ws_text_free(&lines);
}

void ws_choose_declarations(ws_main *m, const char *code, ws_plain_data_list *data) {
    ws_text used = {0};
    ws_text_format(&used, "%s %s", code, ws_for_axes(m->w, WS_ALL_AXES, "n@", " "));
    for (bool grew = true; grew;) {
        grew = false;
        for (ws_declaration *d = m->declarations.items; d < m->declarations.items + m->declarations.count;
             d++) {
            if (d->is_used || (d->name && !ws_mentions(ws_text_string(&used), d->name))) continue;
            d->is_used = grew = true;
            ws_text_add(&used, " ");
            ws_strip_comments(&used, d->value);
            if (d->data.name) WS_APPEND(data, d->data);
        }
    }
    m->w->arena.failed |= used.failed;
    ws_text_free(&used);
}

static void write_paragraph(ws_main *m, ws_paragraph paragraph) {
    static const char *const titles[WS_PARAGRAPHS] = {
        [WS_MODEL] = "The model.",
        [WS_SIDES] = "What layers, walls and sharp contrasts do at each cell along an axis.",
        [WS_RESULTS] = "The results.",
        [WS_FIELDS] = "The wavefield.",
        [WS_SURVEY] =
            "The survey. A source's weights include dt, its amplitude, and any material that scales it.",
        [WS_ADJOINTS] = "The adjoint's arrays."};
    ws_plain_writer *w = m->w;
    const char *line = NULL, *type = "", *title = titles[paragraph];
    ws_blank_line(w);
    for (const ws_declaration *d = m->declarations.items; d < m->declarations.items + m->declarations.count;
         d++) {
        if (!d->is_used || d->paragraph != paragraph) continue;
        if (title) ws_comment(w, "%s", paragraph == WS_SURVEY && !w->run->wavelets ? "The survey." : title);
        title = NULL;
        bool is_list = d->name && *d->value == '{' && strcmp(d->type, "const long ") == 0;
        const char *item = d->name ? ws_words(w, "%s%s = %s", d->name, is_list ? "[]" : "", d->value) : "";
        bool joins = line && d->name && strcmp(type, d->type) == 0 &&
                     strlen(line) + strlen(item) + 4 * (size_t)w->indent <= 106;
        if (line && !joins) ws_put_line(w, "%s;", line);
        line = joins     ? ws_words(w, "%s, %s%s", line, strchr(type, '*') ? "*" : "", item)
               : d->name ? ws_words(w, "%s%s", d->type, item)
                         : NULL;
        type = d->name ? d->type : "";
        if (d->remark) ws_put_line(w, "%s; /* %s */", line, d->remark), line = NULL;
        if (!d->name && strchr(d->value, '\n')) ws_text_add(w->out, d->value);
        if (!d->name && !strchr(d->value, '\n')) ws_put_line(w, "%s", d->value);
    }
    if (line) ws_put_line(w, "%s;", line);
}

void ws_write_declarations_in(ws_main *m, ws_paragraph first, ws_paragraph end) {
    for (ws_paragraph paragraph = first; paragraph < end; paragraph++) write_paragraph(m, paragraph);
    ws_blank_line(m->w);
}

void ws_release_shot(ws_main *m) {
    ws_plain_writer *w = m->w;
    const char *calls = "";
    for (const ws_declaration *d = m->declarations.items; d < m->declarations.items + m->declarations.count;
         d++)
        if (d->is_used && d->paragraph >= WS_FIELDS)
            calls = ws_join(w, calls, ", ",
                            ws_words(w, "release(%s%s)", d->name, strchr(d->type, '*') ? "" : ".taps"));
    ws_blank_line(w);
    ws_put_line(w, "%s;", calls);
}
