#include "runtime/io/tables/table.h"

#include <string.h>

/* The layout is judged from the last lines, where no title or heading is. */
enum { SAMPLE_LINES = 64 };

typedef struct {
    size_t cells, width; /* the width leaves out empty cells at the end */
    size_t filled, numbers, near_numbers, units;
    bool starts_with_number, parted_by_blanks;
} line_shape;

static bool is_number(ws_str cell) {
    double value;
    return ws_parse_number(cell, '.', &value) || ws_parse_number(cell, ',', &value);
}

/* A number with a slip in it, such as 1O0 or 12.5m. */
static bool is_near_number(ws_str cell) {
    size_t digits = 0;
    for (size_t k = 0; k < cell.length; k++) digits += ws_is_digit(cell.start[k]);
    return 2 * digits > cell.length || ws_str_among(cell, "#n/a n/a na null none ?");
}

static ws_str without_brackets(ws_str cell) {
    bool bracketed = cell.length >= 2 && (cell.start[0] == '(' || cell.start[0] == '[');
    return bracketed ? ws_str_trim((ws_str){cell.start + 1, cell.length - 2}) : cell;
}

static bool is_unit(ws_str word) { return ws_metres_in(word) > 0 || ws_seconds_in(word) > 0; }

static line_shape shape_of(ws_str line, char separator) {
    line_shape shape = {.parted_by_blanks = ws_cells_of(line, separator).separator == ' '};
    ws_str cell;
    for (ws_cells cells = ws_cells_of(line, separator); ws_cells_next(&cells, &cell);) {
        shape.cells++;
        if (!cell.length) continue;
        bool number = is_number(cell);
        if (shape.filled++ == 0) shape.starts_with_number = number;
        shape.width = shape.cells;
        shape.numbers += number;
        shape.near_numbers += number || is_near_number(cell);
        shape.units += !number && is_unit(without_brackets(cell));
    }
    return shape;
}

static size_t sample_start(const ws_lines *source) {
    return source->count > SAMPLE_LINES ? source->count - SAMPLE_LINES : 0;
}

/* The one that yields the most numbers and the least else. Lines with no number have no say. */
static char choose_separator(const ws_lines *source) {
    char best = ' ';
    double best_score = 0;
    for (const char *candidate = "\t ;|,"; *candidate; candidate++) {
        double score = 0;
        for (size_t k = sample_start(source); k < source->count; k++) {
            line_shape shape = shape_of(source->lines[k].text, *candidate);
            if (shape.numbers) score += (double)shape.numbers - (double)(shape.width - shape.numbers) / 64;
        }
        if (score > best_score) {
            best = *candidate;
            best_score = score;
        }
    }
    return best;
}

/* The commonest shape among the lines with numbers; of two as common, the fuller. */
static line_shape typical_row(const ws_table *table) {
    line_shape shapes[SAMPLE_LINES], best = {0};
    size_t count = 0, best_votes = 0;
    for (size_t k = sample_start(&table->source); k < table->source.count; k++)
        shapes[count++] = shape_of(table->source.lines[k].text, table->separator);
    for (size_t k = 0; k < count; k++) {
        size_t votes = 0;
        for (size_t other = 0; other < count && shapes[k].numbers; other++)
            votes += shapes[other].width == shapes[k].width && shapes[other].numbers == shapes[k].numbers;
        if (votes > best_votes || (votes == best_votes && shapes[k].numbers > best.numbers)) {
            best = shapes[k];
            best_votes = votes;
        }
    }
    return best;
}

static bool could_be_headings(line_shape line, line_shape row) {
    return line.numbers == 0 && line.width >= row.width && line.width <= row.cells &&
           2 * line.near_numbers <= line.filled;
}

/* A damaged first row must not pass for a title, so a doubtful line counts as a row and is refused later. */
static bool could_be_row(const ws_table *table, line_shape line, line_shape row) {
    if (2 * line.near_numbers > line.filled && (line.numbers || line.width == row.width)) return true;
    if (!line.numbers) return false;
    if (line.width == row.width && line.numbers >= row.numbers) return true;
    return table->headings.length ||
           (line.width == row.width && (line.starts_with_number || !line.parted_by_blanks));
}

/* After a tab, a lone number is a row whose first cell is empty. */
static bool is_count(ws_str line, double *count) {
    ws_str word = ws_str_trim(line);
    for (size_t k = 0; k < word.length; k++)
        if (!ws_is_digit(word.start[k])) return false;
    return line.start[0] != '\t' && ws_parse_number(word, '.', count);
}

