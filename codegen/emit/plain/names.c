/* The script's names, wherever C and CUDA allow them. */
#include "codegen/emit/plain/writer.h"
#include "codegen/ir/print.h"

#include <string.h>

/* Keywords, the libraries' macros, and what the source calls. */
static const char RESERVED[] =
    "alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t char32_t "
    "class co_await co_return co_yield compl concept const const_cast consteval constexpr constinit continue "
    "decltype default delete do double dynamic_cast else enum explicit export extern false float for friend "
    "goto if inline int long mutable namespace new noexcept not not_eq nullptr operator or or_eq private "
    "protected public register reinterpret_cast requires restrict return short signed sizeof static "
    "static_assert static_cast struct switch template this thread_local throw true try typedef typeid "
    "typename typeof typeof_unqual union unsigned using virtual void volatile wchar_t while xor xor_eq "
    "errno linux unix stdin stdout stderr math_errhandling st_atime st_ctime st_mtime P_tmpdir L_tmpnam "
    "L_ctermid L_cuserid va_list abs exp log sin cos pow sqrt fabs fmin fmax expf logf sinf cosf powf sqrtf "
    "fabsf fminf fmaxf mkdir printf dim3 blockIdx blockDim threadIdx gridDim warpSize main";

/* The source's own types, functions and variables. */
static const char OWN[] =
    "real AT Filter Points Tap Window x y z nx ny nz dx dy dz dt origin_x origin_y origin_z i k n t "
    "blocks threads shot shots steps "
    "samples snapshots receivers receiver_counts wavelets wavelets_bar grid nodes view view_size "
    "misfit scale weight half_step_weight forwards backwards to_whole_steps to_samples to_snapshots "
    "half_steps_to_snapshots "
    "require check finish allocate release new_array trace_shape snapshot_shape final_shape grid_shape load "
    "save in_shot load_points inject record "
    "resample resample_transposed clamp load_model load_field add_from_window add_to_window "
    "weight_of swap dot subtract multiply row_sum compute_coefficients add_to_gradients";

bool ws_is_reserved_in_c(const char *name) { return ws_mentions(RESERVED, name); }

static bool is_reserved(const char *name) { return ws_is_reserved_in_c(name) || ws_mentions(OWN, name); }

static bool is_taken(const ws_plain_writer *w, const char *name) {
    for (int k = 0; k < w->names.count; k++)
        if (strcmp(w->names.items[k], name) == 0) return true;
    bool is_weight = strchr("CASM", name[0]) && name[1] >= '1' && name[1] <= '8' && !name[2];
    return is_weight || is_reserved(name);
}

/* The libraries have too many macros in capitals, and CUDA's, to list. */
static bool may_be_macro(const char *name) {
    bool has_capitals = strlen(name) > 2 && name[0] >= 'A' && name[0] <= 'Z' &&
                        ((name[1] >= 'A' && name[1] <= 'Z') || !strpbrk(name, "abcdefghijklmnopqrstuvwxyz") ||
                         strncmp(name, "M_", 2) == 0);
    return has_capitals || strncmp(name, "cuda", 4) == 0;
}

const char *ws_new_name(ws_plain_writer *w, const char *wanted) {
    const char *stem = may_be_macro(wanted) || is_reserved(wanted) ? ws_words(w, "%s_", wanted) : wanted,
               *name = stem;
    for (int k = 2; !w->arena.failed && is_taken(w, name); k++) name = ws_words(w, "%s_%d", stem, k);
    WS_APPEND(&w->names, name);
    return name;
}

const char *ws_word_for(ws_plain_writer *w, const char *given, const char *otherwise) {
    ws_text text = {0};
    ws_print_name(&text, given);
    const char *plain = ws_text_string(&text);
    bool is_word = text.length <= 40 && (plain[0] | 0x20) >= 'a' && (plain[0] | 0x20) <= 'z';
    const char *word = ws_words(w, "%s", is_word ? plain : otherwise);
    ws_text_free(&text);
    return word;
}

static const char *wanted_name(ws_plain_writer *w, int v) {
    const ws_program *program = w->program;
    const ws_variable *variable = &program->variables[v];
    if (program->variables[v].is_scratch)
        return ws_words(w, "%s_next", program->variables[variable->partner].name);
    bool is_adjoint_of_any = false;
    for (int forward = 0; variable->adjoint && forward < v; forward++)
        is_adjoint_of_any |= program->adjoint_of[forward] == v;
    return variable->adjoint && !is_adjoint_of_any ? ws_words(w, "work%d", ++w->locals) : variable->name;
}

/* In the order in which the stages write them. */
static void name_tapes(ws_plain_writer *w) {
    const ws_program *program = w->program;
    ws_span step = program->phases[WS_TAPING];
    int count = 0;
    for (const ws_stage *stage = program->stages + step.first;
         stage < program->stages + step.first + step.count; stage++)
        for (const ws_update *update = stage->updates; update < stage->updates + stage->count; update++)
            if (program->variables[update->variable].role == WS_TAPE)
                w->variables[update->variable] = ws_new_name(w, ws_words(w, "tape%d", ++count));
}

void ws_name_everything(ws_plain_writer *w) {
    const ws_program *program = w->program;
    for (int v = 0; v < program->variable_count; v++)
        if (program->variables[v].field >= 0) w->variables[v] = ws_new_name(w, wanted_name(w, v));
    for (int m = 0; m < program->equations->material_count; m++)
        w->materials[m] = ws_new_name(w, ws_word_for(w, program->equations->materials[m].name, "material"));
    name_tapes(w);
    for (int v = 0; v < program->variable_count; v++)
        if (!w->variables[v]) w->variables[v] = ws_new_name(w, wanted_name(w, v));
    for (int m = 0; m < program->equations->material_count; m++)
        if (w->run->options->differentiated[m])
            w->gradients[m] = ws_new_name(w, ws_words(w, "gradient_%s", w->materials[m]));
    for (int k = 0; k < program->uniform_count; k++)
        w->uniforms[k] = ws_new_name(w, program->uniforms[k].name);
    for (int p = 0; p < program->profile_count; p++)
        w->profiles[p] = ws_new_name(w, program->profiles[p].name);
}
