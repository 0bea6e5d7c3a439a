/* What the optimiser writes after each iteration, in the subfolder `iterations` of its results: the model, a
 * row of misfit.csv, and a checkpoint to resume from. */
#ifndef WS_HISTORY_H
#define WS_HISTORY_H

#include "runtime/inversion/optimiser/parameterisation.h"

typedef struct {
    int band, evaluations;
    double low_pass;
    double before, after; /* the misfit of this iteration's shots and frequencies */
} ws_iteration;

/* Part of the optimiser's state: `count` bytes that are equal on all ranks, or some model vectors. */
typedef struct {
    void *bytes;
    size_t count;
    int vectors;
} ws_state_block;

/* The caller sets `folder`, `observer`, `read_only`, `clear` and a seed for `identity`. */
typedef struct {
    const char *folder; /* of the results; NULL writes nothing */
    ws_observer observer;
    bool read_only;               /* another rank writes */
    uint64_t identity;            /* a hash of the settings, which a checkpoint must share */
    double initial_misfit;        /* a fingerprint of the equations, the survey and the data */
    const ws_state_block *state;  /* ends with an empty block */
    void (*clear)(void *context); /* deletes earlier iterations before the first is written; may be NULL */
    void *context;
    ws_iteration *log;
    int count;
} ws_history;

/* Fills the state and the log from the checkpoint, if there is one. Refuses that of another problem. */
bool ws_resume_history(ws_history *history, const ws_parameterisation *params, ws_error *error);
/* The first iteration replaces the files of any earlier run. */
bool ws_record_iteration(ws_history *history, ws_iteration iteration, const ws_parameterisation *params,
                         const double *model, ws_error *error);
/* The log as a table with a header. */
bool ws_write_log(const ws_history *history, const char *path, ws_error *error);
void ws_close_history(ws_history *history);

#endif
