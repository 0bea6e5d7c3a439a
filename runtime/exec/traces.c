/* From raw traces to traces, on the device: each channel onto whole steps, through the quantity's map, and
 * onto the samples. The transpose takes the transposed matrices and map in the opposite order. */
#include "runtime/exec/internal.h"
#include "runtime/exec/interpolator.h"

#include <math.h>

/* Raw traces that are held only in part keep this many steps, and this many bytes, at least. */
enum { LEAST_WINDOW = 512, WINDOW_BYTES = 8 << 20 };

int ws_raw_window(const ws_job *job, double values) {
    double steps = fmax(LEAST_WINDOW, WINDOW_BYTES / (values * (double)ws_value_size(job->descriptor) + 1));
    /* The samples' sums are doubles, so it pays only where there are few. */
    return steps + 4.0 * job->to_samples.rows.count < job->total_steps ? (int)steps : job->total_steps;
}

/* All rows share their weights, and reach past the ends. */
static bool make_low_pass(int steps, int every, ws_band *matrix) {
    int before = WS_LATER_FRAMES * every, length = WS_FRAMES_READ * every;
    double *weights = ws_interpolator(every),
           *own = weights ? ws_add_band_row(matrix, -before, length) : NULL;
    for (int k = 0; own && k < length; k++) own[k] = weights[k] / every;
    for (int step = 1; own && step < steps; step++) ws_repeat_band_row(matrix, 0, step - before);
    free(weights);
    return own && ws_band_ok(matrix);
}

/* From the steps that are taped to minus the values midway between them. */
static bool make_to_midpoints(int steps, int every, ws_band *matrix) {
    double *weights = ws_interpolator(every),
           *own = weights ? ws_add_band_row(matrix, 1 - WS_EARLIER_FRAMES, WS_FRAMES_READ) : NULL;
    for (int k = 0; own && k < WS_FRAMES_READ; k++)
        own[k] = -weights[(WS_FRAMES_READ - 1 - k) * every + every / 2];
    for (int frame = 1; own && frame < steps / every; frame++)
        ws_repeat_band_row(matrix, 0, frame + 1 - WS_EARLIER_FRAMES);
    free(weights);
    return own && ws_band_ok(matrix);
}

void ws_open_traces(ws_executor *e) {
    ws_trace_buffers *t = &e->traces;
    const ws_job *job = e->job;
    t->to_whole_steps = ws_upload_band(e->device, &job->to_whole_steps);
    t->to_samples = ws_upload_band(e->device, &job->to_samples);
    if (!e->setup.schedule) return;
    if (!ws_transpose_band(&job->to_whole_steps, job->total_steps, &t->matrices[0]) ||
        !ws_transpose_band(&job->to_samples, job->whole_steps, &t->matrices[1]))
        (void)ws_out_of_memory(&e->device->error);
    if (e->setup.schedule->filters &&
        !(make_low_pass(job->total_steps, e->setup.schedule->every, &t->matrices[2]) &&
          make_to_midpoints(job->total_steps, e->setup.schedule->every, &t->matrices[3])))
        (void)ws_out_of_memory(&e->device->error);
    t->low_pass = ws_upload_band(e->device, &t->matrices[2]);
    t->to_midpoints = ws_upload_band(e->device, &t->matrices[3]);
    t->from_whole_steps = ws_upload_band(e->device, &t->matrices[0]);
    t->from_samples = ws_upload_band(e->device, &t->matrices[1]);
}

void ws_close_traces(ws_executor *e) {
    ws_trace_buffers *t = &e->traces;
    ws_band_product *products[] = {&t->to_whole_steps, &t->to_samples, &t->from_whole_steps,
                                   &t->from_samples,   &t->low_pass,   &t->to_midpoints};
    for (int k = 0; k < 6; k++) ws_release_band(e->device, products[k]);
    for (int k = 0; k < 4; k++) ws_free_band(&t->matrices[k]);
    ws_array_free(&t->scratch);
    ws_array_free(&t->cotangent);
    ws_array_free(&t->sums);
}

/* Some receivers of one quantity, on some whole steps. Its planes are (1, steps, receivers) of scratch. */
typedef struct {
    ws_executor *e;
    const ws_output_info *record;
    int slot, receivers;
    ws_span block, steps;
    int width; /* of every block but the last */
} trace_block;

static ws_view plane(const trace_block *b, int number) {
    int size[WS_AXES] = {1, b->steps.count, b->width};
    return ws_dense_view(&b->e->traces.scratch, (size_t)number * ws_cell_count(size), size);
}

