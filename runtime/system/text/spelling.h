/* Finds the name that a misspelt word was meant to be. */
#ifndef WS_SPELLING_H
#define WS_SPELLING_H

#include "runtime/system/disk.h"

/* Start with only `word` set, and offer each name. `nearest` stays NULL if none is near. */
typedef struct {
    const char *word, *nearest;
    int distance;
} ws_spelling;

void ws_spelling_offer(ws_spelling *spelling, const char *name);

/* "; did you mean 'NAME'?", or "" if no name was near. */
ws_path ws_spelling_suggestion(const ws_spelling *spelling);

/* "a, b and c", or "none". The list ends with NULL. */
ws_path ws_join_names(const char *const *names, const char *last_word);
/* "did you mean 'NAME'?", or else "use a, b or c". */
ws_path ws_suggest(const char *word, const char *const *names);

#endif
