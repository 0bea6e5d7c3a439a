/* Notes, warnings and the progress bar, all on standard error. */
#include "dsl/cli/cli.h"
#include "runtime/system/clock.h"

#include <math.h>
#include <stdio.h>
#include <unistd.h>

enum { BAR_WIDTH = 30 };
static const double seconds_between_updates = 0.1;

static double started, shown; /* seconds; `shown` is 0 while no bar is on the screen */
static double first_done, last_done;

void cli_erase_progress(void) {
    if (shown != 0) fputs("\r\033[K", stderr);
    shown = 0;
}

static bool on_progress(void *context, double done, double total) {
    (void)context;
    double now = ws_now();
    if (started == 0 || done < last_done) {
        started = now;
        first_done = done;
    }
    last_done = done;
    if (done >= total) {
        cli_erase_progress();
        started = 0;
    }
    if (started == 0 || now - fmax(shown, started) < seconds_between_updates) return true;
    double rate = (done - first_done) / (now - started);
    if (rate <= 0 || !isatty(STDERR_FILENO)) return true;

    char bar[BAR_WIDTH + 1] = "";
    for (int k = 0; k < BAR_WIDTH; k++) bar[k] = k + 1 <= BAR_WIDTH * done / total ? '#' : '.';
    long left = lround(fmin((total - done) / rate, 1e9));
    fprintf(stderr, "\r[%s] %3.0f%%  %.3g GPts/s  %ld:%02ld:%02ld left\033[K", bar, floor(100 * done / total),
            1e-9 * rate, left / 3600, left / 60 % 60, left % 60);
    shown = now;
    return true;
}

static void on_note(void *context, const char *message) {
    (void)context;
    cli_erase_progress();
    fprintf(stderr, "%s\n", message);
}

static void on_warning(void *context, const char *message) {
    (void)context;
    cli_erase_progress();
    fprintf(stderr, "warning: %s\n", message);
}

wavesmith_callbacks cli_callbacks(bool quiet) {
    return (wavesmith_callbacks){quiet ? NULL : on_note, on_warning, quiet ? NULL : on_progress, NULL};
}
