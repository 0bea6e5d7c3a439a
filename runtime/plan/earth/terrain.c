#include "runtime/plan/earth/terrain.h"

#include "codegen/ir/algebra.h"
#include "codegen/ir/weights.h"
#include "codegen/rewrite/mapping.h"

#include <math.h>
#include <string.h>

static const ws_grid *grid_of(const ws_earth *earth) { return &earth->given->scheme.grid; }
static size_t column_count(const ws_earth *earth) {
    return (size_t)grid_of(earth)->size[0] * (size_t)grid_of(earth)->size[1];
}
static bool is_periodic(const ws_earth *earth, int axis) {
    return earth->given->scheme.sides[axis][WS_LOW].kind == WS_SIDE_PERIODIC;
}
static bool absorbs(const ws_side *side) {
    return side->kind == WS_SIDE_ABSORB || side->kind == WS_SIDE_SPONGE;
}

/* Past the grid it is that of the nearest column, or of a periodic image. */
static double level_on(const ws_earth *earth, int level, int x, int y) {
    const int *size = grid_of(earth)->size;
    int node[2] = {x, y};
    for (int axis = 0; axis < 2; axis++)
        node[axis] = is_periodic(earth, axis) ? (node[axis] % size[axis] + size[axis]) % size[axis]
                                              : ws_min(ws_max(node[axis], 0), size[axis] - 1);
    return earth->terrain->levels[level][(size_t)node[0] * (size_t)size[1] + (size_t)node[1]];
}

double ws_level_at(const ws_earth *earth, int level, double x, double y) {
    int i = (int)floor(x), j = (int)floor(y);
    double lines[2];
    for (int k = 0; k < 2; k++)
        lines[k] = level_on(earth, level, i + k, j) +
                   (y - j) * (level_on(earth, level, i + k, j + 1) - level_on(earth, level, i + k, j));
    return lines[0] + (x - i) * (lines[1] - lines[0]);
}

double ws_depth_at(const ws_earth *earth, double x, double y, double row, int *block) {
    const ws_terrain *t = earth->terrain;
    int b = *block = t->blocks > 1 && row > t->first_row[1] - 0.5;
    double top = ws_level_at(earth, b, x, y);
    return top + (row - t->first_row[b]) / t->cells[b] * (ws_level_at(earth, b + 1, x, y) - top);
}

/* Such as "x = 120, y = 40". */
static const char *describe_column(ws_earth *earth, size_t column) {
    const ws_grid *grid = grid_of(earth);
    size_t x = column / (size_t)grid->size[1], y = column % (size_t)grid->size[1];
    const char *text =
        ws_arena_format(&earth->arena, "x = %g", grid->origin[0] + (double)x * grid->spacing[0]);
    return earth->equations.dimensions < 3 ? text
                                           : ws_arena_format(&earth->arena, "%s, y = %g", text,
                                                             grid->origin[1] + (double)y * grid->spacing[1]);
}

static bool check_surface(ws_earth *earth, int level, const char *name, ws_place place, ws_error *error) {
    const ws_grid *grid = grid_of(earth);
    const double *z = earth->terrain->levels[level], h = grid->spacing[WS_FAST];
    double top = grid->origin[WS_FAST], bottom = top + (grid->size[WS_FAST] - 1) * h;
    for (size_t c = 0; c < column_count(earth); c++) {
        double least = level ? earth->terrain->levels[0][c] + h : top;
        if (!(z[c] >= least - 1e-3 * h && z[c] <= bottom - 0.999 * h))
            return ws_input_error(error, place,
                                  "%s is z = %g at %s, but must lie between %g and %g: within the grid, with "
                                  "a cell %sbelow it. z points down",
                                  name, z[c], describe_column(earth, c), least, bottom - h,
                                  level ? "of fluid above it and one " : "");
    }
    for (size_t c = 0; c < column_count(earth); c++) {
        int x = (int)(c / (size_t)grid->size[1]), y = (int)(c % (size_t)grid->size[1]);
        double slope = hypot((level_on(earth, level, x + 1, y) - z[c]) / grid->spacing[0],
                             (level_on(earth, level, x, y + 1) - z[c]) / grid->spacing[1]);
        if (slope > 1.001)
            return ws_input_error(error, place,
                                  "%s has a slope of %.1f degrees at %s, but the grid can follow at most 45; "
                                  "smooth it, or make cliffs of vacuum cells in the model",
                                  name, atan(slope) * 180 / M_PI, describe_column(earth, c));
    }
    return true;
}

