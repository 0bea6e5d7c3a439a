#include "runtime/plot/plot.h"
#include "dsl/cli/array_flags.h"
#include "runtime/system/text/json.h"
#include "runtime/system/text/words.h"

#include <stdio.h>
#include <string.h>

/* `path` with an ending in place of its extension. */
static ws_path with_ending(const char *path, const char *ending) {
    size_t extension = strlen(ws_path_extension(path));
    return ws_path_format("%.*s%s", (int)(strlen(path) - extension - (extension > 0)), path, ending);
}

static const char *named_picture(cli_call *call) {
    return call->word_count > 1 ? call->words[1] : cli_value(call, "out");
}

static bool is_picture(const char *path) { return ws_picture_format_of(path) >= 0; }

/* The format is the flag's, or that of the picture's name. */
static bool read_picture_options(cli_call *call, ws_picture_options *options) {
    const char *name = named_picture(call), *word = cli_value(call, "picture-format"),
               *size = cli_value(call, "picture-size");
    int named = name ? ws_picture_format_of(name) : -1,
        format = word ? ws_picture_format_of(ws_path_format("picture.%s", word).text) : ws_max(named, 0);
    if (format < 0) return cli_refuse(call, "--picture-format must be png, svg or pdf, not '%s'", word);
    if (named >= 0 && named != format)
        return cli_refuse(call, "%s is not named as a picture of --picture-format %s", name, word);
    *options = (ws_picture_options){.format = (ws_picture_format)format};
    return !size || ws_parse_picture_size(size, &options->size, &call->error);
}

/* A name that ends as a picture's is the picture; one with no extension, or an existing folder, is a folder
 * for it. */
static bool choose_path(cli_call *call, const char *suffix, ws_path *path, ws_picture_options *options) {
    if (!read_picture_options(call, options)) return false;
    ws_path ending = ws_picture_name(*options, suffix);
    const char *given = named_picture(call);
    *path = with_ending(call->words[0], ending.text);
    /* Raw models often differ in their extension alone. */
    ws_format format;
    if (ws_format_choose(call->words[0], NULL, &format, &call->error) &&
        (format == WS_RAW || format == WS_UNKNOWN_FORMAT))
        *path = ws_path_format("%s%s", call->words[0], ending.text);
    if (given && is_picture(given)) *path = ws_path_format("%s", given);
    if (!given || is_picture(given)) return cli_claim_file(call, path->text);
    if (*ws_path_extension(given) && !ws_path_exists(ws_path_format("%s/.", given).text))
        return ws_input_error(&call->error, WS_IN_FILE(given),
                              "end a picture's name with .png, .svg or .pdf");
    *path = ws_path_format("%s/%s", given, ws_path_name(path->text));
    return cli_claim_file(call, path->text) && ws_make_folder(given, &call->error);
}

static bool plot_dispersion(cli_call *call, const ws_dataset *gather, const char *title) {
    ws_dispersion_options options = {0};
    memcpy(options.frequencies, cli_argument_of(call, "frequencies")->numbers, sizeof options.frequencies);
    memcpy(options.speeds, cli_argument_of(call, "speeds")->numbers, sizeof options.speeds);
    ws_dispersion result = {0};
    ws_path picture;
    ws_picture_options style = {0};
    bool ok = ws_dispersion_analyse(gather, &options, &result, &call->error) &&
              choose_path(call, "_dispersion", &picture, &style);
    ws_path curve = with_ending(ok ? picture.text : "", ".csv"),
            modes = with_ending(ok ? picture.text : "", "_modes.csv");
    ok = ok && cli_claim_file(call, curve.text) && cli_claim_file(call, modes.text) &&
         ws_dispersion_draw(&result, title, picture.text, style, &call->error);
    ok = ok && ws_dispersion_write(&result, curve.text, &call->error);
    if (ok) ws_register_file(curve.text);
    ok = ok && ws_dispersion_write_modes(&result, modes.text, &call->error);
    if (ok) ws_register_file(modes.text);
    if (ok && result.picks == 0)
        fputs("warning: no wave was coherent enough to pick; try --frequencies and --speeds, or a longer "
              "spread\n",
              stderr);
    if (ok) fprintf(stderr, "Wrote %s, %s and %s\n", picture.text, curve.text, modes.text);
    ws_dispersion_free(&result);
    return ok;
}

static bool plot_field(cli_call *call, const ws_dataset *dataset, const char *title, const char *quantity,
                       const double range[2], const char *path, ws_picture_options options) {
    ws_auto_figure figure = {ws_caption_format("%s", title), .style = WS_AS_FIELD, .options = options};
    ws_add_panels(&figure, &dataset->values, dataset->axes,
                  (ws_panel_request){.quantity = ws_caption_format("%s", quantity), range[0], range[1]});
    return ws_figure_save(&figure, path, &call->error);
}

