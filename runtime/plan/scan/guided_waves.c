/* Whether a model may guide waves that grow in absorbing layers. */
#include "runtime/plan/scan/scan.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* An aperture may cut the model anywhere, so then planes are sampled right across it. */
enum { MOST_PLANES = 17 };
/* An interface between nodes is often smeared over one more. */
enum { STEP_NODES = 2 };

static bool look_for_mixing(const ws_scan *scan, double *registers, const int *node, bool *mixes) {
    double *terms = malloc((size_t)scan->compilation->symbol->term_count * sizeof *terms);
    bool found = false, ok = terms != NULL;
    if (ok && ws_owns_node(scan, node) && (ok = ws_terms_at(scan, node, terms))) {
        ws_material_reader reader = ws_reader_at_node(scan, node);
        ws_run_formula(&scan->compilation->formulas->slowest, registers, 1, ws_read_materials, &reader);
        found = sqrt(*ws_formula_result(&scan->compilation->formulas->slowest, registers, 0)) <
                0.99 * ws_fastest_speed(scan->compilation->symbol, terms);
    }
    free(terms);
    ok = ok && ws_share_findings(scan, &found, sizeof found);
    *mixes |= found;
    return ok;
}

/* The largest ratio of the squared slowest speed, `reach` nodes along `across`, to that on a node. */
static double step_on_plane(const ws_scan *scan, double *registers, int axis, int plane, int across,
                            int reach) {
    const int *size = scan->compilation->descriptor.grid_size;
    int first[WS_AXES] = {0}, end[WS_AXES] = {size[0], size[1], size[2]}, node[WS_AXES];
    first[axis] = plane;
    end[axis] = plane + 1;
    double found = 0, own[WS_SPAN];
    for (node[0] = first[0]; node[0] < end[0]; node[0]++)
        for (node[1] = first[1]; node[1] < end[1]; node[1]++)
            for (node[2] = first[2]; node[2] < end[2] && ws_owns_node(scan, node); node[2] += WS_SPAN) {
                ws_material_reader reader = ws_reader_at_node(scan, node);
                int count = ws_min(WS_SPAN, end[2] - node[2]);
                ws_run_formula(&scan->compilation->formulas->slowest, registers, count, ws_read_materials,
                               &reader);
                memcpy(own, ws_formula_result(&scan->compilation->formulas->slowest, registers, 0),
                       (size_t)count * sizeof *own);
                reader.cell[across] += reach;
                ws_run_formula(&scan->compilation->formulas->slowest, registers, count, ws_read_materials,
                               &reader);
                const double *deeper = ws_formula_result(&scan->compilation->formulas->slowest, registers, 0);
                for (int k = 0; k < count; k++)
                    if (isfinite(deeper[k])) found = fmax(found, deeper[k] / own[k]);
            }
    return found;
}

static bool scan_faces(const ws_scan *scan, double *registers, int axis, double *step) {
    const ws_scan_share *share = scan->share;
    size_t ranks = share ? (size_t)share->ranks : 1;
    int planes = ws_has_aperture(scan->compilation->problem) ? MOST_PLANES : 2,
        last = scan->compilation->descriptor.grid_size[axis] - 1;
    double *found = calloc(ranks, sizeof *found);
    if (!found) return false;
    double *own = &found[share ? share->rank : 0];
    for (int across = 0; across < WS_AXES; across++)
        for (int side = 0; side < 2 && across != axis; side++)
            for (int p = 0;
                 p < planes && scan->compilation->program->scheme.sides[across][side].kind == WS_SIDE_FREE;
                 p++)
                *own =
                    fmax(*own, step_on_plane(scan, registers, axis, (int)((int64_t)last * p / (planes - 1)),
                                             across, side == WS_LOW ? STEP_NODES : -STEP_NODES));
    bool ok = ws_share_findings(scan, found, ranks * sizeof *found);
    for (size_t rank = 0; rank < ranks; rank++) *step = fmax(*step, sqrt(found[rank]));
    free(found);
    return ok;
}

bool ws_find_guided_waves(const ws_scan *scan, ws_limits *limits) {
    const ws_compilation *c = scan->compilation;
    if (c->descriptor.dimensions == 1 || !(limits->stable_dt > 0)) return true;
    double *registers = ws_new_registers(&c->formulas->slowest);
    bool ok = registers && look_for_mixing(scan, registers, limits->stiffest, &limits->mixes_waves) &&
              look_for_mixing(scan, registers, limits->slowest, &limits->mixes_waves);
    for (int axis = 0; ok && limits->mixes_waves && axis < WS_AXES; axis++) {
        const ws_side *sides = c->program->scheme.sides[axis];
        if (sides[WS_LOW].kind == WS_SIDE_ABSORB || sides[WS_HIGH].kind == WS_SIDE_ABSORB)
            ok = scan_faces(scan, registers, axis, &limits->speed_step[axis]);
    }
    free(registers);
    return ok;
}
