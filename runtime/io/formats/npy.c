/* NumPy's format, versions 1 to 3. */
#include "runtime/io/formats/formats.h"
#include "runtime/io/npy_header.h"

typedef struct {
    ws_element element;
    bool fortran_order;
    int rank;
    size_t shape[WS_MAX_RANK];
} description;

/* Where a key's value starts in the header's Python dictionary; "" if it is not there. */
static const char *value_of(const char *header, const char *key) {
    const char *c = strstr(header, key);
    if (!c) return "";
    c += strlen(key);
    return c + strspn(c + (*c != '\0'), " :") + (*c != '\0');
}

static bool parse_type(const char *c, ws_element *element) {
    if (*c != '\'' && *c != '"') return false;
    char quote = *c++;
    element->big_endian = *c == '>';
    if (*c && strchr("<>|=", *c)) c++;
    if (!*c || !ws_is_digit(c[1])) return false;
    char *end;
    element->kind = *c;
    element->size = strtoul(c + 1, &end, 10);
    return *end == quote && ws_element_known(*element);
}

static bool parse_shape(const char *c, description *found) {
    if (*c++ != '(') return false;
    for (c += strspn(c, " "); *c != ')'; c += strspn(c, "L, ")) {
        if (!ws_is_digit(*c) || found->rank == WS_MAX_RANK) return false;
        char *end;
        found->shape[found->rank++] = strtoull(c, &end, 10);
        c = end;
    }
    return true;
}

static bool describe(const char *header, const char *path, description *found, ws_error *error) {
    const char *type = value_of(header, "descr"), *order = value_of(header, "fortran_order");
    found->fortran_order = strncmp(order, "True", 4) == 0;
    if (!*type || (!found->fortran_order && strncmp(order, "False", 5) != 0) ||
        !parse_shape(value_of(header, "shape"), found))
        return ws_file_error(error, path,
                             "the .npy header is damaged, or has over %d axes; save the array again",
                             WS_MAX_RANK);
    if (parse_type(type, &found->element)) return true;
    return ws_file_error(error, path,
                         "its dtype %.*s is not real numbers (it may be complex, text, objects or records); "
                         "save it as float32 or float64",
                         ws_str_shown((ws_str){type, strcspn(type, ",")}), type);
}

bool ws_npy_read(ws_mapping *file, ws_array *array, ws_error *error) {
    const unsigned char *bytes = file->bytes;
    if (file->size < 12 || memcmp(bytes, "\x93NUMPY", 6) != 0)
        return ws_file_error(error, file->path,
                             "this is not an .npy file; write it with numpy.save, or if it holds bare values "
                             "give it the extension .bin");
    if (bytes[6] < 1 || bytes[6] > 3)
        return ws_file_error(error, file->path, ".npy version %d is unknown; save it as version 1, 2 or 3",
                             bytes[6]);
    ws_element length_field = {'u', bytes[6] == 1 ? 2 : 4, false};
    size_t start = 8 + length_field.size, length = (size_t)ws_element_value(length_field, bytes + 8);
    if (length > file->size - start)
        return ws_file_error(error, file->path,
                             "the file is truncated within its header; copy or write it again");

    ws_auto_text header = {0};
    ws_text_append(&header, (const char *)bytes + start, length);
    if (header.failed) return ws_out_of_memory(error);
    description found = {0};
    if (!describe(header.data, file->path, &found, error)) return false;
    size_t stored[WS_MAX_RANK];
    for (int k = 0; k < found.rank; k++)
        stored[k] = found.shape[found.fortran_order ? found.rank - 1 - k : k];
    return ws_elements_load(file, start + length, found.element, found.rank, stored, array, error) &&
           (!found.fortran_order || ws_array_transpose(array, (ws_file_axis[WS_MAX_RANK]){{0}}, error));
}

bool ws_npy_write(const char *path, const ws_array *array, ws_error *error) {
    char header[WS_NPY_HEADER_ROOM];
    size_t size = ws_npy_header(header, array->rank, array->shape, array->type);
    return ws_write_file(path, header, size, array->data, ws_array_bytes(array), error);
}
