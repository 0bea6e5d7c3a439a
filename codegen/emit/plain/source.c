/* Puts the parts of the file in order: the opening, the kernels, the helpers that main needs, and main. */
#include "codegen/emit/plain/writer.h"

#include <string.h>

extern const char ws_template_plain_opening[], ws_template_plain_grid[], ws_template_plain_helpers[];

/* One line for the fields of each place and time. */
static void list_fields(ws_plain_writer *w) {
    const ws_program *program = w->program;
    const char *lists[2 << WS_AXES];
    int widest = 0;
    for (int k = 0; k < 2 << WS_AXES; k++) lists[k] = "";
    for (int f = 0; f < program->equations->field_count; f++) {
        int v = program->variable_of[f];
        if (v < 0) continue;
        const char **list = &lists[2 * program->variables[v].position + program->variables[v].half_step];
        *list = ws_join(w, *list, ", ", w->variables[v]);
        widest = ws_max(widest, (int)strlen(*list));
    }
    ws_text_format(w->out, " * Before step n, cell %s of a field holds its value at this place and time:\n",
                   ws_position_words(w, 0));
    for (unsigned k = 0; k < 2 << WS_AXES; k++)
        if (*lists[k])
            ws_text_format(w->out, " *     %-*s   %s, n%s\n", ws_min(widest, 40), lists[k],
                           ws_position_words(w, k / 2), k % 2 ? " - 1/2" : "");
}

static void explain_names(ws_plain_writer *w) {
    const ws_program *program = w->program;
    unsigned kinds = 0;
    bool has_surface = false;
    for (int p = 0; p < program->profile_count; p++) {
        kinds |= 1U << program->profiles[p].kind;
        has_surface |= strncmp(program->profiles[p].name, "surface", strlen("surface")) == 0;
    }
    if (program->equations->method == WS_RK4)
        ws_text_add(w->out,
                    " *\n * A step is the classical Runge-Kutta method for du/dt = F(u), with a kernel for "
                    "each of these lines:\n"
                    " *     u_a = u + dt/2 F(u)\n *     u_b = u + dt/2 F(u_a)\n *     u_c = u + dt F(u_b)\n"
                    " *     u  += ((u_a - u) + 2 (u_b - u) + (u_c - u)) / 3 + dt/6 F(u_c)\n");
    if (kinds >> WS_PROFILE_DECAY & 1)
        ws_text_add(w->out,
                    " *\n * The absorbing layers are a convolutional PML. In them, a derivative gains a "
                    "memory, named psi, which in\n"
                    " * each step decays and takes up a share of that derivative. Elsewhere psi stays 0.\n");
    if (kinds >> WS_PROFILE_DISSIPATION & 1)
        ws_text_add(w->out, " *\n * The absorbing layers stretch the grid: in them, derivatives are "
                            "multiplied by a slowing, and a fourth\n"
                            " * difference, the loss, removes the waves that have become too short.\n");
    if (kinds >> WS_PROFILE_SPONGE & 1)
        ws_text_add(w->out,
                    " *\n * A sponge is a factor that damps the fields in a layer. It is 1 elsewhere.\n");
    if (has_surface)
        ws_text_add(w->out, " *\n * The array named surface is 1 on the free surface. There, a derivative "
                            "across it is whatever keeps the\n"
                            " * traction at 0.\n");
    if (w->run->options->has_adjoint)
        ws_text_add(w->out, " *\n * The adjoint takes the steps backwards, and u_bar in it is the derivative "
                            "of the misfit by u. A tape keeps\n"
                            " * what it needs of the forward run, for every cell and step.\n");
}

