/* Finds a table's separator, headings and rows. From the first row on, every line but a comment is one. */
#include "runtime/io/tables/table.h"

/* The separator is chosen from the last lines, where no title is. */
enum { SAMPLE_LINES = 64 };

static const char known_headings[] =
    WS_X_WORDS " " WS_Y_WORDS " " WS_Z_WORDS " " WS_ALONG_WORDS " " WS_HEIGHT_WORDS " " WS_TIME_WORDS
               " " WS_VALUE_WORDS " lat lon latitude longitude vp vs rho";

/* Words that make a line a title, even if it has one word for each column. */
static const char title_words[] =
    "positions coordinates locations geometry survey receivers sources shots stations";

typedef struct {
    size_t cells, width, number_width; /* all; up to the last that is filled; up to the last number */
    size_t filled, numbers, values, units;
    bool starts_with_number;
} line_shape;

/* A number, or one that is mistyped or missing. */
static bool is_value(ws_str cell) {
    return ws_is_digit(cell.start[0]) || strchr("+-.#?", cell.start[0]) ||
           ws_str_among(cell, "n/a na null none");
}

static line_shape shape_of(ws_cells cells) {
    line_shape shape = {0};
    for (ws_str cell; ws_cells_next(&cells, &cell);) {
        shape.cells++;
        if (!cell.length) continue;
        bool number = ws_is_number(cell);
        if (shape.filled++ == 0) shape.starts_with_number = number;
        shape.width = shape.cells;
        if (number) shape.number_width = shape.cells;
        shape.numbers += number;
        shape.values += number || is_value(cell);
        shape.units += !number && ws_is_unit_or_type(cell);
    }
    return shape;
}

static ws_cells cells_at(const ws_table *table, size_t line) {
    return ws_cells_of(table->lines[line].text, table->separator);
}

static line_shape shape_at(const ws_table *table, size_t line) {
    return table->lines[line].is_comment ? (line_shape){0} : shape_of(cells_at(table, line));
}

static bool starts_with_hash_digit(ws_str line) {
    const char *c = line.start + strspn(line.start, " \t\"");
    return c[0] == '#' && ws_is_digit(c[1]);
}

/* "0,5" is one number and not two if another row is like "0,05", or has no comma under a single heading. */
static bool is_one_column_with_commas(const ws_table *table) {
    bool headed = false, shown = false;
    for (const ws_table_line *line = table->lines; line < table->lines + table->line_count; line++) {
        ws_str text = ws_str_trim(line->text);
        const char *comma = memchr(text.start, ',', text.length);
        if (line->is_comment) continue;
        if (ws_is_number(text) ? memchr(text.start, '.', text.length) != NULL : comma != NULL) return false;
        shown |= ws_is_number(text) && (comma ? comma[1] == '0' && ws_is_digit(comma[2]) : headed);
        headed |= !ws_is_number(text);
    }
    return shown;
}

/* The one that yields the most numbers, and then the least else. */
static char choose_separator(const ws_table *table) {
    char best = ' ';
    double best_score = 0;
    for (const char *candidate = "\t ;|,"; *candidate; candidate++) {
        double score = 0;
        for (size_t k = table->line_count, sampled = 0; k-- > 0 && sampled < SAMPLE_LINES;) {
            if (table->lines[k].is_comment && !starts_with_hash_digit(table->lines[k].text)) continue;
            line_shape shape = shape_of(ws_cells_of(table->lines[k].text, *candidate));
            if (shape.numbers) score += (double)shape.numbers - (double)(shape.filled - shape.numbers) / 64;
            sampled++;
        }
        if (score <= best_score) continue;
        best = *candidate;
        best_score = score;
    }
    if (best == ',' && is_one_column_with_commas(table)) return ';';
    return best;
}

/* The count of lines if there is none. */
static size_t last_with_numbers(const ws_table *table) {
    for (size_t k = table->line_count; k-- > 0;)
        if (shape_at(table, k).numbers) return k;
    return table->line_count;
}

/* Where rows start with names, "#1" is one more name and no comment. */
static void admit_numbered_names(ws_table *table) {
    size_t last = last_with_numbers(table);
    if (last < table->line_count && ws_is_number(ws_cell_at(cells_at(table, last), 0))) return;
    for (size_t k = 0; k < table->line_count; k++)
        if (starts_with_hash_digit(table->lines[k].text) && shape_of(cells_at(table, k)).numbers)
            table->lines[k].is_comment = false;
}

/* The cells of a line of text that has one for each column; none otherwise. A comment may use another
 * separator than the rows, as numpy.savetxt's does, and may start with a label such as "Columns:". */
