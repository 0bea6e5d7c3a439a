/* Makes an engine for a program. Each gives NULL on a fault. What they are given must outlive the engine. */
#ifndef WS_BACKENDS_H
#define WS_BACKENDS_H

#include "runtime/device/gpu.h"
#include "runtime/exec/engine.h"
#include "runtime/plan/plan.h"

typedef struct {
    ws_program *program;
    const ws_layout *layout;
    const ws_descriptor *descriptor;
    ws_schedule schedule;
    int threads, device;
    const ws_observer *observer;
    const char *more_c; /* compiled with the kernels for a processor; may be NULL */
} ws_engine_request;

ws_engine *ws_open_reference(const ws_engine_request *request, ws_error *error);

/* With `optimise`, TinyCC's code serves only until the system compiler's is ready. */
ws_engine *ws_open_cpu(const ws_engine_request *request, bool optimise, ws_error *error);
/* Waits for the system compiler. False if the engine will stay on TinyCC's code. */
bool ws_await_optimised(ws_engine *engine);
/* Whether the system compiler's code is, or may yet be, in use. */
bool ws_is_optimising(const ws_engine *engine);
/* A symbol of that code, or NULL while it is not ready. */
void *ws_find_optimised(const ws_engine *engine, const char *name);

ws_engine *ws_open_cuda(const ws_engine_request *request, ws_error *error);

bool ws_describe_anatomy(ws_program *program, const ws_layout *layout, ws_descriptor *descriptor);

#endif
