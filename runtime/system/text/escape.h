/* Users' text inside other syntax. Bytes that are not UTF-8 become U+FFFD. */
#ifndef WS_ESCAPE_H
#define WS_ESCAPE_H

#include "codegen/support/text.h"

/* Reads one character and moves past it. Must not be at the closing zero. */
int ws_next_character(const char **text);

void ws_add_utf8(ws_text *text, const char *string);
/* For the inside of an attribute. */
void ws_add_xml_text(ws_text *text, const char *string);

enum { WS_MAX_STEM = 200 };
typedef struct {
    char text[WS_MAX_STEM + 4];
} ws_stem;

/* A name as part of a file name: anything but letters, digits, _ + - and inner points becomes %XX.
 * Different names give different stems. Gives "" if that would pass WS_MAX_STEM bytes. */
ws_stem ws_file_stem(const char *name);

#endif
