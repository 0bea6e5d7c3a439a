/* Scans a model on the host: its conditions, and the limits that it sets to the step and the layers. */
#ifndef WS_SCAN_H
#define WS_SCAN_H

#include "codegen/analysis/spectral_bound.h"
#include "runtime/plan/parts.h"

/* Setting up this many takes less time than waking other threads may. */
enum { WS_FEW_CELLS = 1 << 18 };

enum { WS_SCAN_SCORE, WS_SCAN_SLOWEST, WS_SCAN_WITHIN_GROUPS, WS_SCAN_OSCILLATION, WS_SCAN_FIRST_CHECK };

/* The expressions in the materials that the host evaluates, so that a new model builds nothing. */
typedef struct ws_model_formulas {
    ws_symbol symbol, system;
    ws_formula scan;       /* the roots above, then materials and conditions */
    ws_formula wave_kinds; /* the two of ws_wave_kinds */
    ws_formula contacts;   /* a node of ws_contact_map, but for a sea floor */
    ws_formula terms;      /* the symbol's coefficients */
    ws_formula system_terms;
    ws_formula uniforms;
    ws_formula factors; /* of the patch */
    ws_patch patch;     /* with no fields unless the materials vary, and there is a symbol */
    int check_count;
    bool may_oscillate;
} ws_model_formulas;

/* materials.c */
/* Leaves `dt` as it is. Release them even after a fault. */
bool ws_fetch_materials(const ws_compilation *compilation, ws_materials *materials, ws_error *error);
/* Borrows each where the device can read it, and else copies it. Release the copy even after a fault. */
bool ws_materials_on(ws_device *device, const ws_materials *materials, ws_materials *copy, ws_error *error);
bool ws_model_varies(const ws_compilation *compilation);
/* The node of the grid whose materials a cell of the box takes. */
int ws_node_of(const ws_compilation *compilation, int axis, int cell);
double ws_coordinate_of(const ws_compilation *compilation, int axis, int cell);
/* From its place in the model's arrays. */
void ws_node_numbered(const ws_compilation *compilation, int64_t number, int *node);

/* Reads materials, numbers and dt on a span of cells of the box. */
typedef struct {
    const ws_compilation *compilation;
    const ws_materials *materials;
    int cell[WS_AXES];
    bool answers_for_layers; /* the outermost nodes have the coordinates of the walls */
} ws_material_reader;
ws_leaf_reader ws_read_materials;
ws_material_reader ws_reader_at_node(const ws_scan *scan, const int *node);

static inline bool ws_owns_node(const ws_scan *scan, const int *node) {
    const ws_scan_share *share = scan->share;
    return !share || (node[share->axis] >= share->first && node[share->axis] < share->end);
}

static inline bool ws_share_findings(const ws_scan *scan, void *data, size_t bytes) {
    return !scan->share || scan->share->allreduce(scan->share->context, data, bytes);
}

/* The rest are false, or NULL, if memory ran out. */

/* scan.c */
/* ws_scan_model with the materials' own dt. Without `reports` it refuses nothing. */
bool ws_scan_at_step(const ws_scan *scan, bool reports, ws_limits *limits, ws_error *error);
/* The coefficients of the compilation's symbol, or of its system, on one node. */
bool ws_terms_at(const ws_scan *scan, const ws_symbol *symbol, const int *node, double *coefficients);
/* The same on every rank. The caller frees them. */
double *ws_shared_terms_at(const ws_scan *scan, const ws_symbol *symbol, const int *node);

/* runge_kutta.c: turns a leapfrog's limits into those of Runge-Kutta. The terms within groups are largest on
 * `node`. */
bool ws_limit_system(const ws_scan *scan, const int *node, ws_limits *limits);

/* shot_models.c: ws_scan_model, on every model that the materials hold */
bool ws_scan_models(const ws_scan *scan, ws_limits *limits, ws_error *error);

/* contrasts.c */
/* Room for the patch's arrays on a box of cells, at most a span long, and after them its factors there. The
 * caller frees it. */
double *ws_load_patch(const ws_scan *scan, const int *first, const int *size, double **factors);
/* Lowers the stable step where the model demands it, and finds the contacts. */
bool ws_limit_step_at_contrasts(const ws_scan *scan, ws_limits *limits);

/* faces.c: finds `has_several_waves` and `cpml_may_grow` */
bool ws_scan_faces(const ws_scan *scan, ws_limits *limits);
/* Refuses a solid on top of a sea floor. */
bool ws_check_seafloor(const ws_scan *scan, ws_error *error);

/* contacts.c */
/* The contacts along each axis that follow the nodes of one row. */
typedef int64_t ws_contact_counts[WS_AXES];
/* Adds those of a box, at most a span long. */
bool ws_count_contacts(const ws_scan *scan, ws_box box, ws_contact_counts *rows);
ws_contacts ws_summarise_contacts(const ws_compilation *compilation, ws_contact_counts *rows);

/* The rows of nodes around the scheme's contacts. Bit `axis` of a node tells that a contact follows it, and
 * the higher bits count its wave factors that are not 0: none in a vacuum, and more in a solid than in a
 * fluid. */
typedef struct {
    unsigned char *nodes;
    int first_row, rows;
    bool is_flat; /* one column then stands for all */
} ws_contact_map;

bool ws_map_contacts(const ws_compilation *compilation, const ws_materials *materials, ws_arena *arena,
                     ws_contact_map *map, ws_error *error);

/* bound.c: whether dt is certain to be stable. It overwrites the peaks. The materials may lie anywhere, and
 * are read only where the peaks leave a doubt. */
bool ws_is_within_bound(const ws_scan *scan, ws_factor_peaks *peaks);

#endif
