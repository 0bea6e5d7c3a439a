/* SEG-2, the format of engineering seismographs and some radars. A file holds one shot. It starts with
 * pointers to its traces, and the file and each trace have a list of keywords with their values as text. */
#include "runtime/io/formats/formats.h"

#include "codegen/support/vector.h"

#include <dirent.h>

enum { FILE_ID = 0x3a55, TRACE_ID = 0x4422, FIXED_BYTES = 32, PACKED_FORMAT = 3 };

typedef struct {
    const unsigned char *samples;
    int format;
    bool big_endian;
    double scale;
} seg2_trace;

struct ws_seg2 {
    WS_VECTOR(ws_mapping) files;
    WS_VECTOR(seg2_trace) traces;
    WS_VECTOR(ws_trace_row) rows; /* until the table takes them */
    json_t *paths;
};

static bool is_big_endian(const ws_mapping *file) { return file->bytes[0] == FILE_ID >> 8; }

static size_t count_at(const ws_mapping *file, size_t byte, size_t size) {
    return (size_t)ws_element_value((ws_element){'u', size, is_big_endian(file)}, file->bytes + byte);
}

bool ws_is_seg2(const ws_mapping *file) {
    return file->size >= FIXED_BYTES && count_at(file, 0, 2) == FILE_ID && count_at(file, 2, 2) < 256 &&
           count_at(file, 4, 2) >= 4 * count_at(file, 6, 2) && file->bytes[8] >= 1 && file->bytes[8] <= 2;
}

/* Each string starts with its length. A trace's strings come first, and then the file's. */
typedef struct {
    const ws_mapping *file;
    size_t first[2], end[2];
} keywords;

/* Empty if it is not there. */
static ws_str value_of(const keywords *list, const char *keyword) {
    size_t letters = strlen(keyword);
    for (int part = 0; part < 2; part++)
        for (size_t at = list->first[part], size; at + 2 <= list->end[part]; at += size) {
            size = count_at(list->file, at, 2);
            if (size < 2 || at + size > list->end[part]) break;
            const char *start = (const char *)list->file->bytes + at + 2;
            ws_str text = ws_str_trim((ws_str){start, strnlen(start, size - 2)});
            while (text.length && text.start[text.length - 1] == (char)list->file->bytes[9]) text.length--;
            if (text.length > letters && ws_str_same((ws_str){text.start, letters}, ws_str_of(keyword)) &&
                (unsigned char)text.start[letters] <= ' ')
                return ws_str_trim((ws_str){text.start + letters, text.length - letters});
        }
    return (ws_str){"", 0};
}

/* Reads up to `most` numbers, and leaves the rest as they are. Gives how many there were, or -1. */
static int read_numbers(const keywords *list, const char *keyword, int most, double *numbers,
                        ws_error *error) {
    ws_str whole = value_of(list, keyword), rest = whole;
    int count = 0;
    for (; rest.length && count < most; count++) {
        ws_str word = {rest.start, 0};
        while (word.length < rest.length && (unsigned char)word.start[word.length] > ' ') word.length++;
        if (!(ws_parse_number(word, '.', &numbers[count]) || ws_parse_number(word, ',', &numbers[count])) ||
            !(fabs(numbers[count]) < 1e12))
            return (void)ws_file_error(error, list->file->path,
                                       "its %s is '%.*s', where numbers are expected", keyword,
                                       ws_str_shown(whole), whole.start),
                   -1;
        rest = ws_str_trim((ws_str){rest.start + word.length, rest.length - word.length});
    }
    return count;
}

static bool read_positions(const keywords *list, ws_trace_table *table, ws_trace_row *row, ws_error *error) {
    ws_str unit = value_of(list, "UNITS");
    double metres = !unit.length || ws_str_among(unit, "none") ? 1 : ws_metres_in(unit);
    if (metres == 0)
        return ws_file_error(error, list->file->path,
                             "its UNITS are '%.*s', which is no known unit of length", ws_str_shown(unit),
                             unit.start);
    for (int end = WS_AT_RECEIVER; end >= 0; end--) {
        double *at = row->at[end];
        int count =
            read_numbers(list, end == WS_AT_SOURCE ? "SOURCE_LOCATION" : "RECEIVER_LOCATION", 3, at, error);
        if (count < 0) return false;
        /* Positions that were never set are 0. Seismographs write two decimals, and the third number is an
         * elevation. */
        bool is_set =
            count > 0 && (at[0] != 0 || at[1] != 0 || ws_trace_table_locates(table, WS_AT_RECEIVER));
        for (int k = 0; k < 3; k++) {
            if (k < 2 ? is_set : at[2] != 0) table->resolution[end][k] = 0.01 * metres;
            at[k] = k < 2 ? at[k] * metres : 0.0 - at[k] * metres;
        }
    }
    return true;
}

