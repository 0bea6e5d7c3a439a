#include "runtime/inversion/derivatives/variation.h"

#include "runtime/io/io.h"

#include <math.h>
#include <string.h>

ws_path ws_unknown_name(const ws_equations *equations, int unknown) {
    int field = unknown - WS_FIRST_INITIAL;
    if (unknown == WS_WAVELETS) return ws_path_format("wavelets");
    if (field >= 0 && field < equations->field_count)
        return ws_path_format("initial_%s", equations->fields[field].name);
    return ws_path_format("%s",
                          unknown < equations->material_count ? equations->materials[unknown].name : "");
}

bool ws_check_changes(const ws_problem *problem, const ws_portion *portion, int samples,
                      const ws_variation *changes, ws_error *error) {
    const ws_segment *segment = ws_segment_of_problem(problem);
    bool any = segment && segment->change.data;
    for (int unknown = 0; unknown < WS_UNKNOWN_COUNT; unknown++) {
        const ws_array *given = &changes->of[unknown];
        if (!given->data) continue;
        any = true;
        ws_array wanted = ws_unknown_shape(problem, samples, unknown);
        ws_array held =
            unknown == WS_WAVELETS || wanted.rank > portion->grid.rank ? wanted : ws_held_shape(portion);
        ws_path name = ws_unknown_name(problem->equations, unknown);
        if (given->rank != wanted.rank ||
            memcmp(given->shape, held.shape, (size_t)wanted.rank * sizeof(size_t)) != 0)
            return ws_input_error(error, WS_NOWHERE, "the change of %s is %s, but must be %s: %s", name.text,
                                  ws_shape_name(given->rank, given->shape).text,
                                  ws_shape_name(wanted.rank, wanted.shape).text,
                                  unknown == WS_WAVELETS ? "shots, sources and samples" : "the grid");
        if (!isfinite(ws_largest_size(given)))
            return ws_input_error(error, WS_NOWHERE, "the change of %s holds a value that is not finite",
                                  name.text);
    }
    return any ||
           ws_input_error(error, WS_NOWHERE,
                          "nothing changes; give a change of a material, an initial field or the wavelets");
}

static bool fill(ws_array shape, double value, ws_array *values, ws_error *error) {
    if (!ws_array_create(values, shape.rank, shape.shape, WS_FLOAT64, error)) return false;
    for (size_t k = 0, count = ws_array_count(values); k < count; k++) ws_array_set(values, k, value);
    return true;
}

bool ws_fetch_input(const ws_portion *portion, const ws_input *input, ws_array *values, ws_error *error) {
    if (!input->fetch) return fill(ws_held_shape(portion), input->constant, values, error);
    ws_span held = portion->held;
    ws_array fetched = {0};
    if (!ws_fetch_on_host(input, held.first, portion->communicator ? held.count : 0, &fetched, error))
        return false;
    bool is_whole = ws_array_count(&fetched) == ws_array_count(&portion->grid);
    ws_array planes = ws_planes_of(portion, &fetched, is_whole ? 0 : held.first, held);
    bool ok = ws_scaled_copy(&planes, 1, WS_FLOAT64, values, error);
    ws_array_free(&fetched);
    return ok;
}

static bool lend_planes(void *context, int first, int count, ws_array *values, ws_error *error) {
    const ws_loan *loan = context;
    ws_span held = loan->portion->held;
    if (first < held.first || first + count > held.first + held.count)
        return ws_runtime_error(error, "planes %d to %d were asked of a rank that does not hold them", first,
                                first + count - 1);
    *values = ws_planes_of(loan->portion, loan->values, held.first, (ws_span){first, count});
    return true;
}

static bool lend(void *context, ws_array *values, ws_error *error) {
    return lend_planes(context, 0, ((const ws_loan *)context)->portion->cuts.nodes, values, error);
}

ws_input ws_input_lending(const ws_loan *loan, ws_place place) {
    return (ws_input){.fetch = lend, .fetch_planes = lend_planes, .context = (void *)loan, .place = place};
}

bool ws_scaled_copy(const ws_array *values, double factor, ws_type type, ws_array *copy, ws_error *error) {
    if (!ws_array_create(copy, values->rank, values->shape, type, error)) return false;
    for (size_t k = 0, count = ws_array_count(values); k < count; k++)
        ws_array_set(copy, k, factor * ws_array_get(values, k));
    return true;
}

double ws_largest_size(const ws_array *values) {
    double largest = 0;
    for (size_t k = 0, count = ws_array_count(values); k < count; k++) {
        double size = fabs(ws_array_get(values, k));
        if (isnan(size)) return size;
        if (size > largest) largest = size;
    }
    return largest;
}
