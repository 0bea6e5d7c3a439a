#include "dsl/api/handle.h"
#include "dsl/api/operations/keys.h"
#include "runtime/io/io.h"
#include "runtime/system/disk.h"
#include "runtime/system/text/spelling.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

ws_bound_array *ws_find_bound(const wavesmith *w, const char *name) {
    ws_bound_array *bound = w->bound;
    while (bound && strcmp(bound->name, name) != 0) bound = bound->next;
    return bound;
}

void ws_free_bound(ws_bound_array *list) {
    for (ws_bound_array *next; list; list = next) {
        next = list->next;
        ws_array_free(&list->copy);
        free(list);
    }
}

static bool check_array(const char *name, const wavesmith_array *values, ws_error *error) {
    if (!ws_callers_array(values).data || values->rank > WS_AXES + 1)
        return ws_input_error(error, WS_NOWHERE, "the array bound to '%s' needs data, a type and 1 to 4 axes",
                              name);
    if (values->memory != WAVESMITH_HOST && values->memory != WAVESMITH_CUDA)
        return ws_input_error(error, WS_NOWHERE,
                              "the array bound to '%s' must be in WAVESMITH_HOST or WAVESMITH_CUDA memory",
                              name);
    return (uintptr_t)values->data % ws_type_size(values->type == WAVESMITH_FLOAT64) == 0 ||
           ws_input_error(error, WS_NOWHERE, "the array bound to '%s' is not aligned for its type", name);
}

static bool is_by_shot(const ws_problem *problem, int rank) {
    return problem->equations && rank == problem->equations->dimensions + 1;
}

/* Other names need another program, and so another step. The samples must not follow it. */
static void clear_context(wavesmith *w) {
    if (!w->context->serves_one_call) w->kept_sample = ws_sample_of(w);
    ws_context_clear(w->context);
}

static bool bind(wavesmith *w, ws_bound_array **list, const char *name, const wavesmith_array *values) {
    if (values && !check_array(name, values, &w->error)) return false;
    ws_bound_array **link = list;
    while (*link && strcmp((*link)->name, name) != 0) link = &(*link)->next;
    ws_bound_array *bound = *link;
    const ws_problem *problem = &w->context->problem;
    bool changes_kind = bound && values && strcmp(name, WS_BOUND_WAVELETS) != 0 &&
                        is_by_shot(problem, bound->values.rank) != is_by_shot(problem, values->rank);
    if (list == &w->bound && (!bound != !values || changes_kind) &&
        !ws_names_segment(problem->equations, name) && !ws_names_survey(problem->equations, name))
        clear_context(w);
    /* A tape reads the memory that was bound when it was made, which the caller may now free. */
    if (list == &w->bound && w->context->keys &&
        (bound ? bound->values.data : NULL) != (values ? values->data : NULL))
        wavesmith_drop_tape(w, w->context->keys->tape);
    if (!values && bound) {
        *link = bound->next;
        bound->next = NULL;
        ws_free_bound(bound);
    }
    if (!values) return true;
    if (!bound) {
        bound = *link = calloc(1, sizeof *bound + strlen(name) + 1);
        if (!bound) return ws_out_of_memory(&w->error);
        memcpy(bound->name, name, strlen(name) + 1);
    }
    bound->on_gpu = values->memory == WAVESMITH_CUDA;
    bound->values = ws_callers_array(values);
    return true;
}

wavesmith_status wavesmith_bind(wavesmith *w, const char *name, const wavesmith_array *values) {
    return ws_end_call(w, bind(w, &w->bound, name, values));
}

wavesmith_status wavesmith_bind_change(wavesmith *w, const char *name, const wavesmith_array *values) {
    return ws_end_call(w, bind(w, &w->changes, name, values));
}

wavesmith_status wavesmith_bind_observed(wavesmith *w, const char *name, const wavesmith_array *values) {
    return ws_end_call(w, bind(w, &w->observed, name, values));
}

void wavesmith_set_stream(wavesmith *w, void *stream) { w->stream = stream; }

