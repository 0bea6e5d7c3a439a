/* What convert and plot share: the flags that say how to read an array, and which part of it. */
#ifndef WS_ARRAY_FLAGS_H
#define WS_ARRAY_FLAGS_H

#include "dsl/cli/cli.h"
#include "runtime/io/io.h"

/* clang-format off */
#define CLI_ARRAY_FLAGS \
    {"from", "FORMAT", "read as npy, raw, text, segy, su, seg2 or rsf, whatever the extension", CLI_PLAIN}, \
    {"shape", "N,N,...", "the sizes of a raw file, slowest axis first", CLI_SIZES}, \
    {"type", "NAME", "of a raw file: float32 (default), float64, int16, uint8, ibm...", CLI_PLAIN}, \
    {"byte-order", "NAME", "of a raw, SEG-Y or SU file: little or big", CLI_PLAIN}, \
    {"transpose", NULL, "reverse the axes", CLI_PLAIN}, \
    {"scale", "FACTOR", "multiply the values, as by 1000 for km/s", CLI_NUMBER}, \
    {"spacing", "METRES,...", "of the axes; one value serves all", CLI_NUMBERS}, \
    {"origin", "METRES,...", "where the axes start", CLI_NUMBERS}, \
    {"interval", "SECONDS", "the last axis is time, sampled at this interval", CLI_NUMBER}, \
    {"ignore-delays", NULL, "take every trace to start at time 0, whatever its header says", CLI_PLAIN}, \
    {"shot", "N", "take one shot, counted from 0", CLI_INDEX}, \
    {"snapshot", "N", "take one snapshot of that shot, counted from 0", CLI_INDEX}, \
    CLI_OVERWRITE_FLAG
/* clang-format on */

/* Reads the file that the first word names. With `one_picture`, a shot and a snapshot are picked even if no
 * flag asks for them. `part` gets what was picked, such as ", shot 3". Free the dataset either way. */
bool cli_read_dataset(cli_call *call, bool one_picture, ws_dataset *dataset, ws_path *part);

/* Refuses a path that may not be replaced. Makes sure that no half of the file stays behind after Ctrl-C,
 * SIGTERM or the limit on file size. */
bool cli_claim_file(cli_call *call, const char *path);

#endif
