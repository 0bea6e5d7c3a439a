#include "tests/support/agreement.h"

#include "dsl/api/handle.h"
#include "runtime/plan/parts.h"

#include <dlfcn.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int number_from_environment(const char *name, int otherwise) {
    const char *text = getenv(name);
    return text && *text ? (int)strtol(text, NULL, 10) : otherwise;
}

/* Once loaded, it is what its library name finds. */
bool use_gpu_shim(void) {
    return dlopen(SHIM_LIBRARY, RTLD_NOW | RTLD_LOCAL) && setenv("WAVESMITH_NVRTC", SHIM_LIBRARY, 1) == 0;
}

wavesmith_status set_options(wavesmith *w, const char *const *options) {
    wavesmith_status status = WAVESMITH_OK;
    for (; !status && options && *options; options += 2)
        status = wavesmith_set_option(w, options[0], options[1]);
    return status;
}

wavesmith_status load_random_simulation(wavesmith *w, int seed, const char *const *options) {
    char number[16];
    snprintf(number, sizeof number, "%d", seed);
    wavesmith_status status = wavesmith_set_option(w, "seed", number);
    if (!status) status = set_options(w, options);
    return status ? status : wavesmith_load_file(w, "tests/support/random/simulation.lua");
}

static int between(uint64_t *state, int least, int most) {
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return least + (int)((*state >> 33) % (uint64_t)(most - least + 1));
}

enum { DRAWS = 10 };

/* Not every schedule suits every simulation, so later draws keep rows whole, and the last do not block in
 * time. */
static void draw_schedule(uint64_t *state, bool on_gpu, int draw, char *text, size_t size) {
    bool blocks = between(state, 0, 3) && draw < DRAWS / 2;
    int batch = between(state, 1, 3), lanes = 1 << between(state, 0, draw < DRAWS - 1 ? 2 : 1);
    int steps = between(state, 1, on_gpu ? 4 : 12), x = between(state, 1, blocks && on_gpu ? 40 : 9);
    int y = between(state, 1, 9), z = between(state, 1, 70), warps = between(state, 1, 4);
    int unroll = between(state, 1, 3), ahead = between(state, 0, 2), band = between(state, 1, 4);
    int vector = 32 * between(state, 1, 2), planes = 1 + (band == 4);
    if (!on_gpu && !blocks)
        snprintf(text, size, "plain:unroll=%d,ahead=%d,vector=%d,batch=%d", planes, ahead, vector, batch);
    if (!on_gpu && blocks)
        snprintf(text, size,
                 "wavefront:passes=%d,steps=%d,x=%d,y=%d,z=%d,unroll=%d,ahead=%d,early=%d,vector=%d,batch=%d",
                 unroll, steps, x, y, draw < 2 ? z : 4096, planes, ahead, warps % 2, vector, batch);
    if (on_gpu && !blocks)
        snprintf(text, size, "sweep:band=%d,lanes=%d,x=%d,y=%d,z=%d,unroll=%d,ahead=%d,early=%d,batch=%d",
                 band, lanes, x, y, 2 << z % 5, unroll, ahead, warps % 2, batch);
    if (on_gpu && blocks)
        snprintf(text, size, "stream:steps=%d,lanes=%d,x=%d,warps=%d,unroll=%d,ahead=%d,batch=%d", steps,
                 lanes, x, warps, unroll, ahead, batch);
}

wavesmith_status plan_at_random(wavesmith *w, const char *backend, int seed) {
    uint64_t state = (uint64_t)seed * 0x9e3779b97f4a7c15U + (unsigned char)backend[1];
    char text[160];
    snprintf(text, sizeof text, "%d", between(&state, 1, 4));
    if (wavesmith_set(w, "backend", backend) || wavesmith_set(w, "threads", text)) return WAVESMITH_BAD_INPUT;
    wavesmith_status status = WAVESMITH_BAD_INPUT;
    for (int draw = 0; status == WAVESMITH_BAD_INPUT && draw < DRAWS; draw++) {
        draw_schedule(&state, strcmp(backend, "cuda") == 0, draw, text, sizeof text);
        if (!(status = wavesmith_set(w, "schedule", text))) status = wavesmith_plan(w);
    }
    if (!status && strcmp(backend, "cpu") == 0) ws_await_optimised(w->context->plan, NULL);
    return status;
}

static size_t value_count(const wavesmith_array *array) {
    size_t count = 1;
    for (int axis = 0; axis < array->rank; axis++) count *= array->shape[axis];
    return count;
}

