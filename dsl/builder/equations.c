/* Fields, materials, expressions and statements. */
#include "codegen/ir/staggering.h"
#include "dsl/builder/internal.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_NAME = 64 };

static const char *const form_names[] = {
    [WS_FORM_DT] = "Dt", [WS_FORM_DTT] = "Dtt", [WS_FORM_NEXT] = "Next", NULL};

static bool is_ok(const wavesmith_problem *p) { return p && p->draft.nodes && p->error.status == WS_OK; }

/* Only the first fault is kept. */
#define REFUSE(p, ...) ((void)(is_ok(p) && ws_input_error(&(p)->error, (p)->tree.place, __VA_ARGS__)))

static ws_given argument(wavesmith_problem *p, const char *name, const char *text) {
    ws_given given = ws_given_of(NULL, name, &p->error);
    given.kind = text ? WS_VALUE_TEXT : WS_VALUE_MISSING;
    given.text = text;
    given.place = p->tree.place;
    given.required = true;
    return given;
}

static const char *copy_text(wavesmith_problem *p, ws_given given) {
    const char *text = ws_as_text(given);
    return text ? ws_arena_format(&p->tree.arena, "%s", text) : NULL;
}

static ws_given read_options(wavesmith_problem *p, wavesmith_table *options, const char *user,
                             const char *const *keys) {
    ws_given given = ws_given_of(options, user, &p->error);
    given.place = p->tree.place;
    ws_as_table(given, keys, "option");
    return given;
}

static bool has_room(wavesmith_problem *p, int count, int most, const char *nouns) {
    if (count >= most) REFUSE(p, "equations may have at most %d %s", most, nouns);
    return is_ok(p);
}

static bool is_expression(wavesmith_problem *p, wavesmith_expr e) {
    if (is_ok(p) && (e < 0 || e >= p->draft.count)) REFUSE(p, "%d is no expression of this problem", e);
    return is_ok(p);
}

static bool reads_field(const wavesmith_problem *p, wavesmith_expr e) {
    return ws_contains(&p->draft, e, WS_FIELD_READS);
}

/* -1 on a fault. */
static int need_axis(wavesmith_problem *p, char letter, const char *user) {
    int dimensions = p->equations.dimensions, axis = ws_axis_named(dimensions, letter);
    if (axis < 0)
        REFUSE(p, "%s uses the axis %c, but this %dD grid has only %s", user, letter, dimensions,
               ws_join_names(ws_axis_names(dimensions), "and").text);
    return axis;
}

/* -1 on a fault. */
static int need_field(wavesmith_problem *p, wavesmith_expr e, const char *user) {
    if (!is_expression(p, e)) return -1;
    const ws_node *node = &p->draft.nodes[e];
    if (node->op == WS_FIELD && !node->offset[0] && !node->offset[1] && !node->offset[2]) return node->index;
    REFUSE(p, "%s needs a field, as field() gives it, not %s%s", user,
           node->op == WS_MATERIAL ? "the material " : "an expression",
           node->op == WS_MATERIAL ? p->material_names[node->index] : "");
    return -1;
}

static wavesmith_expr add_node(wavesmith_problem *p, ws_node node) {
    if (!is_ok(p)) return 0;
    wavesmith_expr e = ws_graph_intern(&p->draft, node);
    if (p->draft.failed && p->draft.count == WS_MAX_NODES)
        REFUSE(p, "the equations have more than %d operations; simplify them", WS_MAX_NODES);
    else if (p->draft.failed)
        REFUSE(p, "this expression nests more than %d operations deep; sum a long series in parts",
               WS_MAX_DEPTH);
    return e;
}

wavesmith_expr wavesmith_constant(wavesmith_problem *p, double number) {
    if (isnan(number)) REFUSE(p, "an expression holds NaN");
    return add_node(p, (ws_node){.op = WS_CONSTANT, .value = number});
}

/* False if there is no such operation on that many operands. */
static bool find_operation(wavesmith_problem *p, const char *name, int count, ws_node *node) {
    static const char *const along_axes[] = {"dx", "dy", "dz", "Dx", "Dy", "Dz", "Dxx", "Dyy", "Dzz", NULL};
    int index = ws_find_name(along_axes, name);
    if (ws_find_name(ws_axis_names(WS_AXES), name) >= 0) {
        *node = (ws_node){.op = WS_COORDINATE, .axis = need_axis(p, *name, "coordinate")};
        return count == 0;
    }
    if (index >= 0) {
        node->op = index < 3 ? WS_SPACING : index < 6 ? WS_DERIVATIVE : WS_SECOND_DERIVATIVE;
        node->axis = need_axis(p, name[1], name);
        return count == ws_op_arity(node->op);
    }
    for (node->op = WS_DT; node->op <= WS_HARMONIC; node->op++) {
        bool is_public =
            node->op == WS_DT || (node->op >= WS_NEG && node->op <= WS_WHERE) || node->op >= WS_INTERPOLATE;
        const char *own = node->op == WS_POW ? "^" : ws_op_name(node->op);
        if (is_public && count == ws_op_arity(node->op) && strcmp(name, own) == 0) return true;
    }
    return false;
}

