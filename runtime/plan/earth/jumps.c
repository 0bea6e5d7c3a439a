/* Finds where a model's functions jump, and the medium that stands for a cell which a jump cuts. */
#include "codegen/ir/weights.h"
#include "runtime/plan/earth/averaging.h"

#include <math.h>
#include <string.h>

/* Shares of a value: a smaller change is rounding, and a smaller jump is not worth finding. */
static const double NOISE = 1e-5, LEAST_JUMP = 1e-3;

static void node_point(const ws_model_planes *p, size_t node, int along, double share, double *point) {
    const ws_problem *problem = p->averaging->problem;
    for (int axis = 0; axis < WS_AXES; axis++) {
        size_t index = (size_t)p->first[axis] + node / p->stride[axis] % (size_t)p->size[axis];
        if (ws_axis_used(problem->equations->dimensions, axis))
            *point++ = problem->scheme.grid.origin[axis] +
                       ((double)index + (axis == along ? share : 0)) * problem->scheme.grid.spacing[axis];
    }
}

static bool sample(const ws_model_planes *p, int m, size_t node, int axis, double share, double *value) {
    const ws_input *input = &p->averaging->given[m];
    double point[WS_AXES];
    node_point(p, node, axis, share, point);
    return input->sample(input->sample_context, point, 1, value);
}

/* A change that its neighbours do not explain. */
static bool is_rough(double before, double own, double after, double value) {
    double bend = fabs(before - 2 * own + after);
    return bend > NOISE * fabs(value) && 2 * bend > fabs(own) && 2 * bend > fabs(before) &&
           2 * bend > fabs(after);
}

static void mark_rough(ws_model_planes *p, const ws_array values, int axis) {
    size_t stride = p->stride[axis], line = stride * (size_t)p->size[axis];
    unsigned char *gaps = p->gaps[axis];
    for (size_t start = 0; stride && start < p->count; start += line)
        for (size_t n = 0, node = start; n < line; n++, node++) {
            bool is_inside = n >= stride && n + 2 * stride < line;
            double before =
                       ws_array_get(&values, is_inside ? node - stride : ws_node_along(p, node, axis, -1)),
                   own = ws_array_get(&values, node),
                   next = ws_array_get(&values, is_inside ? node + stride : ws_node_along(p, node, axis, 1)),
                   last =
                       ws_array_get(&values, is_inside ? node + 2 * stride : ws_node_along(p, node, axis, 2));
            /* Past the planes the change goes on as it is. */
            double change = next - own;
            bool has_before = n >= stride || p->wraps[axis],
                 has_after = n + 2 * stride < line || p->wraps[axis];
            if ((n + stride < line || p->wraps[axis]) &&
                is_rough(has_before ? own - before : change, change, has_after ? last - next : change, own))
                gaps[node] = WS_ROUGH;
        }
}

/* Of the media whose factors are in the registers. A mean across a contact with a fluid or a vacuum would be
 * neither medium, so that stays between its nodes. */
static bool is_like_first(const ws_model_planes *p, int medium) {
    bool same = true;
    for (int f = 0; f < p->averaging->factor_count; f++) {
        const double *factors = ws_formula_result(&p->averaging->factors, p->registers, f);
        same &= (factors[0] == 0) == (factors[medium] == 0);
    }
    return same;
}

static bool has_same_waves(const ws_model_planes *p, size_t node, size_t next) {
    ws_media media;
    media.count = 0;
    ws_add_medium(p, node, &media);
    ws_add_medium(p, next, &media);
    ws_evaluate_media(p, &p->averaging->factors, &media);
    return is_like_first(p, 1);
}

/* Bisects the material that changes most. A change that shrinks with the interval is no jump. */
static int locate_jump(const ws_model_planes *p, size_t node, int axis) {
    const ws_scheme *scheme = &p->averaging->problem->scheme;
    int index = (int)(node / p->stride[axis] % (size_t)p->size[axis]), chosen = -1, low = 0,
        high = 2 * WS_JUMP_PLACES;
    if (index + 1 == p->size[axis] || (axis == WS_FAST && scheme->seafloor && index == scheme->seafloor))
        return WS_ROUGH;
    size_t next = node + p->stride[axis];
    double most = LEAST_JUMP, ends[2] = {0};
    for (int m = 0; m < p->averaging->given_count; m++) {
        if (!p->is_function[m]) continue;
        double a = ws_array_get(&p->values[m], node), b = ws_array_get(&p->values[m], next),
               change = fabs(b - a) / (fabs(a) + fabs(b));
        if (change > most) most = change, chosen = m, ends[0] = a, ends[1] = b;
    }
    if (chosen < 0 || !has_same_waves(p, node, next)) return WS_ROUGH;
    for (double whole = fabs(ends[1] - ends[0]), value; high - low > 1;) {
        int middle = (low + high) / 2;
        if (!sample(p, chosen, node, axis, 0.5 * middle / WS_JUMP_PLACES, &value)) return WS_ROUGH;
        bool is_before = fabs(value - ends[0]) < fabs(value - ends[1]);
        ends[!is_before] = value;
        *(is_before ? &low : &high) = middle;
        if (!(fabs(ends[1] - ends[0]) > 0.6 * whole)) return WS_ROUGH;
    }
    return WS_FIRST_JUMP + high / 2;
}

