/* Each shot's part of a result goes straight to its place in NAME.npy.part. */
#include "runtime/workbench/emit/standalone/standalone.h"

#include <errno.h>

typedef struct {
    const ws_standalone_plan *plan;
    const char *path;
} result_folder;

static ws_path path_of(const result_folder *folder, int which, const char *ending) {
    return ws_path_format("%s/%s%s", folder->path, folder->plan->results[which].file, ending);
}

/* At its full size, so that shots with fewer receivers are padded with zeros. */
static bool create(const char *path, const ws_array *array, ws_error *error) {
    char header[WS_NPY_HEADER_ROOM];
    size_t size = ws_npy_header(header, array->rank, array->shape, array->type),
           bytes = ws_array_bytes(array);
    remove(path);
    if (!ws_write_at(path, 0, header, size, error)) return false;
    if (array->data) return ws_write_at(path, size, array->data, bytes, error);
    return !bytes || ws_write_at(path, size + bytes - 1, "", 1, error);
}

static bool take(void *context, ws_result_id id, const ws_array *values, ws_error *error) {
    const result_folder *folder = context;
    const ws_descriptor *descriptor = &folder->plan->descriptor;
    int which = id.which + (id.kind > WS_RESULT_TRACES ? descriptor->record_count : 0) +
                (id.kind > WS_RESULT_SNAPSHOT ? descriptor->view_count : 0);
    const ws_array *whole = &folder->plan->results[which].array;
    size_t bytes = ws_array_bytes(values), shot_bytes = ws_array_bytes(whole) / whole->shape[0];
    size_t at = ws_npy_header((char[WS_NPY_HEADER_ROOM]){0}, whole->rank, whole->shape, whole->type);
    at += (size_t)id.shot * shot_bytes + (size_t)id.time * bytes;
    return ws_write_at(path_of(folder, which, ".part").text, at, values->data, bytes, error);
}

bool ws_run_standalone(ws_standalone *standalone, const char *out, ws_run_times *times, ws_error *error) {
    const ws_standalone_plan *plan = standalone->plan;
    result_folder folder = {plan, out};
    if (!*out) return ws_input_error(error, WS_NOWHERE, "the folder for the results needs a name");
    bool ok = ws_make_folder(out, error);
    for (int k = 0; ok && k < plan->result_count; k++)
        ok = create(path_of(&folder, k, ".part").text, &plan->results[k].array, error);
    ws_sink sink = {WS_TAKES_ARRAYS, .take = take, .context = &folder};
    ok = ok && ws_run_shots(standalone->setup, &sink, times, error);
    for (int k = 0; k < plan->result_count; k++) {
        ws_path part = path_of(&folder, k, ".part"), path = path_of(&folder, k, "");
        if (ok && rename(part.text, path.text) != 0)
            ok = ws_runtime_error(error, "%s: cannot write it: %s", path.text, strerror(errno));
        if (!ok) remove(part.text);
    }
    return ok;
}
