/* What the parts of the output folder share: the list of arrays that a run writes. */
#ifndef WS_RESULTS_H
#define WS_RESULTS_H

#include "runtime/files/escape.h"
#include "runtime/files/formats/segy.h"
#include "runtime/output/folder.h"
#include "runtime/output/staging.h"

typedef enum { WS_TRACES, WS_SNAPSHOTS, WS_FINAL, WS_RESULT_KINDS } ws_result_kind;

typedef struct {
    ws_result_kind kind;
    const char *name, *unit;
    char stem[WS_MAX_STEM + 16], file[WS_MAX_STEM + 24]; /* without and with the extension */
    ws_array shape;                                      /* of the whole file, shots first; it has no data */
    ws_file_axis axes[WS_MAX_RANK];
} ws_result;

typedef struct {
    const ws_problem *problem;
    const ws_report *report;
    ws_result *list;
    int first[WS_RESULT_KINDS + 1]; /* where each kind starts in the list, and where the list ends */
    ws_format trace_format;
    ws_segy_layout layout;
    size_t *first_trace; /* of each shot in SEG-Y or SU, and after the last */
    size_t most_sources, most_receivers;
    uint64_t identity; /* 0 for a single shot, which is never resumed */
    int resumed_shots;
    ws_staging staging;
} ws_results;

/* Names the files, and refuses what they could not hold. Touches no disk. Free the results either way. */
bool ws_results_plan(ws_results *results, const ws_problem *problem, const ws_plan *plan,
                     const char *trace_format, ws_error *error);
void ws_results_free(ws_results *results);

static inline bool ws_result_is_seismic(const ws_results *results, const ws_result *result) {
    return result->kind == WS_TRACES && results->trace_format != WS_NPY;
}
/* The size of its file once that many shots are in it. */
size_t ws_result_bytes(const ws_results *results, const ws_result *result, int shots);
static inline ws_path ws_state_name(int shot) { return ws_path_format("state_%d.bin", shot); }
/* The grid's axes for values at a position in the cell. Gives their number. */
int ws_grid_axes(const ws_problem *problem, ws_position position, ws_file_axis *axes);

/* Each shot's share of a result: one array of traces or of a final field, or one for each snapshot time. */
bool ws_result_write(ws_results *results, const ws_result *result, int shot, int time, const ws_array *values,
                     ws_error *error);
bool ws_results_end_shot(ws_results *results, int shot, ws_error *error);
/* Writes the headers, and the positions of sources and receivers. */
bool ws_results_seal(ws_results *results, ws_error *error);
/* Reads such a share back after sealing; of traces, only that shot's own. Free it soon: it may be mapped. */
bool ws_result_read(const ws_results *results, const ws_result *result, int shot, int time, ws_array *values,
                    ws_error *error);

/* Changes with anything that changes the results. `model_sums` has the checksum of each material's values. */
bool ws_problem_identity(const ws_results *results, const uint32_t *model_sums,
                         const ws_folder_options *options, uint64_t *identity, ws_error *error);

bool ws_compose_run_json(const ws_results *results, const ws_run_record *record, double finishing_seconds,
                         ws_text *json, ws_error *error);

/* Every snapshot as a .vti file, and for each shot a .pvd file that strings them together. */
bool ws_export_vtk(const ws_results *results, ws_error *error);

#endif