void ws_mark_rough_gaps(ws_model_planes *p) {
    for (int m = 0; m < p->averaging->given_count; m++)
        for (int axis = 0; p->values[m].data && axis < WS_AXES; axis++)
            if (p->size[axis] > 1) mark_rough(p, p->values[m], axis);
}

void ws_find_jumps(ws_model_planes *p) {
    const ws_averaging *a = p->averaging;
    for (int m = 0; m < a->given_count; m++)
        p->is_function[m] = a->given[m].sample && sample(p, m, 0, 0, 0, &(double){0});
    ws_mark_rough_gaps(p);
    for (int axis = 0; axis < WS_AXES; axis++)
        for (size_t node = 0; p->size[axis] > 1 && node < p->count; node++)
            if (p->gaps[axis][node]) p->gaps[axis][node] = (unsigned char)locate_jump(p, node, axis);
}

static double jump_place(int gap) {
    return gap < WS_FIRST_JUMP ? 0.5 : (double)(gap - WS_FIRST_JUMP) / WS_JUMP_PLACES;
}

/* That along which the most gaps around a node have jumps, which is nearest the interface's normal. */
static int normal_axis(const ws_model_planes *p, size_t node) {
    int counts[WS_AXES] = {0};
    for (int n = 0; n < 27; n++) {
        const int distances[WS_AXES] = {n / 9 - 1, n / 3 % 3 - 1, n % 3 - 1};
        if ((distances[0] && p->size[0] == 1) || (distances[1] && p->size[1] == 1)) continue;
        size_t other = node;
        for (int axis = 0; axis < WS_AXES; axis++) other = ws_node_along(p, other, axis, distances[axis]);
        for (int axis = 0; axis < WS_AXES; axis++)
            counts[axis] += distances[axis] < 1 && p->gaps[axis][other] >= WS_FIRST_JUMP;
    }
    return counts[2] >= counts[1] && counts[2] >= counts[0] ? 2 : counts[1] > counts[0];
}

static void add_part(ws_mixture *mixture, size_t node, double share) {
    mixture->nodes[mixture->count] = node;
    mixture->shares[mixture->count] = share;
    mixture->count += share > 0;
}

/* From the lines of nodes that pass through or around the cell, along one axis. */
static ws_mixture mixture_along(const ws_model_planes *p, size_t node, ws_position position, int axis) {
    ws_mixture mixture = {.normal = axis};
    unsigned across = position & ~(1U << axis);
    double each = 1.0 / (1 << __builtin_popcount(across));
    bool is_cut = false;
    for (unsigned corner = 0; corner < 8; corner++) {
        if (corner & ~across) continue;
        size_t own = node;
        for (int k = 0; k < WS_AXES; k++) own = corner >> k & 1 ? ws_node_along(p, own, k, 1) : own;
        size_t before = ws_node_along(p, own, axis, -1), after = ws_node_along(p, own, axis, 1);
        double place = jump_place(p->gaps[axis][own]), shares[2] = {0, 1 - place};
        if (!(position >> axis & 1)) {
            shares[0] = before == own ? 0 : fmax(jump_place(p->gaps[axis][before]) - 0.5, 0);
            shares[1] = fmax(0.5 - place, 0);
        }
        is_cut |= shares[0] > 0 || place != 0.5 ||
                  (position && before != own && p->gaps[axis][before] >= WS_FIRST_JUMP);
        is_cut |= position && p->gaps[axis][after] >= WS_FIRST_JUMP;
        add_part(&mixture, before, each * shares[0]);
        add_part(&mixture, after, each * shares[1]);
        add_part(&mixture, own, each * (1 - shares[0] - shares[1]));
    }
    if (!is_cut || (!position && mixture.count == 1)) mixture.count = 0;
    return mixture;
}

ws_mixture ws_mixture_at(const ws_model_planes *p, size_t node, ws_position position) {
    return mixture_along(p, node, position, normal_axis(p, node));
}

