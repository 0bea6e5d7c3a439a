/* The stable step at sharp contrasts. A wide stencil joins the stiffness of rock to the lightness of the air
 * beside it, which rings faster than either would alone. So blocks of the model in which a material jumps are
 * screened by a few power iterations on the discrete equations, and the worst are iterated to the end. */
#include "runtime/plan/scan/scan.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { HALO = 4, SCREENING = 6, TRIAL = 24, ITERATIONS = 120, WORST_BLOCKS = 4, LEAST_BUDGET = 1 << 20 };

/* A smaller jump moves the limit by less than the margin that a chosen step keeps. A jump to 0 is ranked as
 * the eighth that is left of a material in the corner of a void. */
static const double SHARP = 2, JUMP_TO_ZERO = 8;
/* Power iteration on a cut-out box approaches the squared frequency from below. */
static const double SHORTFALL = 1.03;

typedef struct {
    int first[WS_AXES]; /* node */
    double jump, signature, squared_frequency;
} block;

typedef struct {
    const ws_scan *scan;
    int core[WS_AXES], counts[WS_AXES], size[WS_AXES], cells;
    double frozen; /* the squared frequency that the symbol gives */
    block *blocks;
} search;

WS_VECTORISED static void take_row(const ws_array *values, size_t at, int count, double weight, double *least,
                                   double *most, double *sums) {
#define TAKE_ROW(type)                                                                                       \
    _Pragma("omp simd") for (int k = 0; k < count; k++) {                                                    \
        double size = fabs((double)((const type *)values->data)[at + (size_t)k]);                            \
        least[k] = size < least[k] ? size : least[k];                                                        \
        most[k] = size > most[k] ? size : most[k];                                                           \
        sums[k] += weight * size;                                                                            \
    }
    if (values->type == WS_FLOAT64) {
        TAKE_ROW(double)
    } else {
        TAKE_ROW(float)
    }
}

/* One material in a column of blocks along the fast axis. A block takes in the next node, so that it sees a
 * jump on its seam; `work` has room for three rows. */
static void find_jumps_in_column(const search *s, const ws_array *values, int number, block *column,
                                 double *work) {
    const int *nodes = s->scan->compilation->program->scheme.grid.size,
              *start = s->scan->compilation->descriptor.grid_start;
    int count = nodes[WS_FAST], rows = 0;
    double *least = work, *most = work + count, *sums = most + count;
    ws_fill_span(least, count, INFINITY);
    memset(most, 0, 2 * (size_t)count * sizeof *most);
    const ws_extent *extents = s->scan->compilation->program->extents;
    int x = number / s->counts[1] * s->core[0], y = number % s->counts[1] * s->core[1];
    for (int i = x; i <= ws_min(x + s->core[0], nodes[0] - !extents[0].period); i++)
        for (int j = y; j <= ws_min(y + s->core[1], nodes[1] - !extents[1].period); j++) {
            size_t row = (size_t)(i % nodes[0]) * (size_t)nodes[1] + (size_t)(j % nodes[1]);
            take_row(values, row * (size_t)count, count, sqrt(++rows), least, most, sums);
        }
    for (block *b = column; b < column + s->counts[WS_FAST]; b++) {
        double low = INFINITY, high = 0;
        for (int k = 0; k <= s->core[WS_FAST]; k++) {
            int node = ws_node_of(s->scan->compilation, WS_FAST, start[WS_FAST] + b->first[WS_FAST] + k);
            low = least[node] < low ? least[node] : low;
            high = most[node] > high ? most[node] : high;
            b->signature = 0.9 * b->signature + sums[node];
        }
        if (high > 0) b->jump = fmax(b->jump, low > 0 ? high / low : JUMP_TO_ZERO);
    }
}

static bool find_jumps(const search *s) {
    const ws_scan *scan = s->scan;
    int columns = s->counts[0] * s->counts[1];
    bool ok = true;
#pragma omp parallel reduction(&& : ok) num_threads(scan->compilation->descriptor.cells > WS_FEW_CELLS ? scan->threads : 1)
    {
        double *work = malloc(3 * (size_t)scan->compilation->descriptor.grid_size[WS_FAST] * sizeof *work);
        ok = work != NULL;
#pragma omp for schedule(dynamic)
        for (int c = 0; c < columns; c++) {
            block *column = s->blocks + (size_t)c * (size_t)s->counts[WS_FAST];
            for (int k = 0; k < s->counts[WS_FAST]; k++)
                column[k] = (block){.first = {c / s->counts[1] * s->core[0], c % s->counts[1] * s->core[1],
                                              k * s->core[WS_FAST]}};
            for (int m = 0; work && m < scan->compilation->program->equations->material_count; m++)
                if (scan->materials->values[m].data && (columns == 1 || ws_owns_node(s->scan, column->first)))
                    find_jumps_in_column(s, &s->scan->materials->values[m], c, column, work);
            for (int k = 0; k < s->counts[WS_FAST]; k++)
                if (!ws_owns_node(s->scan, column[k].first)) memset(&column[k], 0, sizeof *column);
        }
        free(work);
    }
    return ok && ws_share_findings(scan, s->blocks,
                                   (size_t)columns * (size_t)s->counts[WS_FAST] * sizeof *s->blocks);
}

