#include "runtime/io/segy.h"

#include <math.h>
#include <segyio/segy.h>
#include <string.h>

/* Fields of revision 2, by their first byte counted from 1 as segyio's are. */
enum { EXTENDED_SAMPLES = 3269, EXTENDED_INTERVAL = 3273, EXTRA_TRACE_HEADERS = 3507, TRACE_COUNT = 3513 };

void ws_trace_header_swap(ws_trace_header *header) {
    static const struct {
        int end, width;
    } runs[] = {{28, 4},  {36, 2},  {68, 4},  {72, 2},  {88, 4},  {180, 2}, {200, 4}, {204, 2},
                {208, 4}, {218, 2}, {222, 4}, {224, 2}, {228, 4}, {232, 2}, {240, 4}};
    ws_trace_header old = *header;
    int at = 0;
    for (size_t run = 0; run < sizeof runs / sizeof *runs; run++)
        for (int width = runs[run].width; at < runs[run].end; at += width)
            for (int k = 0; k < width; k++) header->bytes[at + k] = old.bytes[at + width - 1 - k];
}

ws_trace_header ws_segy_header(const ws_segy *segy, size_t trace) {
    ws_trace_header header;
    memcpy(&header, segy->file->bytes + segy->first_trace + trace * segy->trace_size, sizeof header);
    if (!segy->element.big_endian) ws_trace_header_swap(&header);
    return header;
}

static int field(const ws_trace_header *header, int name) {
    int32_t value = 0;
    segy_get_field(header->bytes, name, &value);
    return value;
}

static double scaled(double value, int scalar) {
    return scalar < 0 ? value / -scalar : scalar > 0 ? value * scalar : value;
}

/* A number at a byte counted from 1, in the byte order being tried. */
static double number_at(const ws_segy *segy, size_t byte, char kind, size_t size) {
    return ws_element_value((ws_element){kind, size, segy->element.big_endian}, segy->file->bytes + byte - 1);
}

static size_t count_at(const ws_segy *segy, size_t byte) { return (size_t)number_at(segy, byte, 'u', 2); }

/* Whether traces of this length fill the file. */
static bool try_length(ws_segy *segy, size_t samples) {
    size_t room = segy->file->size - segy->first_trace;
    segy->samples = samples;
    segy->trace_size = WS_TRACE_HEADER_SIZE + samples * segy->element.size;
    segy->traces = room / segy->trace_size;
    return samples > 0 && segy->traces > 0 && room % segy->trace_size == 0;
}

static size_t stated_length(const ws_segy *segy, size_t trace) {
    return count_at(segy, segy->first_trace + trace * segy->trace_size + SEGY_TR_SAMPLE_COUNT);
}

static bool lengths_agree(const ws_segy *segy) {
    for (size_t trace = 0; trace < segy->traces; trace++)
        if (stated_length(segy, trace) != segy->samples) return false;
    return true;
}

static bool refuse_length(const ws_segy *segy, ws_error *error) {
    return ws_input_error(
        error, WS_IN_FILE(segy->file->path),
        "after %zu traces of %zu samples, %zu bytes are left, where a trace takes %zu; the file is "
        "truncated, or its traces differ in length",
        segy->traces, segy->samples, (segy->file->size - segy->first_trace) % segy->trace_size,
        segy->trace_size);
}

/* How ordinary the first trace looks, for the rare length that fits in both byte orders. */
static size_t plausibility(const ws_segy *segy) {
    size_t score = count_at(segy, SEGY_TR_SAMPLE_INTER) % 50 == 0;
    score += number_at(segy, SEGY_TR_SEQ_LINE, 'u', 4) < 1 << 24;
    for (size_t k = 0; k < segy->samples; k++) {
        double size = fabs(number_at(segy, WS_TRACE_HEADER_SIZE + 4 * k + 1, 'f', 4));
        score += size > 1e-20 && size < 1e15;
    }
    return score;
}

