/* The header of an .npy file of floats. It needs only libc, so that standalone programs can carry it. */
#ifndef WS_NPY_HEADER_H
#define WS_NPY_HEADER_H

#include "codegen/support/type.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>

/* Enough for six axes of any length. */
enum { WS_NPY_HEADER_ROOM = 256 };

/* Gives the header's size. The values follow it: little-endian, in C order. */
static inline size_t ws_npy_header(char header[WS_NPY_HEADER_ROOM], int rank, const size_t *shape,
                                   ws_type type) {
    const size_t room = WS_NPY_HEADER_ROOM;
    size_t used = 10;
    used += (size_t)snprintf(header + used, room - used,
                             "{'descr': '<f%d', 'fortran_order': False, 'shape': (", (int)ws_type_size(type));
    for (int k = 0; k < rank; k++)
        used += (size_t)snprintf(header + used, room - used, k ? ", %zu" : "%zu", shape[k]);
    used += (size_t)snprintf(header + used, room - used, rank == 1 ? ",), }" : "), }");
    size_t size = (used + 64) / 64 * 64;
    memset(header + used, ' ', size - used);
    header[size - 1] = '\n';
    const unsigned char start[10] = {0x93, 'N', 'U', 'M', 'P', 'Y', 1, 0, (unsigned char)(size - 10), 0};
    memcpy(header, start, sizeof start);
    return size;
}

#endif
