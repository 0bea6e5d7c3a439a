/* Values on the grid. Nothing is read or evaluated until a plan fetches it, and every fetch gives the same
 * values.
 *
 * Small inputs are kept. Large ones are made again, and only on the planes that are wanted, so that they add
 * nothing to the peak memory. That would change a function that draws random numbers, or a file that has been
 * saved again: the function is then kept too, and the file refused. */
#include "dsl/builder/internal.h"

#include <math.h>
#include <string.h>
#include <sys/stat.h>

enum { MOST_KEPT_VALUES = 8 << 20, POINTS_A_CALL = 1024 };

/* A function's values on one grid. They belong to the value, which copies of a simulation share. */
typedef struct ws_function_values {
    struct ws_function_values *next;
    ws_grid points; /* its origin is that of the first point */
    ws_array *values;
    bool unrepeatable;
} function_values;

typedef struct ws_grid_input {
    struct ws_grid_input *next;
    wavesmith_problem *p;
    int dimensions;
    ws_grid grid;
    ws_type type;
    ws_given given; /* its error is not used after the reading */
    function_values *cached;
    const char *path;
    ws_read_options options;
    uint64_t stamp; /* of the file as it was first read; 0 before */
    ws_array *kept; /* of a file or an array */
} grid_input;

/* With no data. */
static ws_array grid_shape(int dimensions, const ws_grid *grid, ws_type type) {
    ws_array shaped = {.type = type};
    for (int axis = 0; axis < WS_AXES; axis++)
        if (ws_axis_used(dimensions, axis)) shaped.shape[shaped.rank++] = (size_t)grid->size[axis];
    return shaped;
}

static bool is_small(const wavesmith_problem *p) {
    const int *size = p->problem.scheme.grid.size;
    int count = 0;
    for (const grid_input *input = p->inputs; input; input = input->next) count++;
    return (double)ws_max(count, 1) * size[0] * size[1] * size[2] <= MOST_KEPT_VALUES;
}

static bool check_shape(ws_array grid, const ws_array *array, const char *name, ws_place place,
                        ws_error *error) {
    return (array->rank == grid.rank &&
            memcmp(array->shape, grid.shape, (size_t)grid.rank * sizeof(size_t)) == 0) ||
           ws_input_error(error, place, "%s is %s, but the grid is %s; arrays are indexed [x][y][z]", name,
                          ws_shape_name(array->rank, array->shape).text,
                          ws_shape_name(grid.rank, grid.shape).text);
}

bool ws_check_on_grid(const ws_problem *problem, const ws_array *array, const char *name, ws_place place,
                      ws_error *error) {
    return check_shape(grid_shape(problem->equations->dimensions, &problem->scheme.grid, array->type), array,
                       name, place, error);
}

/* Creates `count` planes of the grid, or with 0 all. */
static bool create_planes(const grid_input *input, int count, ws_array *values, ws_error *error) {
    ws_array shaped = grid_shape(input->dimensions, &input->grid, input->type);
    if (count) shaped.shape[0] = (size_t)count;
    return ws_array_create(values, shaped.rank, shaped.shape, shaped.type, error);
}

static size_t plane_size(const ws_array *values) { return ws_array_count(values) / values->shape[0]; }

static bool round_planes(const grid_input *input, const ws_array *whole, int first, int count,
                         ws_array *values, ws_error *error) {
    if (!create_planes(input, count, values, error)) return false;
    size_t start = (size_t)first * plane_size(whole), total = ws_array_count(values);
    for (size_t k = 0; k < total; k++) ws_array_set(values, k, ws_array_get(whole, start + k));
    return true;
}