static bool read_surface(ws_earth *earth, const ws_input *input, const char *name, int level,
                         ws_error *error) {
    ws_array values = {0};
    if (input->fetch && !ws_fetch_on_host(input, 0, 0, &values, error)) return false;
    for (size_t c = 0; c < column_count(earth); c++)
        earth->terrain->levels[level][c] = input->fetch ? ws_array_get(&values, c) : input->constant;
    ws_array_free(&values);
    return check_surface(earth, level, name, input->place, error);
}

/* No cell is taller than the user's. An absorbing side is moved out until it is parallel to the surface, so
 * that none is shorter either, which would cut the step. Gives whether any is. */
static bool size_block(ws_earth *earth, int block) {
    const ws_scheme *scheme = &earth->given->scheme;
    ws_terrain *t = earth->terrain;
    double *top = t->levels[block], *bottom = t->levels[block + 1], h = scheme->grid.spacing[WS_FAST],
           thickest = 0;
    for (size_t c = 0; c < column_count(earth); c++) thickest = fmax(thickest, bottom[c] - top[c]);
    t->cells[block] = ws_max((int)ceil(thickest / h - 1e-3), ws_max(scheme->order, 4));
    t->first_row[block] = block ? t->cells[0] + 1 : 0;
    bool lowers = block == t->blocks - 1 && absorbs(&scheme->sides[WS_FAST][WS_HIGH]),
         raises = block == 0 && absorbs(&scheme->sides[WS_FAST][WS_LOW]);
    for (size_t c = 0; c < column_count(earth); c++) {
        if (lowers) bottom[c] = top[c] + t->cells[block] * h;
        if (raises) top[c] = bottom[c] - t->cells[block] * h;
    }
    return !lowers && !raises;
}

/* Of fourth order where there is room. */
static double level_slope(const ws_earth *earth, int level, int x, int y, int axis) {
    int node = axis ? y : x, last = grid_of(earth)->size[axis] - 1,
        room = is_periodic(earth, axis) ? 2 : ws_min(node, last - node);
    double differences[2];
    for (int k = 1; k <= 2; k++)
        differences[k - 1] = level_on(earth, level, x + k * !axis, y + k * axis) -
                             level_on(earth, level, x - k * !axis, y - k * axis);
    return (room > 1 ? (8 * differences[0] - differences[1]) / 12 : differences[0] / (1 + room)) /
           grid_of(earth)->spacing[axis];
}

enum { DEPTH = WS_AXES };

typedef struct {
    const ws_earth *earth;
    int axis; /* of a slope, WS_FAST for the Jacobian, or DEPTH */
} metric;

static bool fetch_metric_planes(void *context, int first, int count, ws_array *values, ws_error *error) {
    const metric *m = context;
    const ws_earth *earth = m->earth;
    const ws_terrain *t = earth->terrain;
    const ws_grid *grid = &earth->problem.scheme.grid;
    ws_array shape = ws_planes_shape(&earth->problem, count, earth->problem.scheme.type);
    if (!ws_array_create(values, shape.rank, shape.shape, shape.type, error)) return false;
    for (size_t at = 0, column = 0; at < ws_array_count(values); column++)
        for (int b = 0; b < t->blocks; b++) {
            int x = first + (int)(column / (size_t)grid->size[1]), y = (int)(column % (size_t)grid->size[1]);
            double ends[2];
            for (int k = 0; k < 2; k++)
                ends[k] = m->axis == DEPTH    ? level_on(earth, b + k, x, y)
                          : m->axis < WS_FAST ? level_slope(earth, b + k, x, y, m->axis)
                                              : (level_on(earth, b + 1, x, y) - level_on(earth, b, x, y)) /
                                                    (t->cells[b] * grid->spacing[WS_FAST]);
            for (int row = 0; row <= t->cells[b]; row++)
                ws_array_set(values, at++, ends[0] + (ends[1] - ends[0]) * row / t->cells[b]);
        }
    return true;
}

static bool fetch_metric(void *context, ws_array *values, ws_error *error) {
    return fetch_metric_planes(context, 0, 0, values, error);
}

