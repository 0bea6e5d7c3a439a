/* Removes the time step's error from traces (Koene and others, 2018). At x radians a step, leapfrog solves
 * the true equations at 2 sin(x / 2). So signals and traces are resampled in frequency, in opposite
 * directions. In time that is a filter whose delay grows along the record: a band matrix, if only the
 * wavelets' band is corrected. */
#include "runtime/plan/discretisation/discretisation.h"

#include <complex.h>
#include <math.h>
#include <string.h>

/* In radians a step. The correction fades out above the band; a lower fade would need longer rows. */
static const double LOWEST_FADE = 0.35, HIGHEST_BAND = 0.8;
/* Up to here, a band that is wider than the first wavelets need costs little. */
static const double HIGHEST_SPARE_BAND = 0.5;
/* A Ricker wavelet's spectrum has fallen to a thousandth at this multiple of its frequency. */
static const double BAND_OVER_DOMINANT = 3.2;
/* In steps, at the top of the band. It bounds the length of a row. */
enum { LONGEST_DELAY = 512 };

static bool are_linear(const ws_problem *problem, ws_graph *graph) {
    const ws_equations *equations = problem->equations;
    bool linear = equations->form != WS_FORM_NEXT;
    for (int k = 0; k < equations->statement_count; k++)
        linear &= ws_is_linear(graph, equations->statements[k].right);
    for (const ws_quantity *q = problem->record; q < problem->record + problem->record_count; q++)
        linear &= !q->is_observable || ws_is_linear(graph, equations->observables[q->index].value);
    return linear;
}

/* The group delay for each step of the record, at the top of the band. */
static double delay_rate(double band) { return 1 / sqrt(1 - band * band / 4) - 1; }

static bool reads_dt(const ws_compilation *c) { return c->symbol && ws_symbol_reads_dt(c->symbol); }

bool ws_removes_dispersion(const ws_compilation *c) {
    return c->problem->time.dispersion != WS_KEEP_DISPERSION && are_linear(c->problem, &c->program->graph) &&
           !reads_dt(c);
}

static bool refuse_removal(const ws_compilation *c, ws_error *error) {
    return ws_input_error(
        error, c->problem->time.place, "dispersion = \"remove\" %s; leave it out",
        are_linear(c->problem, &c->program->graph)
            ? "takes out the error of a plain leapfrog step, but these equations read dt, "
              "and so have another"
            : "needs Dt or Dtt equations and recorded quantities that are linear in the fields");
}

bool ws_choose_dispersion(ws_discretisation *d, const ws_observer *observer, ws_error *error) {
    const ws_problem *problem = d->compilation->problem;
    const ws_time *time = &problem->time;
    if (!ws_removes_dispersion(d->compilation))
        return time->dispersion != WS_REMOVE_DISPERSION || refuse_removal(d->compilation, error);
    double band = BAND_OVER_DOMINANT * 2 * M_PI * d->frequency * d->job.dt;
    if (!(band > 0) || ws_has_initial_values(d->compilation) || d->compilation->program->is_forced)
        band = HIGHEST_BAND;
    band = fmax(band, fmin(2 * M_PI * d->later_frequency * d->job.dt, HIGHEST_SPARE_BAND));
    d->corrected_band = time->corrected_band > 0 ? time->corrected_band : fmin(band, HIGHEST_BAND);
    double steps = LONGEST_DELAY / delay_rate(d->corrected_band);
    if (observer && problem->record_count && steps < d->job.final_step)
        ws_note(
            observer,
            "the step's error is removed only as far as it builds up in %.3g s; a smaller dt extends that",
            steps * d->job.dt);
    return true;
}

/* How much higher the input's frequency is than the output's. Above the band it goes on as a straight line,
 * which is a constant delay. */
static double frequency_shift(const ws_warp *warp, double x) {
    double inside = fmin(x, warp->band);
    if (warp->of_traces) return 2 * asin(inside / 2) - inside + (x - inside) * delay_rate(inside);
    return 2 * sin(inside / 2) - inside + (x - inside) * (cos(inside / 2) - 1);
}

static double fade_start(const ws_warp *warp) { return fmax(warp->band, LOWEST_FADE); }
static double fade_end(const ws_warp *warp) { return 2.1 * fade_start(warp); }

double ws_warp_age(const ws_warp *warp, double step) {
    return fmin(step, LONGEST_DELAY / delay_rate(warp->band));
}

double ws_warp_interval(const ws_warp *warp) { return fmin(6 / pow(warp->band, 3), 1024); }

ws_span ws_warp_padding(const ws_warp *warp, int width, double ratio, double age) {
    double half = width / 2.0, tail = 23 / fade_start(warp);
    bool passes_all = ratio * fade_end(warp) < 0.8 * M_PI;
    int both = (int)ceil((passes_all ? fmax(half, tail) : hypot(half, tail)) - half);
    int delay = (int)ceil(age * delay_rate(warp->band));
    return (ws_span){both + (warp->of_traces ? delay : 0), width + 2 * both + delay};
}

void ws_warp_row(const ws_warp *warp, const double *plain, int width, double ratio, double at, double age,
                 ws_span padding, double *row) {
    memset(row, 0, (size_t)padding.count * sizeof *row);
    memcpy(row + padding.first, plain, (size_t)width * sizeof *row);
    double interval = 2 * M_PI / (1.5 * padding.count), start = fade_start(warp), offset = at + padding.first;
    /* Above the samples' Nyquist frequency, the plain weights pass nothing. */
    for (int bin = 0; (bin + 0.5) * interval < fmin(fade_end(warp), 1.5 * M_PI / ratio); bin++) {
        double x = (bin + 0.5) * interval, shift = frequency_shift(warp, x);
        double complex turn = cexp(-I * x), shifted_turn = cexp(-I * (x + shift)), response = 0;
        for (int k = width; k--;) response = response * conj(turn) + plain[k];
        response *= cexp(-I * x * at) * interval / M_PI * erfc((x / start - 1.5) * 6 / M_SQRT2) / 2;
        double complex removed = response * cexp(I * x * offset);
        double complex added = removed * cexp(I * shift * (offset - age));
        for (int k = 0; k < padding.count; k++, added *= shifted_turn, removed *= turn)
            row[k] += creal(added) - creal(removed);
    }
}
