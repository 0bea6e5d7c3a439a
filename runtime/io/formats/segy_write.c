#include "runtime/io/segy.h"

#include <errno.h>

int ws_segy_scalar(double largest) {
    int divisor = 10000; /* the finest that the standard allows */
    while (divisor > 1 && largest * divisor > INT32_MAX) divisor /= 10;
    return divisor > 1 ? -divisor : 1;
}

bool ws_segy_plan(bool su, size_t samples, double interval, double largest, ws_place place,
                  ws_segy_layout *layout, ws_error *error) {
    const char *name = su ? "SU" : "SEG-Y";
    if (samples > INT16_MAX)
        return ws_input_error(
            error, place,
            "%s holds at most %d samples a trace, but there are %zu; sample less often, or use npy", name,
            INT16_MAX, samples);
    double microseconds = interval * 1e6, whole = round(microseconds);
    bool is_whole = whole >= 1 && whole <= INT16_MAX && fabs(microseconds - whole) <= 1e-7 * whole;
    /* Many readers lack revision 2, so it is kept for radar and ultrasound, which cannot do without. */
    if (!is_whole && (su || !(microseconds > 0 && microseconds < 100)))
        return ws_input_error(
            error, place,
            "%s holds a sample interval of 1 to %d whole microseconds, but this one is %s us; "
            "sample every %s s, or use npy",
            name, INT16_MAX, ws_number(microseconds, true).text,
            ws_number(fmin(fmax(floor(microseconds), 1), INT16_MAX) / 1e6, false).text);
    if (!(largest < INT32_MAX / 4))
        return ws_input_error(
            error, place, "%s cannot hold a coordinate of %g m; move the origin, or use npy", name, largest);
    *layout = (ws_segy_layout){.su = su,
                               .samples = (int)samples,
                               .microseconds = is_whole ? (int)whole : 0,
                               .interval = microseconds,
                               .scalar = ws_segy_scalar(largest)};
    return true;
}

size_t ws_segy_offset(const ws_segy_layout *layout, size_t trace) {
    size_t trace_size = WS_TRACE_HEADER_SIZE + (size_t)layout->samples * sizeof(float);
    return (layout->su ? 0 : WS_SEGY_HEADER_SIZE) + trace * trace_size;
}

ws_trace_header ws_segy_make_header(const ws_segy_layout *layout, size_t trace, const ws_trace_row *row) {
    const double *source = row->at[WS_AT_SOURCE], *receiver = row->at[WS_AT_RECEIVER];
    double unit = abs(layout->scalar), along = receiver[0] - source[0],
           number = (double)(trace % INT32_MAX + 1);
    const struct {
        int name;
        double value;
    } fields[] = {{SEGY_TR_SEQ_LINE, number},
                  {SEGY_TR_SEQ_FILE, number},
                  {SEGY_TR_FIELD_RECORD, row->record},
                  {SEGY_TR_ENERGY_SOURCE_POINT, row->record},
                  {SEGY_TR_NUMBER_ORIG_FIELD, row->channel},
                  {SEGY_TR_TRACE_ID, 1},
                  {SEGY_TR_OFFSET, copysign(hypot(along, receiver[1] - source[1]), along)},
                  {SEGY_TR_ELEV_SCALAR, layout->scalar},
                  {SEGY_TR_SOURCE_GROUP_SCALAR, layout->scalar},
                  {SEGY_TR_COORD_UNITS, 1},
                  {SEGY_TR_SOURCE_X, source[0] * unit},
                  {SEGY_TR_SOURCE_Y, source[1] * unit},
                  {SEGY_TR_SOURCE_DEPTH, source[2] * unit},
                  {SEGY_TR_GROUP_X, receiver[0] * unit},
                  {SEGY_TR_GROUP_Y, receiver[1] * unit},
                  {SEGY_TR_RECV_GROUP_ELEV, -receiver[2] * unit},
                  /* SU keeps other things in these two. */
                  {SEGY_TR_CDP_X, layout->su ? 0 : (source[0] + receiver[0]) / 2 * unit},
                  {SEGY_TR_CDP_Y, layout->su ? 0 : (source[1] + receiver[1]) / 2 * unit}};
    ws_trace_header header = {{0}};
    for (size_t k = 0; k < sizeof fields / sizeof *fields; k++)
        segy_set_field(header.bytes, fields[k].name, (int32_t)lround(fields[k].value));
    return header;
}

