/* Metropolis sampling of the speed in a buried bed, from noisy seismograms. The simulation is planned and
 * compiled once; each proposal only rewrites an array and runs.
 *
 *     cc monte_carlo.c $(pkg-config --cflags --libs wavesmith) -lm && ./a.out [PROPOSALS] */
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <wavesmith.h>

enum { NX = 80, NZ = 50, BED_TOP = 20, BED_BOTTOM = 30, RECEIVERS = 12, SAMPLES = 101 };
static const double TRUE_SPEED = 3300, SLOWEST = 2800, FASTEST = 3800, STRIDE = 40, NOISE_SHARE = 0.5;

/* The step and the layers are set for the fastest model that may come, not left to the first. */
static const char script[] =
    "return simulation {\n"
    "  equations = physics.elastic,\n"
    "  grid      = { nx = 80, nz = 50, spacing = 10 },\n"
    "  model     = { vs = 1700, rho = 2200 },\n"
    "  boundary  = { all = absorb(10, { speed = 3800 }) },\n"
    "  time      = { duration = 0.4, dt = 0.00125, sample = 0.004 },\n"
    "  sources   = { { at = { 400, 450 }, wavelet = ricker(12), pressure = 1e9 } },\n"
    "  receivers = line({ 70, 20 }, { 730, 20 }, 12),\n"
    "  record    = { 'vz' },\n"
    "}\n";

typedef struct {
    wavesmith *w;
    float vp[NX][NZ];
    double observed[RECEIVERS * SAMPLES], noise;
    uint64_t seed;
} experiment;

static double uniform(experiment *e) {
    e->seed = e->seed * 6364136223846793005U + 1442695040888963407U;
    return ((double)(e->seed >> 11) + 0.5) / 0x1p53;
}

static double normal(experiment *e) {
    double radius = sqrt(-2 * log(uniform(e)));
    return radius * cos(2 * acos(-1) * uniform(e));
}

static void check(const experiment *e, wavesmith_status status) {
    if (status == WAVESMITH_OK) return;
    fprintf(stderr, "%s\n", wavesmith_message(e->w));
    exit((int)status);
}

static const float *simulate(experiment *e, double speed) {
    for (int i = 0; i < NX; i++)
        for (int k = 0; k < NZ; k++) e->vp[i][k] = k >= BED_TOP && k < BED_BOTTOM ? (float)speed : 3000;
    wavesmith_array vz;
    check(e, wavesmith_run(e->w));
    check(e, wavesmith_get_result(e->w, "vz", &vz));
    return vz.data;
}

static void observe(experiment *e) {
    const float *vz = simulate(e, TRUE_SPEED);
    double power = 0;
    for (int k = 0; k < RECEIVERS * SAMPLES; k++) power += (double)vz[k] * vz[k];
    e->noise = NOISE_SHARE * sqrt(power / (RECEIVERS * SAMPLES));
    for (int k = 0; k < RECEIVERS * SAMPLES; k++) e->observed[k] = vz[k] + e->noise * normal(e);
}

static double log_likelihood(experiment *e, double speed) {
    if (speed < SLOWEST || speed > FASTEST) return -INFINITY;
    const float *vz = simulate(e, speed);
    double sum = 0;
    for (int k = 0; k < RECEIVERS * SAMPLES; k++) sum += pow((vz[k] - e->observed[k]) / e->noise, 2);
    return -sum / 2;
}

int main(int count, char **words) {
    long proposals = count > 1 ? strtol(words[1], NULL, 10) : 2000, kept = 0;
    static experiment e = {.seed = 1};
    if (proposals < 4 || !(e.w = wavesmith_create())) {
        fputs(proposals < 4 ? "give at least 4 proposals\n" : "out of memory\n", stderr);
        return EXIT_FAILURE;
    }
    wavesmith_array vp = {.data = e.vp, .type = WAVESMITH_FLOAT32, .rank = 2, .shape = {NX, NZ}};
    check(&e, wavesmith_set(e.w, "threads", "1")); /* small grids gain more from a chain a core */
    check(&e, wavesmith_load_text(e.w, "bed", script));
    check(&e, wavesmith_bind(e.w, "vp", &vp));
    observe(&e);

    double speed = 3000, likelihood = log_likelihood(&e, speed), sum = 0, squares = 0;
    for (long k = 0; k < proposals; k++) {
        double proposed = speed + STRIDE * normal(&e), proposed_likelihood = log_likelihood(&e, proposed);
        if (log(uniform(&e)) < proposed_likelihood - likelihood) {
            speed = proposed;
            likelihood = proposed_likelihood;
        }
        if (k < proposals / 4) continue; /* burn-in */
        sum += speed;
        squares += speed * speed;
        kept++;
    }
    double mean = sum / (double)kept;
    printf("bed speed %.0f +- %.0f m/s; the truth is %.0f\n", mean,
           sqrt(fmax(squares / (double)kept - mean * mean, 0)), TRUE_SPEED);
    wavesmith_destroy(e.w);
    return 0;
}
