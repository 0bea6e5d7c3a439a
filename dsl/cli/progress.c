#include "dsl/cli/cli.h"
#include "runtime/system/clock.h"

#include <math.h>
#include <stdio.h>
#include <unistd.h>

enum { BAR_WIDTH = 30 };
static const double seconds_between_updates = 0.1;

void cli_progress_erase(cli_progress *progress) {
    if (progress->shown != 0) fputs("\r\033[K", stderr);
    progress->shown = 0;
}

void cli_progress_show(cli_progress *progress, double done, double total) {
    double now = ws_now();
    if (progress->started == 0 || done < progress->last_done) {
        progress->started = now;
        progress->first_done = done;
    }
    progress->last_done = done;
    if (done >= total) {
        cli_progress_erase(progress);
        progress->started = 0;
        return;
    }
    if (now - fmax(progress->shown, progress->started) < seconds_between_updates) return;
    double rate = (done - progress->first_done) / (now - progress->started);
    if (rate <= 0 || !isatty(STDERR_FILENO)) return;

    char bar[BAR_WIDTH + 1] = "";
    for (int k = 0; k < BAR_WIDTH; k++) bar[k] = k + 1 <= BAR_WIDTH * done / total ? '#' : '.';
    long left = lround(fmin((total - done) / rate, 1e9));
    fprintf(stderr, "\r[%s] %3.0f%%  %.3g GPts/s  %ld:%02ld:%02ld left\033[K", bar, floor(100 * done / total),
            1e-9 * rate, left / 3600, left / 60 % 60, left % 60);
    progress->shown = now;
}