/* Fills `values` from the node `start` on. */
static bool evaluate(const grid_input *input, size_t start, ws_array *values, bool allows_random,
                     bool *used_random, ws_error *error) {
    const ws_function *function = input->given.value->function;
    const ws_grid *grid = &input->cached->points;
    int rank = input->dimensions;
    double points[POINTS_A_CALL * WS_AXES], results[POINTS_A_CALL];
    int node[WS_AXES];
    for (int axis = WS_FAST; axis >= 0; start /= (size_t)grid->size[axis--])
        node[axis] = (int)(start % (size_t)grid->size[axis]);
    for (size_t done = 0, total = ws_array_count(values); done < total; done += POINTS_A_CALL) {
        ws_evaluation at = {
            .points = points, .rank = rank, .values = results, .allows_random = allows_random};
        at.count = total - done < POINTS_A_CALL ? total - done : POINTS_A_CALL;
        for (double *point = points; point < points + at.count * (size_t)rank;) {
            for (int axis = 0; axis < WS_AXES; axis++)
                if (ws_axis_used(rank, axis))
                    *point++ = grid->origin[axis] + node[axis] * grid->spacing[axis];
            for (int axis = WS_FAST; axis >= 0 && ++node[axis] == grid->size[axis]; axis--) node[axis] = 0;
        }
        bool ok = function->evaluate(function, &at, error);
        *used_random |= at.used_random;
        if (!ok || (at.used_random && !allows_random)) return false;
        for (size_t k = 0; k < at.done; k++) ws_array_set(values, done + k, results[k]);
        if (at.done == at.count) continue;
        ws_path where = {""};
        for (size_t k = at.done * (size_t)rank; k < (at.done + 1) * (size_t)rank; k++)
            where = ws_path_format("%s%s%s", where.text, *where.text ? ", " : "",
                                   ws_number(points[k], true).text);
        return ws_input_error(error, input->given.place,
                              "the function for %s returns %s at (%s); it must return a number everywhere",
                              input->given.name, at.not_a_number, where.text);
    }
    return true;
}

/* Whether the function gives the first of these values again, as one with a generator of its own does not. */
static bool repeats(const grid_input *input, size_t start, const ws_array *values) {
    double room = 0;
    ws_array again = {.rank = 1, .shape = {1}, .type = values->type, .data = &room};
    ws_error ignored;
    return evaluate(input, start, &again, false, &(bool){false}, &ignored) &&
           memcmp(again.data, values->data, ws_type_size(values->type)) == 0;
}

/* Evaluates the function on the whole grid and keeps the values, unless that is done. */
static bool keep_values(const grid_input *input, ws_error *error) {
    function_values *cached = input->cached;
    if (!cached || cached->values->data) return true;
    ws_array shaped = grid_shape(input->dimensions, &input->grid, WS_FLOAT64), values = {0};
    bool used_random = false, ok = ws_array_create(&values, shaped.rank, shaped.shape, WS_FLOAT64, error) &&
                                   evaluate(input, 0, &values, true, &used_random, error);
    if (!ok) ws_array_free(&values);
    *cached->values = values;
    cached->unrepeatable = ok && (used_random || !repeats(input, 0, &values));
    return ok;
}

static bool fetch_function(grid_input *input, int first, int count, ws_array *values, ws_error *error) {
    wavesmith_problem *p = input->p;
    function_values *cached = input->cached;
    if (!cached->values->data && !p->uses_random && !is_small(p)) {
        if (!create_planes(input, count, values, error)) return false;
        size_t start = (size_t)first * plane_size(values);
        bool ok = evaluate(input, start, values, false, &p->uses_random, error);
        if (ok && repeats(input, start, values)) return true;
        if (!ok && !p->uses_random) return false;
        if (ok && values->shape[0] < grid_shape(input->dimensions, &input->grid, values->type).shape[0])
            return ws_input_error(
                error, input->given.place,
                "the function for %s gives another value when it is called again, and a grid this "
                "large is taken in parts; use math.random, or give an array or a file",
                input->given.name);
        if (!ok) ws_array_free(values);
        *cached->values = *values;
        cached->unrepeatable = ok;
        *values = (ws_array){0};
    }
    /* All in one order, so that each function gets the same random numbers whichever is wanted first. */
    for (const grid_input *each = cached->values->data ? NULL : p->inputs; each; each = each->next)
        if (!keep_values(each, error)) return false;
    return keep_values(input, error) && round_planes(input, cached->values, first, count, values, error);
}

static uint64_t stamp_of(const char *path) {
    struct stat file = {0};
    stat(path, &file); /* the reader reports a file that is missing */
    const int64_t facts[] = {(int64_t)file.st_ino, file.st_size, file.st_mtim.tv_sec, file.st_mtim.tv_nsec};
    return (uint64_t)ws_checksum(facts, sizeof facts) + 1;
}

