/* How the equations are made discrete: the grid, the weights, the boundaries and the time step. */
#include "codegen/ir/weights.h"
#include "dsl/builder/internal.h"

#include <limits.h>
#include <math.h>

bool ws_read_grid(wavesmith_problem *p) {
    ws_given keys = ws_keys_of(p, &p->error), given = ws_need(keys, "grid");
    ws_as_table(keys, ws_simulation_keys, "key");
    ws_as_table(given, WS_NAMES("nx", "ny", "nz", "spacing", "origin"), "key");
    bool has_y = ws_has(ws_at(given, "ny")), has_z = ws_has(ws_at(given, "nz"));
    if (has_y && !has_z) ws_reject(ws_at(given, "ny"), "needs nz too; a 2D grid has nx and nz");
    int dimensions = 1 + has_y + has_z;
    if (p->equations.dimensions && p->equations.dimensions != dimensions)
        ws_reject(given, "is %dD, but the problem was created as %dD", dimensions, p->equations.dimensions);
    p->equations.dimensions = dimensions;
    ws_grid *grid = &p->problem.scheme.grid;
    *grid = (ws_grid){.size = {1, 1, 1}, .spacing = {1, 1, 1}};
    for (int axis = 0; axis < WS_AXES; axis++)
        if (ws_axis_used(dimensions, axis)) {
            ws_given size = ws_need(given, (const char[]){'n', ws_axis_letter(dimensions, axis), 0});
            grid->size[axis] = ws_as_integer(size, 1, WS_MAX_NODES_AN_AXIS);
        }
    ws_per_axis(ws_need(given, "spacing"), dimensions, ws_as_positive, grid->spacing);
    ws_per_axis(ws_at(given, "origin"), dimensions, ws_as_number, grid->origin);
    return ws_is_ok(keys);
}

static int read_order(ws_given given) {
    if (!ws_has(given)) return 4;
    double order = given.kind == WS_VALUE_NUMBER ? given.number : 0;
    if (order >= 2 && order <= WS_MAX_ORDER && fmod(order, 2) == 0) return (int)order;
    ws_expected(given, "an even number from 2 to 16");
    return 2;
}

static void read_family(ws_given given, int family, int order, double *weights) {
    /* Weights that are fitted to a band give up a little at the longest waves: Holberg's, up to 3%. */
    const double tolerance = 0.035;
    size_t count = ws_as_list(given, "a list of numbers");
    double response = 0; /* to x, or for a second derivative to half its square */
    for (size_t k = 0; count == (size_t)order / 2 && k < count; k++) {
        double distance = ws_pair_distance(family, (int)k);
        weights[k] = ws_as_number(ws_item(given, k));
        response += weights[k] * distance * (family == WS_SECOND ? distance : 2);
    }
    if (weights[0] == 0)
        ws_reject(given,
                  "must have %d weights at order %d: one a pair of points, the nearest first and not 0",
                  order / 2, order);
    if (!(fabs(response - 1) <= tolerance))
        ws_reject(given,
                  "do not differentiate: they give %.4g times the derivative of a long wave; check their "
                  "signs, and that the nearest pair of points comes first",
                  response);
}

/* Its other keys are recorded quantities, which weigh a misfit. */
static void read_weights(wavesmith_problem *p, ws_given given) {
    ws_scheme *scheme = &p->problem.scheme;
    if (given.kind != WS_VALUE_TABLE) {
        if (ws_as_word(given, WS_NAMES("taylor", "optimised")))
            scheme->weights.points_per_wavelength = ws_optimised_points(scheme->order);
        return;
    }
    enum { MOST_KEYS = WS_WEIGHT_FAMILIES + 1 + WS_MAX_FIELDS + WS_MAX_OBSERVABLES };
    const char *keys[MOST_KEYS + 1] = {[WS_STAGGERED] = "staggered",
                                       [WS_CENTRED] = "centred",
                                       [WS_SECOND] = "second",
                                       "points_per_wavelength"};
    for (int k = 0; k < p->problem.record_count; k++)
        keys[WS_WEIGHT_FAMILIES + 1 + k] = ws_quantity_name(&p->equations, p->problem.record[k]);
    /* A copy that records nothing may keep the weights of the simulation that it was made from. */
    for (int k = 0, count = WS_WEIGHT_FAMILIES + 1; p->problem.record_count == 0 && p->quantity_names[k]; k++)
        if (ws_has(ws_at(given, p->quantity_names[k]))) keys[count++] = p->quantity_names[k];
    ws_as_table(given, keys, "key or recorded quantity");

    ws_given points = ws_at(given, "points_per_wavelength");
    scheme->weights.points_per_wavelength = ws_as_number(points);
    if (ws_has(points) && points.number <= 2)
        ws_reject(points, "must be above 2, the fewest that can hold a wave");
    unsigned families = 0;
    for (int family = 0; family < WS_WEIGHT_FAMILIES; family++) {
        if (!ws_has(ws_at(given, keys[family]))) continue;
        read_family(ws_at(given, keys[family]), family, scheme->order, scheme->weights.given[family]);
        families |= 1U << family;
    }
    unsigned used = families ? ws_weight_families_used(&p->equations) : 0;
    if (families && !(families & used))
        ws_reject(given, "has none that these equations use; they take %s",
                  used >> WS_SECOND & 1      ? "second"
                  : used >> WS_STAGGERED & 1 ? "staggered"
                  : used                     ? "centred"
                                             : "no derivative");
}

