/* The results of a run in memory, named and shaped like its files. */
#ifndef WS_API_RESULTS_H
#define WS_API_RESULTS_H

#include "codegen/support/arena.h"
#include "runtime/plan/plan.h"

typedef struct {
    const char *name;
    ws_array values;
} ws_result;

/* A zeroed one is empty. */
typedef struct {
    ws_result *all, *of_kind[WS_RESULT_STATE];
    int count;
    ws_device *gpu; /* if it is set before they are collected, the traces stay there */
    ws_sink next;
    ws_arena arena;
} ws_results;

/* A segment gives only its own samples, and the final fields only if it is the last. */
int ws_samples_to_give(const ws_problem *problem, const ws_report *report);
bool ws_gives_finals(const ws_problem *problem, const ws_report *report);
/* Makes room for everything but a state's values, and gives a sink that fills it and then calls what `sink`
 * held before. */
bool ws_results_collect(ws_results *results, const ws_problem *problem, const ws_report *report,
                        ws_sink *sink, ws_error *error);
/* Gives every rank those of rank 0, so that a script continues alike on all. */
bool ws_results_share(ws_results *results, struct ws_communicator *communicator, ws_error *error);
ws_array *ws_results_find(const ws_results *results, const char *name, ws_error *error);
/* From the device of a plan that is to be freed. They are dropped if that fails. */
void ws_results_detach(ws_results *results);
void ws_results_free(ws_results *results);

#endif
