#include "runtime/system/text/words.h"

#include <locale.h>
#include <stdlib.h>

ws_str ws_str_of(const char *string) { return (ws_str){string, strlen(string)}; }

static bool is_blank(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }

ws_str ws_str_trim(ws_str text) {
    while (text.length && is_blank(text.start[0])) text = (ws_str){text.start + 1, text.length - 1};
    while (text.length && is_blank(text.start[text.length - 1])) text.length--;
    return text;
}

bool ws_str_same(ws_str a, ws_str b) {
    if (a.length != b.length) return false;
    for (size_t k = 0; k < a.length; k++)
        if (ws_ascii_lower(a.start[k]) != ws_ascii_lower(b.start[k])) return false;
    return true;
}

bool ws_str_among(ws_str text, const char *words) {
    while (*words) {
        size_t length = strcspn(words, " ");
        if (ws_str_same(text, (ws_str){words, length})) return true;
        words += length + (words[length] == ' ');
    }
    return false;
}

static bool is_word_part(char c) { return ws_is_letter(c) || c & 0x80; }

ws_str ws_next_word(ws_str *text) {
    size_t start = 0, end;
    while (start < text->length && !is_word_part(text->start[start])) start++;
    for (end = start; end < text->length && is_word_part(text->start[end]);) end++;
    if (start == end) return (ws_str){0};
    ws_str word = {text->start + start, end - start};
    *text = (ws_str){text->start + end, text->length - end};
    return word;
}

const char *ws_find_word(ws_str text, const char *words) {
    for (ws_str word; (word = ws_next_word(&text)).length;)
        if (ws_str_among(word, words)) return word.start;
    return NULL;
}

bool ws_parse_number(ws_str text, char mark, double *value) {
    char plain[400], *end;
    size_t length = 0;
    if (text.length == 0 || text.length >= sizeof plain) return false;
    for (const char *c = text.start; c < text.start + text.length; c++) {
        char lower = ws_ascii_lower(*c);
        /* strtod would also take blanks, hexadecimal and nan(...). */
        if (lower <= ' ' || lower == 'x' || lower == '(' || (lower == '.' && mark != '.')) return false;
        plain[length++] = (char)(lower == mark ? '.' : lower == 'd' ? 'e' : lower);
    }
    plain[length] = '\0';
    locale_t c_locale = newlocale(LC_ALL_MASK, "C", (locale_t)0); /* glibc gives a constant */
    *value = strtod_l(plain, &end, c_locale);
    freelocale(c_locale);
    return end == plain + length;
}

typedef struct {
    const char *words;
    double size;
} unit_names;

static double size_of_unit(ws_str unit, const unit_names *units) {
    while (units->words && !ws_str_among(unit, units->words)) units++;
    return units->size;
}

double ws_metres_in(ws_str unit) {
    static const unit_names units[] = {
        {"m metre metres meter meters masl mbsl mbsf mbgl", 1},
        {"km kms kilometre kilometres kilometer kilometers", 1e3},
        {"dm decimetre decimetres decimeter decimeters", 1e-1},
        {"cm centimetre centimetres centimeter centimeters", 1e-2},
        {"mm millimetre millimetres millimeter millimeters", 1e-3},
        {"um micron microns micrometre micrometres micrometer micrometers", 1e-6},
        {"ft foot feet", 0.3048},
        {"ftus usft", 1200.0 / 3937},
        {"kft kilofeet", 304.8},
        {"in inch inches", 0.0254},
        {"yd yds yard yards", 0.9144},
        {"mi mile miles", 1609.344},
        {0}};
    return size_of_unit(unit, units);
}

double ws_seconds_in(ws_str unit) {
    static const unit_names units[] = {
        {"s sec secs second seconds", 1},
        {"ms msec msecs millisec millisecond milliseconds", 1e-3},
        {"us usec \xc2\xb5s \xce\xbcs microsec microsecond microseconds", 1e-6},
        {"ns nsec nanosecond nanoseconds", 1e-9},
        {"ps picosecond picoseconds", 1e-12},
        {0}};
    return size_of_unit(unit, units);
}