static bool fetch_file(grid_input *input, ws_array *values, ws_error *error) {
    const ws_problem *problem = &input->p->problem;
    if (!input->stamp) input->stamp = stamp_of(input->path);
    if (input->stamp != stamp_of(input->path))
        return ws_input_error(error, input->given.place,
                              "%s: %s has changed since it was first read; start again", input->given.name,
                              input->path);
    if (!ws_read_onto_grid(input->path, &input->options, input->dimensions, &input->grid, values, error)) {
        input->stamp = 0;
        ws_error_set(error, error->status, input->given.place, "%s: %s", input->given.name, error->message);
        return false;
    }
    /* With an aperture, every shot cuts its window from the whole. */
    bool has_aperture = problem->aperture[0] > 0 || problem->aperture[1] > 0 || problem->aperture[2] > 0;
    if (!has_aperture && !is_small(input->p)) return true;
    if (!ws_array_detach(values, error)) return false;
    *input->kept = *values;
    *values = ws_array_borrow(input->kept);
    return true;
}

static bool fetch_planes(void *context, int first, int count, ws_array *values, ws_error *error) {
    grid_input *input = context;
    ws_given given = input->given;
    *values = ws_array_borrow(input->kept);
    bool ok = true;
    if (!ws_has(given))
        ok = ws_input_error(error, given.place,
                            "%s is missing; give a number, a function of position, a file name or an array",
                            given.name);
    else if (input->cached)
        ok = fetch_function(input, first, count, values, error);
    else if (input->path)
        ok = values->data || fetch_file(input, values, error);
    else if (!check_shape(grid_shape(input->dimensions, &input->grid, input->type), input->kept, given.name,
                          given.place, error))
        ok = false;
    else if (given.kind == WS_VALUE_TABLE || given.value->from_lists)
        ok = round_planes(input, input->kept, 0, 0, values, error);
    if (!ok) ws_array_free(values);
    return ok;
}

static bool fetch(void *context, ws_array *values, ws_error *error) {
    return fetch_planes(context, 0, 0, values, error);
}

static bool sample(void *context, const double *points, int count, double *values) {
    const grid_input *input = context;
    const ws_function *function = input->given.value->function;
    ws_evaluation at = {
        .points = points, .rank = input->dimensions, .count = (size_t)count, .values = values};
    return !input->cached->unrepeatable && function->evaluate(function, &at, &(ws_error){0}) &&
           !at.used_random && at.done == at.count;
}

static bool refine(void *context, int *factors, ws_array *values, ws_error *error) {
    const grid_input *input = context;
    ws_read_options options = input->options;
    ws_grid grid = input->grid;
    ws_auto_array corner = {0};
    double spacing[WS_MAX_RANK];
    options.keeps_zeros = true;
    options.spacing_found = spacing;
    for (int axis = 0; axis < WS_AXES; axis++) {
        grid.size[axis] = values ? (grid.size[axis] - 1) * factors[axis] + 1 : 1;
        grid.spacing[axis] /= values ? factors[axis] : 1;
    }
    if (!ws_read_onto_grid(input->path, &options, input->dimensions, &grid, values ? values : &corner, error))
        return false;
    for (int axis = 0, k = 0; !values && axis < WS_AXES; axis++) {
        if (!ws_axis_used(input->dimensions, axis)) continue;
        double most = fmin(1024, 1e9 / input->grid.size[axis]);
        factors[axis] =
            ws_max(factors[axis], (int)fmin(ceil(grid.spacing[axis] / fabs(spacing[k++]) - 1e-3), most));
    }
    return true;
}

static void read_function(grid_input *input, ws_position position) {
    ws_value *value = input->given.value;
    int dimensions = input->dimensions;
    bool is_map = dimensions == 2 && input->p->equations.dimensions == 3;
    const char *axes = is_map ? "x, y" : ws_axes_text(dimensions), *names = value->function->parameters;
    /* A function(x, z) on a 3D grid would take y for z. */
    for (int k = 0; names[k]; k++)
        if (strchr(ws_axes_text(input->p->equations.dimensions), names[k]) &&
            (k >= dimensions || names[k] != *ws_axis_names(dimensions + is_map)[k]))
            ws_reject(input->given, "takes %c as argument %d, but positions on this grid are (%s)", names[k],
                      k + 1, axes);
    function_values wanted = {.next = value->cached, .points = input->grid};
    for (int axis = 0; axis < WS_AXES; axis++)
        if (position >> axis & 1) wanted.points.origin[axis] += wanted.points.spacing[axis] / 2;
    for (input->cached = value->cached; input->cached; input->cached = input->cached->next) {
        const ws_grid *a = &input->cached->points, *b = &wanted.points;
        bool same = true;
        for (int k = 0; k < WS_AXES; k++)
            same &=
                a->size[k] == b->size[k] && a->spacing[k] == b->spacing[k] && a->origin[k] == b->origin[k];
        if (same) return;
    }
    wanted.values = ws_own_array(value->tree, (ws_array){0});
    input->cached = WS_NEW_FOR(input->given, value->tree, function_values, 1);
    if (input->cached) *(value->cached = input->cached) = wanted;
}

