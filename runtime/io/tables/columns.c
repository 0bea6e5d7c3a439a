#include "runtime/io/tables/table.h"

enum { NONE = -1, SEVERAL = -2, MOST_COLUMNS = 1024 };

/* A heading that is just one of the words beats those that only contain one. `taken` may be NULL. */
static int find_heading(const ws_table *table, const char *words, const ws_columns *taken) {
    for (int whole = 1; whole >= 0; whole--) {
        int found = NONE;
        for (int column = 0; column < (int)table->column_count; column++) {
            ws_str heading = ws_table_heading(table, (size_t)column);
            bool matches = whole ? ws_str_among(heading, words) : ws_find_word(heading, words) != NULL;
            for (int axis = 0; taken && axis < WS_AXES; axis++) matches &= taken->axes[axis] != column;
            if (matches) found = found == NONE ? column : SEVERAL;
        }
        if (found != NONE) return found;
    }
    return NONE;
}

static bool refuse_columns(const ws_table *table, const char *complaint, const char *subject,
                           ws_error *error) {
    ws_cells cells = table->headings;
    ws_str headings =
        cells.next ? ws_str_trim((ws_str){cells.next, (size_t)(cells.end - cells.next)}) : ws_str_of("none");
    return ws_line_error(
        error, table, table->rows[0].number,
        "%s %s (the table has %zu columns; its headings: %.*s); choose the columns by name or number",
        complaint, subject, table->column_count, headings.length < 300 ? (int)headings.length : 300,
        headings.start);
}

static bool is_chosen(ws_column choice) { return choice.name || choice.number; }

static bool resolve(const ws_table *table, ws_column choice, int *column, ws_error *error) {
    *column = choice.number - 1;
    if (!choice.name)
        return (choice.number >= 0 && (size_t)choice.number <= table->column_count) ||
               ws_file_error(error, table->path, "there is no column %d; they count from 1 to %zu",
                             choice.number, table->column_count);
    *column = NONE;
    for (size_t k = 0; k < table->column_count; k++)
        if (ws_str_same(ws_table_heading(table, k), ws_str_trim(ws_str_of(choice.name))))
            *column = *column == NONE ? (int)k : SEVERAL;
    if (*column == NONE && !strchr(choice.name, ' ')) *column = find_heading(table, choice.name, NULL);
    return *column >= 0 ||
           refuse_columns(table, *column == NONE ? "no column is headed" : "several columns are headed",
                          choice.name, error);
}

static bool varies(const ws_table *table, size_t column) {
    for (size_t row = 1; row < table->row_count; row++)
        if (!ws_str_same(ws_table_cell(table, row, column), ws_table_cell(table, 0, column))) return true;
    return false;
}

/* Lists the columns that hold any number, but for `except`. */
static int list_numeric(const ws_table *table, int except, int *numeric) {
    int count = 0;
    for (size_t column = 0; column < table->number_width; column++) {
        size_t row = 0;
        while (row < table->row_count && !ws_is_number(ws_table_cell(table, row, column))) row++;
        if (row < table->row_count && (int)column != except) numeric[count++] = (int)column;
    }
    return count;
}

static bool check_width(const ws_table *table, ws_error *error) {
    return table->column_count <= MOST_COLUMNS ||
           ws_file_error(error, table->path, "it has %zu columns; give each point or sample a row of its own",
                         table->column_count);
}

/* A title such as "z and x" that could not be taken for headings. */
static bool title_puts_z_first(const ws_table *table) {
    for (const ws_table_line *line = table->lines; line < table->rows; line++) {
        const char *z = ws_find_word(line->text, WS_Z_WORDS),
                   *x = ws_find_word(line->text, WS_X_WORDS " " WS_ALONG_WORDS);
        if (z && x && z < x) return true;
    }
    return false;
}

/* Under a comment, which may be headings that are not known, 1, 2, 3... are numbers of stations. */
static bool is_running_number(const ws_table *table, int column) {
    for (size_t row = 0; row < table->row_count; row++)
        if (!ws_str_same(ws_table_cell(table, row, (size_t)column),
                         ws_str_of(ws_path_format("%zu", row + 1).text)))
            return false;
    return table->row_count > 1 && table->rows > table->lines + table->counted;
}

/* With no headings, the axes are the columns of numbers in order, if those are just enough. */
static bool choose_by_order(const ws_table *table, int dimensions, ws_columns *columns, ws_error *error) {
    int numeric[MOST_COLUMNS] = {0}, count = list_numeric(table, columns->shot, numeric);
    /* DENISE's sources: a count, then rows of x, an unused y, depth, delay, frequency, amplitude... */
    if (dimensions == 2 && table->counted && count >= 6) {
        numeric[1] = numeric[2];
        count = 2;
    }
    bool in_order = count == dimensions &&
                    (dimensions == 1 || !(title_puts_z_first(table) || is_running_number(table, numeric[0])));
    for (int axis = 0, k = 0; axis < WS_AXES; axis++)
        if (ws_axis_used(dimensions, axis))
            in_order &= columns->axes[axis] == numeric[k++] || columns->axes[axis] == NONE;
    for (int axis = 0, k = 0; axis < WS_AXES; axis++) {
        if (!ws_axis_used(dimensions, axis)) continue;
        if (!in_order && columns->axes[axis] == NONE)
            return refuse_columns(table, "cannot tell which column holds",
                                  (char[]){ws_axis_letter(dimensions, axis), 0}, error);
        if (in_order) columns->axes[axis] = numeric[k++];
    }
    return true;
}