static void write_header(ws_plain_writer *w) {
    const ws_program *program = w->program;
    ws_text_format(w->out, "/* Finite differences in %dD", program->equations->dimensions);
    if (w->families) ws_text_format(w->out, " at order %d", program->scheme.order);
    ws_text_add(w->out, ", written by Wavesmith from the equations that the kernels quote.\n");
    if (!w->run->kernels_only)
        ws_text_format(w->out,
                       " * Run beside the folder data, it writes its results to the folder out. Build it "
                       "with:\n *\n *     %s\n",
                       w->run->cuda ? "nvcc -O3 -arch=native simulate.cu -o simulate"
                                    : "cc -O3 -fopenmp simulate.c -o simulate -lm");
    ws_text_add(w->out, " *\n");
    list_fields(w);
    explain_names(w);
    ws_text_add(w->out, " */\n");
}

/* The place of a cell in an array in C order. The patterns give an index and a length. */
static const char *flat_index(ws_plain_writer *w, const char *index, const char *periodic_index,
                              const char *length) {
    const char *code = "";
    for (unsigned axis = 0; axis < WS_AXES; axis++) {
        const char *own =
            ws_for_axes(w, 1U << axis, w->program->extents[axis].period ? periodic_index : index, "");
        if (!*own) continue;
        bool is_one_term = strncmp(code, "clamp", strlen("clamp")) == 0 && !strchr(code, '*');
        if (*code)
            code = ws_words(w, is_one_term ? "%s * %s" : "(%s) * %s", code,
                            ws_for_axes(w, 1U << axis, length, ""));
        code = ws_join(w, code, " + ", own);
    }
    return code;
}

/* Nested loops within a function, up to their body, which follows a short one on its line. */
static const char *nested_loops(ws_plain_writer *w, const char *pattern) {
    const char *code = "", *indent = "    ";
    for (unsigned axis = 0; axis < WS_AXES; axis++) {
        const char *loop = ws_for_axes(w, 1U << axis, pattern, "");
        if (!*loop) continue;
        code = ws_words(w, "%s%s%s%s", code, *code ? "\n" : "", indent, loop);
        indent = ws_words(w, "%s    ", indent);
    }
    return strlen(pattern) > 40 ? ws_words(w, "%s\n%s", code, indent) : ws_words(w, "%s ", code);
}

/* The rows and the columns of a window's array. */
static const char *shape_of(ws_plain_writer *w, const char *pattern) {
    const char *rest =
        w->program->equations->dimensions == 1 ? "1" : ws_for_axes(w, WS_ALL_AXES - 1, pattern, " * ");
    return ws_words(w, "%s, %s",
                    ws_for_axes(w, w->program->equations->dimensions == 1 ? WS_ALL_AXES : 1, pattern, ""),
                    rest);
}

