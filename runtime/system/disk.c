#include "runtime/system/disk.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

ws_path ws_path_format(const char *format, ...) {
    ws_path path;
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(path.text, sizeof path.text, format, arguments);
    va_end(arguments);
    if (length < 0 || (size_t)length >= sizeof path.text) path.text[0] = '\0';
    return path;
}

const char *ws_path_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

const char *ws_path_extension(const char *path) {
    const char *point = strrchr(ws_path_name(path), '.');
    return point ? point + 1 : "";
}

ws_path ws_path_beside(const char *path, const char *name) {
    return ws_path_format("%.*s%s", (int)(ws_path_name(path) - path), path, name);
}

bool ws_path_exists(const char *path) { return access(path, F_OK) == 0; }

bool ws_same_file(const char *a, const char *b) {
    struct stat first, second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

double ws_modified_at(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 ? (double)status.st_mtim.tv_sec + 1e-9 * (double)status.st_mtim.tv_nsec
                                    : 0;
}

bool ws_make_folder(const char *path, ws_error *error) {
    ws_path parent = ws_path_format("%s/", path);
    int cause = ENOENT;
    for (char *slash = strchr(parent.text, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        cause = mkdir(parent.text, 0777) == 0 ? 0 : errno;
        *slash = '/';
    }
    struct stat status;
    if (stat(path, &status) == 0 && S_ISDIR(status.st_mode)) return true;
    return ws_file_error(error, path, "cannot make this folder: %s; choose another",
                         cause == EEXIST ? "a file has its name" : strerror(cause));
}

static bool map_descriptor(int descriptor, ws_mapping *file, ws_error *error) {
    struct stat status;
    if (fstat(descriptor, &status) != 0 || !S_ISREG(status.st_mode))
        return ws_file_error(error, file->path, "this is a folder, a pipe or a device; name a file");
    if (status.st_size == 0) return ws_file_error(error, file->path, "the file is empty");
    size_t size = (size_t)status.st_size;
    void *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, descriptor, 0);
    if (bytes == MAP_FAILED)
        return ws_file_error(error, file->path, "cannot map its %zu bytes: %s", size, strerror(errno));
    file->bytes = bytes;
    file->size = size;
    return true;
}

bool ws_map_file(const char *path, ws_mapping *file, ws_error *error) {
    *file = (ws_mapping){.path = path};
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0) return ws_file_error(error, path, "cannot open it: %s", strerror(errno));
    bool ok = map_descriptor(descriptor, file, error);
    close(descriptor);
    return ok;
}

void ws_unmap(ws_mapping *file) {
    if (file->bytes) munmap(file->bytes, file->size);
    file->bytes = NULL;
}

static bool cannot_write(const char *path, int cause, ws_error *error) {
    return ws_runtime_error(error, "%s: cannot write it: %s", path, strerror(cause));
}

ws_path ws_writer_temporary(const char *path, int attempt) {
    return ws_path_beside(path, ws_path_format(".wavesmith-%ld-%d.part", (long)getpid(), attempt).text);
}

static bool open_stream(ws_writer *writer, const char *path, int flags) {
    int descriptor = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | flags, 0666);
    if (descriptor >= 0 && !(writer->file = fdopen(descriptor, "w"))) close(descriptor);
    if (writer->file) setbuffer(writer->file, writer->buffer, sizeof writer->buffer);
    return writer->file;
}

/* Keeps the cause of the first call that failed. */
static void check(ws_writer *writer, bool succeeded) {
    if (!succeeded && !writer->failure) writer->failure = errno;
}

bool ws_writer_open(ws_writer *writer, const char *path, ws_error *error) {
    *writer = (ws_writer){.path = ws_path_format("%s", path)};
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return ws_file_error(error, path, "this is a folder, a pipe or a device; name a file");
    for (int attempt = 0; attempt < 1000; attempt++) {
        writer->temporary = ws_writer_temporary(path, attempt);
        if (open_stream(writer, writer->temporary.text, O_EXCL)) return true;
        if (errno != EEXIST) break;
    }
    if (errno == ENOSPC || errno == EDQUOT) return cannot_write(path, errno, error);
    return ws_file_error(error, path, "cannot create it: %s",
                         errno == ENOENT ? "its folder does not exist" : strerror(errno));
}

void ws_writer_seek(ws_writer *writer, size_t offset) {
    check(writer, fseeko(writer->file, (off_t)offset, SEEK_SET) == 0);
}

bool ws_writer_open_at(ws_writer *writer, const char *path, size_t offset, ws_error *error) {
    *writer = (ws_writer){.path = ws_path_format("%s", path)};
    if (!open_stream(writer, path, 0)) return cannot_write(path, errno, error);
    ws_writer_seek(writer, offset);
    return true;
}

void ws_writer_add(ws_writer *writer, const void *bytes, size_t count) {
    if (writer->file && !writer->failure && count) check(writer, fwrite(bytes, count, 1, writer->file) == 1);
    writer->size += count;
}

void ws_writer_format(ws_writer *writer, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int count = writer->file && !writer->failure ? vfprintf(writer->file, format, arguments) : 0;
    va_end(arguments);
    check(writer, count >= 0);
    writer->size += (size_t)count;
}

/* Some file systems cannot sync, and are used without. */
static bool sync_descriptor(int descriptor) {
    return fdatasync(descriptor) == 0 || errno == EINVAL || errno == ENOSYS || errno == ENOTSUP;
}

bool ws_sync_file(const char *path, bool wait, ws_error *error) {
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) return cannot_write(path, errno, error);
    if (!wait) sync_file_range(descriptor, 0, 0, SYNC_FILE_RANGE_WRITE);
    int failure = wait && !sync_descriptor(descriptor) ? errno : 0;
    close(descriptor);
    return !failure || cannot_write(path, failure, error);
}

bool ws_writer_commit(ws_writer *writer, ws_error *error) {
    const char *path = writer->path.text, *temporary = writer->temporary.text;
    check(writer, fflush(writer->file) == 0);
    /* Else a power cut could take both the old file and the new. */
    if (*temporary && ws_path_exists(path)) check(writer, sync_descriptor(fileno(writer->file)));
    check(writer, fclose(writer->file) == 0);
    writer->file = NULL;
    if (*temporary && !writer->failure) check(writer, rename(temporary, path) == 0);
    if (writer->failure) unlink(temporary);
    return !writer->failure || cannot_write(path, writer->failure, error);
}

void ws_writer_discard(ws_writer *writer) {
    if (!writer->file) return;
    fclose(writer->file);
    writer->file = NULL;
    unlink(writer->temporary.text);
}

bool ws_write_file(const char *path, const void *head, size_t head_size, const void *body, size_t body_size,
                   ws_error *error) {
    ws_writer writer;
    if (!ws_writer_open(&writer, path, error)) return false;
    ws_writer_add(&writer, head, head_size);
    ws_writer_add(&writer, body, body_size);
    return ws_writer_commit(&writer, error);
}

bool ws_write_at(const char *path, size_t offset, const void *bytes, size_t count, ws_error *error) {
    ws_writer writer;
    if (!ws_writer_open_at(&writer, path, offset, error)) return false;
    ws_writer_add(&writer, bytes, count);
    return ws_writer_commit(&writer, error);
}
