/* One call of ws_api_job_study, for the files that carry it out. */
#ifndef WS_TASK_H
#define WS_TASK_H

#include "dsl/api/study/study.h"

typedef struct {
    wavesmith *w;
    ws_context *job;
    ws_study *study;
    const ws_choices *choices;
    ws_task_kind kind;
    ws_observer observer;
    bool muted; /* later models of a search would repeat the first one's warnings */

    ws_unknowns by;
    ws_gradient_options options;
    ws_split split;
    ws_portion portion;
    ws_variation changes;
    ws_observed *observed;
    ws_optimiser optimiser; /* a gradient uses its derivatives and misfit too */

    ws_problem written; /* says what the folder holds besides the results */
    ws_folder *folder;
    ws_model_notes *model_notes; /* empty ones, where the folder must not fetch the model */
    ws_arena arena;
} ws_task;

/* request.c: each fills its part of the task from the settings and the script */
bool ws_request_options(ws_task *task, ws_error *error);
/* Once the options are complete. */
bool ws_request_portion(ws_task *task, ws_error *error);
bool ws_request_changes(ws_task *task, ws_error *error);
/* Gives a problem with no sampling of its own that of the data. */
bool ws_request_observed(ws_task *task, ws_error *error);
/* Once the reverse mode is loaded. */
bool ws_request_misfit(ws_task *task, ws_error *error);
bool ws_request_optimiser(ws_task *task, ws_error *error);

/* delivery.c */
bool ws_open_delivery(ws_task *task, ws_error *error);
/* To the job's results and the folder. The name is a prefix and the unknown's. */
bool ws_deliver_unknown(ws_task *task, const char *prefix, int unknown, const ws_array *values,
                        ws_error *error);
bool ws_deliver_number(ws_task *task, const char *name, double value, ws_error *error);
bool ws_deliver_optimised(ws_task *task, ws_error *error);
bool ws_finish_delivery(ws_task *task, ws_error *error);

#endif
