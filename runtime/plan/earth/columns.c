/* Resamples arrays along z, between the user's grid and rows that follow a surface. */
#include "runtime/plan/earth/terrain.h"

#include <math.h>
#include <string.h>

enum { FIELD_POINTS = 4, POINTS_A_CALL = 256 };
/* In cells: a value this near a surface lies on it. */
static const double ON_SURFACE = 1e-3;

typedef struct {
    int first, count;
    double weights[FIELD_POINTS];
} stencil;

/* Lagrange weights on the values from `low` to `high`. Without `extrapolates` the nearest stands for all
 * beyond them. */
static stencil interpolate(double at, int low, int high, int points, bool extrapolates) {
    at = fmin(fmax(at, low - extrapolates), high + extrapolates);
    stencil s = {.count = ws_max(ws_min(points, high - low + 1), 0)};
    s.first = ws_min(ws_max((int)floor(at) - s.count / 2 + 1, low), high + 1 - s.count);
    for (int k = 0; k < s.count; k++) {
        s.weights[k] = 1;
        for (int j = 0; j < s.count; j++)
            if (j != k) s.weights[k] *= (at - s.first - j) / (k - j);
    }
    return s;
}

/* One column, whose levels count in cells of the user's grid from its first value. */
typedef struct {
    const ws_terrain *terrain;
    double levels[3], half;
    int nodes;
} column;

/* A value right on a sea floor may be meant for either side, so neither reads it. */
static stencil onto_row(const column *c, int row, bool is_model) {
    const ws_terrain *t = c->terrain;
    int b = t->blocks > 1 && row >= t->first_row[1];
    double share = (row + c->half - t->first_row[b]) / t->cells[b];
    if (share > 1) return (stencil){0};
    int low = (int)fmax(ceil(c->levels[b] + (b ? ON_SURFACE : -ON_SURFACE)), 0);
    int high = b + 1 < t->blocks ? (int)floor(c->levels[1] - ON_SURFACE) : c->nodes - 1 - (c->half > 0);
    double at = fmin(fmax(c->levels[b] + share * (c->levels[b + 1] - c->levels[b]), -c->half),
                     c->nodes - 1 - c->half);
    return interpolate(at, ws_min(low, high), high, is_model ? 2 : FIELD_POINTS, !is_model);
}

static stencil onto_node(const column *c, int node) {
    const ws_terrain *t = c->terrain;
    int b = t->blocks > 1 && node >= c->levels[1] - ON_SURFACE;
    if (node < c->levels[0] - ON_SURFACE || node + c->half > c->nodes - 1) return (stencil){0};
    double at =
        t->first_row[b] + t->cells[b] * (node - c->levels[b]) / (c->levels[b + 1] - c->levels[b]) - c->half;
    return interpolate(at, t->first_row[b], t->first_row[b] + t->cells[b] - (c->half > 0), FIELD_POINTS,
                       true);
}

ws_column_set ws_columns_of(const ws_earth *earth, ws_position position, int first_plane, int planes) {
    const int *size = earth->given->scheme.grid.size;
    return (ws_column_set){position, {first_plane}, {1, 1, 1}, {planes ? planes : size[0], size[1], size[2]}};
}

static column column_at(const ws_earth *earth, const ws_column_set *columns, size_t number) {
    const ws_grid *grid = &earth->given->scheme.grid;
    column c = {earth->terrain, .half = 0.5 * (columns->position >> WS_FAST & 1),
                .nodes = grid->size[WS_FAST]};
    const size_t index[2] = {number / (size_t)columns->size[1], number % (size_t)columns->size[1]};
    double at[2];
    for (int axis = 0; axis < 2; axis++)
        at[axis] = columns->first[axis] + (double)index[axis] * columns->stride[axis] +
                   0.5 * (columns->position >> axis & 1);
    for (int k = 0; k <= c.terrain->blocks; k++)
        c.levels[k] =
            (ws_level_at(earth, k, at[0], at[1]) - grid->origin[WS_FAST]) / grid->spacing[WS_FAST] - c.half;
    return c;
}

bool ws_resample_columns(const ws_earth *earth, ws_resampling how, bool transposed,
                         const ws_column_set *columns, const ws_array *given, ws_array *to, ws_error *error) {
    bool onto_grid = how == WS_FIELD_ONTO_GRID;
    const int lengths[2] = {earth->problem.scheme.grid.size[WS_FAST], columns->size[WS_FAST]};
    ws_array from = ws_array_borrow(given), shape = *given;
    shape.shape[0] = (size_t)columns->size[0];
    shape.shape[shape.rank - 1] = (size_t)lengths[onto_grid != transposed];
    bool ok =
        ws_array_move(&from, NULL, error) && ws_array_create(to, shape.rank, shape.shape, shape.type, error);
    for (size_t number = 0; ok && number < (size_t)columns->size[0] * (size_t)columns->size[1]; number++) {
        column c = column_at(earth, columns, number);
        size_t results = number * (size_t)lengths[onto_grid], operands = number * (size_t)lengths[!onto_grid];
        for (int k = 0; k < lengths[onto_grid]; k++) {
            stencil s = onto_grid ? onto_node(&c, columns->first[WS_FAST] + k * columns->stride[WS_FAST])
                                  : onto_row(&c, k, how == WS_MODEL_ONTO_ROWS);
            size_t result = results + (size_t)k, first = operands + (size_t)s.first;
            /* As differences from the first, so that equal values keep their bits. */
            double base = transposed || !s.count ? 0 : ws_array_get(&from, first), sum = base;
            for (size_t j = 0; j < (size_t)s.count; j++)
                if (transposed)
                    ws_array_set(to, first + j,
                                 ws_array_get(to, first + j) + s.weights[j] * ws_array_get(&from, result));
                else
                    sum += s.weights[j] * (ws_array_get(&from, first + j) - base);
            if (!transposed) ws_array_set(to, result, sum);
        }
    }
    ws_array_free(&from);
    return ok;
}