/* Finds the headings and the first row. `promised` stays negative if no line gives the number of rows. */
static size_t read_preamble(ws_table *table, line_shape row, double *promised) {
    const ws_table_line *lines = table->source.lines;
    size_t first = 0;
    for (; first < table->source.count; first++) {
        ws_str text = lines[first].text;
        line_shape line = shape_of(text, table->separator);
        size_t next = first + 1;
        bool headings_follow = next < table->source.count && row.width > 1 && line.numbers < row.numbers &&
                               could_be_headings(shape_of(lines[next].text, table->separator), row);
        double count;
        if (row.width > 1 && *promised < 0 && !table->headings.length && is_count(text, &count))
            *promised = count;
        else if (table->headings.length && !line.numbers && 2 * line.units > line.filled)
            table->units = text;
        else if (could_be_headings(line, row))
            table->headings = text;
        else if (!headings_follow && could_be_row(table, line, row))
            break;
    }
    /* numpy.savetxt and others put the headings in a comment. */
    for (size_t k = 0; k <= first && k < table->source.count && !table->headings.length; k++) {
        ws_str comment = lines[first - k].comment;
        if (comment.length && could_be_headings(shape_of(comment, table->separator), row))
            table->headings = comment;
    }
    return first;
}

typedef struct {
    ws_str cell;
    int line;
} sighting;

/* Cells that can only be read with one decimal mark, and cells such as 1,234 that can be read with both. */
typedef struct {
    sighting needs_point, needs_comma, either_point, either_comma;
    bool points_part_thousands;
} mark_evidence;

static void weigh_cell(ws_str cell, int line, mark_evidence *evidence) {
    bool point = memchr(cell.start, '.', cell.length), comma = memchr(cell.start, ',', cell.length);
    if (!point && !comma) return;
    if (!comma && evidence->needs_point.line && evidence->either_point.line) return;
    double value;
    bool with_point = ws_parse_number(cell, '.', &value), with_comma = ws_parse_number(cell, ',', &value);
    if (!with_point && !with_comma) return;
    bool has_exponent = memchr(cell.start, 'e', cell.length) || memchr(cell.start, 'E', cell.length) ||
                        memchr(cell.start, 'D', cell.length) || memchr(cell.start, 'd', cell.length);
    if (with_point && with_comma && has_exponent) *(point ? &with_comma : &with_point) = false;
    sighting *kind = !with_comma   ? &evidence->needs_point
                     : !with_point ? &evidence->needs_comma
                     : point       ? &evidence->either_point
                                   : &evidence->either_comma;
    if (!kind->line) *kind = (sighting){cell, line};
    evidence->points_part_thousands |= point && !with_point;
}

static bool choose_decimal_mark(ws_table *table, const mark_evidence *evidence, ws_error *error) {
    sighting point = evidence->needs_point, comma = evidence->needs_comma, doubt = {0};
    if (point.line && comma.line)
        return ws_input_error(
            error, ((ws_place){table->path, comma.line}),
            "'%.*s' has a decimal comma, but '%.*s' on line %d has a decimal point; use one of them",
            ws_str_shown(comma.cell), comma.cell.start, ws_str_shown(point.cell), point.cell.start,
            point.line);
    bool by_separator = !point.line && table->separator == ';' && evidence->either_comma.line;
    table->decimal_mark = comma.line || by_separator ? ',' : '.';
    if (table->decimal_mark == ',' && !evidence->points_part_thousands) doubt = evidence->either_point;
    if (table->decimal_mark == '.' && !point.line) doubt = evidence->either_comma;
    return !doubt.line ||
           ws_input_error(error, ((ws_place){table->path, doubt.line}),
                          "'%.*s' is ambiguous: its mark could start the decimals or part thousands; "
                          "save the table with decimal points and no thousands separators",
                          ws_str_shown(doubt.cell), doubt.cell.start);
}

