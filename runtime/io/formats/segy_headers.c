/* What the trace headers of a SEG-Y or SU file mean. */
#include "runtime/io/segy.h"

static const double FOOT = 0.3048;

/* The lengths that the two scalars apply to: first elevations and depths, then coordinates. */
enum {
    RECEIVER_ELEVATION,
    SOURCE_ELEVATION,
    SOURCE_DEPTH,
    SOURCE_X = 7,
    SOURCE_Y,
    RECEIVER_X,
    RECEIVER_Y,
    LENGTHS
};

static int field_of_length(int k) {
    return k < SOURCE_X ? SEGY_TR_RECV_GROUP_ELEV + 4 * k : SEGY_TR_SOURCE_X + 4 * (k - SOURCE_X);
}

static int scalar_of_length(int k) {
    return k < SOURCE_X ? SEGY_TR_ELEV_SCALAR : SEGY_TR_SOURCE_GROUP_SCALAR;
}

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

static const unsigned char *trace_bytes(const ws_segy *segy, size_t trace) {
    return segy->file.bytes + segy->first_trace + trace * segy->trace_size;
}

static ws_trace_header header_of(const ws_segy *segy, size_t trace) {
    ws_trace_header header;
    memcpy(&header, trace_bytes(segy, trace), sizeof header);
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

double ws_segy_start(const ws_segy *segy, size_t trace) {
    ws_trace_header header = header_of(segy, trace);
    int scalar = segy->su ? 0 : field(&header, SEGY_TR_SCALAR_TRACE_HEADER);
    return scaled(field(&header, SEGY_TR_DELAY_REC_TIME), scalar) / 1e3;
}

/* In metres. Revision 2's first extra header has each as a double, which counts unless it is 0. */
static void read_lengths(const ws_segy *segy, size_t trace, const ws_trace_header *header, double *lengths) {
    const unsigned char *extra = trace_bytes(segy, trace) + WS_TRACE_HEADER_SIZE;
    bool extended = segy->extra_headers && (memcmp(extra + 232, "SEG00001", 8) == 0 ||
                                            memcmp(extra + 232, "\xe2\xc5\xc7\xf0\xf0\xf0\xf0\xf1", 8) == 0);
    for (int k = 0; k < LENGTHS; k++) {
        int byte = k == RECEIVER_ELEVATION ? 32 : 40 + 8 * k;
        double exact =
            extended ? ws_element_value((ws_element){'f', 8, segy->element.big_endian}, extra + byte) : 0;
        lengths[k] = exact != 0 && fabs(exact) < 1e9
                         ? exact
                         : scaled(field(header, field_of_length(k)), field(header, scalar_of_length(k)));
        if (segy->in_feet) lengths[k] *= FOOT;
    }
}

static ws_trace_row row_of(const ws_segy *segy, size_t trace, const ws_trace_header *header) {
    double lengths[LENGTHS];
    read_lengths(segy, trace, header, lengths);
    /* Code 2 is dead and 3 a dummy. Auxiliary traces are time breaks, sweeps, gun signatures and the like. */
    int code = field(header, SEGY_TR_TRACE_ID);
    bool auxiliary =
        (code >= 4 && code <= 8) || (!segy->su && (code == 9 || code == 10 || (code >= 18 && code <= 22)));
    return (ws_trace_row){
        .shot = auxiliary ? -1 : 0,
        .record = field(header, SEGY_TR_FIELD_RECORD),
        .channel = field(header, SEGY_TR_NUMBER_ORIG_FIELD),
        .at = {{lengths[SOURCE_X], lengths[SOURCE_Y], lengths[SOURCE_DEPTH] - lengths[SOURCE_ELEVATION]},
               {lengths[RECEIVER_X], lengths[RECEIVER_Y], 0.0 - lengths[RECEIVER_ELEVATION]}},
        .offset = field(header, SEGY_TR_OFFSET) * (segy->in_feet ? FOOT : 1),
        .place = trace,
        .start = ws_segy_start(segy, trace),
        .weight = !auxiliary && code != 2 && code != 3};
}

static bool is_origin(const double *at) { return at[0] == 0 && at[1] == 0 && at[2] == 0; }

/* Headers that were never filled in hold zeros. So a source or receiver that is at 0 in every trace is taken
 * as left out, and so is a depth that is always 0 and has no scalar. */
void ws_segy_describe(const ws_segy *segy, ws_trace_table *table) {
    bool stated[2] = {0}, has_depth[2] = {0};
    double steps[2] = {0}; /* of coordinates, and of depths */
    for (size_t trace = 0; trace < segy->traces; trace++) {
        ws_trace_header header = header_of(segy, trace);
        const ws_trace_row *row = &table->rows[trace];
        table->rows[trace] = row_of(segy, trace, &header);
        ws_segy_pass_trace(segy, trace);
        if (row->weight == 0) continue;
        int units = field(&header, SEGY_TR_COORD_UNITS);
        double depth_step = scaled(1, field(&header, SEGY_TR_ELEV_SCALAR));
        table->angular |= units >= 2 && units <= 4;
        steps[0] = fmax(steps[0], scaled(1, field(&header, SEGY_TR_SOURCE_GROUP_SCALAR)));
        steps[1] = fmax(steps[1], depth_step);
        for (int end = 0; end < 2; end++) {
            stated[end] |= !is_origin(row->at[end]);
            has_depth[end] |= row->at[end][2] != 0 || depth_step != 1;
        }
    }
    for (int end = 0; end < 2; end++)
        for (int k = 0; k < 3; k++)
            table->resolution[end][k] = stated[end] && (k < 2 || has_depth[end])
                                            ? steps[k == 2] * (segy->in_feet ? FOOT : 1)
                                            : INFINITY;
    for (ws_trace_row *row = table->rows; stated[WS_AT_RECEIVER] && row < table->rows + segy->traces; row++)
        if (row->weight == 0 && is_origin(row->at[0]) && is_origin(row->at[1])) row->shot = -1;
}

bool ws_segy_copies_feet(const ws_segy *segy, bool su) {
    return segy->in_feet && !su && !segy->extra_headers;
}

static void write_lengths(const double *lengths, ws_trace_header *header) {
    double largest[2] = {0};
    for (int k = 0; k < LENGTHS; k++) largest[k < SOURCE_X] = fmax(largest[k < SOURCE_X], fabs(lengths[k]));
    for (int k = 0; k < LENGTHS; k++) {
        int scalar = ws_segy_scalar(largest[k < SOURCE_X]);
        segy_set_field(header->bytes, scalar_of_length(k), scalar);
        segy_set_field(header->bytes, field_of_length(k), (int32_t)llround(lengths[k] / scaled(1, scalar)));
    }
}

ws_trace_header ws_segy_copy_header(const ws_segy *segy, size_t trace, bool su) {
    enum { SHARED_BYTES = 180 }; /* the rest means other things in SU than in SEG-Y */
    ws_trace_header header = header_of(segy, trace);
    bool to_metres = segy->in_feet && !ws_segy_copies_feet(segy, su),
         rescales = to_metres || segy->extra_headers;
    if (rescales) {
        double lengths[LENGTHS];
        read_lengths(segy, trace, &header, lengths);
        write_lengths(lengths, &header);
    }
    if (to_metres)
        segy_set_field(header.bytes, SEGY_TR_OFFSET, (int32_t)lround(FOOT * field(&header, SEGY_TR_OFFSET)));
    if (ws_element_is_integer(segy->element)) segy_set_field(header.bytes, SEGY_TR_WEIGHTING_FAC, 0);
    if (segy->su == su && !rescales) return header;
    int time_scalar = segy->su ? 0 : field(&header, SEGY_TR_SCALAR_TRACE_HEADER);
    for (int byte = SEGY_TR_SOURCE_UPHOLE_TIME; byte <= SEGY_TR_MUTE_TIME_END; byte += 2)
        segy_set_field(header.bytes, byte, (int16_t)lround(scaled(field(&header, byte), time_scalar)));
    memset(header.bytes + SHARED_BYTES, 0, sizeof header - SHARED_BYTES);
    return header;
}
