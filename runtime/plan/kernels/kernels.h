/* Compiles a plan's program into an engine on its device. Each gives NULL on a fault. */
#ifndef WS_KERNELS_H
#define WS_KERNELS_H

#include "runtime/exec/host/host.h"
#include "runtime/plan/parts.h"

/* What it points to must outlive the engine. */
typedef struct {
    const ws_compilation *compilation;
    ws_schedule schedule;
    ws_device *device;
    const ws_observer *observer;
    bool is_trial;  /* of the tuner, which has compiled the whole of ws_emit_cuda */
    bool is_chosen; /* by the user, who then gets that schedule from the first step on */
    double updates; /* of cells, that the engine can expect in all */
} ws_engine_request;

/* kernels.c */
/* For as many as a first run needs, or for all if the user chose the schedule. */
bool ws_await_kernels(ws_plan *plan, ws_error *error);
/* The reference back end, whatever the plan's. */
ws_engine *ws_open_reference_for(ws_plan *plan, ws_error *error);
/* An engine for the processor that interprets maps, and has no stages yet. NULL if memory ran out. */
ws_host *ws_open_bare_host(const ws_engine_request *request);

ws_engine *ws_open_reference(const ws_engine_request *request, ws_error *error);

/* With `optimise`, TinyCC's code serves only until the system compiler's is ready. */
ws_engine *ws_open_cpu(const ws_engine_request *request, bool optimise, ws_error *error);
void ws_await_system_compiler(ws_engine *engine);
/* Whether the system compiler's code is, or may yet be, in use. */
bool ws_is_optimising(const ws_engine *engine);

ws_engine *ws_open_cuda(const ws_engine_request *request, const ws_gpu *gpu, ws_error *error);
typedef enum { WS_ABLE_TO_START, WS_ON_SCHEDULE, WS_FASTEST } ws_readiness;
/* Waits for as many kernels as that takes. */
bool ws_await_cuda(ws_engine *engine, ws_readiness readiness, ws_error *error);
/* Its lists come from the arena. False if memory ran out. */
bool ws_plan_tiling(const ws_compilation *compilation, ws_arena *arena, const ws_schedule *schedule,
                    ws_phase phase, ws_tiling *tiling);

#endif
