/* Bare values. Nothing in such a file says what it is, so a wrong size is reported with its likely cause. */
#include "runtime/io/formats/formats.h"

static bool type_named(const char *path, const char *word, ws_element *element, ws_error *error) {
    static const struct {
        const char *names;
        ws_element element;
    } types[] = {{"float32 f4 float single", {'f', 4, false}},
                 {"float64 f8 double", {'f', 8, false}},
                 {"float16 f2", {'f', 2, false}},
                 {"ibm", {'m', 4, true}},
                 {"int8 i1", {'i', 1, false}},
                 {"int16 i2", {'i', 2, false}},
                 {"int32 i4", {'i', 4, false}},
                 {"int64 i8", {'i', 8, false}},
                 {"uint8 u1", {'u', 1, false}},
                 {"uint16 u2", {'u', 2, false}},
                 {"uint32 u4", {'u', 4, false}},
                 {"uint64 u8", {'u', 8, false}}};
    for (size_t k = 0; k < sizeof types / sizeof *types; k++) {
        *element = types[k].element;
        if (ws_str_among(ws_str_of(word), types[k].names)) return true;
    }
    return ws_file_error(
        error, path,
        "unknown type '%s'; use float16, float32, float64, ibm, int8 to int64 or uint8 to uint64", word);
}

static ws_path likely_cause(size_t found, size_t size, int rank, const size_t *shape) {
    size_t count = ws_shape_count(rank, shape), column = shape[rank - 1] * size;
    if (found == count * 8) return (ws_path){"it looks like float64: set type to float64"};
    if (found == count * 4) return (ws_path){"it looks like float32: set type to float32"};
    if (found == count * 2) return (ws_path){"it is cut in half, or holds 16-bit values: set type"};
    if (found == count * size + 8)
        return (ws_path){"it looks like a Fortran record: write it with access='stream'"};
    if (found == count * size + count / shape[rank - 1] * 240)
        return (ws_path){"it looks like SU: set format to su"};
    if (rank == 2 && column && found % column == 0)
        return ws_path_format("it would fit %zu x %zu: check the sizes, and that it is not truncated",
                              found / column, shape[1]);
    if (rank == 2 && shape[0] && found % (shape[0] * size) == 0)
        return ws_path_format("it would fit %zu x %zu: check the sizes", shape[0], found / (shape[0] * size));
    return (ws_path){"check the sizes, and that the file is not truncated"};
}

static bool is_implausible(double value) {
    return value != 0 && !(fabs(value) > 1e-20 && fabs(value) < 1e20);
}

/* Swapped bytes scatter the exponents. True, with an example, if only the other order makes sense. */
static bool seems_swapped(const ws_mapping *file, ws_element element, double *as_read, double *swapped) {
    ws_element other = {element.kind, element.size, !element.big_endian};
    size_t count = file->size / element.size, step = count / 509 + 1, nonzero = 0, implausible = 0;
    for (size_t k = 0; k < count; k += step) {
        const unsigned char *bytes = file->bytes + k * element.size;
        double value = ws_element_value(element, bytes), other_value = ws_element_value(other, bytes);
        if (is_implausible(other_value)) return false;
        nonzero += other_value != 0;
        if ((is_implausible(value) || value == 0) && other_value > 0) {
            implausible++;
            *as_read = value;
            *swapped = other_value;
        }
    }
    return implausible * 10 > nonzero;
}

bool ws_raw_read(ws_mapping *file, const ws_read_options *options, ws_array *array, ws_error *error) {
    const char *type = options->type ? options->type : "float32";
    ws_element element;
    if (!type_named(file->path, type, &element, error) ||
        !ws_byte_order_named(file->path, options->byte_order, &element.big_endian, error))
        return false;
    if (file->size > 6 && memcmp(file->bytes, "\x93NUMPY", 6) == 0)
        return ws_file_error(error, file->path,
                             "this is an .npy file under another name; give it the extension .npy");

    size_t length = file->size / element.size;
    int rank = options->rank ? options->rank : 1;
    const size_t *shape = options->rank ? options->shape : &length;
    size_t expected = ws_shape_count(rank, shape) * element.size;
    if (expected != file->size && !options->rank)
        return ws_file_error(error, file->path,
                             "%zu bytes are no whole number of %s values; is the file truncated?", file->size,
                             type);
    if (expected != file->size)
        return ws_file_error(error, file->path,
                             "expected %zu bytes for %s %s values, but found %zu bytes; %s", expected,
                             ws_shape_name(rank, shape).text, type, file->size,
                             likely_cause(file->size, element.size, rank, shape).text);
    double as_read = 0, swapped = 0;
    if (!options->byte_order && element.kind == 'f' && seems_swapped(file, element, &as_read, &swapped))
        return ws_file_error(error, file->path,
                             "the byte order looks big-endian: a value reads as %g, but as %g with its bytes "
                             "swapped; set the byte order to big, or to little if the first is meant",
                             as_read, swapped);
    return ws_elements_load(file, 0, element, rank, shape, array, error);
}

bool ws_raw_write(const char *path, const ws_array *array, const char *type, ws_error *error) {
    ws_element element;
    if (!type_named(path, type ? type : "float32", &element, error)) return false;
    if (element.kind != 'f' || element.size < 4)
        return ws_file_error(error, path, "raw files are written as float32 or float64, not %s", type);
    ws_writer writer;
    if (!ws_writer_open(&writer, path, error)) return false;
    ws_elements_write(&writer, array, element.size == 4 ? WS_FLOAT32 : WS_FLOAT64);
    return ws_writer_commit(&writer, error);
}
