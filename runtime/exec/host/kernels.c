/* The host's kernels around the time step. engine.h says what each does. */
#include "codegen/support/vectorised.h"
#include "runtime/exec/host/host.h"
#include "templates/float16.h"

#include <float.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static int threads_for(const ws_engine *engine, double work) {
    return work > 1e5 && !omp_in_parallel() ? engine->device->threads : 1;
}

static long long place_of(const ws_view *view, long long i, long long j, long long k) {
    return i * view->stride[0] + j * view->stride[1] + k * view->stride[2];
}

WS_VECTORISED static void load_span(const ws_view *view, long long place, int count,
                                    double *restrict values) {
    long long stride = view->stride[2];
    if (view->scale != 0) {
        const ws_float16 *cells = (const ws_float16 *)view->start + place;
        for (int k = 0; k < count; k++) values[k] = (double)ws_from_float16(cells[k * stride]) * view->scale;
        return;
    }
    const double *wide = (const double *)view->start + (view->is_double ? place : 0);
    const float *narrow = (const float *)view->start + (view->is_double ? 0 : place);
    if (stride != 1) {
        for (int k = 0; k < count; k++) values[k] = view->is_double ? wide[k * stride] : narrow[k * stride];
    } else if (view->is_double) {
        memcpy(values, wide, (size_t)count * sizeof *values);
    } else {
#pragma omp simd
        for (int k = 0; k < count; k++) values[k] = narrow[k];
    }
}

/* Kernels may pass a value through without arithmetic, which would keep a denormal. */
static inline float flushed(float value) { return fabsf(value) < FLT_MIN ? 0 : value; }

WS_VECTORISED static void store_span(const ws_view *view, long long place, int count,
                                     const double *restrict values) {
    long long stride = view->stride[2];
    if (view->scale != 0) {
        ws_float16 *cells = (ws_float16 *)view->start + place;
        for (int k = 0; k < count; k++)
            cells[k * stride] = ws_to_float16((float)(values[k] * (1 / view->scale)));
        return;
    }
    double *wide = (double *)view->start + (view->is_double ? place : 0);
    float *narrow = (float *)view->start + (view->is_double ? 0 : place);
    if (view->is_double) {
        for (int k = 0; k < count; k++) wide[k * stride] = values[k];
    } else if (stride != 1) {
        for (int k = 0; k < count; k++) narrow[k * stride] = flushed((float)values[k]);
    } else {
#pragma omp simd
        for (int k = 0; k < count; k++) narrow[k] = flushed((float)values[k]);
    }
}

WS_VECTORISED static void copy_floats(float *to, long long to_step, const float *from, long long from_step,
                                      int count, float weight, bool add) {
    if (!add && to_step == 1 && from_step == 1) {
#pragma omp simd
        for (int k = 0; k < count; k++) to[k] = weight * from[k];
        return;
    }
    for (int k = 0; k < count; k++)
        to[k * to_step] =
            add ? fmaf(weight, from[k * from_step], to[k * to_step]) : weight * from[k * from_step];
}

WS_VECTORISED static void copy_doubles(const ws_view *to, long long target, const ws_view *from,
                                       long long source, int count, double weight, bool add) {
    double values[WS_SPAN], old[WS_SPAN];
    load_span(from, source, count, values);
    if (add) {
        load_span(to, target, count, old);
#pragma omp simd
        for (int k = 0; k < count; k++) values[k] = fma(weight, values[k], old[k]);
    } else {
#pragma omp simd
        for (int k = 0; k < count; k++) values[k] *= weight;
    }
    store_span(to, target, count, values);
}

