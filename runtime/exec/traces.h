/* The steps of making traces, for code that must retrace them. Receivers go in gangs, side by side in a
 * vector. */
#ifndef WS_TRACES_H
#define WS_TRACES_H

#include "runtime/exec/job.h"

enum { WS_GANG = 16 };
typedef double ws_gang[WS_GANG];

typedef struct {
    const ws_job *job;
    const ws_recipe *recipe;
    const void *series;
    ws_type type;
    int rows, receivers;

    int length;        /* whole steps */
    ws_gang *raw;      /* room for one series */
    ws_gang *channels; /* each on whole steps */
    double *registers;
    int step; /* that ws_read_gang_leaf reads */
} ws_gang_work;

/* Close it even if this fails. */
bool ws_open_gang_work(ws_gang_work *work, int registers);
void ws_close_gang_work(ws_gang_work *work);
/* Fills the channels of `count` receivers. */
void ws_gather_gang(ws_gang_work *work, int first, int count);
ws_leaf_reader ws_read_gang_leaf;

#endif
