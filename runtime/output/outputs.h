/* What the parts of the output folder share: the list of arrays that a run writes. */
#ifndef WS_OUTPUTS_H
#define WS_OUTPUTS_H

#include "runtime/io/segy.h"
#include "runtime/output/folder.h"
#include "runtime/output/staging.h"
#include "runtime/plot/plot.h"

typedef struct {
    ws_result_kind kind;
    const char *name, *unit;
    char stem[WS_MAX_STEM + 16], file[WS_MAX_STEM + 24]; /* without and with the extension */
    ws_array shape;                                      /* of the whole file, shots first; it has no data */
    ws_file_axis axes[WS_MAX_RANK];
} ws_output_file;

typedef struct {
    const ws_problem *problem;
    const ws_report *report;
    ws_output_file *list;
    int count, first[WS_RESULT_STATE]; /* where each kind starts in the list */
    ws_format trace_format;
    ws_segy_layout layout;
    size_t *first_trace; /* of each shot in SEG-Y or SU, and after the last */
    size_t most_sources, most_receivers;
    uint64_t identity; /* 0 for a single shot, which is never resumed */
    int resumed_shots;
    ws_staging staging;
    ws_picture_options pictures;
} ws_outputs;

/* Names the files, and refuses what they could not hold. Touches no disk. Free the results either way. */
bool ws_outputs_plan(ws_outputs *outputs, const ws_problem *problem, const ws_plan *plan,
                     const char *trace_format, ws_error *error);
void ws_outputs_free(ws_outputs *outputs);

static inline bool ws_output_is_seismic(const ws_outputs *outputs, const ws_output_file *output) {
    return output->kind == WS_RESULT_TRACES && outputs->trace_format != WS_NPY;
}
/* The size of its file once that many shots are in it. */
size_t ws_output_bytes(const ws_outputs *outputs, const ws_output_file *output, int shots);
static inline ws_grid_axes ws_axes_of_problem(const ws_problem *problem) {
    return ws_axes_of_grid(problem->equations->dimensions, &problem->scheme.grid);
}

/* A shot's part of a result: one array of traces or of a final field, or one for each snapshot time. */
bool ws_output_write(ws_outputs *outputs, ws_result_id id, const ws_array *values, ws_error *error);
/* Pads the traces of a shot that has fewer receivers than others. */
bool ws_outputs_end_shot(ws_outputs *outputs, int shot, ws_error *error);
/* A shot's rows of sources.npy or receivers.npy, padded to `room` points. */
void ws_list_positions(const ws_problem *problem, int number, bool sources, size_t room, double *values);
/* Writes the headers, and the positions of sources and receivers. */
bool ws_outputs_write_headers(ws_outputs *outputs, ws_error *error);
/* Reads such a part back once the headers are written; of traces, without the padding. Free it soon: it may
 * be mapped. */
bool ws_output_read(const ws_outputs *outputs, const ws_output_file *output, int shot, int time,
                    ws_array *values, ws_error *error);

/* Changes with anything that changes the results. */
bool ws_problem_identity(const ws_outputs *outputs, const ws_folder_options *options, uint64_t *identity,
                         ws_error *error);

/* All of run.json but its list of files. NULL if memory runs out. */
json_t *ws_describe_run(const ws_outputs *outputs, const ws_folder_options *options,
                        const ws_run_record *record, double finishing_seconds);

/* Every snapshot as a .vti file, and for each shot a .pvd file that strings them together. */
bool ws_export_vtk(const ws_outputs *outputs, ws_error *error);

/* Of a material that has a `fetch`, where there are several shots. */
bool ws_material_checksum(ws_model_summary *summary, int material, double *checksum, ws_error *error);
bool ws_draw_model(const ws_outputs *outputs, ws_model_summary *summary, ws_error *error);
bool ws_draw_outputs(const ws_outputs *outputs, ws_error *error);
bool ws_animate_snapshots(const ws_outputs *outputs, ws_error *error);

#endif
