/* A growing list of any type. A zeroed one is empty; after a failed allocation it stays `failed` and takes no
 * more. The owner frees `items`. */
#ifndef WS_VECTOR_H
#define WS_VECTOR_H

#include <limits.h>
#include <stdbool.h>
#include <stdlib.h>

#define WS_VECTOR(type)                                                                                      \
    struct {                                                                                                 \
        type *items;                                                                                         \
        int count, capacity;                                                                                 \
        bool failed;                                                                                         \
    }

/* Gives the items, with room for `needed` of them unless it sets `failed`. */
static inline void *ws_grow_vector(void *items, size_t size, size_t needed, int *capacity, bool *failed) {
    if (*failed || needed <= (size_t)*capacity) return items;
    void *grown = needed < INT_MAX / 4 ? realloc(items, (2 * needed + 16) * size) : NULL;
    if (grown) *capacity = (int)(2 * needed + 16);
    *failed = !grown;
    return grown ? grown : items;
}

/* Makes room for `more` items, and is false if it cannot. */
#define WS_RESERVE(vector, more)                                                                             \
    ((vector)->items =                                                                                       \
         ws_grow_vector((vector)->items, sizeof *(vector)->items, (size_t)(vector)->count + (size_t)(more),  \
                        &(vector)->capacity, &(vector)->failed),                                             \
     !(vector)->failed)

#define WS_APPEND(vector, ...)                                                                               \
    do {                                                                                                     \
        if (WS_RESERVE(vector, 1)) (vector)->items[(vector)->count] = (__VA_ARGS__), (vector)->count++;      \
    } while (0)

#endif
