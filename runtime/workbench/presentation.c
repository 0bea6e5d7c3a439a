#include "runtime/workbench/internal.h"

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

ws_summary ws_summarise(double *values, int count) {
    if (count < 1) return (ws_summary){NAN, NAN, 0};
    qsort(values, (size_t)count, sizeof *values, ascending);
    return (ws_summary){(values[count / 2] + values[(count - 1) / 2]) / 2,
                        count > 1 ? (values[count - 1] - values[0]) / 2 : NAN, count};
}

ws_caption ws_digits(double value, int digits) {
    bool whole = fabs(value) >= pow(10, digits) - 0.5 && fabs(value) < 1e9;
    ws_caption result = ws_caption_format(whole ? "%.*f" : "%.*g", whole ? 0 : digits, value);
    char *comma = strchr(result.text, ',');
    if (comma) *comma = '.';
    return result;
}

static ws_caption with_unit(double value, const char *unit) {
    return ws_caption_format("%s%s", ws_digits(value, 3).text, unit);
}

ws_caption ws_percent(double share) { return isnan(share) ? (ws_caption){"-"} : with_unit(100 * share, "%"); }

ws_caption ws_bytes_text(double bytes) {
    static const char *const units[] = {" kB", " MB", " GB", " TB"};
    int unit = 0;
    while (unit < 3 && bytes >= 999.5 * pow(1000, unit + 1)) unit++;
    return with_unit(bytes / pow(1000, unit + 1), units[unit]);
}

ws_caption ws_seconds_text(double seconds) {
    if (seconds >= 7200) return with_unit(seconds / 3600, " h");
    if (seconds >= 120) return with_unit(seconds / 60, " min");
    return seconds >= 0.9995 ? with_unit(seconds, " s") : with_unit(seconds * 1000, " ms");
}

bool ws_name_run_in_error(const char *run, ws_error *error) {
    ws_error_set(error, error->status, WS_NOWHERE, "%s (in %s)", error->message, run);
    return false;
}

bool ws_claim_pictures(ws_presentation presentation, const char *const *names, ws_error *error) {
    if (!presentation.pictures) return true;
    for (; *names; names++)
        if (!ws_claim_file(presentation.policy, ws_picture_path(presentation, *names).text, error))
            return false;
    return ws_make_folder(presentation.pictures, error);
}
