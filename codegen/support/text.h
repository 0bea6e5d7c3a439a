/* Growing text. A zeroed one is empty; after a failed allocation it stays `failed` and takes no more. */
#ifndef WS_TEXT_H
#define WS_TEXT_H

#include "codegen/support/error.h"

#include <stddef.h>

typedef struct {
    char *data;
    size_t length, capacity;
    bool failed;
} ws_text;

void ws_text_append(ws_text *text, const char *bytes, size_t length);
void ws_text_add(ws_text *text, const char *string);
void ws_text_format(ws_text *text, const char *format, ...) WS_PRINTF(2);
/* Never NULL. */
const char *ws_text_string(const ws_text *text);
void ws_text_free(ws_text *text);

/* The shortest decimal that reads back as `value` (as a float, if `single`), with a point in any locale. */
typedef struct {
    char text[32];
} ws_number_text;
ws_number_text ws_number(double value, bool single);

/* Copies a template, putting each hole's text in place of `$name$`. The list ends with a NULL name. */
typedef struct {
    const char *name, *text;
} ws_hole;
void ws_text_fill(ws_text *text, const char *template, const ws_hole *holes);

#endif
