#include "runtime/workbench/emit/sources.h"

#include <stdlib.h>
#include <zlib.h>

/* Each line is a checksum, a space and a name. */
#define LIST ".emitted"
#define LIST_TITLE "# What wavesmith emit wrote here. It replaces a file only while its CRC-32 is listed.\n"

ws_text *ws_file_set_add(ws_file_set *files, const char *name) {
    ws_pending_file *file = WS_NEW(&files->arena, ws_pending_file, 1);
    if (!file) return &files->spare.head;
    *file = (ws_pending_file){.name = name, .next = files->files};
    files->files = file;
    return &file->head;
}

void ws_file_set_add_array(ws_file_set *files, const char *name, const ws_array *values) {
    char header[WS_NPY_HEADER_ROOM];
    ws_text_append(ws_file_set_add(files, name), header,
                   ws_npy_header(header, values->rank, values->shape, values->type));
    if (files->arena.failed) return;
    files->files->body = values->data;
    files->files->body_size = ws_array_bytes(values);
}

void ws_file_set_free(ws_file_set *files) {
    for (ws_pending_file *file = files->files; file; file = file->next) ws_text_free(&file->head);
    ws_text_free(&files->spare.head);
    ws_arena_free(&files->arena);
    *files = (ws_file_set){0};
}

static void list_files(const ws_file_set *files, ws_text *list) {
    ws_text_add(list, LIST_TITLE);
    for (const ws_pending_file *file = files->files; file; file = file->next) {
        uLong checksum = ws_checksum(ws_text_string(&file->head), file->head.length);
        if (file->body_size) checksum = crc32_z(checksum, file->body, file->body_size);
        ws_text_format(list, "%08lx %s\n", checksum, file->name);
        list->failed |= file->head.failed;
    }
    list->failed |= files->arena.failed;
}

static bool read_list(const char *path, const ws_write_policy *policy, ws_text *list, ws_error *error) {
    ws_auto_mapping file = {0};
    size_t title = strlen(LIST_TITLE);
    bool is_own = ws_map_file(path, &file, &(ws_error){0}) && file.size >= title &&
                  memcmp(file.bytes, LIST_TITLE, title) == 0;
    if (is_own) ws_text_append(list, (const char *)file.bytes, file.size);
    return ws_may_replace(policy, path, is_own, error);
}

static bool write_files(const ws_file_set *files, const char *folder, ws_error *error) {
    for (const ws_pending_file *file = files->files; file; file = file->next) {
        ws_path path = ws_path_format("%s/%s", folder, file->name);
        if (!ws_make_folder(ws_path_beside(path.text, ".").text, error) ||
            !ws_write_file(path.text, file->head.data, file->head.length, file->body, file->body_size, error))
            return false;
    }
    return true;
}

bool ws_file_set_write(const ws_file_set *files, const char *folder, const ws_write_policy *policy,
                       ws_error *error) {
    ws_path list = ws_path_format("%s/" LIST, folder);
    ws_auto_text both = {0}, fresh = {0};
    list_files(files, &fresh);
    if (!read_list(list.text, policy, &both, error)) return false;
    ws_text_add(&both, ws_text_string(&fresh));
    if (both.failed || fresh.failed) return ws_out_of_memory(error);
    json_auto_t *earlier = ws_read_file_list(list.text, NULL);
    for (const ws_pending_file *file = files->files; file; file = file->next) {
        bool is_own = json_object_del(earlier, file->name) == 0;
        if (!ws_may_replace(policy, ws_path_beside(list.text, file->name).text, is_own, error)) return false;
    }
    /* Old and new are both listed meanwhile, so that an emit that is cut short can be repeated. */
    if (!ws_make_folder(folder, error) || !ws_write_file(list.text, both.data, both.length, NULL, 0, error))
        return false;
    if (!write_files(files, folder, error)) return false;
    const char *leftover;
    json_t *value;
    json_object_foreach (earlier, leftover, value)
        ws_remove_own(policy, ws_path_beside(list.text, leftover).text);
    return ws_write_file(list.text, fresh.data, fresh.length, NULL, 0, error);
}
