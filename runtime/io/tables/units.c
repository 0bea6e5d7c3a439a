/* The unit of a column: a word in its heading, or its cell in a row of units. */
#include "runtime/io/tables/table.h"

static const char type_words[] =
    "float double real int integer number numeric decimal string str text char object";

/* Outside brackets, these show that a heading has a unit. */
static const char other_units[] = "in deg degree degrees rad nm nmi fathoms furlongs chains rods px pixels "
                                  "cells samples ticks minutes hours";

static bool is_bracketed(ws_str cell) { return cell.length >= 2 && strchr("([", cell.start[0]); }

bool ws_is_unit_or_type(ws_str cell) {
    ws_str word = ws_next_word(&(ws_str){cell.start, cell.length});
    return is_bracketed(cell) || ws_metres_in(word) > 0 || ws_seconds_in(word) > 0 ||
           ws_str_among(word, type_words);
}

/* The size of the units that the text names: 0 for none, and -1 if they differ. "in" counts only at the end.
 */
static double size_named(ws_str text, double (*size_of)(ws_str)) {
    double found = 0;
    bool survey = ws_find_word(text, "us survey");
    for (ws_str word, rest; (word = ws_next_word(&text)).length;) {
        double size = size_of(word);
        if (size == 0 || (ws_str_among(word, "in") && (rest = text, ws_next_word(&rest).length))) continue;
        if (survey && size == size_of(ws_str_of("ft"))) size = size_of(ws_str_of("ftus"));
        found = found == 0 || found == size ? size : -1;
    }
    return found;
}

/* A title such as "Positions in km", or a unit in the first row, may be about any column. A title's "12 km"
 * is no such unit, nor is "MM". */
static bool check_loose_units(const ws_table *table, double (*size_of)(ws_str), ws_error *error) {
    for (const ws_table_line *line = table->lines; line <= table->rows; line++) {
        const char *start = line->text.start, *end = start + line->text.length;
        ws_str last = ws_table_cell(table, 0, table->column_count - 1);
        if (line == table->rows && last.length) end = last.start + last.length; /* without any remark */
        if ((table->headings.next >= start && table->headings.next < end) ||
            (table->units.next >= start && table->units.next < end))
            continue;
        for (ws_str rest = {start, (size_t)(end - start)}, word; (word = ws_next_word(&rest)).length;) {
            bool in_name =
                line == table->rows && rest.length && ws_is_digit(rest.start[0]); /* station km12 */
            ws_str before = ws_str_trim((ws_str){start, (size_t)(word.start - start)});
            bool doubtful = word.length == 2 && (word.start[1] < 'a' || ws_str_among(word, "in us mi"));
            if (size_of(word) == 0 || size_of(word) == 1 || doubtful || in_name ||
                (line < table->rows && before.length && ws_is_digit(start[before.length - 1])))
                continue;
            return ws_line_error(
                error, table, line->number,
                "this line speaks of '%.*s', but not of which columns; put the unit in each heading, "
                "as in 'x (km)' or 'time (ms)'",
                ws_str_shown(word), word.start);
        }
    }
    return true;
}

bool ws_table_unit(const ws_table *table, size_t column, double (*size_of)(ws_str), double *size,
                   ws_error *error) {
    ws_str heading = ws_table_heading(table, column), below = ws_cell_at(table->units, column);
    double in_heading = size_named(heading, size_of), in_row = size_named(below, size_of);
    size_t bracket = 0;
    while (bracket < heading.length && !strchr("([", heading.start[bracket])) bracket++;
    bool has_factor = bracket + 1 < heading.length && ws_is_digit(heading.start[bracket + 1]); /* (1000 ft) */
    bool heading_states = bracket < heading.length || ws_find_word(heading, other_units);
    bool row_states =
        ws_next_word(&(ws_str){below.start, below.length}).length && !ws_find_word(below, type_words);
    *size = row_states ? in_row : in_heading != 0 || heading_states ? in_heading : 1;
    if (*size > 0 && !has_factor && (in_heading == 0 || in_heading == *size))
        return in_heading > 0 || in_row > 0 || check_loose_units(table, size_of, error);
    return ws_file_error(error, table->path, "the unit of column %zu, '%.*s%s%.*s', is not known; %s",
                         column + 1, ws_str_shown(heading), heading.start, row_states ? " " : "",
                         row_states ? ws_str_shown(below) : 0, below.start,
                         size_of == ws_seconds_in ? "use s, ms, us or ns"
                                                  : "use m, km, cm, mm or ft, or give the factor as scale");
}
