/* Numbers as reports show them: to three digits, with a point in any locale. */
#ifndef WS_FIGURES_H
#define WS_FIGURES_H

#include "codegen/support/text.h"

typedef struct {
    char text[48];
} ws_figure_text;

ws_figure_text ws_digits(double value, int digits);
/* Of a share; "-" for NaN. */
ws_figure_text ws_percent(double share);
ws_figure_text ws_bytes_text(double bytes);
ws_figure_text ws_seconds_text(double seconds);

/* Writes JSON with one member or item a line. A key is NULL in a list, and for the outermost object. */
typedef struct {
    ws_text *text;
    int depth;
    bool has_items;
} ws_json_writer;

/* `bracket` is '{' or '[', and then '}' or ']'. */
void ws_json_open(ws_json_writer *json, const char *key, char bracket);
void ws_json_close(ws_json_writer *json, char bracket);
void ws_json_put_number(ws_json_writer *json, const char *key, double value);
void ws_json_put_string(ws_json_writer *json, const char *key, const char *value);
/* true, false or null. */
void ws_json_put_word(ws_json_writer *json, const char *key, const char *word);

#endif