static void read_file(grid_input *input, ws_tree *owner) {
    ws_given given = input->given;
    int dimensions = input->dimensions;
    ws_read_options *options = &input->options;
    input->path = ws_read_file_options(given, WS_NAMES("resample", "spacing", "origin"), owner, options);
    double spacing[WS_AXES] = {0}, origin[WS_AXES] = {0};
    options->resample = ws_as_boolean(ws_at(given, "resample"));
    options->node_for_node = ws_has(ws_at(given, "resample")) && !options->resample;
    options->has_origin = ws_has(ws_at(given, "origin"));
    ws_per_axis(ws_at(given, "spacing"), dimensions, ws_as_positive, spacing);
    ws_per_axis(ws_at(given, "origin"), dimensions, ws_as_number, origin);
    for (int axis = 0, k = 0; axis < WS_AXES; axis++) {
        if (!ws_axis_used(dimensions, axis)) continue;
        options->spacing[k] = spacing[axis];
        options->origin[k++] = origin[axis];
    }
}

static ws_input read_input(grid_input wanted, ws_position position, double fallback, ws_tree *owner) {
    wavesmith_problem *p = wanted.p;
    ws_given given = wanted.given;
    if (given.kind == WS_VALUE_NUMBER || (!ws_has(given) && !isnan(fallback)))
        return (ws_input){.constant = ws_read_or(ws_as_number, given, fallback),
                          .place = given.place,
                          .is_left_out = !ws_has(given) && fallback == 0};
    ws_array *kept = ws_own_array(owner, (ws_array){0});
    grid_input *input = WS_NEW_FOR(given, owner, grid_input, 1);
    if (!input) return (ws_input){0};
    *input = wanted;
    input->kept = kept;
    if (given.kind == WS_VALUE_FUNCTION)
        read_function(input, position);
    else if (ws_names_file(given))
        read_file(input, owner);
    else if (given.kind == WS_VALUE_TABLE || given.kind == WS_VALUE_ARRAY)
        *kept = ws_as_array(given, owner);
    else
        ws_expected(given, "a number, a function of position, a file name or an array");
    if (owner == &p->tree && (input->cached || input->path)) {
        grid_input **last = &p->inputs;
        while (*last) last = &(*last)->next;
        *last = input;
    } else if (input->cached && !input->cached->unrepeatable) {
        ws_array_free(input->cached->values); /* each operation evaluates its own functions again */
    }
    return (ws_input){.fetch = fetch,
                      .fetch_planes = fetch_planes,
                      .context = input,
                      .place = given.place,
                      .sample = input->cached ? sample : NULL,
                      .refine = input->options.resample || input->options.spacing[0] != 0 ||
                                        input->options.has_origin
                                    ? refine
                                    : NULL,
                      .sample_context = input};
}

/* The keys' arrays lie on the grid that the keys give, which an override may have replaced. */
static ws_input read_regridded(wavesmith_problem *p, ws_given given, ws_regridding r, ws_type type,
                               double fallback, ws_tree *owner) {
    r.given = read_input((grid_input){NULL, p, r.dimensions, r.from, type, .given = given}, r.position,
                         fallback, owner);
    if (!r.given.fetch || memcmp(r.from.size, r.to.size, sizeof r.to.size) == 0) return r.given;
    if (!r.given.refine) return ws_regrid(r, given, owner);
    ((grid_input *)r.given.context)->grid =
        r.to; /* a file with a grid of its own is resampled as it is read */
    return r.given;
}

static ws_input read_on_grid(wavesmith_problem *p, ws_given given, ws_position position, bool is_medium,
                             double fallback, ws_tree *owner) {
    const ws_scheme *scheme = &p->problem.scheme;
    ws_regridding r = {
        .from = p->given_grid, scheme->grid, p->equations.dimensions, position, .is_medium = is_medium};
    for (int axis = 0; axis < WS_AXES; axis++)
        r.periodic[axis] = scheme->sides[axis][WS_LOW].kind == WS_SIDE_PERIODIC;
    return read_regridded(p, given, r, scheme->type, fallback, owner);
}