static void read_fixed(wavesmith_problem *p, ws_given given, ws_side *side) {
    if (!ws_has_keys(given))
        ws_reject(given, "needs the fields to hold and their values, as in fixed { u = 0 }");
    ws_as_table(given, p->field_names, "field");
    ws_held_value *held = WS_NEW_FOR(given, &p->tree, ws_held_value, p->equations.field_count);
    for (int f = 0; held && f < p->equations.field_count; f++) {
        ws_given value = ws_at(given, p->field_names[f]);
        if (ws_has(value)) held[side->held_count++] = (ws_held_value){f, ws_as_number(value)};
    }
    side->held = held;
}

/* The kind whose name is a key of the table, as in { absorb = 20 }; else WS_SIDE_ZERO. */
static ws_side_kind kind_with_arguments(ws_given given) {
    if (ws_has(ws_at(given, "absorb"))) return WS_SIDE_ABSORB;
    if (ws_has(ws_at(given, "sponge"))) return WS_SIDE_SPONGE;
    return ws_has(ws_at(given, "fixed")) ? WS_SIDE_FIXED : WS_SIDE_ZERO;
}

static ws_side read_side(wavesmith_problem *p, ws_given given) {
    static const ws_side_kind plain[] = {WS_SIDE_ZERO, WS_SIDE_FREE, WS_SIDE_PERIODIC, WS_SIDE_MIRROR};
    ws_side side = {.kind = kind_with_arguments(given), .place = given.place};
    bool is_text = given.kind == WS_VALUE_TEXT, absorbs = side.kind == WS_SIDE_ABSORB;
    if (given.kind == WS_VALUE_FUNCTION ||
        (is_text && ws_find_name(WS_NAMES("absorb", "sponge", "fixed"), given.text) >= 0)) {
        ws_reject(given, "needs its arguments and no quotes: absorb(20), sponge(40) or fixed { u = 0 }");
    } else if (is_text || !ws_has(given)) {
        side.kind = plain[ws_as_word(given, WS_NAMES("zero", "free", "periodic", "mirror"))];
    } else if (side.kind == WS_SIDE_ZERO) {
        ws_expected(
            given,
            "absorb(cells), sponge(cells), fixed { ... }, \"free\", \"periodic\", \"mirror\" or \"zero\"");
    } else if (side.kind == WS_SIDE_FIXED) {
        ws_as_table(given, WS_NAMES("fixed"), "key");
        read_fixed(p, ws_at(given, "fixed"), &side);
    } else {
        const char *name = absorbs ? "absorb" : "sponge";
        ws_as_table(given, WS_NAMES(name, "speed", "frequency", absorbs ? "damping" : NULL), "option");
        side.cells = ws_as_integer(ws_at(given, name), 1, WS_MAX_LAYER_CELLS);
        side.speed = ws_as_positive(ws_at(given, "speed"));
        side.frequency = ws_as_positive(ws_at(given, "frequency"));
        side.damping = ws_as_not_negative(ws_at(given, "damping"));
        if (ws_has(ws_at(given, "damping"))) side.method = WS_CPML;
    }
    return side;
}

/* Whether a side holds its tractions, some on its nodes and some between. Only a free side can do that and
 * conserve energy. */
static bool holds_tractions(const ws_equations *equations, const ws_side *side, int axis) {
    bool is_staggered[2] = {false, false};
    int held = 0;
    for (int f = 0; f < equations->field_count; f++) {
        if (!(equations->fields[f].traction >> axis & 1)) continue;
        if (held == side->held_count || side->held[held++].field != f) return false;
        is_staggered[equations->fields[f].position >> axis & 1] = true;
    }
    return equations->form == WS_FORM_DT && held == side->held_count && is_staggered[false] &&
           is_staggered[true];
}

