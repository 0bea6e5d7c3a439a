/* A comparison as a table for people, and as JSON. */
#include "runtime/workbench/compare/comparison.h"

/* Settings change no bits, so the variants that differ only in them share their errors. */
static const ws_variant_result *measured(const ws_comparison *c, int k) {
    return &c->results[c->sweep->variants[k].same_options];
}

double ws_speed_up(const ws_comparison *c, int k) {
    return measured(c, k)->wall.median / c->results[k].wall.median;
}

/* The speed-up over the same run on the first count of threads, for each added thread; NaN on a GPU. */
static double efficiency(const ws_comparison *c, int k) {
    const ws_variant_result *own = &c->results[k],
                            *base = &c->results[c->sweep->variants[k].same_but_threads];
    if (strcmp(own->report.backend, "cuda") == 0 || !ws_varies_threads(c)) return NAN;
    return base->wall.median * base->report.threads / (own->wall.median * own->report.threads);
}

static bool varies_settings(const ws_comparison *c) {
    return c->sweep->variants[c->sweep->count - 1].same_options != c->sweep->count - 1;
}

bool ws_varies_threads(const ws_comparison *c) {
    return c->sweep->variants[c->sweep->count - 1].same_but_threads != c->sweep->count - 1;
}

static double rate_of(const ws_variant_result *result) {
    return result->stepping.median > 0 ? result->updates / result->stepping.median / 1e9 : 0;
}

static ws_caption spread_text(ws_summary times) {
    return times.count > 1 ? ws_caption_format("%.0f%%", 100 * times.spread / times.median)
                           : (ws_caption){"-"};
}

static void add_rows(const ws_comparison *c, ws_text *text) {
    int width = 0;
    for (int k = 0; k < c->sweep->count; k++) width = ws_max(width, (int)strlen(c->sweep->variants[k].label));
    ws_text_format(text, "%*s", width, "");
    if (c->reference_count) ws_text_format(text, " %10s %11s %11s", "error", "from space", "from time");
    ws_text_format(text, " %10s %10s %7s %9s %8s", "dt (s)", "wall time", "spread", "memory", "GPts/s");
    if (varies_settings(c)) ws_text_format(text, " %9s %11s %10s", "speed-up", "efficiency", "bits");
    for (int k = 0; k < c->sweep->count; k++) {
        const ws_variant_result *result = &c->results[k], *m = measured(c, k);
        ws_text_format(text, "\n%-*s", width, c->sweep->variants[k].label);
        if (c->reference_count)
            ws_text_format(text, " %10s %11s %11s", ws_percent(m->total).text, ws_percent(m->space).text,
                           ws_percent(m->time).text);
        ws_text_format(text, " %10s %10s %7s %9s %8s", ws_digits(result->report.dt, 3).text,
                       ws_seconds_text(result->wall.median).text, spread_text(result->wall).text,
                       ws_bytes_text(result->bytes).text, ws_digits(rate_of(result), 3).text);
        if (varies_settings(c))
            ws_text_format(text, " %9s %11s %10s", ws_digits(ws_speed_up(c, k), 3).text,
                           ws_percent(efficiency(c, k)).text, result->bits == m->bits ? "same" : "DIFFERENT");
    }
    ws_text_add(text, "\n");
}

static ws_caption rate_text(double rate) { return isnan(rate) ? (ws_caption){"-"} : ws_digits(rate, 2); }

static void add_rates(const ws_comparison *c, ws_text *text) {
    int width = 0;
    for (int k = 0; k < c->sweep->count; k++) width = ws_max(width, (int)strlen(ws_curve_label(c, k).text));
    ws_text_format(text, "\nRates: the power of the %s with which each falls\n%*s %10s %11s\n",
                   c->along_dt ? "step" : "spacing", width, "", "error",
                   c->along_dt ? "from time" : "from space");
    for (int k = 0; k < c->sweep->count; k++)
        if (ws_starts_curve(c, k))
            ws_text_format(text, "%-*s %10s %11s\n", width, ws_curve_label(c, k).text,
                           rate_text(c->results[k].rates.total).text,
                           rate_text(c->results[k].rates.part).text);
    ws_text_add(
        text,
        "A rate is fitted to the errors that are below 70% and above the reference's own; it takes two.\n");
}

static void advise(const ws_comparison *c, ws_text *text) {
    int printed = 0;
    for (int k = 0; k < c->sweep->count; k++)
        if (c->results[k].measured && c->results[k].time > fmax(c->results[k].space, 1e-4))
            ws_text_format(text, "%s%s",
                           printed++ ? "; " : "The step's error hides the stencils' accuracy in ",
                           c->sweep->variants[k].options_label);
    if (printed) ws_text_add(text, ". There a smaller dt, or a coarser grid, pays.\n");
    if (isnan(c->results[0].total))
        ws_text_add(text, "The reference's traces are all 0, so there is no error to give.\n");
}

