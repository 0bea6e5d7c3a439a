#include "runtime/device/array.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

bool ws_array_create(ws_array *array, int rank, const size_t *shape, ws_type type, ws_error *error) {
    *array = (ws_array){.rank = rank, .type = type};
    double bytes = (double)ws_type_size(type);
    for (int k = 0; k < rank; k++) {
        array->shape[k] = shape[k];
        bytes *= (double)shape[k];
    }
    if (bytes < (double)(SIZE_MAX / 4)) array->owned = calloc(ws_array_bytes(array) + 1, 1);
    array->data = array->owned;
    return array->data || ws_runtime_error(error, "out of memory: an array needs %.3g GB", bytes / 1e9);
}

ws_array ws_array_create_on(ws_device *device, ws_array like) {
    like.mapped_bytes = 0;
    like.device = device;
    like.stager = NULL;
    like.owned = like.data = ws_allocate(device, ws_array_bytes(&like));
    return like;
}

bool ws_array_create_staged(ws_array *array, ws_device *device, ws_array like, ws_error *error) {
    enum { LARGEST_STAGED = 1 << 26 }; /* page-locked memory is slow to get, and scarce */
    if (ws_is_host(device) || ws_array_bytes(&like) > LARGEST_STAGED)
        return ws_array_create(array, like.rank, like.shape, like.type, error);
    *array = (ws_array){like.rank, .type = like.type, .stager = device};
    memcpy(array->shape, like.shape, sizeof like.shape);
    array->owned = array->data = ws_allocate_staging(device, ws_array_bytes(&like));
    return ws_device_status(device, error);
}

bool ws_array_copy(const ws_array *to, const ws_array *from, ws_error *error) {
    size_t bytes = ws_array_bytes(from);
    ws_device *device = ws_is_host(to->device) ? from->device : to->device;
    if (ws_is_host(device)) {
        if (bytes) memcpy(to->data, from->data, bytes);
        return true;
    }
    if (ws_is_host(to->device)) {
        ws_download(device, to->data, from->data, bytes);
    } else if (ws_is_host(from->device)) {
        device->transfer(device, to->data, from->data, bytes, WS_UPLOAD);
    } else {
        if (device != from->device) device->follow(device, from->device);
        device->transfer(device, to->data, from->data, bytes, WS_ON_DEVICE);
        device->wait(device, true);
    }
    return ws_device_status(device, error);
}

bool ws_array_move(ws_array *array, ws_device *device, ws_error *error) {
    if (ws_is_host(device) && ws_is_host(array->device)) return true;
    if (!ws_is_host(device) && !ws_is_host(array->device)) {
        if (device->gpu != array->device->gpu)
            return ws_array_move(array, NULL, error) && ws_array_move(array, device, error);
        if (device != array->device) device->follow(device, array->device);
        return ws_device_status(device, error);
    }
    ws_array moved = device ? ws_array_create_on(device, *array) : (ws_array){0};
    bool ok = (device ? ws_device_status(device, error)
                      : ws_array_create(&moved, array->rank, array->shape, array->type, error)) &&
              ws_array_copy(&moved, array, error);
    ws_array_free(ok ? array : &moved);
    if (ok) *array = moved;
    return ok;
}

bool ws_array_detach(ws_array *array, ws_error *error) {
    if (!ws_is_host(array->device)) return ws_array_move(array, NULL, error);
    if (!array->mapped_bytes && !(array->device && array->owned)) return true;
    ws_array copy;
    if (!ws_array_create(&copy, array->rank, array->shape, array->type, error)) return false;
    memcpy(copy.data, array->data, ws_array_bytes(array));
    ws_array_free(array);
    *array = copy;
    return true;
}

void ws_array_free(ws_array *array) {
    if (array->device && array->owned)
        ws_release(array->device, array->owned);
    else if (array->stager)
        ws_release_staging(array->stager, array->owned);
    else if (array->mapped_bytes)
        munmap(array->owned, array->mapped_bytes);
    else
        free(array->owned);
    *array = (ws_array){0};
}

size_t ws_array_count(const ws_array *array) {
    size_t count = 1;
    for (int k = 0; k < array->rank; k++) count *= array->shape[k];
    return count;
}