void wavesmith_set_allocator(wavesmith *w, const wavesmith_allocator *allocator) {
    const ws_allocator *old = &w->allocator;
    if (old->release && (old->release != allocator->release || old->context != allocator->context))
        ws_context_drop_plans(w->context);
    w->allocator =
        (ws_allocator){allocator->allocate, allocator->release, allocator->context, allocator->spare_bytes};
}

bool ws_place_on_gpu(wavesmith *w, ws_array *values, const char *what, ws_error *error) {
    int number = ws_max(w->settings.device, 0);
    if (w->gpu && w->gpu->gpu != number) {
        ws_close_device(w->gpu);
        w->gpu = NULL;
    }
    if (!w->gpu && !(w->gpu = ws_open_external_device(number, error))) return false;
    ws_use_stream(values->device = w->gpu, w->stream);
    return ws_check_external(w->gpu, values->data, ws_array_bytes(values), what, error);
}

static ws_path describe(const ws_bound_array *bound) {
    return ws_path_format("the array bound to '%s'", bound->name);
}

bool ws_lend_bound(wavesmith *w, const ws_bound_array *bound, ws_array *values, ws_error *error) {
    *values = bound->values;
    return !bound->on_gpu || ws_place_on_gpu(w, values, describe(bound).text, error);
}

bool ws_read_bound(wavesmith *w, ws_bound_array *bound, ws_array *values, ws_error *error) {
    if (bound->on_gpu && bound->copied_in != w->calls + 1) {
        ws_array_free(&bound->copy);
        if (!ws_lend_bound(w, bound, &bound->copy, error) || !ws_array_move(&bound->copy, NULL, error))
            return bound->copy = (ws_array){0}, false;
        bound->copied_in = w->calls + 1;
    }
    *values = ws_array_borrow(bound->on_gpu ? &bound->copy : &bound->values);
    return true;
}

typedef struct {
    wavesmith *w;
    ws_bound_array *bound;
    const ws_problem *problem;
} bound_input;

static bool lend(void *data, ws_array *values, ws_error *error) {
    const bound_input *input = data;
    ws_array one = input->bound->values;
    if (is_by_shot(input->problem, one.rank)) {
        if (one.shape[0] != (size_t)input->problem->shot_count)
            return ws_input_error(
                error, WS_NOWHERE,
                "%s has one axis more than the grid, so it is for %zu shots, but the simulation has %d",
                describe(input->bound).text, one.shape[0], input->problem->shot_count);
        one = ws_array_entry(&one, 0);
    }
    return ws_check_on_grid(input->problem, &one, describe(input->bound).text, WS_NOWHERE, error) &&
           ws_lend_bound(input->w, input->bound, values, error);
}

bool ws_use_bound_arrays(wavesmith *w, ws_context *context, ws_error *error) {
    ws_problem *problem = &context->problem;
    ws_arena *arena = &context->storage.arena;
    int materials = problem->equations->material_count, count = materials + problem->equations->field_count;
    const char *names[WS_MAX_MATERIALS + WS_MAX_FIELDS + 1] = {0};
    for (int k = 0; w->bound && k < count; k++)
        names[k] = k < materials
                       ? problem->equations->materials[k].name
                       : ws_arena_format(arena, "initial_%s", problem->equations->fields[k - materials].name);
    for (ws_bound_array *bound = w->bound; bound; bound = bound->next) {
        if (strcmp(bound->name, WS_BOUND_WAVELETS) == 0 || ws_names_survey(problem->equations, bound->name) ||
            ws_names_segment(problem->equations, bound->name))
            continue;
        int index = ws_find_name(names, bound->name);
        ws_path initial = ws_path_format("initial_%s", bound->name);
        if (index < 0)
            return ws_input_error(
                error, WS_NOWHERE, "an array is bound to '%s', which is no material or initial field; %s",
                bound->name,
                ws_suggest(ws_find_name(names, initial.text) < 0 ? bound->name : initial.text, names).text);
        bound_input *input = WS_NEW(arena, bound_input, 1);
        if (!input) return ws_out_of_memory(error);
        *input = (bound_input){w, bound, problem};
        *(index < materials ? &problem->model[index] : &problem->initial[index - materials]) =
            (ws_input){.fetch = lend, .context = input, .by_shot = is_by_shot(problem, bound->values.rank)};
    }
    return true;
}
