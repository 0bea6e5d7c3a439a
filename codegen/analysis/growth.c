#include "codegen/analysis/growth.h"

#include "codegen/analysis/eigenvalues.h"
#include "codegen/analysis/phase.h"
#include "codegen/ir/staggering.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* The equations acting on a plane wave. An expression that reads fields is a row of factors of the state. */
typedef struct {
    ws_program *program;
    const double *materials;
    double dt, k[WS_AXES];     /* radians a cell */
    int number[WS_MAX_FIELDS]; /* in the state, or -1 */
    int fields, size;          /* the state of Dtt equations has the rates after the fields */
    double complex *levels;    /* each field's row, which a Next statement replaces */
    double complex *rows;      /* by node */
    double *values;            /* by node, of those that read no field */
} plane_wave;

static double complex *row_of(const plane_wave *w, ws_expr e) {
    return w->rows + (size_t)e * (size_t)w->size;
}

static void add_row(const plane_wave *w, double complex *to, double complex factor,
                    const double complex *from) {
    for (int k = 0; k < w->size; k++) to[k] += factor * from[k];
}

static double static_value(const plane_wave *w, const ws_node *node) {
    const double *v = w->values;
    switch (node->op) {
    case WS_CONSTANT: return node->value;
    case WS_DT: return w->dt;
    case WS_SPACING: return w->program->scheme.grid.spacing[node->axis];
    case WS_MATERIAL: return w->materials[node->index];
    case WS_INTERPOLATE:
    case WS_NEARBY:
    case WS_HARMONIC: return v[node->operand[0]];
    case WS_DERIVATIVE:
    case WS_SECOND_DERIVATIVE: return 0;
    default: return ws_op_apply(node->op, v[node->operand[0]], v[node->operand[1]], v[node->operand[2]]);
    }
}

/* False if the node is not linear in the fields. */
static bool find_row(const plane_wave *w, ws_expr e) {
    const ws_graph *graph = &w->program->graph;
    const ws_node *node = &graph->nodes[e];
    ws_expr a = node->operand[0], b = node->operand[1];
    bool a_static = !ws_contains(graph, a, WS_FIELD_READS), b_static = !ws_contains(graph, b, WS_FIELD_READS);
    double complex *row = row_of(w, e), factor = 1;
    double k = w->k[node->axis] / w->program->scheme.grid.spacing[node->axis], phase = 0;
    switch (node->op) {
    case WS_FIELD:
    case WS_RATE:
        for (int axis = 0; axis < WS_AXES; axis++) phase += w->k[axis] * node->offset[axis];
        if (w->number[node->index] < 0) return true;
        add_row(w, row, cexp(CMPLX(0, phase)),
                w->levels + (w->number[node->index] + (node->op == WS_RATE ? w->fields : 0)) * w->size);
        return true;
    case WS_ADD:
    case WS_SUB: add_row(w, row, node->op == WS_ADD ? 1 : -1, row_of(w, b)); break;
    case WS_NEG: factor = -1; break;
    case WS_INSIDE:
    case WS_INTERPOLATE: break;
    case WS_DERIVATIVE: factor = CMPLX(0, k); break;
    case WS_SECOND_DERIVATIVE: factor = -k * k; break;
    case WS_MUL:
        if (!a_static && !b_static) return false;
        factor = w->values[a_static ? a : b];
        a = a_static ? b : a;
        break;
    case WS_DIV:
        if (!b_static) return false;
        factor = 1 / w->values[b];
        break;
    case WS_WHERE:
        if (!a_static) return false;
        a = w->values[a] != 0 ? b : node->operand[2];
        break;
    default: return false;
    }
    add_row(w, row, factor, row_of(w, a));
    return true;
}

/* The state's rate of change or, for Next, its next value. */
static bool find_matrix(plane_wave *w, double complex *matrix) {
    const ws_equations *equations = w->program->equations;
    size_t row_bytes = (size_t)w->size * sizeof *matrix;
    bool linear = true;
    for (int at = 0; at < w->size * w->size; at++) w->levels[at] = at % (w->size + 1) == 0;
    for (const ws_statement *s = equations->statements;
         s < equations->statements + equations->statement_count; s++) {
        int number = w->number[s->field], count = 0;
        if (number < 0) continue;
        ws_expr *order = ws_graph_order(&w->program->graph, &s->right, 1, &count);
        linear &= order != NULL;
        for (int n = 0; linear && n < count; n++) {
            memset(row_of(w, order[n]), 0, row_bytes);
            if (ws_contains(&w->program->graph, order[n], WS_FIELD_READS))
                linear = find_row(w, order[n]);
            else
                w->values[order[n]] = static_value(w, &w->program->graph.nodes[order[n]]);
        }
        free(order);
        memcpy(matrix + (w->size - w->fields + number) * w->size, row_of(w, s->right), row_bytes);
        if (equations->form == WS_FORM_DTT)
            memcpy(matrix + number * w->size, w->levels + (w->fields + number) * w->size, row_bytes);
        if (equations->form == WS_FORM_NEXT)
            memcpy(w->levels + number * w->size, row_of(w, s->right), row_bytes);
    }
    return linear;
}