static ws_cells as_headings(const ws_table *table, size_t k, size_t most_cells) {
    ws_table_line line = table->lines[k];
    if (line.is_comment) {
        const char *colon = memchr(line.text.start, ':', line.text.length),
                   *start = colon ? colon + 1 : line.text.start;
        size_t skipped = (size_t)(start - line.text.start) + strspn(start, colon ? " " : " \"#%!/");
        if (skipped >= line.text.length) return (ws_cells){0};
        line.text = (ws_str){line.text.start + skipped, line.text.length - skipped};
    }
    const char separators[] = {(char)(table->separator == ' ' ? ',' : table->separator), ',', ';', ' '};
    for (int s = 0; s < (line.is_comment ? 4 : 1); s++) {
        ws_cells cells = line.is_comment ? ws_cells_of(line.text, separators[s]) : cells_at(table, k);
        line_shape shape = shape_of(cells);
        bool fits =
            shape.cells >= table->number_width && (cells.separator != ' ' || shape.cells <= most_cells);
        if (fits && !shape.numbers && shape.values < shape.filled &&
            (shape.width >= table->number_width || shape.units))
            return cells;
    }
    return (ws_cells){0};
}

/* The headings are the nearest line above `row` that has a known name, or else the line of text right above
 * it. A row of units may come between. Gives the line after the last that it took, or 0. */
static size_t find_headings(ws_table *table, size_t row, size_t most_cells) {
    const ws_table_line *lines = table->lines;
    size_t end = 0, nearest = 0;
    for (size_t k = row; k-- > 0;) {
        ws_cells cells = as_headings(table, k, most_cells);
        line_shape shape = shape_of(cells);
        if (!cells.next) continue;
        if (ws_find_word((ws_str){cells.next, (size_t)(cells.end - cells.next)}, known_headings)) {
            if (lines[k].is_comment && nearest) break;
            table->headings = cells;
            return end ? end : k + 1;
        }
        if (nearest || lines[k].number + (int)(row - k) < lines[row].number) continue;
        if (2 * shape.units >= shape.filled) {
            if (!table->units.next || !ws_find_word(lines[k].text, "float double int")) table->units = cells;
            if (!end) end = k + 1;
        } else if (!lines[k].is_comment &&
                   !(cells.separator == ' ' && ws_find_word(lines[k].text, title_words))) {
            nearest = k + 1;
        }
    }
    if (nearest) table->headings = cells_at(table, nearest - 1);
    return end ? end : nearest;
}

/* "Line 7" above rows that start with numbers. Any other line with a number could be a damaged row. */
static bool is_title(const ws_table *table, size_t k, line_shape row) {
    line_shape line = shape_at(table, k);
    ws_cells cells = cells_at(table, k);
    ws_str first = ws_cell_at(cells, 0);
    if (!line.numbers) return line.values < line.filled || line.width < row.number_width;
    return row.starts_with_number && line.numbers < 2 && cells.separator == ' ' &&
           (first.length > 2 || line.filled > 2) && !is_value(first);
}

static size_t median(size_t a, size_t b, size_t c) {
    size_t low = a < b ? a : b, high = a < b ? b : a;
    return c < low ? low : c > high ? high : c;
}

/* Gives the first row. `promised` stays negative unless a line with one number counts the rows (DENISE). */
static size_t read_preamble(ws_table *table, size_t last, double *promised) {
    line_shape row = shape_at(table, last), line;
    size_t sure = 0, most_cells = 0; /* the first line that is certainly a row */
    while ((line = shape_at(table, sure)).numbers < (row.numbers > 1 ? 2 : 1) ||
           line.starts_with_number != row.starts_with_number)
        sure++;
    size_t middle = (sure + last) / 2;
    while (!shape_at(table, middle).numbers) middle++;
    table->number_width = median(line.number_width, shape_at(table, middle).number_width, row.number_width);
    for (size_t k = sure; k <= last && k < sure + SAMPLE_LINES; k++)
        if (shape_at(table, k).cells > most_cells) most_cells = shape_at(table, k).cells;
    size_t first = find_headings(table, sure, most_cells);
    if (!first || table->lines[first - 1].is_comment)
        for (first = sure;
             first > 0 && (table->lines[first - 1].is_comment || !is_title(table, first - 1, row));)
            first--;
    while (table->lines[first].is_comment) first++;
    ws_str text = table->lines[first].text;
    bool counts = first < sure && table->number_width > 1 && strspn(text.start, " 0123456789") &&
                  strspn(text.start, " \t0123456789") >= text.length &&
                  ws_parse_number(ws_str_trim(text), '.', promised);
    return first + counts;
}

static bool is_summary(ws_str cell) {
    for (size_t k = 0; k < cell.length; k++)
        if (ws_is_digit(cell.start[k])) return false;
    return ws_find_word(
        cell, "total totals subtotal sum summe gesamt totaal totale somme suma mean average avg median "
              "mittelwert min max minimum maximum count std");
}

/* A row has all the columns of numbers. What follows the last column is a remark, and starts with no number
 * or unit. */
