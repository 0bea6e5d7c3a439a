/* Shares the sections of generated C among units that compile side by side. */
#include "codegen/support/abi.h"
#include "runtime/device/jit/compilers.h"

#include <string.h>

/* A shorter unit takes less time than the compiler's start. */
enum { LEAST_BYTES = 12000 };

static const char *end_of_section(const char *section) {
    const char *next = strstr(section + 1, WS_NEW_SECTION);
    return next ? next : section + strlen(section);
}

int ws_share_sections(const char *source, int cores, ws_text *units) {
    const char *first = end_of_section(source), *last = first;
    for (const char *next = first; *next; next = end_of_section(next)) last = next;
    size_t worth = strlen(first) / LEAST_BYTES;
    int count = ws_max(ws_min(cores, worth < WS_MOST_C_UNITS ? (int)worth : WS_MOST_C_UNITS), 1);
    for (int k = 0; k < count; k++) ws_text_append(&units[k], source, (size_t)(first - source));
    /* The last section is long, and has macros that no other may see. It ends the first unit. */
    size_t lengths[WS_MOST_C_UNITS] = {strlen(last)};
    for (const char *section = first, *end; section < last; section = end) {
        int shortest = 0;
        for (int k = 1; k < count; k++)
            if (lengths[k] < lengths[shortest]) shortest = k;
        end = end_of_section(section);
        lengths[shortest] += (size_t)(end - section);
        ws_text_append(&units[shortest], section, (size_t)(end - section));
    }
    ws_text_add(&units[0], last);
    return count;
}
