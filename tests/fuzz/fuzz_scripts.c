/* Scripts: their decoding, the search for the line of each key, every check of the language, and then the
 * compiler and a short run on whatever passes. */
#include "dsl/api/problem.h"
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
    REQUIRE(!strstr(wavesmith_message(w), "internal error"));
    wavesmith_destroy(w);
    free(text);
    return 0;
}