static void copy(ws_engine *engine, ws_view to, ws_view from, const int *size, double weight, bool add) {
    bool wide = to.is_double || from.is_double || to.scale != 0 || from.scale != 0;
    if (!ws_device_ok(engine->device)) return;
#pragma omp parallel num_threads(threads_for(engine, (double)ws_cell_count(size)))
    {
        unsigned mode = ws_enter_float_mode(wide ? WS_FLOAT64 : WS_FLOAT32);
#pragma omp for schedule(static)
        for (int64_t row = 0; row < (int64_t)size[0] * size[1]; row++) {
            long long target = place_of(&to, row / size[1], row % size[1], 0),
                      source = place_of(&from, row / size[1], row % size[1], 0);
            if (!wide)
                copy_floats((float *)to.start + target, to.stride[2], (float *)from.start + source,
                            from.stride[2], size[2], (float)weight, add);
            for (int k = 0; wide && k < size[2]; k += WS_SPAN)
                copy_doubles(&to, target + k * to.stride[2], &from, source + k * from.stride[2],
                             ws_min(WS_SPAN, size[2] - k), weight, add);
        }
        ws_leave_float_mode(mode);
    }
}

/* Sizes are ordered as their bits are, with NaN above all. */
WS_VECTORISED static int64_t peak_bits(const double *values, int count) {
    int64_t most = 0;
#pragma omp simd reduction(max : most)
    for (int k = 0; k < count; k++) {
        int64_t bits;
        memcpy(&bits, &values[k], sizeof bits);
        most = (bits & INT64_MAX) > most ? bits & INT64_MAX : most;
    }
    return most;
}

WS_VECTORISED static int64_t peak_bits_of_floats(const float *values, int count) {
    int32_t most = 0;
#pragma omp simd reduction(max : most)
    for (int k = 0; k < count; k++) {
        int32_t bits;
        memcpy(&bits, &values[k], sizeof bits);
        most = (bits & INT32_MAX) > most ? bits & INT32_MAX : most;
    }
    return peak_bits(&(double){((ws_float_bits){.bits = (unsigned)most}).value}, 1);
}

WS_VECTORISED static int64_t peak_bits_of_float16(const ws_float16 *values, int count, double scale) {
    ws_float16 most = 0;
#pragma omp simd reduction(max : most)
    for (int k = 0; k < count; k++) {
        ws_float16 size = values[k] & INT16_MAX;
        most = size > most ? size : most;
    }
    return peak_bits(&(double){ws_from_float16(most) * scale}, 1);
}

static void raise_peak(double *peak, int64_t bits) {
    _Atomic int64_t *shared = (_Atomic int64_t *)(void *)peak;
    for (int64_t old = atomic_load_explicit(shared, memory_order_relaxed);
         bits > old && !atomic_compare_exchange_weak(shared, &old, bits);) {
    }
}

/* Its rows must be dense. */
static void find_peaks(ws_engine *engine, ws_view view, const int *size, int count, long long stride,
                       double *peaks) {
    int64_t rows = ws_device_ok(engine->device) ? (int64_t)size[0] * size[1] : 0;
#pragma omp parallel for schedule(static)                                                                    \
    num_threads(threads_for(engine, (double)ws_cell_count(size) * count / 2))
    for (int64_t row = 0; row < rows * count; row++) {
        long long place = row / rows * stride + place_of(&view, row % rows / size[1], row % size[1], 0);
        raise_peak(&peaks[row / rows],
                   view.is_double ? peak_bits((double *)view.start + place, size[2])
                   : view.scale != 0
                       ? peak_bits_of_float16((ws_float16 *)view.start + place, size[2], view.scale)
                       : peak_bits_of_floats((float *)view.start + place, size[2]));
    }
}

static double value_at(const ws_view *view, long long place) {
    return view->is_double ? ((const double *)view->start)[place] : ((const float *)view->start)[place];
}

static void find_product_peak(ws_engine *engine, ws_view a, ws_view b, const int *size, double *peak) {
    int64_t rows = ws_device_ok(engine->device) ? (int64_t)size[0] * size[1] : 0;
    double most = 0;
#pragma omp parallel for schedule(static) reduction(max                                                      \
                                                    : most)                                                  \
    num_threads(threads_for(engine, (double)ws_cell_count(size)))
    for (int64_t row = 0; row < rows; row++) {
        long long in_a = place_of(&a, row / size[1], row % size[1], 0),
                  in_b = place_of(&b, row / size[1], row % size[1], 0);
        for (int k = 0; k < size[2]; k++) {
            double product =
                fabs(value_at(&a, in_a + k * a.stride[2]) * value_at(&b, in_b + k * b.stride[2]));
            if (product > most) most = product;
        }
    }
    if (rows) *peak = fmax(*peak, most);
}

