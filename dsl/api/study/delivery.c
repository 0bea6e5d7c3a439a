/* Hands a task's results to the job and the folder. */
#include "dsl/api/study/task.h"
#include "runtime/inversion/pictures.h"
#include "runtime/io/io.h"
#include "runtime/system/text/escape.h"
#include "runtime/system/text/json.h"

#include <float.h>
#include <string.h>
#include <unistd.h>

enum { MOST_NUMBERS = 4 };

bool ws_open_delivery(ws_task *task, ws_error *error) {
    ws_context *job = task->job;
    ws_folder_options options = ws_choices_for_folder(task->choices, task->observer);
    options.resume = options.save_state = false;
    options.continue_from = NULL;
    if (!ws_choices_lead(task->choices)) options.path = NULL;
    options.vtk = job->vtk;
    options.animation = job->animation;
    if (task->portion.communicator) {
        if (!(options.model_notes = task->model_notes = ws_model_notes_create(&job->problem, false)))
            return ws_out_of_memory(error);
        ws_model_notes_give(task->model_notes, (const uint32_t[WS_MAX_MATERIALS]){0});
    }
    task->written = job->problem;
    if (task->kind != WS_TASK_BORN) {
        task->written.record_count = task->written.final_count = task->written.snapshots.count = 0;
        job->results.all = WS_NEW(&job->results.arena, ws_result, WS_UNKNOWN_COUNT + MOST_NUMBERS);
        if (!job->results.all) return ws_out_of_memory(error);
    }
    if (options.path)
        task->folder = ws_folder_open(&task->written, ws_plan_of_derivatives(task->optimiser.derivatives),
                                      &options, error);
    return task->folder || !options.path;
}

static ws_result *add_result(ws_task *task, const char *name) {
    ws_results *results = &task->job->results;
    ws_result *result = &results->all[results->count++];
    result->name = ws_arena_format(&results->arena, "%s", name);
    return result;
}

static bool draws(const ws_task *task) {
    return task->folder && ws_chosen(task->choices, WS_SET_PICTURES, true);
}

static ws_path picture_path(const ws_task *task, const char *name) {
    return ws_folder_file(task->folder, ws_path_format("%s.png", ws_file_stem(name).text).text);
}

/* The arrays cost the most, so a picture that fails does not take them with it. */
static void warn_of_picture(const ws_task *task, const ws_error *fault) {
    task->observer.warning(task->observer.context,
                           ws_path_format("a picture is missing: %s", fault->message).text);
}

/* The ranks write their portions, and rank 0 maps the file, for pictures. A `passing` one is then deleted. */
static bool write_portions(const ws_task *task, const char *name, const ws_array *values, bool passing,
                           ws_array *mapped, ws_error *error) {
    ws_path path = {""};
    if (task->folder && !ws_folder_place_array(task->folder, name, &path, error)) return false;
    bool ok =
        ws_write_planes_as_npy(&task->portion, values, path.text, error) &&
        (!draws(task) || ws_read_array(path.text, &(ws_read_options){.format = "npy"}, mapped, NULL, error));
    if (task->folder && passing) unlink(path.text);
    return ok;
}

/* Portions are put together in memory only for a caller that keeps the results. */
static bool store_portions(ws_task *task, const char *name, const ws_array *values, ws_type type,
                           ws_array *whole, ws_error *error) {
    const ws_portion *portion = &task->portion;
    ws_array rounded = {0};
    bool ok =
        ws_scaled_copy(values, 1, type, &rounded, error) &&
        (!ws_choices_keep_results(task->choices) ||
         ws_join_planes(portion, &rounded, portion->held.first, &add_result(task, name)->values, error)) &&
        (!task->choices->values[WS_SET_OUT] || write_portions(task, name, &rounded, false, whole, error));
    ws_array_free(&rounded);
    return ok;
}

/* Gives the whole array to a rank that draws, to be freed. */
static bool store(ws_task *task, const char *name, int unknown, const ws_array *values, ws_array *whole,
                  ws_error *error) {
    ws_type type = task->job->problem.scheme.type;
    double size = ws_largest_of_ranks(&task->portion, ws_largest_size(values));
    if (type == WS_FLOAT32 && size != 0 && !(size >= FLT_MIN && size <= FLT_MAX)) {
        ws_note(&task->observer, "%s reaches %.3g, outside the range of float32, so it is float64", name,
                size);
        type = WS_FLOAT64;
    }
    if (task->portion.communicator && unknown != WS_WAVELETS)
        return store_portions(task, name, values, type, whole, error);
    ws_array *result = &add_result(task, name)->values;
    if (!ws_scaled_copy(values, 1, type, result, error)) return false;
    *whole = *result;
    whole->owned = NULL;
    return !task->folder || ws_folder_add_array(task->folder, name, result, error);
}

static ws_path name_of(const ws_task *task, const char *prefix, int unknown) {
    return ws_path_format("%s%s", prefix, ws_unknown_name(task->job->problem.equations, unknown).text);
}

bool ws_deliver_unknown(ws_task *task, const char *prefix, int unknown, const ws_array *values,
                        ws_error *error) {
    ws_path name = name_of(task, prefix, unknown);
    ws_array whole = {0};
    ws_error fault;
    bool ok = store(task, name.text, unknown, values, &whole, error);
    if (ok && draws(task) && unknown != WS_WAVELETS &&
        !ws_draw_kernel(&task->job->problem, name.text, &whole, picture_path(task, name.text).text, &fault))
        warn_of_picture(task, &fault);
    ws_array_free(&whole);
    return ok;
}

