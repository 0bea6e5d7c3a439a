/* Binary files that Wavesmith reads back: saved states, checkpoints, cache entries, and the inputs of an
 * emitted program. */
#include "dsl/api/handle.h"
#include "runtime/device/jit/cache.h"
#include "runtime/inversion/optimiser/optimiser.h"
#include "runtime/workbench/emit/standalone/standalone.h"
#include "tests/fuzz/harness.h"

#include <stdlib.h>

typedef struct {
    const uint8_t *bytes;
    size_t count;
} input;

static bool give_state(void *context, int shot, void **bytes, size_t *count, ws_error *error) {
    const input *given = context;
    (void)shot, (void)error;
    *count = given->count;
    if (!(*bytes = malloc(*count + !*count))) abort();
    memcpy(*bytes, given->bytes, *count);
    return true;
}

static void continue_from(input given) {
    static wavesmith *w;
    static ws_plan *plan;
    ws_error error;
    if (!w) {
        w = wavesmith_create();
        REQUIRE(w && !wavesmith_load_file(w, fuzz_fixture("line.lua").text));
        plan =
            ws_plan_create(ws_problem_of(w), &(ws_settings){.backend = WS_REFERENCE, .threads = 1}, &error);
        REQUIRE(plan);
    }
    fuzz_accepted(ws_forward(plan,
                             &(ws_sink){.loads_states = true, .load_state = give_state, .context = &given},
                             NULL, &error),
                  &error);
}

/* The identity and the size of the state are taken from the input, so that a sound checkpoint gets as far as
 * its checksum. */
static void resume_inversion(input given) {
    enum { ITERATIONS_AT = 28, IDENTITY_AT = 32, MISFIT_AT = 64, HEADER = 72 };
    ws_error error;
    size_t rest = given.count;
    ws_history history = {.folder = "."};
    if (given.count >= HEADER) {
        memcpy(&history.identity, given.bytes + IDENTITY_AT, sizeof history.identity);
        memcpy(&history.initial_misfit, given.bytes + MISFIT_AT, sizeof history.initial_misfit);
        rest = (given.count - HEADER - given.bytes[ITERATIONS_AT] * sizeof(ws_iteration)) % 65536;
    }
    ws_state_block blocks[] = {{malloc(rest + 1), rest, 0}, {0}};
    history.state = blocks;
    REQUIRE(ws_make_folder("iterations", &error));
    fuzz_file("iterations/checkpoint.bin", given.bytes, given.count);
    fuzz_accepted(ws_resume_history(&history, &(ws_parameterisation){0}, true, &error), &error);
    ws_close_history(&history);
    free(blocks[0].bytes);
}

static void find_in_cache(input given) {
    ws_cache_key key = ws_make_cache_key("tuned", (const char *[]){"fuzz", NULL});
    ws_text content = {0};
    ws_path path;
    REQUIRE(ws_cache_put(&key, given.bytes, given.count) && ws_cache_find(&key, &path, &content));
    REQUIRE(content.length == given.count && memcmp(ws_text_string(&content), given.bytes, given.count) == 0);
    ws_text_free(&content);
    fuzz_file(path.text, given.bytes, given.count);
    if (ws_cache_find(&key, NULL, &content)) REQUIRE(content.length < given.count);
    ws_text_free(&content);
}

static void load_image(input given) {
    ws_serialised_header header = {0};
    ws_arena arena = {0};
    ws_error error;
    if (given.count >= sizeof header) memcpy(&header, given.bytes, sizeof header);
    fuzz_accepted(
        ws_load_serialised(fuzz_file("image", given.bytes, given.count), header.kernels, &arena, &error),
        &error);
    ws_arena_free(&arena);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count) {
    input given = {bytes, count};
    continue_from(given);
    resume_inversion(given);
    find_in_cache(given);
    load_image(given);
    return 0;
}
