#include "runtime/io/tables/columns.h"

#include <string.h>

enum { NONE = -1, SEVERAL = -2, MOST_COLUMNS = 1024 };

static const char *names_of(char letter) {
    return letter == 'x'   ? "x easting east sx gx rx xs xr xrec xsrc xpos xcoord"
           : letter == 'y' ? "y northing north sy gy ry ys yr yrec ysrc ypos ycoord"
                           : "z depth sz gz rz zs zr zrec zsrc zpos zcoord";
}

static bool has_word(ws_str heading, const char *words) {
    for (size_t at = 0; at < heading.length; at++) {
        size_t start = at;
        while (at < heading.length && (ws_is_letter(heading.start[at]) || heading.start[at] & 0x80)) at++;
        if (ws_str_among((ws_str){heading.start + start, at - start}, words)) return true;
    }
    return false;
}

/* A heading that is just one of the words beats those that only contain one. */
static int find_heading(const ws_table *table, const char *words, const int *taken, int taken_count) {
    for (int whole = 1; whole >= 0; whole--) {
        int found = NONE;
        for (int column = 0; column < (int)table->column_count; column++) {
            ws_str heading = ws_table_heading(table, (size_t)column);
            bool matches = whole ? ws_str_among(heading, words) : has_word(heading, words);
            for (int k = 0; k < taken_count; k++) matches &= taken[k] != column;
            if (matches) found = found == NONE ? column : SEVERAL;
        }
        if (found != NONE) return found;
    }
    return NONE;
}

static bool refuse_columns(const ws_table *table, const char *complaint, const char *subject,
                           ws_error *error) {
    ws_str headings = table->headings.length ? ws_str_trim(table->headings) : ws_str_of("none");
    return ws_input_error(
        error, ((ws_place){table->path, table->rows[0].number}),
        "%s %s (the table has %zu columns; its headings: %.*s); choose the columns by name or number",
        complaint, subject, table->column_count, headings.length < 300 ? (int)headings.length : 300,
        headings.start);
}

static bool is_chosen(ws_column choice) { return choice.name || choice.number; }

static bool resolve(const ws_table *table, ws_column choice, int *column, ws_error *error) {
    *column = choice.number - 1;
    if (!choice.name)
        return (choice.number >= 0 && (size_t)choice.number <= table->column_count) ||
               ws_input_error(error, WS_IN_FILE(table->path),
                              "there is no column %d; they count from 1 to %zu", choice.number,
                              table->column_count);
    *column = NONE;
    for (size_t k = 0; k < table->column_count; k++)
        if (ws_str_same(ws_table_heading(table, k), ws_str_trim(ws_str_of(choice.name))))
            *column = *column == NONE ? (int)k : SEVERAL;
    if (*column == NONE && !strchr(choice.name, ' ')) *column = find_heading(table, choice.name, NULL, 0);
    return *column >= 0 ||
           refuse_columns(table, *column == NONE ? "no column is headed" : "several columns are headed",
                          choice.name, error);
}

static bool holds_numbers(const ws_table *table, size_t column) {
    double value;
    for (size_t row = 0; row < table->row_count; row++)
        if (ws_parse_number(ws_table_cell(table, row, column), table->decimal_mark, &value)) return true;
    return false;
}

static bool varies(const ws_table *table, size_t column) {
    for (size_t row = 1; row < table->row_count; row++)
        if (!ws_str_same(ws_table_cell(table, row, column), ws_table_cell(table, 0, column))) return true;
    return false;
}

/* Axes that no heading names take the columns of numbers in order, if those are just enough. */
static bool choose_by_position(const ws_table *table, int dimensions, ws_columns *columns, ws_error *error) {
    int numeric[MOST_COLUMNS] = {0}, count = 0;
    for (size_t column = 0; column < table->column_count; column++)
        if ((int)column != columns->shot && holds_numbers(table, column)) numeric[count++] = (int)column;
    /* DENISE's sources: a count, then rows of x, an unused y, depth, delay, frequency, amplitude... */
    if (dimensions == 2 && table->counted && count >= 6) {
        numeric[1] = numeric[2];
        count = 2;
    }
    for (int axis = 0, k = 0; axis < WS_AXES; axis++) {
        if (!ws_axis_used(dimensions, axis)) continue;
        char letter[] = {ws_axis_letter(dimensions, axis), '\0'};
        if (count != dimensions) {
            if (columns->axes[axis] == NONE)
                return refuse_columns(table, "cannot tell which column holds", letter, error);
            continue;
        }
        ws_str heading = ws_table_heading(table, (size_t)numeric[k]);
        if (columns->axes[axis] == NONE && has_word(heading, "elevation elev height altitude"))
            return refuse_columns(table, "z points down, so a column of heights is not taken for", letter,
                                  error);
        if (columns->axes[axis] == NONE &&
            has_word(heading, "id no number index station shot lat lon latitude longitude"))
            return refuse_columns(table, "no column is headed", letter, error);
        if (columns->axes[axis] != NONE && columns->axes[axis] != numeric[k])
            return refuse_columns(table, "the other headings are unknown, and out of order with", letter,
                                  error);
        columns->axes[axis] = numeric[k++];
    }
    return true;
}

bool ws_choose_columns(const ws_table *table, int dimensions, const ws_positions_options *options,
                       ws_columns *columns, ws_error *error) {
    if (table->column_count > MOST_COLUMNS)
        return ws_input_error(error, WS_IN_FILE(table->path),
                              "it has %zu columns; give each point a row of its own", table->column_count);
    bool complete = true, any_chosen = false;
    for (int axis = 0; axis < WS_AXES; axis++) {
        int *column = &columns->axes[axis];
        char letter[] = {ws_axis_letter(dimensions, axis), '\0'};
        *column = NONE;
        if (!ws_axis_used(dimensions, axis)) continue;
        any_chosen |= is_chosen(options->axes[axis]);
        if (!is_chosen(options->axes[axis]))
            *column = find_heading(table, names_of(letter[0]), NULL, 0);
        else if (!resolve(table, options->axes[axis], column, error))
            return false;
        if (*column == SEVERAL) return refuse_columns(table, "several columns could hold", letter, error);
        complete &= *column != NONE;
    }
    if (!is_chosen(options->shot))
        columns->shot = find_heading(table, "shot shotid shotno ffid fldr", columns->axes, WS_AXES);
    else if (!resolve(table, options->shot, &columns->shot, error))
        return false;
    if (columns->shot == SEVERAL)
        return refuse_columns(table, "several columns could hold", "the shot", error);
    if (!complete) return choose_by_position(table, dimensions, columns, error);
    int y = dimensions < 3 && !any_chosen ? find_heading(table, names_of('y'), columns->axes, WS_AXES) : NONE;
    return y < 0 || !varies(table, (size_t)y) ||
           refuse_columns(table, "the points differ in y, but the grid has no", "y axis", error);
}
