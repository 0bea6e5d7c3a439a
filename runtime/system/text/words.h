/* Words and numbers in text, read the same way in every locale. */
#ifndef WS_WORDS_H
#define WS_WORDS_H

#include "runtime/system/disk.h"

#include <string.h>

/* Text that need not end with a zero. */
typedef struct {
    const char *start;
    size_t length;
} ws_str;

static inline bool ws_is_digit(char c) { return c >= '0' && c <= '9'; }
static inline char ws_ascii_lower(char c) { return (char)(c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c); }
static inline bool ws_is_letter(char c) { return ws_ascii_lower(c) >= 'a' && ws_ascii_lower(c) <= 'z'; }
/* How much of it a message quotes, for "%.*s". */
static inline int ws_str_shown(ws_str text) { return text.length < 60 ? (int)text.length : 60; }

ws_str ws_str_of(const char *string);
ws_str ws_str_trim(ws_str text);
/* These two ignore case. `words` has a space between each. */
bool ws_str_same(ws_str a, ws_str b);
bool ws_str_among(ws_str text, const char *words);

/* Takes the next run of letters off the text; empty after the last. */
ws_str ws_next_word(ws_str *text);
/* Where the first of its words that is among `words` starts, or NULL. */
const char *ws_find_word(ws_str text, const char *words);

/* The whole text as a decimal number, nan or inf. `mark` is the decimal mark. An exponent starts with e or
 * Fortran's d. */
bool ws_parse_number(ws_str text, char mark, double *value);

/* Metres in a unit of length, or seconds in a unit of time; 0 for any other word. */
double ws_metres_in(ws_str unit);
double ws_seconds_in(ws_str unit);

/* Users' text inside other syntax. Bytes that are not UTF-8 become U+FFFD. */

enum { WS_NOT_UTF8 = 0xfffd };

/* Reads one character and moves past it. Must not be at the closing zero. */
int ws_next_character(const char **text);

/* For the inside of an attribute. */
ws_path ws_xml_text(const char *string);

enum { WS_MAX_STEM = 200 };
typedef struct {
    char text[WS_MAX_STEM + 4];
} ws_stem;

/* A name as part of a file name: anything but letters, digits, _ + - and inner points becomes %XX.
 * Different names give different stems. Gives "" if that would pass WS_MAX_STEM bytes. */
ws_stem ws_file_stem(const char *name);

#endif
