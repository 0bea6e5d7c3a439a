/* Finds the traces in a SEG-Y or SU file, and decodes their samples. */
#include "runtime/io/segy.h"

static double number_at(const ws_segy *segy, size_t byte, char kind, size_t size) {
    return ws_element_value((ws_element){kind, size, segy->element.big_endian}, segy->file.bytes + byte - 1);
}

static size_t count_at(const ws_segy *segy, size_t byte) { return (size_t)number_at(segy, byte, 'u', 2); }

static size_t trace_count_at(const ws_segy *segy, size_t trace, size_t byte) {
    return count_at(segy, segy->first_trace + trace * segy->trace_size + byte);
}

/* Text has no zero bytes, while a trace header starts with two numbers whose high bytes are zero. */
static bool is_text_block(const ws_segy *segy, size_t at) {
    return at + SEGY_TEXT_HEADER_SIZE <= segy->file.size && !memchr(segy->file.bytes + at, 0, 8);
}

/* Whether traces of this length fill the file up to `trailers` blocks of text; -1 is any number of those. */
static bool fit_traces(ws_segy *segy, size_t samples, double trailers) {
    size_t room = segy->file.size - segy->first_trace;
    segy->samples = samples;
    segy->trace_size = WS_TRACE_HEADER_SIZE * (1 + segy->extra_headers) + samples * segy->element.size;
    for (segy->traces = 0; room >= segy->trace_size; room -= segy->trace_size, segy->traces++) {
        bool at_trailers =
            trailers < 0 ? room % SEGY_TEXT_HEADER_SIZE == 0 && is_text_block(segy, segy->file.size - room)
                         : (double)room == trailers * SEGY_TEXT_HEADER_SIZE;
        if (at_trailers) break;
    }
    bool filled =
        trailers < 0 ? room % SEGY_TEXT_HEADER_SIZE == 0 : (double)room == trailers * SEGY_TEXT_HEADER_SIZE;
    return samples > 0 && segy->traces > 0 && filled;
}

/* The first trace in which a field differs from the first trace's, or 0. With `optional`, 0 is no value. */
static size_t first_to_differ(const ws_segy *segy, size_t byte, bool optional) {
    size_t first = trace_count_at(segy, 0, byte);
    for (size_t trace = 1; trace < segy->traces; trace++) {
        size_t value = trace_count_at(segy, trace, byte);
        ws_segy_pass_trace(segy, trace);
        if (value != first && !(optional && (value == 0 || first == 0))) return trace;
    }
    return 0;
}

static bool fit_by_trace_headers(ws_segy *segy, double trailers) {
    return fit_traces(segy, trace_count_at(segy, 0, SEGY_TR_SAMPLE_COUNT), trailers) &&
           !first_to_differ(segy, SEGY_TR_SAMPLE_COUNT, false);
}

static bool refuse_length(const ws_segy *segy, ws_error *error) {
    return ws_file_error(
        error, segy->file.path,
        "after %zu traces of %zu samples, %zu bytes are left, where a trace takes %zu; the file is "
        "truncated, or its traces differ in length",
        segy->traces, segy->samples, segy->file.size - segy->first_trace - segy->traces * segy->trace_size,
        segy->trace_size);
}

/* For lengths such as 257, which read the same in both byte orders. */
static int ordinary_fields(const ws_segy *segy) {
    return (count_at(segy, SEGY_TR_SAMPLE_INTER) % 50 == 0) + (count_at(segy, SEGY_TR_TRACE_ID) < 256) +
           (number_at(segy, SEGY_TR_SEQ_LINE, 'u', 4) < 1 << 24);
}