/* WS_NONE if there is no room. */
static ws_expr add_metric(ws_earth *earth, int axis) {
    static const char *const names[] = {"slope_x", "slope_y", "jacobian", "depth"};
    metric *m = WS_NEW(&earth->arena, metric, 1);
    if (m) *m = (metric){earth, axis};
    int index = ws_add_hidden_material(earth, names[axis],
                                       (ws_input){.fetch = fetch_metric,
                                                  .fetch_planes = fetch_metric_planes,
                                                  .context = m,
                                                  .place = earth->given->place});
    return index < 0 ? WS_NONE : ws_leaf(&earth->equations.graph, WS_MATERIAL, index);
}

static bool slopes_along(const ws_earth *earth, int axis) {
    const int *size = grid_of(earth)->size;
    for (int level = 0; level <= earth->terrain->blocks; level++)
        for (int x = 0; x < size[0]; x++)
            for (int y = 0; y < size[1]; y++)
                if (level_on(earth, level, x + !axis, y + axis) != level_on(earth, level, x, y)) return true;
    return false;
}

/* The z of a surface at a point, and how far rounding or its sampling may have moved that. */
static double surface_at(const ws_earth *earth, int level, const ws_point *point, const double *node,
                         double *slack) {
    const ws_input *input = level ? &earth->given->seafloor : &earth->given->topography;
    double z = ws_level_at(earth, level, node[0], node[1]);
    *slack = 1e-3 * grid_of(earth)->spacing[WS_FAST] + 2e-7 * fabs(z);
    if (input->sample && input->sample(input->sample_context, point->at, 1, &z)) return z;
    for (int axis = 0; axis < 2; axis++)
        if (node[axis] != floor(node[axis]) && node[axis] >= 1 &&
            node[axis] <= grid_of(earth)->size[axis] - 2)
            *slack += fabs(ws_level_at(earth, level, node[0] + !axis, node[1] + axis) +
                           ws_level_at(earth, level, node[0] - !axis, node[1] - axis) - 2 * z) /
                      4;
    return z;
}

/* Gives a point the z of its place among the rows. One on a sea floor goes between that floor's two rows. */
static bool map_point(const ws_earth *earth, ws_point *point, const char *what, int number, int shot,
                      ws_place place, ws_error *error) {
    const ws_terrain *t = earth->terrain;
    const ws_grid *grid = grid_of(earth);
    double node[2], z = point->at[WS_FAST], h = grid->spacing[WS_FAST], levels[3] = {0}, slacks[3] = {0};
    for (int axis = 0; axis < 2; axis++)
        node[axis] =
            fmin(fmax((point->at[axis] - grid->origin[axis]) / grid->spacing[axis], -1), grid->size[axis]);
    for (int k = 0; k <= t->blocks; k++)
        levels[k] = k < t->blocks && (k || !t->ground_level) ? surface_at(earth, k, point, node, &slacks[k])
                                                             : ws_level_at(earth, k, node[0], node[1]);
    double top = t->ground_level ? grid->origin[WS_FAST] : levels[0],
           bottom = grid->origin[WS_FAST] + (grid->size[WS_FAST] - 1) * h;
    if (z < top - slacks[0] - 1e-6 * h || z > bottom + 1e-6 * h)
        return ws_input_error(
            error, place,
            "%s %d of shot %d has z = %.10g, %s, which spans %.10g to %.10g there; z points down", what,
            number, shot, z,
            z < top && !t->ground_level ? "above the ground. It must lie in the model" : "outside the grid",
            top, bottom);
    int b = t->blocks > 1 && z > levels[1];
    double row =
        t->first_row[b] + t->cells[b] * fmin(fmax((z - levels[b]) / (levels[b + 1] - levels[b]), 0), 1);
    if (t->blocks > 1 && fabs(z - levels[1]) <= slacks[1]) row = t->cells[0] + 0.5;
    point->at[WS_FAST] = grid->origin[WS_FAST] + row * h;
    return true;
}

typedef struct {
    const ws_grid *grid;
    ws_expr jacobian, depth;
} rows;