static void fill_text_header(char *text, const char *title, bool is_extended) {
    const char *lines[40] = {("WRITTEN BY WAVESMITH " WAVESMITH_VERSION),
                             title,
                             "IEEE FLOAT32 SAMPLES. SHOT IN BYTES 9-12, RECEIVER IN 13-16, BOTH FROM 1",
                             "SOURCE X, Y IN 73-80, RECEIVER X, Y IN 81-88, THEIR SCALAR IN 71-72",
                             "SOURCE DEPTH IN 49-52, RECEIVER ELEVATION (-Z) IN 41-44, SCALAR IN 69-70",
                             [38] = is_extended ? "SEG-Y_REV2.0" : "SEG Y REV1",
                             "END TEXTUAL HEADER"};
    for (size_t k = 0; k < 40; k++)
        snprintf(text + 80 * k, 81, "C%2zu %-76.76s", k + 1, lines[k] ? lines[k] : "");
    for (char *c = text; *c; c++)
        if (*c < ' ' || *c > '~') *c = '?';
}

bool ws_segy_write_file_header(const char *path, const ws_segy_layout *layout, const char *title,
                               size_t traces_a_shot, ws_error *error) {
    char text[SEGY_TEXT_HEADER_SIZE + 1], binary[SEGY_BINARY_HEADER_SIZE] = {0};
    bool is_extended = !layout->microseconds;
    fill_text_header(text, title, is_extended);
    const int fields[][2] = {{SEGY_BIN_TRACES, traces_a_shot <= INT16_MAX ? (int)traces_a_shot : 0},
                             {SEGY_BIN_INTERVAL, layout->microseconds},
                             {SEGY_BIN_SAMPLES, layout->samples},
                             {SEGY_BIN_FORMAT, SEGY_IEEE_FLOAT_4_BYTE},
                             {SEGY_BIN_SORTING_CODE, 1},
                             {SEGY_BIN_MEASUREMENT_SYSTEM, layout->in_feet ? 2 : 1},
                             {SEGY_BIN_SEGY_REVISION, is_extended ? 0x0200 : 0x0100},
                             {SEGY_BIN_TRACE_FLAG, 1}};
    for (size_t k = 0; k < sizeof fields / sizeof *fields; k++)
        segy_set_bfield(binary, fields[k][0], fields[k][1]);
    uint64_t bits;
    memcpy(&bits, &layout->interval, sizeof bits);
    for (int k = 0; is_extended && k < 8; k++) {
        binary[WS_BIN_EXTENDED_INTERVAL - 1 - SEGY_TEXT_HEADER_SIZE + k] = (char)(bits >> 8 * (7 - k));
        if (k < 4) binary[WS_BIN_BYTE_ORDER_MARK - 1 - SEGY_TEXT_HEADER_SIZE + k] = (char)(k + 1);
    }
    if (!ws_write_at(path, 0, NULL, 0, error)) return false; /* with no traces there is no file yet */
    if (layout->su) return true;
    segy_file *file = segy_open(path, "r+b");
    bool ok = file && segy_write_textheader(file, 0, text) == SEGY_OK &&
              segy_write_binheader(file, binary) == SEGY_OK && segy_flush(file, true) == SEGY_OK;
    if (file && segy_close(file) != SEGY_OK) ok = false;
    return ok || ws_runtime_error(error, "%s: cannot write it: %s", path, strerror(errno));
}

void ws_segy_add_trace(ws_writer *writer, const ws_segy_layout *layout, ws_trace_header header,
                       const ws_array *values, size_t row) {
    segy_set_field(header.bytes, SEGY_TR_SAMPLE_COUNT, layout->samples);
    segy_set_field(header.bytes, SEGY_TR_SAMPLE_INTER, layout->microseconds);
    if (layout->su) ws_trace_header_swap(&header);
    ws_writer_add(writer, &header, sizeof header);
    float samples[INT16_MAX];
    size_t count = (size_t)layout->samples;
    for (size_t k = 0; k < count; k++) samples[k] = (float)ws_array_get(values, row * count + k);
    if (!layout->su) segy_from_native(SEGY_IEEE_FLOAT_4_BYTE, layout->samples, samples);
    ws_writer_add(writer, samples, count * sizeof *samples);
}