/* SU states no byte order. The right one is that in which the traces fill the file. */
static bool open_su(ws_segy *segy, bool order_given, ws_error *error) {
    if (segy->file.size <= WS_TRACE_HEADER_SIZE)
        return ws_file_error(error, segy->file.path, "%zu bytes hold no SU trace; the file is truncated",
                             segy->file.size);
    ws_segy tries[2] = {*segy, *segy};
    int scores[2];
    for (int big = 0; big < 2; big++) {
        tries[big].element = (ws_element){'f', 4, order_given ? segy->element.big_endian : big};
        scores[big] = fit_by_trace_headers(&tries[big], 0) ? 1 + ordinary_fields(&tries[big]) : 0;
    }
    if (!scores[0] && !scores[1]) return refuse_length(&tries[tries[1].samples < tries[0].samples], error);
    *segy = tries[scores[1] > scores[0]];
    return order_given || scores[0] != scores[1] ||
           ws_file_error(error, segy->file.path,
                         "its headers make sense in both byte orders; give the byte order");
}

static bool find_element(ws_segy *segy, bool order_given, ws_error *error) {
    static const ws_element codes[] = {
        [1] = {'m', 4, 0},  [2] = {'i', 4, 0},  [3] = {'i', 2, 0}, [5] = {'f', 4, 0},  [6] = {'f', 8, 0},
        [7] = {'i', 3, 0},  [8] = {'i', 1, 0},  [9] = {'i', 8, 0}, [10] = {'u', 4, 0}, [11] = {'u', 2, 0},
        [12] = {'u', 8, 0}, [15] = {'u', 3, 0}, [16] = {'u', 1, 0}};
    /* Every code is under 256, so its zero byte tells the order. */
    if (!order_given) segy->element.big_endian = segy->file.bytes[SEGY_BIN_FORMAT - 1] == 0;
    size_t code = count_at(segy, SEGY_BIN_FORMAT);
    if (code >= sizeof codes / sizeof *codes || !codes[code].size)
        return ws_file_error(
            error, segy->file.path,
            "the sample format code %zu is not one that can be read; if the file is SU or raw, give "
            "it the extension .su or .bin",
            code);
    segy->element = (ws_element){codes[code].kind, codes[code].size, segy->element.big_endian};
    return memcmp(segy->file.bytes + WS_BIN_BYTE_ORDER_MARK - 1, "\2\1\4\3", 4) != 0 ||
           ws_file_error(error, segy->file.path, "its bytes are swapped in pairs; write it big-endian");
}

/* 0x0201 for revision 2.1. Some writers swap the two bytes in a little-endian file. */
static int revision_of(const ws_segy *segy) {
    const unsigned char *bytes = segy->file.bytes + SEGY_BIN_SEGY_REVISION - 1;
    int revision = bytes[0] == 0 && !segy->element.big_endian ? bytes[1] << 8 : bytes[0] << 8 | bytes[1];
    return revision < 0x300 ? revision : 0;
}

/* A count of -1 is unknown. Revision 0 has no count, yet some writers use it, so there text must follow. */
static size_t skip_text_headers(const ws_segy *segy, int revision) {
    static const char blank[WS_TRACE_HEADER_SIZE];
    double count = number_at(segy, SEGY_BIN_EXT_HEADERS, 'i', 2);
    size_t at = WS_SEGY_HEADER_SIZE;
    for (; count != 0 && at + SEGY_TEXT_HEADER_SIZE <= segy->file.size;
         count--, at += SEGY_TEXT_HEADER_SIZE) {
        bool counted =
            count > 0 && (revision >= 0x100 || memcmp(segy->file.bytes + at, blank, sizeof blank) == 0);
        if (!counted && !is_text_block(segy, at)) return at;
    }
    return count > 0 && revision >= 0x100 ? segy->file.size : at;
}

