/* Finds the name that a misspelt word was meant to be. */
#ifndef WS_SPELLING_H
#define WS_SPELLING_H

/* Start with only `word` set, and offer each name. `nearest` stays NULL if none is near. */
typedef struct {
    const char *word, *nearest;
    int distance;
} ws_spelling;

void ws_spelling_offer(ws_spelling *spelling, const char *name);

typedef struct {
    char text[128];
} ws_suggestion;

/* "; did you mean 'NAME'?", or "" if no name was near. */
ws_suggestion ws_spelling_suggestion(const ws_spelling *spelling);

#endif
