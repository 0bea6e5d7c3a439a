#include "dsl/cli/array_flags.h"

#include "runtime/plot/plot.h"

#include <signal.h>
#include <string.h>
#include <unistd.h>

static bool pick(cli_call *call, bool one_picture, ws_dataset *dataset, ws_path *part) {
    const ws_array *values = &dataset->values;
    bool has_shots = strcmp(dataset->axes[0].label, "shot") == 0 || values->rank > 3;
    bool wants_snapshot = cli_value(call, "snapshot");
    size_t shot = (size_t)cli_number(call, "shot", 0), shots = ws_dataset_shot_count(dataset);
    *part = (ws_path){""};
    if (cli_value(call, "shot") || (has_shots && wants_snapshot) ||
        (one_picture && (has_shots || (values->rank == 2 && shots > 1 && cli_value(call, "dispersion"))))) {
        if (!ws_dataset_pick_shot(dataset, shot, &call->error)) return false;
        if (shots > 1) *part = ws_path_format(", shot %zu", shot);
    }
    ws_file_axis time = dataset->axes[0];
    bool has_times = strcmp(time.label, "time") == 0 && values->rank > 2;
    if (!wants_snapshot && !(one_picture && (has_times || values->rank > 3))) return true;
    if (strcmp(time.label, "receiver") == 0 || strcmp(time.label, "trace") == 0)
        return ws_input_error(&call->error, WS_IN_FILE(dataset->path),
                              "it holds traces, and no snapshots; leave --snapshot out");
    size_t snapshot = (size_t)cli_number(call, "snapshot", ws_max((int)values->shape[0] - 1, 0));
    if (!ws_dataset_pick(dataset, snapshot, "snapshot", &call->error)) return false;
    if (time.spacing != 0)
        *part = ws_path_format("%s, t = %s s", part->text,
                               ws_caption_number(time.origin + (double)snapshot * time.spacing).text);
    return true;
}

/* Spacings and origins are for the last axes, time apart if an interval is given. */
static bool set_axes(cli_call *call, ws_dataset *dataset) {
    const cli_argument *spacing = cli_argument_of(call, "spacing"), *origin = cli_argument_of(call, "origin");
    int spacings = spacing->count, origins = origin->count, rank = dataset->values.rank;
    bool timed = cli_value(call, "interval");
    double interval = cli_number(call, "interval", 0);
    if (timed && (interval <= 0 || rank == 0)) return cli_refuse(call, "--interval must be positive");
    ws_file_axis *last = &dataset->axes[rank ? rank - 1 : 0];
    bool has_delay = strcmp(last->unit, "s") == 0;
    if (cli_value(call, "ignore-delays") && !has_delay)
        return ws_input_error(&call->error, WS_IN_FILE(dataset->path),
                              "--ignore-delays is for traces with a time axis");
    if (cli_value(call, "ignore-delays")) last->origin = 0;
    if (timed) *last = (ws_file_axis){interval, has_delay ? last->origin : 0, "time", "s"};
    bool keeps_time = timed || (last->spacing != 0 && has_delay && spacings < rank && origins < rank);
    int spatial = rank - keeps_time;
    if (spacings > ws_min(spatial, WS_AXES) || origins > ws_min(spatial, WS_AXES))
        return ws_input_error(&call->error, WS_IN_FILE(dataset->path),
                              "the array is %s, so --spacing and --origin take at most %d values",
                              ws_shape_name(rank, dataset->values.shape).text, ws_min(spatial, WS_AXES));
    for (int back = 1; back <= spatial && back <= WS_AXES; back++) {
        ws_file_axis *axis = &dataset->axes[spatial - back];
        if (origins == 1 || back <= origins)
            axis->origin = origin->numbers[origins == 1 ? 0 : origins - back];
        if (spacings != 1 && back > spacings) continue;
        const char *letters = spatial == 1 ? "x" : spatial > 2 ? "zyx" : keeps_time ? "yx" : "zx";
        *axis = (ws_file_axis){
            spacing->numbers[spacings == 1 ? 0 : spacings - back], axis->origin, {letters[back - 1]}, "m"};
        if (axis->spacing <= 0) return cli_refuse(call, "--spacing must be positive");
    }
    bool any_spacing = false;
    for (int k = 0; k < spatial; k++) any_spacing |= dataset->axes[k].spacing != 0;
    return !origins || any_spacing ||
           ws_input_error(&call->error, WS_IN_FILE(dataset->path),
                          "--origin needs --spacing, since the file states none");
}

bool cli_read_dataset(cli_call *call, bool one_picture, ws_dataset *dataset, ws_path *part) {
    const cli_argument *shape = cli_argument_of(call, "shape");
    ws_read_options options = {.format = cli_value(call, "from"),
                               .type = cli_value(call, "type"),
                               .byte_order = cli_value(call, "byte-order"),
                               .transpose = cli_value(call, "transpose"),
                               .scale = cli_number(call, "scale", 1),
                               .rank = shape->count};
    for (int k = 0; k < shape->count; k++) options.shape[k] = (size_t)shape->numbers[k];
    *dataset = (ws_dataset){0};
    if (options.scale == 0) return cli_refuse(call, "--scale cannot be 0");
    return ws_dataset_read(call->words[0], &options, dataset, &call->error) &&
           pick(call, one_picture, dataset, part) && set_axes(call, dataset);
}

/* Global, for the signal handler. */
static ws_path half_written;

static void clean_up_and_stop(int number) {
    unlink(half_written.text);
    raise(number);
}

bool cli_claim_file(cli_call *call, const char *path) {
    half_written = ws_writer_temporary(path, 0);
    struct sigaction action = {.sa_handler = clean_up_and_stop, .sa_flags = (int)SA_RESETHAND};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    signal(SIGXFSZ, SIG_IGN); /* the write then fails, as on a full disk */
    ws_write_policy policy = {.overwrite = cli_value(call, "overwrite")};
    ws_add_data_input(&policy, call->words[0]);
    if (ws_path_exists(ws_path_beside(call->words[0], "run.json").text))
        ws_add_run_inputs(&policy, call->words[0]);
    bool ok = ws_claim_file(&policy, path, &call->error);
    ws_free_inputs(&policy);
    return ok;
}
