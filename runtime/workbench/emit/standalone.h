/* A simulation as a folder of source and inputs that builds and runs without Wavesmith. */
#ifndef WS_STANDALONE_H
#define WS_STANDALONE_H

#include "runtime/plan/plan.h"

/* For the back end WS_CPU or WS_CUDA; needs no GPU. Refuses, before it writes anything, to replace a file
 * that it did not write or that has changed since. */
bool ws_emit_folder(const ws_problem *problem, const ws_settings *settings, const char *path,
                    ws_error *error);

#endif