/* Only where some material jumps can a factor do so by as much as a contact needs. */
static bool find_contacts(const search *s, size_t total, ws_contacts *contacts) {
    const ws_scan *scan = s->scan;
    const int *nodes = scan->compilation->descriptor.grid_size;
    size_t rows = (size_t)nodes[WS_FAST], ranks = scan->share ? (size_t)scan->share->ranks : 1;
    ws_contact_counts *counts = calloc(ranks * rows, sizeof *counts);
    bool ok = counts != NULL;
    for (const block *b = s->blocks; ok && b < s->blocks + total; b++) {
        if (!(b->jump > SHARP) || !ws_owns_node(scan, b->first)) continue;
        ws_box box;
        for (int axis = 0; axis < WS_AXES; axis++)
            box.high[axis] = ws_min((box.low[axis] = b->first[axis]) + s->core[axis], nodes[axis]);
        ok = ws_count_contacts(scan, box, counts + (scan->share ? (size_t)scan->share->rank * rows : 0));
    }
    ok = ok && ws_share_findings(scan, counts, ranks * rows * sizeof *counts);
    for (size_t k = rows; ok && k < ranks * rows; k++)
        for (int axis = 0; axis < WS_AXES; axis++) counts[k % rows][axis] += counts[k][axis];
    if (ok) *contacts = ws_summarise_contacts(scan->compilation, counts);
    free(counts);
    return ok;
}

static int order_of(const block *a, const block *b, double a_key, double b_key) {
    const double keys[] = {b_key - a_key, a->signature - b->signature, a->first[0] - b->first[0],
                           a->first[1] - b->first[1], a->first[2] - b->first[2]};
    for (int k = 0; k < 5; k++)
        if (keys[k] < 0 || keys[k] > 0) return keys[k] < 0 ? -1 : 1;
    return 0;
}

static int sharpest_first(const void *a, const void *b) {
    return order_of(a, b, ((const block *)a)->jump, ((const block *)b)->jump);
}

static int fastest_first(const void *a, const void *b) {
    return order_of(a, b, ((const block *)a)->squared_frequency, ((const block *)b)->squared_frequency);
}

/* Moves the blocks worth screening to the front: no two alike, and no more than is quick beside the rest of
 * the set-up. */
static int choose_blocks(const search *s, size_t total) {
    const int *nodes = s->scan->compilation->descriptor.grid_size;
    size_t sharp = 0;
    for (size_t k = 0; k < total; k++)
        if (s->blocks[k].jump > SHARP) s->blocks[sharp++] = s->blocks[k];
    qsort(s->blocks, sharp, sizeof *s->blocks, sharpest_first);
    int count = 0, most = (int)(fmax(LEAST_BUDGET, (double)nodes[0] * nodes[1] * nodes[2] / 32) / s->cells);
    for (size_t k = 0; k < sharp && count < most; k++)
        if (!count || s->blocks[k].signature != s->blocks[count - 1].signature)
            s->blocks[count++] = s->blocks[k];
    return count;
}

static int halo_of(const search *s, int axis) { return (s->size[axis] - s->core[axis]) / 2; }

double *ws_load_patch(const ws_scan *scan, const int *first, const int *size, double **factors) {
    const ws_model_formulas *formulas = scan->compilation->formulas;
    size_t cells = (size_t)size[0] * (size_t)size[1] * (size_t)size[2];
    double *arrays = malloc((size_t)(formulas->patch.array_count + formulas->patch.factor_count) * cells *
                            sizeof *arrays),
           *registers = ws_new_registers(&formulas->factors);
    if (!arrays || !registers) {
        free(arrays);
        free(registers);
        return NULL;
    }
    *factors = arrays + (size_t)formulas->patch.array_count * cells;
    for (int row = 0; row < size[0] * size[1]; row++) {
        ws_material_reader reader = {scan->compilation, scan->materials,
                                     .cell = {first[0] + row / size[1], first[1] + row % size[1], first[2]}};
        ws_run_formula(&formulas->factors, registers, size[WS_FAST], ws_read_materials, &reader);
        for (int f = 0; f < formulas->patch.factor_count; f++)
            memcpy(*factors + (size_t)f * cells + (size_t)row * (size_t)size[WS_FAST],
                   ws_formula_result(&formulas->factors, registers, f),
                   (size_t)size[WS_FAST] * sizeof *arrays);
    }
    free(registers);
    return arrays;
}