static bool add_trace(ws_trace_table *table, keywords list, size_t number, ws_error *error) {
    static const size_t bytes_of_four[] = {0, 8, 16, 10, 16, 32};
    struct ws_seg2 *seg2 = table->seg2;
    const ws_mapping *file = list.file;
    size_t at = count_at(file, FIXED_BYTES + 4 * number, 4);
    if (at + FIXED_BYTES > file->size)
        return ws_file_error(error, file->path, "it ends before trace %zu; the file is truncated", number);
    size_t head = count_at(file, at + 2, 2), samples = count_at(file, at + 8, 4),
           format = file->bytes[at + 12];
    if (count_at(file, at, 2) != TRACE_ID || head < FIXED_BYTES || format < 1 || format > 5 || !samples)
        return ws_file_error(error, file->path, "the descriptor of trace %zu is damaged", number);
    if (at + head + (format == PACKED_FORMAT ? (samples + 3) / 4 * 10 : samples * bytes_of_four[format] / 4) >
        file->size)
        return ws_file_error(error, file->path, "it ends within trace %zu; the file is truncated", number);
    list.first[0] = at + FIXED_BYTES;
    list.end[0] = at + head;

    double interval = 0, factor = 1, stack = 1, channel = (double)number + 1;
    ws_trace_row row = {.record = seg2->files.count, .place = (size_t)seg2->rows.count};
    const struct {
        const char *keyword;
        double *value;
    } wanted[] = {{"SAMPLE_INTERVAL", &interval},
                  {"DELAY", &row.start},
                  {"DESCALING_FACTOR", &factor},
                  {"STACK", &stack},
                  {"CHANNEL_NUMBER", &channel}};
    for (size_t k = 0; k < sizeof wanted / sizeof *wanted; k++)
        if (read_numbers(&list, wanted[k].keyword, 1, wanted[k].value, error) < 0) return false;
    if (!(interval > 0))
        return ws_file_error(error, file->path, "trace %zu has no SAMPLE_INTERVAL above 0", number);
    if (seg2->rows.count && (samples != table->samples || interval != table->interval))
        return ws_file_error(error, file->path,
                             "trace %zu differs from the first in its length or its sample interval; "
                             "resample all traces alike",
                             number);
    table->samples = samples;
    table->interval = interval;
    ws_str type = value_of(&list, "TRACE_TYPE");
    row.shot = ws_str_among(type, "test_data uphole") ? -1 : 0;
    row.weight = row.shot == 0 && !ws_str_among(type, "dead");
    row.channel = (int)fmin(fmax(channel, 0), INT32_MAX);
    if (!read_positions(&list, table, &row, error)) return false;
    WS_APPEND(&seg2->rows, row);
    WS_APPEND(&seg2->traces, (seg2_trace){file->bytes + at + head, (int)format, is_big_endian(file),
                                          (factor != 0 ? factor : 1) / fmax(stack, 1)});
    return !(seg2->rows.failed || seg2->traces.failed) || ws_out_of_memory(error);
}

static bool add_file(ws_trace_table *table, const char *path, ws_error *error) {
    struct ws_seg2 *seg2 = table->seg2;
    if (!WS_RESERVE(&seg2->files, 1)) return ws_out_of_memory(error);
    ws_mapping *file = &seg2->files.items[seg2->files.count];
    if (!ws_map_file(path, file, error)) return false;
    seg2->files.count++;
    if (!ws_is_seg2(file)) return ws_file_error(error, path, "it does not start as a SEG-2 file does");
    size_t strings = FIXED_BYTES + count_at(file, 4, 2), traces = count_at(file, 6, 2);
    if (!traces || strings > file->size)
        return ws_file_error(
            error, path, traces ? "it ends within its header; the file is truncated" : "it holds no traces");
    size_t first_trace = count_at(file, FIXED_BYTES, 4);
    keywords list = {file, {0, strings}, {0, first_trace < file->size ? first_trace : file->size}};
    for (size_t k = 0; k < traces; k++)
        if (!add_trace(table, list, k, error)) return false;
    return true;
}

