/* What the two halves of emit --plain share: the plan, and the files that its source reads. */
#ifndef WS_EMIT_PLAIN_H
#define WS_EMIT_PLAIN_H

#include "codegen/emit/plain/plain.h"
#include "runtime/output/outputs.h"
#include "runtime/workbench/emit/sources.h"

typedef struct {
    ws_problem problem; /* as given, but that it keeps the step's error */
    ws_plan *plan;
    const ws_compilation *compilation;
    ws_compile_options options;
    ws_program *program; /* the plain one */
    ws_outputs outputs;
    ws_plain_run run;
    ws_band snapshot_filters[2]; /* from whole steps and from half steps */
    ws_executor_setup setup;
    ws_wavefield field;
    ws_file_set files;
} ws_plain_emission;

/* plain_data.c */
/* Finds the run's filters, and which arrays its sources drive with how many wavelets. */
bool ws_measure_plain_data(ws_plain_emission *e, ws_error *error);
bool ws_add_plain_data(ws_plain_emission *e, const ws_plain_data_list *list, ws_error *error);

#endif
