#include "runtime/io/formats/formats.h"

#include <sys/mman.h>

static const char *const spellings[] = {[WS_RAW] = "raw bin",
                                        [WS_NPY] = "npy",
                                        [WS_TEXT] = "text txt csv tsv asc",
                                        [WS_SEGY] = "segy sgy seg-y",
                                        [WS_SU] = "su",
                                        [WS_SEG2] = "seg2 sg2 seg-2",
                                        [WS_RSF] = "rsf",
                                        [WS_VTI] = "vti",
                                        [WS_VTK] = "vtk"};

bool ws_format_choose(const char *path, const char *word, ws_format *format, ws_error *error) {
    ws_str name = ws_str_of(word ? word : ws_path_extension(path));
    for (*format = WS_RAW; *format <= WS_VTK; (*format)++)
        if (ws_str_among(name, spellings[*format])) return true;
    if (word)
        return ws_file_error(error, path, "unknown format '%s'; use npy, raw, text, segy, su, seg2 or rsf",
                             word);
    if (!ws_str_among(name, "npz gz zip xz bz2 h5 hdf5 nc mat xls xlsx ods png jpg tif tiff segd sgd"))
        return true;
    return ws_file_error(error, path, "Wavesmith does not handle .%s files as arrays; use .npy or .csv",
                         name.start);
}

static bool is_plain_text(const ws_mapping *file) {
    size_t count = file->size < 4096 ? file->size : 4096, digits = 0, blanks = 0, accented = 0;
    for (size_t k = 0; k < count; k++) {
        unsigned char c = file->bytes[k];
        bool blank = c == ' ' || c == '\t' || c == '\n' || c == '\r';
        if (c < ' ' && !blank) return false;
        digits += ws_is_digit((char)c);
        blanks += blank;
        accented += c > '~';
    }
    return blanks > 0 && digits * 8 > count && accented * 8 < count;
}

bool ws_format_detect(const ws_mapping *file, const ws_read_options *options, ws_format *format,
                      ws_error *error) {
    if (!ws_format_choose(file->path, options->format, format, error)) return false;
    if (*format != WS_UNKNOWN_FORMAT) return true;
    if (options->rank || options->type) *format = WS_RAW;
    if (!options->type && ws_is_seg2(file)) *format = WS_SEG2;
    if (!options->type && is_plain_text(file)) *format = WS_TEXT;
    return true;
}

bool ws_format_of_input(const char *path, const char *word, ws_format *format, ws_error *error) {
    if (ws_path_exists(ws_path_format("%s/.", path).text)) return *format = WS_SEG2, true;
    if (!ws_format_choose(path, word, format, error)) return false;
    ws_auto_mapping file = {0};
    if (*format == WS_UNKNOWN_FORMAT && ws_map_file(path, &file, &(ws_error){0}) && ws_is_seg2(&file))
        *format = WS_SEG2;
    return true;
}

void ws_release_pages(const ws_mapping *file) {
    if (file->size > (size_t)256 << 20) madvise(file->bytes, file->size, MADV_DONTNEED);
}

bool ws_byte_order_named(const char *path, const char *word, bool *big_endian, ws_error *error) {
    if (!word) return true;
    *big_endian = ws_str_among(ws_str_of(word), "big msb");
    return *big_endian || ws_str_among(ws_str_of(word), "little lsb") ||
           ws_file_error(error, path, "unknown byte order '%s'; use little or big", word);
}
