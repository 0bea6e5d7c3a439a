/* Each shot's part of a result goes straight to its place in NAME.npy.part. */
#include "runtime/workbench/emit/standalone/standalone.h"

#include <fcntl.h>
#include <unistd.h>

typedef struct {
    const char *path, *part;
    size_t header_size;
} result_file;

typedef struct {
    const ws_standalone_plan *plan;
    result_file *files;
} result_folder;

static bool cannot_write(const char *path, ws_error *error) {
    return ws_runtime_error(error, "%s: cannot write it: %s", path, strerror(errno));
}

static bool write_at(const char *path, size_t offset, const void *bytes, size_t count, ws_error *error) {
    FILE *file = fopen(path, "r+b");
    bool ok = file && fseeko(file, (off_t)offset, SEEK_SET) == 0 && fwrite(bytes, 1, count, file) == count;
    if (file) ok = fclose(file) == 0 && ok;
    return ok || cannot_write(path, error);
}

/* At its full size, so that shots with fewer receivers are padded with zeros. */
static bool create(result_file *file, const ws_array *array, ws_error *error) {
    char header[WS_NPY_HEADER_ROOM];
    file->header_size = ws_npy_header(header, array->rank, array->shape, array->type);
    int descriptor = open(file->part, O_WRONLY | O_CREAT | O_TRUNC, 0666);
    bool ok =
        (descriptor >= 0 && ftruncate(descriptor, (off_t)(file->header_size + ws_array_bytes(array))) == 0) ||
        cannot_write(file->part, error);
    if (descriptor >= 0) close(descriptor);
    return ok && write_at(file->part, 0, header, file->header_size, error) &&
           (!array->data ||
            write_at(file->part, file->header_size, array->data, ws_array_bytes(array), error));
}

static bool take(void *context, ws_result_id id, const ws_array *values, ws_error *error) {
    const result_folder *folder = context;
    const ws_descriptor *descriptor = &folder->plan->descriptor;
    int which = id.which + (id.kind > WS_RESULT_TRACES ? descriptor->record_count : 0) +
                (id.kind > WS_RESULT_SNAPSHOT ? descriptor->view_count : 0);
    const ws_array *whole = &folder->plan->results[which].array;
    size_t bytes = ws_array_bytes(values), shot_bytes = ws_array_bytes(whole) / whole->shape[0];
    return write_at(folder->files[which].part,
                    folder->files[which].header_size + (size_t)id.shot * shot_bytes + (size_t)id.time * bytes,
                    values->data, bytes, error);
}

static bool make_folders(ws_arena *arena, const char *path, ws_error *error) {
    for (int end = 1; path[end - 1]; end++)
        if ((path[end] == '/' || !path[end]) && mkdir(ws_arena_format(arena, "%.*s", end, path), 0777) != 0 &&
            errno != EEXIST)
            return ws_input_error(error, ((ws_place){path, 0}), "cannot make the folder: %s",
                                  strerror(errno));
    return *path || ws_input_error(error, WS_NOWHERE, "the folder for the results needs a name");
}

bool ws_run_standalone(ws_standalone *standalone, const char *out, ws_run_times *times, ws_error *error) {
    const ws_standalone_result *results = standalone->plan->results;
    int count = standalone->plan->result_count;
    ws_arena arena = {0};
    result_folder folder = {standalone->plan, WS_NEW(&arena, result_file, count)};
    bool ok = folder.files ? make_folders(&arena, out, error) : ws_out_of_memory(error);
    int begun = 0;
    for (; ok && begun < count; begun++) {
        result_file *file = &folder.files[begun];
        file->path = ws_arena_format(&arena, "%s/%s", out, results[begun].file);
        file->part = ws_arena_format(&arena, "%s.part", file->path);
        ok = create(file, &results[begun].array, error);
    }
    ok = ok && ws_run_shots(standalone->setup, &(ws_sink){WS_TAKES_ARRAYS, .take = take, .context = &folder},
                            times, error);
    for (int k = 0; k < begun; k++) {
        const result_file *file = &folder.files[k];
        ok = ok && (rename(file->part, file->path) == 0 || cannot_write(file->path, error));
        if (!ok) remove(file->part);
    }
    ws_arena_free(&arena);
    return ok;
}