/* Growth of a Next scheme counts as physical only if the step resolves it and the wave keeps its sign. */
static double rate_of(const plane_wave *w, double complex eigenvalue, bool is_uniform) {
    if (w->program->equations->form != WS_FORM_NEXT) return creal(eigenvalue);
    double growth = log(cabs(eigenvalue));
    return creal(eigenvalue) > 0 && (is_uniform || growth < 0.5) ? growth / w->dt : 0;
}

static bool try_waves(plane_wave *w, double complex *matrix, double *rate) {
    enum { LENGTHS = 6 };
    double directions[WS_MAX_DIRECTIONS][WS_AXES],
        shortest = w->program->equations->form == WS_FORM_NEXT ? 0.4 : 2;
    int count = ws_list_directions(w->program->equations->dimensions, directions);
    for (int n = -1; n < count * LENGTHS; n++) {
        for (int axis = 0; axis < WS_AXES; axis++)
            w->k[axis] = n < 0 ? 0 : ldexp(shortest, -(n % LENGTHS)) * directions[n / LENGTHS][axis];
        if (!find_matrix(w, matrix)) return false;
        if (w->size > WS_MAX_EIGENVALUES) return true;
        ws_triangularise(matrix, w->size);
        for (int k = 0; k < w->size; k++) *rate = fmax(*rate, rate_of(w, matrix[k * (w->size + 1)], n < 0));
    }
    return true;
}

bool ws_find_gain(ws_program *program, const double *materials, double dt, double *rate) {
    const ws_equations *equations = program->equations;
    plane_wave w = {.program = program, .materials = materials, .dt = dt};
    /* A tangent grows as its field does. */
    int own = equations->field_count / (equations->linearised ? 2 : 1);
    for (int f = 0; f < equations->field_count; f++)
        w.number[f] =
            f < own && program->variable_of[f] >= 0 && program->coupling.statement[f] >= 0 ? w.fields++ : -1;
    w.size = w.fields * (equations->form == WS_FORM_DTT ? 2 : 1);
    ws_arena arena = {0};
    double complex *matrix = WS_NEW(&arena, double complex, w.size *w.size);
    w.levels = WS_NEW(&arena, double complex, w.size *w.size);
    w.rows = WS_NEW(&arena, double complex, (size_t)equations->graph.count *(size_t)w.size);
    w.values = WS_NEW(&arena, double, equations->graph.count);
    *rate = 0;
    bool linear = !arena.failed && try_waves(&w, matrix, rate);
    ws_arena_free(&arena);
    return linear;
}

double ws_find_ill_posed_growth(const ws_symbol *symbol, const double *coefficients,
                                double direction[WS_AXES]) {
    double directions[WS_MAX_DIRECTIONS][WS_AXES], worst = 0;
    double complex matrix[WS_MAX_WAVE_FIELDS * WS_MAX_WAVE_FIELDS];
    for (int n = ws_list_directions(symbol->program->equations->dimensions, directions); n--;) {
        double k[WS_AXES], most = 0, least = 0;
        for (int axis = 0; axis < WS_AXES; axis++) k[axis] = M_PI / 2 * directions[n][axis];
        ws_wave_matrix(symbol, coefficients, k, false, matrix);
        ws_triangularise(matrix, symbol->size);
        for (int j = 0; j < symbol->size; j++) {
            most = fmax(most, cabs(matrix[j * (symbol->size + 1)]));
            least = fmin(least, creal(matrix[j * (symbol->size + 1)]));
        }
        if (!(-least > 1e-6 * most) || -least < worst * (1 - 1e-9)) continue;
        memcpy(direction, directions[n], sizeof directions[n]);
        worst = -least;
    }
    return sqrt(worst);
}

/* A squared frequency below 0 is the square of a rate of growth. */
static double squared_growth(const ws_symbol *symbol, const double *coefficients, const double *k,
                             double least) {
    double complex matrix[WS_MAX_WAVE_FIELDS * WS_MAX_WAVE_FIELDS];
    double most = 0;
    (void)least;
    ws_wave_matrix(symbol, coefficients, k, false, matrix);
    ws_triangularise(matrix, symbol->size);
    for (int j = 0; j < symbol->size; j++) most = fmax(most, -creal(matrix[j * (symbol->size + 1)]));
    return most;
}

bool ws_is_stable_step(const ws_symbol *symbol, const double *coefficients, double dt) {
    const double rounding = 1e-7;
    return ws_highest_frequency(symbol, coefficients) * dt <= 2 &&
           ws_search_waves(symbol, coefficients, squared_growth) * dt * dt < rounding;
}
