#include "runtime/workbench/emit/sources.h"

#include <inttypes.h>

static const char *template_named(ws_arena *arena, const char *name) {
    const char *path = ws_arena_format(arena, "templates/standalone/%s", name);
    const ws_bundled_file *file = ws_bundle;
    while (file->path && strcmp(file->path, path) != 0) file++;
    return file->path ? file->text : "";
}

/* Fortran ignores case, and limits the length. A number in front cannot be part of another field's name. */
static const char *constant_of(const ws_program *program, const ws_standalone_plan *standalone, int field,
                               ws_arena *arena) {
    enum { LONGEST = 40 };
    const char *name = program->variables[standalone->fields[field].array].name;
    for (int other = 0; other < field; other++)
        if (strncasecmp(name, program->variables[standalone->fields[other].array].name, LONGEST) == 0)
            return ws_arena_format(arena, "FIELD%d_%.*s", field, LONGEST, name);
    return ws_arena_format(arena, "FIELD_%.*s", LONGEST, name);
}

static const char *placement_of(int dimensions, const ws_variable *variable, ws_arena *arena) {
    const char *place = "";
    for (int axis = 0; axis < WS_AXES; axis++)
        if (variable->position >> axis & 1)
            place = ws_arena_format(arena, "%s%s%c", place, *place ? " and " : "half a cell along ",
                                    ws_axis_letter(dimensions, axis));
    return ws_arena_format(arena, "%s%s", *place ? place : "on the nodes",
                           variable->half_step ? ", half a step earlier" : "");
}

static void list_fields(const ws_program *program, const ws_standalone_plan *standalone, ws_text *in_c,
                        ws_text *in_fortran, ws_arena *arena) {
    for (int f = 0; f < standalone->field_count; f++) {
        const ws_variable *variable = &program->variables[standalone->fields[f].array];
        const char *constant = constant_of(program, standalone, f, arena);
        const char *place = placement_of(program->equations->dimensions, variable, arena);
        ws_text_format(in_c, "    %s, /* %s */\n", constant, place);
        ws_text_format(in_fortran, "  integer(c_int), parameter :: %s = %d ! %s\n", constant, f, place);
    }
}

static void list_equations(const ws_program *program, ws_text *text) {
    for (int k = 0; k < program->equations->statement_count; k++) {
        if (program->variable_of[program->equations->statements[k].field] < 0) continue;
        ws_text_add(text, "    ");
        ws_print_statement(text, program->equations, k);
        ws_text_add(text, "\n");
    }
}

/* The grid's sizes by letter, with 1 for an axis that it lacks. */
static const char *size_along(const ws_descriptor *descriptor, char letter, ws_arena *arena) {
    int axis = ws_axis_named(descriptor->dimensions, letter);
    return ws_arena_format(arena, "%d", axis < 0 ? 1 : descriptor->grid_size[axis]);
}

static void fill_templates(const ws_hole *holes, bool cuda, ws_file_set *files) {
    static const char *const names[] = {"README.md", "main.c",         "simulation.h", "simulation.c",
                                        "example.c", "simulation.f90", "example.f90"};
    ws_arena *arena = &files->arena;
    for (size_t k = 0; k < sizeof names / sizeof *names; k++)
        ws_text_fill(ws_file_set_add(files, names[k]),
                     template_named(arena, ws_arena_format(arena, "%s.in", names[k])), holes);
    ws_text_add(ws_file_set_add(files, "support/engine.c"),
                template_named(arena, cuda ? "engine_cuda.c.in" : "engine_c.c.in"));
    ws_text_format(ws_file_set_add(files, "Makefile"), "%s\n%s",
                   template_named(arena, cuda ? "cuda.mk" : "c.mk"), template_named(arena, "common.mk"));
}

void ws_add_standalone_sources(const ws_plan *plan, const ws_standalone_plan *standalone, uint64_t kernels,
                               ws_file_set *files) {
    ws_arena *arena = &files->arena;
    const ws_job *job = ws_job_of(plan);
    bool cuda = ws_target_of_plan(plan)->backend == WS_CUDA;
    for (const ws_bundled_file *file = ws_bundle; file->path; file++)
        if (cuda ? file->for_cuda : file->for_c)
            ws_text_add(ws_file_set_add(files, ws_arena_format(arena, "support/%s", file->path)), file->text);
    const ws_program *program = ws_compilation_of(plan)->program;
    ws_auto_text c_fields = {0}, fortran_fields = {0}, equations = {0};
    list_fields(program, standalone, &c_fields, &fortran_fields, arena);
    list_equations(program, &equations);
    ws_number_text dt = ws_number(job->dt, false);
    const ws_hole holes[] = {
        {"version", WAVESMITH_VERSION},
        {"kernels", cuda ? "kernels.cu" : "kernels.c"},
        {"needs", cuda ? "make, gcc, nvcc and the NVIDIA driver" : "make, and gcc or clang with OpenMP"},
        {"hash", ws_arena_format(arena, "0x%016" PRIx64, kernels)},
        {"schedule", ws_plan_report(plan)->schedule},
        {"real", ws_type_c_name(job->descriptor->type)},
        {"nx", size_along(job->descriptor, 'x', arena)},
        {"ny", size_along(job->descriptor, 'y', arena)},
        {"nz", size_along(job->descriptor, 'z', arena)},
        {"steps", ws_arena_format(arena, "%d", ws_plan_report(plan)->steps)},
        {"shots", ws_arena_format(arena, "%d", job->shot_count)},
        {"dt", ws_arena_format(arena, "%s%s", dt.text, strpbrk(dt.text, ".e") ? "" : ".0")},
        {"field", constant_of(program, standalone, 0, arena)},
        {"c_fields", ws_text_string(&c_fields)},
        {"fortran_fields", ws_text_string(&fortran_fields)},
        {"equations", ws_text_string(&equations)},
        {NULL, NULL}};
    fill_templates(holes, cuda, files);
    arena->failed |= c_fields.failed || fortran_fields.failed || equations.failed;
}
