/* Total variation: the mean size of the change from node to node, in percent of each material's scale. It
 * costs a sharp step no more than a smooth one, so it removes ripples and keeps edges. */
#include "runtime/inversion/optimiser/optimiser.h"

/* Changes well under this count by their square, which keeps the derivative continuous. */
static const double ROUNDING = 0.1;

typedef struct {
    const ws_parameterisation *params;
    const double *values;
    double scale;
} material_part;

/* The changes towards the next node along each axis of the array, and their factors. Those to or from a node
 * that the mask holds are 0. Gives their size. */
static double find_changes(const material_part *m, size_t node, double *changes, double *factors,
                           size_t *strides) {
    const ws_array *mask = &m->params->mask;
    const ws_grid *own = &m->params->problem.scheme.grid;
    double squares = ROUNDING * ROUNDING;
    size_t stride = 1;
    for (int k = mask->rank - 1; k >= 0; stride *= mask->shape[k--]) {
        int axis = k == mask->rank - 1 ? WS_FAST : k;
        bool counts = node / stride % mask->shape[k] + 1 < mask->shape[k] && ws_array_get(mask, node) != 0 &&
                      ws_array_get(mask, node + stride) != 0;
        strides[k] = counts ? stride : 0;
        factors[k] = 100 / m->scale * own->spacing[WS_FAST] / own->spacing[axis];
        changes[k] = factors[k] * (m->values[node + strides[k]] - m->values[node]);
        squares += changes[k] * changes[k];
    }
    return sqrt(squares);
}

static double sum_of_sizes(const void *context, size_t start, size_t count) {
    double sum = 0, changes[WS_AXES], factors[WS_AXES];
    for (size_t node = start; node < start + count; node++)
        sum += find_changes(context, node, changes, factors, (size_t[WS_AXES]){0}) - ROUNDING;
    return sum;
}

bool ws_add_total_variation(const ws_parameterisation *params, double weight, double *value, double *gradient,
                            ws_error *error) {
    const ws_portion *portion = &params->portion;
    weight /= (double)ws_array_count(&portion->grid);
    for (int k = 0; k < params->count; k++) {
        material_part m = {params, ws_part_of(params, params->model, k).data, params->scales[k]};
        ws_array part = ws_part_of(params, gradient, k);
        double *by = part.data;
        *value += weight * ws_sum_planes(portion, sum_of_sizes, &m);
        for (size_t node = 0; node < params->nodes; node++) {
            double changes[WS_AXES] = {0}, factors[WS_AXES] = {0};
            size_t strides[WS_AXES] = {0};
            double size = find_changes(&m, node, changes, factors, strides);
            for (int axis = 0; axis < params->mask.rank; axis++) {
                by[node] -= weight * factors[axis] * changes[axis] / size;
                by[node + strides[axis]] += weight * factors[axis] * changes[axis] / size;
            }
        }
        /* A rank's outermost planes lack their neighbours. */
        ws_auto_array spread = {0};
        if (portion->communicator && !ws_spread_planes(portion, &part, portion->held.first, &spread, error))
            return false;
        if (spread.data) memcpy(part.data, spread.data, ws_array_bytes(&part));
    }
    return true;
}
