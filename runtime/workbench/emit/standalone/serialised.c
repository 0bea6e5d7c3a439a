#include "runtime/workbench/emit/standalone/standalone.h"

#include <errno.h>
#include <sys/stat.h>

static char *read_whole(const char *path, size_t *size, ws_arena *arena, ws_error *error) {
    FILE *file = fopen(path, "rb");
    struct stat status;
    char *bytes = NULL;
    if (!file || fstat(fileno(file), &status) != 0)
        (void)ws_input_error(error, ((ws_place){path, 0}),
                             "%s; run in the folder that holds inputs, or name it", strerror(errno));
    else if ((bytes = ws_arena_alloc(arena, (size_t)status.st_size, 1)))
        *size = fread(bytes, 1, (size_t)status.st_size, file);
    else
        (void)ws_out_of_memory(error);
    if (file) fclose(file);
    return bytes;
}

void *ws_load_serialised(const char *path, uint64_t kernels, ws_arena *arena, ws_error *error) {
    size_t size = 0;
    char *bytes = read_whole(path, &size, arena, error);
    if (!bytes) return NULL;
    const ws_serialised_header *header = (const ws_serialised_header *)bytes;
    bool whole = size > sizeof *header &&
                 memcmp(header->magic, WS_SERIALISED_MAGIC, sizeof header->magic) == 0 &&
                 header->size == size && header->pointer_count < (size - sizeof *header) / sizeof(uint64_t) &&
                 header->checksum == ws_serialised_checksum(bytes, size);
    if (!whole || header->kernels != kernels) {
        (void)ws_input_error(error, ((ws_place){path, 0}), "it %s; emit the folder again",
                             whole ? "was made for other kernels" : "is damaged");
        return NULL;
    }
    const uint64_t *places = (const uint64_t *)(bytes + size) - header->pointer_count;
    for (uint64_t k = 0; k < header->pointer_count; k++) {
        uint64_t offset;
        memcpy(&offset, bytes + places[k], sizeof offset);
        memcpy(bytes + places[k], &(char *){bytes + offset}, sizeof offset);
    }
    return bytes + sizeof *header;
}
