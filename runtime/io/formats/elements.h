/* The ways in which binary files store one number. */
#ifndef WS_ELEMENTS_H
#define WS_ELEMENTS_H

#include "runtime/io/io.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "files are mapped and written as little-endian");

typedef struct {
    char kind; /* NumPy's f, i, u or b, or m for IBM floats */
    size_t size;
    bool big_endian;
} ws_element;

bool ws_element_known(ws_element element);
static inline bool ws_element_is_integer(ws_element element) {
    return element.kind == 'i' || element.kind == 'u';
}
/* float64 where float32 would lose digits. */
ws_type ws_element_type(ws_element element);
double ws_element_value(ws_element element, const unsigned char *bytes);
/* Fills `count` values of the array, from index `first`. */
void ws_elements_decode(ws_element element, const unsigned char *bytes, size_t count, ws_array *array,
                        size_t first);

/* The values from `offset` to the end of the file, which must be just as many as the shape has. If they need
 * no conversion the array takes the mapping over. */
bool ws_elements_load(ws_mapping *file, size_t offset, ws_element element, int rank, const size_t *shape,
                      ws_array *array, ws_error *error);
/* Little-endian, in `type` whatever the array's own. */
void ws_elements_write(ws_writer *writer, const ws_array *array, ws_type type);

#endif
