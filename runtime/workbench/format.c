#include "runtime/workbench/format.h"

#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

ws_short_text ws_digits(double value, int digits) {
    ws_short_text result;
    bool whole = fabs(value) >= pow(10, digits) - 0.5 && fabs(value) < 1e9;
    snprintf(result.text, sizeof result.text, whole ? "%.*f" : "%.*g", whole ? 0 : digits, value);
    char *comma = strchr(result.text, ',');
    if (comma) *comma = '.';
    return result;
}

static ws_short_text with_unit(double value, const char *unit) {
    ws_short_text result = ws_digits(value, 3);
    size_t used = strlen(result.text);
    snprintf(result.text + used, sizeof result.text - used, "%s", unit);
    return result;
}

ws_short_text ws_percent(double share) {
    return isnan(share) ? (ws_short_text){"-"} : with_unit(100 * share, "%");
}

ws_short_text ws_bytes_text(double bytes) {
    static const char *const units[] = {" kB", " MB", " GB", " TB"};
    int unit = 0;
    while (unit < 3 && bytes >= 999.5 * pow(1000, unit + 1)) unit++;
    return with_unit(bytes / pow(1000, unit + 1), units[unit]);
}

ws_short_text ws_seconds_text(double seconds) {
    if (seconds >= 7200) return with_unit(seconds / 3600, " h");
    if (seconds >= 120) return with_unit(seconds / 60, " min");
    return seconds >= 0.9995 ? with_unit(seconds, " s") : with_unit(seconds * 1000, " ms");
}
