#include "runtime/system/text/spelling.h"

#include "codegen/support/axes.h"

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

ws_path ws_spelling_suggestion(const ws_spelling *spelling) {
    return spelling->nearest ? ws_path_format("; did you mean '%.900s'?", spelling->nearest) : (ws_path){""};
}

ws_path ws_join_names(const char *const *names, const char *last_word) {
    ws_path list = ws_path_format("%.1000s", names[0] ? names[0] : "none"),
            last = ws_path_format(" %s ", last_word);
    for (size_t k = 1; names[0] && names[k]; k++)
        list = ws_path_format("%.1000s%s%.1000s", list.text, names[k + 1] ? ", " : last.text, names[k]);
    return list;
}

ws_path ws_suggest(const char *word, const char *const *names) {
    ws_spelling spelling = {.word = word};
    for (int k = 0; names[k]; k++) ws_spelling_offer(&spelling, names[k]);
    if (spelling.nearest) return ws_path_format("did you mean '%.900s'?", spelling.nearest);
    return names[0] ? ws_path_format("use %.1000s", ws_join_names(names, "or").text)
                    : (ws_path){"there are none"};
}