wavesmith_expr wavesmith_apply(wavesmith_problem *p, const char *operation, int count,
                               const wavesmith_expr *operands) {
    if (!is_ok(p)) return 0;
    ws_node node = {0};
    if (count == 1 && strcmp(operation, "Dt") == 0)
        return add_node(p, (ws_node){.op = WS_RATE, .index = need_field(p, operands[0], "Dt[...]")});
    if (!find_operation(p, operation, count, &node))
        REFUSE(p, "there is no operation '%s' on %d operand%s", operation, count, count == 1 ? "" : "s");
    for (int k = 0; k < count && is_expression(p, operands[k]); k++) node.operand[k] = operands[k];
    if (is_ok(p) && node.op == WS_HARMONIC && reads_field(p, node.operand[0]))
        REFUSE(p, "harmonic averages materials, but this reads a field; use interpolate");
    if (is_ok(p) && node.op == WS_INSIDE && !reads_field(p, node.operand[0]))
        REFUSE(p, "inside takes an expression that reads a field, but this reads none");
    if (is_ok(p) && node.op == WS_NEARBY) {
        if (reads_field(p, node.operand[0]))
            REFUSE(p, "nearby takes a condition on materials, but this reads a field");
        node.operand[0] =
            add_node(p, (ws_node){.op = WS_WHERE, .operand = {node.operand[0], WS_ONE, WS_ZERO}});
    }
    return add_node(p, node);
}

static wavesmith_expr shift(wavesmith_problem *p, wavesmith_expr e, const int cells[WS_AXES],
                            ws_memo *moved) {
    if (!is_ok(p) || !ws_contains(&p->draft, e, WS_FIELD_READS | WS_BIT(WS_MATERIAL))) return e;
    if (ws_memo_get(moved, e) >= 0) return ws_memo_get(moved, e);
    ws_node node = p->draft.nodes[e];
    if (node.op == WS_RATE || node.op >= WS_DERIVATIVE)
        REFUSE(p,
               "only fields, materials and arithmetic on them can be shifted; shift inside the operator, as "
               "in Dx(u{ x = 1 })");
    for (int k = 0; k < ws_op_arity(node.op); k++) node.operand[k] = shift(p, node.operand[k], cells, moved);
    if (ws_op_arity(node.op) > 0) return ws_memo_set(moved, &p->draft, e, add_node(p, node));
    for (int axis = 0; axis < WS_AXES; axis++)
        if (abs(node.offset[axis] += cells[axis]) > WS_MAX_OFFSET)
            REFUSE(p, "%s is read %d cells away, and the limit is %d",
                   node.op == WS_COORDINATE
                       ? "a coordinate"
                       : (node.op == WS_FIELD ? p->field_names : p->material_names)[node.index],
                   abs(node.offset[axis]), WS_MAX_OFFSET);
    return add_node(p, node);
}

wavesmith_expr wavesmith_shift(wavesmith_problem *p, wavesmith_expr e, wavesmith_table *cells) {
    if (!is_expression(p, e)) return 0;
    const char *const *axes = ws_axis_names(p->equations.dimensions);
    ws_given given = ws_given_of(cells, "the shift", &p->error);
    ws_as_table(given, axes, "axis");
    int steps[WS_AXES] = {0};
    for (; *axes; axes++)
        steps[ws_axis_named(p->equations.dimensions, **axes)] =
            ws_as_integer(ws_at(given, *axes), -WS_MAX_OFFSET, WS_MAX_OFFSET);
    ws_memo moved = {0};
    e = shift(p, e, steps, &moved);
    ws_memo_free(&moved);
    return e;
}

static ws_path at_line(ws_place place) {
    return place.line > 0 ? ws_path_format(" at line %d", place.line) : (ws_path){""};
}

static void refuse_if_same(wavesmith_problem *p, const char *name, const char *earlier, const char *noun,
                           ws_place place) {
    if (strcmp(name, earlier) == 0)
        REFUSE(p, "'%s' is the name of the %s%s already; choose another", name, noun, at_line(place).text);
}

