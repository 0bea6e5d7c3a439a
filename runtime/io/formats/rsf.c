/* Madagascar's RSF: key=value words, of which the last wins, and then the values or the name of their file.
 */
#include "runtime/io/formats/formats.h"

enum { RSF_AXES = 9 };
static const char end_of_header[] = "\f\f\004";

/* A missing key gives a string with no start. `axis` is appended to the key unless it is 0. */
static ws_str lookup(ws_str header, const char *key, int axis) {
    char wanted[32];
    size_t length = (size_t)snprintf(wanted, sizeof wanted, axis ? "%s%d=" : "%s=", key, axis);
    ws_str value = {0};
    for (const char *c = header.start, *end = c + header.length; c < end; c++) {
        const char *word = c;
        for (bool quoted = false; c < end && *c != '\n' && (quoted || (unsigned char)*c > ' '); c++)
            if (*c == '"') quoted = !quoted;
        if ((size_t)(c - word) >= length && memcmp(word, wanted, length) == 0)
            value = (ws_str){word + length, (size_t)(c - word) - length};
        if (c == end) break;
    }
    if (value.length >= 2 && (value.start[0] == '"' || value.start[0] == '\''))
        value = (ws_str){value.start + 1, value.length - 2};
    return value;
}

static bool read_axis(ws_str header, const char *path, int number, size_t *size, ws_file_axis *axis,
                      ws_error *error) {
    double count = 1;
    *axis = (ws_file_axis){0};
    const char *keys[] = {"n", "d", "o"};
    double *values[] = {&count, &axis->spacing, &axis->origin};
    for (int k = 0; k < 3; k++) {
        ws_str text = lookup(header, keys[k], number);
        if (!text.start) continue;
        if (!ws_parse_number(text, '.', values[k]) || !isfinite(*values[k]) || count < 1 || count > 1e15 ||
            count != floor(count))
            return ws_file_error(error, path, "%s%d=%.*s in the header is not a valid number", keys[k],
                                 number, ws_str_shown(text), text.start);
    }
    *size = (size_t)count;
    ws_str label = lookup(header, "label", number), unit = lookup(header, "unit", number);
    double factor = ws_metres_in(unit) + ws_seconds_in(unit);
    if (factor > 0) {
        axis->spacing *= factor;
        axis->origin *= factor;
        unit = ws_str_of(ws_metres_in(unit) > 0 ? "m" : "s");
    }
    if (label.start) snprintf(axis->label, sizeof axis->label, "%.*s", ws_str_shown(label), label.start);
    if (unit.start) snprintf(axis->unit, sizeof axis->unit, "%.*s", ws_str_shown(unit), unit.start);
    return true;
}

static bool read_element(ws_str header, const char *path, ws_element *element, ws_error *error) {
    static const struct {
        const char *names;
        char kind;
        size_t size;
    } types[] = {{"native_float xdr_float ascii_float", 'f', 4},
                 {"native_double xdr_double", 'f', 8},
                 {"native_int xdr_int ascii_int", 'i', 4},
                 {"native_short xdr_short", 'i', 2},
                 {"native_long xdr_long", 'i', 8},
                 {"native_char xdr_char", 'i', 1},
                 {"native_uchar xdr_uchar", 'u', 1}};
    ws_str name = lookup(header, "data_format", 0);
    if (!name.start) name = ws_str_of("native_float");
    for (size_t k = 0; k < sizeof types / sizeof *types; k++) {
        if (!ws_str_among(name, types[k].names)) continue;
        /* Text has no size. */
        char form = ws_ascii_lower(name.start[0]);
        *element = (ws_element){types[k].kind, form == 'a' ? 0 : types[k].size, form == 'x'};
        return true;
    }
    return ws_file_error(error, path, "data_format=%.*s is not real numbers; convert it with sfdd or sfreal",
                         ws_str_shown(name), name.start);
}

static bool load_ascii(const ws_mapping *file, size_t offset, int rank, const size_t *shape, ws_array *array,
                       ws_error *error) {
    size_t count = ws_shape_count(rank, shape), found = 0;
    bool fits = count <= file->size;
    if (fits && !ws_array_create(array, rank, shape, WS_FLOAT64, error)) return false;
    for (size_t at = offset; at < file->size; at++) {
        size_t start = at;
        while (at < file->size && file->bytes[at] > ' ') at++;
        if (at == start) continue;
        ws_str word = {(const char *)file->bytes + start, at - start};
        double value;
        if (!ws_parse_number(word, '.', &value))
            return ws_file_error(error, file->path, "'%.*s' is not a number", ws_str_shown(word), word.start);
        if (fits && found < count) ws_array_set(array, found, value);
        found++;
    }
    return found == count || ws_file_error(error, file->path,
                                           "the header promises %zu values, but there are %zu", count, found);
}

