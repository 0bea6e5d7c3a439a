/* A table of numbers as people save them: with or without titles, headings and comments, in any locale. */
#ifndef WS_TABLE_H
#define WS_TABLE_H

#include "runtime/io/formats/formats.h"

typedef struct {
    ws_str text; /* a comment with its mark; any other line without a comment at its end */
    int number;
    bool is_comment;
} ws_table_line;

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
    ws_arena arena;
    ws_table_line *lines; /* without empty ones, and rules such as "-----" */
    ws_table_line *rows;  /* the lines after the titles, comments and headings */
    size_t line_count, row_count;
    size_t number_width, column_count; /* up to the last column of numbers, and up to the last heading */
    ws_cells headings, units;          /* with no `next` if there are none */
    char separator, decimal_mark;
    bool counted; /* a line before the rows gave their number */
} ws_table;

#define ws_line_error(error, table, line, ...)                                                               \
    ws_input_error(error, ((ws_place){(table)->path, line}), __VA_ARGS__)

/* Refuses rows of unequal length, and what could be read in two ways. `summary` may be NULL. Free the table
 * either way. */
bool ws_table_read(const ws_mapping *file, ws_table_summary *summary, ws_table *table, ws_error *error);
static inline void ws_table_free(ws_table *table) { ws_arena_free(&table->arena); }
#define ws_auto_table __attribute__((cleanup(ws_table_free))) ws_table
/* Fills in the lines, from UTF-8, an 8-bit encoding, or UTF-16 with its byte order mark, with any line
 * ending. */
bool ws_table_read_lines(const ws_mapping *file, ws_table *table, ws_error *error);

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

/* Which columns of a table hold the positions, or a trace. */

/* Counted from 0; -1 where there is none. */
typedef struct {
    int axes[WS_AXES], shot;
} ws_columns;

bool ws_choose_columns(const ws_table *table, int dimensions, const ws_positions_options *options,
                       ws_columns *columns, ws_error *error);
/* `time` is -1 for a trace with no times. */
bool ws_choose_trace_columns(const ws_table *table, int *time, int *value, ws_error *error);

#endif