/* A copy of it, or NULL on a fault. */
static const char *new_name(wavesmith_problem *p, const char *name, const char *label) {
    const ws_equations *q = &p->equations;
    if (!(name = copy_text(p, argument(p, label, name)))) return NULL;
    if (strlen(name) > LONGEST_NAME) REFUSE(p, "%s is longer than %d bytes; shorten it", label, LONGEST_NAME);
    for (int k = 0; k < q->field_count; k++)
        refuse_if_same(p, name, q->fields[k].name, "field", q->fields[k].place);
    for (int k = 0; k < q->material_count; k++)
        refuse_if_same(p, name, q->materials[k].name, "material", q->materials[k].place);
    for (int k = 0; k < q->observable_count; k++)
        refuse_if_same(p, name, q->observables[k].name, "observable", q->observables[k].place);
    return is_ok(p) ? name : NULL;
}

wavesmith_expr wavesmith_field(wavesmith_problem *p, const char *name, const char *axes,
                               wavesmith_table *options) {
    if (!p || !has_room(p, p->equations.field_count, WS_MAX_FIELDS, "fields")) return 0;
    ws_given given = read_options(p, options, "field", WS_NAMES("unit", "default"));
    ws_field field = {.name = new_name(p, name, "the name of the field"), .place = p->tree.place};
    field.unit = copy_text(p, ws_at(given, "unit"));
    for (const char *letter = axes; is_ok(p) && letter && *letter; letter++) {
        if (!strchr("xyz", *letter) || strchr(letter + 1, *letter))
            REFUSE(p, "the axes of the field %s must be letters such as \"x\" or \"xz\", not \"%s\"", name,
                   axes);
        int axis = need_axis(p, *letter, ws_arena_format(&p->tree.arena, "the field %s", name));
        if (axis >= 0) field.position |= 1U << axis;
    }
    int index = p->equations.field_count;
    p->field_defaults[index] = ws_as_number(ws_at(given, "default"));
    if (!is_ok(p)) return 0;
    p->field_names[index] = field.name;
    p->equations.fields[p->equations.field_count++] = field;
    return add_node(p, (ws_node){.op = WS_FIELD, .index = index});
}

void wavesmith_condition(wavesmith_problem *p, wavesmith_expr holds, const char *complaint, bool only_warns) {
    if (!is_expression(p, holds) ||
        !has_room(p, p->equations.condition_count, WS_MAX_CONDITIONS, "conditions"))
        return;
    if (reads_field(p, holds))
        REFUSE(p, "%s is about materials, but this reads a field", only_warns ? "advise" : "ensure");
    if (!(complaint = copy_text(p, argument(p, "the complaint", complaint)))) return;
    p->equations.conditions[p->equations.condition_count++] =
        (ws_condition){.holds = holds, .complaint = complaint, .only_warns = only_warns};
}

static wavesmith_expr binary(wavesmith_problem *p, ws_op op, wavesmith_expr a, wavesmith_expr b) {
    return add_node(p, (ws_node){.op = op, .operand = {a, b}});
}

static void add_ranges(wavesmith_problem *p, const ws_material *material, wavesmith_expr value,
                       ws_given options) {
    const char *const *keys = WS_NAMES("min", "above", "max"), *const *words =
                                                                   WS_NAMES("at least", "above", "at most");
    const char *name = material->name, *unit = material->unit ? material->unit : "", *gap = *unit ? " " : "";
    for (int k = 0; k < 3; k++) {
        if (!ws_has(ws_at(options, keys[k]))) continue;
        double number = ws_as_number(ws_at(options, keys[k]));
        wavesmith_expr limit = wavesmith_constant(p, number);
        const char *complaint = ws_arena_format(&p->tree.arena, "%s must be %s %s%s%s", name, words[k],
                                                ws_show_number(number).text, gap, unit);
        wavesmith_condition(
            p, k == 2 ? binary(p, WS_LE, value, limit) : binary(p, k ? WS_LT : WS_LE, limit, value),
            complaint, false);
    }
    const char *hint = ws_as_text(ws_at(options, "hint"));
    double usual[2];
    if (!ws_as_pair(ws_at(options, "plausible"), "{ least, most }", usual)) {
        if (hint)
            ws_reject(ws_at(options, "hint"), "ends the warning that plausible gives; give both, or neither");
        return;
    }
    wavesmith_expr within = binary(p, WS_MUL, binary(p, WS_LE, wavesmith_constant(p, usual[0]), value),
                                   binary(p, WS_LE, value, wavesmith_constant(p, usual[1])));
    const char *complaint = ws_arena_format(&p->tree.arena, "%s is outside the usual %s to %s%s%s; %s", name,
                                            ws_show_number(usual[0]).text, ws_show_number(usual[1]).text, gap,
                                            unit, hint ? hint : "check its unit");
    /* Zero is the same in any unit. */
    wavesmith_condition(p, binary(p, WS_MAX, binary(p, WS_EQ, value, WS_ZERO), within), complaint, true);
}