/* Adds what `code` needs of a template. */
static void write_used(ws_plain_writer *w, const char *template, const char *weights, const char *code) {
    const ws_program *program = w->program;
    const char *strides = ws_for_axes(w, ws_stride_axes(w), ", int n@", "");
    unsigned periodic = 0;
    for (int axis = 0; axis < WS_AXES; axis++)
        periodic |= (unsigned)(program->extents[axis].period != 0) << axis;
    const ws_hole holes[] = {
        {"real", ws_type_c_name(program->scheme.type)},
        {"type", ws_type_name(program->scheme.type)},
        {"bytes", ws_words(w, "%zu", ws_type_size(program->scheme.type))},
        {"real_format", program->scheme.type == WS_FLOAT64 ? "%lf" : "%f"},
        {"device", w->run->cuda ? "__device__ " : ""},
        {"halo", ws_words(w, "%d", w->halo)},
        {"weights", weights},
        {"box", ws_for_axes(w, WS_ALL_AXES, "n@", " by ")},
        {"periodic",
         periodic ? ws_words(w, ", periodic along %s", ws_for_axes(w, periodic, "@", " and ")) : ""},
        {"at", ws_words(w, "(%s)", flat_index(w, "(@) + HALO", "WRAP(@, n@) + HALO", "(n@ + 2L * HALO)"))},
        {"cells", ws_for_axes(w, WS_ALL_AXES, "(n@ + 2L * HALO)", " * ")},
        {"nearest", flat_index(w, "clamp((c@) - grid.@, grid.n@)", "WRAP(c@, grid.n@)", "grid.n@")},
        {"cell", ws_for_axes(w, WS_ALL_AXES, "@", ", ")},
        {"free", w->run->cuda ? "cudaFree" : "free"},
        {"macro_cell", ws_for_axes(w, WS_ALL_AXES, "c@", ", ")},
        {"cell_format", ws_for_axes(w, WS_ALL_AXES, "%d", " ")},
        {"cell_addresses", ws_for_axes(w, WS_ALL_AXES, "&@", ", ")},
        {"tap_columns", ws_words(w, "%d", program->equations->dimensions + 2)},
        {"counts", ws_for_axes(w, WS_ALL_AXES, "n@", ", ")},
        {"strides", ws_for_axes(w, WS_ALL_AXES, "stride_@", ", ")},
        {"int_sizes", ws_for_axes(w, WS_ALL_AXES, "int n@", ", ")},
        {"int_strides", strides},
        {"grid_shape", shape_of(w, "grid.n@")},
        {"window_shape", shape_of(w, "w.n@")},
        {"each_cell", nested_loops(w, "for (int @ = -HALO; @ < n@ + HALO; @++)")},
        {"each_in_window",
         nested_loops(w, "for (long @ = w.@; @ < w.@ + w.n@ * w.stride_@; @ += w.stride_@)")},
        {NULL, NULL}};
    ws_text filled = {0};
    ws_text_fill(&filled, template, holes);
    ws_write_used_helpers(
        w->out, ws_text_string(&filled), code,
        (ws_known_condition[]){{"#if CUDA", w->run->cuda}, {"#if HAS_HALO", w->halo > 0}, {0}});
    w->arena.failed |= filled.failed;
    ws_text_free(&filled);
}

/* Each part holds only what those after it need, so they are written from the last. */
static void write_source(ws_plain_writer *w, ws_plain_data_list *data, ws_text *out) {
    enum { KERNELS, GRID, COEFFICIENTS, HELPERS, MAIN, PARTS };
    ws_text parts[PARTS] = {{0}}, weights = {0};
    w->out = &parts[KERNELS], ws_write_kernels(w);
    w->out = &parts[COEFFICIENTS], ws_write_coefficient_functions(w);
    if (!w->run->kernels_only) {
        w->out = &parts[MAIN], ws_write_main(w, data);
        w->out = &parts[HELPERS], write_used(w, ws_template_plain_helpers, "", ws_text_string(&parts[MAIN]));
    }
    const char *rest = "";
    for (int k = 0; k < PARTS; k++) rest = ws_join(w, rest, "\n", ws_code_in(w, &parts[k]));
    w->out = &parts[GRID], write_used(w, ws_template_plain_grid, "", rest);
    w->out = &weights, ws_text_add(&weights, "\n"), ws_write_stencil_weights(w);
    w->out = out;
    write_header(w);
    write_used(w, ws_template_plain_opening, ws_text_string(&weights),
               ws_words(w, "%s %s %s", rest, ws_code_in(w, &parts[GRID]), ws_code_in(w, &weights)));
    ws_text_free(&weights);
    for (int k = 0; k < PARTS; k++) ws_move_text(w, &parts[k]);
    while (out->length > 1 && out->data[out->length - 2] == '\n') out->data[--out->length] = '\0';
}

bool ws_emit_plain(ws_program *program, const ws_plain_run *run, ws_text *out, ws_plain_data_list *data,
                   ws_error *error) {
    ws_plain_writer *w = calloc(1, sizeof *w);
    if (!w) return ws_out_of_memory(error);
    w->program = program;
    w->graph = &program->graph;
    w->run = run;
    ws_name_everything(w);
    ws_tidy_program(w);
    ws_survey_stencils(w);
    write_source(w, data, out);
    bool failed = w->arena.failed || w->names.failed || out->failed || data->failed ||
                  program->graph.failed || program->arena.failed;
    free(w->names.items);
    ws_arena_free(&w->arena);
    free(w);
    return !failed || ws_out_of_memory(error);
}
