/* Hands an operation's results to the context and the folder. */
#include "dsl/api/operations/operation.h"
#include "runtime/inversion/optimiser/optimiser.h"
#include "runtime/io/io.h"
#include "runtime/system/text/json.h"
#include "runtime/system/text/words.h"

#include <float.h>
#include <string.h>
#include <unistd.h>

enum { MOST_NUMBERS = 6 };

const char *const ws_number_results[] = {"misfit", "initial_misfit", "cycle_skipped", "initial_cycle_skipped",
                                         NULL};

static ws_path name_of(const ws_operation *operation, const char *prefix, int unknown) {
    return ws_path_format("%s%s", prefix,
                          ws_unknown_name(operation->context->problem.equations, unknown).text);
}

/* The patterns of the files that the operation adds to its folder. */
static json_t *list_files(const ws_operation *operation) {
    static const char *const prefixes[] = {[WS_OPERATION_GRADIENT] = "gradient_",
                                           [WS_OPERATION_HESSIAN] = "hessian_",
                                           [WS_OPERATION_MIGRATE] = "image_",
                                           [WS_OPERATION_INVERT] = "model_"};
    const ws_parameterisation *params = operation->optimiser.params;
    bool pictures = operation->settings->pictures;
    ws_picture_options options = ws_settings_for_pictures(operation->settings);
    json_t *files =
        params ? json_pack("[sss s*]", "misfit.csv", "iterations/misfit.csv", "iterations/checkpoint.bin",
                           pictures ? ws_picture_name(options, "misfit").text : NULL)
               : json_array();
    ws_path fit = ws_picture_name(options, "fit_*");
    for (const char *const *name = WS_NAMES("modelled_*.npy", "residual_*.npy", "wavelets.npy", fit.text);
         operation->kind == WS_OPERATION_INVERT && *name; name++)
        json_array_append_new(files, json_sprintf("stages/[0-9]*_%s", *name));
    for (int k = 0; operation->kind != WS_OPERATION_BORN && k < (params ? params->count : WS_UNKNOWN_COUNT);
         k++) {
        if (!params && !operation->options.by.has[k]) continue;
        int unknown = params ? params->bounds[k].material : k;
        ws_stem stem = ws_file_stem(name_of(operation, prefixes[operation->kind], unknown).text);
        json_array_append_new(files, json_sprintf("%s.npy", stem.text));
        if (pictures) json_array_append_new(files, json_string(ws_picture_name(options, stem.text).text));
        stem = ws_file_stem(name_of(operation, "", unknown).text);
        if (params)
            json_array_append_new(files, json_sprintf("iterations/%s_[0-9][0-9][0-9]*[0-9].npy", stem.text));
    }
    return files;
}

static bool open_folder(ws_operation *operation, ws_folder_options options, ws_error *error) {
    ws_context *context = operation->context;
    options.policy = ws_context_policy(operation->w, context, operation->settings);
    for (int k = 0; operation->observed && k < context->problem.record_count; k++) {
        const char *path = ws_observed_path(operation->observed, k);
        if (path) ws_add_run_inputs(&context->policy, path);
        if (path) ws_add_data_input(&context->policy, path);
    }
    options.more_files = list_files(operation);
    operation->folder = ws_folder_open(
        &operation->written, ws_plan_of_derivatives(operation->optimiser.derivatives), &options, error);
    json_decref(options.more_files);
    operation->optimiser.history.clear = ws_folder_clear_iterations;
    operation->optimiser.history.context = operation->folder;
    return operation->folder;
}

bool ws_open_results(ws_operation *operation, ws_error *error) {
    ws_context *context = operation->context;
    ws_folder_options options = ws_settings_for_folder(operation->settings, operation->observer);
    options.command = ws_operation_names[operation->kind];
    options.resume &= operation->optimiser.params != NULL;
    options.save_state = false;
    options.continue_from = NULL;
    if (!ws_is_lead_rank(operation->settings)) options.path = NULL;
    options.vtk = context->source->vtk;
    options.animation = context->source->animation;
    if (operation->portion.communicator) {
        if (!(options.model_summary = operation->model_summary =
                  ws_model_summary_create(&context->problem, false)))
            return ws_out_of_memory(error);
        ws_model_summary_set_checksums(operation->model_summary, (const uint32_t[WS_MAX_MATERIALS]){0});
    }
    operation->written = context->problem;
    if (operation->kind != WS_OPERATION_BORN) {
        operation->written.record_count = operation->written.final_count =
            operation->written.snapshots.count = 0;
        context->results.all = WS_NEW(&context->results.arena, ws_result, WS_UNKNOWN_COUNT + MOST_NUMBERS);
        if (!context->results.all) return ws_out_of_memory(error);
    }
    return !options.path || open_folder(operation, options, error);
}

