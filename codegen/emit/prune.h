/* Leaves out of generated source what nothing uses. */
#ifndef WS_PRUNE_H
#define WS_PRUNE_H

#include "codegen/support/text.h"

/* Adds `source` without its comments and the contents of its strings. */
void ws_strip_comments(ws_text *out, const char *source);
/* Whether such code has the name as a whole word. */
bool ws_mentions(const char *code, const char *name);

/* A line such as "#if CUDA", to the letter. A list ends with a NULL line. */
typedef struct {
    const char *line;
    bool holds;
} ws_known_condition;

/* Adds `helpers` without the branches that the conditions rule out, and without the macros, types and
 * functions that `code` needs neither directly nor through others. A comment goes with the definitions right
 * below it. */
void ws_write_used_helpers(ws_text *out, const char *helpers, const char *code,
                           const ws_known_condition *conditions);

#endif
