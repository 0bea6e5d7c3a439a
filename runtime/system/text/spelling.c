#include "runtime/system/text/spelling.h"

#include "codegen/support/axes.h"

#include <stdio.h>
#include <string.h>

enum { LONGEST = 64 };

static bool same_letter(char a, char b) { return (a | 0x20) == (b | 0x20); }

/* Insertions, deletions, changes and swaps of neighbours, whatever the case. */
static int edits(const char *a, int rows, const char *b, int columns) {
    int cost[LONGEST + 1][LONGEST + 1] = {{0}};
    for (int i = 0; i <= rows; i++)
        for (int j = 0; j <= columns; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            int least = ws_min(cost[i - 1][j], cost[i][j - 1]) + 1;
            least = ws_min(least, cost[i - 1][j - 1] + !same_letter(a[i - 1], b[j - 1]));
            if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) && same_letter(a[i - 2], b[j - 1]))
                least = ws_min(least, cost[i - 2][j - 2] + 1);
            cost[i][j] = least;
        }
    return cost[rows][columns];
}

void ws_spelling_offer(ws_spelling *spelling, const char *name) {
    int typed = (int)strnlen(spelling->word, LONGEST), length = (int)strnlen(name, LONGEST);
    int distance = edits(spelling->word, typed, name, length), shorter = ws_min(typed, length);
    bool extends = shorter >= 4 && strncmp(spelling->word, name, (size_t)shorter) == 0;
    bool near = extends || (distance <= (typed + 2) / 3 && distance < ws_max(typed, length));
    if (near && (!spelling->nearest || distance < spelling->distance)) {
        spelling->nearest = name;
        spelling->distance = distance;
    }
}

ws_spelling_hint ws_spelling_suggestion(const ws_spelling *spelling) {
    ws_spelling_hint suggestion = {""};
    if (spelling->nearest)
        snprintf(suggestion.text, sizeof suggestion.text, "; did you mean '%s'?", spelling->nearest);
    return suggestion;
}

ws_spelling_hint ws_join_names(const char *const *names, const char *last_word) {
    ws_spelling_hint list = {"none"};
    for (size_t k = 0, used = 0; names[k] && used < sizeof list.text; k++) {
        char *end = list.text + used;
        size_t room = sizeof list.text - used;
        used += (size_t)(k > 0 && !names[k + 1] ? snprintf(end, room, " %s %s", last_word, names[k])
                                                : snprintf(end, room, "%s%s", k ? ", " : "", names[k]));
    }
    return list;
}

ws_spelling_hint ws_suggest(const char *word, const char *const *names) {
    ws_spelling spelling = {.word = word};
    for (int k = 0; names[k]; k++) ws_spelling_offer(&spelling, names[k]);
    ws_spelling_hint hint = {"there are none"};
    if (spelling.nearest)
        snprintf(hint.text, sizeof hint.text, "did you mean '%s'?", spelling.nearest);
    else if (names[0])
        snprintf(hint.text, sizeof hint.text, "use %.1000s", ws_join_names(names, "or").text);
    return hint;
}
