/* Pictures of gradients, models and the misfit, as PNG files. */
#ifndef WS_INVERSION_PICTURES_H
#define WS_INVERSION_PICTURES_H

#include "runtime/inversion/optimiser/history.h"

/* Any signed array on the grid, such as a gradient or an image. */
bool ws_draw_kernel(const ws_problem *problem, const char *title, const ws_array *values, const char *path,
                    ws_error *error);
/* The k-th fitted material: at the start, and now. */
bool ws_draw_inverted_model(const ws_parameterisation *params, int k, const ws_array *start,
                            const ws_array *model, const char *path, ws_error *error);
bool ws_draw_misfits(const ws_history *history, const char *path, ws_error *error);

#endif