static ws_result *add_result(ws_operation *operation, const char *name) {
    ws_results *results = &operation->context->results;
    ws_result *result = &results->all[results->count++];
    result->name = ws_arena_format(&results->arena, "%s", name);
    return result;
}

static bool draws(const ws_operation *operation) {
    return operation->folder && operation->settings->pictures;
}

static ws_path picture_path(const ws_operation *operation, const char *name) {
    return ws_folder_file(
        operation->folder,
        ws_picture_name(ws_settings_for_pictures(operation->settings), ws_file_stem(name).text).text);
}

/* Only a warning, so that the arrays are still written. */
static void warn_of_picture(const ws_operation *operation, const ws_error *fault) {
    ws_warn(&operation->observer, WS_NOWHERE, "a picture is missing: %s", fault->message);
}

/* The ranks write their portions, and rank 0 maps the file, for pictures. A `temporary` one is then deleted.
 */
static bool write_portions(const ws_operation *operation, const char *name, const ws_array *values,
                           bool temporary, ws_array *mapped, ws_error *error) {
    ws_path path = {""};
    if (operation->folder && !ws_folder_place_array(operation->folder, name, &path, error)) return false;
    bool ok = ws_write_planes_as_npy(&operation->portion, values, path.text, error) &&
              (!draws(operation) ||
               ws_read_array(path.text, &(ws_read_options){.format = "npy"}, mapped, NULL, error));
    if (operation->folder && temporary) unlink(path.text);
    return ok;
}

/* Portions are put together in memory only for a caller that keeps the results. */
static bool store_portions(ws_operation *operation, const char *name, const ws_array *values, ws_type type,
                           ws_array *whole, ws_error *error) {
    const ws_portion *portion = &operation->portion;
    ws_array rounded = {0};
    bool ok = ws_scaled_copy(values, 1, type, &rounded, error) &&
              (!ws_keeps_results(operation->settings) ||
               ws_join_planes(portion, &rounded, portion->held.first, &add_result(operation, name)->values,
                              error)) &&
              (!operation->settings->out || write_portions(operation, name, &rounded, false, whole, error));
    ws_array_free(&rounded);
    return ok;
}

/* Gives the whole array to a rank that draws, to be freed. */
static bool store(ws_operation *operation, const char *name, int unknown, const ws_array *values,
                  ws_array *whole, ws_error *error) {
    ws_type type = operation->context->problem.scheme.type;
    double size = ws_largest_of_ranks(&operation->portion, ws_largest_size(values));
    if (type == WS_FLOAT32 && size != 0 && !(size >= FLT_MIN && size <= FLT_MAX)) {
        ws_note(&operation->observer, "%s reaches %.3g, outside the range of float32, so it is float64", name,
                size);
        type = WS_FLOAT64;
    }
    if (operation->portion.communicator && unknown != WS_WAVELETS)
        return store_portions(operation, name, values, type, whole, error);
    ws_array *result = &add_result(operation, name)->values;
    if (!ws_scaled_copy(values, 1, type, result, error)) return false;
    *whole = ws_array_borrow(result);
    return !operation->folder || ws_folder_add_array(operation->folder, name, result, error);
}

bool ws_write_unknown(ws_operation *operation, const char *prefix, int unknown, const ws_array *values,
                      ws_error *error) {
    ws_path name = name_of(operation, prefix, unknown);
    ws_array whole = {0};
    ws_error fault;
    bool ok = store(operation, name.text, unknown, values, &whole, error);
    if (ok && draws(operation) && unknown != WS_WAVELETS &&
        !ws_draw_kernel(&operation->context->problem, name.text, &whole,
                        picture_path(operation, name.text).text,
                        ws_settings_for_pictures(operation->settings), &fault))
        warn_of_picture(operation, &fault);
    ws_array_free(&whole);
    return ok;
}

static bool write_model(ws_operation *operation, int k, ws_error *error) {
    const ws_parameterisation *params = operation->optimiser.params;
    int material = params->bounds[k].material;
    ws_path name = name_of(operation, "model_", material);
    ws_array start = ws_part_of(params, params->start, k), model = ws_part_of(params, params->model, k),
             whole = {0}, mapped = {0};
    ws_error fault;
    bool maps_start =
        operation->portion.communicator && operation->settings->out && operation->settings->pictures;
    bool ok = store(operation, name.text, material, &model, &whole, error) &&
              (!maps_start || write_portions(operation, "start", &start, true, &mapped, error));
    if (ok && draws(operation) &&
        !ws_draw_inverted_model(params, k, maps_start ? &mapped : &start, &whole,
                                picture_path(operation, name.text).text,
                                ws_settings_for_pictures(operation->settings), &fault))
        warn_of_picture(operation, &fault);
    ws_array_free(&whole);
    ws_array_free(&mapped);
    return ok;
}

