/* Rates of convergence: the slopes of the errors against the spacing, or the step, on logarithmic axes. */
#include "runtime/workbench/compare/comparison.h"

/* An option of any name may set the spacing, so the runs themselves tell which does. */
static const ws_swept_option *find_option(const ws_comparison *c, bool of_dt) {
    const ws_sweep *sweep = c->sweep;
    for (const ws_swept_option *option = sweep->options; option < sweep->options + sweep->option_count;
         option++) {
        if (option->count < 2) continue;
        if (of_dt ? strcmp(option->name, "dt") == 0
                  : c->results[option->stride].spacing != c->results->spacing)
            return option;
    }
    return NULL;
}

bool ws_starts_curve(const ws_comparison *c, int k) {
    return c->results[k].measured && (!c->along || k / c->along->stride % c->along->count == 0);
}

ws_caption ws_curve_label(const ws_comparison *c, int k) {
    ws_caption label = {""};
    for (const ws_swept_option *option = c->sweep->options;
         option < c->sweep->options + c->sweep->option_count; option++)
        if (option != c->along && option->count > 1)
            label = ws_caption_format("%s%s%s=%s", label.text, *label.text ? " " : "", option->name,
                                      option->values[k / option->stride % option->count]);
    return *label.text ? label : (ws_caption){"the script"};
}

ws_xy ws_point_on_curve(const ws_comparison *c, int k) {
    const ws_variant_result *result = &c->results[k];
    return c->along_dt ? (ws_xy){result->report.dt, result->time} : (ws_xy){result->spacing, result->space};
}

/* By least squares. An error that has saturated, or that the reference or rounding hides, shows no rate. */
static double fit(const ws_comparison *c, int first, bool of_part) {
    const double saturated = 0.7;
    double n = 0, sum_x = 0, sum_y = 0, sum_xx = 0, sum_xy = 0;
    for (int j = 0, k = first; j < c->along->count; j++, k += c->along->stride) {
        const ws_variant_result *result = &c->results[k];
        ws_xy point = ws_point_on_curve(c, k);
        double least = result->scheme.type == WS_FLOAT64 ? 1e-12
                       : result->scheme.stores_float16   ? 2e-2
                                                         : 3e-6,
               error = of_part ? point.y : result->total;
        if (!(c->along_dt && of_part)) least = fmax(least, c->references[result->reference].uncertainty);
        if (!(error > least && error < saturated)) continue;
        double x = log(point.x), y = log(error);
        n++, sum_x += x, sum_y += y, sum_xx += x * x, sum_xy += x * y;
    }
    double variance = n * sum_xx - sum_x * sum_x;
    return variance > 1e-6 ? (n * sum_xy - sum_x * sum_y) / variance : NAN;
}

void ws_fit_rates(ws_comparison *c) {
    c->along = find_option(c, false);
    c->along_dt = !c->along;
    if (c->along_dt) c->along = find_option(c, true);
    for (int k = 0; c->along && k < c->sweep->count; k++)
        if (ws_starts_curve(c, k)) c->results[k].rates = (ws_rates){fit(c, k, false), fit(c, k, true)};
}