/* The shortest wave, roughened so that it has a share in every mode. */
static void start_iterating(const search *s, int count, double *fields) {
    for (int k = 0; k < count; k++) {
        int cell = k % s->cells, row = cell / s->size[2],
            parity = cell % s->size[2] + row % s->size[1] + row / s->size[1];
        fields[k] = (parity % 2 ? -1 : 1) * (1 + 0.25 * ((unsigned)k * (unsigned)k * 2654435761U >> 30));
    }
}

/* Scales the fields to a size of 1, and gives what it was. The peak shows a fast mode sooner; the root of
 * the sum of squares is steadier. */
static double normalise(double *fields, int count, bool by_peak, int *peak) {
    double squares = 0, largest = 0;
    for (int k = 0; k < count; k++) {
        squares += fields[k] * fields[k];
        if (fabs(fields[k]) > largest) largest = fabs(fields[ *peak = k]);
    }
    double size = by_peak ? largest : sqrt(squares), scale = size > 0 ? 1 / size : 0;
    for (int k = 0; k < count; k++) fields[k] *= scale;
    return size;
}

/* After the last iteration the block's `first` is the node where its mode is largest. */
static bool iterate(const search *s, block *b, bool screening) {
    const ws_patch *patch = &s->scan->compilation->formulas->patch;
    int first[WS_AXES], count = patch->fields * s->cells, peak = 0;
    for (int axis = 0; axis < WS_AXES; axis++)
        first[axis] = s->scan->compilation->descriptor.grid_start[axis] + b->first[axis] - halo_of(s, axis);
    double *factors, *arrays = ws_load_patch(s->scan, first, s->size, &factors), growth = 0;
    if (!arrays) return false;
    start_iterating(s, count, arrays);
    for (int k = 0; k < (screening ? SCREENING : ITERATIONS) && (k < TRIAL || growth > s->frozen); k++) {
        ws_apply_patch(patch, s->size, factors, arrays, false);
        growth = normalise(arrays, count, screening, &peak);
    }
    b->squared_frequency = isfinite(growth) ? growth : 0;
    for (int axis = WS_FAST; !screening && axis >= 0; peak /= s->size[axis--])
        b->first[axis] = ws_node_of(s->scan->compilation, axis, first[axis] + peak % s->size[axis]);
    free(arrays);
    return true;
}

static bool rank_blocks(const search *s, int count, bool screening) {
    bool ok = true;
#pragma omp parallel for schedule(dynamic) reduction(&& : ok) num_threads(count > 1 && s->scan->compilation->descriptor.cells > WS_FEW_CELLS ? ws_min(s->scan->threads, 8) : 1)
    for (int k = 0; k < count; k++)
        if (ws_owns_node(s->scan, s->blocks[k].first))
            ok = iterate(s, &s->blocks[k], screening) && ok;
        else
            memset(&s->blocks[k], 0, sizeof *s->blocks);
    ok = ok && ws_share_findings(s->scan, s->blocks, (size_t)count * sizeof *s->blocks);
    qsort(s->blocks, (size_t)count, sizeof *s->blocks, fastest_first);
    return ok;
}

static int core_of(int dimensions) { return dimensions == 1 ? 112 : dimensions == 2 ? 24 : 12; }

int ws_scan_reach(const ws_compilation *compilation) {
    return core_of(compilation->descriptor.dimensions) + 2 * HALO;
}

bool ws_limit_step_at_contrasts(const ws_scan *scan, ws_limits *limits) {
    int dimensions = scan->compilation->program->equations->dimensions;
    search s = {.scan = scan, .cells = 1, .frozen = 4 / (limits->stable_dt * limits->stable_dt)};
    size_t total = 1;
    for (int axis = 0; axis < WS_AXES; axis++) {
        bool used = ws_axis_used(dimensions, axis);
        s.core[axis] = used ? core_of(dimensions) : 1;
        s.cells *= s.size[axis] = s.core[axis] + 2 * HALO * used;
        total *=
            (size_t)(s.counts[axis] =
                         (scan->compilation->descriptor.grid_size[axis] + s.core[axis] - 1) / s.core[axis]);
    }
    s.blocks = malloc(total * sizeof *s.blocks);
    bool ok = s.blocks && find_jumps(&s) && find_contacts(&s, total, &limits->contacts);
    int count = ok ? choose_blocks(&s, total) : 0, worst = 0;
    ok = ok && rank_blocks(&s, count, true);
    while (worst < ws_min(count, WORST_BLOCKS) && s.blocks[worst].squared_frequency > 0.8 * s.frozen) worst++;
    ok = ok && rank_blocks(&s, worst, false);
    if (ok && worst && s.blocks->squared_frequency > s.frozen) {
        limits->stable_dt = 2 / sqrt(SHORTFALL * s.blocks->squared_frequency);
        memcpy(limits->stiffest, s.blocks->first, sizeof limits->stiffest);
    }
    free(s.blocks);
    return ok;
}
