/* A plan is a compilation, a discretisation, kernels and a model. A run adds a workspace: an executor. */
#ifndef WS_PLAN_INTERNAL_H
#define WS_PLAN_INTERNAL_H

#include "runtime/plan/discretisation/discretisation.h"
#include "runtime/plan/earth/earth.h"
#include "runtime/plan/model/model.h"

typedef struct {
    const ws_compilation *compilation;
    struct ws_linearised *linearised;
    const ws_tangent *tangent; /* of the call under way */
} ws_tangent_origin;

struct ws_plan {
    ws_settings settings;
    ws_gradient_options gradient;
    ws_target target;
    ws_report report;
    double started;
    ws_arena arena;

    ws_earth *earth; /* NULL unless the compilation's problem is not the one that was given */
    ws_compilation *compilation;
    ws_discretisation *discretisation;
    ws_materials materials; /* held until there are kernels to take them */
    ws_schedule schedule;
    ws_checkpoint_schedule checkpoints;
    int largest_batch; /* the schedule's own, which the checkpoints may lower */
    int interval;      /* that the wavelets allow; 0 until it is chosen */
    bool takes_every_step, has_other_contacts;
    int reversed_steps;  /* that the checkpoints are for */
    int survey_revision; /* that the model's sources were listed for */
    ws_device *device;
    ws_engine *engine;
    ws_model *model;

    const ws_halo_hooks *hooks;
    ws_plan_wrapper wrapper; /* has a context if there is one */
    struct ws_jvp_plan *jvp;
    ws_tangent_origin origin; /* has a compilation if this is the plan of another's tangent */
    /* With an aperture: the plan of the latest shot, and the nodes that each has. */
    ws_plan *window;
    int window_size[WS_AXES];
    struct window_problem *cut; /* if this is a window itself */
};

/* plan.c */
/* For a window, `whole` is what it is cut from. It takes `plan` over. */
ws_plan *ws_build_plan(ws_plan *plan, const ws_problem *problem, const ws_settings *settings,
                       const ws_plan *whole, const ws_window *window, ws_error *error);
/* For a window whose problem has changed in all but its shape. It keeps its kernels. */
bool ws_replan_window(ws_plan *plan, const ws_plan *whole, int first_shot, ws_error *error);
void ws_report_times(ws_plan *plan, ws_run_times times);
/* Gives one plan's report what another found in stepping for it. */
void ws_adopt_report(ws_plan *plan, const ws_plan *inner);
/* The plan that steps. */
static inline ws_plan *ws_inner_plan(ws_plan *plan) {
    return plan->wrapper.inner ? plan->wrapper.inner : plan;
}

/* compilation.c */
/* With another scheme than the problem's, and for a window. */
ws_compilation *ws_compile_window(const ws_problem *problem, const ws_scheme *scheme,
                                  const ws_settings *settings, const ws_compilation *whole,
                                  const ws_window *window, ws_error *error);
/* descriptor.c. False if memory ran out. */
bool ws_describe_program(ws_compilation *compilation);
/* gradient_skipping.c: what the host may leave out of a gradient. It can lengthen the frames of the tape. */
void ws_describe_skipping(ws_program *program, ws_descriptor *descriptor, ws_stage_info *stages);

/* target.c */
bool ws_choose_target(ws_plan *plan, bool needs_device, ws_error *error);

/* schedules.c */
bool ws_check_schedule(const ws_plan *plan, const ws_schedule *schedule, ws_error *error);

/* window.c */
/* Whether a window's kernels serve another of the same size. */
bool ws_can_move_window(const ws_plan *plan, const ws_window *window);
/* Gives it the other's model and shots. */
bool ws_move_window(ws_plan *plan, const ws_plan *whole, const ws_window *window, ws_error *error);

/* aperture.c */
/* Also chooses the windows' size. */
bool ws_check_apertures(ws_plan *plan, ws_error *error);
/* Makes `plan->window` that shot's. No tape of the one before may be open. */
bool ws_open_aperture(ws_plan *plan, int shot, ws_error *error);
void ws_close_aperture(ws_plan *plan);
/* Adds an array on that window to one on the whole grid, or with `back` the other way. Both are on the host.
 */
void ws_add_window(const ws_plan *plan, const ws_array *part, const ws_array *whole, bool back);
bool ws_run_apertures(ws_plan *plan, const ws_sink *sink, ws_error *error);

/* segments/ */
/* The job of a run: the plan's own, or that of the segment that its problem names. It must not be moved. */
typedef struct {
    ws_job job;
    ws_segment_job segment;
    WS_VECTOR(ws_state_part) parts;
} ws_run_job;

/* Close it whether or not this succeeds. */
bool ws_open_run_job(const ws_plan *plan, ws_run_job *run, ws_error *error);
void ws_close_run_job(ws_run_job *run);
/* Its total steps. */
int ws_steps_of_run(const ws_plan *plan);
/* Lists where the plan's arrays lie in a state, and gives a hash of that layout. */
bool ws_lay_out_state(const ws_plan *plan, ws_run_job *run, uint64_t *hash, ws_error *error);

/* derivatives/ */
/* Whether the steps between those that add to a gradient may be the plan's choice. */
bool ws_may_choose_interval(const ws_problem *problem, const ws_gradient_options *options);
/* For the wavelets as they are now. */
bool ws_choose_interval(ws_plan *plan, int *every, ws_error *error);
/* The steps that a gradient with such an interval takes. */
int ws_steps_to_reverse(const ws_job *job, int every, bool filters);
bool ws_plan_checkpoints(ws_plan *plan, ws_error *error);
bool ws_record_tape(ws_tape *tape, const ws_sink *sink, ws_error *error);
void ws_free_jvp(struct ws_jvp_plan *jvp);

/* cpu_schedule.c. The second needs the first's settings, and the batch. */
void ws_shape_c_kernels(const ws_plan *plan, ws_schedule *schedule);
void ws_shape_wavefront(const ws_plan *plan, ws_schedule *schedule);

#endif
