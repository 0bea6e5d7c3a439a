/* Scripts: their decoding, the search for the line of each key, every check of the language, and then the
 * compiler and a short run on whatever passes. */
#include "dsl/api/handle.h"
#include "runtime/system/text/words.h"
#include "tests/fuzz/harness.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/time.h>

/* A script reaches no program and no file, but through the product's own readers. */
static const char confinement[] = "os, io, debug, package, require, dofile, loadfile, load, print = nil";

static wavesmith *_Atomic running;

static void stop(int number) {
    (void)number;
    if (running) wavesmith_stop(running);
}

static bool is_small(const ws_problem *problem) {
    double cells = 1;
    for (int axis = 0; axis < WS_AXES; axis++)
        cells *= (double)problem->scheme.grid.size[axis] + problem->scheme.sides[axis][WS_LOW].cells +
                 problem->scheme.sides[axis][WS_HIGH].cells;
    return cells < 3000 && problem->shot_count < 5;
}

static bool is_in_word(uint8_t c) {
    return ws_is_letter((char)c) || ws_is_digit((char)c) || c == '.' || c == '_';
}

/* The word around a random place; empty if there is none. */
static ws_str pick_word(const uint8_t *bytes, size_t count, unsigned *seed) {
    size_t start = (size_t)rand_r(seed) % count, end = start;
    while (end < count && is_in_word(bytes[end])) end++;
    while (start < end && start > 0 && is_in_word(bytes[start - 1])) start--;
    return (ws_str){(const char *)bytes + start, end - start};
}

/* Changed bytes seldom leave valid Lua, so most changes put an extreme number for a number, or a word for
 * one. */
size_t LLVMFuzzerMutate(uint8_t *bytes, size_t count, size_t room);
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t count, size_t room, unsigned seed) {
    static const char *const numbers[] = {"0",        "1",     "2",    "3",     "16",     "32",        "0.5",
                                          "1e-9",     "1e9",   "1e18", "1e-40", "1e-320", "1e300",     "(-1)",
                                          "(-1e300)", "(1/0)", "nil",  "{}",    "false",  "2000000000"};
    int kind = rand_r(&seed) % 8;
    for (int tries = 0; kind > 0 && count > 0 && tries < 100; tries++) {
        ws_str old = pick_word(bytes, count, &seed), other = pick_word(bytes, count, &seed);
        if (!old.length || !other.length || ws_is_digit(*old.start) != (kind > 2)) continue;
        if (kind > 2) other = ws_str_of(numbers[(size_t)rand_r(&seed) % (sizeof numbers / sizeof *numbers)]);
        char word[32];
        if (other.length > sizeof word || count - old.length + other.length > room) continue;
        size_t at = (size_t)(old.start - (const char *)bytes);
        memcpy(word, other.start, other.length);
        memmove(bytes + at + other.length, bytes + at + old.length, count - at - old.length);
        memcpy(bytes + at, word, other.length);
        return count - old.length + other.length;
    }
    return LLVMFuzzerMutate(bytes, count, room);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count) {
    char *text = fuzz_text(bytes, count);
    wavesmith *w = wavesmith_create();
    REQUIRE(w && !wavesmith_load_text(w, "confinement", confinement));
    REQUIRE(!wavesmith_set(w, "backend", "reference") && !wavesmith_set(w, "threads", "1") &&
            !wavesmith_set(w, "script_runs", "false"));
    running = w;
    sigaction(SIGVTALRM, &(struct sigaction){.sa_handler = stop, .sa_flags = SA_RESTART}, NULL);
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_usec = 300000}, NULL);
    const ws_problem *problem = wavesmith_load_text(w, "case.lua", text) ? NULL : ws_problem_of(w);
    if (problem && is_small(problem) && !wavesmith_plan(w) && wavesmith_get_report(w)->steps < 50)
        wavesmith_run(w);
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){0}, NULL);
    running = NULL;
    REQUIRE(strstr(wavesmith_message(w), "internal error") != wavesmith_message(w));
    wavesmith_destroy(w);
    free(text);
    return 0;
}