static bool open_su(ws_segy *segy, ws_byte_order order, ws_error *error) {
    if (segy->file->size <= WS_TRACE_HEADER_SIZE)
        return ws_input_error(error, WS_IN_FILE(segy->file->path),
                              "%zu bytes hold no SU trace; the file is truncated", segy->file->size);
    ws_segy tries[2] = {*segy, *segy};
    bool fits[2];
    for (int big = 0; big < 2; big++) {
        ws_segy *attempt = &tries[big];
        attempt->element = (ws_element){'f', 4, order ? order == WS_BIG_ENDIAN : big};
        fits[big] = try_length(attempt, count_at(attempt, SEGY_TR_SAMPLE_COUNT)) && lengths_agree(attempt);
    }
    if (!fits[0] && !fits[1]) return refuse_length(&tries[tries[1].samples < tries[0].samples], error);
    *segy = tries[fits[0] && fits[1] ? plausibility(&tries[1]) > plausibility(&tries[0]) : fits[1]];
    return true;
}

static bool find_element(ws_segy *segy, ws_byte_order order, ws_error *error) {
    static const ws_element codes[] = {
        [1] = {'m', 4, 0},  [2] = {'i', 4, 0},  [3] = {'i', 2, 0}, [5] = {'f', 4, 0},  [6] = {'f', 8, 0},
        [7] = {'i', 3, 0},  [8] = {'i', 1, 0},  [9] = {'i', 8, 0}, [10] = {'u', 4, 0}, [11] = {'u', 2, 0},
        [12] = {'u', 8, 0}, [15] = {'u', 3, 0}, [16] = {'u', 1, 0}};
    /* Every code is under 256, so its zero byte tells the order. */
    bool big = order ? order == WS_BIG_ENDIAN : segy->file->bytes[SEGY_BIN_FORMAT - 1] == 0;
    segy->element.big_endian = big;
    size_t code = count_at(segy, SEGY_BIN_FORMAT);
    if (code >= sizeof codes / sizeof *codes || !codes[code].size)
        return ws_input_error(
            error, WS_IN_FILE(segy->file->path),
            "the sample format code %zu is not one that can be read; if the file is SU or raw, give "
            "it the extension .su or .bin",
            code);
    segy->element = (ws_element){codes[code].kind, codes[code].size, big};
    return true;
}

/* A count of -1 means that the last extended header says that it is the last, in ASCII or in EBCDIC. */
static size_t find_first_trace(const ws_segy *segy) {
    const ws_mapping *file = segy->file;
    double count = number_at(segy, SEGY_BIN_EXT_HEADERS, 'i', 2);
    if (count != -1) return WS_SEGY_HEADER_SIZE + (size_t)fmax(count, 0) * SEGY_TEXT_HEADER_SIZE;
    for (size_t at = WS_SEGY_HEADER_SIZE; at + SEGY_TEXT_HEADER_SIZE <= file->size;
         at += SEGY_TEXT_HEADER_SIZE)
        if (memmem(file->bytes + at, SEGY_TEXT_HEADER_SIZE, "EndText", 7) ||
            memmem(file->bytes + at, SEGY_TEXT_HEADER_SIZE, "\xc5\x95\x84\xe3\x85\xa7\xa3", 7))
            return at + SEGY_TEXT_HEADER_SIZE;
    return file->size;
}

