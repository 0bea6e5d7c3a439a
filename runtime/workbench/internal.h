/* What the workbench's commands share. */
#ifndef WS_WORKBENCH_INTERNAL_H
#define WS_WORKBENCH_INTERNAL_H

#include "codegen/emit/emit.h"
#include "codegen/ir/dump.h"
#include "codegen/ir/print.h"
#include "codegen/support/hash.h"
#include "runtime/plan/parts.h"
#include "runtime/plot/plot.h"
#include "runtime/system/clock.h"
#include "runtime/workbench/workbench.h"

static inline void ws_free_plan_at(ws_plan **plan) { ws_plan_free(*plan); }
#define ws_auto_plan __attribute__((cleanup(ws_free_plan_at))) ws_plan

/* Wavelets reach up to about this many times their dominant frequency. */
#define WS_BAND_TOP 2.5

/* Of several measurements: the median, and half of their range. */
typedef struct {
    double median, spread;
    int count;
} ws_summary;

/* It sorts them. */
ws_summary ws_summarise(double *values, int count);

/* Numbers as reports show them: to three digits, with a point in any locale. */
ws_caption ws_digits(double value, int digits);
/* Of a share; "-" for NaN. */
ws_caption ws_percent(double share);
ws_caption ws_bytes_text(double bytes);
ws_caption ws_seconds_text(double seconds);

/* Adds to a message which run it is about, and is false. */
bool ws_name_run_in_error(const char *run, ws_error *error);

/* Makes the folder, unless pictures of these stems may not be written in it. The list ends with NULL. */
bool ws_claim_pictures(ws_presentation presentation, const char *const *names, ws_error *error);
static inline ws_path ws_picture_path(ws_presentation presentation, const char *name) {
    return ws_path_format("%s/%s", presentation.pictures, ws_picture_name(presentation.options, name).text);
}

/* The stages of a plan whose schedule is chosen, as its back end compiles them. */
bool ws_emit_kernels(const ws_plan *plan, ws_text *source, ws_error *error);

#endif
