#include "runtime/system/text/words.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

ws_str ws_str_of(const char *string) { return (ws_str){string, strlen(string)}; }

static bool is_blank(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }

ws_str ws_str_trim(ws_str span) {
    while (span.length && is_blank(span.start[0])) span = (ws_str){span.start + 1, span.length - 1};
    while (span.length && is_blank(span.start[span.length - 1])) span.length--;
    return span;
}

bool ws_str_same(ws_str a, ws_str b) {
    if (a.length != b.length) return false;
    for (size_t k = 0; k < a.length; k++)
        if (ws_ascii_lower(a.start[k]) != ws_ascii_lower(b.start[k])) return false;
    return true;
}

bool ws_str_among(ws_str span, const char *words) {
    while (*words) {
        size_t length = strcspn(words, " ");
        if (ws_str_same(span, (ws_str){words, length})) return true;
        words += length + (words[length] == ' ');
    }
    return false;
}

static bool parse_exponent(const char *c, const char *end, int *exponent) {
    *exponent = 0;
    if (c == end) return true;
    if (ws_ascii_lower(*c) != 'e' && ws_ascii_lower(*c) != 'd') return false;
    c++;
    bool negative = c < end && *c == '-';
    if (c < end && (*c == '-' || *c == '+')) c++;
    if (c == end) return false;
    for (; c < end; c++) {
        if (!ws_is_digit(*c)) return false;
        if (*exponent < 10000) *exponent = *exponent * 10 + (*c - '0');
    }
    if (negative) *exponent = -*exponent;
    return true;
}

/* strtod gets whole digits and a power of ten, so that the locale's decimal mark never matters. */
static double scaled_digits(char *digits, size_t count, size_t room, int exponent) {
    if (count <= 15 && abs(exponent) <= 22) { /* both factors are exact, so one rounding is all */
        double whole = 0, power = 1;
        for (size_t k = 0; k < count; k++) whole = whole * 10 + (digits[k] - '0');
        for (int k = abs(exponent); k > 0; k--) power *= 10;
        return exponent < 0 ? whole / power : whole * power;
    }
    snprintf(digits + count, room - count, "e%d", exponent);
    return strtod(digits, NULL);
}

bool ws_parse_number(ws_str span, char mark, double *value) {
    char digits[400];
    if (span.length == 0 || span.length > sizeof digits - 16) return false;
    const char *c = span.start, *end = c + span.length;
    double sign = *c == '-' ? -1 : 1;
    if (*c == '-' || *c == '+') c++;
    if (c < end && ws_is_letter(*c)) {
        *value = ws_ascii_lower(*c) == 'n' ? NAN : sign * INFINITY;
        return ws_str_among((ws_str){c, (size_t)(end - c)}, "nan inf infinity");
    }
    size_t count = 0;
    while (c < end && ws_is_digit(*c)) digits[count++] = *c++;
    bool may_group = count >= 1 && count <= 3 && digits[0] != '0';
    while (may_group && end - c >= 4 && *c == (mark == '.' ? ',' : '.') && ws_is_digit(c[1]) &&
           ws_is_digit(c[2]) && ws_is_digit(c[3])) {
        memcpy(digits + count, c + 1, 3);
        count += 3;
        c += 4;
    }
    size_t whole = count;
    if (c < end && *c == mark)
        for (c++; c < end && ws_is_digit(*c); c++) digits[count++] = *c;
    int exponent;
    if (count == 0 || !parse_exponent(c, end, &exponent)) return false;
    *value = sign * scaled_digits(digits, count, sizeof digits, exponent - (int)(count - whole));
    return true;
}

double ws_metres_in(ws_str unit) {
    if (ws_str_among(unit, "m metre metres meter meters")) return 1;
    if (ws_str_among(unit, "km")) return 1e3;
    if (ws_str_among(unit, "cm")) return 1e-2;
    if (ws_str_among(unit, "mm")) return 1e-3;
    if (ws_str_among(unit, "kft")) return 304.8;
    return ws_str_among(unit, "ft feet") ? 0.3048 : 0;
}

double ws_seconds_in(ws_str unit) {
    if (ws_str_among(unit, "s sec seconds")) return 1;
    if (ws_str_among(unit, "ms msec")) return 1e-3;
    if (ws_str_among(unit, "us usec \xc2\xb5s \xce\xbcs")) return 1e-6;
    return ws_str_among(unit, "ns") ? 1e-9 : 0;
}