/* Drops headings that are repeated where files were joined, and checks the rest. */
static bool read_rows(ws_table *table, size_t first, ws_error *error) {
    mark_evidence evidence = {0};
    table->rows = table->source.lines + first;
    for (size_t k = first; k < table->source.count; k++) {
        ws_table_line line = table->source.lines[k];
        if (ws_str_same(line.text, table->headings)) continue;
        size_t count = 0, width = 0;
        ws_str cell;
        for (ws_cells cells = ws_cells_of(line.text, table->separator); ws_cells_next(&cells, &cell);) {
            count++;
            if (cell.length) width = count;
            weigh_cell(cell, line.number, &evidence);
        }
        if (width > table->column_count || count < table->column_count)
            return ws_input_error(
                error, ((ws_place){table->path, line.number}),
                "'%.*s' has %zu columns, where the table has %zu; mend the row, or start it with # "
                "if it is a comment%s",
                ws_str_shown(line.text), line.text.start, width, table->column_count,
                table->separator == ',' ? " (commas part the columns here, so decimals need points)" : "");
        table->rows[table->row_count++] = line;
    }
    return choose_decimal_mark(table, &evidence, error);
}

/* "0,5" is one number and not two if another row has no comma under a single heading, or is like "0,05". */
static bool is_one_column_with_commas(const ws_lines *source) {
    ws_str top = ws_str_trim(source->lines[0].text);
    bool headed = !is_number(top), shown = false;
    if (headed && (shape_of(top, ',').cells != 1 || shape_of(top, ' ').cells != 1)) return false;
    for (size_t k = headed; k < source->count; k++) {
        ws_str text = ws_str_trim(source->lines[k].text);
        const char *comma = memchr(text.start, ',', text.length);
        if (!is_number(text) || memchr(text.start, '.', text.length)) return false;
        shown |= comma ? comma[1] == '0' && ws_is_digit(comma[2]) : headed;
    }
    return shown;
}

bool ws_table_read(const ws_mapping *file, ws_table *table, ws_error *error) {
    *table = (ws_table){.path = file->path};
    if (!ws_lines_read(file, &table->source, error)) return false;
    table->separator = choose_separator(&table->source);
    if (table->separator == ',' && is_one_column_with_commas(&table->source)) table->separator = ';';
    line_shape row = typical_row(table);
    double promised = -1;
    size_t first = row.numbers ? read_preamble(table, row, &promised) : table->source.count;
    if (first == table->source.count)
        return ws_input_error(error, WS_IN_FILE(file->path), "it holds no rows of numbers");
    table->column_count =
        table->headings.length ? shape_of(table->headings, table->separator).width : row.width;
    if (!read_rows(table, first, error)) return false;
    table->counted = promised >= 0;
    if (!table->counted || promised == (double)table->row_count) return true;
    return ws_input_error(
        error, ((ws_place){file->path, table->source.lines[first - 1].number}),
        "a line with one number gives the count of rows as %.0f, but %zu follow; the file is "
        "truncated, or that line is wrong",
        promised, table->row_count);
}

void ws_table_free(ws_table *table) { ws_lines_free(&table->source); }

static ws_str cell_of(const ws_table *table, ws_str line, size_t column) {
    if (!line.length) return ws_str_of("");
    ws_str cell;
    for (ws_cells cells = ws_cells_of(line, table->separator); ws_cells_next(&cells, &cell);)
        if (column-- == 0) return cell;
    return ws_str_of("");
}

ws_str ws_table_cell(const ws_table *table, size_t row, size_t column) {
    return cell_of(table, table->rows[row].text, column);
}

ws_str ws_table_heading(const ws_table *table, size_t column) {
    return cell_of(table, table->headings, column);
}

ws_str ws_table_unit(const ws_table *table, size_t column) {
    if (table->units.length) return without_brackets(cell_of(table, table->units, column));
    ws_str heading = ws_table_heading(table, column);
    size_t end = heading.length;
    while (end && strchr(")] ", heading.start[end - 1])) end--;
    size_t start = end;
    while (start && !strchr("([_/ ", heading.start[start - 1])) start--;
    ws_str word = {heading.start + start, end - start};
    return start && is_unit(word) ? word : ws_str_of("");
}

bool ws_table_number(const ws_table *table, size_t row, size_t column, ws_str cell, double *value,
                     ws_error *error) {
    if (ws_parse_number(cell, table->decimal_mark, value)) return true;
    ws_place place = {table->path, table->rows[row].number};
    if (!cell.length)
        return ws_input_error(error, place, "column %zu is empty; fill it, or remove the row", column + 1);
    return ws_input_error(error, place,
                          "'%.*s' in column %zu is not a number; write it plainly, with no unit or thousands "
                          "separator, or start the line with # if it is a comment",
                          ws_str_shown(cell), cell.start, column + 1);
}