static void checksum(ws_engine *engine, ws_view view, const int *size, unsigned long long *sum) {
    size_t value_size = ws_view_value_size(view);
    unsigned long long total = 0;
#pragma omp parallel for schedule(static) reduction(+ : total) num_threads(threads_for(engine, (double)ws_cell_count(size)))
    for (int64_t row = 0; row < (int64_t)size[0] * size[1]; row++)
        for (int k = 0; k < size[2]; k++) {
            unsigned long long bits = 0;
            memcpy(&bits,
                   (char *)view.start +
                       place_of(&view, row / size[1], row % size[1], k) * (long long)value_size,
                   value_size);
            total += WS_CHECKSUM(bits, row * size[2] + k);
        }
    *sum += total;
}

static void pack(ws_engine *engine, void *packed, void *values, size_t count, bool packing) {
    ws_array array = {.type = engine->descriptor->type, .data = values};
    uint16_t *halves = packed;
    if (!ws_device_ok(engine->device)) return;
#pragma omp parallel for schedule(static) num_threads(threads_for(engine, (double)count / 2))
    for (size_t k = 0; k < count; k++) {
        ws_float_bits number;
        if (packing) {
            number.value = (float)ws_array_get(&array, k);
            halves[k] = WS_BFLOAT16(number.bits);
        } else {
            number.bits = (unsigned)halves[k] << 16;
            ws_array_set(&array, k, number.value);
        }
    }
}

/* Sums start from -0, which adds nothing to any value, not even to a zero. */
#define MULTIPLY_STEP(real, fused)                                                                           \
    for (int row = 0; row < product->rows; row++) {                                                          \
        const real *in = (const real *)product->in + (int64_t)in_step * product->in_per_step;                \
        real sum = -(real)0;                                                                                 \
        for (int k = product->starts[row]; k < product->starts[row + 1]; k++)                                \
            sum = fused(((const real *)product->weights)[k], in[product->columns[k]], sum);                  \
        ((real *)product->out)[(int64_t)out_step * product->out_per_step + row] = sum;                       \
    }

WS_VECTORISED static void multiply_step(const ws_product *restrict product, ws_type type, int in_step,
                                        int out_step) {
    if (type == WS_FLOAT64) {
        MULTIPLY_STEP(double, fma)
    } else {
        MULTIPLY_STEP(float, fmaf)
    }
}

static void multiply(ws_engine *engine, const ws_product *products, int count, int most_rows, int in_step,
                     int out_step, int steps) {
    ws_type type = engine->descriptor->type;
#pragma omp parallel num_threads(threads_for(engine, 8.0 * count * most_rows * steps))
    {
        unsigned mode = ws_enter_float_mode(type);
#pragma omp for schedule(static)
        for (int k = 0; k < count * steps; k++)
            multiply_step(&products[k / steps], type, in_step + k % steps, out_step + k % steps);
        ws_leave_float_mode(mode);
    }
}

static void correlate(ws_engine *engine, const ws_correlation *c, int count, int most_rows) {
#pragma omp parallel for schedule(static)                                                                    \
    num_threads(threads_for(engine, (double)count *most_rows * c->steps))
    for (int64_t k = 0; k < (int64_t)count * most_rows; k++) {
        int64_t shot = k / most_rows, row = k % most_rows;
        if (row >= c->products[shot].rows) continue;
        if (engine->descriptor->type == WS_FLOAT64) {
            WS_CORRELATE_ROW(double, *c, shot, row)
        } else {
            WS_CORRELATE_ROW(float, *c, shot, row)
        }
    }
}

/* A tile of a band product copies the columns that it reads, a piece at a time, into dense doubles. */
enum { LANES = 32, TILE_ROWS = 64, PIECE = 128 };