wavesmith_expr wavesmith_material(wavesmith_problem *p, const char *name, wavesmith_table *options) {
    if (!is_ok(p)) return 0;
    int index = name && !options ? ws_find_name(p->material_names, name) : -1;
    if (index >= 0) return add_node(p, (ws_node){.op = WS_MATERIAL, .index = index});
    ws_given given = read_options(p, options, "material",
                                  WS_NAMES("unit", "default", "min", "above", "max", "plausible", "hint"));
    ws_material material = {.name = new_name(p, name, "the name of the material"), .place = p->tree.place};
    material.unit = copy_text(p, ws_at(given, "unit"));
    if (!has_room(p, index = p->equations.material_count, WS_MAX_MATERIALS, "materials")) return 0;
    p->material_defaults[index] = ws_read_or(ws_as_number, ws_at(given, "default"), NAN);
    p->material_names[index] = material.name;
    p->equations.materials[p->equations.material_count++] = material;
    wavesmith_expr value = add_node(p, (ws_node){.op = WS_MATERIAL, .index = index});
    int first = p->equations.condition_count;
    add_ranges(p, &material, value, given);
    for (int k = first; k < p->equations.condition_count; k++) p->condition_materials[k] = material.name;
    return value;
}

/* NULL unless an observable of that name has components already. */
static ws_observable *find_directed(ws_equations *q, const char *name) {
    for (ws_observable *own = q->observables; name && own < q->observables + q->observable_count; own++)
        if (own->component_count && strcmp(own->name, name) == 0) return own;
    return NULL;
}

void wavesmith_observable(wavesmith_problem *p, const char *name, wavesmith_expr value,
                          wavesmith_table *options) {
    if (!is_expression(p, value)) return;
    ws_equations *q = &p->equations;
    ws_given given = read_options(p, options, "observable", WS_NAMES("unit", "along"));
    const char *along = ws_as_text(ws_at(given, "along"));
    ws_observable *whole = along ? find_directed(q, name) : NULL;
    ws_observable observable = {whole ? whole->name : new_name(p, name, "the name of the observable"),
                                copy_text(p, ws_at(given, "unit")), value, .place = p->tree.place};
    if (!has_room(p, q->observable_count + p->component_count + (along && !whole), WS_MAX_OBSERVABLES,
                  "observables"))
        return;
    if (!whole) *(whole = &q->observables[q->observable_count++]) = observable;
    if (!along) return;
    if (strspn(along, "xyz") != strlen(along) || !*along)
        REFUSE(p, "along must be letters such as \"x\" or \"xz\", not \"%s\"", along);
    for (int axis; is_ok(p) && *along && (axis = need_axis(p, *along, "along")) >= 0; along++)
        observable.powers[axis]++;
    whole->component_count++;
    p->components[p->component_count++] = observable;
}

/* They go after the observables that have names of their own. Gives the number of those. */
static int append_components(wavesmith_problem *p) {
    ws_equations *q = &p->equations;
    int named = q->observable_count;
    for (int k = 0; k < named; k++) {
        if (q->observables[k].component_count) q->observables[k].to_components = q->observable_count - k;
        for (const ws_observable *own = p->components; own < p->components + p->component_count; own++)
            if (own->name == q->observables[k].name) q->observables[q->observable_count++] = *own;
    }
    return named;
}

void wavesmith_traction(wavesmith_problem *p, const char *axis, wavesmith_expr field) {
    if (!is_ok(p)) return;
    char letter = "xyz"[ws_as_word(argument(p, "the axis of traction", axis), ws_axis_names(WS_AXES))];
    int normal = need_axis(p, letter, "traction"), index = need_field(p, field, "traction");
    if (normal >= 0 && index >= 0) p->equations.fields[index].traction |= 1U << normal;
}