static bool open_segy(ws_segy *segy, ws_byte_order order, ws_error *error) {
    const ws_mapping *file = segy->file;
    ws_place place = WS_IN_FILE(file->path);
    if (file->size >= WS_SEGY_HEADER_SIZE) {
        if (!find_element(segy, order, error)) return false;
        segy->first_trace = find_first_trace(segy);
    }
    if (!segy->first_trace || segy->first_trace + WS_TRACE_HEADER_SIZE > file->size)
        return ws_input_error(error, place, "its %zu bytes end before the first trace; the file is truncated",
                              file->size);
    size_t samples = count_at(segy, SEGY_BIN_SAMPLES);
    segy->interval = (double)count_at(segy, SEGY_BIN_INTERVAL) / 1e6;
    segy->in_feet = count_at(segy, SEGY_BIN_MEASUREMENT_SYSTEM) == 2;
    double promised = 0;
    if (file->bytes[SEGY_BIN_SEGY_REVISION - 1] == 2) {
        if (number_at(segy, EXTRA_TRACE_HEADERS, 'u', 4) > 0)
            return ws_input_error(error, place,
                                  "its traces have extra headers; write it as SEG-Y revision 1");
        double many = number_at(segy, EXTENDED_SAMPLES, 'u', 4),
               fine = number_at(segy, EXTENDED_INTERVAL, 'f', 8);
        if (many > 0) samples = (size_t)many;
        if (fine > 0 && isfinite(fine)) segy->interval = fine / 1e6;
        promised = number_at(segy, TRACE_COUNT, 'u', 8);
    }
    /* The binary header rules. Trace headers count only where it cannot be right and they all agree. */
    ws_segy by_traces = *segy;
    if (!try_length(segy, samples)) {
        if (!try_length(&by_traces, stated_length(segy, 0)) || !lengths_agree(&by_traces))
            return refuse_length(samples ? segy : &by_traces, error);
        *segy = by_traces;
    }
    return promised <= (double)segy->traces ||
           ws_input_error(error, place,
                          "the header promises %.0f traces, but there are %zu; the file is truncated",
                          promised, segy->traces);
}

double ws_segy_start(const ws_segy *segy, size_t trace) {
    ws_trace_header header = ws_segy_header(segy, trace);
    double delay = field(&header, SEGY_TR_DELAY_REC_TIME) / 1e3;
    /* SU has no scalar for times. */
    return segy->su ? delay : scaled(delay, field(&header, SEGY_TR_SCALAR_TRACE_HEADER));
}

bool ws_segy_open(const ws_mapping *file, bool su, ws_byte_order order, ws_segy *segy, ws_error *error) {
    *segy = (ws_segy){.file = file, .su = su};
    if (!(su ? open_su : open_segy)(segy, order, error)) return false;
    ws_trace_header first = ws_segy_header(segy, 0);
    if (segy->interval == 0) segy->interval = (field(&first, SEGY_TR_SAMPLE_INTER) & 0xffff) / 1e6;
    segy->start = ws_segy_start(segy, 0);
    return true;
}

bool ws_segy_samples(const ws_segy *segy, ws_array *array, ws_error *error) {
    size_t shape[] = {segy->traces, segy->samples};
    if (!ws_array_create(array, 2, shape, ws_element_type(segy->element), error)) return false;
    const unsigned char *first = segy->file->bytes + segy->first_trace + WS_TRACE_HEADER_SIZE;
#pragma omp parallel for if (segy->file->size > 1 << 24)
    for (size_t trace = 0; trace < segy->traces; trace++)
        ws_elements_decode(segy->element, first + trace * segy->trace_size, segy->samples, array,
                           trace * segy->samples);
    return true;
}

ws_trace_geometry ws_segy_geometry(const ws_segy *segy, size_t trace) {
    ws_trace_header header = ws_segy_header(segy, trace);
    const ws_trace_header *h = &header;
    int across = field(h, SEGY_TR_SOURCE_GROUP_SCALAR), down = field(h, SEGY_TR_ELEV_SCALAR);
    int units = field(h, SEGY_TR_COORD_UNITS);
    ws_trace_geometry geometry = {
        .shot = field(h, SEGY_TR_FIELD_RECORD),
        .channel = field(h, SEGY_TR_NUMBER_ORIG_FIELD),
        .source = {field(h, SEGY_TR_SOURCE_X), field(h, SEGY_TR_SOURCE_Y),
                   (double)field(h, SEGY_TR_SOURCE_DEPTH) - field(h, SEGY_TR_SOURCE_SURF_ELEV)},
        .receiver = {field(h, SEGY_TR_GROUP_X), field(h, SEGY_TR_GROUP_Y),
                     0.0 - field(h, SEGY_TR_RECV_GROUP_ELEV)},
        .angular = units >= 2 && units <= 4};
    double unit = segy->in_feet ? 0.3048 : 1;
    for (int k = 0; k < 3; k++) {
        geometry.source[k] = unit * scaled(geometry.source[k], k < 2 ? across : down);
        geometry.receiver[k] = unit * scaled(geometry.receiver[k], k < 2 ? across : down);
    }
    return geometry;
}