WS_WIDELY_VECTORISED static void add_columns(double *restrict sums, const double *weights,
                                             const double (*columns)[LANES], long long count) {
    double own[LANES];
    memcpy(own, sums, sizeof own);
    for (long long k = 0; k < count; k++) {
#pragma GCC unroll 32
        for (int lane = 0; lane < LANES; lane++)
            own[lane] +=
                weights[k] * columns[k][lane]; // NOLINT(clang-analyzer-core.*): the caller fills them
    }
    memcpy(sums, own, sizeof own);
}

/* The first column from `at` on that any of the rows reads, and one past the last of a piece from there. */
static bool find_piece(const ws_band_product *p, const ws_band_row *rows, int count, long long *at,
                       long long *end) {
    long long first = LLONG_MAX, last = 0;
    for (const ws_band_row *row = rows; row < rows + count; row++) {
        if (row->first + row->length <= *at || !row->length) continue;
        if (row->first < first) first = row->first;
        if (row->first + row->length > last) last = row->first + row->length;
    }
    if (first > *at) *at = first;
    if (last > p->end_column) last = p->end_column;
    *end = last - *at > PIECE ? *at + PIECE : last;
    return *at < *end;
}

static void multiply_tile(const ws_band_product *p, int outer, const ws_band_row *rows, int count, int lane) {
    double sums[TILE_ROWS][LANES] = {{0}}, columns[PIECE][LANES];
    int lanes = ws_min(LANES, p->lanes - lane);
    if (lanes < LANES) memset(columns, 0, sizeof columns);
    for (int r = 0; p->start.start && r < count; r++)
        load_span(&p->start, place_of(&p->start, outer, rows[r].out - p->first_out, lane), lanes, sums[r]);
    for (long long at = p->first_column, end; find_piece(p, rows, count, &at, &end); at = end) {
        for (long long column = at; column < end; column++)
            load_span(&p->in, place_of(&p->in, outer, column - p->first_column, lane), lanes,
                      columns[column - at]);
        for (int r = 0; r < count; r++) {
            long long first = rows[r].first > at ? rows[r].first : at, last = rows[r].first + rows[r].length;
            if (last > end) last = end;
            if (first < last)
                add_columns(sums[r], p->weights + rows[r].at + (first - rows[r].first),
                            (const double(*)[LANES])columns + (first - at), last - first);
        }
    }
    for (int r = 0; r < count; r++)
        store_span(&p->out, place_of(&p->out, outer, rows[r].out - p->first_out, lane), lanes, sums[r]);
}

static void multiply_band(ws_engine *engine, const ws_band_product *p) {
    int64_t groups = (p->row_count + TILE_ROWS - 1) / TILE_ROWS, blocks = (p->lanes + LANES - 1) / LANES;
    if (!ws_device_ok(engine->device)) return;
#pragma omp parallel num_threads(threads_for(engine, 4.0 * p->outer * p->row_count * (double)blocks * LANES))
    {
        unsigned mode = ws_enter_float_mode(WS_FLOAT64);
#pragma omp for schedule(static)
        for (int64_t tile = 0; tile < p->outer * groups * blocks; tile++) {
            int row = (int)(tile / blocks % groups) * TILE_ROWS;
            multiply_tile(p, (int)(tile / blocks / groups), p->rows + row,
                          ws_min(TILE_ROWS, p->row_count - row), (int)(tile % blocks) * LANES);
        }
        ws_leave_float_mode(mode);
    }
}

