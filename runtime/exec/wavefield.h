/* The state of a batch of shots on a device, with the signals that drive them and their raw traces. */
#ifndef WS_WAVEFIELD_H
#define WS_WAVEFIELD_H

#include "runtime/exec/engine.h"

typedef struct ws_wavefield ws_wavefield;

/* How a subdomain keeps in step with the others. All call these together. */
typedef struct {
    int interval;  /* steps between exchanges */
    ws_box own;    /* the cells that are no halo */
    ws_span inner; /* rows that take their steps while the others are replaced */
    /* A fault becomes the device's. */
    void (*begin_exchange)(void *context, ws_wavefield *field, int step);
    void (*end_exchange)(void *context, ws_wavefield *field, int step);
    /* Makes each value the largest of any subdomain's. */
    bool (*largest)(void *context, double *values, int count, ws_error *error);
    /* Gives a shot's raw traces, on the host, the values of each receiver's owner. */
    bool (*join_traces)(void *context, int shot, const ws_array *raw, ws_error *error);
    void *context;
} ws_halo_hooks;

struct ws_wavefield {
    ws_engine *engine;
    ws_batch batch;
    int capacity;      /* shots */
    int first_shot;    /* of a batch whose shots have models of their own, and so follow each other */
    int chunk;         /* the most steps in one advance */
    int longest_chunk; /* 0 for no limit */
    /* Each is (shots, steps, values), but a shot's steps lie as close as its own number of values allows. The
     * raw traces may hold only some steps, from `raw_first` on. */
    ws_array signals, raw;
    int raw_first;
    bool records; /* whether steps add to the raw traces */
    char *matrices, *own_tape;
    ws_product *injections, *recordings;
    /* For an adjoint: the forward field, and the derivatives by its sources' weights as (shots, weights). */
    const ws_wavefield *forward;
    ws_array by_weights;
    ws_scale *scales;           /* (shots, scales): on the host, what each shot's pool starts with */
    const ws_halo_hooks *hooks; /* may be NULL */
    bool exchange_due;          /* with the next steps */
};

/* Allocates state for `capacity` shots. */
void ws_open_wavefield(ws_wavefield *field, ws_engine *engine, const ws_array *coefficients, ws_pool pool,
                       int capacity);
/* One writes the tape and the other reads it. It has so many frames for each shot, `every` steps apart. */
void ws_share_tape(ws_wavefield *forward, ws_wavefield *adjoint, void *tape, int frames, int every);
/* Takes `count` shots, whose points must outlive the next call. Their signals are 0, or for an adjoint are
 * what the forward field's raw traces hold. */
void ws_load_points(ws_wavefield *field, const ws_shot_points *shots, int count, int steps, int raw_steps);
void ws_clear_state(ws_wavefield *field);
/* Takes at most `chunk` steps. Past the end of the signals, the sources are silent. */
void ws_advance(ws_wavefield *field, ws_phase phase, int step, int count);
void ws_close_wavefield(ws_wavefield *field);

/* Each is (1, steps, values). */
ws_view ws_signals_of(const ws_wavefield *field, int slot);
ws_view ws_raw_traces_of(const ws_wavefield *field, int slot);
/* The step of the run that a wavefield is at, once it has taken so many. An adjoint starts at the last. */
static inline int ws_step_in_run(const ws_wavefield *field, int taken) {
    return field->forward ? (int)field->signals.shape[1] - taken : taken;
}
/* One of a shot's arrays as it is at a step of the run, from the cell `first` on. */
ws_view ws_field_view(const ws_wavefield *field, int slot, int array, int step, const int *first);
/* The cells that are no halo, and their size. */
ws_box ws_own_cells(const ws_wavefield *field, int *size);

/* scales.c, for fields in float16. */
static inline ws_scale *ws_scales_of(const ws_wavefield *field, int slot) {
    return field->scales + (size_t)slot * (size_t)field->engine->descriptor->scale_count;
}
/* For a state that has been cleared. */
void ws_reset_scales(ws_wavefield *field);
/* For one that has been replaced. */
void ws_read_scales(ws_wavefield *field);
/* Lets a field that is 0 take values up to `peak`. */
void ws_set_scale(ws_wavefield *field, int slot, int scale, double peak);

#endif