json_t *ws_list_seg2_files(const char *folder) {
    struct dirent **entries;
    int count = scandir(folder, &entries, NULL, versionsort);
    json_t *paths = json_array();
    for (int k = 0; k < count; k++) {
        ws_path path = ws_path_format("%s/%s", folder, entries[k]->d_name);
        ws_format format;
        if (entries[k]->d_name[0] != '.' && !ws_path_exists(ws_path_format("%s/.", path.text).text) &&
            ws_format_of_input(path.text, NULL, &format, &(ws_error){0}) && format == WS_SEG2)
            json_array_append_new(paths, json_string_nocheck(path.text));
        free(entries[k]);
    }
    if (count >= 0) free((void *)entries);
    return paths;
}

bool ws_seg2_open(ws_trace_table *table, ws_error *error) {
    struct ws_seg2 *seg2 = table->seg2 = calloc(1, sizeof *seg2);
    if (!seg2) return ws_out_of_memory(error);
    for (int k = 0; k < 6; k++) table->resolution[k / 3][k % 3] = INFINITY;
    bool is_folder = ws_path_exists(ws_path_format("%s/.", table->path).text);
    if (is_folder && !json_array_size(seg2->paths = ws_list_seg2_files(table->path)))
        return ws_file_error(error, table->path, "this folder holds no SEG-2 files; name a file");
    for (size_t k = 0; k < (is_folder ? json_array_size(seg2->paths) : 1); k++)
        if (!add_file(table, is_folder ? json_string_value(json_array_get(seg2->paths, k)) : table->path,
                      error))
            return false;
    table->rows = seg2->rows.items;
    table->count = (size_t)seg2->rows.count;
    seg2->rows.items = NULL;
    return true;
}

/* Format 3 packs four samples as their exponents of 2, and then their mantissas in one's complement. */
void ws_seg2_decode(const ws_trace_table *table, size_t number, double *samples) {
    const seg2_trace *trace = &table->seg2->traces.items[number];
    ws_element element = {trace->format < 4 ? 'i' : 'f', (size_t[]){0, 2, 4, 2, 4, 8}[trace->format],
                          trace->big_endian};
    for (size_t k = 0; k < table->samples; k++) {
        bool packed = trace->format == PACKED_FORMAT;
        const unsigned char *group = trace->samples + (packed ? k / 4 * 10 : k * element.size);
        double value = ws_element_value(element, group + (packed ? 2 + 2 * (k % 4) : 0));
        if (packed)
            value = ldexp(value + (value < 0),
                          (uint16_t)(int)ws_element_value(element, group) >> 4 * (k % 4) & 15);
        samples[k] = value * trace->scale;
    }
}

void ws_seg2_close(struct ws_seg2 *seg2) {
    if (!seg2) return;
    for (int k = 0; k < seg2->files.count; k++) ws_unmap(&seg2->files.items[k]);
    free(seg2->files.items);
    free(seg2->traces.items);
    free(seg2->rows.items);
    json_decref(seg2->paths);
    free(seg2);
}

bool ws_seg2_read(const char *path, ws_array *array, ws_file_axis *axes, ws_error *error) {
    ws_trace_table table = {.path = path};
    bool ok = ws_seg2_open(&table, error) &&
              ws_array_create(array, 2, (size_t[]){table.count, table.samples}, WS_FLOAT64, error);
    axes[0] = (ws_file_axis){.label = "trace"};
    axes[1] = (ws_file_axis){table.interval, ok ? table.rows[0].start : 0, "time", "s"};
    for (size_t k = 0; ok && k < table.count; k++) {
        ws_seg2_decode(&table, k, ws_array_entry(array, k).data);
        if (table.rows[k].start != axes[1].origin) axes[1].origin = NAN;
    }
    ws_trace_table_free(&table);
    return ok;
}
