/* The reverse mode with an aperture. Each shot is taped and reversed on the plan of its window, and its
 * gradient is added to sums on the whole grid. */
#include "runtime/plan/derivatives/tape.h"

#include <math.h>
#include <string.h>

bool ws_record_window(ws_tape *tape, const ws_sink *sink, ws_error *error) {
    ws_plan *whole = tape->plan;
    ws_close_tape(tape->window);
    tape->window = ws_open_aperture(whole, tape->shots[0], error)
                       ? ws_open_tape(whole->window, 1, tape->reversible, error)
                       : NULL;
    bool ok = tape->window && ws_record_tape(tape->window, sink, error);
    if (ok) ws_adopt_report(whole, whole->window);
    return ok;
}

bool ws_change_grid(const ws_plan *whole, bool to_window, ws_array *values, ws_error *error) {
    ws_array from = *values,
             shape = ws_unknown_shape((to_window ? whole->window : whole)->compilation->problem, 0, 0);
    *values = (ws_array){0};
    bool ok = ws_array_move(&from, NULL, error) &&
              ws_array_create(values, shape.rank, shape.shape, from.type, error);
    if (ok) ws_add_window(whole, to_window ? values : &from, to_window ? &from : values, to_window);
    ws_array_free(&from);
    return ok;
}

ws_array ws_window_sums_by(const ws_gradient *gradient, int unknown) {
    if (unknown == WS_WAVELETS) return ws_array_borrow(&gradient->partial.by_shot[WS_BY_WAVELETS]);
    ws_array part = ws_unknown_shape(gradient->plan->compilation->problem, 0, unknown);
    part.data = gradient->partial.sums.data;
    for (int k = 0; k < unknown; k++)
        part.data = (double *)part.data + gradient->plan->gradient.by.has[k] * ws_array_count(&part);
    return part;
}

bool ws_open_window_sums(ws_gradient *gradient, ws_error *error) {
    const ws_plan *plan = gradient->plan;
    ws_array wavelets = ws_unknown_shape(plan->compilation->problem, plan->report.samples, WS_WAVELETS);
    size_t count = 0;
    for (int k = 0; k < WS_WAVELETS; k++)
        count += plan->gradient.by.has[k] * ws_cell_count(plan->compilation->descriptor.grid_size);
    return ws_array_create(&gradient->partial.sums, 1, &count, WS_FLOAT64, error) &&
           (!plan->gradient.by.has[WS_WAVELETS] || ws_array_create(&gradient->partial.by_shot[WS_BY_WAVELETS],
                                                                   3, wavelets.shape, WS_FLOAT64, error));
}

static const ws_array *lend_cotangents(void *cotangents, int shot, ws_error *error) {
    (void)shot, (void)error;
    return cotangents;
}

bool ws_reverse_window(ws_tape *tape, const ws_array *cotangents, ws_gradient *gradient, ws_error *error) {
    ws_plan *whole = tape->plan;
    ws_gradient *own = cotangents ? ws_open_gradient(whole->window, error) : NULL;
    ws_variation parts = {0};
    bool ok = own;
    for (int k = 0; ok && k < ws_output_count(whole); k++) {
        ws_array_free(&tape->outputs[k]);
        tape->outputs[k] = ws_array_borrow(&cotangents[k]);
        ok = k < whole->compilation->descriptor.record_count ||
             (ws_resample_output(tape->outer, k, true, &tape->outputs[k], error) &&
              ws_change_grid(whole, true, &tape->outputs[k], error));
    }
    ok = ok && ws_reverse_tape(tape->window, lend_cotangents, tape->outputs, own, false, error) &&
         ws_finish_gradient(own, &parts, error);
    for (int unknown = 0; ok && unknown < WS_UNKNOWN_COUNT; unknown++) {
        if (!parts.of[unknown].data || !(ok = ws_array_move(&parts.of[unknown], NULL, error))) continue;
        ws_array sums = ws_window_sums_by(gradient, unknown);
        if (unknown != WS_WAVELETS)
            ws_add_window(whole, &parts.of[unknown], &sums, false);
        else
            memcpy((double *)sums.data + (size_t)tape->shots[0] * sums.shape[1] * sums.shape[2],
                   parts.of[unknown].data, ws_array_bytes(&parts.of[unknown]));
    }
    ws_partial_sums *all = &gradient->partial;
    if (ok)
        all->imaging = (ws_imaging_error){fmax(all->imaging.size, own->partial.imaging.size),
                                          fmax(all->imaging.error, own->partial.imaging.error)};
    ws_variation_free(&parts);
    ws_close_gradient(own);
    ws_adopt_report(whole, whole->window);
    tape->count = 0;
    return ok && (!all->after_shot || all->after_shot(all->context, error));
}