ws_input ws_read_input(wavesmith_problem *p, ws_given given, ws_position position, double fallback,
                       ws_tree *owner) {
    return read_on_grid(p, given, position, true, fallback, owner);
}

static ws_grid horizontal_grid(const ws_grid *own, int dimensions) {
    ws_grid grid = {.size = {1, 1, 1}, .spacing = {1, 1, 1}};
    for (int axis = 0; axis < dimensions; axis++) {
        int to = axis == dimensions - 1 ? WS_FAST : axis;
        grid.size[to] = own->size[axis];
        grid.spacing[to] = own->spacing[axis];
        grid.origin[to] = own->origin[axis];
    }
    return grid;
}

/* One z for each column: an input on a grid of the horizontal axes. Gives whether there is one. */
static bool read_surface(wavesmith_problem *p, ws_given given, ws_input *surface) {
    int dimensions = p->equations.dimensions - 1;
    if (ws_has(given) && !dimensions) ws_reject(given, "needs a 2D or 3D grid");
    if (!ws_has(given) || !dimensions) return false;
    const ws_scheme *scheme = &p->problem.scheme;
    ws_regridding r = {.from = horizontal_grid(&p->given_grid, dimensions),
                       horizontal_grid(&scheme->grid, dimensions),
                       .dimensions = dimensions};
    for (int axis = 0; axis < dimensions; axis++)
        r.periodic[axis == dimensions - 1 ? WS_FAST : axis] =
            scheme->sides[axis][WS_LOW].kind == WS_SIDE_PERIODIC;
    *surface = read_regridded(p, given, r, WS_FLOAT64, NAN, &p->tree);
    return true;
}

void ws_read_inputs(wavesmith_problem *p, ws_given keys) {
    ws_given model = ws_at(keys, "model"), initial = ws_at(keys, "initial");
    ws_as_table(model, p->material_names, "material");
    ws_as_table(initial, p->field_names, "field");
    for (int m = 0; m < p->equations.material_count; m++)
        p->problem.model[m] =
            ws_read_input(p, ws_at(model, p->material_names[m]), 0, p->material_defaults[m], &p->tree);
    for (int f = 0; f < p->equations.field_count; f++)
        p->problem.initial[f] =
            read_on_grid(p, ws_at(initial, p->field_names[f]), p->equations.fields[f].position, false,
                         p->field_defaults[f], &p->tree);
    p->problem.has_topography = read_surface(p, ws_at(keys, "topography"), &p->problem.topography);
    p->problem.has_seafloor = read_surface(p, ws_at(keys, "seafloor"), &p->problem.seafloor);
}

void ws_refresh_inputs(wavesmith_problem *p) {
    for (grid_input *input = p->inputs; input; input = input->next) {
        if (input->cached && !input->cached->unrepeatable) ws_array_free(input->cached->values);
        if (!input->path || input->stamp == stamp_of(input->path)) continue;
        ws_array_free(input->kept);
        input->stamp = 0;
    }
}

bool ws_call_functions(wavesmith_problem *p, ws_error *error) {
    for (const ws_shot *shot = p->problem.shots; shot < p->problem.shots + p->problem.shot_count; shot++)
        for (int k = 0; k < shot->source_count; k++)
            if (!ws_evaluate_wavelet(&shot->sources[k].wavelet, &(double){0}, 1, 1, &(double){0}, error))
                return false;
    for (grid_input *input = p->inputs; input; input = input->next) {
        ws_array values = {0};
        if (input->cached && !fetch(input, &values, error)) return false;
        ws_array_free(&values);
    }
    return true;
}

uint64_t ws_hash_inputs(wavesmith_problem *p, uint64_t hash, bool *exact) {
    bool small = is_small(p);
    *exact &= small || !p->inputs;
    for (grid_input *input = p->inputs; input; input = input->next) {
        ws_array values = {0};
        ws_error ignored; /* a plan meets the same fault, unless an array is bound in the input's place */
        uint64_t sum = input->cached && !small ? input->given.value->function->seed : 0;
        if (small && fetch(input, &values, &ignored)) sum = ws_checksum(values.data, ws_array_bytes(&values));
        hash = ws_hash(hash, &sum, sizeof sum);
        ws_array_free(&values);
    }
    return hash;
}