static bool open_segy(ws_segy *segy, bool order_given, ws_error *error) {
    size_t size = segy->file.size;
    if (size < WS_SEGY_HEADER_SIZE)
        return ws_file_error(error, segy->file.path,
                             "its %zu bytes end within the header; the file is truncated", size);
    if (!find_element(segy, order_given, error)) return false;
    int revision = revision_of(segy);
    size_t samples = count_at(segy, SEGY_BIN_SAMPLES);
    double promised = 0, trailers = 0;
    segy->first_trace = skip_text_headers(segy, revision);
    segy->interval = (double)count_at(segy, SEGY_BIN_INTERVAL) / 1e6;
    segy->in_feet = count_at(segy, SEGY_BIN_MEASUREMENT_SYSTEM) == 2;
    if (revision >= 0x200) {
        double length = number_at(segy, WS_BIN_EXTENDED_SAMPLES, 'u', 4),
               first = number_at(segy, WS_BIN_FIRST_TRACE, 'u', 8),
               interval = number_at(segy, WS_BIN_EXTENDED_INTERVAL, 'f', 8);
        if (length > 0) samples = (size_t)length;
        if (first >= WS_SEGY_HEADER_SIZE) segy->first_trace = (size_t)fmin(first, (double)size);
        if (interval > 0 && isfinite(interval)) segy->interval = interval / 1e6;
        segy->extra_headers =
            (size_t)number_at(segy, WS_BIN_EXTRA_TRACE_HEADERS, 'u', revision == 0x200 ? 4 : 2);
        promised = number_at(segy, WS_BIN_TRACE_COUNT, 'u', 8);
        trailers = number_at(segy, WS_BIN_TRAILERS, 'i', 4);
    }
    if (segy->first_trace + WS_TRACE_HEADER_SIZE > size)
        return ws_file_error(error, segy->file.path,
                             "its %zu bytes end before the first trace; the file is truncated", size);
    /* The binary header rules. Trace headers count only where it cannot be right and they all agree. */
    ws_segy by_traces = *segy;
    if (!fit_traces(segy, samples, trailers)) {
        if (!fit_by_trace_headers(&by_traces, trailers))
            return refuse_length(samples ? segy : &by_traces, error);
        *segy = by_traces;
    }
    return promised == 0 || promised == (double)segy->traces ||
           ws_file_error(error, segy->file.path,
                         "the header promises %.0f traces, but there are %zu; the file is %s", promised,
                         segy->traces, promised > (double)segy->traces ? "truncated" : "inconsistent");
}

bool ws_segy_open(const ws_mapping *file, bool su, const char *byte_order, ws_segy *segy, ws_error *error) {
    *segy = (ws_segy){.file = *file, .su = su};
    if (!ws_byte_order_named(file->path, byte_order, &segy->element.big_endian, error) ||
        !(su ? open_su : open_segy)(segy, byte_order != NULL, error))
        return false;
    if (segy->interval == 0) segy->interval = (double)trace_count_at(segy, 0, SEGY_TR_SAMPLE_INTER) / 1e6;
    if (!su && count_at(segy, SEGY_BIN_TRACE_FLAG) == 1) return true; /* all traces are declared alike */
    size_t other = first_to_differ(segy, SEGY_TR_SAMPLE_COUNT, true);
    if (!other) other = first_to_differ(segy, SEGY_TR_SAMPLE_INTER, true);
    return !other || ws_file_error(error, file->path,
                                   "trace %zu differs from the first in its length or its sample interval; "
                                   "resample all traces alike",
                                   other);
}

void ws_segy_decode(const ws_segy *segy, size_t trace, ws_array *array, size_t first) {
    size_t end = segy->first_trace + (trace + 1) * segy->trace_size;
    ws_elements_decode(segy->element, segy->file.bytes + end - segy->samples * segy->element.size,
                       segy->samples, array, first);
    /* An integer counts in units of 2^-N. */
    int exponent = ws_element_is_integer(segy->element)
                       ? (int16_t)trace_count_at(segy, trace, SEGY_TR_WEIGHTING_FAC)
                       : 0;
    for (size_t k = first; exponent && k < first + segy->samples; k++)
        ws_array_set(array, k, ldexp(ws_array_get(array, k), -exponent));
}

bool ws_segy_samples(const ws_segy *segy, ws_array *array, ws_error *error) {
    size_t shape[] = {segy->traces, segy->samples};
    if (!ws_array_create(array, 2, shape, ws_element_type(segy->element), error)) return false;
#pragma omp parallel for if (segy->traces * segy->trace_size > 1 << 24)
    for (size_t trace = 0; trace < segy->traces; trace++)
        ws_segy_decode(segy, trace, array, trace * segy->samples);
    return true;
}
