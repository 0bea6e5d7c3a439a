/* A table of numbers as people save them: with or without titles, headings and comments, in any locale. */
#ifndef WS_TABLE_H
#define WS_TABLE_H

#include "runtime/io/io.h"
#include "runtime/io/tables/lines.h"

/* The words by which columns are known. */
#define WS_X_WORDS "x easting east sx gx rx xs xr xrec xsrc xpos xcoord"
#define WS_Y_WORDS "y northing north sy gy ry ys yr yrec ysrc ypos ycoord"
#define WS_Z_WORDS "z depth sz gz rz zs zr zrec zsrc zpos zcoord"
#define WS_ALONG_WORDS "distance offset"
#define WS_HEIGHT_WORDS "elevation elev height altitude"
#define WS_TIME_WORDS "t time times twt"
#define WS_VALUE_WORDS "amplitude amp value values wavelet signal"

typedef struct {
    const char *path;
    ws_lines source;     /* the lines before `rows` are titles, comments and headings */
    ws_table_line *rows; /* within `source` */
    size_t row_count;
    size_t number_width, column_count; /* up to the last column of numbers, and up to the last heading */
    ws_cells headings, units;          /* with no `next` if there are none */
    char separator, decimal_mark;
    bool counted; /* a line before the rows gave their number */
} ws_table;

/* Refuses rows of unequal length, and what could be read in two ways. `summary` may be NULL. Free the table
 * either way. */
bool ws_table_read(const ws_mapping *file, ws_table_summary *summary, ws_table *table, ws_error *error);
void ws_table_free(ws_table *table);

static inline ws_str ws_table_cell(const ws_table *table, size_t row, size_t column) {
    return ws_cell_at(ws_cells_of(table->rows[row].text, table->separator), column);
}
static inline ws_str ws_table_heading(const ws_table *table, size_t column) {
    return ws_cell_at(table->headings, column);
}

/* numbers.c */
/* With either decimal mark. */
bool ws_is_number(ws_str cell);
bool ws_choose_decimal_mark(ws_table *table, ws_error *error);
/* Refuses a cell that is not a number. `cell` is the one at that row and column. */
bool ws_table_number(const ws_table *table, size_t row, size_t column, ws_str cell, double *value,
                     ws_error *error);

/* units.c */
/* Whether a cell of a row under the headings gives a unit or a type. */
bool ws_is_unit_or_type(ws_str cell);
/* The size of the column's unit by `size_of`, which is ws_metres_in or ws_seconds_in; 1 if it states none.
 * Refuses a unit that is not known. */
bool ws_table_unit(const ws_table *table, size_t column, double (*size_of)(ws_str), double *size,
                   ws_error *error);

#endif
