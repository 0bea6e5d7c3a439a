/* A table of numbers as people save them: with or without a title, headings and comments, in any locale. */
#ifndef WS_TABLE_H
#define WS_TABLE_H

#include "runtime/io/tables/lines.h"

typedef struct {
    const char *path;
    ws_lines source;
    ws_table_line *rows; /* within `source` */
    size_t row_count, column_count;
    ws_str headings, units; /* whole lines, or empty */
    char separator, decimal_mark;
    bool counted; /* a line before the rows gave their number */
} ws_table;

/* Refuses rows of unequal length, and numbers that could be read in two ways. Free the table either way. */
bool ws_table_read(const ws_mapping *file, ws_table *table, ws_error *error);
void ws_table_free(ws_table *table);

/* These are empty where there is nothing. A unit may be given as "x (km)", as "x_km" or in a row of units. */
ws_str ws_table_cell(const ws_table *table, size_t row, size_t column);
ws_str ws_table_heading(const ws_table *table, size_t column);
ws_str ws_table_unit(const ws_table *table, size_t column);

/* Refuses a cell that is not a number. `cell` is the one at that row and column. */
bool ws_table_number(const ws_table *table, size_t row, size_t column, ws_str cell, double *value,
                     ws_error *error);

#endif