static size_t value_size(const wavesmith_array *array) { return array->type == WAVESMITH_FLOAT64 ? 8 : 4; }

static double value_at(const wavesmith_array *array, size_t k) {
    return array->type == WAVESMITH_FLOAT64 ? ((const double *)array->data)[k]
                                            : ((const float *)array->data)[k];
}

/* Result number `k` of all that the simulation writes; false past the last. */
static bool name_result(const wavesmith *w, int k, char *name, size_t size) {
    const ws_problem *problem = &w->context->problem;
    int view = k - problem->record_count, final = view - problem->snapshots.count;
    if (final >= problem->final_count) return false;
    ws_quantity quantity = view < 0    ? problem->record[k]
                           : final < 0 ? problem->snapshots.quantities[view]
                                       : (ws_quantity){false, problem->final[final]};
    snprintf(name, size, "%s%s",
             view < 0    ? ""
             : final < 0 ? "snapshots_"
                         : "final_",
             ws_quantity_name(problem->equations, quantity));
    return true;
}

/* Zeros or NaN would agree for no good reason. */
static bool is_telling(wavesmith *oracle) {
    char name[96];
    bool moves = false, finite = true;
    wavesmith_array result;
    for (int k = 0; name_result(oracle, k, name, sizeof name); k++) {
        if (wavesmith_get_result(oracle, name, &result)) return false;
        for (size_t at = 0; at < value_count(&result); at++) {
            moves |= value_at(&result, at) != 0;
            finite &= isfinite(value_at(&result, at)) != 0;
        }
    }
    return moves && finite;
}

static void find_difference(wavesmith *oracle, wavesmith *w, ws_text *fault) {
    char name[96];
    wavesmith_array wanted, got;
    for (int k = 0; !fault->length && name_result(oracle, k, name, sizeof name); k++) {
        if (wavesmith_get_result(oracle, name, &wanted) || wavesmith_get_result(w, name, &got) ||
            got.type != wanted.type || value_count(&got) != value_count(&wanted)) {
            ws_text_format(fault, "%s is missing or of another shape", name);
            return;
        }
        size_t size = value_size(&got);
        for (size_t at = 0; !fault->length && at < value_count(&got); at++)
            if (memcmp((const char *)got.data + at * size, (const char *)wanted.data + at * size, size) != 0)
                ws_text_format(fault, "value %zu of %s is %.17g, not %.17g", at, name, value_at(&got, at),
                               value_at(&wanted, at));
    }
}

static void compare_once(wavesmith *oracle, wavesmith *w, const char *backend, int seed, int round,
                         ws_text *faults) {
    ws_text fault = {0};
    if (plan_at_random(w, backend, 1000 * seed + round) || wavesmith_run(w))
        ws_text_add(&fault, wavesmith_message(w));
    else if (strcmp(wavesmith_get_report(w)->backend, backend) != 0)
        ws_text_format(&fault, "it ran on %s", wavesmith_get_report(w)->backend);
    else
        find_difference(oracle, w, &fault);
    const wavesmith_report *report = wavesmith_get_report(w);
    if (fault.length)
        ws_text_format(faults, "seed=%d --backend %s --threads %d --schedule %s: %s\n", seed, backend,
                       report ? report->threads : 0, report ? report->schedule : "none", fault.data);
    ws_text_free(&fault);
}

void compare_backends(int seed, const char *const *options, const char *backends, int schedules,
                      ws_text *faults) {
    wavesmith *oracle = wavesmith_create(), *w = wavesmith_create();
    if (!oracle || !w) abort();
    if (wavesmith_set(oracle, "backend", "reference") || wavesmith_set(oracle, "threads", "1") ||
        load_random_simulation(oracle, seed, options) || wavesmith_run(oracle) ||
        load_random_simulation(w, seed, options))
        ws_text_format(faults, "seed=%d --backend reference: %s\n", seed, wavesmith_message(oracle));
    else if (!is_telling(oracle))
        ws_text_format(faults, "seed=%d: the results are all 0, or not finite\n", seed);
    else
        for (const char *rest = backends; *(rest += strspn(rest, ",")); rest += strcspn(rest, ",")) {
            char backend[16];
            snprintf(backend, sizeof backend, "%.*s", (int)strcspn(rest, ","), rest);
            for (int round = 0; round < schedules; round++)
                compare_once(oracle, w, backend, seed, round, faults);
        }
    wavesmith_destroy(w);
    wavesmith_destroy(oracle);
}
