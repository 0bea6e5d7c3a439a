/* The numbers of a table, whose points and commas may start the decimals or separate thousands. */
#include "runtime/io/tables/table.h"

/* Thousands are groups of three digits after one to three, separated by the other mark or by a space. */
static bool parse(ws_str cell, char mark, double *value) {
    char plain[64];
    size_t at = cell.length && strchr("+-", cell.start[0]),
           digits = cell.length ? strspn(cell.start + at, "0123456789") : 0;
    if (cell.length >= sizeof plain || digits == 0 || digits > 3 || cell.start[at] == '0' ||
        at + digits >= cell.length)
        return ws_parse_number(cell, mark, value);
    size_t length = at += digits;
    memcpy(plain, cell.start, at);
    for (; at + 4 <= cell.length && strchr(mark == '.' ? ", " : ". ", cell.start[at]) &&
           strspn(cell.start + at + 1, "0123456789") == 3;
         at += 4, length += 3)
        memcpy(plain + length, cell.start + at + 1, 3);
    if (length < at && at < cell.length && cell.start[at] != mark)
        return false; /* 1.500e3 has no thousands */
    memcpy(plain + length, cell.start + at, cell.length - at);
    return ws_parse_number((ws_str){plain, length + cell.length - at}, mark, value);
}

bool ws_is_number(ws_str cell) {
    double value;
    return parse(cell, '.', &value) ||
           (cell.length && cell.start[cell.length - 1] != ',' && parse(cell, ',', &value));
}

typedef struct {
    ws_str cell;
    int line; /* 0 if there is no such cell */
} example;

enum { POINT, COMMA, TRACKED_COLUMNS = 16 };

typedef struct {
    bool has_whole, padded; /* a number with no mark; an ambiguous one that ends in 0 */
    double largest_whole, least_ambiguous;
    example ambiguous;
} column_evidence;

/* Indexed by the mark: cells that need it for decimals, and cells such as 1.234 that could have it for
 * thousands. */
typedef struct {
    example decimal[2], either[2];
    bool points_part_thousands;
    column_evidence columns[TRACKED_COLUMNS];
} evidence;

static void examine(example found, size_t column, evidence *seen) {
    ws_str cell = found.cell;
    bool point = memchr(cell.start, '.', cell.length), comma = memchr(cell.start, ',', cell.length);
    if (!comma && seen->decimal[POINT].line) return;
    double value, other;
    bool as_point = parse(cell, '.', &value), as_comma = (point || comma) && parse(cell, ',', &other);
    column_evidence *own = &seen->columns[column % TRACKED_COLUMNS];
    if (as_point && !point && !comma) {
        own->has_whole = true;
        own->largest_whole = fmax(own->largest_whole, fabs(value));
    } else if (as_point || as_comma) {
        example *kind = as_point && as_comma ? &seen->either[comma] : &seen->decimal[as_comma];
        if (!kind->line) *kind = found;
        seen->points_part_thousands |= point && !as_point;
    }
    if (!(as_point && as_comma && point)) return;
    own->padded |= cell.start[cell.length - 1] == '0';
    own->least_ambiguous = own->ambiguous.line ? fmin(own->least_ambiguous, fabs(value)) : fabs(value);
    if (!own->ambiguous.line) own->ambiguous = found;
}

/* With nothing else to go by, 1.200 has decimals. Whole numbers cast doubt on that: any between semicolons,
 * and one in the same column if it is much larger (800) or if zeros at the end were not dropped. */
static example doubtful_point(const ws_table *table, const evidence *seen) {
    for (int k = 0; table->separator != ',' && k < TRACKED_COLUMNS; k++) {
        const column_evidence *own = &seen->columns[k];
        if (!own->has_whole) continue;
        if (table->separator == ';') return seen->either[POINT];
        if (own->ambiguous.line && (own->padded || own->largest_whole > 10 * own->least_ambiguous))
            return own->ambiguous;
    }
    return (example){0};
}

bool ws_choose_decimal_mark(ws_table *table, ws_error *error) {
    evidence seen = {0};
    for (const ws_table_line *row = table->rows; row < table->rows + table->row_count; row++) {
        ws_cells cells = ws_cells_of(row->text, table->separator);
        ws_str cell;
        for (size_t column = 0; column < table->number_width && ws_cells_next(&cells, &cell); column++)
            examine((example){cell, row->number}, column, &seen);
    }
    example point = seen.decimal[POINT], comma = seen.decimal[COMMA], doubt = {0};
    if (point.line && comma.line)
        return ws_line_error(
            error, table, comma.line,
            "'%.*s' has a decimal comma, but '%.*s' on line %d has a decimal point; use one of them",
            ws_str_shown(comma.cell), comma.cell.start, ws_str_shown(point.cell), point.cell.start,
            point.line);
    bool by_separator = !point.line && table->separator == ';' && seen.either[COMMA].line;
    table->decimal_mark = comma.line || by_separator ? ',' : '.';
    if (table->decimal_mark == ',' && !seen.points_part_thousands) doubt = seen.either[POINT];
    if (table->decimal_mark == '.' && !point.line)
        doubt = seen.either[COMMA].line ? seen.either[COMMA] : doubtful_point(table, &seen);
    return !doubt.line ||
           ws_line_error(error, table, doubt.line,
                         "'%.*s' is ambiguous: its mark could start the decimals or separate thousands; "
                         "save the table with commas between the columns and no thousands separators",
                         ws_str_shown(doubt.cell), doubt.cell.start);
}

bool ws_table_number(const ws_table *table, size_t row, size_t column, ws_str cell, double *value,
                     ws_error *error) {
    if (parse(cell, table->decimal_mark, value)) return true;
    int line = table->rows[row].number;
    if (!cell.length)
        return ws_line_error(error, table, line, "column %zu is empty; fill it, or remove the row",
                             column + 1);
    return ws_line_error(
        error, table, line,
        "'%.*s' in column %zu is not a number%s; write it plainly, with no unit or thousands "
        "separator, or start the line with # if it is a comment",
        ws_str_shown(cell), cell.start, column + 1,
        row == 0 && table->headings.next ? " or a known unit" : "");
}
