/* The discrete program: arrays, and ordered stages that update them over one box of cells.
 *
 * A stage is a parallel assignment. Its updates all see the arrays as they were before it, and it reads
 * what it overwrites only on the cell itself, so its cells can be done in any order, in place. Outside the
 * box every array reads as 0, except along a periodic axis. Each axis is cut into a low edge, a middle and a
 * high edge; layers and boundary closures exist only on the edges. */
#ifndef WS_PROGRAM_H
#define WS_PROGRAM_H

#include "codegen/ir/coupling.h"
#include "codegen/ir/map.h"
#include "codegen/ir/sbp.h"
#include "codegen/support/text.h"
#include "codegen/support/vector.h"

enum {
    WS_MAX_VARIABLES = 2048,
    WS_MAX_STENCILS = 256,
    WS_MAX_PROFILES = 4096,
    WS_MAX_UNIFORMS = 2048,
    WS_MAX_LABELS = 16384,
    WS_MAX_CHANNELS = 1024,
    WS_MAX_RESPONSES = 4096,
    /* An edge row's weights lie within this many cells of it. */
    WS_BAND = WS_MAX_RADIUS + 1,
    WS_BAND_WIDTH = 2 * WS_BAND + 1,
};

/* Sets of an axis's segments. */
enum { WS_LOW_EDGE = 1, WS_HIGH_EDGE = 2, WS_MIDDLE = 4, WS_EVERYWHERE = 7 };

typedef struct {
    int size;                /* of the box */
    int grid_start;          /* the cell of the user's node 0 */
    int wall[2];             /* the outermost nodes, layers included */
    int margin[2];           /* cells beyond the walls where temporaries are still needed */
    int low_end, high_start; /* the middle lies between; on a short axis both are `size` */
    int inner[2];            /* the part of the middle in which no stage meets an edge */
    int period;              /* 0 unless periodic */
    /* Only along the fast axis; see ws_sbp_axis. */
    int seafloor, contacts[WS_MAX_FLAT_CONTACTS], contact_count;
    unsigned contact_edges; /* that hold the floor and all contacts; 0 if no edge does */
} ws_extent;

/* How an array goes on past a wall. */
typedef enum {
    WS_ZERO_BEYOND,
    WS_EVEN,
    WS_ODD,
    WS_ODD_ABOUT_WALL, /* odd, once the value on the wall is taken off */
    WS_ONE_SIDED,      /* it does not: stencils are one-sided */
    WS_ONE_SIDED_ZERO, /* the same, and it is 0 on the wall */
} ws_closure;

/* A tape is written by every forward step to a place of its own, and read by the matching adjoint step. */
typedef enum { WS_STATE, WS_TEMPORARY, WS_COEFFICIENT, WS_TAPE } ws_role;

/* What a layer's memory belongs to, in terms that hold in every program of the same equations. */
typedef struct {
    ws_expr derivative;   /* that a C-PML stretches; WS_ZERO for a supergrid layer's loss */
    ws_position position; /* where that is taken */
    int field;            /* whose loss it is */
} ws_memory_owner;

typedef struct {
    const char *name; /* safe in code, and unique */
    ws_role role;
    ws_type type; /* of its storage */
    ws_position position;
    int edge_axis;
    unsigned edges;  /* where it exists along edge_axis; 0 for everywhere */
    int field;       /* the user's, or -1 */
    int partner;     /* its other time level, with which it swaps storage; -1 if none */
    bool is_scratch; /* such a level that is only written to */
    bool is_unused;  /* a temporary that fusion has done away with */
    /* In float16, a Dtt field keeps its last step's change in this variable, since the difference of two
     * rounded levels would be mostly noise. Else 0. */
    int change;
    ws_memory_owner owner; /* of state that is no field's */
    bool half_step;        /* between steps it holds the value of half a step earlier */
    ws_closure closure[WS_AXES][2];
    bool is_weak;         /* see ws_coupling */
    ws_expr definition;   /* of a coefficient, in the materials */
    bool adjoint, is_sum; /* the latter of a coefficient: its gradient, summed over the steps */
    /* An adjoint may be stored times a coefficient, and else has -1 here. Stored so or not, it may have to
     * stay 0 outside some WS_WITHIN, which enclose a 1 here. */
    int scaled_by;
    ws_expr mask;
    /* Of a forward variable in a linear step: whether its adjoint has a factor, and holds what the rest of
     * its stage hands back too. */
    bool has_scaled_adjoint, goes_first;
    int sampled_before; /* the stage of a step at whose start it is sampled, or -1 */
    bool injected;      /* sources add to it */
    bool is_float16;    /* it is stored so, in place of `type` */
    int scale;          /* then its place among the scales: a field's number, or past those for its change */
} ws_variable;

/* A banded matrix along one axis. */
typedef struct {
    int axis, family; /* family is -1 for none */
    int first, count; /* the offsets of `weights` */
    double weights[WS_BAND_WIDTH];
    unsigned edges;                /* where `rows` takes the place of `weights` */
    double (*rows)[WS_BAND_WIDTH]; /* by ws_edge_row; column WS_BAND is offset 0 */
    int profiles[WS_BAND_WIDTH];   /* each column of `rows`, or -1 if it is all 0 */
    bool is_scaled; /* only in a plain program: it is multiplied by ws_stencil_scale of its family */
} ws_stencil;

