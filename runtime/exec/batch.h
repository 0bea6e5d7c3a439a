/* A batch of shots in an engine's memory, with the signals that drive them and the series that they record.
 */
#ifndef WS_BATCH_H
#define WS_BATCH_H

#include "runtime/exec/engine.h"

typedef struct ws_flight ws_flight;

/* Renews the rows outside `inner` with values from elsewhere, while the rows inside take their steps. A fault
 * becomes the engine's. */
typedef struct ws_relay {
    bool due; /* with the next steps */
    ws_span inner;
    void (*begin)(ws_flight *flight, int step);
    void (*end)(ws_flight *flight, int step);
    void (*close)(ws_flight *flight);
} ws_relay;

struct ws_flight {
    ws_engine *engine;
    ws_batch batch;
    int capacity;      /* shots */
    int chunk;         /* the most steps in one advance */
    int longest_chunk; /* 0 for no limit */
    bool silent;       /* leaves the series as they are */
    int steps;         /* that signals and series cover */
    char *points, *series, *own_tape;
    ws_product *injections, *recordings;
    int most_amounts, most_rows;
    size_t series_stride; /* bytes */
    int *flag, looks;
    bool has_grown;  /* the user has been warned of it */
    ws_relay *relay; /* may be NULL */
};

/* Allocates state for `capacity` shots. */
void ws_open_flight(ws_flight *flight, ws_engine *engine, ws_pool pool, int capacity);
/* Starts `count` shots from rest. Their points must outlive the next call. */
void ws_board(ws_flight *flight, const ws_shot_points *shots, int count, int steps);
/* Takes at most `chunk` steps, whose signals and series have the same numbers. */
void ws_fly(ws_flight *flight, ws_phase phase, int step, int count);
/* Looks for values that are not finite: in every cell, or else on every few rows. */
void ws_look_for_blow_up(ws_flight *flight, int step, bool everywhere);
/* What the looks before the last mark found: false, or the shot and the array. */
bool ws_has_blown_up(ws_flight *flight, int *shot, int *array);
void ws_close_flight(ws_flight *flight);

static inline char *ws_series_of(const ws_flight *flight, int shot) {
    return flight->series + (size_t)shot * flight->series_stride;
}

#endif
