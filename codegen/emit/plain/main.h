/* What the parts of the plain source's main share. Its statements are written first. They offer declarations
 * on the way, and those that are then mentioned go in front. */
#ifndef WS_PLAIN_MAIN_H
#define WS_PLAIN_MAIN_H

#include "codegen/emit/plain/writer.h"

/* The paragraphs of declarations. Each shot has its own of those from WS_FIELDS on. */
typedef enum {
    WS_SIZES,
    WS_MODEL,
    WS_SIDES,
    WS_RESULTS,
    WS_FIELDS,
    WS_SURVEY,
    WS_ADJOINTS,
    WS_PARAGRAPHS
} ws_paragraph;

typedef struct {
    ws_paragraph paragraph;
    const char *type, *name, *value; /* without a name, the value is whole lines, which are always written */
    const char *remark;              /* may be NULL */
    ws_plain_data data;              /* that it reads, if that has a name */
    bool is_used;
} ws_declaration;

/* The arrays on the way from a channel to a result. */
typedef struct {
    const char *raw, *whole; /* as it is recorded, and on whole steps */
    const char *raw_bar;     /* the adjoint of the first */
} ws_channel_arrays;

typedef struct {
    ws_plain_writer *w;
    WS_VECTOR(ws_declaration) declarations;
    ws_channel_arrays channels[WS_MAX_CHANNELS];
    const char
        *results[3 * (WS_MAX_FIELDS + WS_MAX_OBSERVABLES)];      /* in the order of the run's result_files */
    const char *stems[3 * (WS_MAX_FIELDS + WS_MAX_OBSERVABLES)]; /* of the names of what leads to them */
} ws_main;

/* declarations.c */
void ws_offer(ws_main *m, ws_declaration declaration);
/* Offers a new array of zeros, and gives its name. */
const char *ws_offer_array(ws_main *m, ws_paragraph paragraph, const char *wanted, const char *count);
/* `shape` is the rows and the columns, as code. */
void ws_offer_file(ws_main *m, ws_paragraph paragraph, const char *name, ws_plain_data data,
                   const char *shape);
/* The name of the points in a variable: its sources, or with a channel its receivers. */
const char *ws_offer_points(ws_main *m, int variable, int channel, const char *stem);
/* The sizes, the model, the fields and all else that has a fixed name. */
void ws_offer_basics(ws_main *m);
void ws_offer_uniforms(ws_main *m, const char *code);
/* Marks what `code` needs, and lists the files that this reads. */
void ws_choose_declarations(ws_main *m, const char *code, ws_plain_data_list *data);
void ws_write_declarations_in(ws_main *m, ws_paragraph first, ws_paragraph end);
void ws_release_shot(ws_main *m);
/* Such as ", nz": the arguments that a helper's AT() needs. */
const char *ws_stride_arguments(ws_plain_writer *w);

/* main.c */
void ws_call_kernel(ws_main *m, int stage, const char *frame);
/* A phase outside the time loop. */
void ws_call_phase(ws_main *m, ws_phase phase);
/* `inject` or `record`, at step n. */
void ws_call_on_points(ws_main *m, const char *function, const char *to, const char *points,
                       const char *from);
/* Calls `visit` for each channel that reads the variable, with its points. */
void ws_for_receivers(ws_main *m, int variable,
                      void (*visit)(ws_main *m, int variable, int channel, const char *points));
/* The present shot's part of an array that has `count` values for each. */
const char *ws_part_of_shot(ws_main *m, const char *array, const char *count);
/* A loop over k, in which unknown j is element k of arrays[j]. */
void ws_write_elementwise(ws_main *m, const char *count, const char *const *arrays, int array_count,
                          const ws_assignment *assignments, int assignment_count);
bool ws_is_one_channel(const ws_plain_writer *w, const ws_output *output);
/* The values that the present shot records of one channel, as code. */
const char *ws_shot_traces_count(ws_main *m);

/* gradient.c: a shot's misfit, its adjoint run, and its share of the gradients */
void ws_write_gradient_of_shot(ws_main *m);

#endif
