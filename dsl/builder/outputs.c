/* What a run writes: traces, snapshots and final fields. */
#include "dsl/builder/internal.h"

#include <math.h>
#include <string.h>

/* A name, or a list of them, among `names`: the fields, and perhaps then the observables. */
static const ws_quantity *read_quantities(wavesmith_problem *p, ws_given given, const char *const *names,
                                          int *count) {
    bool alone = given.kind == WS_VALUE_TEXT, listed[WS_MAX_FIELDS + WS_MAX_OBSERVABLES] = {0};
    size_t length = alone ? 1 : ws_as_list(given, "a list of names");
    ws_quantity *quantities = WS_NEW_FOR(given, &p->tree, ws_quantity, length);
    for (size_t k = 0; quantities && k < length; k++) {
        ws_given item = alone ? given : ws_item(given, k);
        const char *name = ws_as_text(item);
        if (!name) break;
        int index = ws_find_name(names, name), fields = p->equations.field_count;
        given.place = item.place;
        if (index < 0 && ws_find_name(p->material_names, name) >= 0)
            ws_reject(given, "names the material '%s', which cannot be listed here", name);
        else if (index < 0 && ws_find_name(p->quantity_names, name) >= 0)
            ws_reject(given, "names the observable '%s', and only fields can be listed here", name);
        else if (index < 0)
            ws_reject(given, "names '%s', which the equations do not have; %s", name,
                      ws_suggest(name, names).text);
        else if (listed[index])
            ws_reject(given, "lists '%s' twice", name);
        if (index < 0) break;
        listed[index] = true;
        quantities[(*count)++] = (ws_quantity){index >= fields, index >= fields ? index - fields : index};
    }
    return quantities;
}

static void read_extent(wavesmith_problem *p, ws_given window, ws_given slice, int axis) {
    const ws_grid *grid = &p->problem.scheme.grid;
    const double rounding = 1e-6, origin = grid->origin[axis], spacing = grid->spacing[axis];
    double low = 0, high = grid->size[axis], ends[2];
    if (ws_has(slice) && ws_has(window))
        ws_reject(slice, "and %s are along the same axis; give only one", window.name);
    if (ws_has(slice)) {
        low = floor((ws_as_number(slice) - origin) / spacing + 0.5);
        high = low + 1;
    } else if (ws_as_pair(window, "{ from, to }, in metres", ends)) {
        low = ceil((ends[0] - origin) / spacing - rounding);
        high = floor((ends[1] - origin) / spacing + rounding) + 1;
    }
    low = fmax(low, 0);
    high = fmin(high, grid->size[axis]);
    if (low >= high) {
        ws_reject(ws_has(slice) ? slice : window, "holds no node; the grid runs from %c = %s to %s",
                  ws_axis_letter(p->equations.dimensions, axis), ws_show_number(origin).text,
                  ws_show_number(origin + (grid->size[axis] - 1) * spacing).text);
        return;
    }
    p->problem.snapshots.window.low[axis] = (int)low;
    p->problem.snapshots.window.high[axis] = (int)high;
}

static void read_snapshots(wavesmith_problem *p, ws_given given) {
    ws_snapshots *snapshots = &p->problem.snapshots;
    *snapshots = (ws_snapshots){.window.high = {1, 1, 1}, .stride = {1, 1, 1}};
    if (!ws_as_table(given, WS_NAMES("fields", "every", "window", "slice", "stride", "vtk", "animation"),
                     "key"))
        return;
    int dimensions = p->equations.dimensions;
    snapshots->quantities = read_quantities(p, ws_at(given, "fields"), p->quantity_names, &snapshots->count);
    if (snapshots->count == 0) ws_reject(given, "needs fields, such as { \"%s\" }", p->field_names[0]);
    for (int k = 0; k < snapshots->count; k++)
        if (ws_component_count(&p->equations, snapshots->quantities[k]))
            ws_reject(ws_at(given, "fields"),
                      "names '%s', which lies along a receiver's direction, so it can only be recorded",
                      ws_quantity_name(&p->equations, snapshots->quantities[k]));
    snapshots->every = ws_as_positive(ws_need(given, "every"));
    snapshots->place = given.place;
    p->vtk = ws_as_boolean(ws_at(given, "vtk"));
    p->animation = ws_as_boolean(ws_at(given, "animation"));
    double stride[WS_AXES] = {1, 1, 1};
    ws_per_axis(ws_at(given, "stride"), dimensions, ws_as_count, stride);
    ws_given window = ws_at(given, "window"), slice = ws_at(given, "slice");
    ws_as_table(window, ws_axis_names(dimensions), "axis");
    ws_as_table(slice, ws_axis_names(dimensions), "axis");
    for (const char *const *name = ws_axis_names(dimensions); *name; name++) {
        int axis = ws_axis_named(dimensions, **name);
        snapshots->stride[axis] = (int)stride[axis];
        read_extent(p, ws_at(window, *name), ws_at(slice, *name), axis);
    }
}

void ws_read_outputs(wavesmith_problem *p, ws_given keys) {
    ws_problem *problem = &p->problem;
    problem->record = read_quantities(p, ws_at(keys, "record"), p->quantity_names, &problem->record_count);
    read_snapshots(p, ws_at(keys, "snapshots"));
    const ws_quantity *finals =
        read_quantities(p, ws_at(keys, "final"), p->field_names, &problem->final_count);
    int *fields = WS_NEW_FOR(keys, &p->tree, int, problem->final_count);
    for (int k = 0; fields && k < problem->final_count; k++) fields[k] = finals[k].index;
    problem->final = fields;
}
