/* Scans each shot's model in turn. One step, and one kind of layer and contact, must suit them all. */
#include "runtime/plan/scan/scan.h"

#include <math.h>
#include <string.h>

/* Level contacts in other rows need the masks that sloping ones have. */
static void merge_contacts(ws_contacts *all, const ws_contacts *own) {
    bool has_same_rows = all->flat_count == own->flat_count &&
                         memcmp(all->flat, own->flat, (size_t)own->flat_count * sizeof *own->flat) == 0;
    all->axes |= own->axes | (unsigned)!has_same_rows << WS_FAST;
    if (!has_same_rows) memset(all->flat, all->flat_count = 0, sizeof all->flat);
    if (!own->end_row) return;
    all->first_row = all->end_row ? ws_min(all->first_row, own->first_row) : own->first_row;
    all->end_row = ws_max(all->end_row, own->end_row);
}

static void merge_limits(ws_limits *all, const ws_limits *own) {
    if (own->stable_dt > 0 && !(all->stable_dt > 0 && all->stable_dt <= own->stable_dt)) {
        all->stable_dt = own->stable_dt;
        memcpy(all->stiffest, own->stiffest, sizeof all->stiffest);
    }
    if (own->slowest_speed > 0 && !(all->slowest_speed > 0 && all->slowest_speed <= own->slowest_speed)) {
        all->slowest_speed = own->slowest_speed;
        memcpy(all->slowest, own->slowest, sizeof all->slowest);
    }
    all->fastest_speed = fmax(all->fastest_speed, own->fastest_speed);
    all->highest_frequency = fmax(all->highest_frequency, own->highest_frequency);
    all->damping = fmax(all->damping, own->damping);
    all->has_several_waves |= own->has_several_waves;
    all->cpml_may_grow |= own->cpml_may_grow;
    merge_contacts(&all->contacts, &own->contacts);
}

typedef struct {
    const ws_observer *observer;
    int model, warned_of; /* only the first model that draws warnings gives them */
} warner;

static void warn(void *context, const char *message) {
    warner *w = context;
    if (w->warned_of < 0) w->warned_of = w->model;
    if (w->warned_of == w->model)
        ws_warn(w->observer, WS_NOWHERE, "%s (in the model of shot %d)", message, w->model);
}

bool ws_scan_models(const ws_scan *scan, ws_limits *limits, ws_error *error) {
    const ws_compilation *c = scan->compilation;
    if (!c->options.has_shot_models) return ws_scan_model(scan, limits, error);
    ws_materials one;
    warner w = {scan->observer, .warned_of = -1};
    ws_scan own = {c, &one, scan->threads, .observer = &(ws_observer){.warning = warn, .context = &w}};
    for (ws_limits found = {0}; w.model < ws_model_count(c); w.model++) {
        ws_error fault;
        ws_select_model(c, scan->materials, w.model, &one);
        if (!ws_scan_model(&own, w.model ? &found : limits, &fault)) {
            ws_error_set(error, fault.status, WS_NOWHERE, "%s (in the model of shot %d)", fault.message,
                         w.model);
            return false;
        }
        if (w.model) merge_limits(limits, &found);
    }
    return true;
}
