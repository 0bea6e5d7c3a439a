/* Arrays as text: a row a line. More than two axes are folded into the rows, under a "# shape" comment. */
#include "runtime/io/tables/table.h"

static const char shape_comment[] = "# shape ";

static bool apply_stated_shape(const ws_table *table, ws_array *array, ws_error *error) {
    ws_str comment = table->lines[0].text, word;
    size_t skip = strlen(shape_comment), shape[WS_MAX_RANK];
    if (comment.length <= skip || memcmp(comment.start, shape_comment, skip) != 0) return true;
    int rank = 0;
    ws_cells words = ws_cells_of((ws_str){comment.start + skip, comment.length - skip}, ' ');
    while (ws_cells_next(&words, &word)) {
        double size;
        if (rank == WS_MAX_RANK || !ws_parse_number(word, '.', &size) || !(size >= 1 && size < 1e15))
            return true; /* someone else's comment */
        shape[rank++] = (size_t)size;
    }
    if (ws_shape_count(rank, shape) != ws_array_count(array))
        return ws_file_error(error, table->path,
                             "its comment promises %s values, but there are %zu; is the file truncated?",
                             ws_shape_name(rank, shape).text, ws_array_count(array));
    array->rank = rank;
    memcpy(array->shape, shape, (size_t)rank * sizeof *shape);
    return true;
}

/* A spreadsheet whose table starts at B2 leaves empty columns on the left. */
static size_t empty_columns(const ws_table *table) {
    size_t column = 0;
    for (; column + 1 < table->number_width; column++)
        for (size_t row = 0; row < table->row_count; row++)
            if (ws_table_cell(table, row, column).length) return column;
    return column;
}

static bool read_matrix(const ws_table *table, ws_table_summary *summary, ws_array *array, ws_error *error) {
    size_t first = empty_columns(table), shape[] = {table->row_count, table->number_width - first};
    size_t count = shape[0] * shape[1];
    bool flat = shape[0] == 1 || shape[1] == 1;
    if (!ws_array_create(array, flat ? 1 : 2, flat ? &count : shape, WS_FLOAT64, error)) return false;
    double *value = array->data;
    for (size_t row = 0; row < table->row_count; row++) {
        ws_cells cells = ws_cells_of(table->rows[row].text, table->separator);
        ws_str cell;
        for (size_t column = 0; ws_cells_next(&cells, &cell); column++) {
            bool remark =
                column >= table->number_width && (column >= table->column_count || !ws_is_number(cell));
            if (column < first || remark) continue;
            if (column >= table->number_width)
                return ws_line_error(error, table, table->rows[row].number,
                                     "column %zu has a number here, but not in other rows", column + 1);
            if (!ws_table_number(table, row, column, cell, value++, error)) return false;
        }
    }
    ws_str name = ws_table_heading(table, first), unit = ws_cell_at(table->units, first);
    if (summary && shape[1] == 1)
        snprintf(summary->heading, sizeof summary->heading, "%.*s%s%.*s", ws_str_shown(name), name.start,
                 unit.length ? " " : "", ws_str_shown(unit), unit.start);
    return apply_stated_shape(table, array, error);
}

static bool read_trace(const ws_table *table, ws_array *array, ws_error *error) {
    int columns[2];
    double seconds = 1;
    if (!ws_choose_trace_columns(table, &columns[0], &columns[1], error) ||
        (columns[0] >= 0 && !ws_table_unit(table, (size_t)columns[0], ws_seconds_in, &seconds, error)) ||
        !ws_array_create(array, 2, (size_t[]){table->row_count, columns[0] >= 0 ? 2 : 1}, WS_FLOAT64, error))
        return false;
    double *value = array->data;
    for (size_t row = 0; row < table->row_count; row++)
        for (int k = columns[0] < 0; k < 2; k++) {
            size_t column = (size_t)columns[k];
            if (!ws_table_number(table, row, column, ws_table_cell(table, row, column), value, error))
                return false;
            *value++ *= k == 0 ? seconds : 1;
        }
    return true;
}

bool ws_plain_text_read(const ws_mapping *file, bool as_trace, ws_table_summary *summary, ws_array *array,
                        ws_error *error) {
    ws_auto_table table = {0};
    if (!ws_table_read(file, summary, &table, error)) return false;
    if (as_trace && table.row_count > 1) return read_trace(&table, array, error);
    return read_matrix(&table, summary, array, error);
}

bool ws_plain_text_write(const char *path, const ws_array *array, char separator, ws_error *error) {
    ws_writer writer;
    if (!ws_writer_open(&writer, path, error)) return false;
    size_t count = ws_array_count(array), width = array->rank > 1 ? array->shape[array->rank - 1] : 1;
    /* After a comment, a first row of 0, 1, 2... cannot be taken for pandas' headings. */
    if (array->rank > 2 || (array->rank == 2 && (width == 1 || width == count)) ||
        (array->rank && ws_array_get(array, 0) == 0)) {
        ws_writer_format(&writer, "%s", shape_comment);
        for (int k = 0; k < array->rank; k++)
            ws_writer_format(&writer, "%zu%c", array->shape[k], k + 1 < array->rank ? ' ' : '\n');
    }
    for (size_t k = 0; k < count && !writer.failure; k++)
        ws_writer_format(&writer, "%s%c", ws_number(ws_array_get(array, k), array->type == WS_FLOAT32).text,
                         (k + 1) % width ? separator : '\n');
    return ws_writer_commit(&writer, error);
}
