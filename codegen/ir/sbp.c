#include "codegen/ir/sbp.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { DERIVATIVE, INTERPOLATION };

typedef struct {
    int node, inwards;
    bool is_fitted; /* else it has the closure of order 2 */
} face;

typedef struct {
    face list[4];
    int count;
} faces;

static int radius_of(const ws_sbp_axis *axis) { return axis->sbp->interior[DERIVATIVE].radius; }
/* How many values lie between a face and a cell; negative beyond the face. */
static int rank_of(face f, bool half, int cell) {
    return f.inwards > 0 ? cell - f.node : f.node - half - cell;
}

/* The fitted corner needs a uniform medium, and room of its own. */
static faces faces_of(const ws_sbp_axis *axis) {
    faces all = {0};
    if (axis->is_face[WS_LOW]) all.list[all.count++] = (face){axis->wall[WS_LOW], 1, true};
    if (axis->seafloor) all.list[all.count++] = (face){axis->seafloor, -1, true};
    if (axis->seafloor) all.list[all.count++] = (face){axis->seafloor + 1, 1, true};
    if (axis->is_face[WS_HIGH]) all.list[all.count++] = (face){axis->wall[WS_HIGH], -1, true};
    int rows = axis->sbp->rows, depth = rows + radius_of(axis);
    for (face *f = all.list; f < all.list + all.count; f++) {
        bool meets_face = f->inwards > 0 ? f + 1 < all.list + all.count : f > all.list;
        int room = rank_of(*f, false, meets_face ? f[f->inwards].node : axis->wall[f->inwards > 0]);
        f->is_fitted = rows > 0 && room > (meets_face ? 2 * rows : depth);
        for (int k = 0; k < axis->contact_count; k++) {
            int rank = rank_of(*f, true, axis->contacts[k]);
            f->is_fitted &= rank < 0 || rank > depth - 2;
        }
    }
    return all;
}

static double interior_entry(const ws_sbp *sbp, int matrix, int half_cell, int node) {
    int pair = node > half_cell ? node - half_cell - 1 : half_cell - node;
    if (pair >= sbp->interior[matrix].radius) return 0;
    return (matrix == DERIVATIVE && node <= half_cell ? -1 : 1) * sbp->interior[matrix].pair[pair];
}

double ws_difference_filter(const ws_pair_weights *staggered, ws_pair_weights *filter) {
    double sum = 0, response = 0;
    *filter = (ws_pair_weights){.radius = staggered->radius - 1};
    for (int k = staggered->radius - 1; k > 0; k--)
        response += 2 * (filter->pair[k - 1] = sum += staggered->pair[k]);
    return response + sum + staggered->pair[0];
}

/* Whether the filter on a half cell would read across a contact, or past a face of order 2. */
static bool is_narrowed(const ws_sbp_axis *axis, const faces *all, int cell) {
    int reach = radius_of(axis) - 1;
    bool narrowed = false;
    if (cell < axis->wall[WS_LOW]) cell = 2 * axis->wall[WS_LOW] - 1 - cell;
    if (cell >= axis->wall[WS_HIGH]) cell = 2 * axis->wall[WS_HIGH] - 1 - cell;
    for (int k = 0; k < axis->contact_count; k++) narrowed |= abs(cell - axis->contacts[k]) < reach;
    for (const face *f = all->list; f < all->list + all->count; f++)
        narrowed |= !f->is_fitted && rank_of(*f, true, cell) >= 0 && rank_of(*f, true, cell) < reach;
    return narrowed;
}

bool ws_is_plain_around(const ws_sbp_axis *axis, int half_cell) {
    faces all = faces_of(axis);
    bool plain = !is_narrowed(axis, &all, half_cell);
    for (const face *f = all.list; f < all.list + all.count; f++) {
        int rank = rank_of(*f, true, half_cell);
        plain &= rank < -1 || rank >= (f->is_fitted ? axis->sbp->rows + radius_of(axis) - 1 : 0);
    }
    return plain;
}

/* -1 past a face, and else the same number for all cells that no sea floor parts. */
static int block_of(const ws_sbp_axis *axis, bool half, int cell) {
    if (axis->is_face[WS_LOW] && cell < axis->wall[WS_LOW]) return -1;
    if (axis->is_face[WS_HIGH] && cell + half > axis->wall[WS_HIGH]) return -1;
    if (!axis->seafloor) return 0;
    return half && cell == axis->seafloor ? -1 : cell > axis->seafloor;
}

