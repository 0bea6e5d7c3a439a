/* The text of a table, cut into lines and cells. */
#ifndef WS_LINES_H
#define WS_LINES_H

#include "runtime/system/disk.h"
#include "runtime/system/text/words.h"

typedef struct {
    ws_str text; /* a comment with its mark; any other line without a comment at its end */
    int number;
    bool is_comment;
} ws_table_line;

/* Without empty lines and rules such as "-----". */
typedef struct {
    char *text;
    ws_table_line *lines;
    size_t count;
} ws_lines;

/* Takes UTF-8, an 8-bit encoding, or UTF-16 with its byte order mark, and any line ending. Free it either
 * way. */
bool ws_lines_read(const ws_mapping *file, ws_lines *lines, ws_error *error);
void ws_lines_free(ws_lines *lines);

/* The cells of a line that are still to come. A separator of ' ' stands for any run of blanks. */
typedef struct {
    const char *next, *end;
    char separator;
} ws_cells;

ws_cells ws_cells_of(ws_str line, char separator);
/* The next cell, without blanks or quotes around it. False after the last. */
bool ws_cells_next(ws_cells *cells, ws_str *cell);
/* Empty if there is none. */
ws_str ws_cell_at(ws_cells cells, size_t column);

#endif