/* Before its first block. The scratch has a plane for each channel and for its cotangent, and one more. */
static trace_block first_block(ws_executor *e, int slot, int record, ws_span steps) {
    trace_block b = {e, &e->descriptor->records[record], slot, e->forward.batch.shots[slot].receiver_count,
                     .steps = steps};
    size_t planes = b.record->map < 0 ? 1 : 2 * (size_t)b.record->channel_count + 1,
           column = planes * (size_t)steps.count + 1;
    size_t room = ws_is_host(e->device) ? 1 << 20 : 1 << 24;
    b.width = ws_min(b.receivers, 16 * (int)fmin((double)room / (double)column / 16 + 1, 1 << 20));
    ws_array *scratch = &e->traces.scratch;
    if (!scratch->data || scratch->shape[0] < column * (size_t)b.width) {
        ws_array_free(scratch);
        *scratch =
            ws_array_create_on(e->device, (ws_array){1, {column * (size_t)b.width}, .type = WS_FLOAT64});
    }
    return b;
}

static bool next_block(trace_block *b) {
    b->block.first += b->block.count;
    b->block.count = ws_min(b->width, b->receivers - b->block.first);
    return b->block.count > 0 && ws_device_ok(b->e->device);
}

static ws_view channel_of(const trace_block *b, ws_view raw, int channel) {
    return ws_shifted_view(raw, 2,
                           (long long)(b->record->first_channel + channel) * b->receivers + b->block.first);
}

static void apply(const trace_block *b, ws_band_product product, ws_view out, ws_view in) {
    product.in = in;
    product.out = out;
    product.lanes = b->block.count;
    b->e->engine->multiply_band(b->e->engine, &product);
}

static void copy_block(const trace_block *b, ws_view to, ws_view from) {
    b->e->engine->copy(b->e->engine, to, from, (int[]){1, b->steps.count, b->block.count}, 1, false);
}

/* Gives a channel on whole steps: in its plane, or with `in_place` where it lies if it is on them already. */
static ws_view read_channel(const trace_block *b, int channel, bool in_place) {
    const ws_wavefield *field = &b->e->forward;
    ws_view raw = channel_of(b, ws_raw_traces_of(field, b->slot), channel);
    if (b->record->channels[channel].half_step) {
        ws_band_product rows = b->e->traces.to_whole_steps;
        rows.rows += b->steps.first;
        rows.row_count = b->steps.count;
        rows.first_out = b->steps.first;
        rows.first_column = field->raw_first;
        apply(b, rows, plane(b, channel), raw);
    } else {
        raw = ws_shifted_view(raw, 1, b->steps.first - field->raw_first);
        if (in_place) return raw;
        copy_block(b, plane(b, channel), raw);
    }
    return plane(b, channel);
}

/* Its inputs are the channels, its cotangent is the plane after them, and its results go to `first_result`.
 */
static void run_map(const trace_block *b, int map, int first_result) {
    int channels = b->record->channel_count;
    long long stride = (long long)b->steps.count * b->width;
    for (int c = 0; c < channels; c++) read_channel(b, c, false);
    const ws_operand operands[] = {
        [WS_MAP_NUMBERS] = {{.start = b->e->setup.inputs.numbers->data, .is_double = true},
                            .component_stride = 1},
        [WS_MAP_INPUTS] = {plane(b, 0), .component_stride = stride},
        [WS_MAP_COTANGENTS] = {.cells = plane(b, channels)},
        [WS_MAP_OUTPUTS] = {plane(b, first_result), .component_stride = stride}};
    b->e->engine->run_map(b->e->engine, map, operands, WS_MAP_OUTPUTS + 1,
                          (int[]){1, b->steps.count, b->block.count});
}

/* What some whole steps give to the samples, as (1, samples, receivers). With `adds`, on top of what is
 * there. */
static void sum_samples(ws_executor *e, int slot, int record, ws_span steps, ws_view samples, bool adds) {
    const ws_band *matrix = &e->job->to_samples;
    int first = 0, end = matrix->rows.count;
    while (first < end && matrix->rows.items[first].first + matrix->rows.items[first].length <= steps.first)
        first++;
    while (end > first && matrix->rows.items[end - 1].first >= steps.first + steps.count) end--;
    ws_band_product rows = e->traces.to_samples;
    rows.rows += first;
    rows.row_count = end - first;
    rows.first_column = steps.first;
    rows.end_column = steps.first + steps.count;
    for (trace_block b = first_block(e, slot, record, steps); next_block(&b);) {
        ws_view out = ws_shifted_view(samples, 2, b.block.first);
        if (adds) rows.start = out;
        if (b.record->map >= 0) run_map(&b, b.record->map, b.record->channel_count);
        apply(&b, rows, out,
              b.record->map >= 0 ? plane(&b, b.record->channel_count) : read_channel(&b, 0, true));
    }
}

