#include "codegen/analysis/gains.h"

#include <math.h>
#include <string.h>

/* An input is given this size, as a power of two, so that constant terms count for nothing beside it. */
enum { INPUT = 300 };

typedef struct {
    const ws_program *program;
    ws_leaf_size *size_of;
    void *context;
    int stage;         /* counts all that have been passed */
    int *known_in;     /* for each node, the stage that `sizes` is of */
    bool counts_edges; /* where walls drive the fields; gains are taken from the middle */
    double *sizes, variables[WS_MAX_VARIABLES], fields[2 * WS_MAX_FIELDS];
} estimator;

/* A sum counts as its largest term, and a stencil as one of its cells. */
static double size_of_node(estimator *s, ws_expr e) {
    const ws_node *node = &s->program->graph.nodes[e];
    if (s->known_in[e] == s->stage) return s->sizes[e];
    if (node->op == WS_EDGE && !s->counts_edges) return size_of_node(s, node->operand[1]);
    double of[3] = {0}, size;
    for (int k = node->op == WS_WHERE; k < ws_op_arity(node->op); k++)
        of[k] = size_of_node(s, node->operand[k]);
    switch (node->op) {
    case WS_CONSTANT:
    case WS_WEIGHT: size = fabs(node->value); break;
    case WS_PROFILE: size = 1; break;
    case WS_UNIFORM: size = s->size_of(s->context, node); break;
    case WS_LOAD:
    case WS_STENCIL:
        size = s->program->variables[node->index].role == WS_COEFFICIENT ? s->size_of(s->context, node)
                                                                         : s->variables[node->index];
        break;
    case WS_MUL: size = of[0] * of[1]; break;
    case WS_DIV: size = of[1] > 0 ? of[0] / of[1] : of[0]; break;
    default: size = fmax(of[0], fmax(of[1], of[2]));
    }
    s->known_in[e] = s->stage;
    return s->sizes[e] = size;
}

/* Takes the start and one step, from the variables that are marked as inputs. It leaves each temporary's size
 * in `variables`, and what each field gains directly in `fields`. */
static void pass(estimator *s, int input_field, int input_variable) {
    const ws_program *program = s->program;
    memset(s->fields, 0, sizeof s->fields);
    for (int v = 0; v < program->variable_count; v++) {
        const ws_variable *variable = &program->variables[v];
        bool is_input = v == input_variable || (variable->is_float16 && variable->scale == input_field);
        s->variables[v] = is_input ? ldexp(1, INPUT) : 0;
    }
    for (int k = 0; k < program->phases[WS_SNAPSHOT].first; k++) {
        const ws_stage *stage = &program->unfused[k];
        s->stage++;
        for (const ws_update *update = stage->updates; update < stage->updates + stage->count; update++) {
            const ws_variable *variable = &program->variables[update->variable];
            double *size =
                variable->is_float16 ? &s->fields[variable->scale] : &s->variables[update->variable];
            if (!variable->edges) *size = fmax(*size, size_of_node(s, update->value));
        }
    }
}

static double gain_of(double size) { return logb(size) - INPUT; }

/* The most that a field gains by way of others and back, for each field on the way. For a wave this is the
 * Courant number. `walks` has room for two rows. */
static double gain_round_a_loop(const double *direct, int n, double *walks) {
    double most = -INFINITY;
    for (int first = 0; first < n; first++) {
        for (int f = 0; f < n; f++) walks[f] = f == first ? 0 : -INFINITY;
        for (int length = 1; length <= n; length++) {
            memcpy(walks + n, walks, (size_t)n * sizeof *walks);
            for (int to = 0; to < n; to++) {
                walks[to] = -INFINITY;
                for (int from = 0; from < n; from++)
                    walks[to] = fmax(walks[to], direct[to * n + from] + walks[n + from]);
            }
            most = fmax(most, walks[first] / length);
        }
    }
    return most;
}

/* From the gains of one step to those of many. Dividing by the gain round a loop leaves the ratios that
 * fields settle at, such as an impedance. With no loop, a field adds up what it gains for as long as scales
 * hold. */
static void follow_chains(double *between, int n, double *settled) {
    double loop = fmax(gain_round_a_loop(between, n, settled), -logb(WS_SCALED_STEPS));
    for (int k = 0; k < n * n; k++) settled[k] = between[k] - loop;
    for (int via = 0; via < n; via++)
        for (int k = 0; k < n * n; k++)
            settled[k] = fmax(settled[k], settled[k / n * n + via] + settled[via * n + k % n]);
    for (int k = 0; k < n * n; k++) between[k] = k / n == k % n ? 0 : fmax(between[k], settled[k]);
}

/* The adjoint injects where receivers read, and its gains are the transposed ones. */
static void find_gains_from(estimator *s, const ws_layout *layout, int field, const ws_gains *gains) {
    const ws_program *program = s->program;
    int n = ws_scale_count(program);
    pass(s, field, -1);
    for (int to = 0; to < n; to++)
        gains->between[to * n + field] = to == field ? -INFINITY : gain_of(s->fields[to]);
    for (int v = 0; program->phases[WS_IMAGING].count && v < program->variable_count; v++) {
        if (program->variables[v].adjoint || program->variables[v].sampled_before < 0) continue;
        int set = program->adjoint_of[v] < 0 ? -1 : layout->storage[program->adjoint_of[v]].inject_set;
        if (set >= 0) gains->of_sets[set * n + field] = gain_of(s->variables[v]);
    }
}

static void find_gains_of_sources(estimator *s, const ws_layout *layout, const ws_gains *gains) {
    int n = ws_scale_count(s->program);
    for (int v = 0; v < s->program->variable_count; v++) {
        const ws_variable *variable = &s->program->variables[v];
        if (!variable->injected || variable->adjoint) continue;
        double *row = gains->of_sets + (ptrdiff_t)layout->storage[v].inject_set * n;
        if (!variable->is_float16) pass(s, -1, v);
        for (int f = 0; f < n; f++)
            row[f] = !variable->is_float16 ? gain_of(s->fields[f]) : f == variable->scale ? 0 : -INFINITY;
    }
}

bool ws_estimate_gains(const ws_program *program, const ws_layout *layout, ws_leaf_size *size_of,
                       void *context, const ws_gains *gains) {
    int n = ws_scale_count(program);
    ws_arena arena = {0};
    estimator s = {program, size_of, context, .known_in = WS_NEW(&arena, int, program->graph.count),
                   .sizes = WS_NEW(&arena, double, program->graph.count)};
    double *scratch = WS_NEW(&arena, double, n *(n + 1));
    bool ok = !arena.failed;
    if (ok) {
        for (int k = 0; k < layout->set_count * n; k++) gains->of_sets[k] = -INFINITY;
        for (int f = 0; f < n; f++) find_gains_from(&s, layout, f, gains);
        follow_chains(gains->between, n, scratch);
        find_gains_of_sources(&s, layout, gains);
        s.counts_edges = true;
        pass(&s, -1, -1);
        for (int f = 0; f < n; f++) gains->forcing[f] = logb(s.fields[f]);
    }
    ws_arena_free(&arena);
    return ok;
}