static double narrowed_entry(const ws_sbp_axis *axis, const faces *all, int half_cell, int node) {
    ws_pair_weights filter;
    double response = ws_difference_filter(&axis->sbp->interior[DERIVATIVE], &filter), middle = response,
           sum = 0;
    for (int k = 0; k < filter.radius; k++) middle -= 2 * filter.pair[k];
    bool is_plain = true;
    for (int cell = node - 1; cell <= node; cell++) {
        int distance = abs(cell - half_cell);
        bool exists = block_of(axis, true, cell) >= 0, narrowed = is_narrowed(axis, all, cell);
        double weight = narrowed                    ? response * !distance
                        : !distance                 ? middle
                        : distance <= filter.radius ? filter.pair[distance - 1]
                                                    : 0;
        if (exists) sum += cell < node ? weight : -weight;
        is_plain &= exists && !narrowed;
    }
    return is_plain ? interior_entry(axis->sbp, DERIVATIVE, half_cell, node) : sum;
}

static double entry(const ws_sbp_axis *axis, int matrix, int half_cell, int node) {
    int block = block_of(axis, true, half_cell);
    if (block < 0 || block != block_of(axis, false, node)) return 0;
    faces all = faces_of(axis);
    double images = 0;
    for (const face *f = all.list; f < all.list + all.count; f++) {
        int row = rank_of(*f, true, half_cell), column = rank_of(*f, false, node), rows = axis->sbp->rows;
        if (row < 0 || column < 0) continue;
        if (f->is_fitted && row < rows && column <= rows)
            return (matrix == DERIVATIVE ? f->inwards : 1) * axis->sbp->corner[matrix][row][column];
        if (!f->is_fitted && column > 0) images += interior_entry(axis->sbp, INTERPOLATION, row, -column);
    }
    if (matrix == DERIVATIVE) return narrowed_entry(axis, &all, half_cell, node);
    return interior_entry(axis->sbp, INTERPOLATION, half_cell, node) + images;
}

double ws_quadrature_weight(const ws_sbp_axis *axis, bool half, int cell) {
    faces all = faces_of(axis);
    for (const face *f = all.list; f < all.list + all.count; f++) {
        int rank = rank_of(*f, half, cell);
        if (f->is_fitted && rank >= 0 && rank + half <= axis->sbp->rows)
            return axis->sbp->quadrature[half][rank];
        if (!half && rank == 0) return 0.5;
    }
    return 1;
}

/* What the values on faces add to the entry, where the derivative of half cells assumes nothing there. Both
 * sides of a sea floor take the value from below, so a jump across it is strain of the fluid above. */
static double face_terms(const ws_sbp_axis *axis, int half_cell, int node) {
    static const double extrapolation[2][3] = {{1.5, -0.5, 0}, {1.875, -1.25, 0.375}};
    faces all = faces_of(axis);
    for (const face *f = all.list; f < all.list + all.count; f++) {
        const face *from = axis->seafloor && f->node == axis->seafloor ? f + 1 : f;
        int rank = rank_of(*from, true, half_cell);
        if (f->node == node && rank >= 0 && rank < 3)
            return f->inwards * extrapolation[from->is_fitted][rank];
    }
    return 0;
}

double ws_sbp_derivative(const ws_sbp_axis *axis, bool operand_half, bool weak, int to, int from) {
    int half_cell = operand_half ? from : to, node = operand_half ? to : from;
    double value = entry(axis, DERIVATIVE, half_cell, node);
    if (operand_half != weak)
        value += face_terms(axis, half_cell, node);
    else if (axis->seafloor && half_cell == axis->seafloor)
        value = (node == half_cell + 1) - (node == half_cell);
    return (operand_half ? -value : value) / ws_quadrature_weight(axis, !operand_half, to);
}

double ws_sbp_interpolation(const ws_sbp_axis *axis, bool operand_half, int to, int from) {
    int half_cell = operand_half ? from : to, node = operand_half ? to : from;
    double value = axis->seafloor && half_cell == axis->seafloor
                       ? node == half_cell
                       : entry(axis, INTERPOLATION, half_cell, node);
    return value / ws_quadrature_weight(axis, !operand_half, to);
}

