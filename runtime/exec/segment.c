/* The states that pass between the segments of a run, and their cotangents. They stay on the device, and
 * their layout depends on neither the back end nor the schedule. */
#include "runtime/exec/internal.h"

#include <math.h>

bool ws_write_segment_signals(ws_executor *e, ws_error *error) {
    const ws_run_inputs *inputs = &e->setup.inputs;
    ws_wavefield whole = e->forward;
    whole.signals.shape[1] = (size_t)e->job->segment->run_steps;
    whole.signals = ws_array_create_on(e->device, whole.signals);
    bool ok =
        ws_device_status(e->device, error) && inputs->write_signals(inputs->context, &whole, e->shots, error);
    for (int slot = 0; ok && slot < whole.batch.count; slot++) {
        int size[WS_AXES] = {1, e->job->total_steps, whole.batch.shots[slot].signal_count};
        if (ws_cell_count(size))
            e->engine->copy(e->engine, ws_signals_of(&e->forward, slot),
                            ws_shifted_view(ws_signals_of(&whole, slot), 1, e->job->segment->first_step),
                            size, 1, false);
    }
    ws_array_free(&whole.signals);
    return ok;
}

static ws_array row_of(const ws_array *all, int row) {
    ws_array own = {1, {all->shape[1]}, all->type, .device = all->device};
    if (all->data) own.data = (char *)all->data + (size_t)row * ws_array_bytes(&own);
    return own;
}

static bool lend_row(ws_executor *e, const ws_array *all, int slot, ws_array *row) {
    *row = row_of(all, e->shots[slot]);
    return !row->data || ws_array_move(row, e->device, e->error);
}

static ws_view part_in(const ws_array *row, const ws_state_part *part) {
    return ws_dense_view(row, part->place, part->size);
}

static ws_view forward_cells(const ws_executor *e, int slot, const ws_state_part *part) {
    return ws_field_view(&e->forward, slot, part->array, e->step, part->first);
}

static ws_view adjoint_cells(const ws_executor *e, int slot, const ws_state_part *part) {
    return ws_field_view(&e->adjoint, slot, e->descriptor->arrays[part->array].adjoint, e->adjoint_step,
                         part->first);
}

/* A job of tangents gives only those. */
static bool is_given(const ws_segment_job *segment, const ws_state_part *part) {
    return part->is_change == (segment->change_scale > 0);
}

#define EACH_PART(part, segment)                                                                             \
    for (const ws_state_part *part = (segment)->parts; part < (segment)->parts + (segment)->part_count;      \
         part++)

/* Rounding lets a label pass the small changes of a finite difference. */
static bool check_label(const ws_executor *e, int slot) {
    const double *wanted = e->job->segment->labels[0];
    ws_array label = row_of(&e->job->segment->arrays->start, e->shots[slot]);
    double found[WS_LABEL_VALUES];
    label.shape[0] = WS_LABEL_VALUES;
    if (!ws_array_move(&label, NULL, e->error)) return false;
    for (size_t k = 0; k < WS_LABEL_VALUES; k++) found[k] = round(ws_array_get(&label, k));
    ws_array_free(&label);
    if (found[2] != wanted[2] || found[3] != wanted[3])
        return ws_input_error(
            e->error, WS_NOWHERE,
            "the state of shot %d is not one that this simulation gave; pass it on as it came, and give "
            "every segment the same arrays, with no new plan in between",
            e->shots[slot]);
    return (found[0] == wanted[0] && found[1] == wanted[1]) ||
           ws_input_error(e->error, WS_NOWHERE,
                          "the state is from a segment that ends at sample %.0f, but this one starts at %.0f",
                          found[0] * WS_LABEL_BASE + found[1], wanted[0] * WS_LABEL_BASE + wanted[1]);
}

static bool check_finite(const ws_executor *e, int slot, const ws_array *row, const char *what) {
    double peak, *on_device = ws_allocate(e->device, sizeof peak);
    if (!ws_device_status(e->device, e->error)) return false;
    EACH_PART(part, e->job->segment)
    e->engine->find_peaks(e->engine, part_in(row, part), part->size, 1, 0, on_device);
    ws_download(e->device, &peak, on_device, sizeof peak);
    ws_release(e->device, on_device);
    return ws_device_status(e->device, e->error) &&
           (peak <= ws_type_max(e->descriptor->type) ||
            ws_input_error(e->error, WS_NOWHERE,
                           "the %s of shot %d holds %g; it must be finite in this precision", what,
                           e->shots[slot], peak));
}

static bool take_row(ws_executor *e, int slot, bool is_change, bool checks) {
    const ws_segment_job *segment = e->job->segment;
    const ws_array *all = is_change ? &segment->arrays->change : &segment->arrays->start;
    if (!all->data) return true;
    ws_array row;
    bool ok = lend_row(e, all, slot, &row) &&
              (!checks || check_finite(e, slot, &row, is_change ? "change of the state" : "state"));
    EACH_PART(part, segment)
    if (ok && part->is_change == is_change)
        e->engine->copy(e->engine, forward_cells(e, slot, part), part_in(&row, part), part->size,
                        is_change ? segment->change_scale : 1, false);
    ws_array_free(&row);
    return ok;
}