typedef enum {
    WS_PROFILE_GIVEN,
    WS_PROFILE_DECAY, /* of a C-PML's memory in a step, as a factor; with Runge-Kutta, as dt times a rate */
    WS_PROFILE_GAIN,
    WS_PROFILE_SPONGE, /* a factor for a step; with Runge-Kutta, for half of one */
    WS_PROFILE_DISSIPATION
} ws_profile_kind;

typedef struct {
    const char *name;
    ws_profile_kind kind;
    int axis;
    bool half;            /* for values between nodes */
    const double *values; /* WS_PROFILE_GIVEN: by ws_edge_row */
} ws_profile;

typedef struct {
    const char *name;
    ws_expr definition;
} ws_uniform;

typedef struct {
    int variable;
    ws_expr value; /* with stencils whole, until it is fused */
    ws_expr code;  /* every rounding spelt out */
    /* It writes to the partner's storage and the two swap, so the old value may be read at offsets. */
    bool swaps;
    bool takes_sources; /* they are added to its result */
    bool is_occasional; /* in fusion: steps that neither tape nor image leave it out */
    int statement;      /* the equation it comes from, or -1 */
} ws_update;

typedef struct {
    const char *name;
    ws_update *updates;
    int count;
    double source_time; /* in steps after the start of this one */
} ws_stage;

/* What a variable gains from a unit source in a field's equation. Reads no array. */
typedef struct {
    int field, variable, stage; /* the last among `unfused` */
    ws_expr gain;
} ws_response;

/* A quantity to write out: a function of channels, each a WS_UNKNOWN counted from `channels.first`. */
typedef struct {
    ws_expr value;
    ws_span channels;
    int map, transposed_map; /* -1 where it is its one channel, or needs no transpose */
} ws_output;

typedef struct {
    const ws_equations *equations;
    ws_scheme scheme;
    ws_graph graph;
    ws_arena arena;
    ws_coupling coupling;
    ws_extent extents[WS_AXES];
    int variable_of[WS_MAX_FIELDS];   /* -1 for a field that nothing needs */
    int adjoint_of[WS_MAX_VARIABLES]; /* in a program for gradients; -1 for none */
    bool adjoint_needs_tapes;         /* not only the gradient does, because the equations are nonlinear */
    bool is_homogeneous; /* in a program for gradients: a step is linear, and keeps a state of 0 */
    bool is_forced;      /* by a side's held value or a constant term, as well as by the sources */
    bool has_linear_adjoint, keeps_brackets; /* the passes' choices, which a subdomain must follow */
    bool in_parts, has_shot_models, starts_at_rest;
    ws_span phases[WS_PHASE_COUNT];
    ws_output *records, *views;
    int record_count, view_count;
    /* Those of the outputs come first. The coefficients' map writes them in the order of their variables.
     * Its transpose reads the cotangents of those that have adjoints, and writes one for each differentiated
     * material, on cells that need not lie in the grid. Each is -1 if there is none. */
    WS_VECTOR(ws_map) maps;
    int output_map_count, coefficient_map, material_map, check_map, contact_map;
    const ws_stage *unfused; /* `stages` as they were before fusion, and so on every back end */
    ws_sbp sbp;
    double frequency_gain; /* by which closures may raise the highest frequency */

    int variable_count, stencil_count, profile_count, uniform_count, label_count, stage_count, channel_count,
        response_count;
    ws_variable variables[WS_MAX_VARIABLES];
    ws_stencil stencils[WS_MAX_STENCILS];
    ws_profile profiles[WS_MAX_PROFILES];
    ws_uniform uniforms[WS_MAX_UNIFORMS];
    const char *labels[WS_MAX_LABELS];
    ws_stage stages[WS_MAX_STAGES];
    ws_channel channels[WS_MAX_CHANNELS];
    ws_response responses[WS_MAX_RESPONSES];
} ws_program;

static inline unsigned ws_segment_of(const ws_extent *extent, int cell) {
    return cell < extent->low_end ? WS_LOW_EDGE : cell < extent->high_start ? WS_MIDDLE : WS_HIGH_EDGE;
}

/* A source acts at this many times in a step, half a step apart. */
static inline int ws_source_times(const ws_program *program) {
    return program->equations->method == WS_RK4 ? 3 : 2;
}

/* Edge cells numbered without the middle. */
static inline int ws_edge_rows(const ws_extent *extent) {
    return extent->size - (extent->high_start - extent->low_end);
}
static inline int ws_edge_row(const ws_extent *extent, int cell) {
    return cell < extent->low_end ? cell : cell - (extent->high_start - extent->low_end);
}
static inline int ws_edge_cell(const ws_extent *extent, int row) {
    return row < extent->low_end ? row : row + (extent->high_start - extent->low_end);
}

/* The pools of the state and of the adjoint each start with so many ws_scale. */
static inline int ws_scale_count(const ws_program *program) {
    int each = !program->scheme.stores_float16 ? 0 : program->equations->form == WS_FORM_DTT ? 2 : 1;
    return each * program->equations->field_count;
}

/* The variable whose storage an update overwrites. */
static inline int ws_target_of(const ws_program *program, const ws_update *update) {
    return update->swaps ? program->variables[update->variable].partner : update->variable;
}

static inline bool ws_is_periodic(const ws_program *program) {
    return program->extents[0].period || program->extents[1].period || program->extents[2].period;
}

#endif
