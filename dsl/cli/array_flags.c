#include "dsl/cli/array_flags.h"

#include "runtime/plot/plot.h"
#include "runtime/system/text/words.h"

#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

int cli_numbers(const cli_call *call, const char *flag, int least, int most, double *values,
                ws_error *error) {
    const char *text = cli_value(call, flag);
    int count = 0;
    for (const char *c = text; c; count++) {
        ws_str word = {c, strcspn(c, ",x:")};
        c = c[word.length] ? c + word.length + 1 : NULL;
        if (count < most && ws_parse_number(ws_str_trim(word), '.', &values[count]) &&
            isfinite(values[count]) && (c || count + 1 >= least))
            continue;
        ws_error_set(error, WS_BAD_INPUT, WS_NOWHERE, "--%s takes %s, not '%s'", flag,
                     most == 1   ? "a number"
                     : most == 2 ? "two numbers separated by a comma"
                                 : "numbers separated by commas",
                     text);
        return -1;
    }
    return count;
}

static bool is_whole(double value, double least) {
    return value >= least && value < 1e15 && value == floor(value);
}

static bool read_options(const cli_call *call, ws_read_options *options, ws_error *error) {
    *options = (ws_read_options){.format = cli_value(call, "from"),
                                 .type = cli_value(call, "type"),
                                 .byte_order = cli_value(call, "byte-order"),
                                 .transpose = cli_value(call, "transpose"),
                                 .scale = 1};
    double shape[WS_MAX_RANK];
    options->rank = cli_numbers(call, "shape", 1, WS_MAX_RANK, shape, error);
    for (int k = 0; k < options->rank; k++) {
        if (!is_whole(shape[k], 1))
            return ws_input_error(error, WS_NOWHERE, "--shape takes whole numbers from 1");
        options->shape[k] = (size_t)shape[k];
    }
    return options->rank >= 0 && cli_numbers(call, "scale", 1, 1, &options->scale, error) >= 0 &&
           (options->scale != 0 || ws_input_error(error, WS_NOWHERE, "--scale cannot be 0"));
}

/* Leaves `entry` alone if the flag is absent. */
static bool read_index(const cli_call *call, const char *flag, size_t *entry, ws_error *error) {
    double value;
    int count = cli_numbers(call, flag, 1, 1, &value, error);
    if (count <= 0) return count == 0;
    if (!is_whole(value, 0))
        return ws_input_error(error, WS_NOWHERE, "--%s takes a whole number from 0", flag);
    *entry = (size_t)value;
    return true;
}

static bool pick(const cli_call *call, bool one_picture, ws_dataset *dataset, ws_path *part,
                 ws_error *error) {
    const ws_array *values = &dataset->values;
    bool has_shots = strcmp(dataset->axes[0].label, "shot") == 0 || values->rank > 3;
    bool wants_snapshot = cli_value(call, "snapshot");
    size_t shot = 0, shots = ws_dataset_shot_count(dataset);
    *part = (ws_path){""};
    if (cli_value(call, "shot") || (has_shots && wants_snapshot) ||
        (one_picture && (has_shots || (values->rank == 2 && shots > 1 && cli_value(call, "dispersion"))))) {
        if (!read_index(call, "shot", &shot, error) || !ws_dataset_pick_shot(dataset, shot, error))
            return false;
        if (shots > 1) *part = ws_path_format(", shot %zu", shot);
    }
    ws_file_axis time = dataset->axes[0];
    bool has_times = strcmp(time.label, "time") == 0 && values->rank > 2;
    if (!wants_snapshot && !(one_picture && (has_times || values->rank > 3))) return true;
    if (strcmp(time.label, "receiver") == 0 || strcmp(time.label, "trace") == 0)
        return ws_input_error(error, WS_IN_FILE(dataset->path),
                              "it holds traces, and no snapshots; leave --snapshot out");
    size_t snapshot = values->shape[0] - 1;
    if (!read_index(call, "snapshot", &snapshot, error) ||
        !ws_dataset_pick(dataset, snapshot, "snapshot", error))
        return false;
    if (time.spacing != 0)
        *part = ws_path_format("%s, t = %s s", part->text,
                               ws_caption_number(time.origin + (double)snapshot * time.spacing).text);
    return true;
}

