#include "runtime/output/outputs.h"
#include "runtime/system/clock.h"

struct ws_folder {
    ws_outputs outputs;
    ws_folder_options options;
    ws_path continue_from;
    ws_model_summary *own_summary;
    ws_sink sink;
    bool published, has_samples, has_signal; /* the last: a sample that is not 0 */
};

/* Only a run can resume from its finished shots. */
static bool is_run(const ws_folder *folder) { return strcmp(folder->options.command, "run") == 0; }

static bool wants_shot(void *context, int shot) {
    return shot >= ((ws_folder *)context)->outputs.resumed_shots;
}

static bool take(void *context, ws_result_id id, const ws_array *values, ws_error *error) {
    ws_folder *folder = context;
    ws_outputs *outputs = &folder->outputs;
    if (!ws_staging_begin(&outputs->staging, error)) return false;
    if (id.kind == WS_RESULT_STATE)
        return ws_write_file(ws_staging_path(&outputs->staging, ws_state_name(id.shot).text).text, NULL, 0,
                             values->data, ws_array_bytes(values), error);
    size_t samples = id.kind == WS_RESULT_TRACES ? ws_array_count(values) : 0;
    folder->has_samples |= samples > 0;
    while (samples-- > 0 && !folder->has_signal) folder->has_signal = ws_array_get(values, samples) != 0;
    return ws_output_write(outputs, id, values, error);
}

static bool shot_done(void *context, int shot, ws_error *error) {
    ws_folder *folder = context;
    ws_outputs *outputs = &folder->outputs;
    if (!ws_outputs_end_shot(outputs, shot, error)) return false;
    return !is_run(folder) || outputs->problem->shot_count == 1 ||
           ws_staging_note_progress(&outputs->staging, outputs->identity, shot + 1, error);
}

static ws_path saved_state(const ws_folder *folder, int shot) {
    return ws_path_format("%s/%s", folder->continue_from.text, ws_state_name(shot).text);
}

static bool load_state(void *context, int shot, void **bytes, size_t *count, ws_error *error) {
    ws_path path = saved_state(context, shot);
    return ws_read_file(path.text, bytes, count, error);
}

static bool check_states(const ws_folder *folder, ws_error *error) {
    for (int shot = 0; folder->options.continue_from && shot < folder->outputs.problem->shot_count; shot++) {
        ws_path path = saved_state(folder, shot);
        if (!ws_path_exists(path.text))
            return ws_file_error(error, path.text,
                                 "there is no saved state to continue shot %d from; run the first part with "
                                 "--save-state",
                                 shot);
    }
    return true;
}

static bool identify(ws_folder *folder, ws_error *error) {
    ws_outputs *outputs = &folder->outputs;
    ws_folder_options *options = &folder->options;
    if (!options->model_summary)
        options->model_summary = folder->own_summary =
            ws_model_summary_create(outputs->problem, !options->no_pictures);
    if (!options->model_summary) return ws_out_of_memory(error);
    return outputs->problem->shot_count == 1 ||
           ws_problem_identity(outputs, options, &outputs->identity, error);
}

/* The name of a file that lacks some of that many shots, or NULL. */
static const char *short_file(const ws_outputs *outputs, int shots) {
    for (const ws_output_file *output = outputs->list; output < outputs->list + outputs->count; output++) {
        struct stat status;
        size_t needed = ws_output_bytes(outputs, output, shots);
        if (needed > ws_output_bytes(outputs, output, 0) &&
            (stat(ws_staging_path(&outputs->staging, output->file).text, &status) != 0 ||
             (size_t)status.st_size < needed))
            return output->file;
    }
    return NULL;
}

static bool resume(ws_folder *folder, ws_error *error) {
    ws_outputs *outputs = &folder->outputs;
    if (!ws_staging_resume(&outputs->staging, outputs->identity, &folder->published, error)) return false;
    int done = outputs->staging.finished_shots, all = outputs->problem->shot_count;
    const char *damaged = done > all ? "progress" : folder->published ? NULL : short_file(outputs, done);
    for (int k = 0; folder->published && k < outputs->count; k++)
        if (!ws_path_exists(ws_in_folder(&outputs->staging, outputs->list[k].file).text))
            damaged = outputs->list[k].file;
    if (damaged)
        return ws_file_error(
            error, outputs->staging.path.text,
            "cannot resume: %s is missing or truncated; give --overwrite in place of --resume", damaged);
    outputs->resumed_shots = done;
    ws_note(&folder->options.observer, "resuming with %d of %d shots finished", done, all);
    return true;
}

static bool check_room(const ws_folder *folder, ws_error *error) {
    const ws_outputs *outputs = &folder->outputs;
    double needed = 0, room = ws_staging_room(&outputs->staging);
    for (const ws_output_file *output = outputs->list; output < outputs->list + outputs->count; output++)
        needed += (double)ws_output_bytes(outputs, output, outputs->problem->shot_count) *
                  (folder->options.vtk && output->kind == WS_RESULT_SNAPSHOT ? 2 : 1);
    return needed <= room ||
           ws_file_error(
               error, outputs->staging.path.text,
               "the results need %.3g GB, but the disk has %.3g GB of space left; free some, choose "
               "another folder, or write less (snapshots take a stride and a window)",
               needed / 1e9, room / 1e9);
}

