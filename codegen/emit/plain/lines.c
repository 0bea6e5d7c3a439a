/* Lays out lines as a person would. */
#include "codegen/emit/plain/writer.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { WIDTH = 110, DEEPEST = 64 };

/* How bad a break at this space would be, apart from its depth; -1 if it is no place for one. */
static int break_cost(const char *space) {
    const char *const marks = ",:?|&+-*/";
    static const int costs[] = {0, 1, 2, 2, 2, 3, 3, 5, 5};
    const char *mark = strchr(marks, space[-1]);
    if (space[-1] == ')' && space[1] != '{' && !strchr("?:|&+-*/<>=!", space[1])) return 0; /* after an if */
    return mark ? costs[mark - marks] : -1;
}

/* The columns just after the brackets that are open. */
typedef struct {
    int depth, columns[DEEPEST];
} brackets;

static void pass_bracket(brackets *open, char c, int column) {
    if (c == '(' || c == '[') open->columns[ws_min(open->depth++, DEEPEST - 1)] = column + 1;
    if ((c == ')' || c == ']') && open->depth) open->depth--;
}

/* Where to cut a line that starts at a column; 0 to leave it whole. */
static int find_break(const char *line, int column, brackets open) {
    int best = 0, least = INT_MAX, length = (int)strcspn(line, "\n");
    bool in_string = false;
    for (int k = 0; column + length > WIDTH && k < length && (column + k <= WIDTH || !best); k++) {
        in_string ^= line[k] == '"';
        if (!in_string) pass_bracket(&open, line[k], 0);
        int cost = k && line[k] == ' ' && !in_string ? break_cost(line + k) : -1;
        if (cost < 0) continue;
        cost += 6 * open.depth + (k < 20 && line[k - 1] != ')' ? 12 : 0);
        if (cost <= least) least = cost, best = k;
    }
    return best;
}

/* The columns by which a statement's further lines are indented, outside brackets. */
static int hanging_indent(const char *line) {
    static const char declaration[] = "const double ";
    const char *equals = strstr(line, "= ");
    if (!equals || strncmp(line, "if ", strlen("if ")) == 0 || equals - line > 30) return 4;
    bool is_list = strstr(equals + 1, " = ") && strncmp(line, declaration, strlen(declaration)) == 0;
    return is_list ? (int)strlen(declaration) : (int)(equals - line) + 2;
}

static void write_code(ws_plain_writer *w, const char *line) {
    int start = 4 * w->indent, hanging = start + hanging_indent(line);
    brackets open = {0};
    for (int column = start;;) {
        int cut = find_break(line, column, open), length = cut ? cut : (int)strcspn(line, "\n");
        ws_text_format(w->out, "%*s%.*s\n", column, "", length, line);
        if (!line[length]) return;
        for (int k = 0; k < length; k++) pass_bracket(&open, line[k], column + k);
        column = open.depth ? open.columns[ws_min(open.depth, DEEPEST) - 1] : hanging;
        if (column > WIDTH / 2) column = hanging + 4;
        line += length + 1;
    }
}

static char *format_line(ws_plain_writer *w, const char *format, va_list arguments) {
    char *line;
    if (vasprintf(&line, format, arguments) >= 0) return line;
    w->arena.failed = true;
    return NULL;
}

void ws_put_line(ws_plain_writer *w, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *line = format_line(w, format, arguments);
    va_end(arguments);
    if (!line) return;
    w->indent -= line[0] == '}';
    write_code(w, line);
    w->indent += *line && line[strlen(line) - 1] == '{';
    free(line);
}

void ws_blank_line(ws_plain_writer *w) {
    const char *end = ws_text_string(w->out) + w->out->length;
    if (w->out->length > 1 && end[-2] != '\n' && end[-2] != '{') ws_text_add(w->out, "\n");
}

void ws_comment(ws_plain_writer *w, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *words = format_line(w, format, arguments);
    va_end(arguments);
    int room = WIDTH - 4 * w->indent - (int)strlen("/*  */");
    for (const char *rest = words, *lead = "/*"; rest; lead = " *") {
        int length = (int)strlen(rest), cut = length > room ? room : 0;
        while (cut && rest[cut] != ' ') cut--;
        ws_text_format(w->out, "%*s%s %.*s%s\n", 4 * w->indent, "", lead, cut ? cut : length, rest,
                       cut ? "" : " */");
        rest = cut ? rest + cut + 1 : NULL;
    }
    free(words);
}

const char *ws_join(ws_plain_writer *w, const char *list, const char *separator, const char *item) {
    return !*item ? list : !*list ? item : ws_words(w, "%s%s%s", list, separator, item);
}

const char *ws_for_axes(ws_plain_writer *w, unsigned axes, const char *pattern, const char *separator) {
    const char *list = "";
    for (int axis = 0; axis < WS_AXES; axis++) {
        if (!(axes >> axis & 1) || ws_letter_of(w, axis) == '-') continue;
        char *own = (char *)ws_words(w, "%s", pattern);
        for (char *mark = own; (mark = strchr(mark, '@'));) *mark = ws_letter_of(w, axis);
        list = ws_words(w, "%s%s%s", list, *list ? separator : "", own);
    }
    return list;
}

unsigned ws_stride_axes(const ws_plain_writer *w) {
    int first = w->program->equations->dimensions == 1 ? WS_FAST : 0;
    return w->program->extents[first].period ? WS_ALL_AXES : WS_ALL_AXES & ~(1U << first);
}

const char *ws_code_in(ws_plain_writer *w, const ws_text *text) {
    ws_text stripped = {0};
    ws_strip_comments(&stripped, ws_text_string(text));
    const char *code = ws_words(w, "%s", ws_text_string(&stripped));
    w->arena.failed |= stripped.failed;
    ws_text_free(&stripped);
    return code;
}

void ws_move_text(ws_plain_writer *w, ws_text *text) {
    ws_text_add(w->out, ws_text_string(text));
    w->arena.failed |= text->failed;
    ws_text_free(text);
}
