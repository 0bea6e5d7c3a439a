/* A simulation as one source file for people to read: a function or a kernel for each stage, and a main. */
#ifndef WS_PLAIN_H
#define WS_PLAIN_H

#include "codegen/passes/passes.h"

/* Band matrices over the steps. Each row is the first step that it reads, and then `width` weights. */
typedef enum {
    WS_TO_WHOLE_STEPS,
    WS_TO_SAMPLES,
    WS_TO_SNAPSHOTS,
    WS_HALF_STEPS_TO_SNAPSHOTS,
    WS_PLAIN_FILTERS
} ws_plain_filter;

/* What the source states of a run, beside its program. Steps are counted from the first that is taken. */
typedef struct {
    const ws_compile_options *options;
    bool cuda, kernels_only;
    double dt, numbers[WS_MAX_MATERIALS]; /* the latter of materials that do not vary */
    int steps, lead, final_step, samples, snapshots;
    int shots, wavelets, receivers; /* the last two are the most of any shot */
    const int *receiver_counts;     /* of each shot */
    bool is_driven[WS_MAX_VARIABLES];
    int filter_widths[WS_PLAIN_FILTERS];
    int view_first[WS_AXES], view_stride[WS_AXES], view_size[WS_AXES];
    const char *const *result_files; /* of the traces, the snapshots and then the final fields */
} ws_plain_run;

typedef enum {
    WS_DATA_TABLE,    /* `values` has it */
    WS_DATA_PROFILE,  /* of the layers, for every cell of its axis */
    WS_DATA_MATERIAL, /* on the grid */
    WS_DATA_INITIAL,  /* of a variable, on the grid */
    WS_DATA_FILTER,
    WS_DATA_OBSERVED, /* zeros in the shape of a result */
    /* Each shot has its own of these. */
    WS_DATA_WAVELETS,
    WS_DATA_SOURCES,  /* of a variable */
    WS_DATA_RECEIVERS /* of a variable in a channel */
} ws_plain_data_kind;

/* A file that the source reads. */
typedef struct {
    ws_plain_data_kind kind;
    int index, channel;
    const double *values;
    double middle; /* a profile's value between its edges */
    int rows, columns;
    const char *name; /* in the folder data or, for a shot's own where there are several, in data/shotN */
} ws_plain_data;

typedef WS_VECTOR(ws_plain_data) ws_plain_data_list;

/* Whether it is a keyword of C or C++, or a name in their libraries that emitted code would clash with. */
bool ws_is_reserved_in_c(const char *name);

/* The program must be compiled as `plain`, and owns what the list points to. */
bool ws_emit_plain(ws_program *program, const ws_plain_run *run, ws_text *out, ws_plain_data_list *data,
                   ws_error *error);

#endif