/* Gauss-Newton steps, in the logarithms of the factors and of the positive materials. What the factors do not
 * decide stays at its mean. */
typedef struct {
    int count, materials[WS_MOST_TRIALS];
    bool is_positive[WS_MOST_TRIALS];
    double ranges[WS_MOST_TRIALS];
} unknowns;

static double moved(const unknowns *u, int k, double value, double step) {
    return u->is_positive[k] ? value * exp(step * u->ranges[k]) : value + step * u->ranges[k];
}

static unknowns start_at_means(const ws_model_planes *p, const ws_blend *blend, double *materials) {
    unknowns u = {0};
    for (int m = 0; m < p->averaging->given_count && u.count < WS_MOST_TRIALS - 1; m++) {
        double low = blend->lows[m], high = blend->highs[m];
        if (!ws_is_averaged(p, m) || !(high > low)) continue;
        materials[m] = blend->sums[m] / blend->total;
        u.materials[u.count] = m;
        u.is_positive[u.count] = low > 0;
        u.ranges[u.count++] = low > 0 ? fmin(log(high / low), 1) : high - low;
    }
    return u;
}

/* Gives the size of the step. The registers are left with the results from before it. */
static double improve(const ws_model_planes *p, const unknowns *u, const double *targets, double *materials) {
    const double nudge = 1e-6;
    const ws_averaging *a = p->averaging;
    ws_media trials;
    trials.count = u->count + 1;
    for (int k = 0; k <= u->count; k++) {
        memcpy(trials.values[k], materials, (size_t)a->given_count * sizeof *materials);
        if (k < u->count) trials.values[k][u->materials[k]] = moved(u, k, materials[u->materials[k]], nudge);
    }
    ws_evaluate_media(p, &a->factors, &trials);
    int n = u->count;
    long double system[WS_MOST_TRIALS * WS_MOST_TRIALS];
    for (int k = 0; k < n * (n + 1); k++) system[k] = k % (n + 2) ? 0 : 1e-7;
    for (int f = 0; f < a->factor_count; f++) {
        const double *factor = ws_formula_result(&a->factors, p->registers, f);
        double row[WS_MOST_TRIALS];
        if (!(targets[f] / factor[n] > 0)) continue;
        for (int k = 0; k <= n; k++)
            row[k] = k < n ? (factor[k] / factor[n] - 1) / nudge : log(targets[f] / factor[n]);
        for (int i = 0; i < n; i++)
            for (int j = 0; j <= n; j++) system[i * (n + 1) + j] += row[i] * row[j];
    }
    ws_solve_numeric(n, n + 1, system);
    double size = 0;
    for (int k = 0; k < n; k++) {
        double step = (double)system[k * (n + 1) + n];
        materials[u->materials[k]] = moved(u, k, materials[u->materials[k]], step);
        size += fabs(step);
    }
    return size;
}

void ws_add_to_blend(const ws_model_planes *p, const ws_media *media, const double *shares, ws_blend *blend) {
    const ws_averaging *a = p->averaging;
    ws_evaluate_media(p, &a->factors, media);
    for (int k = 0; k < media->count; k++) {
        if (shares[k] == 0 || !is_like_first(p, k)) continue;
        bool is_empty = blend->total == 0;
        blend->total += shares[k];
        if (a->laminate.exists) ws_add_to_laminate(p, k, shares[k], blend);
        for (int f = 0; f < a->factor_count; f++)
            blend->inverse_factors[f] += shares[k] / ws_formula_result(&a->factors, p->registers, f)[k];
        for (int m = 0; m < a->given_count; m++) {
            double value = media->values[k][m];
            blend->sums[m] += shares[k] * value;
            blend->lows[m] = is_empty ? value : fmin(blend->lows[m], value);
            blend->highs[m] = is_empty ? value : fmax(blend->highs[m], value);
        }
    }
}

bool ws_fit_blend(const ws_model_planes *p, const ws_blend *blend, double *materials) {
    const ws_averaging *a = p->averaging;
    if (blend->total == 0) return false;
    double targets[WS_MAX_WAVE_FACTORS];
    for (int f = 0; f < a->factor_count; f++) targets[f] = blend->total / blend->inverse_factors[f];
    unknowns u = start_at_means(p, blend, materials);
    for (int round = 0; !(improve(p, &u, targets, materials) < 1e-5); round++)
        if (round == 11) return false;
    if (ws_formula_result(&a->factors, p->registers, a->factor_count)[u.count] == 0) return false;
    if (a->laminate.exists) ws_find_laminate_ratios(p, blend, u.count, materials);
    return true;
}
