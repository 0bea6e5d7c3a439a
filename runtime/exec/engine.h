/* An engine owns memory and runs kernels, on the processor or on a GPU. Its pointers may be a device's, so
 * others only do arithmetic on them. Calls take effect in order, but may return before they have.
 * After a fault `error` is set, and later calls do nothing. */
#ifndef WS_ENGINE_H
#define WS_ENGINE_H

#include "codegen/emit/schedule.h"
#include "runtime/exec/descriptor.h"
#include "runtime/system/clock.h"
#include "templates/launch.h"

/* Four cells of a row, the first at a multiple of four. */
typedef struct {
    int set, cell[WS_AXES];
} ws_quad;

typedef struct {
    int rows;
    const int *starts, *columns;
    const void *weights; /* in the run's precision */
} ws_sparse;

/* Quads in order of set and cell; a step's point values are theirs, in that order. */
typedef struct {
    const ws_quad *quads;
    int count;
    ws_sparse matrix;
} ws_points;

/* Sources turn a step's signals into amounts for their quads; receivers turn samples into a step's series. */
typedef struct {
    ws_points sources, receivers;
    int signal_count, receiver_count;
    const void *signals;   /* by step */
    bool signals_in_place; /* in the engine's memory already */
} ws_shot_points;

/* Steps can be taken in two parts. The inner one does all that it can with only a span of rows, and leaves
 * the others untouched, so that they may be replaced before the outer one does the rest. */
typedef enum { WS_ALL_ROWS, WS_INNER_ROWS, WS_OUTER_ROWS } ws_part;

/* Shots that advance together. Strides are in values, from one shot to the next. */
typedef struct {
    int count;
    ws_pool pool;
    const ws_shot_points *shots;
    char *state, *spare_state, *amounts, *samples, *tape;
    int64_t amounts_stride, samples_stride, tape_stride;
    int amounts_per_step, samples_per_step;
    void *index; /* the engine's */
    ws_part part;
    ws_span inner; /* rows */
} ws_batch;

typedef struct ws_engine ws_engine;
struct ws_engine {
    const ws_descriptor *descriptor;
    ws_schedule schedule;
    bool on_host;
    int threads;
    char *shared;
    ws_error error;

    /* Zeroed. Staging memory is the host's, and is the fastest to transfer. Releasing NULL is allowed. */
    char *(*allocate)(ws_engine *engine, size_t bytes);
    void (*release)(ws_engine *engine, void *memory);
    char *(*allocate_staging)(ws_engine *engine, size_t bytes);
    void (*release_staging)(ws_engine *engine, void *memory);
    void (*zero)(ws_engine *engine, void *memory, size_t bytes);
    void (*upload)(ws_engine *engine, void *to, const void *from, size_t bytes);
    /* A download waits only for what came before the last mark. */
    void (*mark)(ws_engine *engine);
    void (*download)(ws_engine *engine, void *to, const void *from, size_t bytes);
    /* Likewise for an upload, into memory that nothing after the mark uses. */
    void (*upload_ahead)(ws_engine *engine, void *to, const void *from, size_t bytes);
    void (*finish)(ws_engine *engine);

    void (*duplicate)(ws_engine *engine, void *to, const void *from, size_t bytes);
    /* Between values and their leading 16 bits as floats, rounded. */
    void (*pack)(ws_engine *engine, void *packed, void *values, size_t count, bool packing);
    /* to = weight * from, plus itself if `add`. */
    void (*copy)(ws_engine *engine, ws_view to, ws_view from, const int *size, double weight, bool add);
    /* Sets a flag that is still 0 to `mark` if any cell is not finite. */
    void (*scan)(ws_engine *engine, ws_view view, const int *size, int *flag, int mark);
    /* Adds to `sum` a hash of the cells' bits and places, which does not depend on the order of work. */
    void (*digest)(ws_engine *engine, ws_view view, const int *size, unsigned long long *sum);
    /* One product for each shot, in the engine's memory, on `steps` steps. */
    void (*multiply)(ws_engine *engine, const ws_product *products, int count, int most_rows, int in_step,
                     int out_step, int steps);

    /* Reads the batch's points. */
    void (*index_batch)(ws_engine *engine, ws_batch *batch);
    void (*forget_batch)(ws_engine *engine, ws_batch *batch);
    /* Runs a phase `count` times, on amounts, samples and tapes counted from 0; tapes count down in
     * WS_ADJOINT. It may exchange the state with the spare one. */
    void (*advance)(ws_engine *engine, ws_batch *batch, ws_phase phase, int step, int count);
    void (*close)(ws_engine *engine);
};

static inline size_t ws_packed_bytes(size_t values) { return values * sizeof(uint16_t); }

static inline bool ws_engine_ok(const ws_engine *engine) { return engine->error.status == WS_OK; }

/* From `first`, in strides of `every` cells; `every` may be NULL. */
ws_view ws_array_view(const ws_descriptor *descriptor, const ws_array_facts *array, char *pool,
                      const int *first, const int *every);
ws_view ws_dense_view(void *start, const int *size);
char *ws_shot_state(const ws_engine *engine, const ws_batch *batch, int shot);
/* The rows of the batch's part in the `substep`-th stage of an advance, as up to two spans. Gives their
 * number. */
int ws_rows_of_part(const ws_descriptor *descriptor, const ws_batch *batch, ws_phase phase, int substep,
                    ws_span *rows);
/* Refreshes the images beyond periodic ends, after a stage. */
void ws_wrap(ws_engine *engine, const ws_batch *batch, ws_touches wrapped, int step);

/* Between a dense host array and an array's cells from `first` on. */
void ws_write_cells(ws_engine *engine, ws_view to, const void *values, ws_type type, const int *size);
void ws_read_cells(ws_engine *engine, void *values, ws_view from, const int *size);

#endif