/* Spacings and origins are for the last axes, time apart if an interval is given. */
static bool set_axes(const cli_call *call, ws_dataset *dataset, ws_error *error) {
    double interval = 0, spacing[WS_MAX_RANK], origin[WS_MAX_RANK];
    int timed = cli_numbers(call, "interval", 1, 1, &interval, error), rank = dataset->values.rank;
    int spacings = timed < 0 ? -1 : cli_numbers(call, "spacing", 1, WS_MAX_RANK, spacing, error);
    int origins = spacings < 0 ? -1 : cli_numbers(call, "origin", 1, WS_MAX_RANK, origin, error);
    if (origins < 0) return false;
    if (timed && (interval <= 0 || rank == 0))
        return ws_input_error(error, WS_NOWHERE, "--interval must be positive");
    ws_file_axis *last = &dataset->axes[rank ? rank - 1 : 0];
    bool has_delay = strcmp(last->unit, "s") == 0;
    if (cli_value(call, "ignore-delays") && !has_delay)
        return ws_input_error(error, WS_IN_FILE(dataset->path),
                              "--ignore-delays is for traces with a time axis");
    if (cli_value(call, "ignore-delays")) last->origin = 0;
    if (timed) *last = (ws_file_axis){interval, has_delay ? last->origin : 0, "time", "s"};
    bool keeps_time = timed || (last->spacing != 0 && has_delay && spacings < rank && origins < rank);
    int spatial = rank - keeps_time;
    if (spacings > ws_min(spatial, WS_AXES) || origins > ws_min(spatial, WS_AXES))
        return ws_input_error(error, WS_IN_FILE(dataset->path),
                              "the array is %s, so --spacing and --origin take at most %d values",
                              ws_shape_name(rank, dataset->values.shape).text, ws_min(spatial, WS_AXES));
    for (int back = 1; back <= spatial && back <= WS_AXES; back++) {
        ws_file_axis *axis = &dataset->axes[spatial - back];
        if (origins == 1 || back <= origins) axis->origin = origin[origins == 1 ? 0 : origins - back];
        if (spacings != 1 && back > spacings) continue;
        const char *letters = spatial == 1 ? "x" : spatial > 2 ? "zyx" : keeps_time ? "yx" : "zx";
        *axis = (ws_file_axis){
            spacing[spacings == 1 ? 0 : spacings - back], axis->origin, {letters[back - 1]}, "m"};
        if (axis->spacing <= 0) return ws_input_error(error, WS_NOWHERE, "--spacing must be positive");
    }
    bool any_spacing = false;
    for (int k = 0; k < spatial; k++) any_spacing |= dataset->axes[k].spacing != 0;
    return !origins || any_spacing ||
           ws_input_error(error, WS_IN_FILE(dataset->path),
                          "--origin needs --spacing, since the file states none");
}

bool cli_read_dataset(const cli_call *call, bool one_picture, ws_dataset *dataset, ws_path *part,
                      ws_error *error) {
    ws_read_options options;
    *dataset = (ws_dataset){0};
    return read_options(call, &options, error) && ws_dataset_read(call->words[0], &options, dataset, error) &&
           pick(call, one_picture, dataset, part, error) && set_axes(call, dataset, error);
}

/* Global, for the signal handler. */
static ws_path half_written;

static void clean_up_and_stop(int number) {
    unlink(half_written.text);
    raise(number);
}

bool cli_claim_file(const cli_call *call, const char *path, ws_error *error) {
    half_written = ws_writer_temporary(path, 0);
    struct sigaction action = {.sa_handler = clean_up_and_stop, .sa_flags = (int)SA_RESETHAND};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    signal(SIGXFSZ, SIG_IGN); /* the write then fails, as on a full disk */
    ws_write_policy policy = {.overwrite = cli_value(call, "overwrite")};
    ws_add_data_input(&policy, call->words[0]);
    if (ws_path_exists(ws_path_beside(call->words[0], "run.json").text))
        ws_add_run_inputs(&policy, call->words[0]);
    bool ok = ws_claim_file(&policy, path, error);
    ws_free_inputs(&policy);
    return ok;
}

int cli_conclude(bool ok, const ws_error *error) {
    if (!ok) fprintf(stderr, "%s\n", error->message);
    return ok ? WAVESMITH_OK : (int)error->status;
}