bool ws_take_states(ws_executor *e, bool checks) {
    for (int slot = 0; slot < e->forward.batch.count; slot++)
        if ((checks && !check_label(e, slot)) || !take_row(e, slot, false, checks) ||
            !take_row(e, slot, true, checks))
            return false;
    EACH_PART(part, e->job->segment)
    if (e->descriptor->arrays[part->array].edge_axis < 0)
        e->engine->wrap(e->engine, &e->forward.batch, (ws_accesses){&(ws_access){.array = part->array}, 1},
                        0);
    return ws_device_status(e->device, e->error);
}

/* Frees the row. */
static bool give_row(const ws_executor *e, int slot, ws_array *row, const ws_array *all) {
    ws_array place = row_of(all, e->shots[slot]);
    bool ok = ws_device_status(e->device, e->error) && ws_array_copy(&place, row, e->error);
    ws_array_free(row);
    return ok;
}

static ws_array new_row(const ws_executor *e, ws_type type) {
    return ws_array_create_on(e->device, (ws_array){1, {e->job->segment->values}, .type = type});
}

bool ws_give_states(ws_executor *e) {
    const ws_segment_job *segment = e->job->segment;
    ws_array label = {1, {WS_LABEL_VALUES}, WS_FLOAT64, .data = (void *)segment->labels[1]};
    const int label_size[WS_AXES] = {1, 1, WS_LABEL_VALUES};
    for (int slot = 0; segment->arrays->state.data && slot < e->forward.batch.count; slot++) {
        ws_array row = new_row(e, e->descriptor->type);
        if (row.data && segment->change_scale == 0)
            ws_write_cells(e->engine, ws_dense_view(&row, 0, label_size), &label, label_size);
        EACH_PART(part, segment)
        if (row.data && is_given(segment, part))
            e->engine->copy(e->engine, part_in(&row, part), forward_cells(e, slot, part), part->size,
                            part->is_change ? 1 / segment->change_scale : 1, false);
        if (!give_row(e, slot, &row, &segment->arrays->state)) return false;
    }
    return true;
}

bool ws_lend_state_cotangent(ws_executor *e, int slot, ws_array *cotangent) {
    return lend_row(e, &e->job->segment->arrays->cotangent, slot, cotangent);
}

void ws_find_state_peaks(ws_executor *e, int slot, const ws_array *cotangent, double *peaks) {
    EACH_PART(part, e->job->segment) {
        if (!is_given(e->job->segment, part)) continue;
        e->engine->find_peaks(e->engine, forward_cells(e, slot, part), part->size, 1, 0, peaks);
        e->engine->find_peaks(e->engine, part_in(cotangent, part), part->size, 1, 0, peaks + 1);
    }
}

void ws_keep_state_cotangent(ws_executor *e, int slot, const ws_array *cotangent, double scale) {
    if (!e->state_cotangents.data)
        e->state_cotangents = ws_array_create_on(
            e->device,
            (ws_array){2, {(size_t)e->setup.capacity, e->job->segment->values}, .type = e->descriptor->type});
    /* The scale may lie outside float32, so it is applied in double precision. */
    ws_array wide = new_row(e, WS_FLOAT64), kept = row_of(&e->state_cotangents, slot);
    EACH_PART(part, e->job->segment) {
        if (!ws_device_ok(e->device) || !is_given(e->job->segment, part)) continue;
        e->engine->copy(e->engine, part_in(&wide, part), part_in(cotangent, part), part->size, scale, false);
        e->engine->copy(e->engine, part_in(&kept, part), part_in(&wide, part), part->size, 1, false);
    }
    ws_array_free(&wide);
}

void ws_inject_state_cotangents(ws_executor *e) {
    for (int slot = 0; e->state_cotangents.data && slot < e->adjoint.batch.count; slot++) {
        ws_array kept = row_of(&e->state_cotangents, slot);
        EACH_PART(part, e->job->segment)
        if (is_given(e->job->segment, part))
            e->engine->copy(e->engine, adjoint_cells(e, slot, part), part_in(&kept, part), part->size, 1,
                            true);
    }
}

bool ws_give_state_gradient(ws_executor *e, int slot, double weight, ws_error *error) {
    const ws_segment_job *segment = e->job->segment;
    if (!segment->arrays->gradient.data) return true;
    e->error = error;
    if (segment->change_scale > 0) weight /= segment->change_scale;
    ws_array row = new_row(e, WS_FLOAT64);
    EACH_PART(part, segment)
    if (row.data && !part->is_change)
        e->engine->copy(e->engine, part_in(&row, part), adjoint_cells(e, slot, part), part->size, weight,
                        true);
    return give_row(e, slot, &row, &segment->arrays->gradient);
}
