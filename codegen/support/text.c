#include "codegen/support/text.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool reserve(ws_text *text, size_t more) {
    if (text->failed) return false;
    if (text->length + more < text->capacity) return true;
    size_t capacity = 2 * (text->length + more) + 64;
    char *data = realloc(text->data, capacity);
    if (!data) {
        text->failed = true;
        return false;
    }
    text->data = data;
    text->capacity = capacity;
    return true;
}

void ws_text_append(ws_text *text, const char *bytes, size_t length) {
    if (!reserve(text, length)) return;
    memcpy(text->data + text->length, bytes, length);
    text->length += length;
    text->data[text->length] = '\0';
}

void ws_text_add(ws_text *text, const char *string) { ws_text_append(text, string, strlen(string)); }

void ws_text_format(ws_text *text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    if (length < 0 || !reserve(text, (size_t)length)) return;
    va_start(arguments, format);
    vsnprintf(text->data + text->length, (size_t)length + 1, format, arguments);
    va_end(arguments);
    text->length += (size_t)length;
}

const char *ws_text_string(const ws_text *text) { return text->length ? text->data : ""; }

void ws_text_free(ws_text *text) {
    free(text->data);
    *text = (ws_text){0};
}

ws_number_text ws_number(double value, bool single) {
    char local[sizeof(ws_number_text)];
    /* Whole numbers of ordinary size read better without an exponent. */
    int digits = fabs(value) >= 1 && fabs(value) < 1e7 ? (int)log10(fabs(value)) + 1 : 1;
    for (; digits <= 17; digits++) {
        snprintf(local, sizeof local, "%.*g", digits, value);
        if (single ? strtof(local, NULL) == (float)value : strtod(local, NULL) == value) break;
    }
    /* The locale's separator, of however many bytes, becomes one point. */
    ws_number_text number = {{0}};
    size_t length = 0;
    for (const char *c = local; *c; c++) {
        if (strchr("0123456789+-einfa", *c))
            number.text[length++] = *c;
        else if (length == 0 || number.text[length - 1] != '.')
            number.text[length++] = '.';
    }
    return number;
}

static const ws_hole *hole_at(const char *mark, const ws_hole *holes) {
    for (; holes->name; holes++) {
        size_t length = strlen(holes->name);
        if (strncmp(mark + 1, holes->name, length) == 0 && mark[length + 1] == '$') return holes;
    }
    return NULL;
}

void ws_text_fill(ws_text *text, const char *template, const ws_hole *holes) {
    for (const char *mark; (mark = strchr(template, '$'));) {
        const ws_hole *hole = hole_at(mark, holes);
        ws_text_append(text, template, (size_t)(mark - template));
        ws_text_add(text, hole ? hole->text : "$");
        template = mark + (hole ? strlen(hole->name) + 2 : 1);
    }
    ws_text_add(text, template);
}
