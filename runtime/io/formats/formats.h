/* What the readers and writers of the formats share. Use them through io.h. */
#ifndef WS_FORMATS_H
#define WS_FORMATS_H

#include "runtime/io/io.h"
#include "runtime/system/text/words.h"

#include <math.h>
#include <stdlib.h>

/* As ws_format_choose, but a file of unknown extension is text if it plainly holds numbers as text, or else
 * raw if the options give a shape or a type. */
bool ws_format_detect(const ws_mapping *file, const ws_read_options *options, ws_format *format,
                      ws_error *error);
/* Leaves `big_endian` alone if the word is NULL. */
bool ws_byte_order_named(const char *path, const char *word, bool *big_endian, ws_error *error);
/* Axis k becomes what axis order[k] was, in the array and in `axes`. */
bool ws_array_permute(ws_array *array, ws_file_axis *axes, const int *order, ws_error *error);
bool ws_array_transpose(ws_array *array, ws_file_axis *axes, ws_error *error);
/* Puts the axes that are labelled x, y and z in that order. */
bool ws_order_by_labels(ws_array *array, ws_file_axis *axes, ws_error *error);

/* ws_read_array, which passes `as_trace` on to the reader of text. */
bool ws_read_any(const char *path, const ws_read_options *options, bool as_trace, ws_array *array,
                 ws_file_axis *axes, ws_error *error);

/* Drops an unchanged mapping's pages from this process, if there are so many that they could crowd out
 * others. */
void ws_release_pages(const ws_mapping *file);

/* A reader's array may take the mapping over. */
bool ws_npy_read(ws_mapping *file, ws_array *array, ws_error *error);
bool ws_raw_read(ws_mapping *file, const ws_read_options *options, ws_array *array, ws_error *error);
bool ws_rsf_read(ws_mapping *file, ws_array *array, ws_file_axis *axes, ws_error *error);
/* With `as_trace`, a table of several rows gives (times in seconds, values), or its one column of values. */
bool ws_plain_text_read(const ws_mapping *file, bool as_trace, ws_table_summary *summary, ws_array *array,
                        ws_error *error);

bool ws_is_seg2(const ws_mapping *file);
/* Fills in a table that has only its path, which is a file or a folder of them. */
bool ws_seg2_open(ws_trace_table *table, ws_error *error);
void ws_seg2_decode(const ws_trace_table *table, size_t number, double *samples);
void ws_seg2_close(struct ws_seg2 *seg2);
/* (traces, samples). */
bool ws_seg2_read(const char *path, ws_array *array, ws_file_axis *axes, ws_error *error);

bool ws_raw_write(const char *path, const ws_array *array, const char *type, ws_error *error);
bool ws_rsf_write(const char *path, const ws_array *array, const ws_file_axis *axes, ws_error *error);
bool ws_plain_text_write(const char *path, const ws_array *array, char separator, ws_error *error);

/* The ways in which binary files store one number. */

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

/* Tells which rows of a table, or traces of a file, belong to one shot. */

/* Rows are of one group if their labels and numbers are equal. */
typedef struct {
    ws_str label;
    double numbers[4];
    size_t row, first_row; /* the latter is set by sorting */
} ws_group_key;

/* Brings each group's rows together. Groups, and the rows within each, stay in their order of appearance. */
void ws_sort_into_groups(ws_group_key *keys, size_t count);

#endif
