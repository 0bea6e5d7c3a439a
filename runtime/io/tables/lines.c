#include "runtime/io/tables/table.h"

#include <iconv.h>
#include <limits.h>

/* Only ASCII has a meaning in a table, so all but UTF-16 stays as it is. `text` is twice the size. */
static bool decode(const ws_mapping *file, char *text) {
    bool wide = file->size >= 2 &&
                (memcmp(file->bytes, "\xff\xfe", 2) == 0 || memcmp(file->bytes, "\xfe\xff", 2) == 0);
    if (!wide) return strlen(memcpy(text, file->bytes, file->size)) == file->size;
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1) return false;
    char *in = (char *)file->bytes, *out = text;
    size_t left = file->size, room = 2 * file->size;
    iconv(converter, &in, &left, &out, &room);
    iconv_close(converter);
    return left == 0 && text + strlen(text) == out;
}

static bool starts_thousands(const char *c) { return strspn(c, "0123456789") == 3; }

/* Replaces, in place, what word processors and spreadsheets write for ASCII. The last two are of Latin-1. */
static void simplify(char *text) {
    static const char *const forms[][2] = {{"\ufeff", ""},  {"\u200b", ""},  {"\x1a", ""},    {"\u2212", "-"},
                                           {"\u00a0", " "}, {"\u202f", " "}, {"\u2009", " "}, {"\uff08", "("},
                                           {"\uff09", ")"}, {"\u00b5", "u"}, {"\u03bc", "u"}, {"\xa0", " "},
                                           {"\xb5", "u"}};
    enum { FORMS = sizeof forms / sizeof *forms };
    char *out = text;
    for (const char *in = text; *in;) {
        int k = *in & 0x80 || *in == '\x1a' ? 0 : FORMS;
        while (k < FORMS && strncmp(in, forms[k][0], strlen(forms[k][0])) != 0) k++;
        if (k == FORMS || (k >= FORMS - 2 && out > text && out[-1] & 0x80)) {
            *out++ = *in++;
            continue;
        }
        in += strlen(forms[k][0]);
        bool in_number = *forms[k][1] == ' ' && out > text && ws_is_digit(out[-1]) && starts_thousands(in);
        if (*forms[k][1] && !in_number) *out++ = *forms[k][1];
    }
    *out = '\0';
}

/* A spreadsheet's #N/A, #DIV/0! or ##### is no comment but a bad cell. */
static bool starts_comment(const char *c) {
    if (*c != '#') return *c == '%' || *c == '!' || (c[0] == '/' && c[1] == '/');
    ws_str word = {c + 1, strspn(c + 1, "ABCDEFGHIJKLMNOPQRSTUVWXYZ/0!?")};
    size_t hashes = strspn(c, "#");
    bool is_error = ws_str_among(word, "n/a nv") || (word.length > 2 && strchr("!?", c[word.length]));
    return !is_error && !(hashes > 2 && (c[hashes] == ',' || c[hashes] == ';'));
}

/* Where a quoted cell that starts here ends; `c` itself if none does. */
static const char *skip_quoted(const char *c) {
    const char *close = *c == '"' ? strchr(c + 1, '"') : NULL;
    while (close && close[1] == '"') close = strchr(close + 2, '"');
    return close && strchr(",;| \t\r\n", close[1]) ? close + 1 : c;
}

/* A quoted cell may span lines. A comment starts after a number, or after a blank that follows a cell. */
static size_t length_of_row(const char *line) {
    bool has_digit = false;
    char last = ',';
    for (const char *c = line;; c++) {
        const char *after = c == line || strchr(",;| \t", c[-1]) ? skip_quoted(c) : c;
        has_digit |= after > c;
        if (after > c) last = '"';
        c = after;
        if (!*c || *c == '\r' || *c == '\n') return (size_t)(c - line);
        if (has_digit && last != ',' && last != ';' &&
            (c[-1] == ' ' || c[-1] == '\t' || (*c == '#' && ws_is_digit(last))) && starts_comment(c))
            return (size_t)(c - line);
        has_digit |= ws_is_digit(*c);
        if (*c != ' ') last = *c;
    }
}

static void cut_lines(const char *text, ws_table *table) {
    int number = 1;
    for (const char *c = text; *c; number++) {
        bool is_comment = starts_comment(c + strspn(c, " \t\""));
        ws_table_line line = {{c, is_comment ? strcspn(c, "\r\n") : length_of_row(c)}, number, is_comment};
        bool empty_cell = ws_str_same(line.text, ws_str_of("\"\"")); /* a missing value in a single column */
        if (empty_cell || strspn(c, is_comment ? " \t\"#%!/-=*" : " \t\f,;|\"-=_+:`") < line.text.length)
            table->lines[table->line_count++] = line;
        for (const char *end = c + line.text.length; c < end; c++) number += *c == '\n';
        c += strcspn(c, "\r\n");
        size_t returns = strspn(c, "\r");
        c += c[returns] == '\n' ? returns + 1 : *c != '\0';
    }
}

bool ws_table_read_lines(const ws_mapping *file, ws_table *table, ws_error *error) {
    char *text = WS_NEW(&table->arena, char, 2 * file->size + 1);
    if (!text) return ws_out_of_memory(error);
    if (!decode(file, text))
        return ws_file_error(
            error, file->path,
            "this is not a text table: it holds zero bytes, as binary data and UTF-16 without its "
            "byte order mark do; save it as CSV or plain text in UTF-8");
    simplify(text);
    size_t most = 1;
    for (const char *c = text; *c; c++) most += *c == '\n' || (*c == '\r' && c[1] != '\n');
    if (most > INT_MAX) return ws_file_error(error, file->path, "it has too many lines; use .npy");
    if (!(table->lines = WS_NEW(&table->arena, ws_table_line, most))) return ws_out_of_memory(error);
    cut_lines(text, table);
    return true;
}

ws_cells ws_cells_of(ws_str line, char separator) {
    if (separator == '\t' && !memchr(line.start, '\t', line.length)) separator = ' ';
    if (separator == ' ') line = ws_str_trim(line);
    return (ws_cells){line.start, line.start + line.length, separator};
}

/* A unit in brackets belongs to the word before it, as in "x (km)". */
static const char *end_of_word(const char *c, const char *end) {
    while (c < end && *c != ' ' && *c != '\t') c++;
    const char *open = c + strspn(c, " \t");
    if (open >= end || (*open != '(' && *open != '[')) return c;
    const char *close = open + strcspn(open + 1, "([)]\r\n") + 1;
    return close < end && ws_is_letter(c[-1]) && strchr(")]", *close) ? close + 1 : c;
}

bool ws_cells_next(ws_cells *cells, ws_str *cell) {
    if (!cells->next) return false;
    const char *c = skip_quoted(cells->next + strspn(cells->next, " ")), *end = cells->end;
    if (c > end) c = end;
    if (cells->separator == ' ') c = end_of_word(c, end);
    while (cells->separator != ' ' && c < end && *c != cells->separator) c++;
    *cell = ws_str_trim((ws_str){cells->next, (size_t)(c - cells->next)});
    if (cell->length >= 2 && strchr("\"'", cell->start[0]) && cell->start[cell->length - 1] == cell->start[0])
        *cell = ws_str_trim((ws_str){cell->start + 1, cell->length - 2});
    cells->next = c == end ? NULL : cells->separator == ' ' ? c + strspn(c, " \t") : c + 1;
    return true;
}

ws_str ws_cell_at(ws_cells cells, size_t column) {
    for (ws_str cell; ws_cells_next(&cells, &cell);)
        if (column-- == 0) return cell;
    return ws_str_of("");
}