void wavesmith_equation(wavesmith_problem *p, const char *form, wavesmith_expr field, wavesmith_expr right) {
    if (!is_expression(p, right)) return;
    ws_equations *q = &p->equations;
    ws_form kind = (ws_form)ws_as_word(argument(p, "the form of the equation", form), form_names);
    int index = need_field(p, field, ws_arena_format(&p->tree.arena, "%s[...]", form_names[kind]));
    if (index < 0) return;
    const char *name = p->field_names[index];
    if (q->statement_count > 0 && q->form != kind)
        REFUSE(p, "%s[%s] follows %s, and one set of equations uses only one of Dt, Dtt and Next", form, name,
               form_names[q->form]);
    for (const ws_statement *earlier = q->statements; earlier < q->statements + q->statement_count; earlier++)
        if (earlier->field == index)
            REFUSE(p, "%s[%s] is given%s already; add the terms up in one equation", form, name,
                   at_line(earlier->place).text);
    if (kind != WS_FORM_DTT && ws_contains(&p->draft, right, WS_BIT(WS_RATE)))
        REFUSE(p,
               "%s[%s] reads a Dt[...], which only a Dtt equation may; keep that right-hand side in a local "
               "and use it in both",
               form, name);
    if (!is_ok(p)) return;
    q->form = kind;
    q->statements[q->statement_count++] =
        (ws_statement){.field = index, .right = right, .place = p->tree.place};
}

void ws_add_source_kind(wavesmith_problem *p, const char *name, ws_value *options) {
    ws_given given = read_options(p, options, "source", WS_NAMES("terms", "differentiate")),
             terms = ws_need(given, "terms");
    if (!(name = copy_text(p, argument(p, "the kind of source", name)))) return;
    bool taken = ws_find_name(WS_NAMES("at", "wavelet", "delay", "into"), name) >= 0;
    for (int k = 0; k < p->kind_count; k++) taken |= strcmp(p->kinds[k].name, name) == 0;
    if (taken) REFUSE(p, "'%s' already means something in a source; call this kind something else", name);
    if (terms.kind != WS_VALUE_FUNCTION) ws_expected(terms, "a function");
    bool differentiates = ws_as_boolean(ws_at(given, "differentiate"));
    if (has_room(p, p->kind_count, WS_MAX_SOURCE_KINDS, "kinds of source"))
        p->kinds[p->kind_count++] = (ws_source_kind){name, *terms.value->function, differentiates};
}

wavesmith_expr ws_read_coefficient(wavesmith_problem *p, ws_given given) {
    if (given.kind != WS_VALUE_EXPRESSION) return wavesmith_constant(p, ws_as_number(given));
    wavesmith_expr e = (wavesmith_expr)given.number;
    if (is_expression(p, e) && reads_field(p, e))
        ws_reject(given, "is a coefficient that reads a field; use only materials and numbers");
    return is_ok(p) ? e : 0;
}

ws_expr ws_use_expression(wavesmith_problem *p, wavesmith_expr e) {
    ws_graph *graph = &p->equations.graph;
    if (ws_memo_get(&p->copied, e) >= 0) return ws_memo_get(&p->copied, e);
    ws_node node = p->draft.nodes[e];
    for (int k = 0; k < ws_op_arity(node.op); k++) node.operand[k] = ws_use_expression(p, node.operand[k]);
    return ws_memo_set(&p->copied, graph, e, ws_graph_add(graph, node));
}

void ws_finish_equations(wavesmith_problem *p, ws_given keys) {
    ws_equations *q = &p->equations;
    if (q->statement_count == 0)
        ws_reject(ws_at(keys, "equations"),
                  "state nothing; write Dt[u] = ..., Dtt[u] = ... or Next[u] = ... in them");
    int named = append_components(p);
    for (int k = 0; k < q->statement_count; k++)
        q->statements[k].right = ws_use_expression(p, q->statements[k].right);
    for (int k = 0; k < q->observable_count; k++)
        q->observables[k].value = ws_use_expression(p, q->observables[k].value);
    for (int k = 0; k < q->condition_count; k++) {
        q->conditions[k].holds = ws_use_expression(p, q->conditions[k].holds);
        /* A model that fails a condition is corrected in the model, not in the equations. */
        ws_given model = ws_at(keys, "model");
        q->conditions[k].place =
            (p->condition_materials[k] ? ws_at(model, p->condition_materials[k]) : model).place;
    }
    ws_add_rate_fields(q, &p->tree.arena);
    for (int k = 0; k < q->field_count; k++) p->quantity_names[k] = p->field_names[k] = q->fields[k].name;
    for (int k = 0; k < named; k++) p->quantity_names[q->field_count + k] = q->observables[k].name;
}
