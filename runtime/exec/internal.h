/* The executor's parts, for its own files. */
#ifndef WS_EXEC_INTERNAL_H
#define WS_EXEC_INTERNAL_H

#include "runtime/exec/executor.h"

typedef struct {
    ws_band_product to_whole_steps, to_samples, from_whole_steps, from_samples, low_pass, to_midpoints;
    ws_band matrices[4];         /* of the last three */
    ws_array scratch, cotangent; /* the latter of one shot's raw traces, and then the same filtered */
    /* Where the raw traces hold only some steps: the samples' sums, over the whole steps before `summed`. */
    ws_array sums;
    int summed;
} ws_trace_buffers;

typedef struct {
    int channels, planes; /* a shot's sums have each channel, and then each view that is a map's */
    size_t cells;
    /* Times below `delivered` are done, and those below `complete` have all their steps. */
    int delivered, complete;
    ws_array *sums; /* by time */
    ws_array spare;
} ws_snapshot_buffers;

typedef struct {
    int interval, watched;
    ws_array peaks; /* on the device: (watched arrays, shots) */
    bool is_pending;
    WS_VECTOR(int) steps;      /* of the checks */
    WS_VECTOR(double) history; /* their peaks */
    int finite_at;             /* the step at which every array was last found finite */
} ws_monitor;

typedef struct {
    size_t slot_bytes;
    char *memory; /* every slot, or one piece on its way to the file */
    char *staging;
} ws_checkpoint_store;

/* A shot whose seeding the device may still be working on. */
typedef struct {
    double *peaks; /* on the device; NULL if there is no such shot */
    int slot;
    ws_view cells;
    ws_seeding *result;
} ws_pending_seeding;

struct ws_executor {
    ws_executor_setup setup;
    const ws_job *job;
    const ws_descriptor *descriptor;
    ws_engine *engine;
    ws_device *device;
    ws_sink sink;
    ws_error *error; /* of the call under way */
    ws_wavefield forward, adjoint;
    ws_trace_buffers traces;
    ws_snapshot_buffers snapshots;
    ws_monitor monitor;
    ws_checkpoint_store checkpoints;
    char *tape;
    ws_array finals;           /* (shots, fields, nodes), if outputs are kept; then their cotangents */
    ws_array *outputs;         /* on the host */
    ws_array state_cotangents; /* (shots, values), once a segment's adjoint has been seeded with any */
    /* A GPU makes the traces of the next shot, and seeds the one before, while the host looks at a shot. */
    ws_array *next_traces;
    int next_slot;
    ws_pending_seeding seeding;
    char *staging;
    size_t staging_bytes;
    double done, total; /* steps of single shots */
    double since;       /* when the time spent stepping was last added to */
    ws_run_times times;

    /* Of the batch. */
    ws_arena arena;
    const int *shots;
    ws_gains gains;    /* for fields in float16 */
    int step, reached; /* of the forward state, and the furthest whose results are taken */
    int adjoint_step;  /* counted forwards */
};

/* results.c */
/* Downloads what was complete at the last event, into a buffer that serves until the next call. */
bool ws_deliver(ws_executor *e, ws_result_id id, const ws_array *values);
/* Keeps or delivers the final fields, and saves the states. */
bool ws_take_finals(ws_executor *e);
ws_view ws_kept_final(const ws_executor *e, int slot, int which);
void ws_drop_next_traces(ws_executor *e);

/* point_scales.c: changes the matrices of an adjoint's sources in place. A fault becomes the device's or the
 * arena's. */
void ws_scale_adjoint_sources(ws_executor *e, const ws_shot_points *shots, int count);

/* traces.c */
void ws_open_traces(ws_executor *e);
/* Makes room in the raw traces for more steps, and gives the step up to which there is. */
int ws_make_room_for_traces(ws_executor *e);
/* A new array on the device. */
ws_array ws_make_traces(ws_executor *e, int slot, int record);
/* The transpose of that. It fills the quantity's channels of a view that is laid out like the raw traces. */
void ws_transpose_traces(ws_executor *e, int slot, int record, const ws_array *cotangent, ws_view by_raw);
void ws_close_traces(ws_executor *e);

/* snapshots.c */
/* Snapshots that need steps before the present one are left out. */
bool ws_open_snapshots(ws_executor *e);
/* The next step after the present one whose state a snapshot needs; INT_MAX if none. */
int ws_next_snapshot_step(const ws_executor *e);
void ws_accumulate_snapshots(ws_executor *e);
/* Those that were complete at the last event. */
bool ws_deliver_snapshots(ws_executor *e);
void ws_close_snapshots(ws_executor *e);

/* monitor.c */
void ws_open_monitor(ws_executor *e);
/* Starts a check, if one is due at this step. */
void ws_begin_check(ws_executor *e);
/* Ends one that began before the last event. The state has reached step `now`. */
bool ws_end_check(ws_executor *e, int now);
/* Waits for the device, and looks at every array. */
bool ws_check_finite(ws_executor *e, const ws_wavefield *field, int step);
/* Gives false. */
bool ws_report_blow_up(const ws_executor *e, int step, int slot, int array);
void ws_close_monitor(ws_executor *e);

/* scales.c. Without fields in float16 they do nothing. */
bool ws_load_gains(ws_executor *e, ws_error *error);
/* Fits the scales to the field's steps from this one up to the next multiple of WS_SCALED_STEPS, and with
 * `takes_finals` to the cotangents of the final fields. It waits for the device. */
bool ws_fit_scales(ws_executor *e, ws_wavefield *field, int step, bool takes_finals);

/* checkpoints.c */
void ws_open_checkpoints(ws_executor *e);
bool ws_move_checkpoint(ws_executor *e, int slot, bool saving);
void ws_close_checkpoints(ws_executor *e);

/* state.c */
/* Of the arrays before number `end`. */
size_t ws_saved_bytes(const ws_descriptor *descriptor, int end);
bool ws_save_state(ws_executor *e, int slot);
/* Into the batch's only shot, and moves to the step that it was saved at. */
bool ws_load_state(ws_executor *e);

/* carry_over.c: the arrays, as the setup's `first_release` lays them out, into the batch's only shot. */
void ws_carry_over(ws_executor *e, char *bytes);

/* segment.c, for a job that is one. */
bool ws_write_segment_signals(ws_executor *e, ws_error *error);
/* Into a batch at rest. With `checks`, it refuses a state that is not the one that the segment needs. */
bool ws_take_states(ws_executor *e, bool checks);
bool ws_give_states(ws_executor *e);
/* Borrows the cotangent of a shot's state, on the device. It has no data if there is none. */
bool ws_lend_state_cotangent(ws_executor *e, int slot, ws_array *cotangent);
/* Raises the peaks of the forward field and of that cotangent. */
void ws_find_state_peaks(ws_executor *e, int slot, const ws_array *cotangent, double *peaks);
void ws_keep_state_cotangent(ws_executor *e, int slot, const ws_array *cotangent, double scale);
void ws_inject_state_cotangents(ws_executor *e);

/* adjoint.c */
void ws_inject_final_cotangents(ws_executor *e);

#endif
