/* Tuning results in the cache. An entry has a line that names its format, a line with the schedule and, from
 * format 2 on, a description. */
#include "codegen/emit/emit.h"
#include "runtime/device/jit/compilers.h"
#include "runtime/plan/internal.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A tuning holds for one program, which includes its shape, on one machine and compiler. */
static bool tuning_key(const ws_plan *plan, ws_cache_key *key) {
    ws_text source = {0};
    ws_error ignored;
    ws_compiler compiler = {.identity = "TinyCC"};
    char machine[256];
    if (plan->target.backend == WS_CPU) ws_find_compiler(&compiler);
    snprintf(machine, sizeof machine, "%s %d %d, %d shots", plan->report.device,
             plan->target.backend == WS_CUDA ? plan->target.gpu.multiprocessors : plan->report.threads,
             plan->target.gpu.compiler_version, plan->compilation->problem->shot_count);
    bool ok = ws_emit_c(plan->compilation->program, &plan->compilation->layout, &(ws_schedule){.vector = 32},
                        &source, &ignored);
    if (ok)
        *key = ws_make_cache_key("tuned", (const char *[]){source.data, machine, compiler.identity, NULL});
    ws_text_free(&source);
    return ok;
}

#define FORMAT "wavesmith tuning "

bool ws_remember_schedule(const ws_plan *plan, const ws_schedule *schedule, const char *description,
                          ws_path *path) {
    char text[160];
    ws_cache_key key;
    ws_auto_text entry = {0};
    ws_format_schedule(schedule, text, sizeof text);
    ws_text_format(&entry, FORMAT "2\n%s\n%s", text, description);
    return !entry.failed && tuning_key(plan, &key) && ws_cache_put(&key, entry.data, entry.length) &&
           ws_cache_find(&key, path, NULL);
}

bool ws_read_tuning(const ws_cache_key *key, ws_path *schedule, ws_text *description) {
    ws_auto_text entry = {0};
    if (!ws_cache_find(key, NULL, &entry)) return false;
    const char *text = ws_text_string(&entry);
    if (strncmp(text, FORMAT "1\n", sizeof FORMAT + 1) != 0 &&
        strncmp(text, FORMAT "2\n", sizeof FORMAT + 1) != 0)
        return false;
    text += sizeof FORMAT + 1;
    size_t length = strcspn(text, "\n");
    *schedule = ws_path_format("%.*s", (int)length, text);
    if (description) ws_text_add(description, text + length);
    return true;
}

/* The key takes as long as emitting the kernels. */
static bool has_tunings(void) {
    ws_cache_key *keys = NULL;
    int count = ws_cache_list("tuned", &keys, &(ws_path){0});
    free(keys);
    return count > 0;
}

bool ws_recall_schedule(const ws_plan *plan, ws_schedule *schedule) {
    ws_cache_key key;
    ws_path text;
    bool found = has_tunings() && tuning_key(plan, &key) && ws_read_tuning(&key, &text, NULL) &&
                 ws_read_schedule(plan, text.text, schedule, &(ws_error){0});
    if (!found) *schedule = (ws_schedule){0};
    return found;
}