double ws_sawtooth(const ws_sbp_axis *axis, int face_node, int node) {
    faces all = faces_of(axis);
    for (const face *f = all.list; f < all.list + all.count; f++) {
        int rank = rank_of(*f, false, node);
        if (f->node != face_node || rank < 0 || rank >= WS_SAWTOOTH_NODES) continue;
        return f->is_fitted ? axis->sbp->sawtooth[rank] : (rank == 0) - 0.5 * (rank == 1);
    }
    return 0;
}

static void find_sawtooth(ws_sbp *sbp) {
    enum { N = WS_SAWTOOTH_NODES - 1 };
    ws_sbp_axis axis = {sbp, {0, 8 * N}, .is_face = {true}};
    long double system[N][N + 1];
    for (int row = 0; row < N; row++)
        for (int k = 0; k <= N; k++)
            system[row][k] = k < N ? ws_sbp_derivative(&axis, false, true, row, k + 1)
                                   : -ws_sbp_derivative(&axis, false, true, row, 0);
    ws_solve_numeric(N, N + 1, system[0]);
    for (int k = 0; k <= N; k++) sbp->sawtooth[k] = k ? (double)system[k - 1][N] : 1;
}

typedef enum { STRONG_NORM, WEAK_NORM, INTERPOLATION_NORM } norm_kind;
enum { NORM_CELLS = 32 };

/* The operator from nodes, over its plain stencil's, by power iteration from noise around a face. */
static double relative_norm(const ws_sbp *sbp, norm_kind kind, bool has_seafloor) {
    ws_sbp_axis axis = {
        sbp, {0, 4 * NORM_CELLS}, {!has_seafloor}, .seafloor = has_seafloor ? NORM_CELLS / 2 : 0};
    double matrix[NORM_CELLS][NORM_CELLS], vector[NORM_CELLS], size = 0;
    for (int k = 0; k < NORM_CELLS; k++) {
        vector[k] = cos(k * k) / (1 + abs(k - axis.seafloor));
        for (int j = 0; j < NORM_CELLS; j++)
            matrix[j][k] =
                (kind == INTERPOLATION_NORM ? ws_sbp_interpolation(&axis, false, j, k)
                                            : ws_sbp_derivative(&axis, false, kind == WEAK_NORM, j, k)) *
                sqrt(ws_quadrature_weight(&axis, true, j) / ws_quadrature_weight(&axis, false, k));
    }
    for (int round = 0; round < 400; round++) {
        double next[NORM_CELLS] = {0}, squares = 0;
        for (int j = 0; j < NORM_CELLS; j++) {
            double sum = 0;
            for (int k = 0; k < NORM_CELLS; k++) sum += matrix[j][k] * vector[k];
            for (int k = 0; k < NORM_CELLS; k++) next[k] += matrix[j][k] * sum;
        }
        for (int k = 0; k < NORM_CELLS; k++) squares += next[k] * next[k];
        size = sqrt(squares);
        for (int k = 0; k < NORM_CELLS; k++) vector[k] = next[k] / size;
    }
    return sqrt(size) /
           (kind == INTERPOLATION_NORM ? 1 : ws_weights_response(WS_STAGGERED, sbp->interior, M_PI));
}

double ws_sbp_gain(const ws_sbp *sbp, bool has_seafloor) {
    return fmax(fmax(relative_norm(sbp, WEAK_NORM, false), relative_norm(sbp, WEAK_NORM, has_seafloor)), 1);
}

/* The unknowns are the changes to a corner, and then for the derivative those to the quadrature weights. */
enum { MOST_UNKNOWNS = (WS_MAX_CORNER + 2) * (WS_MAX_CORNER + 1) };

typedef struct {
    ws_sbp *sbp;
    int matrix, count;
    double *unknowns[MOST_UNKNOWNS];
    long double system[MOST_UNKNOWNS * (MOST_UNKNOWNS + 1)]; /* the normal equations */
} corner_fit;

