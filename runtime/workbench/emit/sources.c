#include "runtime/workbench/emit/sources.h"

#include <inttypes.h>

static const char *template_named(ws_arena *arena, const char *name) {
    const char *path = ws_arena_format(arena, "templates/standalone/%s", name);
    const ws_bundled_file *file = ws_bundle;
    while (file->path && strcmp(file->path, path) != 0) file++;
    return file->path ? file->text : "";
}

typedef struct {
    const char *prefix, *capitals;
    const char *lead; /* of the fields' and the materials' constants */
    ws_arena *arena;
} naming;

/* Fortran ignores case, and limits the length. A number in front cannot be part of another one's name. */
static const char *constant_of(const naming *n, const char *kind, const char *const *names, int number) {
    enum { LONGEST = 40, LONGEST_IN_FORTRAN = 63 };
    int longest =
        ws_min(LONGEST, LONGEST_IN_FORTRAN - (int)(strlen(n->lead) + strlen(kind) + strlen("128_")));
    for (int other = 0; other < number; other++)
        if (strncasecmp(names[number], names[other], (size_t)longest) == 0)
            return ws_arena_format(n->arena, "%s%s%d_%.*s", n->lead, kind, number, longest, names[number]);
    return ws_arena_format(n->arena, "%s%s_%.*s", n->lead, kind, longest, names[number]);
}

typedef struct {
    ws_text in_c, in_fortran;
    const char *first;
} constants;

static void add_constant(constants *list, const char *name, int number, const char *remark) {
    if (!number) list->first = name;
    ws_text_format(&list->in_c, "    %s, /* %s */\n", name, remark);
    ws_text_format(&list->in_fortran, "  integer(c_int), parameter :: %s = %d ! %s\n", name, number, remark);
}

static bool free_constants(constants *list) {
    bool failed = list->in_c.failed || list->in_fortran.failed;
    ws_text_free(&list->in_c);
    ws_text_free(&list->in_fortran);
    return !failed;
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

static void list_fields(const ws_program *program, const ws_standalone_plan *standalone, const naming *n,
                        constants *list) {
    const char *names[WS_MAX_FIELDS];
    for (int f = 0; f < standalone->field_count; f++) {
        const ws_variable *variable = &program->variables[standalone->fields[f].array];
        names[f] = variable->name;
        add_constant(list, constant_of(n, "FIELD", names, f), f,
                     placement_of(program->equations->dimensions, variable, n->arena));
    }
}

static void list_materials(const ws_standalone_model *model, const naming *n, constants *list) {
    const char *names[WS_MAX_MATERIALS];
    for (int m = 0; m < model->material_count; m++) {
        ws_auto_text name = {0};
        ws_print_name(&name, model->materials[m].name);
        names[m] = ws_arena_format(n->arena, "%s", ws_text_string(&name));
        add_constant(list, constant_of(n, "MATERIAL", names, m), m,
                     model->materials[m].varies ? "a value for every node" : "one number");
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

static void fill_templates(const ws_hole *holes, const char *prefix, bool cuda, ws_file_set *files) {
    static const char *const names[] = {"README.md", "main.c", "example.c", "example.f90"},
                             *const endings[] = {"h", "c", "f90"};
    ws_arena *arena = &files->arena;
    for (size_t k = 0; k < sizeof names / sizeof *names; k++)
        ws_text_fill(ws_file_set_add(files, names[k]),
                     template_named(arena, ws_arena_format(arena, "%s.in", names[k])), holes);
    for (size_t k = 0; k < sizeof endings / sizeof *endings; k++)
        ws_text_fill(ws_file_set_add(files, ws_arena_format(arena, "%s.%s", prefix, endings[k])),
                     template_named(arena, ws_arena_format(arena, "simulation.%s.in", endings[k])), holes);
    ws_text_fill(ws_file_set_add(files, "support/engine.c"),
                 template_named(arena, cuda ? "engine_cuda.c.in" : "engine_c.c.in"), holes);
    ws_text_fill(ws_file_set_add(files, "Makefile"),
                 ws_arena_format(arena, "%s\n%s", template_named(arena, cuda ? "cuda.mk" : "c.mk"),
                                 template_named(arena, "common.mk")),
                 holes);
}

static naming naming_for(const char *prefix, ws_arena *arena) {
    char *capitals = (char *)ws_arena_format(arena, "%s", prefix);
    for (char *c = capitals; *c; c++)
        if (*c >= 'a') *c = (char)(*c - 'a' + 'A');
    return (naming){prefix, capitals,
                    strcmp(prefix, WS_DEFAULT_PREFIX) == 0 ? "" : ws_arena_format(arena, "%s_", capitals),
                    arena};
}

void ws_add_standalone_sources(const ws_plan *plan, const ws_standalone_plan *standalone, uint64_t kernels,
                               const char *prefix, ws_file_set *files) {
    ws_arena *arena = &files->arena;
    const ws_job *job = ws_job_of(plan);
    bool cuda = ws_target_of_plan(plan)->backend == WS_CUDA;
    for (const ws_bundled_file *file = ws_bundle; file->path; file++)
        if (cuda ? file->for_cuda : file->for_c)
            ws_text_add(ws_file_set_add(files, ws_arena_format(arena, "support/%s", file->path)), file->text);
    const ws_program *program = ws_compilation_of(plan)->program;
    ws_auto_text equations = {0};
    naming names = naming_for(prefix, arena);
    constants fields = {.first = ""}, materials = {0};
    list_fields(program, standalone, &names, &fields);
    list_materials(&standalone->model, &names, &materials);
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
        {"prefix", names.prefix},
        {"PREFIX", names.capitals},
        {"field", fields.first},
        {"c_fields", ws_text_string(&fields.in_c)},
        {"fortran_fields", ws_text_string(&fields.in_fortran)},
        {"c_materials", ws_text_string(&materials.in_c)},
        {"fortran_materials", ws_text_string(&materials.in_fortran)},
        {"equations", ws_text_string(&equations)},
        {NULL, NULL}};
    fill_templates(holes, prefix, cuda, files);
    arena->failed |= !free_constants(&fields);
    arena->failed |= !free_constants(&materials) || equations.failed;
}