/* Failing their own names, x may be a distance, and in 2D y may be the depth, as it is in DENISE. */
static int find_axis(const ws_table *table, char letter, int dimensions, const ws_columns *taken) {
    static const char *const words[] = {WS_X_WORDS, WS_Y_WORDS, WS_Z_WORDS};
    int column = find_heading(table, words[letter - 'x'], taken), numeric[MOST_COLUMNS];
    if (column == NONE && letter == 'x') column = find_heading(table, WS_ALONG_WORDS " position", taken);
    if (column == NONE && letter == 'x' && dimensions == 1) column = find_heading(table, WS_Z_WORDS, taken);
    if (column == NONE && letter == 'z' && dimensions == 2 &&
        find_heading(table, WS_HEIGHT_WORDS, NULL) == NONE &&
        list_numeric(table, find_heading(table, "shot", NULL), numeric) == 2)
        column = find_heading(table, "y", taken);
    return column;
}

bool ws_choose_columns(const ws_table *table, int dimensions, const ws_positions_options *options,
                       ws_columns *columns, ws_error *error) {
    *columns = (ws_columns){{NONE, NONE, NONE}, NONE};
    if (!check_width(table, error)) return false;
    bool any_chosen = false;
    for (int axis = 0; axis < WS_AXES; axis++) {
        if (!ws_axis_used(dimensions, axis) || !is_chosen(options->axes[axis])) continue;
        any_chosen = true;
        if (!resolve(table, options->axes[axis], &columns->axes[axis], error)) return false;
    }
    if (is_chosen(options->shot) && !resolve(table, options->shot, &columns->shot, error)) return false;
    if (!table->headings.next || table->column_count == 1)
        return choose_by_order(table, dimensions, columns, error);
    for (int axis = 0; axis < WS_AXES; axis++) {
        if (!ws_axis_used(dimensions, axis) || columns->axes[axis] != NONE) continue;
        char letter[] = {ws_axis_letter(dimensions, axis), '\0'};
        int column = columns->axes[axis] = find_axis(table, letter[0], dimensions, columns);
        bool heights = column >= 0 ? ws_find_word(ws_table_heading(table, (size_t)column),
                                                  WS_HEIGHT_WORDS " up masl") != NULL
                                   : find_heading(table, WS_HEIGHT_WORDS, NULL) != NONE;
        if (column == SEVERAL) return refuse_columns(table, "several columns could hold", letter, error);
        if (letter[0] == 'z' && heights)
            return refuse_columns(table, "z points down, so a column of heights is not taken for", letter,
                                  error);
        if (column == NONE) return refuse_columns(table, "no column is headed", letter, error);
    }
    if (!is_chosen(options->shot))
        columns->shot = find_heading(table, "shot shotid shotno ffid fldr", columns);
    if (columns->shot == SEVERAL)
        return refuse_columns(table, "several columns could hold", "the shot", error);
    int y = dimensions < 3 && !any_chosen ? find_heading(table, WS_Y_WORDS, columns) : NONE;
    return y < 0 || !varies(table, (size_t)y) ||
           refuse_columns(table, "the points differ in y, but the grid has no", "y axis", error);
}

bool ws_choose_trace_columns(const ws_table *table, int *time, int *value, ws_error *error) {
    int numeric[MOST_COLUMNS] = {0};
    if (!check_width(table, error)) return false;
    *time = table->column_count > 1 ? find_heading(table, WS_TIME_WORDS, NULL) : NONE;
    *value = find_heading(table, WS_VALUE_WORDS, NULL);
    int count = list_numeric(table, *time, numeric);
    if (*value < 0 || *value == *time)
        *value = count == 1 || (count == 2 && *time == NONE) ? numeric[count - 1] : NONE;
    if (*time == NONE && count == 2) {
        *time = numeric[numeric[0] == *value];
        ws_str heading = ws_table_heading(table, (size_t)*time);
        if (table->headings.next &&
            (!heading.length || ws_find_word(heading, "index sample samples step no nr n i k")))
            *time = NONE;
    }
    return (*value >= 0 && *time != SEVERAL) ||
           ws_file_error(error, table->path,
                         "it has %d columns of values; a trace is one row or column, or columns headed time "
                         "and amplitude",
                         count);
}
