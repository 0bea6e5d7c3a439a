#include "codegen/emit/emit.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *const kinds[] = {"plain", "wavefront", "sweep", "stream"};

enum { PLAIN = 1 << WS_PLAIN, WAVEFRONT = 1 << WS_WAVEFRONT, SWEEP = 1 << WS_SWEEP, STREAM = 1 << WS_STREAM };

static const struct key {
    const char *name;
    size_t offset;
    int kinds, least, most;
} keys[] = {
    {"steps", offsetof(ws_schedule, steps), WAVEFRONT, 1, 256},
    {"steps", offsetof(ws_schedule, steps), STREAM, 1, 8},
    {"passes", offsetof(ws_schedule, passes), WAVEFRONT, 1, 64},
    {"back", offsetof(ws_schedule, back), STREAM, 1, 8},
    {"back", offsetof(ws_schedule, back), WAVEFRONT, 1, 256},
    {"lanes", offsetof(ws_schedule, lanes), SWEEP | STREAM, 1, 4},
    {"x", offsetof(ws_schedule, tile[0]), WAVEFRONT | SWEEP | STREAM, 1, 1 << 24},
    {"y", offsetof(ws_schedule, tile[1]), WAVEFRONT | SWEEP, 1, 1 << 24},
    {"z", offsetof(ws_schedule, tile[2]), WAVEFRONT | SWEEP, 1, 1 << 24},
    {"band", offsetof(ws_schedule, band), SWEEP, 1, 1 << 24},
    {"warps", offsetof(ws_schedule, warps), STREAM, 1, 16},
    {"resident", offsetof(ws_schedule, resident), SWEEP | STREAM, 1, 64},
    {"unroll", offsetof(ws_schedule, unroll), SWEEP | STREAM, 1, 16},
    {"unroll", offsetof(ws_schedule, unroll), PLAIN | WAVEFRONT, 1, 4},
    {"ahead", offsetof(ws_schedule, ahead), PLAIN | WAVEFRONT | SWEEP | STREAM, 0, 16},
    {"vector", offsetof(ws_schedule, vector), PLAIN | WAVEFRONT, 32, 64},
    {"early", offsetof(ws_schedule, early), SWEEP | STREAM, 0, 3},
    {"early", offsetof(ws_schedule, early), PLAIN | WAVEFRONT, 0, 1},
    {"batch", offsetof(ws_schedule, batch), PLAIN | WAVEFRONT | SWEEP | STREAM, 1, 4096},
};
enum { KEY_COUNT = sizeof keys / sizeof *keys };

void ws_format_schedule(const ws_schedule *schedule, char *text, size_t size) {
    snprintf(text, size, "%s", kinds[schedule->kind]);
    char separator = ':';
    for (const struct key *key = keys; key < keys + KEY_COUNT; key++) {
        if (!(key->kinds >> schedule->kind & 1)) continue;
        size_t used = strlen(text);
        snprintf(text + used, size - used, "%c%s=%d", separator, key->name,
                 *(const int *)((const char *)schedule + key->offset));
        separator = ',';
    }
}

static bool starts_with_word(const char *text, const char *word, const char *ends) {
    return strcspn(text, ends) == strlen(word) && strncmp(text, word, strlen(word)) == 0;
}

bool ws_parse_schedule_kind(const char *text, ws_schedule_kind *kind, ws_error *error) {
    for (*kind = WS_PLAIN; *kind <= WS_STREAM; (*kind)++)
        if (starts_with_word(text, kinds[*kind], ":, ")) return true;
    return ws_input_error(
        error, WS_NOWHERE,
        "no schedule is called \"%s\"; use plain or wavefront on the processor, and sweep or stream on a "
        "GPU, as in wavefront:steps=8,z=512",
        text);
}

bool ws_parse_schedule(const char *text, ws_schedule *schedule, ws_error *error) {
    if (!ws_parse_schedule_kind(text, &schedule->kind, error)) return false;
    for (const char *rest = text + strlen(kinds[schedule->kind]); *(rest += strspn(rest, ":, "));) {
        const struct key *key = keys;
        while (key < keys + KEY_COUNT &&
               !(key->kinds >> schedule->kind & 1 && starts_with_word(rest, key->name, "=")))
            key++;
        if (key == keys + KEY_COUNT || rest[strlen(key->name)] != '=') {
            char example[160];
            ws_format_schedule(schedule, example, sizeof example);
            return ws_input_error(error, WS_NOWHERE,
                                  "the schedule has no setting \"%s\"; it takes those in %s", rest, example);
        }
        char *end;
        const char *digits = rest + strlen(key->name) + 1;
        long value = strtol(digits, &end, 10);
        if (end == digits || !strchr(", ", *end) || value < key->least || value > key->most)
            return ws_input_error(error, WS_NOWHERE, "the schedule's %s must be a whole number from %d to %d",
                                  key->name, key->least, key->most);
        *(int *)((char *)schedule + key->offset) = (int)value;
        rest = end;
    }
    return true;
}
