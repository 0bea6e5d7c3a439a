#include "runtime/io/tables/lines.h"

#include "runtime/system/text/escape.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

/* As UTF-8, in a block with a closing zero. A surrogate stays three bytes, which later read as unknown. */
static char *decode(const ws_mapping *file, size_t *length) {
    const unsigned char *in = file->bytes;
    bool little = file->size >= 2 && ((in[0] == 0xff && in[1] == 0xfe) || (in[0] && !in[1]));
    bool big = file->size >= 2 && ((in[0] == 0xfe && in[1] == 0xff) || (!in[0] && in[1]));
    char *text = calloc((little || big ? 2 : 1) * file->size + 1, 1), *out = text;
    if (!text) return NULL;
    *length = file->size;
    if (!little && !big) return memcpy(text, in, file->size);
    for (size_t k = 0; k + 1 < file->size; k += 2) {
        unsigned code = (unsigned)in[k + little] << 8 | in[k + big];
        if (code >= 0x800) *out++ = (char)(0xe0 | code >> 12);
        if (code >= 0x80) *out++ = (char)((code >= 0x800 ? 0x80 : 0xc0) | (code >> 6 & 63));
        *out++ = (char)(code < 0x80 ? code : 0x80 | (code & 63));
    }
    *length = (size_t)(out - text);
    return text;
}

static bool starts_thousands(const char *c) {
    return ws_is_digit(c[0]) && ws_is_digit(c[1]) && ws_is_digit(c[2]) && !ws_is_digit(c[3]);
}

/* Undoes typography in place: marks of byte order, the minus sign, hard spaces and Swiss thousands. */
static void simplify(char *text) {
    char *out = text;
    for (const char *in = text; *in;) {
        const char *start = in;
        int code = ws_next_character(&in);
        bool hard_space = code == 0xa0 || code == 0x202f || code == 0x2009 || (*start == '\xa0');
        bool in_number = out > text && ws_is_digit(out[-1]) && starts_thousands(in);
        if (code == 0xfeff || code == 0x200b || code == 0x1a) continue;
        if (in_number && (hard_space || code == '\'' || code == 0x2019)) continue;
        if (hard_space || code == 0x2212)
            *out++ = hard_space ? ' ' : '-';
        else
            while (start < in) *out++ = *start++;
    }
    *out = '\0';
}

static size_t comment_mark_length(const char *c) {
    if (*c == '#') { /* but a spreadsheet's #N/A or #### is a cell, and a bad one */
        ws_str word = {c + 1, strcspn(c + 1, ",;\t\r\n ")};
        bool overflow = strncmp(c, "###", 3) == 0 && c[strspn(c, "#")] && strchr(",;", c[strspn(c, "#")]);
        return !overflow && !ws_str_among(word, "n/a nv div/0! value! ref! num! name? null!");
    }
    return *c == '%' || *c == '!' ? 1 : c[0] == '/' && c[1] == '/' ? 2 : 0;
}

/* Within a line, a comment starts after a blank that follows a cell, or right after a number. */
static size_t length_before_comment(ws_str line) {
    bool quoted = false, has_digit = false;
    char last = 0;
    for (size_t k = 0; k < line.length; k++) {
        char c = line.start[k];
        if (c == '"') quoted = !quoted;
        if (!quoted && has_digit && last != ',' && last != ';' && comment_mark_length(line.start + k) &&
            (line.start[k - 1] == ' ' || line.start[k - 1] == '\t' || (c == '#' && ws_is_digit(last))))
            return k;
        has_digit |= ws_is_digit(c);
        if (c != ' ') last = c;
    }
    return line.length;
}

static void cut_lines(ws_lines *lines) {
    ws_str comment = {0};
    int number = 0;
    for (const char *c = lines->text; *c;) {
        ws_str line = {c, strcspn(c, "\r\n")};
        c += line.length;
        c += strspn(c, "\r") > 0 && c[strspn(c, "\r")] == '\n' ? strspn(c, "\r") + 1 : *c != '\0';
        number++;
        size_t indent = strspn(line.start, " \t\""), mark = comment_mark_length(line.start + indent);
        if (mark) {
            ws_str words = {line.start + indent + mark, line.length - indent - mark};
            if (strspn(words.start, " \t#-=*%") < words.length) comment = words;
        } else if (strspn(line.start, " \t\f,;|\"-=_+:`") < line.length) {
            line.length = length_before_comment(line);
            lines->lines[lines->count++] = (ws_table_line){line, comment, number};
            comment = (ws_str){0};
        }
    }
}

bool ws_lines_read(const ws_mapping *file, ws_lines *lines, ws_error *error) {
    size_t length = 0, most = 1;
    *lines = (ws_lines){.text = decode(file, &length)};
    if (!lines->text) return ws_out_of_memory(error);
    if (strlen(lines->text) < length)
        return ws_input_error(error, WS_IN_FILE(file->path),
                              "this is not a text table: it holds binary data; save it as CSV or plain text");
    simplify(lines->text);
    for (const char *c = lines->text; *c; c++) most += *c == '\n' || (*c == '\r' && c[1] != '\n');
    if (most > INT_MAX)
        return ws_input_error(error, WS_IN_FILE(file->path), "it has too many lines; use .npy");
    lines->lines = calloc(most, sizeof *lines->lines);
    if (!lines->lines) return ws_out_of_memory(error);
    cut_lines(lines);
    return true;
}

void ws_lines_free(ws_lines *lines) {
    free(lines->text);
    free(lines->lines);
    *lines = (ws_lines){0};
}

ws_cells ws_cells_of(ws_str line, char separator) {
    if (separator == '\t' && !memchr(line.start, '\t', line.length)) separator = ' ';
    if (separator == ' ') line = ws_str_trim(line);
    return (ws_cells){line.start, line.start + line.length, separator};
}

static const char *skip_blanks(const char *c, const char *end) {
    while (c < end && (*c == ' ' || *c == '\t')) c++;
    return c;
}

static bool ends_cell(const ws_cells *cells, const char *c) {
    if (cells->separator != ' ') return *c == cells->separator;
    const char *after = skip_blanks(c, cells->end);
    return after > c &&
           (after == cells->end || (*after != '(' && *after != '[')); /* "x (m)" is one heading */
}

bool ws_cells_next(ws_cells *cells, ws_str *cell) {
    const char *c = cells->next;
    if (!c) return false;
    for (bool quoted = false; c < cells->end && (quoted || !ends_cell(cells, c)); c++)
        if (*c == '"') quoted = !quoted;
    *cell = ws_str_trim((ws_str){cells->next, (size_t)(c - cells->next)});
    if (cell->length >= 2 && (cell->start[0] == '"' || cell->start[0] == '\'') &&
        cell->start[cell->length - 1] == cell->start[0])
        *cell = ws_str_trim((ws_str){cell->start + 1, cell->length - 2});
    cells->next = c == cells->end ? NULL : cells->separator == ' ' ? skip_blanks(c, cells->end) : c + 1;
    return true;
}
