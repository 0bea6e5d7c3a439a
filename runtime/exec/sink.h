/* How a run reports to its caller: messages and progress, and its results. */
#ifndef WS_SINK_H
#define WS_SINK_H

#include "runtime/device/array.h"

/* Callbacks come on the calling thread, and any may be NULL. */
typedef struct {
    void (*note)(void *context, const char *message);
    void (*warning)(void *context, const char *message);
    /* Work is counted in cell updates. Returning false stops the run, which then fails. */
    bool (*progress)(void *context, double done, double total);
    void *context;
} ws_observer;

/* Traces are (receivers, samples), and snapshots and final fields have the grid's dimensions. A saved state
 * is all that a longer run needs to go on from the end of a shot: bytes with their own header. */
typedef enum { WS_RESULT_TRACES, WS_RESULT_SNAPSHOT, WS_RESULT_FINAL, WS_RESULT_STATE } ws_result_kind;

enum {
    WS_TAKES_TRACES = 1,
    WS_TAKES_SNAPSHOTS = 2,
    WS_TAKES_FINALS = 4,
    WS_TAKES_ARRAYS = 7,
    WS_TAKES_STATES = 8
};

typedef struct {
    ws_result_kind kind;
    int shot, which; /* `which` counts in the problem's own list of that kind */
    int time;        /* of a snapshot */
    bool is_part;    /* the array holds only the planes along x from `first_plane` on */
    int first_plane;
} ws_result_id;

/* A part of a run: the samples from `first` up to `end`. It starts from the state that the part before it
 * gave. A state is (shots, values), on the host or a GPU; those that have no data are absent. */
typedef struct ws_segment {
    int first, end;           /* an end of 0 is the whole run, with no state */
    ws_array start, change;   /* the latter is a tangent of it */
    ws_array cotangent;       /* of the state that the segment gives */
    ws_array state, gradient; /* to be filled: in the run's precision, and by `start` in float64 */
} ws_segment;

/* Stored with states and checkpoints. It rises when the same script is to give other results. */
enum { WS_SCHEME_REVISION = 1 };

/* The dt of a saved state that release 0.1.0 wrote, or 0 for anything else. */
double ws_step_of_first_release(const void *state, size_t count);

/* Where results go. Any callback may be NULL. Shots finish in order, but several may be under way at once. */
typedef struct {
    unsigned kinds;       /* that it takes */
    bool takes_parts;     /* so that an array of many subdomains is never whole in memory */
    bool takes_on_device; /* traces, which otherwise come to the host */
    bool loads_states;    /* each shot then starts from the one that `load_state` gives */
    bool (*wants_shot)(void *context, int shot);
    /* The array is lent for the call. */
    bool (*take)(void *context, ws_result_id id, const ws_array *values, ws_error *error);
    /* In a block that the caller frees. */
    bool (*load_state)(void *context, int shot, void **bytes, size_t *count, ws_error *error);
    bool (*shot_done)(void *context, int shot, ws_error *error);
    /* Takes the place of the observer's. */
    bool (*progress)(void *context, double done, double total);
    void *context;
} ws_sink;

static inline bool ws_sink_takes(const ws_sink *sink, ws_result_kind kind) { return sink->kinds >> kind & 1; }

static inline bool ws_sink_wants(const ws_sink *sink, int shot) {
    return !sink->wants_shot || sink->wants_shot(sink->context, shot);
}

/* False if the run is to stop. */
static inline bool ws_tell_progress(const ws_sink *sink, const ws_observer *observer, double done,
                                    double total) {
    if (sink->progress) return sink->progress(sink->context, done, total);
    return !observer->progress || observer->progress(observer->context, done, total);
}

#endif