void ws_read_sides(wavesmith_problem *p, ws_given given) {
    int dimensions = p->equations.dimensions, count = 1;
    const char *names[2 * WS_AXES + 2] = {"all"};
    for (int k = 0; k < 2 * WS_AXES; k++)
        if (ws_axis_used(dimensions, k / 2)) names[count++] = ws_side_name(dimensions, k / 2, k % 2);
    bool by_side = given.kind == WS_VALUE_TABLE && kind_with_arguments(given) == WS_SIDE_ZERO;
    if (by_side) ws_as_table(given, names, "side");
    ws_side all = read_side(p, by_side ? ws_at(given, "all") : given);
    for (int k = 0; k < 2 * WS_AXES; k++) {
        if (!ws_axis_used(dimensions, k / 2)) continue;
        ws_given own = ws_at(given, ws_side_name(dimensions, k / 2, k % 2));
        ws_side side = ws_has(own) ? read_side(p, own) : all;
        if (holds_tractions(&p->equations, &side, k / 2)) {
            side.kind = WS_SIDE_FREE;
            if (!ws_drives_fields(&side)) side.held_count = 0;
        }
        p->problem.scheme.sides[k / 2][k % 2] = side;
    }
}

static ws_time read_time(ws_equations *equations, ws_given given) {
    ws_as_table(given, WS_NAMES("duration", "steps", "dt", "sample", "dispersion", "method"), "key");
    ws_time time = {.by_steps = ws_has(ws_at(given, "steps")), .place = given.place};
    if (ws_has(ws_at(given, "duration")) == time.by_steps)
        ws_reject(given, "needs either duration or steps, and not both");
    time.duration = ws_as_positive(ws_at(given, "duration"));
    time.steps = ws_as_integer(ws_at(given, "steps"), 0, INT_MAX);
    time.dt = ws_as_positive(ws_at(given, "dt"));
    time.sample = ws_as_positive(ws_at(given, "sample"));
    if (!ws_has(ws_at(given, "dt"))) time.dispersion = WS_REMOVE_IF_LINEAR;
    if (ws_has(ws_at(given, "dispersion")))
        time.dispersion = ws_as_word(ws_at(given, "dispersion"), WS_NAMES("remove", "keep"))
                              ? WS_KEEP_DISPERSION
                              : WS_REMOVE_DISPERSION;
    equations->method = (ws_time_method)ws_as_word(ws_at(given, "method"), WS_NAMES("leapfrog", "rk4"));
    if (ws_has(ws_at(given, "method")) && equations->form == WS_FORM_NEXT)
        ws_reject(ws_at(given, "method"),
                  "has no use with Next, whose statements are the step; leave it out");
    if (equations->method == WS_LEAPFROG) return time;
    if (equations->form != WS_FORM_DT)
        ws_reject(ws_at(given, "method"),
                  "is \"rk4\", which steps Dt equations; write Dtt[u] = e as Dt[u] = w and Dt[w] = e");
    if (time.dispersion == WS_REMOVE_DISPERSION)
        ws_reject(ws_at(given, "dispersion"),
                  "removes the error of a leapfrog step; with \"rk4\", leave it out");
    time.dispersion = WS_KEEP_DISPERSION;
    return time;
}

/* One number is for the horizontal axes. */
static void read_aperture(wavesmith_problem *p, ws_given given) {
    int dimensions = p->equations.dimensions;
    bool by_axis = given.kind == WS_VALUE_TABLE || given.kind == WS_VALUE_ARRAY, acts = false;
    if (by_axis) ws_as_table(given, ws_axis_names(dimensions), "axis");
    for (const char *const *name = ws_axis_names(dimensions); *name; name++) {
        int axis = ws_axis_named(dimensions, **name);
        if (by_axis || **name != 'z')
            p->problem.aperture[axis] = ws_as_positive(by_axis ? ws_at(given, *name) : given);
        acts |=
            p->problem.aperture[axis] > 0 && p->problem.scheme.sides[axis][WS_LOW].kind != WS_SIDE_PERIODIC;
    }
    if (ws_has(given) && !acts)
        ws_reject(given, "limits no axis: a periodic one is always kept whole; leave it out");
}

static void read_storage(ws_scheme *scheme, ws_given given) {
    const char *const *words = WS_NAMES("float32", "float64", "float16");
    if (!ws_has(given)) return;
    int word = ws_as_word(given, words);
    scheme->stores_float16 = word == 2;
    if (ws_is_ok(given) && (word == 1) != (scheme->type == WS_FLOAT64))
        ws_reject(given, "= \"%s\" needs precision = \"%s\"", words[word], words[word == 1]);
}

void ws_read_scheme(wavesmith_problem *p, ws_given keys) {
    ws_scheme *scheme = &p->problem.scheme;
    scheme->order = read_order(ws_at(keys, "order"));
    scheme->type =
        ws_as_word(ws_at(keys, "precision"), WS_NAMES("float32", "float64")) ? WS_FLOAT64 : WS_FLOAT32;
    read_storage(scheme, ws_at(keys, "storage"));
    read_weights(p, ws_at(keys, "weights"));
    scheme->plain_interfaces = ws_as_word(ws_at(keys, "interfaces"), WS_NAMES("accurate", "plain"));
    ws_read_sides(p, ws_at(keys, "boundary"));
    p->problem.time = read_time(&p->equations, ws_need(keys, "time"));
    read_aperture(p, ws_at(keys, "aperture"));
}
