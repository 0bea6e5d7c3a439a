/* Files as bytes: mapped for reading, and written so that a broken write leaves nothing behind. */
#ifndef WS_DISK_H
#define WS_DISK_H

#include "codegen/support/arena.h"
#include "codegen/support/text.h"

#include <stdint.h>
#include <stdio.h>

#define WS_IN_FILE(path) ((ws_place){path, 0})
#define ws_file_error(error, path, ...) ws_input_error(error, WS_IN_FILE(path), __VA_ARGS__)

/* As with Jansson's json_auto_t, a variable of such a type is freed at the end of its scope. Initialise it.
 */
#define ws_auto_arena __attribute__((cleanup(ws_arena_free))) ws_arena
#define ws_auto_text __attribute__((cleanup(ws_text_free))) ws_text
#define ws_auto_mapping __attribute__((cleanup(ws_unmap))) ws_mapping
#define ws_auto_writer __attribute__((cleanup(ws_writer_discard))) ws_writer

typedef struct {
    char text[4096];
} ws_path;

/* Too long a path becomes "", which no call accepts. */
ws_path ws_path_format(const char *format, ...) WS_PRINTF(1);
const char *ws_path_name(const char *path);
/* Without the point; "" if there is none. */
const char *ws_path_extension(const char *path);
/* `name` in the folder that holds `path`. */
ws_path ws_path_beside(const char *path, const char *name);
bool ws_path_exists(const char *path);
bool ws_same_file(const char *a, const char *b);
/* In seconds since 1970; 0 for a file that is absent. */
double ws_modified_at(const char *path);
/* With its parents. */
bool ws_make_folder(const char *path, ws_error *error);

/* Private: changing the bytes leaves the file alone. */
typedef struct {
    const char *path;
    unsigned char *bytes;
    size_t size;
} ws_mapping;

/* Refuses an empty file. */
bool ws_map_file(const char *path, ws_mapping *file, ws_error *error);
void ws_unmap(ws_mapping *file);
/* The whole file, in a block for the caller to free. */
bool ws_read_file(const char *path, void **bytes, size_t *count, ws_error *error);

/* CRC-32, as zlib and gzip compute it. */
uint32_t ws_checksum(const void *bytes, size_t count);
/* Of an unchanged mapping, little of which is in memory at a time. */
uint32_t ws_file_checksum(const ws_mapping *file);

/* A file that takes its name only once it is whole. A writer that is zeroed, or has failed, takes nothing. */
typedef struct {
    ws_path path, temporary; /* the latter is "" for a file that is changed in place */
    FILE *file;
    int failure;
    size_t size;
    char buffer[1 << 16];
} ws_writer;

/* Where the file grows. The attempt is 0 unless this process writes several in one folder at once. */
ws_path ws_writer_temporary(const char *path, int attempt);
bool ws_writer_open(ws_writer *writer, const char *path, ws_error *error);
/* Changes part of a file in place, from `offset` on, and creates the file if need be. */
bool ws_writer_open_at(ws_writer *writer, const char *path, size_t offset, ws_error *error);
void ws_writer_seek(ws_writer *writer, size_t offset);
void ws_writer_add(ws_writer *writer, const void *bytes, size_t count);
void ws_writer_format(ws_writer *writer, const char *format, ...) WS_PRINTF(2);
/* Either of these ends the writer. */
bool ws_writer_commit(ws_writer *writer, ws_error *error);
void ws_writer_discard(ws_writer *writer);

/* Puts a file or a folder's names on the disk itself. Without `wait` it only starts to. */
bool ws_sync_file(const char *path, bool wait, ws_error *error);

/* A whole file from a head and a body, either of which may be empty. */
bool ws_write_file(const char *path, const void *head, size_t head_size, const void *body, size_t body_size,
                   ws_error *error);
bool ws_write_at(const char *path, size_t offset, const void *bytes, size_t count, ws_error *error);

#endif
