#include "dsl/cli/array_flags.h"

#include <stdio.h>
#include <string.h>

/* Refuses the flags for axes that the output has no place for. */
static bool check_flags(cli_call *call, const ws_dataset *dataset, ws_format format) {
    static const char *const flags[] = {"spacing", "origin", "interval"};
    bool seismic = format == WS_SEGY || format == WS_SU;
    bool has_axes = seismic || format == WS_RSF || format == WS_VTI || format == WS_VTK;
    bool own_positions =
        seismic && dataset->traces.rows && strcmp(dataset->axes[dataset->values.rank - 1].unit, "s") == 0;
    for (int k = 0; k < 3; k++)
        if (cli_value(call, flags[k]) && (!has_axes || (k == 0 && own_positions)))
            return ws_input_error(
                &call->error, WS_IN_FILE(call->words[1]), "--%s would be lost, since %s; leave it out",
                flags[k], has_axes ? "the traces keep their own positions" : "this format holds only values");
    return true;
}

static bool write_output(cli_call *call, ws_dataset *dataset) {
    const char *path = call->words[1], *word = cli_value(call, "to"), *type = cli_value(call, "to-type");
    ws_format format;
    if (!ws_format_choose(path, word, &format, &call->error) || !check_flags(call, dataset, format))
        return false;
    ws_file_axis *last = &dataset->axes[dataset->values.rank ? dataset->values.rank - 1 : 0];
    bool guessed = (format == WS_SEGY || format == WS_SU) && last->spacing == 0;
    if (guessed) *last = (ws_file_axis){1e-3, strcmp(last->unit, "s") == 0 ? last->origin : 0, "time", "s"};
    if (!ws_dataset_write(dataset, path, word, type, &call->error)) return false;
    ws_register_file(path);
    if (guessed)
        fprintf(stderr, "warning: %s states no sample interval, so %s says 1 ms; --interval sets it\n",
                dataset->path, path);
    return true;
}

static bool convert(cli_call *call) {
    ws_dataset dataset = {0};
    ws_path part;
    bool ok = cli_claim_file(call, call->words[1]) && cli_read_dataset(call, false, &dataset, &part) &&
              write_output(call, &dataset);
    ws_dataset_free(&dataset);
    return ok;
}

const cli_command cli_convert = {
    .name = "convert",
    .usage = "IN OUT [FLAGS]",
    .summary = "Convert an array between file formats",
    .details =
        "Formats go by extension: .npy; .sgy or .segy; .su; .rsf; .txt, .csv or .tsv; for output also .vti\n"
        "and .vtk. Raw float32 is .bin or .raw, any other output, and any other input with --shape or "
        "--type.\n"
        "SEG-Y and SU become (traces, samples). Arrays in a run's folder keep their axes and their survey.",
    .least_words = 2,
    .most_words = 2,
    .flags = {CLI_ARRAY_FLAGS,
              {"to", "FORMAT", "write as this format, whatever the extension", CLI_PLAIN},
              {"to-type", "NAME", "of a raw output: float32 (default) or float64", CLI_PLAIN}},
    .run = convert,
};