/* Stems hold none of fnmatch's special characters. */
static json_t *list_patterns(const ws_folder *folder) {
    const ws_folder_options *options = &folder->options;
    const ws_outputs *outputs = &folder->outputs;
    json_t *patterns =
        json_pack("[ss s* s*]", "sources.npy", "receivers.npy",
                  options->no_pictures ? NULL : ws_picture_name(options->pictures, "model").text,
                  options->save_state ? "state_[0-9]*.bin" : NULL);
    json_array_extend(patterns, options->more_files);
    for (int k = 0; k < outputs->count; k++) {
        const ws_output_file *output = &outputs->list[k];
        json_array_append_new(patterns, json_string(output->file));
        if (!options->no_pictures)
            json_array_append_new(patterns,
                                  json_sprintf("%s%s.%s", output->kind == WS_RESULT_TRACES ? "gather_" : "",
                                               output->stem, ws_picture_formats[options->pictures.format]));
        if (output->kind == WS_RESULT_SNAPSHOT && options->animation)
            json_array_append_new(patterns, json_sprintf("%s.gif", output->stem));
        if (output->kind == WS_RESULT_SNAPSHOT && options->vtk) {
            json_array_append_new(patterns, json_sprintf("%s_[0-9]*.vti", output->stem));
            json_array_append_new(patterns, json_sprintf("%s_[0-9]*.pvd", output->stem));
        }
    }
    return patterns;
}

static bool take_folder(ws_folder *folder, ws_error *error) {
    const ws_folder_options *options = &folder->options;
    ws_staging *staging = &folder->outputs.staging;
    if (!ws_staging_open(staging, options->path, options->command, options->policy, error)) return false;
    if (options->resume && is_run(folder) && !resume(folder, error)) return false;
    if (folder->published) return true;
    json_auto_t *patterns = list_patterns(folder);
    if (!patterns) return ws_out_of_memory(error);
    return ws_staging_claim(staging, patterns, options->resume && !is_run(folder), error) &&
           check_room(folder, error);
}

ws_folder *ws_folder_open(const ws_problem *problem, const ws_plan *plan, const ws_folder_options *options,
                          ws_error *error) {
    ws_folder *folder = calloc(1, sizeof *folder);
    if (!folder) {
        (void)ws_out_of_memory(error);
        return NULL;
    }
    folder->options = *options;
    if (options->continue_from) {
        folder->continue_from = ws_path_format("%s", options->continue_from);
        folder->options.continue_from = folder->continue_from.text;
    }
    folder->sink = (ws_sink){WS_TAKES_ARRAYS | (options->save_state ? WS_TAKES_STATES : 0),
                             .takes_parts = true,
                             .loads_states = options->continue_from,
                             .wants_shot = wants_shot,
                             .take = take,
                             .load_state = load_state,
                             .shot_done = shot_done,
                             .context = folder};
    if (ws_outputs_plan(&folder->outputs, problem, plan, options->trace_format, error) &&
        check_states(folder, error) && identify(folder, error) && take_folder(folder, error))
        return folder;
    ws_folder_close(folder);
    return NULL;
}

const ws_sink *ws_folder_sink(ws_folder *folder) { return &folder->sink; }

bool ws_folder_place_array(ws_folder *folder, const char *name, ws_path *path, ws_error *error) {
    ws_staging *staging = &folder->outputs.staging;
    ws_stem stem = ws_file_stem(name);
    if (!stem.text[0])
        return ws_runtime_error(error, "the name '%.60s' is empty or too long for a file", name);
    *path = ws_staging_path(staging, ws_path_format("%s.npy", stem.text).text);
    return ws_staging_begin(staging, error);
}

bool ws_folder_add_array(ws_folder *folder, const char *name, const ws_array *values, ws_error *error) {
    ws_path path;
    return ws_folder_place_array(folder, name, &path, error) && ws_npy_write(path.text, values, error);
}

ws_path ws_folder_file(const ws_folder *folder, const char *name) {
    return ws_staging_path(&folder->outputs.staging, name);
}

void ws_folder_clear_iterations(void *folder) {
    ws_staging_clear_iterations(&((ws_folder *)folder)->outputs.staging);
}

/* The arrays cost the most, so a picture that fails is a warning and does not take them with it. */
static bool add_extras(ws_folder *folder, ws_error *error) {
    const ws_folder_options *options = &folder->options;
    ws_outputs *outputs = &folder->outputs;
    outputs->pictures = options->pictures;
    if (options->vtk && !ws_export_vtk(outputs, error)) return false;
    if (options->animation && !ws_animate_snapshots(outputs, error)) return false;
    ws_error fault;
    if (!options->no_pictures &&
        !(ws_draw_model(outputs, options->model_summary, &fault) && ws_draw_outputs(outputs, &fault)))
        ws_warn(&options->observer, WS_NOWHERE, "some pictures are missing: %s", fault.message);
    return true;
}

bool ws_folder_finish(ws_folder *folder, const ws_run_record *record, ws_error *error) {
    if (folder->published) return true;
    ws_outputs *outputs = &folder->outputs;
    const char *unfinished = short_file(outputs, outputs->problem->shot_count);
    if (unfinished)
        return ws_runtime_error(error, "%s: the run ended before all of it was written", unfinished);
    if (folder->has_samples && !folder->has_signal && !outputs->resumed_shots)
        ws_warn(&folder->options.observer, WS_NOWHERE,
                "every recorded sample is 0; check the duration, and the sources with their delays and "
                "amplitudes");
    double start = ws_now();
    if (ws_outputs_write_headers(outputs, error) && add_extras(folder, error)) {
        json_t *report = ws_describe_run(outputs, &folder->options, record, ws_now() - start);
        folder->published = ws_staging_publish(&outputs->staging, report, error);
    }
    if (!folder->published) error->status = WS_FAILED;
    return folder->published;
}

void ws_folder_close(ws_folder *folder) {
    if (!folder) return;
    ws_outputs_free(&folder->outputs);
    ws_model_summary_free(folder->own_summary);
    free(folder);
}
