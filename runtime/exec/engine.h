/* An engine runs a program's kernels on a device. Its pointers and views are that device's, and its faults
 * become the device's. Every engine gives the same bits. */
#ifndef WS_ENGINE_H
#define WS_ENGINE_H

#include "codegen/support/arena.h"
#include "codegen/support/schedule.h"
#include "runtime/exec/descriptor.h"
#include "templates/launch.h"

/* Four cells of a row, the first at a multiple of four. */
typedef struct {
    int set, cell[WS_AXES];
} ws_quad;

/* By compressed rows. */
typedef struct {
    int rows;
    const int *starts, *columns;
    const void *weights; /* in the run's precision */
} ws_sparse;

static inline int ws_entry_count(const ws_sparse *matrix) {
    return matrix->rows ? matrix->starts[matrix->rows] : 0;
}

/* Quads in order of set and cell; a step's point values are theirs, in that order. */
typedef struct {
    const ws_quad *quads;
    int count;
    ws_sparse matrix;
} ws_points;

/* The sources' matrix turns a step's signals into the values that are injected into their quads. The
 * receivers' turns the values gathered from theirs into a step of the raw traces. */
typedef struct {
    ws_points sources, receivers;
    int signal_count, receiver_count;
} ws_shot_points;

/* Steps can be taken in two parts. The inner one does all that it can with only a span of rows, and leaves
 * the others untouched, so that they may be replaced before the outer one does the rest. */
typedef enum { WS_ALL_ROWS, WS_INNER_ROWS, WS_OUTER_ROWS } ws_part;

/* Shots that advance together. Strides are in values, from one shot to the next. */
typedef struct {
    int count;
    ws_pool pool;
    const ws_shot_points *shots;
    char *state, *spare_state, *first_state; /* the last is one of the others, and holds the sums */
    char *shared, *injected, *gathered, *tape;
    /* Steps are counted from that of the tape's first frame. Every so many have a frame, and an advance
     * starts with `tape_step`. */
    int tape_every, tape_step;
    int64_t shared_stride, injected_stride, gathered_stride, tape_stride;
    int injected_per_step, gathered_per_step;
    void *index; /* the engine's */
    ws_part part;
    ws_span inner; /* rows */
    /* For the host: it may skip cells that no wave has reached; and nothing but the engine has written to the
     * state since the last advance. */
    bool may_skip, is_untouched;
} ws_batch;

static inline int ws_tape_step_at(const ws_batch *batch, ws_phase phase, int level) {
    return batch->tape_step + (ws_is_backwards(phase) ? -level : level);
}

/* What the `level`-th step of an advance runs. Those without a frame neither tape nor image. */
static inline ws_phase ws_phase_at(const ws_batch *batch, ws_phase phase, int level) {
    if ((phase != WS_TAPING && phase != WS_IMAGING) ||
        ws_tape_step_at(batch, phase, level) % batch->tape_every == 0)
        return phase;
    return phase == WS_TAPING ? WS_STEP : WS_ADJOINT;
}

/* The first shot's frame of that step. */
static inline char *ws_frame_at(const ws_descriptor *descriptor, const ws_batch *batch, ws_phase phase,
                                int level) {
    if (phase != WS_TAPING && phase != WS_IMAGING) return batch->tape;
    return batch->tape + (size_t)(ws_tape_step_at(batch, phase, level) / batch->tape_every) *
                             ws_pool_bytes(descriptor, WS_POOL_TAPE);
}

typedef struct ws_engine ws_engine;
struct ws_engine {
    const ws_descriptor *descriptor;
    ws_schedule schedule;
    ws_device *device;

    /* to = weight * from, plus itself if `add`. It is in double precision unless both are float32. */
    void (*copy)(ws_engine *engine, ws_view to, ws_view from, const int *size, double weight, bool add);
    /* Raises each of `count` peaks to the largest size in its box, or to NaN. Boxes are `stride` apart. */
    void (*find_peaks)(ws_engine *engine, ws_view view, const int *size, int count, long long stride,
                       double *peaks);
    /* The same for one box of products. */
    void (*find_product_peak)(ws_engine *engine, ws_view a, ws_view b, const int *size, double *peak);
    /* Adds to `sum` a hash of the cells' bits and places, which does not depend on the order of work. */
    void (*checksum)(ws_engine *engine, ws_view view, const int *size, unsigned long long *sum);
    /* Between values and bfloat16. */
    void (*pack)(ws_engine *engine, void *packed, void *values, size_t count, bool packing);
    /* One sparse product for each shot, on `steps` steps. */
    void (*multiply)(ws_engine *engine, const ws_product *products, int count, int most_rows, int in_step,
                     int out_step, int steps);
    void (*correlate)(ws_engine *engine, const ws_correlation *correlation, int count, int most_rows);
    void (*multiply_band)(ws_engine *engine, const ws_band_product *product);
    /* The list of operands is in the host's memory. */
    void (*run_map)(ws_engine *engine, int map, const ws_operand *operands, int count, const int *size);
    /* Refreshes the images of arrays beyond the ends of periodic axes. */
    void (*wrap)(ws_engine *engine, const ws_batch *batch, ws_accesses wrapped, int step);

    /* Reads the batch's points. */
    void (*index_batch)(ws_engine *engine, ws_batch *batch);
    void (*forget_batch)(ws_engine *engine, ws_batch *batch);
    /* Runs a phase `count` times, on point values counted from 0. It may exchange the state with the spare
     * one. */
    void (*advance)(ws_engine *engine, ws_batch *batch, ws_phase phase, int step, int count);
    void (*close)(ws_engine *engine);
};

static inline size_t ws_packed_bytes(size_t values) { return values * sizeof(uint16_t); }

static inline size_t ws_view_value_size(ws_view view) {
    return view.is_double ? sizeof(double) : view.scale != 0 ? sizeof(uint16_t) : sizeof(float);
}

/* From the cell `first` on. Float16 values get a scale of 1. */
ws_view ws_array_view(const ws_array_info *array, char *pool, const int *first);
/* A dense box that starts at value `first` of an array. */
ws_view ws_dense_view(const ws_array *array, size_t first, const int *size);
ws_view ws_shifted_view(ws_view view, int axis, long long cells);
char *ws_shot_state(const ws_engine *engine, const ws_batch *batch, int shot);

/* The rows of the batch's part in the `substep`-th stage of an advance, as up to two spans. Gives their
 * number. */
int ws_rows_of_part(const ws_descriptor *descriptor, const ws_batch *batch, ws_phase phase, int substep,
                    ws_span *rows);

/* Between a dense array and a box of cells. The array is on the host or, for writing, on any device. */
void ws_write_cells(ws_engine *engine, ws_view to, const ws_array *values, const int *size);
void ws_read_cells(ws_engine *engine, const ws_array *values, ws_view from, const int *size);
/* The largest size in a box, or NaN. It waits for the device. */
double ws_peak_of(ws_engine *engine, ws_view view, const int *size);

/* points.c: the points of a shot's adjoint, whose sources may be `known` from another shot. Its receivers
 * give the derivatives by the signals, if those are wanted. A lack of memory shows in the arena. */
void ws_transpose_shot(const ws_descriptor *descriptor, const ws_shot_points *shot, const ws_points *known,
                       bool by_signals, ws_arena *arena, ws_shot_points *transposed);

#endif
