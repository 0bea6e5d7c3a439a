/* Checks where the sources and the receivers lie. */
#include "runtime/plan/parts.h"

#include <math.h>

static bool check_inside(const ws_compilation *compilation, const ws_point *point, const char *what,
                         int number, int shot, ws_place place, ws_error *error) {
    const ws_grid *grid = &compilation->program->scheme.grid;
    for (int axis = 0; axis < WS_AXES; axis++) {
        const ws_extent *extent = &compilation->program->extents[axis];
        double node = ws_place_of(compilation, point, axis) - extent->grid_start,
               last = grid->size[axis] - !extent->period;
        if (node >= -1e-6 && node <= last + 1e-6) continue;
        return ws_input_error(
            error, place,
            "%s %d of shot %d has %c = %.10g, outside the grid, which spans %.10g to %.10g; "
            "move it, or change the grid or its origin",
            what, number, shot, ws_axis_letter(compilation->program->equations->dimensions, axis),
            point->at[axis], grid->origin[axis], grid->origin[axis] + last * grid->spacing[axis]);
    }
    return true;
}

/* The side, if the point lies on one where the variable is held at 0. */
static const char *silencing_side(const ws_compilation *compilation, int variable, const ws_point *point) {
    const ws_program *program = compilation->program;
    int field = program->variables[variable].field;
    for (int axis = 0; field >= 0 && axis < WS_AXES; axis++)
        for (int side = 0; side < 2; side++)
            if (program->scheme.sides[axis][side].kind == WS_SIDE_FREE &&
                program->equations->fields[field].traction >> axis & 1 &&
                ws_held_at(&program->scheme.sides[axis][side], field) == 0 &&
                fabs(ws_place_of(compilation, point, axis) - program->extents[axis].wall[side]) < 1e-6)
                return ws_side_name(program->equations->dimensions, axis, side);
    return NULL;
}

static bool warn_of_silence(const ws_compilation *compilation, const ws_observer *observer, int variable,
                            const ws_point *point, const char *what, int number, ws_place place) {
    const char *side = variable < 0 ? NULL : silencing_side(compilation, variable, point);
    if (side)
        ws_warn(observer, place,
                "%s %d lies on the free surface at the %s, where %s is 0, so that part of it is silent; over "
                "a fluid, "
                "pressure there is 0 altogether. Put it a little deeper if that is not meant",
                what, number, side, compilation->descriptor.arrays[variable].name);
    return side != NULL;
}

static void warn_of_silent_points(const ws_compilation *compilation, const ws_observer *observer) {
    const ws_program *program = compilation->program;
    bool sources_warned = false, receivers_warned = false;
    for (const ws_shot *shot = compilation->problem->shots;
         shot < compilation->problem->shots + compilation->problem->shot_count; shot++) {
        for (int s = 0; s < shot->source_count; s++)
            for (int t = 0; t < shot->sources[s].term_count && !sources_warned; t++)
                sources_warned = warn_of_silence(
                    compilation, observer, program->variable_of[shot->sources[s].terms[t].field],
                    &shot->sources[s].point, "source", s, shot->sources[s].place);
        if (shot > compilation->problem->shots && shot->receivers == shot[-1].receivers) continue;
        for (int k = 0; k < program->record_count; k++)
            for (int c = program->records[k].channels.first;
                 c < program->records[k].channels.first + program->records[k].channels.count; c++)
                for (int n = 0; n < program->channels[c].count * shot->receiver_count && !receivers_warned;
                     n++) {
                    const ws_channel_term *term = &program->channels[c].terms[n / shot->receiver_count];
                    int r = n % shot->receiver_count;
                    receivers_warned =
                        term->stencil < 0 &&
                        warn_of_silence(compilation, observer, term->variable, &shot->receivers[r],
                                        "receiver", r, shot->receivers_place);
                }
    }
}

bool ws_check_points(const ws_compilation *compilation, const ws_observer *observer, ws_error *error) {
    for (int k = 0; k < compilation->problem->shot_count; k++) {
        const ws_shot *shot = &compilation->problem->shots[k];
        for (int s = 0; s < shot->source_count; s++)
            if (!check_inside(compilation, &shot->sources[s].point, "source", s, k, shot->sources[s].place,
                              error))
                return false;
        if ((double)shot->receiver_count * compilation->program->channel_count > INT_MAX / 1024)
            return ws_input_error(error, shot->receivers_place,
                                  "%d receivers are too many for one shot; use snapshots for whole fields",
                                  shot->receiver_count);
        for (int r = 0; r < shot->receiver_count && (k == 0 || shot->receivers != shot[-1].receivers ||
                                                     shot->receiver_count > shot[-1].receiver_count);
             r++)
            if (!check_inside(compilation, &shot->receivers[r], "receiver", r, k, shot->receivers_place,
                              error))
                return false;
        for (int r = 0;
             shot->gauges && r < shot->receiver_count && (k == 0 || shot->gauges != shot[-1].gauges); r++)
            for (int n = 0; n < shot->gauges[r].count; n++)
                if (!check_inside(compilation, &shot->gauges[r].points[n].point, "the gauge of receiver", r,
                                  k, shot->receivers_place, error))
                    return false;
    }
    warn_of_silent_points(compilation, observer);
    return true;
}
