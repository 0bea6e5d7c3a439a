/* A comparison as a table for people, and as JSON. */
#include "runtime/workbench/compare/comparison.h"

/* Settings change no bits, so the variants that differ only in them share their misfits. */
static const ws_variant_result *measured(const ws_comparison *c, int k) {
    return &c->results[c->request->variants[k].same_options];
}

double ws_speed_up(const ws_comparison *c, int k) {
    return measured(c, k)->wall_seconds / c->results[k].wall_seconds;
}

/* The speed-up over the same run on the first count of threads, for each added thread; NaN on a GPU. */
static double efficiency(const ws_comparison *c, int k) {
    const ws_variant_result *own = &c->results[k],
                            *base = &c->results[c->request->variants[k].same_but_threads];
    if (strcmp(own->report.backend, "cuda") == 0 || !ws_varies_threads(c)) return NAN;
    return base->wall_seconds * base->report.threads / (own->wall_seconds * own->report.threads);
}

static bool varies_settings(const ws_comparison *c) {
    return c->request->variants[c->request->count - 1].same_options != c->request->count - 1;
}

bool ws_varies_threads(const ws_comparison *c) {
    return c->request->variants[c->request->count - 1].same_but_threads != c->request->count - 1;
}

static double rate_of(const ws_variant_result *result) {
    return result->stepping_seconds > 0 ? result->updates / result->stepping_seconds / 1e9 : 0;
}

static void add_rows(const ws_comparison *c, ws_text *text) {
    int width = 0;
    for (int k = 0; k < c->request->count; k++)
        width = ws_max(width, (int)strlen(c->request->variants[k].label));
    ws_text_format(text, "%*s", width, "");
    if (c->reference_count) ws_text_format(text, " %10s %11s %11s", "misfit", "from space", "from time");
    ws_text_format(text, " %10s %10s %9s %8s", "dt (s)", "wall time", "memory", "GPts/s");
    if (varies_settings(c)) ws_text_format(text, " %9s %11s %10s", "speed-up", "efficiency", "bits");
    for (int k = 0; k < c->request->count; k++) {
        const ws_variant_result *result = &c->results[k], *m = measured(c, k);
        ws_text_format(text, "\n%-*s", width, c->request->variants[k].label);
        if (c->reference_count)
            ws_text_format(text, " %10s %11s %11s", ws_percent(m->total).text, ws_percent(m->space).text,
                           ws_percent(m->time).text);
        ws_text_format(text, " %10s %10s %9s %8s", ws_digits(result->report.dt, 3).text,
                       ws_seconds_text(result->wall_seconds).text, ws_bytes_text(result->bytes).text,
                       ws_digits(rate_of(result), 3).text);
        if (varies_settings(c))
            ws_text_format(text, " %9s %11s %10s", ws_digits(ws_speed_up(c, k), 3).text,
                           ws_percent(efficiency(c, k)).text, result->bits == m->bits ? "same" : "DIFFERENT");
    }
    ws_text_add(text, "\n");
}

static void advise(const ws_comparison *c, ws_text *text) {
    int printed = 0;
    for (int k = 0; k < c->request->count; k++)
        if (c->results[k].measured && c->results[k].time > c->results[k].space)
            ws_text_format(text, "%s%s",
                           printed++ ? "; " : "The step's error hides the stencils' accuracy in ",
                           c->request->variants[k].options_label);
    if (printed) ws_text_add(text, ". There a smaller dt, or a coarser grid, pays.\n");
    if (isnan(c->results[0].total))
        ws_text_add(text, "The reference's traces are all 0, so there is no misfit.\n");
}

static void print_references(const ws_comparison *c, ws_text *text) {
    ws_reference_info most = c->references[0];
    for (const ws_reference_info *r = c->references; r < c->references + c->reference_count; r++)
        if (r->uncertainty > most.uncertainty) most = *r;
    ws_text_format(text, "%s order %d in float64, on %s grid",
                   c->reference_count > 1
                       ? "These are different problems, so each has its own reference. The least sure is"
                       : "The reference is",
                   most.order, most.refinement > 1 ? "a finer" : "the same");
    if (most.refinement > 1) ws_text_format(text, " (1/%d of the spacing)", most.refinement);
    ws_text_add(text, most.extrapolated ? ", extrapolated to dt = 0.\n" : ".\n");
    if (most.uncertainty > 0)
        ws_text_format(text, "It differs from order %d by %s, so misfits below that mean little.\n",
                       ws_max(most.order - 4, 2), ws_percent(most.uncertainty).text);
    if (most.refinement == 1 && most.hides_errors)
        ws_text_add(
            text, "It shares the grid's error at interfaces and free surfaces; --refine 2 includes that.\n");
}

void ws_tabulate_comparison(const ws_comparison *c, ws_text *text) {
    add_rows(c, text);
    ws_text_add(text, "\nWall time leaves out compiling and writing files.\n");
    if (!c->reference_count) return;
    ws_text_format(
        text,
        "Misfit is relative L2 at the worst receiver%s.\n\"From space\" remains as dt goes to 0, and \"from "
        "time\" is what dt adds; the two can partly cancel.\n",
        c->own_receivers ? " of a lattice, since the script has none" : "");
    print_references(c, text);
    advise(c, text);
}

static json_t *list_run(const ws_comparison *c, int k) {
    const ws_variant_result *result = &c->results[k], *m = measured(c, k);
    double known = m->measured ? 1 : NAN;
    return json_pack(
        "{so so so so so sf si ss ss si so so so so so so sb}", "label",
        ws_json_string(c->request->variants[k].label), "misfit", ws_json_number(known * m->total),
        "space_misfit", ws_json_number(known * m->space), "time_misfit", ws_json_number(known * m->time),
        "reference", ws_json_number(known * m->reference), "dt", result->report.dt, "steps",
        result->report.steps, "backend", result->report.backend, "schedule", result->report.schedule,
        "threads", result->report.threads, "wall_seconds", ws_json_number(result->wall_seconds),
        "stepping_seconds", ws_json_number(result->stepping_seconds), "memory_bytes",
        ws_json_number(round(result->bytes)), "gpts_per_second", ws_json_number(rate_of(result)), "speed_up",
        ws_json_number(ws_speed_up(c, k)), "efficiency", ws_json_number(efficiency(c, k)), "same_bits",
        result->bits == m->bits);
}

json_t *ws_comparison_json(const ws_comparison *c) {
    json_t *runs = json_array(), *references = json_array();
    for (int k = 0; k < c->request->count; k++) json_array_append_new(runs, list_run(c, k));
    for (const ws_reference_info *r = c->references; r < c->references + c->reference_count; r++)
        json_array_append_new(references,
                              json_pack("{si si sf so}", "order", r->order, "refinement", r->refinement,
                                        "shortest_dt", r->dt, "uncertainty", ws_json_number(r->uncertainty)));
    return json_pack("{so so}", "runs", runs, "references", references);
}
