/* What check finds for several orders, steps or spacings, side by side. */
#include "runtime/workbench/check/analysis.h"

#define COLUMNS "%-*s %12s %10s %11s %11s %11s %10s %7s %9s %9s\n"

typedef struct {
    const ws_sweep *sweep;
    ws_presentation presentation;
    int width; /* of the labels */
    ws_text rows, remarks;
    json_t *runs;
    ws_chart charts[WS_SWEEP_CHARTS];
} findings;

static void add_row(findings *f, const char *label, const ws_analysis *a) {
    double known = a->pulse_count ? 1 : NAN;
    ws_text_format(&f->rows, COLUMNS, f->width, label,
                   a->report->stable_dt > 0 ? ws_digits(a->report->stable_dt, 4).text : "-",
                   ws_digits(a->report->dt, 4).text,
                   a->pulse_count ? ws_digits(a->worst[1].points_per_wavelength, 3).text : "-",
                   ws_percent(known * a->pulse_error.space).text,
                   ws_percent(known * a->pulse_error.time).text, ws_percent(known * a->pulse_error.both).text,
                   ws_digits(a->cost.flops, 9).text, ws_bytes_text(a->bytes).text,
                   ws_seconds_text(a->seconds).text);
    json_t *run = json_pack("{so}", "label", ws_json_string(label));
    json_object_update_new(run, ws_analysis_json(a));
    json_array_append_new(f->runs, run);
}

static void add_remarks(const ws_analysis *a, ws_text *text) {
    if (a->pulse_count)
        ws_text_format(
            text,
            "  Points are those of the shortest wavelength, at %s Hz. Errors are those of a pulse that "
            "travels for the whole run.\n",
            ws_digits(WS_BAND_TOP * a->frequency, 3).text);
    else
        ws_text_add(text, !a->coefficients[0]
                              ? "  Waves can be derived only for linear Dt and Dtt equations.\n"
                          : a->frequency > 0
                              ? "  No wave travels at this frequency.\n"
                              : "  There is no wavelet to take a frequency from; add --frequency HZ.\n");
    ws_text_add(text, "  Flops are for a cell and a step, and times are rough.\n");
    ws_print_not_counted(a, text);
}

static bool check_variant(findings *f, int k, double frequency, ws_error *error) {
    ws_loaded_variant loaded;
    if (!f->sweep->load(f->sweep->context, k, 1, &loaded, error)) return false;
    ws_analysis a;
    bool ok = ws_analyse_problem(loaded.problem, &loaded.settings, frequency, &a, error);
    if (ok) add_row(f, f->sweep->variants[k].label, &a);
    if (ok && k == 0) add_remarks(&a, &f->remarks);
    if (ok && a.coefficients[0]) ws_add_speed_errors(&a, f->sweep->variants[k].label, f->charts);
    if (ok && k == f->sweep->count - 1 && f->presentation.pictures && f->charts->series.count) {
        ws_path path = ws_picture_path(f->presentation, "check_dispersion");
        f->charts->options = f->presentation.options;
        ok = ws_claim_pictures(f->presentation, (const char *[]){"check_dispersion", NULL}, error) &&
             ws_charts_save(path.text, f->charts, WS_SWEEP_CHARTS, error);
        if (ok)
            ws_note(&loaded.settings.observer, "Drew %s in %s", ws_path_name(path.text),
                    f->presentation.pictures);
    }
    ws_free_analysis(&a);
    return ok;
}

bool ws_check_variants(const ws_sweep *sweep, double frequency, ws_presentation presentation, ws_text *report,
                       ws_error *error) {
    findings f = {sweep, presentation, .runs = json_array()};
    for (int k = 0; k < sweep->count; k++) f.width = ws_max(f.width, (int)strlen(sweep->variants[k].label));
    bool ok = true;
    for (int k = 0; ok && k < sweep->count; k++)
        ok = check_variant(&f, k, frequency, error) || ws_name_run_in_error(sweep->variants[k].label, error);
    if (ok && presentation.json)
        ok = ws_json_print(json_pack("{sO}", "runs", f.runs), report, error);
    else if (ok)
        ws_text_format(report, COLUMNS "%s\n%s", f.width, "", "stable step", "dt (s)", "points", "from space",
                       "from time", "error", "flops", "memory", "time", ws_text_string(&f.rows),
                       ws_text_string(&f.remarks));
    for (int k = 0; k < WS_SWEEP_CHARTS; k++) ws_chart_free(&f.charts[k]);
    json_decref(f.runs);
    ws_text_free(&f.rows);
    ws_text_free(&f.remarks);
    return ok;
}
