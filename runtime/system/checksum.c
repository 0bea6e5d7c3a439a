/* Reads files through, and checksums them. It is apart from disk.c, which standalone programs carry without
 * zlib. */
#include "runtime/system/disk.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <zlib.h>

/* How much of a large file is in memory at once while it is read through. */
enum { CHUNK = 1 << 24 };

bool ws_read_file(const char *path, void **bytes, size_t *count, ws_error *error) {
    ws_auto_mapping file = {0};
    if (!ws_map_file(path, &file, error)) return false;
    *count = file.size;
    *bytes = malloc(file.size);
    /* Pages are let go as they are copied, so that the file is never in memory twice. */
    for (size_t at = 0; *bytes && at < file.size; at += CHUNK) {
        size_t size = file.size - at < CHUNK ? file.size - at : CHUNK;
        memcpy((char *)*bytes + at, file.bytes + at, size);
        madvise(file.bytes + at, size, MADV_DONTNEED);
    }
    return *bytes || ws_out_of_memory(error);
}

uint32_t ws_checksum(const void *bytes, size_t count) {
    enum { PARTS = 16, WORTH_THREADS = 1 << 24 };
    if (count < WORTH_THREADS) return (uint32_t)crc32_z(0, bytes, count);
    size_t part = count / PARTS, head = count - part * PARTS;
    const Bytef *body = (const Bytef *)bytes + head;
    uLong sums[PARTS], sum = crc32_z(0, bytes, head);
#pragma omp parallel for
    for (size_t k = 0; k < PARTS; k++) sums[k] = crc32_z(0, body + k * part, part);
    for (size_t k = 0; k < PARTS; k++) sum = crc32_combine(sum, sums[k], (z_off_t)part);
    return (uint32_t)sum;
}

uint32_t ws_file_checksum(const ws_mapping *file) {
    uLong sum = 0;
    for (size_t at = 0; at < file->size; at += CHUNK) {
        size_t size = file->size - at < CHUNK ? file->size - at : CHUNK;
        sum = crc32_combine(sum, ws_checksum(file->bytes + at, size), (z_off_t)size);
        madvise(file->bytes + at, size, MADV_DONTNEED);
    }
    return (uint32_t)sum;
}
