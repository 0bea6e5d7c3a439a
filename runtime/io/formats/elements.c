#include "runtime/io/formats/formats.h"

bool ws_element_known(ws_element element) {
    size_t size = element.size;
    if (element.kind == 'f') return size == 2 || size == 4 || size == 8 || size == sizeof(long double);
    if (element.kind == 'b') return size == 1;
    return ws_element_is_integer(element) && (size == 1 || size == 2 || size == 4 || size == 8);
}

ws_type ws_element_type(ws_element element) {
    bool wide = element.size > 4 || (element.size == 4 && ws_element_is_integer(element));
    return wide ? WS_FLOAT64 : WS_FLOAT32;
}

static double half_value(uint64_t bits) {
    int exponent = (int)(bits >> 10 & 31);
    double fraction = (double)(bits & 1023);
    double magnitude = exponent == 31  ? (fraction > 0 ? NAN : INFINITY)
                       : exponent == 0 ? ldexp(fraction, -24)
                                       : ldexp(fraction + 1024, exponent - 25);
    return bits >> 15 ? -magnitude : magnitude;
}

/* From the definition, which also holds for words that are not normalised. */
static double ibm_value(uint64_t bits) {
    uint64_t power_bits = (bits >> 31) << 63 | ((bits >> 24 & 127) * 4 + 1023 - 256 - 24) << 52;
    double power;
    memcpy(&power, &power_bits, sizeof power);
    return (double)(bits & 0xffffff) * power;
}

static double long_value(const unsigned char *bytes, bool big_endian) {
    unsigned char ordered[sizeof(long double)];
    for (size_t k = 0; k < sizeof ordered; k++) ordered[k] = bytes[big_endian ? sizeof ordered - 1 - k : k];
    long double value;
    memcpy(&value, ordered, sizeof value);
    return (double)value;
}

static inline double value_of(ws_element element, const unsigned char *bytes) {
    if (element.size > 8) return long_value(bytes, element.big_endian);
    uint64_t bits = 0;
    size_t spare = 64 - 8 * element.size;
    memcpy(&bits, bytes, element.size);
    if (element.big_endian) bits = __builtin_bswap64(bits) >> spare;
    if (element.kind == 'm') return ibm_value(bits);
    if (element.kind == 'i') return (double)((int64_t)(bits << spare) >> spare);
    if (element.kind != 'f') return (double)bits;
    if (element.size == 2) return half_value(bits);
    union {
        uint64_t bits;
        float narrow;
        double wide;
    } number = {bits};
    return element.size == 4 ? number.narrow : number.wide;
}

double ws_element_value(ws_element element, const unsigned char *bytes) { return value_of(element, bytes); }

void ws_elements_decode(ws_element element, const unsigned char *bytes, size_t count, ws_array *array,
                        size_t first) {
    if (element.size == 4) { /* the common case, with the size known to the compiler */
        ws_element word = {element.kind, 4, element.big_endian};
        for (size_t k = 0; k < count; k++) ws_array_set(array, first + k, value_of(word, bytes + 4 * k));
    } else {
        for (size_t k = 0; k < count; k++)
            ws_array_set(array, first + k, value_of(element, bytes + element.size * k));
    }
}

bool ws_elements_load(ws_mapping *file, size_t offset, ws_element element, int rank, const size_t *shape,
                      ws_array *array, ws_error *error) {
    size_t count = ws_shape_count(rank, shape), found = file->size - offset;
    if (found != count * element.size)
        return ws_file_error(error, file->path,
                             "the header promises %s values in %zu bytes, but there are %zu bytes; %s",
                             ws_shape_name(rank, shape).text, count * element.size, found,
                             found < count * element.size ? "the file is truncated, so copy or write it again"
                                                          : "the header does not describe these data");
    ws_type type = ws_element_type(element);
    if (element.kind == 'f' && element.size == ws_type_size(type) && !element.big_endian &&
        offset % element.size == 0) {
        *array = (ws_array){.rank = rank, .type = type, .data = file->bytes + offset};
        memcpy(array->shape, shape, (size_t)rank * sizeof *shape);
        array->owned = file->bytes;
        array->mapped_bytes = file->size;
        file->bytes = NULL;
        return true;
    }
    if (!ws_array_create(array, rank, shape, type, error)) return false;
    ws_elements_decode(element, file->bytes + offset, count, array, 0);
    return true;
}

void ws_elements_write(ws_writer *writer, const ws_array *array, ws_type type) {
    enum { BLOCK = 4096 };
    if (array->type == type) ws_writer_add(writer, array->data, ws_array_bytes(array));
    for (size_t first = 0, count = ws_array_count(array); array->type != type && first < count;
         first += BLOCK) {
        union {
            float narrow[BLOCK];
            double wide[BLOCK];
        } room;
        ws_array block = {
            .rank = 1, .shape = {count - first < BLOCK ? count - first : BLOCK}, .type = type, .data = &room};
        for (size_t k = 0; k < block.shape[0]; k++) ws_array_set(&block, k, ws_array_get(array, first + k));
        ws_writer_add(writer, &room, ws_array_bytes(&block));
    }
}