/* Headers often name a path on the machine that wrote them, so the header's own folder is tried too. */
static ws_path find_values(const char *header_path, ws_str in) {
    ws_path stated = ws_path_format("%.*s", (int)in.length, in.start);
    ws_path near = stated.text[0] == '/' ? stated : ws_path_beside(header_path, stated.text);
    if (ws_path_exists(near.text)) return near;
    ws_path moved = ws_path_beside(header_path, ws_path_name(stated.text));
    return ws_path_exists(moved.text) ? moved : stated;
}

static ws_str header_of(const ws_mapping *file) {
    const unsigned char *mark = memmem(file->bytes, file->size, end_of_header, strlen(end_of_header));
    return (ws_str){(const char *)file->bytes, mark ? (size_t)(mark - file->bytes) : file->size};
}

static bool names_a_file(ws_str in) { return in.start && !ws_str_among(in, "stdin"); }

void ws_add_data_input(ws_write_policy *policy, const char *path) {
    ws_auto_mapping file = {0};
    json_auto_t *records = ws_list_seg2_files(path);
    for (size_t k = 0; k < json_array_size(records); k++)
        ws_add_input(policy, json_string_value(json_array_get(records, k)));
    if (!json_array_size(records)) ws_add_input(policy, path);
    if (!ws_str_among(ws_str_of(ws_path_extension(path)), "rsf") || !ws_map_file(path, &file, &(ws_error){0}))
        return;
    ws_str in = lookup(header_of(&file), "in", 0);
    if (names_a_file(in)) ws_add_input(policy, find_values(path, in).text);
}

bool ws_rsf_read(ws_mapping *file, ws_array *array, ws_file_axis *axes, ws_error *error) {
    ws_str header = header_of(file), in = lookup(header, "in", 0);
    bool mark = header.length < file->size;
    if (!lookup(header, "n", 1).start || (!in.start && !mark))
        return ws_file_error(error, file->path, "this is not an RSF header: it lacks n1= or in=");
    size_t sizes[RSF_AXES], shape[WS_MAX_RANK];
    ws_file_axis found[RSF_AXES];
    int rank = 1;
    for (int k = 0; k < RSF_AXES; k++) {
        if (!read_axis(header, file->path, k + 1, &sizes[k], &found[k], error)) return false;
        if (sizes[k] > 1) rank = k + 1;
    }
    if (rank > WS_MAX_RANK)
        return ws_file_error(error, file->path, "it has %d axes; at most %d are read", rank, WS_MAX_RANK);
    for (int k = 0; k < rank; k++) {
        shape[k] = sizes[rank - 1 - k];
        axes[k] = found[rank - 1 - k];
    }
    ws_element element;
    if (!read_element(header, file->path, &element, error)) return false;

    ws_path path = names_a_file(in) ? find_values(file->path, in) : (ws_path){""};
    ws_auto_mapping apart = {0};
    if (names_a_file(in) && !ws_map_file(path.text, &apart, error))
        return ws_file_error(error, file->path, "its values are missing: %s; put that file beside the header",
                             error->message);
    ws_mapping *values = apart.bytes ? &apart : file;
    size_t offset = apart.bytes ? 0 : mark ? header.length + strlen(end_of_header) : file->size;
    return element.size ? ws_elements_load(values, offset, element, rank, shape, array, error)
                        : load_ascii(values, offset, rank, shape, array, error);
}

static bool can_be_quoted(const char *value) { return *value && !strpbrk(value, "\"\n"); }

/* Header and values go in one file, which can be moved and is replaced in one step. */
bool ws_rsf_write(const char *path, const ws_array *array, const ws_file_axis *axes, ws_error *error) {
    ws_writer file;
    if (!ws_writer_open(&file, path, error)) return false;
    ws_writer_format(&file, "wavesmith " WAVESMITH_VERSION "%s", array->rank ? "" : "\n\tn1=1");
    for (int n = 1; n <= array->rank; n++) {
        const ws_file_axis *axis = &axes[array->rank - n];
        ws_writer_format(&file, "\n\tn%d=%zu", n, array->shape[array->rank - n]);
        if (axis->spacing != 0) ws_writer_format(&file, " d%d=%s", n, ws_number(axis->spacing, false).text);
        if (axis->spacing != 0 || axis->origin != 0)
            ws_writer_format(&file, " o%d=%s", n, ws_number(axis->origin, false).text);
        if (can_be_quoted(axis->label)) ws_writer_format(&file, " label%d=\"%s\"", n, axis->label);
        if (can_be_quoted(axis->unit)) ws_writer_format(&file, " unit%d=\"%s\"", n, axis->unit);
    }
    ws_writer_format(&file, "\n\tdata_format=\"native_float\" esize=4 in=\"stdin\"\n");
    while ((file.size + strlen(end_of_header)) % sizeof(float)) ws_writer_add(&file, "\n", 1);
    ws_writer_format(&file, "%s", end_of_header);
    ws_elements_write(&file, array, WS_FLOAT32);
    return ws_writer_commit(&file, error);
}