bool ws_write_number(ws_operation *operation, const char *name, double value, ws_error *error) {
    ws_array number = {.rank = 1, .shape = {1}, .type = WS_FLOAT64, .data = &value};
    return ws_scaled_copy(&number, 1, WS_FLOAT64, &add_result(operation, name)->values, error);
}

static bool write_log(ws_operation *operation, ws_error *error) {
    const ws_history *history = &operation->optimiser.history;
    ws_array *misfits = &add_result(operation, "misfits")->values;
    if (!ws_array_create(misfits, 1, &(size_t){(size_t)history->count}, WS_FLOAT64, error)) return false;
    for (int k = 0; k < history->count; k++) ws_array_set(misfits, (size_t)k, history->log[k].after);
    if (!operation->folder || history->count == 0) return true;
    ws_error fault;
    if (draws(operation) && !ws_draw_misfits(history, picture_path(operation, "misfit").text,
                                             ws_settings_for_pictures(operation->settings), &fault))
        warn_of_picture(operation, &fault);
    return ws_write_log(history, ws_folder_file(operation->folder, "misfit.csv").text, error);
}

bool ws_write_optimised(ws_operation *operation, ws_error *error) {
    const ws_optimiser *optimiser = &operation->optimiser;
    for (int k = 0; k < optimiser->params->count; k++) {
        ws_array part = ws_part_of(optimiser->params, optimiser->params->model, k);
        if (!(operation->kind == WS_OPERATION_INVERT
                  ? write_model(operation, k, error)
                  : ws_write_unknown(operation, "image_", optimiser->params->bounds[k].material, &part,
                                     error)))
            return false;
    }
    if (operation->kind == WS_OPERATION_INVERT &&
        !(ws_write_number(operation, "initial_cycle_skipped", optimiser->initial_skipped, error) &&
          ws_write_number(operation, "cycle_skipped", optimiser->final_skipped, error)))
        return false;
    return ws_write_number(operation, "initial_misfit", optimiser->initial_misfit, error) &&
           ws_write_number(operation, "misfit", optimiser->final_misfit, error) &&
           write_log(operation, error);
}

/* What changes the result, and what it cost. */
static json_t *describe_operation(const ws_operation *operation) {
    json_t *settings = json_object(), *extra = json_pack("{so}", "settings", settings);
    for (int k = 0; extra && ws_all_settings[k].name; k++) {
        const ws_setting *setting = &ws_all_settings[k];
        const char *given = operation->settings->given[k];
        if (given && ws_acts_on(setting, operation->kind) && !ws_acts_on(setting, WS_OPERATION_RUN))
            json_object_set_new(settings, setting->name, ws_json_string(given));
    }
    if (operation->kind == WS_OPERATION_BORN) return extra;
    const ws_checkpoint_schedule *budget = ws_checkpoints_used(operation->optimiser.derivatives);
    json_object_set_new(extra, "memory",
                        json_pack("{si sI si si si sb so}", "every", budget->every, "bytes",
                                  (json_int_t)budget->bytes, "batch", budget->batch, "checkpoints",
                                  budget->checkpoints, "taped_steps", budget->taped_steps, "spills",
                                  budget->spills, "forward_runs", ws_json_number(budget->forward_runs)));
    const ws_results *results = &operation->context->results;
    for (const ws_result *result = results->all; result < results->all + results->count; result++)
        if (ws_find_name(ws_number_results, result->name) >= 0)
            json_object_set_new(extra, result->name, ws_json_number(ws_array_get(&result->values, 0)));
    if (operation->optimiser.params)
        json_object_set_new(extra, "iterations", json_integer(operation->optimiser.history.count));
    return extra;
}

bool ws_finish_results(ws_operation *operation, ws_error *error) {
    if (!operation->folder) return true;
    ws_run_record record = operation->context->record;
    if (operation->optimiser.history.count == 0) ws_folder_clear_iterations(operation->folder);
    ws_context_add_inputs(operation->w, operation->context);
    record.extra = describe_operation(operation);
    record.total_seconds = ws_now() - operation->w->busy_since;
    bool ok = record.extra ? ws_folder_finish(operation->folder, &record, error) : ws_out_of_memory(error);
    json_decref(record.extra);
    return ok;
}
