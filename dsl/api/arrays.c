#include "dsl/api/handle.h"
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
    if (!ws_callers_array(values).data || values->rank > WS_AXES)
        return ws_input_error(error, WS_NOWHERE, "the array bound to '%s' needs data, a type and 1 to 3 axes",
                              name);
    if (values->memory != WAVESMITH_HOST && values->memory != WAVESMITH_CUDA)
        return ws_input_error(error, WS_NOWHERE,
                              "the array bound to '%s' must be in WAVESMITH_HOST or WAVESMITH_CUDA memory",
                              name);
    return (uintptr_t)values->data % ws_type_size(values->type == WAVESMITH_FLOAT64) == 0 ||
           ws_input_error(error, WS_NOWHERE, "the array bound to '%s' is not aligned for its type", name);
}

static bool bind(wavesmith *w, ws_bound_array **list, const char *name, const wavesmith_array *values) {
    if (values && !check_array(name, values, &w->error)) return false;
    ws_bound_array **link = list;
    while (*link && strcmp((*link)->name, name) != 0) link = &(*link)->next;
    ws_bound_array *bound = *link;
    if (list == &w->bound && !bound != !values) ws_context_clear(w->context);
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

void wavesmith_set_stream(wavesmith *w, void *stream) { w->gpu.stream = stream; }

static bool check_on_gpu(wavesmith *w, const ws_bound_array *bound, ws_error *error) {
    return ws_check_external(&w->gpu, ws_max(w->settings.device, 0), bound->values.data,
                             ws_array_bytes(&bound->values),
                             ws_path_format("the array bound to '%s'", bound->name).text, error);
}

static bool copy_to_host(wavesmith *w, ws_bound_array *bound, ws_error *error) {
    const ws_array *values = &bound->values;
    if (!check_on_gpu(w, bound, error)) return false;
    if (!bound->copy.data || ws_array_bytes(&bound->copy) != ws_array_bytes(values)) {
        ws_array_free(&bound->copy);
        if (!ws_array_create(&bound->copy, values->rank, values->shape, values->type, error)) return false;
    }
    if (!ws_read_external(&w->gpu, bound->copy.data, values->data, ws_array_bytes(values), error))
        return false;
    bound->copied_in = w->calls + 1;
    return true;
}

bool ws_read_bound(wavesmith *w, ws_bound_array *bound, ws_array *values, ws_error *error) {
    if (bound->on_gpu && bound->copied_in != w->calls + 1 && !copy_to_host(w, bound, error)) return false;
    *values = bound->values;
    if (bound->on_gpu) values->data = bound->copy.data;
    return true;
}

typedef struct {
    wavesmith *w;
    ws_bound_array *bound;
    const ws_problem *problem;
} bound_input;

static bool lend(void *data, ws_array *values, ws_error *error) {
    const bound_input *input = data;
    return ws_check_on_grid(input->problem, &input->bound->values,
                            ws_path_format("the array bound to '%s'", input->bound->name).text, WS_NOWHERE,
                            error) &&
           ws_read_bound(input->w, input->bound, values, error);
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
        if (strcmp(bound->name, WS_BOUND_WAVELETS) == 0) continue;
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
            (ws_input){.fetch = lend, .context = input};
    }
    return true;
}

static const ws_bound_array *bound_to(const wavesmith *w, const ws_input *input) {
    const ws_problem *problem = &w->context->problem;
    for (int m = 0; m < problem->equations->material_count; m++)
        if (input == &problem->model[m]) return ws_find_bound(w, problem->equations->materials[m].name);
    return ws_find_bound(
        w, ws_path_format("initial_%s", problem->equations->fields[input - problem->initial].name).text);
}

/* An array that is at fault is left for its `fetch` to complain of. */
static bool find_on_gpu(void *context, const ws_input *input, ws_array *values, void **stream) {
    wavesmith *w = context;
    const ws_bound_array *bound = bound_to(w, input);
    if (!bound || !bound->on_gpu) return false;
    int dimensions = w->context->problem.equations->dimensions;
    bool fits = bound->values.rank == dimensions;
    for (int axis = 0, k = 0; axis < WS_AXES; axis++)
        if (ws_axis_used(dimensions, axis))
            fits &= bound->values.shape[k++] == (size_t)w->context->problem.scheme.grid.size[axis];
    ws_error ignored;
    if (!fits || !check_on_gpu(w, bound, &ignored)) return false;
    *values = bound->values;
    *stream = w->gpu.stream;
    return true;
}

ws_gpu_inputs ws_bound_on_gpu(wavesmith *w) { return (ws_gpu_inputs){&w->context->problem, find_on_gpu, w}; }