/* On the rows, coordinate("z") only counts them. Past the last, it goes on at their spacing there. */
static ws_expr true_depth(ws_rewriter *rewriter, ws_expr e) {
    const rows *r = rewriter->context;
    ws_graph *g = rewriter->graph;
    ws_node node = g->nodes[e], depth = g->nodes[r->depth];
    if (node.op != WS_COORDINATE || node.axis != WS_FAST) return WS_NONE;
    memcpy(depth.offset, node.offset, sizeof depth.offset);
    double top = r->grid->origin[WS_FAST],
           bottom = top + (r->grid->size[WS_FAST] - 1) * r->grid->spacing[WS_FAST];
    ws_expr inside =
        ws_binary(g, WS_MIN, ws_binary(g, WS_MAX, e, ws_constant(g, top)), ws_constant(g, bottom));
    return ws_add(g, ws_graph_add(g, depth), ws_mul(g, r->jacobian, ws_sub(g, e, inside)));
}

static void take_true_depth(ws_earth *earth, rows r, ws_expr *e) {
    *e = ws_rewrite_once(
        (ws_rewriter){&earth->equations.graph, true_depth, .context = &r, .only = WS_BIT(WS_COORDINATE)}, *e);
}

static bool map_sources(ws_earth *earth, int number, rows r, ws_shot *shot, ws_error *error) {
    ws_source *sources = WS_NEW(&earth->arena, ws_source, shot->source_count);
    for (int s = 0; sources && s < shot->source_count; s++) {
        ws_source *source = memcpy(&sources[s], &shot->sources[s], sizeof *source);
        ws_source_term *terms = WS_NEW(&earth->arena, ws_source_term, source->term_count);
        for (int k = 0; terms && k < source->term_count; k++) {
            terms[k] = source->terms[k];
            take_true_depth(earth, r, &terms[k].coefficient);
            terms[k].coefficient = ws_div(&earth->equations.graph, terms[k].coefficient, r.jacobian);
        }
        source->terms = terms;
        if (!map_point(earth, &source->point, "source", s, number, source->place, error)) return false;
    }
    shot->sources = sources;
    return true;
}

static bool map_gauges(ws_earth *earth, int number, ws_shot *shot, ws_error *error) {
    ws_gauge *gauges = WS_NEW(&earth->arena, ws_gauge, shot->receiver_count);
    for (int r = 0; gauges && r < shot->receiver_count; r++) {
        ws_gauge_point *points = WS_NEW(&earth->arena, ws_gauge_point, shot->gauges[r].count);
        gauges[r] = (ws_gauge){points, shot->gauges[r].count};
        for (int k = 0; points && k < gauges[r].count; k++) {
            points[k] = shot->gauges[r].points[k];
            if (!map_point(earth, &points[k].point, "the gauge of receiver", r, number, shot->receivers_place,
                           error))
                return false;
        }
    }
    shot->gauges = gauges;
    return true;
}

static bool map_shots(ws_earth *earth, rows on_rows, ws_error *error) {
    const ws_shot *given = earth->given->shots;
    ws_shot *shots = WS_NEW(&earth->arena, ws_shot, earth->given->shot_count);
    for (int k = 0; shots && k < earth->given->shot_count; k++) {
        shots[k] = given[k];
        if (!map_sources(earth, k, on_rows, &shots[k], error)) return false;
        bool repeats = k && given[k].receivers == given[k - 1].receivers &&
                       given[k].receiver_count == given[k - 1].receiver_count;
        ws_point *points = repeats ? NULL : WS_NEW(&earth->arena, ws_point, given[k].receiver_count);
        for (int r = 0; points && r < given[k].receiver_count; r++) {
            points[r] = given[k].receivers[r];
            if (!map_point(earth, &points[r], "receiver", r, k, given[k].receivers_place, error))
                return false;
        }
        shots[k].receivers = repeats ? shots[k - 1].receivers : points;
        if (repeats) shots[k].gauges = shots[k - 1].gauges;
        if (!repeats && given[k].gauges && !map_gauges(earth, k, &shots[k], error)) return false;
    }
    earth->problem.shots = shots;
    return true;
}