bool ws_resample_array(const ws_earth *earth, ws_resampling how, bool transposed, ws_position position,
                       ws_array *values, ws_error *error) {
    if (!earth || !earth->terrain || !values->data) return true;
    ws_column_set columns = ws_columns_of(earth, position, 0, 0);
    ws_array given = *values;
    *values = (ws_array){0};
    bool ok = ws_resample_columns(earth, how, transposed, &columns, &given, values, error);
    ws_array_free(&given);
    return ok;
}

typedef struct {
    const ws_earth *earth;
    const ws_input *given;
    ws_resampling how;
    ws_position position;
} mapped_input;

/* The function is asked a little inside each block, and never outside the user's grid. */
static bool sample(void *context, const double *points, int count, double *values) {
    const mapped_input *input = context;
    const ws_earth *earth = input->earth;
    const ws_grid *grid = &earth->given->scheme.grid;
    int rank = earth->equations.dimensions;
    double own[POINTS_A_CALL * WS_AXES], h = grid->spacing[WS_FAST], top = grid->origin[WS_FAST];
    for (int done = 0, batch; done < count; done += batch) {
        batch = ws_min(count - done, POINTS_A_CALL);
        memcpy(own, points + done * rank, (size_t)(batch * rank) * sizeof *own);
        for (double *p = own; p < own + batch * rank; p += rank) {
            double x = (p[0] - grid->origin[0]) / grid->spacing[0],
                   y = rank > 2 ? (p[1] - grid->origin[1]) / grid->spacing[1] : 0;
            int b;
            double z = ws_depth_at(earth, x, y, (p[rank - 1] - top) / h, &b);
            z = fmin(fmax(z, ws_level_at(earth, b, x, y) + ON_SURFACE * h),
                     ws_level_at(earth, b + 1, x, y) - ON_SURFACE * h);
            p[rank - 1] = fmin(fmax(z, top), top + (grid->size[WS_FAST] - 1) * h);
        }
        if (!input->given->sample(input->given->sample_context, own, batch, values + done)) return false;
    }
    return true;
}

/* False if the function cannot be taken off its nodes, or if memory ran out. */
static bool sample_rows(mapped_input *input, int first, int count, ws_array *values) {
    const ws_problem *problem = &input->earth->problem;
    const ws_grid *grid = &problem->scheme.grid;
    ws_array shape = ws_planes_shape(problem, count, problem->scheme.type);
    bool ok = ws_array_create(values, shape.rank, shape.shape, shape.type, &(ws_error){0});
    for (size_t done = 0, total = ws_array_count(&shape); ok && done < total; done += POINTS_A_CALL) {
        double points[POINTS_A_CALL * WS_AXES], found[POINTS_A_CALL], *next = points;
        size_t batch = total - done < POINTS_A_CALL ? total - done : POINTS_A_CALL;
        for (size_t k = done; k < done + batch; k++) {
            size_t line = k / (size_t)grid->size[2];
            const size_t node[WS_AXES] = {(size_t)first + line / (size_t)grid->size[1],
                                          line % (size_t)grid->size[1], k % (size_t)grid->size[2]};
            for (int axis = 0; axis < WS_AXES; axis++)
                if (ws_axis_used(shape.rank, axis))
                    *next++ = grid->origin[axis] + (double)node[axis] * grid->spacing[axis];
        }
        ok = sample(input, points, (int)batch, found);
        for (size_t k = 0; ok && k < batch; k++) ws_array_set(values, done + k, found[k]);
    }
    if (!ok) ws_array_free(values);
    return ok;
}

static bool fetch_planes(void *context, int first, int count, ws_array *values, ws_error *error) {
    mapped_input *input = context;
    const ws_earth *earth = input->earth;
    ws_array given = {0};
    /* This shows whether a function gives the same twice. It may fail where the model is ignored. */
    bool ok = ws_fetch_planes(earth->given, input->given, first, count, &given, error);
    if (input->how == WS_MODEL_ONTO_ROWS && input->given->sample &&
        sample_rows(input, first, count, values)) {
        if (!ok) error->status = WS_OK;
        ok = true;
    } else if (ok) {
        ws_column_set columns = ws_columns_of(earth, input->position, first, count);
        ok = ws_resample_columns(earth, input->how, false, &columns, &given, values, error);
    }
    ws_array_free(&given);
    return ok;
}

static bool fetch(void *context, ws_array *values, ws_error *error) {
    return fetch_planes(context, 0, 0, values, error);
}

static void map_input(ws_earth *earth, mapped_input mapped, ws_input *input) {
    mapped_input *kept = input->fetch ? WS_NEW(&earth->arena, mapped_input, 1) : NULL;
    if (!kept) return;
    *kept = mapped;
    input->fetch = fetch;
    input->fetch_planes = fetch_planes;
    input->context = input->sample_context = kept;
    input->refine = NULL;
    if (input->sample) input->sample = sample;
}

void ws_map_inputs(ws_earth *earth) {
    const ws_problem *given = earth->given;
    for (int m = 0; m < given->equations->material_count; m++)
        map_input(earth, (mapped_input){earth, &given->model[m], WS_MODEL_ONTO_ROWS, 0},
                  &earth->problem.model[m]);
    for (int f = 0; f < given->equations->field_count; f++)
        map_input(earth,
                  (mapped_input){earth, &given->initial[f], WS_FIELD_ONTO_ROWS,
                                 given->equations->fields[f].position},
                  &earth->problem.initial[f]);
}