static bool deliver_model(ws_task *task, int k, ws_error *error) {
    const ws_parameterisation *params = task->optimiser.params;
    int material = params->bounds[k].material;
    ws_path name = name_of(task, "model_", material);
    ws_array start = ws_part_of(params, params->start, k), model = ws_part_of(params, params->model, k),
             whole = {0}, mapped = {0};
    ws_error fault;
    bool spools = task->portion.communicator && task->choices->values[WS_SET_OUT] &&
                  ws_chosen(task->choices, WS_SET_PICTURES, true);
    bool ok = store(task, name.text, material, &model, &whole, error) &&
              (!spools || write_portions(task, "start", &start, true, &mapped, error));
    if (ok && draws(task) &&
        !ws_draw_inverted_model(params, k, spools ? &mapped : &start, &whole,
                                picture_path(task, name.text).text, &fault))
        warn_of_picture(task, &fault);
    ws_array_free(&whole);
    ws_array_free(&mapped);
    return ok;
}

bool ws_deliver_number(ws_task *task, const char *name, double value, ws_error *error) {
    ws_array number = {.rank = 1, .shape = {1}, .type = WS_FLOAT64, .data = &value};
    return ws_scaled_copy(&number, 1, WS_FLOAT64, &add_result(task, name)->values, error);
}

static bool deliver_log(ws_task *task, ws_error *error) {
    const ws_history *history = &task->optimiser.history;
    ws_array *misfits = &add_result(task, "misfits")->values;
    if (!ws_array_create(misfits, 1, &(size_t){(size_t)history->count}, WS_FLOAT64, error)) return false;
    for (int k = 0; k < history->count; k++) ws_array_set(misfits, (size_t)k, history->log[k].after);
    if (!task->folder || history->count == 0) return true;
    ws_error fault;
    if (draws(task) && !ws_draw_misfits(history, picture_path(task, "misfit").text, &fault))
        warn_of_picture(task, &fault);
    return ws_write_log(history, ws_folder_file(task->folder, "misfit.csv").text, error);
}

bool ws_deliver_optimised(ws_task *task, ws_error *error) {
    const ws_optimiser *optimiser = &task->optimiser;
    for (int k = 0; k < optimiser->params->count; k++) {
        ws_array part = ws_part_of(optimiser->params, optimiser->params->model, k);
        if (!(task->kind == WS_TASK_INVERT
                  ? deliver_model(task, k, error)
                  : ws_deliver_unknown(task, "image_", optimiser->params->bounds[k].material, &part, error)))
            return false;
    }
    return ws_deliver_number(task, "initial_misfit", optimiser->initial_misfit, error) &&
           ws_deliver_number(task, "misfit", optimiser->final_misfit, error) && deliver_log(task, error);
}

/* What changes the result, and what it cost. */
static json_t *describe_task(const ws_task *task) {
    json_t *settings = json_object(), *extra = json_pack("{so}", "settings", settings);
    for (ws_setting setting = WS_SET_BY; extra && setting <= WS_SET_BATCH; setting++)
        if (task->choices->values[setting])
            json_object_set_new(settings, ws_setting_name(setting),
                                ws_json_string(task->choices->values[setting]));
    if (task->kind == WS_TASK_BORN) return extra;
    const ws_gradient_budget *budget = ws_reverse_budget(task->optimiser.derivatives);
    json_object_set_new(extra, "memory",
                        json_pack("{sI si si si sb so}", "bytes", (json_int_t)budget->bytes, "batch",
                                  budget->batch, "checkpoints", budget->checkpoints, "taped_steps",
                                  budget->taped_steps, "spills", budget->spills, "forward_runs",
                                  ws_json_number(budget->forward_runs)));
    const ws_results *results = &task->job->results;
    for (const ws_result *result = results->all; result < results->all + results->count; result++)
        if (strcmp(result->name, "misfit") == 0 || strcmp(result->name, "initial_misfit") == 0)
            json_object_set_new(extra, result->name, ws_json_number(ws_array_get(&result->values, 0)));
    if (task->optimiser.params)
        json_object_set_new(extra, "iterations", json_integer(task->optimiser.history.count));
    return extra;
}

bool ws_finish_delivery(ws_task *task, ws_error *error) {
    if (!task->folder) return true;
    ws_run_record record = task->job->record;
    int observed =
        task->observed && ws_observed_path(task->observed, 0) ? task->job->problem.record_count : 0;
    const char **inputs = WS_NEW(&task->arena, const char *, record.input_count + observed);
    if (task->arena.failed) return ws_out_of_memory(error);
    for (int k = 0; k < record.input_count + observed; k++)
        inputs[k] = k < record.input_count ? record.inputs[k]
                                           : ws_observed_path(task->observed, k - record.input_count);
    record.command = ws_task_names[task->kind];
    record.inputs = inputs;
    record.input_count += observed;
    record.extra = describe_task(task);
    record.total_seconds = ws_now() - task->w->busy_since;
    bool ok = record.extra ? ws_folder_finish(task->folder, &record, error) : ws_out_of_memory(error);
    json_decref(record.extra);
    return ok;
}
