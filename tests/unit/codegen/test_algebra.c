/* The graph's identities and limits, its elementary functions, and symbolic derivatives and solutions. */
#include "codegen/ir/algebra.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static void assert_close(double got, double wanted, double tolerance) {
    if (!(fabs(got - wanted) <= tolerance * fabs(wanted))) fail_msg("%.17g is not %.17g", got, wanted);
}

static void functions_agree_with_libm(void **state) {
    (void)state;
    for (int k = -2000; k <= 2000; k++) {
        double x = 0.3517 * k + 0.001, size = exp(x);
        assert_close(ws_op_apply(WS_EXP, x, 0, 0), size, 1e-15);
        assert_close(ws_op_apply(WS_LOG, size, 0, 0), log(size), 1e-15);
        assert_close(ws_op_apply(WS_SIN, x, 0, 0), sin(x), 1e-15);
        assert_close(ws_op_apply(WS_COS, x, 0, 0), cos(x), 1e-15);
        assert_close(ws_op_apply(WS_POW, fabs(x), 1.7, 0), pow(fabs(x), 1.7), 1e-14);
    }
    assert_close(ws_op_apply(WS_POW, -2, 19, 0), -524288, 1e-14);
    assert_close(ws_op_apply(WS_LOG, 5e-324, 0, 0), log(5e-324), 1e-15);
    assert_true(isnan(ws_op_apply(WS_POW, -2, 0.3, 0)) && isnan(ws_op_apply(WS_SIN, INFINITY, 0, 0)));
    assert_true(ws_op_apply(WS_POW, 0, 1.7, 0) == 0 && ws_op_apply(WS_EXP, -INFINITY, 0, 0) == 0);
    assert_true(isinf(ws_op_apply(WS_EXP, 710, 0, 0)) && ws_op_apply(WS_LOG, 0, 0, 0) == -INFINITY);
}

static double value_at(ws_graph *g, ws_expr e, ws_expr x, double at) {
    ws_expr value = ws_substitute(g, e, &x, &(ws_expr){ws_constant(g, at)}, 1);
    assert_int_equal(g->nodes[value].op, WS_CONSTANT);
    return g->nodes[value].value;
}

static void derivatives_match_differences(void **state) {
    (void)state;
    ws_graph graph, *g = &graph;
    assert_true(ws_graph_init(g));
    ws_expr x = ws_leaf(g, WS_UNKNOWN, 0), square = ws_mul(g, x, x), wave = ws_unary(g, WS_SIN, x);
    for (ws_op op = WS_NEG; op <= WS_MAX; op++) {
        ws_expr e = ws_op_arity(op) == 1 ? ws_unary(g, op, square) : ws_binary(g, op, square, wave);
        for (int k = 0; k < 2; k++) {
            double at = k ? 1.3 : 0.4, rise = value_at(g, e, x, at + 1e-6) - value_at(g, e, x, at - 1e-6);
            assert_close(value_at(g, ws_differentiate(g, e, x), x, at), rise / 2e-6, 1e-7);
        }
    }
    ws_graph_free(g);
}

static void a_symbolic_solution_solves_its_system(void **state) {
    (void)state;
    ws_graph graph, *g = &graph;
    assert_true(ws_graph_init(g));
    ws_expr x = ws_leaf(g, WS_UNKNOWN, 0), two = ws_constant(g, 2);
    ws_expr matrix[] = {x, WS_ONE, WS_ZERO, WS_ONE, x, two, two, WS_ZERO, x};
    ws_expr right[] = {ws_constant(g, 7), ws_constant(g, 17), ws_constant(g, 17)};
    ws_solve_symbolic(g, 3, matrix, right, ws_div);
    for (int k = 0; k < 3; k++) assert_close(value_at(g, right[k], x, 5), k + 1, 1e-15);
    ws_graph_free(g);
}

static void equal_expressions_are_one_node_and_depth_has_a_limit(void **state) {
    (void)state;
    ws_graph graph, *g = &graph;
    assert_true(ws_graph_init(g));
    ws_expr x = ws_leaf(g, WS_FIELD, 0), square = ws_mul(g, x, x), e = x;
    for (int depth = 0; depth < WS_MAX_DEPTH; depth++) e = ws_unary(g, WS_SIN, e);
    assert_int_equal(ws_binary(g, WS_POW, ws_add(g, x, ws_constant(g, -0.0)), ws_constant(g, 2)), square);
    assert_false(g->failed);
    assert_int_equal(ws_unary(g, WS_SIN, e), WS_ZERO);
    assert_true(g->failed);
    ws_graph_free(g);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(functions_agree_with_libm), cmocka_unit_test(derivatives_match_differences),
        cmocka_unit_test(a_symbolic_solution_solves_its_system),
        cmocka_unit_test(equal_expressions_are_one_node_and_depth_has_a_limit)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