static bool check_problem(ws_earth *earth, ws_error *error) {
    const ws_problem *given = earth->given;
    const char *name = given->has_topography ? "topography" : "seafloor";
    ws_place place = (given->has_topography ? given->topography : given->seafloor).place;
    if (given->has_topography && given->scheme.sides[WS_FAST][WS_LOW].kind != WS_SIDE_FREE)
        return ws_input_error(error, place, "topography needs top = \"free\" in boundary");
    if (earth->equations.form == WS_FORM_NEXT || ws_weight_families_used(&earth->equations) >> WS_CENTRED & 1)
        return ws_input_error(
            error, place,
            "%s needs Dt or Dtt equations whose first derivatives are all staggered; give field() their axes",
            name);
    if (given->aperture[WS_FAST] > 0)
        return ws_input_error(error, place, "with %s, an aperture cannot limit z", name);
    for (int k = 0; k < 2 * WS_AXES; k++) {
        const ws_side *side = &given->scheme.sides[k / 2][k % 2];
        if (side->kind == WS_SIDE_MIRROR || side->held_count ||
            side->kind == (k / 2 == WS_FAST ? WS_SIDE_PERIODIC : WS_SIDE_FREE))
            return ws_input_error(error, side->place,
                                  "with %s, the %s side must be absorb(), sponge(), \"zero\" or \"%s\"", name,
                                  ws_side_name(earth->equations.dimensions, k / 2, k % 2),
                                  k / 2 == WS_FAST ? "free" : "periodic");
    }
    return true;
}

bool ws_follow_terrain(ws_earth *earth, ws_error *error) {
    const ws_problem *given = earth->given;
    const ws_grid *grid = grid_of(earth);
    ws_problem *problem = &earth->problem;
    if (!check_problem(earth, error)) return false;
    ws_terrain *t = earth->terrain = WS_NEW(&earth->arena, ws_terrain, 1);
    for (int k = 0; t && k < 3; k++) t->levels[k] = WS_NEW(&earth->arena, double, column_count(earth));
    if (!t || earth->arena.failed) return ws_out_of_memory(error);
    t->blocks = 1 + given->has_seafloor;
    t->ground_level = given->has_topography ? 0 : -1;
    for (size_t c = 0; c < column_count(earth); c++) {
        t->levels[0][c] = grid->origin[WS_FAST];
        t->levels[t->blocks][c] = grid->origin[WS_FAST] + (grid->size[WS_FAST] - 1) * grid->spacing[WS_FAST];
    }
    if (given->has_topography && !read_surface(earth, &given->topography, "topography", 0, error))
        return false;
    if (given->has_seafloor && !read_surface(earth, &given->seafloor, "seafloor", 1, error)) return false;
    bool is_stretched = false;
    for (int b = 0; b < t->blocks; b++) is_stretched |= size_block(earth, b);

    problem->scheme.is_mapped = true;
    problem->scheme.seafloor = given->has_seafloor ? t->cells[0] : 0;
    problem->snapshots.window.low[WS_FAST] = 0;
    problem->snapshots.stride[WS_FAST] = 1;
    problem->snapshots.window.high[WS_FAST] = problem->scheme.grid.size[WS_FAST] =
        t->first_row[t->blocks - 1] + t->cells[t->blocks - 1] + 1;
    ws_map_inputs(earth);
    ws_metrics metrics = {.jacobian = is_stretched ? add_metric(earth, WS_FAST) : WS_ONE};
    for (int axis = 0; axis < WS_FAST; axis++)
        metrics.slope[axis] = slopes_along(earth, axis) ? add_metric(earth, axis) : WS_ZERO;
    ws_equations *q = &earth->equations;
    rows r = {&problem->scheme.grid, metrics.jacobian,
              ws_reads_coordinates(q) ? add_metric(earth, DEPTH) : WS_ZERO};
    if (r.depth == WS_NONE || metrics.jacobian == WS_NONE || metrics.slope[0] == WS_NONE ||
        metrics.slope[1] == WS_NONE)
        return ws_input_error(error, given->place,
                              "a grid that follows a surface leaves room for %d materials",
                              WS_MAX_MATERIALS - WS_AXES - 1);
    for (int k = 0; k < q->statement_count; k++) take_true_depth(earth, r, &q->statements[k].right);
    for (int k = 0; k < q->observable_count; k++) take_true_depth(earth, r, &q->observables[k].value);
    for (int k = 0; k < q->condition_count; k++) take_true_depth(earth, r, &q->conditions[k].holds);
    return ws_map_equations(q, metrics, error) && map_shots(earth, r, error);
}