static ws_view sums_of(const ws_executor *e, int slot, int record) {
    const size_t *shape = e->traces.sums.shape;
    return ws_dense_view(&e->traces.sums, ((size_t)slot * shape[1] + (size_t)record) * shape[2] * shape[3],
                         (int[]){1, (int)shape[2], (int)shape[3]});
}

/* Adds to the samples' sums every whole step that the raw traces have all of, and drops what that used up. */
static void flush(ws_executor *e) {
    ws_wavefield *field = &e->forward;
    ws_trace_buffers *t = &e->traces;
    const ws_band *half = &e->job->to_whole_steps;
    int end = ws_min(e->step, e->job->whole_steps), receivers = 0;
    while (half->rows.count && half->rows.items[end - 1].first + half->rows.items[end - 1].length > e->step)
        end--;
    for (int slot = 0; slot < field->batch.count; slot++)
        receivers = ws_max(receivers, field->batch.shots[slot].receiver_count);
    if (!t->sums.data)
        t->sums = ws_array_create_on(
            e->device, (ws_array){4,
                                  {(size_t)field->batch.count, (size_t)e->descriptor->record_count,
                                   (size_t)e->job->to_samples.rows.count, (size_t)receivers},
                                  .type = WS_FLOAT64});
    int kept = end == e->job->whole_steps ? e->step
               : half->rows.count         ? (int)half->rows.items[end].first
                                          : end;
    for (int slot = 0; ws_device_ok(e->device) && slot < field->batch.count; slot++) {
        for (int k = 0; end > t->summed && k < e->descriptor->record_count; k++)
            sum_samples(e, slot, k, (ws_span){t->summed, end - t->summed}, sums_of(e, slot, k), true);
        ws_view raw = ws_raw_traces_of(field, slot);
        e->engine->copy(e->engine, raw, ws_shifted_view(raw, 1, kept - field->raw_first),
                        (int[]){1, e->step - kept, (int)raw.stride[1]}, 1, false);
    }
    t->summed = end;
    field->raw_first = kept;
}

int ws_make_room_for_traces(ws_executor *e) {
    const ws_wavefield *field = &e->forward;
    int held = (int)field->raw.shape[1];
    if (held == e->job->total_steps || !field->raw.shape[2]) return INT_MAX;
    if (e->step + field->chunk > field->raw_first + held && e->step > field->raw_first + held / 2) flush(e);
    return field->raw_first + held;
}

/* Traces are (receivers, samples). */
static ws_view by_sample(const ws_array *traces) {
    return (ws_view){
        traces->data, {0, 1, (long long)traces->shape[1]}, .is_double = traces->type == WS_FLOAT64};
}

ws_array ws_make_traces(ws_executor *e, int slot, int record) {
    int receivers = e->forward.batch.shots[slot].receiver_count, samples = e->job->to_samples.rows.count;
    if (e->traces.sums.data && e->traces.summed < e->job->whole_steps) flush(e);
    ws_array traces = ws_array_create_on(
        e->device, (ws_array){2, {(size_t)receivers, (size_t)samples}, .type = e->descriptor->type});
    if (e->traces.sums.data)
        e->engine->copy(e->engine, by_sample(&traces), sums_of(e, slot, record),
                        (int[]){1, samples, receivers}, 1, false);
    else
        sum_samples(e, slot, record, (ws_span){0, e->job->whole_steps}, by_sample(&traces), false);
    return traces;
}

void ws_transpose_traces(ws_executor *e, int slot, int record, const ws_array *cotangent, ws_view by_raw) {
    int size[WS_AXES] = {1, (int)cotangent->shape[1], (int)cotangent->shape[0]};
    ws_view samples = by_sample(cotangent);
    /* A GPU's threads read neighbouring receivers, which should lie side by side. */
    ws_array turned = ws_is_host(e->device) ? (ws_array){0} : ws_array_create_on(e->device, *cotangent);
    if (turned.data)
        e->engine->copy(e->engine, samples = ws_dense_view(&turned, 0, size), by_sample(cotangent), size, 1,
                        false);
    for (trace_block b = first_block(e, slot, record, (ws_span){0, e->job->whole_steps}); next_block(&b);) {
        int channels = b.record->channel_count, first = b.record->map < 0 ? 0 : channels + 1;
        apply(&b, e->traces.from_samples, plane(&b, first ? channels : 0),
              ws_shifted_view(samples, 2, b.block.first));
        if (first) run_map(&b, b.record->transposed_map, first);
        for (int c = 0; c < channels; c++)
            if (b.record->channels[c].half_step)
                apply(&b, e->traces.from_whole_steps, channel_of(&b, by_raw, c), plane(&b, first + c));
            else
                copy_block(&b, channel_of(&b, by_raw, c), plane(&b, first + c));
    }
    ws_array_free(&turned);
}
