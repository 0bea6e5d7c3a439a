#include "runtime/workbench/emit/file_set.h"

#include "runtime/io/npy_header.h"
#include "runtime/system/disk.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

/* Each line is a checksum, a space and a name. */
#define LIST ".emitted"
#define LIST_TITLE "# What wavesmith emit wrote here. It replaces a file only while its CRC-32 is listed.\n"
enum { NAME_AT = 9 };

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

static bool is_there(const char *path) { return lstat(path, &(struct stat){0}) == 0; }

static bool matches_list(const char *folder, const char *name, const ws_text *list) {
    ws_path path = ws_path_format("%s/%s", folder, name);
    struct stat status;
    ws_mapping file;
    if (lstat(path.text, &status) != 0 || !S_ISREG(status.st_mode) ||
        !ws_map(path.text, &file, &(ws_error){0}))
        return false;
    ws_path line = ws_path_format("\n%08x %s\n", ws_file_checksum(&file), name);
    ws_unmap(&file);
    return line.text[0] && strstr(ws_text_string(list), line.text);
}

static bool refuse_to_replace(const char *folder, const char *name, ws_error *error) {
    return ws_input_error(
        error, WS_NOWHERE,
        "%s/%s: emit did not write this file, or it has changed since, so nothing was written; "
        "move it away, or choose another folder with --out",
        folder, name);
}

static bool read_list(const char *folder, ws_text *list, ws_error *error) {
    ws_path path = ws_path_format("%s/" LIST, folder);
    void *bytes = NULL;
    size_t count = 0;
    if (!is_there(path.text)) return true;
    if (!ws_read_file(path.text, &bytes, &count, error)) return false;
    ws_text_append(list, bytes, count);
    free(bytes);
    return strncmp(ws_text_string(list), LIST_TITLE, strlen(LIST_TITLE)) == 0 ||
           refuse_to_replace(folder, LIST, error);
}

static bool write_list(const char *folder, const ws_text *list, ws_error *error) {
    return ws_write_file(ws_path_format("%s/" LIST, folder).text, list->data, list->length, NULL, 0, error);
}

/* Such as the kernels of another target, or the inputs of shots that are gone. */
static void remove_leftovers(const char *folder, const ws_text *known, const ws_text *fresh) {
    for (const char *line = ws_text_string(known), *end; (end = strchr(line, '\n')); line = end + 1) {
        if (*line == '#' || end - line <= NAME_AT) continue;
        ws_path name = ws_path_format("%.*s", (int)(end - line - NAME_AT), line + NAME_AT);
        if (!strstr(name.text, "../") && !strstr(fresh->data, ws_path_format(" %s\n", name.text).text) &&
            matches_list(folder, name.text, known))
            unlink(ws_path_format("%s/%s", folder, name.text).text);
    }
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

bool ws_file_set_write(const ws_file_set *files, const char *folder, ws_error *error) {
    ws_text known = {0}, fresh = {0};
    list_files(files, &fresh);
    bool ok = read_list(folder, &known, error);
    ws_text_add(&known, ws_text_string(&fresh));
    ok = ok && (!(known.failed || fresh.failed) || ws_out_of_memory(error));
    for (const ws_pending_file *file = files->files; ok && file; file = file->next)
        if (is_there(ws_path_format("%s/%s", folder, file->name).text))
            ok = matches_list(folder, file->name, &known) || refuse_to_replace(folder, file->name, error);
    /* Old and new are both listed meanwhile, so that a delivery that is cut short can be repeated. */
    ok = ok && ws_make_folder(folder, error) && write_list(folder, &known, error) &&
         write_files(files, folder, error);
    if (ok) remove_leftovers(folder, &known, &fresh);
    ok = ok && write_list(folder, &fresh, error);
    ws_text_free(&known);
    ws_text_free(&fresh);
    return ok;
}
