/* One call of ws_run_operation, as the files of this folder share it. */
#ifndef WS_API_OPERATION_H
#define WS_API_OPERATION_H

#include "dsl/api/operations/keys.h"

typedef struct {
    wavesmith *w;
    ws_context *context;
    ws_operation_keys *keys;
    const ws_user_settings *settings;
    ws_operation_kind kind;
    ws_observer observer;
    bool muted; /* later models of an inversion would repeat the first one's warnings */

    ws_gradient_options options;
    ws_split split;
    ws_portion portion;
    ws_variation changes;
    ws_observed *observed;
    ws_optimiser optimiser; /* a gradient uses its derivatives and misfit too */

    ws_problem written; /* says what the folder holds besides the results */
    ws_folder *folder;
    ws_model_summary *model_summary; /* empty ones, where the folder must not fetch the model */
    ws_arena arena;
} ws_operation;

/* operation.c: loads the forward mode if there is a tangent to make, and else the reverse. */
bool ws_load_derivatives(ws_operation *operation, ws_tangent *tangent, ws_error *error);

/* request.c: each fills its part of the operation from the settings and the script */
bool ws_request_options(ws_operation *operation, ws_error *error);
/* Once the options are complete. */
bool ws_request_portion(ws_operation *operation, ws_error *error);
bool ws_request_bound_changes(ws_operation *operation, ws_error *error);
bool ws_request_changes(ws_operation *operation, ws_error *error);
/* Gives a problem with no sampling of its own that of the data. */
bool ws_request_observed(ws_operation *operation, ws_error *error);
/* Once the reverse mode is loaded. */
bool ws_request_misfit(ws_operation *operation, ws_error *error);
bool ws_request_optimiser(ws_operation *operation, ws_error *error);

/* write_results.c */
bool ws_open_results(ws_operation *operation, ws_error *error);
/* To the context's results and the folder. The name is a prefix and the unknown's. */
bool ws_write_unknown(ws_operation *operation, const char *prefix, int unknown, const ws_array *values,
                      ws_error *error);
bool ws_write_number(ws_operation *operation, const char *name, double value, ws_error *error);
bool ws_write_optimised(ws_operation *operation, ws_error *error);
bool ws_finish_results(ws_operation *operation, ws_error *error);

#endif
