/* A planned run as plain data, and where its inputs come from. */
#ifndef WS_JOB_H
#define WS_JOB_H

#include "runtime/exec/band.h"
#include "runtime/exec/sink.h"
#include "runtime/exec/wavefield.h"

/* A box of an array that steps carry, and the place of its values in a shot's state. */
typedef struct {
    int array, first[WS_AXES], size[WS_AXES];
    size_t place;
    bool is_change; /* it holds the tangent of those values */
} ws_state_part;

/* A state starts with a label, of whole numbers that float32 holds: its sample, and a hash of its run. */
enum { WS_LABEL_VALUES = 4, WS_LABEL_BASE = 1 << 15 };

/* How a job that is a segment lies in the whole run. */
typedef struct {
    const ws_segment *arrays;
    const ws_state_part *parts;
    int part_count;
    size_t values;                     /* of a shot's state */
    bool continues;                    /* from a state, and not from the initial values */
    int first_step, run_steps;         /* counted in the whole run: its step 0, and all of that run's */
    int state_step;                    /* its own step whose state the next segment starts from */
    double labels[2][WS_LABEL_VALUES]; /* of the state that it takes, and of the one that it gives */
    double change_scale;               /* 0 unless it steps tangents, which are so many times too large */
} ws_segment_job;

/* Steps are counted from the first that is taken. */
typedef struct {
    const ws_descriptor *descriptor;
    double dt;
    int lead;        /* the step at time 0 */
    int final_step;  /* that at the end of the record */
    int total_steps; /* with those that interpolation needs past the end */
    int first_shot, shot_count;
    /* A step of the raw traces has each channel's receivers in turn. The first matrix takes a channel that
     * lies on half steps to whole ones, and the second takes a quantity from those to the samples. */
    ws_band to_whole_steps, to_samples;
    int whole_steps;
    int snapshot_count;
    double snapshot_every; /* in steps */
    int view_first[WS_AXES], view_stride[WS_AXES], view_size[WS_AXES];
    int check_interval;            /* steps between checks of the fields' peaks */
    const ws_segment_job *segment; /* NULL for a whole run */
} ws_job;

static inline bool ws_continues_state(const ws_job *job) { return job->segment && job->segment->continues; }

enum { WS_USUAL_CHECK_INTERVAL = 32 };

/* A shot whose fields grew by `factor` from step `first` to `last`, at a steady rate. */
typedef struct {
    int slot, shot, array;
    int first, last; /* counted in the whole run */
    int now;         /* the step that the state has reached */
    double factor;
} ws_growth;

typedef struct {
    /* On the device: the shared pool, or as (shots, values) one for each shot; and WS_MAP_NUMBERS. */
    const ws_array *coefficients, *numbers;
    /* Fills a shot's points, with memory from the arena. `previous` is the shot in the points before, or -1.
     */
    bool (*find_points)(void *context, int shot, int previous, ws_shot_points *points, ws_arena *arena,
                        ws_error *error);
    bool (*write_signals)(void *context, ws_wavefield *field, const int *shots, ws_error *error);
    /* Into a batch at rest. */
    bool (*write_initial)(void *context, ws_wavefield *field, ws_error *error);
    /* False, with the error, unless the sources or the equations account for it. */
    bool (*allows_growth)(void *context, const ws_wavefield *field, const ws_growth *growth, ws_error *error);
    /* For fields in float16. It fills arrays that are the caller's. */
    bool (*find_gains)(void *context, const ws_wavefield *field, const ws_gains *gains, ws_error *error);
    void *context;
} ws_run_inputs;

/* How many steps of raw traces a shot with that many values a step holds at once, if they need not all be
 * kept. */
int ws_raw_window(const ws_job *job, double values);
/* The steps that a snapshot is interpolated between, and their weights. */
enum { WS_SNAPSHOT_STEPS = 4 };
typedef struct {
    int first, count;
    double weights[WS_SNAPSHOT_STEPS];
} ws_interpolation;
ws_interpolation ws_snapshot_interpolation(const ws_job *job, int time, bool half_step);
/* The last step whose state any snapshot needs. */
int ws_last_snapshot_step(const ws_job *job);
/* Finds the cell where a field that grew is largest now, and gives its size there. */
double ws_locate_growth(const ws_wavefield *field, const ws_growth *growth, int *cell);

#endif