static void print_references(const ws_comparison *c, ws_text *text) {
    ws_reference_info most = c->references[0];
    for (const ws_reference_info *r = c->references; r < c->references + c->reference_count; r++)
        if (r->uncertainty > most.uncertainty) most = *r;
    ws_text_format(text, "%s order %d in float64, with a spacing of %s m%s.\n",
                   c->reference_count > 1
                       ? "These are different problems, so each has its own reference. The least sure is"
                       : "The reference is",
                   most.order, ws_digits(most.spacing, 4).text,
                   most.extrapolated ? ", extrapolated to dt = 0" : "");
    if (most.uncertainty > 0)
        ws_text_format(text, "Its own error is about %s%%, so errors below that mean little.\n",
                       ws_digits(100 * most.uncertainty, 2).text);
    if (most.refinement == 1 && most.has_interfaces)
        ws_text_format(
            text,
            "It shares the finest grid's errors at interfaces and surfaces, so the true errors may be far "
            "larger: %s.\n",
            most.obstacle ? most.obstacle : "leave out --refine 1 to include those");
    if (most.has_zero_side && (most.refinement > 1 || (c->along && !c->along_dt)))
        ws_text_add(text,
                    "A \"zero\" side lies just beyond the last node, so its echo moves with the spacing and "
                    "counts as error.\n");
}

void ws_tabulate_comparison(const ws_comparison *c, ws_text *text) {
    add_rows(c, text);
    if (c->along) add_rates(c, text);
    ws_text_add(
        text,
        "\nWall time is the median of a few runs, without compiling or writing files; the spread is half "
        "their range.\n");
    if (!c->reference_count) return;
    ws_text_format(text,
                   "The error is relative L2 at the worst receiver%s.\n\"From space\" remains as dt goes to "
                   "0, and \"from "
                   "time\" is what dt adds; the two can partly cancel.\n",
                   c->own_receivers ? " of a lattice, since the script has none" : "");
    print_references(c, text);
    advise(c, text);
}

static json_t *list_run(const ws_comparison *c, int k) {
    const ws_variant_result *result = &c->results[k], *m = measured(c, k);
    double known = m->measured ? 1 : NAN;
    json_t *run = json_pack(
        "{so so so so so sf si ss ss si so so so so so so sb}", "label",
        ws_json_string(c->sweep->variants[k].label), "misfit", ws_json_number(known * m->total),
        "space_misfit", ws_json_number(known * m->space), "time_misfit", ws_json_number(known * m->time),
        "reference", ws_json_number(known * m->reference), "dt", result->report.dt, "steps",
        result->report.steps, "backend", result->report.backend, "schedule", result->report.schedule,
        "threads", result->report.threads, "wall_seconds", ws_json_number(result->wall.median),
        "stepping_seconds", ws_json_number(result->stepping.median), "memory_bytes",
        ws_json_number(round(result->bytes)), "gpts_per_second", ws_json_number(rate_of(result)), "speed_up",
        ws_json_number(ws_speed_up(c, k)), "efficiency", ws_json_number(efficiency(c, k)), "same_bits",
        result->bits == m->bits);
    json_object_update_new(run,
                           json_pack("{si so sf so si ss*}", "order", result->scheme.order, "spacing",
                                     ws_json_number(result->spacing), "sample", result->report.sample,
                                     "wall_spread_seconds", ws_json_number(result->wall.spread), "timings",
                                     result->wall.count, "traces",
                                     m->measured ? ws_traces_name((int)(m - c->results), false).text : NULL));
    return run;
}

static json_t *list_reference(const ws_comparison *c, const ws_reference_info *r) {
    return json_pack("{si si so sf so sb ss sf}", "order", r->order, "refinement", r->refinement, "spacing",
                     ws_json_number(r->spacing), "shortest_dt", r->dt, "uncertainty",
                     ws_json_number(r->uncertainty), "hides_errors", r->has_interfaces && r->refinement == 1,
                     "traces", ws_traces_name(r->first, true).text, "sample",
                     c->results[r->finest].report.sample);
}

static json_t *list_rates(const ws_comparison *c, int k) {
    ws_rates rates = c->results[k].rates;
    return json_pack("{so ss so so}", "label", ws_json_string(ws_curve_label(c, k).text), "against",
                     c->along_dt ? "dt" : "spacing", "rate", ws_json_number(rates.total),
                     c->along_dt ? "time_rate" : "space_rate", ws_json_number(rates.part));
}

json_t *ws_comparison_json(const ws_comparison *c) {
    json_t *runs = json_array(), *references = json_array(), *rates = json_array();
    for (int k = 0; k < c->sweep->count; k++) {
        json_array_append_new(runs, list_run(c, k));
        if (c->along && ws_starts_curve(c, k)) json_array_append_new(rates, list_rates(c, k));
    }
    for (int k = 0; k < c->reference_count; k++)
        json_array_append_new(references, list_reference(c, &c->references[k]));
    return json_pack("{so so so}", "runs", runs, "references", references, "rates", rates);
}
