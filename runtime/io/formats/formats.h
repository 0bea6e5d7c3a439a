/* One reader and one writer a format. Use them through io.h. */
#ifndef WS_FORMATS_H
#define WS_FORMATS_H

#include "runtime/io/io.h"

/* The same, but a file of unknown extension that plainly holds numbers as text gives WS_TEXT. */
bool ws_format_detect(const ws_mapping *file, const char *word, ws_format *format, ws_error *error);

typedef enum { WS_ORDER_UNSTATED, WS_LITTLE_ENDIAN, WS_BIG_ENDIAN } ws_byte_order;
bool ws_byte_order_named(const char *path, const char *word, ws_byte_order *order, ws_error *error);

/* A reader's array may take the mapping over. */
bool ws_npy_read(ws_mapping *file, ws_array *array, ws_error *error);
bool ws_raw_read(ws_mapping *file, const ws_read_options *options, ws_array *array, ws_error *error);
bool ws_rsf_read(ws_mapping *file, ws_array *array, ws_file_axis *axes, ws_error *error);
/* The first axis gets the unit of the first column, which may hold times. */
bool ws_plain_text_read(const ws_mapping *file, ws_array *array, ws_file_axis *axes, ws_error *error);

bool ws_raw_write(const char *path, const ws_array *array, const char *type, ws_error *error);
bool ws_rsf_write(const char *path, const ws_array *array, const ws_file_axis *axes, ws_error *error);
bool ws_plain_text_write(const char *path, const ws_array *array, char separator, ws_error *error);
/* Image data of up to three axes, as XML (.vti) or in the legacy form (.vtk). Two axes are x and z. */
bool ws_vtk_write(const char *path, bool legacy, const char *name, const ws_array *array,
                  const ws_file_axis *axes, ws_error *error);

#endif
