/* It reads the project's own templates, in which each definition starts a line, and is no parser of C. */
#include "codegen/emit/prune.h"

#include "codegen/support/arena.h"
#include "codegen/support/vector.h"

#include <string.h>

static const char WORD[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789";

static bool starts(const char *text, const char *start) { return strncmp(text, start, strlen(start)) == 0; }
static bool in_word(char c) { return c && strchr(WORD, c); }

/* Just past the comment or the string that starts here, if one does. */
static const char *skip_words(const char *c) {
    if (starts(c, "/*")) return strstr(c, "*/") ? strstr(c, "*/") + 2 : c + strlen(c);
    if (*c != '"') return c;
    for (c++; *c && *c != '"';) c += *c == '\\' && c[1] ? 2 : 1;
    return c + (*c == '"');
}

void ws_strip_comments(ws_text *out, const char *source) {
    for (const char *c = source; *c; c = skip_words(c)) {
        size_t plain = skip_words(c) == c ? 1 + strcspn(c + 1, "/\"") : 0;
        ws_text_append(out, c, plain);
        c += plain;
    }
}

bool ws_mentions(const char *code, const char *name) {
    size_t length = strlen(name);
    for (const char *at = code; length && (at = strstr(at, name)); at++)
        if ((at == code || !in_word(at[-1])) && !in_word(at[length])) return true;
    return false;
}

enum { DEEPEST = 16 };

typedef struct {
    bool is_off, is_settled, is_written; /* this branch; one before it that holds; the #if itself */
} branch;

/* 1 or 0, or -1 if the condition is not known. */
static int truth_of(const char *line, size_t length, const ws_known_condition *known) {
    for (; known->line; known++)
        if (strlen(known->line) == length && starts(line, known->line)) return known->holds;
    return -1;
}

static void settle_conditions(ws_text *out, const char *text, const ws_known_condition *known) {
    branch levels[DEEPEST] = {{0}}, *top = levels;
    for (size_t length; *text; text += length + (text[length] == '\n')) {
        length = strcspn(text, "\n");
        const char *line = text, *lead = "";
        bool keeps = !top->is_off;
        if (starts(line, "#if") && top < levels + DEEPEST - 1) *++top = (branch){.is_settled = !keeps};
        if (starts(line, "#if") || starts(line, "#el")) {
            int truth = top->is_settled ? 0 : starts(line, "#else") ? 1 : truth_of(line, length, known);
            keeps = truth < 0 || (truth && top->is_written);
            if (truth > 0) lead = "#else", line += length;
            if (truth < 0 && !top->is_written && starts(line, "#elif")) lead = "#", line += strlen("#el");
            *top = (branch){!truth, top->is_settled || truth > 0, top->is_written || truth < 0};
        } else if (starts(line, "#endif") && top > levels) {
            keeps = top--->is_written;
        }
        if (keeps) ws_text_format(out, "%s%.*s\n", lead, (int)(text + length - line), line);
    }
}

typedef enum { BLANK, COMMENT, DIRECTIVE, DEFINITION } item_kind;

typedef struct {
    item_kind kind;
    const char *text, *code; /* with and without comments */
    bool is_kept;
} item;

typedef WS_VECTOR(item) item_list;

/* The length of the item that starts here, with its last newline. */
static size_t item_length(const char *text) {
    const char *c = text;
    for (int depth = 0; *c; c++) {
        if (skip_words(c) != c) c = skip_words(c) - 1;
        depth += (*c == '{' || *c == '(') - (*c == '}' || *c == ')');
        if (*c == '\n' && depth <= 0 && (c == text || c[-1] != '\\')) return (size_t)(c + 1 - text);
    }
    return (size_t)(c - text);
}

static void split(const char *text, ws_arena *arena, item_list *items) {
    for (size_t length; *text; text += length) {
        length = item_length(text);
        item next = {*text == '\n'                               ? BLANK
                     : starts(text, "/*")                        ? COMMENT
                     : *text == '#' && !starts(text, "#define ") ? DIRECTIVE
                                                                 : DEFINITION,
                     .text = ws_arena_format(arena, "%.*s", (int)length, text)};
        ws_text code = {0};
        ws_strip_comments(&code, next.text);
        next.code = ws_arena_format(arena, "%s", ws_text_string(&code));
        arena->failed |= code.failed;
        ws_text_free(&code);
        WS_APPEND(items, next);
    }
}

/* A name that ends in a digit may be pasted together, as in SIZE_##axis. */
static bool uses_word(const char *code, const char *word, ws_arena *arena) {
    int length = (int)strspn(word, WORD);
    return ws_mentions(code, ws_arena_format(arena, "%.*s", length, word)) ||
           (length > 1 && strchr("012", word[length - 1]) &&
            strstr(code, ws_arena_format(arena, "%.*s##", length - 1, word)));
}

static const char *word_before(const char *start, const char *end) {
    while (end > start && end[-1] == ' ') end--;
    while (end > start && in_word(end[-1])) end--;
    return end;
}

/* What has no plain name, such as an operator, counts as used. */
static bool is_used(const char *definition, const char *code, ws_arena *arena) {
    if (starts(definition, "#define ")) return uses_word(code, definition + strlen("#define "), arena);
    if (starts(definition, "enum")) {
        for (const char *c = definition; (c = strpbrk(c, "{,"));)
            if (c++, uses_word(code, c + strspn(c, " \n"), arena)) return true;
        return false;
    }
    const char *mark = definition + strcspn(definition, "({=;");
    if (starts(definition, "typedef") && *mark != '(') mark = strrchr(definition, ';');
    if (starts(definition, "typedef") && strstr(definition, " __attribute__"))
        mark = strstr(definition, " __attribute__");
    const char *name = word_before(definition, mark);
    /* A macro that defines a function takes its name first. */
    if (name == definition && *mark == '(') name = mark + 1;
    return !in_word(*name) || starts(name, "alignas") || uses_word(code, name, arena);
}

static void keep_used(item_list *items, ws_text *code, ws_arena *arena) {
    for (bool grew = true; grew && !code->failed;) {
        grew = false;
        for (item *it = items->items + items->count; it-- > items->items;) {
            if (it->is_kept || (it->kind == DEFINITION && !is_used(it->code, ws_text_string(code), arena)))
                continue;
            ws_text_add(code, it->code);
            it->is_kept = grew = true;
        }
    }
}

/* Drops the comments and the conditions that are left with nothing under them. */
static void drop_orphans(item_list *items) {
    item *end = items->items + items->count;
    for (item *it = end; it-- > items->items;) {
        bool opens = it->kind == DIRECTIVE && starts(it->text, "#if"), has_any = false;
        item *next = it + 1;
        if (it->kind == COMMENT && next < end && next->kind > COMMENT) {
            for (; next < end && next->kind > COMMENT; next++) has_any |= next->is_kept;
            it->is_kept = has_any;
        }
        for (; opens && next < end && !(next->is_kept && starts(next->text, "#endif")); next++)
            has_any |= next->is_kept && next->kind != BLANK && !starts(next->text, "#el");
        for (; opens && !has_any && next >= it; next--)
            if (next < end) next->is_kept = false;
    }
}

void ws_write_used_helpers(ws_text *out, const char *helpers, const char *code,
                           const ws_known_condition *conditions) {
    ws_arena arena = {0};
    ws_text settled = {0}, used = {0};
    item_list items = {0};
    settle_conditions(&settled, helpers, conditions);
    split(ws_text_string(&settled), &arena, &items);
    ws_strip_comments(&used, code);
    keep_used(&items, &used, &arena);
    drop_orphans(&items);
    for (int k = 0; k < items.count; k++) {
        bool after_blank = out->length < 2 || strcmp(out->data + out->length - 2, "\n\n") == 0;
        if (items.items[k].is_kept && !(items.items[k].kind == BLANK && after_blank))
            ws_text_add(out, items.items[k].text);
    }
    out->failed |= arena.failed || settled.failed || used.failed || items.failed;
    free(items.items);
    ws_text_free(&settled);
    ws_text_free(&used);
    ws_arena_free(&arena);
}
