/* Whether C-PML is known to be safe in a model. It amplifies any wave whose energy travels against its
 * crests. There is none where the layers hold one isotropic kind of wave, as in fluids, or one isotropic
 * medium that no side of the grid guides waves along. */
#include "runtime/plan/scan/scan.h"

#include <math.h>
#include <string.h>

typedef struct {
    bool has_nodes, varies, has_several_waves, is_anisotropic;
    double least[WS_MAX_MATERIALS], most[WS_MAX_MATERIALS];
} findings;

typedef struct {
    const ws_scan *scan;
    findings *found;
    double *registers;
    size_t nodes[WS_SPAN]; /* that are yet to be looked at */
    int count;
    bool looks_at_all; /* even once C-PML is known to be unsafe */
} face_scan;

static double material_at(const ws_materials *materials, int m, size_t node) {
    return materials->values[m].data ? ws_array_get(&materials->values[m], node) : materials->numbers[m];
}

/* So slight a spread guides no wave, and a model that is nudged to check a gradient keeps its layer. */
static void widen_range(findings *found, int m, double least, double most) {
    found->least[m] = found->has_nodes ? fmin(found->least[m], least) : least;
    found->most[m] = found->has_nodes ? fmax(found->most[m], most) : most;
    found->varies |= found->most[m] - found->least[m] > 2.5e-3 * fmax(found->most[m], -found->least[m]);
}

static void read_nodes(void *context, const ws_node *leaf, int count, double *values) {
    const face_scan *s = context;
    for (int k = 0; k < count; k++) {
        if (leaf->op == WS_MATERIAL) {
            values[k] = material_at(s->scan->materials, leaf->index, s->nodes[k]);
            continue;
        }
        int node[WS_AXES];
        ws_node_numbered(s->scan->compilation, (int64_t)s->nodes[k], node);
        ws_material_reader reader = ws_reader_at_node(s->scan, node);
        ws_read_materials(&reader, leaf, 1, &values[k]);
    }
}

static void look_at_nodes(face_scan *s) {
    const ws_formula *formula = &s->scan->compilation->formulas->wave_kinds;
    findings *found = s->found;
    ws_run_formula(formula, s->registers, s->count, read_nodes, s);
    for (int k = 0; k < s->count; k++) {
        found->has_several_waves |= ws_formula_result(formula, s->registers, 0)[k] != 0;
        found->is_anisotropic |= ws_formula_result(formula, s->registers, 1)[k] != 0;
        for (int m = 0; !found->varies && m < s->scan->compilation->program->equations->material_count; m++) {
            double value = material_at(s->scan->materials, m, s->nodes[k]);
            widen_range(found, m, value, value);
        }
        found->has_nodes = true;
    }
    s->count = 0;
}

static bool is_unsafe(const findings *found) {
    return found->is_anisotropic || (found->has_several_waves && found->varies);
}

static void look_at_box(face_scan *s, ws_box box) {
    const int *size = s->scan->compilation->descriptor.grid_size;
    int node[WS_AXES];
    for (node[0] = box.low[0]; node[0] < box.high[0]; node[0]++)
        for (node[1] = box.low[1]; node[1] < box.high[1]; node[1]++)
            for (node[2] = box.low[2]; node[2] < box.high[2] && (s->looks_at_all || !is_unsafe(s->found));
                 node[2]++) {
                if (!ws_owns_node(s->scan, node)) continue;
                s->nodes[s->count++] =
                    ((size_t)node[0] * (size_t)size[1] + (size_t)node[1]) * (size_t)size[2] + (size_t)node[2];
                if (s->count == WS_SPAN) look_at_nodes(s);
            }
    if (s->count) look_at_nodes(s);
}

/* An aperture may put a layer anywhere. */
static void look_at_faces(face_scan *s) {
    const ws_compilation *c = s->scan->compilation;
    const int *size = c->descriptor.grid_size;
    for (int k = 0; k < 2 * WS_AXES; k++) {
        ws_box box = {{0}, {size[0], size[1], size[2]}};
        int axis = k / 2;
        if (c->program->scheme.sides[axis][k % 2].kind != WS_SIDE_ABSORB) continue;
        if (!(c->problem->aperture[axis] > 0))
            box.high[axis] = (box.low[axis] = k % 2 * (size[axis] - 1)) + 1;
        look_at_box(s, ws_model_varies(c) ? box : (ws_box){{0}, {1, 1, 1}});
    }
}

bool ws_check_seafloor(const ws_scan *scan, ws_error *error) {
    const ws_compilation *c = scan->compilation;
    const int *size = c->descriptor.grid_size, row = c->program->scheme.seafloor;
    if (!row) return true;
    findings found = {0};
    face_scan s = {scan, &found, .registers = ws_new_registers(&c->formulas->wave_kinds),
                   .looks_at_all = true};
    if (!s.registers) return ws_out_of_memory(error);
    look_at_box(&s, (ws_box){{0, 0, row}, {size[0], size[1], row + 1}});
    free(s.registers);
    return !found.has_several_waves ||
           ws_input_error(error, c->problem->seafloor.place,
                          "seafloor needs a fluid just above it, but in places the model has a solid there; "
                          "make the model's floor the same");
}

bool ws_scan_faces(const ws_scan *scan, ws_limits *limits) {
    const ws_compilation *c = scan->compilation;
    if (c->descriptor.dimensions == 1) return true;
    size_t ranks = scan->share ? (size_t)scan->share->ranks : 1;
    findings *each = calloc(ranks, sizeof *each), all = {.varies = c->reads_coordinates};
    face_scan s = {scan, each ? each + (scan->share ? scan->share->rank : 0) : NULL,
                   .registers = ws_new_registers(&c->formulas->wave_kinds)};
    bool ok = each && s.registers;
    if (ok) look_at_faces(&s);
    ok = ok && ws_share_findings(scan, each, ranks * sizeof *each);
    for (const findings *own = each; ok && own < each + ranks; own++) {
        all.varies |= own->varies;
        all.has_several_waves |= own->has_several_waves;
        all.is_anisotropic |= own->is_anisotropic;
        for (int m = 0; own->has_nodes && m < WS_MAX_MATERIALS; m++)
            widen_range(&all, m, own->least[m], own->most[m]);
        all.has_nodes |= own->has_nodes;
    }
    for (int k = 0; k < 2 * WS_AXES; k++) {
        ws_side_kind kind = c->program->scheme.sides[k / 2][k % 2].kind;
        all.varies |= ws_axis_used(c->descriptor.dimensions, k / 2) &&
                      (kind == WS_SIDE_FREE || kind == WS_SIDE_ZERO || kind == WS_SIDE_FIXED);
    }
    limits->has_several_waves = all.has_several_waves;
    limits->cpml_may_grow = is_unsafe(&all);
    free(each);
    free(s.registers);
    return ok;
}
