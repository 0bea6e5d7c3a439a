/* What convert and plot share: the flags that say how to read an array, and which part of it. */
#ifndef WS_ARRAY_FLAGS_H
#define WS_ARRAY_FLAGS_H

#include "dsl/cli/cli.h"
#include "runtime/io/dataset.h"

/* clang-format off */
#define CLI_ARRAY_FLAGS \
    {"from", "FORMAT", "read as npy, raw, text, segy, su or rsf, whatever the extension", NULL, NULL}, \
    {"shape", "N,N,...", "the sizes of a raw file, slowest axis first", NULL, NULL}, \
    {"type", "NAME", "of a raw file: float32 (default), float64, int16, uint8, ibm...", NULL, NULL}, \
    {"byte-order", "NAME", "of a raw, SEG-Y or SU file: little or big", NULL, NULL}, \
    {"transpose", NULL, "reverse the axes", NULL, NULL}, \
    {"scale", "FACTOR", "multiply the values, as by 1000 for km/s", NULL, NULL}, \
    {"spacing", "METRES,...", "of the axes; one value serves all", NULL, NULL}, \
    {"origin", "METRES,...", "where the axes start", NULL, NULL}, \
    {"interval", "SECONDS", "the last axis is time, sampled at this interval", NULL, NULL}, \
    {"ignore-delays", NULL, "take every trace to start at time 0, whatever its header says", NULL, NULL}, \
    {"shot", "N", "take one shot, counted from 0", NULL, NULL}, \
    {"snapshot", "N", "take one snapshot of that shot, counted from 0", NULL, NULL}, \
    CLI_OVERWRITE_FLAG
/* clang-format on */

/* Reads from `least` to `most` numbers separated by commas. Gives their count: 0 if the flag is absent, and
 * -1 on a fault. */
int cli_numbers(const cli_call *call, const char *flag, int least, int most, double *values, ws_error *error);

/* Reads the file that the first word names. With `one_picture`, a shot and a snapshot are picked even if no
 * flag asks for them. `part` gets what was picked, such as ", shot 3". Free the dataset either way. */
bool cli_read_dataset(const cli_call *call, bool one_picture, ws_dataset *dataset, ws_path *part,
                      ws_error *error);

/* Refuses a path that may not be replaced. Makes sure that no half of the file stays behind after Ctrl-C,
 * SIGTERM or the limit on file size. */
bool cli_claim_file(const cli_call *call, const char *path, ws_error *error);
/* Prints the message if `ok` is false, and gives the exit status. */
int cli_conclude(bool ok, const ws_error *error);

#endif