static void read_span(const ws_operand *operand, const ws_map_access *read, const int *cell, int count,
                      double *values) {
    int i = WS_OPERAND_CELL(operand, 0, cell[0] + read->offset[0]),
        j = WS_OPERAND_CELL(operand, 1, cell[1] + read->offset[1]);
    int first = cell[2] + read->offset[2], own = first - operand->first[2];
    int begin = operand->size[2] ? ws_min(ws_max(-own, 0), count) : 0,
        end = operand->size[2] ? ws_max(ws_min(operand->size[2] - own, count), begin) : count;
    long long row = read->component * operand->component_stride + place_of(&operand->cells, i, j, 0);
    if (i < 0 || j < 0) begin = end = count;
    if (begin < end)
        load_span(&operand->cells, row + (own + begin) * operand->cells.stride[2], end - begin,
                  values + begin);
    for (int k = begin ? 0 : end; k < count; k = k + 1 == begin ? end : k + 1) {
        int beyond = WS_OPERAND_CELL(operand, 2, first + k);
        long long place = row + beyond * operand->cells.stride[2];
        values[k] = (i | j | beyond) < 0       ? 0
                    : operand->cells.is_double ? ((double *)operand->cells.start)[place]
                                               : ((float *)operand->cells.start)[place];
    }
}

static void write_span(const ws_operand *operand, const ws_map_access *write, const int *cell, int count,
                       const double *values) {
    const ws_view *view = &operand->cells;
    long long start = write->component * operand->component_stride;
    int width = view->stride[2] ? WS_BLOCK_SIDE : count;
    if (write->operand == WS_MAP_OUTPUTS)
        store_span(view, start + place_of(view, cell[0], cell[1], cell[2]), count, values);
    for (int k = 0; write->operand != WS_MAP_OUTPUTS && k < count; k += width)
        raise_peak((double *)view->start + start +
                       place_of(view, cell[0] / WS_BLOCK_SIDE, cell[1] / WS_BLOCK_SIDE,
                                (cell[2] + k) / WS_BLOCK_SIDE),
                   peak_bits(values + k, ws_min(width, count - k)));
}

static void run_map(ws_engine *engine, int number, const ws_operand *operands, int operand_count,
                    const int *size) {
    ws_host *host = (ws_host *)engine;
    const ws_map_info *map = &engine->descriptor->maps[number];
    ws_map_function *const *compiled = atomic_load_explicit(&host->maps, memory_order_acquire);
    size_t bytes = (size_t)(map->read_count + map->write_count + map->scratch) * WS_SPAN * sizeof(double);
    int64_t along = (size[2] + WS_SPAN - 1) / WS_SPAN,
            tasks = ws_device_ok(engine->device) ? along * size[0] * size[1] : 0;
    bool ok = true;
    (void)operand_count;
#pragma omp parallel reduction(&& : ok) num_threads(threads_for(engine, (double)ws_cell_count(size)))
    {
        unsigned mode = ws_enter_float_mode(WS_FLOAT64);
        double *spans = aligned_alloc(64, bytes);
        if ((ok = spans != NULL)) memset(spans, 0, bytes);
#pragma omp for schedule(static)
        for (int64_t task = 0; task < tasks; task++) {
            int cell[WS_AXES] = {(int)(task / along / size[1]), (int)(task / along % size[1]),
                                 (int)(task % along) * WS_SPAN};
            int count = ws_min(WS_SPAN, size[2] - cell[2]);
            if (!spans) continue;
            for (int k = 0; k < map->read_count; k++)
                read_span(&operands[map->reads[k].operand], &map->reads[k], cell, count, spans + k * WS_SPAN);
            if (compiled && compiled[number])
                compiled[number](spans, count);
            else
                host->interpret_map(host->program, number, spans, count);
            for (int k = 0; k < map->write_count; k++)
                write_span(&operands[map->writes[k].operand], &map->writes[k], cell, count,
                           spans + (map->read_count + k) * WS_SPAN);
        }
        free(spans);
        ws_leave_float_mode(mode);
    }
    if (!ok) (void)ws_out_of_memory(&engine->device->error);
}

void ws_add_host_kernels(ws_engine *engine) {
    engine->copy = copy;
    engine->find_peaks = find_peaks;
    engine->find_product_peak = find_product_peak;
    engine->checksum = checksum;
    engine->pack = pack;
    engine->multiply = multiply;
    engine->correlate = correlate;
    engine->multiply_band = multiply_band;
    engine->run_map = run_map;
}
