/* Sound in two beds, with the equations and the survey written in C. Prints when the pulse reaches each
 * receiver. */
#include <math.h>
#include <stdio.h>
#include <wavesmith.h>

static wavesmith_expr unary(wavesmith_problem *p, const char *operation, wavesmith_expr a) {
    return wavesmith_apply(p, operation, 1, &a);
}

static wavesmith_expr binary(wavesmith_problem *p, wavesmith_expr a, const char *operation,
                             wavesmith_expr b) {
    return wavesmith_apply(p, operation, 2, (wavesmith_expr[]){a, b});
}

static void write_equations(wavesmith_problem *p) {
    wavesmith_table *speed = wavesmith_options(p);
    wavesmith_put_text(speed, "unit", "m/s");
    wavesmith_put_number(speed, "above", 0);
    wavesmith_expr c = wavesmith_material(p, "c", speed), u = wavesmith_field(p, "u", NULL, NULL);
    wavesmith_expr laplacian = binary(p, unary(p, "Dxx", u), "+", unary(p, "Dzz", u));
    wavesmith_equation(p, "Dtt", u, binary(p, binary(p, c, "*", c), "*", laplacian));
}

static bool two_beds(void *context, const double *points, size_t count, double *values) {
    for (size_t k = 0; k < count; k++) values[k] = points[2 * k + 1] < *(const double *)context ? 1500 : 2500;
    return true;
}

static void write_keys(wavesmith_table *keys, double *depth) {
    wavesmith_table *grid = wavesmith_put_table(keys, "grid");
    wavesmith_put_number(grid, "nx", 101);
    wavesmith_put_number(grid, "nz", 61);
    wavesmith_put_number(grid, "spacing", 10);
    wavesmith_put_function(wavesmith_put_table(keys, "model"), "c", two_beds, depth);
    wavesmith_put_number(wavesmith_put_table(keys, "boundary"), "absorb", 15);
    wavesmith_put_number(wavesmith_put_table(keys, "time"), "duration", 0.7);

    static const double at[] = {100, 100}, receivers[][2] = {{400, 100}, {700, 100}};
    wavesmith_table *source = wavesmith_put_table(wavesmith_put_table(keys, "sources"), NULL);
    wavesmith_put_array(source, "at", &(wavesmith_array){at, WAVESMITH_FLOAT64, 1, {2}, WAVESMITH_HOST});
    wavesmith_put_number(wavesmith_put_table(source, "wavelet"), "ricker", 10);
    wavesmith_put_number(wavesmith_put_table(source, "into"), "u", 1);
    wavesmith_put_array(keys, "receivers",
                        &(wavesmith_array){receivers, WAVESMITH_FLOAT64, 2, {2, 2}, WAVESMITH_HOST});
    wavesmith_put_text(keys, "record", "u");
}

int main(void) {
    wavesmith *w = wavesmith_create();
    if (!w) return 1;
    double depth = 400;
    wavesmith_problem *problem = wavesmith_problem_create(2);
    write_equations(problem);
    write_keys(wavesmith_keys(problem), &depth);

    wavesmith_array u = {0};
    bool failed = wavesmith_load_problem(w, problem) || wavesmith_run(w) || wavesmith_get_result(w, "u", &u);
    if (failed) fprintf(stderr, "%s\n", wavesmith_message(w));
    for (size_t receiver = 0; !failed && receiver < u.shape[1]; receiver++) {
        const float *trace = (const float *)u.data + receiver * u.shape[2];
        size_t peak = 0;
        for (size_t k = 0; k < u.shape[2]; k++) peak = fabsf(trace[k]) > fabsf(trace[peak]) ? k : peak;
        printf("receiver %zu: peak at %.2f s\n", receiver, (double)peak * wavesmith_get_report(w)->sample);
    }
    wavesmith_destroy(w);
    return failed;
}