static bool plot_values(cli_call *call, ws_dataset *dataset, const char *title) {
    const double *range = cli_argument_of(call, "range")->numbers;
    if (cli_value(call, "range") && range[0] >= range[1])
        return cli_refuse(call, "--range must rise, as in -1,1");
    ws_path path;
    ws_picture_options options;
    if (!choose_path(call, "", &path, &options)) return false;
    ws_caption quantity = ws_caption_with_unit(dataset->name, dataset->unit);
    bool is_gather =
        dataset->values.rank == 2 && strcmp(dataset->axes[1].label, "time") == 0 && range[0] == -range[1];
    if (is_gather && dataset->traces.rows && dataset->axes[0].spacing == 0)
        dataset->axes[0] = ws_receiver_axis(dataset->traces.rows->at[WS_AT_RECEIVER], sizeof(ws_trace_row),
                                            dataset->values.shape[0], "xyz");
    bool ok = is_gather ? ws_gather_save(path.text, options, &dataset->values, dataset->axes, title,
                                         quantity.text, range[1], &call->error)
                        : plot_field(call, dataset, title, quantity.text, range, path.text, options);
    if (ok) fprintf(stderr, "Wrote %s\n", path.text);
    return ok;
}

static bool plot_file(cli_call *call) {
    ws_dataset dataset;
    ws_path part;
    bool ok =
        cli_read_dataset(call, true, &dataset, &part) && ws_dataset_check_starts(&dataset, &call->error);
    if (ok) {
        const char *given = cli_value(call, "title");
        ws_path title = given ? ws_path_format("%s", given)
                              : ws_path_format("%s%s", ws_path_name(dataset.path), part.text);
        ok = cli_value(call, "dispersion") ? plot_dispersion(call, &dataset, title.text)
                                           : plot_values(call, &dataset, title.text);
    }
    ws_dataset_free(&dataset);
    return ok;
}

/* Every array that the folder's run.json lists; for dispersion, every gather. */
static bool plot_run(cli_call *call, const char *report_path) {
    const char *target = named_picture(call);
    if (target && is_picture(target))
        return ws_input_error(&call->error, WS_IN_FILE(target),
                              "a run gives several pictures; name a folder for them, or one file to plot");
    json_t *report, *entry;
    const char *name;
    char *folder = call->words[0];
    bool ok = ws_load_report(report_path, &report, &call->error), any = false;
    json_object_foreach (json_object_get(report, "arrays"), name, entry) {
        const char *rows = ws_json_get_string(json_array_get(json_object_get(entry, "axes"), 1), "label");
        if (!ok || (cli_value(call, "dispersion") && strcmp(rows, "receiver") != 0)) continue;
        ws_path file = ws_path_format("%s/%s", folder, name);
        call->words[0] = file.text;
        ok = plot_file(call);
        call->words[0] = folder;
        any = true;
    }
    json_decref(report);
    return ok && (any || ws_input_error(&call->error, WS_IN_FILE(folder),
                                        "this run wrote nothing of that kind to plot"));
}

static bool plot(cli_call *call) {
    if (call->word_count > 1 && cli_value(call, "out")) return cli_refuse(call, "name the picture once");
    if (!cli_value(call, "dispersion") && (cli_value(call, "frequencies") || cli_value(call, "speeds")))
        return cli_refuse(call, "--frequencies and --speeds go with --dispersion");
    if (cli_value(call, "dispersion") && (cli_value(call, "range") || cli_value(call, "origin")))
        return cli_refuse(
            call, "--range and --origin do not go with --dispersion; --speeds sets the range of its image");
    ws_path report = ws_path_format("%s/run.json", call->words[0]);
    return ws_path_exists(report.text) ? plot_run(call, report.text) : plot_file(call);
}

const cli_command cli_plot = {
    .name = "plot",
    .usage = "FILE [PICTURE] [FLAGS]",
    .summary = "Draw a model, a gather or a snapshot, or pick a dispersion curve",
    .details =
        "Reads all that convert does. Without flags it draws the first shot and the last snapshot, beside\n"
        "the file. A line becomes a curve, and a cube three slices. Given the folder of a run, it draws\n"
        "each of its arrays.",
    .least_words = 1,
    .most_words = 2,
    .flags = {{"out", "PATH", "the picture, or a folder for it", CLI_PLAIN},
              {"title", "TEXT", "in place of the file's name", CLI_PLAIN},
              {"range", "LOW,HIGH", "the values at the ends of the colour bar", CLI_PAIR},
              {"dispersion", NULL,
               "draw f-k and phase-shift images of a gather, and write the picked curve as CSV", CLI_PLAIN},
              {"frequencies", "LOW,HIGH", "the band for --dispersion, in Hz", CLI_PAIR},
              {"speeds", "LOW,HIGH", "the phase speeds for --dispersion, in m/s", CLI_PAIR},
              CLI_PICTURE_FLAGS(CLI_PLAIN),
              CLI_ARRAY_FLAGS},
    .run = plot,
};
