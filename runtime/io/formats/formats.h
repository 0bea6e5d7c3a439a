/* One reader and one writer a format. Use them through io.h. */
#ifndef WS_FORMATS_H
#define WS_FORMATS_H

#include "runtime/io/io.h"

/* As ws_format_choose, but a file of unknown extension is text if it plainly holds numbers as text, or else
 * raw if the options give a shape or a type. */
bool ws_format_detect(const ws_mapping *file, const ws_read_options *options, ws_format *format,
                      ws_error *error);
/* Leaves `big_endian` alone if the word is NULL. */
bool ws_byte_order_named(const char *path, const char *word, bool *big_endian, ws_error *error);
/* Puts the axes that are labelled x, y and z in that order. */
bool ws_order_by_labels(ws_array *array, ws_file_axis *axes, ws_error *error);

/* ws_read_array, which passes `as_trace` on to the reader of text. */
bool ws_read_any(const char *path, const ws_read_options *options, bool as_trace, ws_array *array,
                 ws_file_axis *axes, ws_error *error);

/* A reader's array may take the mapping over. */
bool ws_npy_read(ws_mapping *file, ws_array *array, ws_error *error);
bool ws_raw_read(ws_mapping *file, const ws_read_options *options, ws_array *array, ws_error *error);
bool ws_rsf_read(ws_mapping *file, ws_array *array, ws_file_axis *axes, ws_error *error);
/* With `as_trace`, a table of several rows gives (times in seconds, values), or its one column of values. */
bool ws_plain_text_read(const ws_mapping *file, bool as_trace, ws_table_summary *summary, ws_array *array,
                        ws_error *error);

bool ws_raw_write(const char *path, const ws_array *array, const char *type, ws_error *error);
bool ws_rsf_write(const char *path, const ws_array *array, const ws_file_axis *axes, ws_error *error);
bool ws_plain_text_write(const char *path, const ws_array *array, char separator, ws_error *error);

#endif