/* Asks that the result on one cell be exact for a power of the distance from it. */
static void add_condition(corner_fit *fit, bool half, int cell, int power, double weight) {
    ws_sbp *sbp = fit->sbp;
    bool differentiates = fit->matrix == DERIVATIVE;
    double response = power != differentiates ? 0
                      : differentiates        ? ws_difference_filter(sbp->interior, &(ws_pair_weights){0})
                                              : 1;
    double row[MOST_UNKNOWNS + 1] = {0}, *miss = &row[fit->count];
    *miss = response * sbp->quadrature[half][cell] + (differentiates && !half && cell == 0 && power == 0);
    for (int u = 0; u < fit->count; u++)
        row[u] = fit->unknowns[u] == &sbp->quadrature[half][cell] ? -response : 0;
    for (int other = 0; other <= sbp->rows + WS_MAX_RADIUS; other++) {
        int j = half ? cell : other, k = half ? other : cell;
        double factor = pow(other - cell + (half ? -0.5 : 0.5), power) * (differentiates && !half ? -1 : 1);
        *miss -= factor * interior_entry(sbp, fit->matrix, j, k);
        for (int u = 0; j < sbp->rows && k <= sbp->rows && u < fit->count; u++)
            if (fit->unknowns[u] == &sbp->corner[fit->matrix][j][k]) row[u] = factor;
    }
    for (int u = 0; u < fit->count; u++)
        for (int v = 0; row[u] != 0 && v <= fit->count; v++)
            fit->system[u * (fit->count + 1) + v] += (long double)weight * weight * row[u] * row[v];
}

/* By least squares: all but exact for low powers, close for the next two, and near the plain stencil less
 * a share `lowered` of it. */
static void fit_corner(corner_fit *fit, int matrix, double stiffness, double lowered) {
    static const double weights[2][5] = {{1e4, 1e3, 1e2, 0.5, 0.04}, {1e4, 1e2, 0.3, 0.03, 0}};
    ws_sbp *sbp = fit->sbp;
    int band = ws_min(sbp->interior->radius + 2, WS_MAX_RADIUS + 1);
    fit->matrix = matrix;
    fit->count = 0;
    for (int k = 0; k <= sbp->rows; k++) {
        for (int j = 0; j < sbp->rows; j++) {
            sbp->corner[matrix][j][k] = interior_entry(sbp, matrix, j, k);
            if (fabs(k - j - 0.5) < band) fit->unknowns[fit->count++] = &sbp->corner[matrix][j][k];
        }
        for (int half = 0; matrix == DERIVATIVE && half < 2 && k + half <= sbp->rows; half++)
            *(fit->unknowns[fit->count++] = &sbp->quadrature[half][k]) = half || k ? 1 : 0.5;
    }
    int n = fit->count;
    memset(fit->system, 0, (size_t)(n * (n + 1)) * sizeof *fit->system);
    for (int u = 0; u < n; u++) {
        fit->system[u * (n + 2)] = stiffness * stiffness;
        fit->system[u * (n + 1) + n] = -stiffness * stiffness * lowered * *fit->unknowns[u];
    }
    for (int half = 0; half < 2; half++)
        for (int cell = 0; cell + half <= sbp->rows; cell++)
            for (int power = 0; power < 5; power++)
                add_condition(fit, half, cell, power, weights[matrix][power]);
    ws_solve_numeric(n, n + 1, fit->system);
    for (int u = 0; u < n; u++) *fit->unknowns[u] += (double)fit->system[u * (n + 1) + n];
}

/* The freest fit that raises no norm: the step's limit then stays, and a tilted stiffness stays positive. */
static bool fit_within_norm(corner_fit *fit, int matrix) {
    for (int tries = 0; tries < 16; tries++) {
        if (matrix == DERIVATIVE)
            fit_corner(fit, matrix, 0.1 * pow(1.6, tries), 0);
        else
            fit_corner(fit, matrix, 0.3, tries / 15.0);
        if (relative_norm(fit->sbp, matrix == DERIVATIVE ? STRONG_NORM : INTERPOLATION_NORM, false) <= 1)
            return true;
    }
    return false;
}

bool ws_prepare_sbp(const ws_scheme *scheme, bool has_faces, ws_sbp *sbp) {
    *sbp = (ws_sbp){{ws_scheme_weights(scheme, WS_STAGGERED), ws_scheme_weights(scheme, WS_MIDPOINT)},
                    .rows = has_faces ? ws_corner_rows(scheme->order) : 0};
    if (!sbp->rows) return true;
    corner_fit *fit = malloc(sizeof *fit);
    if (!fit) return false;
    fit->sbp = sbp;
    if (!fit_within_norm(fit, DERIVATIVE) || !fit_within_norm(fit, INTERPOLATION)) sbp->rows = 0;
    free(fit);
    if (sbp->rows && scheme->is_mapped) find_sawtooth(sbp);
    return true;
}
