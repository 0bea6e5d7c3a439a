/* The text of a table, cut into lines and cells. */
#ifndef WS_LINES_H
#define WS_LINES_H

#include "runtime/system/disk.h"
#include "runtime/system/text/words.h"

typedef struct {
    ws_str text;    /* without any comment */
    ws_str comment; /* the comment line just above it, if any, without its mark */
    int number;
} ws_table_line;

/* Only the lines with something on them. */
typedef struct {
    char *text;
    ws_table_line *lines;
    size_t count;
} ws_lines;

/* Takes UTF-8, UTF-16 or an 8-bit encoding, and any line ending. */
bool ws_lines_read(const ws_mapping *file, ws_lines *lines, ws_error *error);
void ws_lines_free(ws_lines *lines);

/* Walks along a line. A separator of ' ' stands for any run of blanks. */
typedef struct {
    const char *next, *end;
    char separator;
} ws_cells;

ws_cells ws_cells_of(ws_str line, char separator);
/* The next cell, without blanks or quotes around it. False after the last. */
bool ws_cells_next(ws_cells *cells, ws_str *cell);

#endif