static bool check_row(const ws_table *table, ws_table_line line, ws_error *error) {
    ws_cells cells = ws_cells_of(line.text, table->separator);
    size_t count = 0;
    bool too_long = false, named = false;
    for (ws_str cell; ws_cells_next(&cells, &cell); count++) {
        too_long |= count == table->column_count && ws_is_number(cell);
        ws_str word =
            count == table->column_count ? ws_next_word(&(ws_str){cell.start, cell.length}) : ws_str_of("in");
        if (!ws_str_among(word, "in") && ws_metres_in(word) + ws_seconds_in(word) > 0)
            return ws_line_error(
                error, table, line.number,
                "'%.*s' has a unit after a number; put units in the headings, as in 'x (km)'",
                ws_str_shown(line.text), line.text.start);
        if (named ? ws_str_among(cell, "total sum") : is_summary(cell))
            return ws_line_error(error, table, line.number,
                                 "'%.*s' looks like a summary of other rows; remove the row, or rename it",
                                 ws_str_shown(cell), cell.start);
        named |= cell.length > 0;
    }
    return (count >= table->number_width && !too_long) ||
           ws_line_error(
               error, table, line.number,
               "'%.*s' has %zu columns, where the table has %zu; mend the row, or start it with # if it is "
               "a comment%s",
               ws_str_shown(line.text), line.text.start, count, table->column_count,
               table->separator == ',' ? " (commas separate the columns here, so decimals need points)" : "");
}

/* pandas heads unnamed columns 0, 1, 2... Such a first line is a row if others are written like it. It is
 * headings above an index, or above a long column that writes its zeros as 0.0. Otherwise it is ambiguous. */
static bool take_numbered_headings(ws_table *table, ws_error *error) {
    enum { LONG_COLUMN = 20 };
    if (table->rows != table->lines || table->row_count < 2 || table->decimal_mark != '.') return true;
    ws_cells cells = cells_at(table, 0);
    ws_str cell, last = {0};
    size_t count = 0, column = 0;
    for (; ws_cells_next(&cells, &cell); column++) {
        if (column == 0 && !cell.length) continue;
        if (!ws_str_same(cell, ws_str_of(ws_path_format("%zu", count++).text))) return true;
        last = cell;
    }
    bool indexed = count < column && ws_table_cell(table, 1, 0).length, other_zero = false;
    for (size_t row = 1; !indexed && row < table->row_count; row++) {
        cell = ws_table_cell(table, row, column - 1);
        bool whole = strspn(cell.start, "-0123456789") >= cell.length;
        if (count > 1 && table->separator == ',' ? ws_str_same(cell, last) : whole) return true;
        other_zero |= strspn(cell.start, "-+.0e") >= cell.length;
    }
    if (!indexed && !(count == 1 && other_zero && table->row_count > LONG_COLUMN))
        return ws_line_error(
            error, table, table->rows[0].number,
            "'%.*s' could be a row, or the headings that pandas gives unnamed columns; delete the line "
            "if it is headings, or write 0.0 for 0 if it is a row",
            ws_str_shown(table->rows[0].text), table->rows[0].text.start);
    table->headings = cells_at(table, 0);
    table->rows++;
    table->row_count--;
    return true;
}

bool ws_table_read(const ws_mapping *file, ws_table_summary *summary, ws_table *table, ws_error *error) {
    *table = (ws_table){.path = file->path};
    if (!ws_table_read_lines(file, table, error)) return false;
    table->separator = choose_separator(table);
    admit_numbered_names(table);
    size_t last = last_with_numbers(table);
    if (last == table->line_count) return ws_file_error(error, file->path, "it holds no rows of numbers");
    double promised = -1;
    size_t first = read_preamble(table, last, &promised), headed = shape_of(table->headings).width;
    table->column_count = headed > table->number_width ? headed : table->number_width;
    table->counted = promised >= 0;
    table->rows = table->lines + first;
    for (size_t k = first; k < table->line_count; k++) {
        ws_table_line line = table->lines[k];
        bool repeats = false; /* the headings, where files were joined */
        for (size_t above = first > 2 ? first - 2 : 0; headed && above < first; above++)
            repeats |= ws_str_same(line.text, table->lines[above].text) && !shape_at(table, k).numbers;
        if (line.is_comment || repeats) continue;
        if (!check_row(table, line, error)) return false;
        table->rows[table->row_count++] = line;
    }
    if (table->counted && promised != (double)table->row_count)
        return ws_line_error(
            error, table, table->lines[first - 1].number,
            "a line with one number gives the count of rows as %.0f, but %zu follow; the file is "
            "truncated, or that line is wrong",
            promised, table->row_count);
    if (!ws_choose_decimal_mark(table, error) || !take_numbered_headings(table, error)) return false;
    size_t used =
        table->row_count + (table->headings.next != NULL) + (table->units.next != NULL) + table->counted;
    if (summary) *summary = (ws_table_summary){.rows = table->row_count, .skipped = table->line_count - used};
    return true;
}
