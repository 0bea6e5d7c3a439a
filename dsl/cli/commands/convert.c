#include "dsl/cli/array_flags.h"

#include <stdio.h>

static bool write_output(const cli_call *call, ws_dataset *dataset, ws_error *error) {
    const char *path = call->words[1], *word = cli_value(call, "to"), *type = cli_value(call, "to-type");
    ws_format format;
    if (!ws_format_choose(path, word, &format, error)) return false;
    ws_file_axis *last = &dataset->axes[dataset->values.rank ? dataset->values.rank - 1 : 0];
    bool guessed = (format == WS_SEGY || format == WS_SU) && last->spacing == 0;
    if (guessed) *last = (ws_file_axis){1e-3, 0, "time", "s"};
    if (!ws_dataset_write(dataset, path, word, type, error)) return false;
    if (guessed)
        fprintf(stderr, "warning: %s states no sample interval, so %s says 1 ms; --interval sets it\n",
                dataset->path, path);
    return true;
}

static int convert(const cli_call *call) {
    ws_error error;
    ws_dataset dataset;
    ws_path part;
    cli_guard_writing(call->words[1]);
    bool ok = cli_read_dataset(call, false, &dataset, &part, &error) && write_output(call, &dataset, &error);
    ws_dataset_free(&dataset);
    return cli_conclude(ok, &error);
}

const cli_command cli_convert = {
    .name = "convert",
    .usage = "IN OUT [FLAGS]",
    .summary = "Convert an array between file formats",
    .details =
        "Formats go by extension: .npy; .sgy or .segy; .su; .rsf; .txt, .csv or .tsv; for output also .vti\n"
        "and .vtk. Anything else is raw float32. SEG-Y and SU become (traces, samples). Arrays in a run's\n"
        "folder keep their axes and their survey.",
    .least_words = 2,
    .most_words = 2,
    .flags = {CLI_ARRAY_FLAGS,
              {"to", "FORMAT", "write as this format, whatever the extension", NULL, NULL},
              {"to-type", "NAME", "of a raw output: float32 (default) or float64", NULL, NULL}},
    .run = convert,
};
