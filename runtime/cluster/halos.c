#include "runtime/cluster/internal.h"

#include <stdlib.h>

/* Layers and closures along x exist only at the true ends of the grid, which no halo reaches. */
static bool is_exchanged(const ws_domain *domain, const ws_plan *plan, const ws_flight *flight, int array) {
    const ws_array_facts *facts = &flight->engine->anatomy->arrays[array];
    return facts->carried && facts->pool == flight->batch.pool &&
           (facts->whole || plan->program->variables[array].edge_axis != domain->cuts.axis);
}

/* Between `bytes` and the halo's width of planes from `node` on. Without bytes, it only counts them. */
static size_t move_planes(const ws_domain *domain, const ws_plan *plan, ws_flight *flight, int step, int node,
                          char *bytes, bool reading) {
    ws_engine *engine = flight->engine;
    const ws_anatomy *anatomy = engine->anatomy;
    int axis = domain->cuts.axis;
    size_t used = 0;
    for (int a = 0; a < anatomy->array_count; a++) {
        if (!is_exchanged(domain, plan, flight, a)) continue;
        const ws_array_facts *array = ws_storage_of(anatomy, a, false, step);
        int first[WS_AXES], size[WS_AXES];
        for (int k = 0; k < WS_AXES; k++) size[k] = array->stored.high[k] - (first[k] = array->stored.low[k]);
        /* The images along a periodic axis go with the cells. */
        for (int k = 0; k < WS_AXES && plan->layout.storage[a].read_nearby; k++) {
            if (!anatomy->period[k]) continue;
            first[k] = -anatomy->halo[k];
            size[k] = ws_max(anatomy->size[k], anatomy->period[k] + anatomy->halo[k]) + anatomy->halo[k];
        }
        first[axis] = plan->job.grid_start[axis] + node - domain->slab.first_node;
        size[axis] = domain->cuts.halo;
        for (int shot = 0; shot < flight->batch.count; shot++) {
            ws_view view =
                ws_array_view(anatomy, array, ws_shot_state(engine, &flight->batch, shot), first, NULL);
            if (bytes && reading) ws_read_cells(engine, bytes + used, view, size);
            if (bytes && !reading) ws_write_cells(engine, view, bytes + used, anatomy->float64, size);
            used += (size_t)size[0] * (size_t)size[1] * (size_t)size[2] * ws_value_size(anatomy);
        }
    }
    return used;
}

bool ws_exchange_halos(const ws_domain *domain, const ws_plan *plan, ws_flight *flight, int step,
                       ws_error *error) {
    int halo = domain->cuts.halo;
    size_t count = move_planes(domain, plan, flight, step, domain->own[WS_LOW], NULL, false);
    char *bytes = malloc(count + 1);
    bool ok = bytes || ws_out_of_memory(error);
    for (int side = 0; ok && side < 2; side++) {
        int to = ws_neighbour(&domain->cuts, domain->rank, side);
        if (to < 0) continue;
        move_planes(domain, plan, flight, step, domain->own[side] - (side == WS_HIGH ? halo : 0), bytes,
                    true);
        if ((ok = ws_engine_status(flight->engine, error)))
            ws_send(domain->team, to,
                    (ws_letter){.kind = WS_MAIL_HALO + !side, .bytes = count, .data = bytes});
    }
    for (int side = 0; ok && side < 2; side++) {
        int from = ws_neighbour(&domain->cuts, domain->rank, side);
        if (from >= 0 && (ok = ws_receive_into(domain->team, from, WS_MAIL_HALO + side, bytes, count, error)))
            move_planes(domain, plan, flight, step, domain->own[side] - (side == WS_LOW ? halo : 0), bytes,
                        false);
    }
    free(bytes);
    return ok && ws_engine_status(flight->engine, error);
}
