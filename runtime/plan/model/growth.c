/* Tells an instability from growth that the sources or the equations account for. */
#include "codegen/analysis/growth.h"
#include "runtime/plan/model/internal.h"

#include <math.h>

static bool find_gain_at(ws_model *model, const ws_materials *materials, size_t node, double *gain) {
    double values[WS_MAX_MATERIALS], rate;
    for (int m = 0; m < WS_MAX_MATERIALS; m++)
        values[m] = materials->values[m].data
                        ? ws_array_get(&materials->values[m], node % ws_array_count(&materials->values[m]))
                        : materials->numbers[m];
    model->is_nonlinear = !ws_find_gain(model->compilation->program, values, materials->dt, &rate);
    *gain = fmax(*gain, rate);
    return !model->is_nonlinear;
}

/* A medium that amplifies does so most where some material is at its least or its most. */
static bool find_gain(ws_model *model, ws_error *error) {
    if (!isnan(model->gain)) return true;
    ws_materials fetched = {.dt = model->materials.dt}, on_host = {0};
    bool ok = ws_fetch_materials(model->compilation, &fetched, error) &&
              ws_materials_on(NULL, &fetched, &on_host, error);
    bool goes_on = ok && find_gain_at(model, &on_host, 0, &model->gain);
    for (const ws_array *values = on_host.values; goes_on && values < on_host.values + WS_MAX_MATERIALS;
         values++) {
        size_t least = 0, most = 0;
        for (size_t k = 0, count = values->data ? ws_array_count(values) : 0; k < count; k++) {
            if (ws_array_get(values, k) < ws_array_get(values, least)) least = k;
            if (ws_array_get(values, k) > ws_array_get(values, most)) most = k;
        }
        goes_on = (!least || find_gain_at(model, &on_host, least, &model->gain)) &&
                  (!most || find_gain_at(model, &on_host, most, &model->gain));
    }
    ws_release_materials(&on_host);
    ws_release_materials(&fetched);
    return ok;
}

static bool find_end(ws_model *model, int shot, double *end, ws_error *error) {
    *end = 0;
    return ws_find_end_of_sources(model->discretisation, ws_shot_of(model, shot), 1,
                                  model->discretisation->job.total_steps, end, error);
}

bool ws_model_stable_from(ws_model *model, int shot, int *step, ws_error *error) {
    const ws_job *job = &model->discretisation->job;
    double end;
    if (!find_end(model, shot, &end, error) || !find_gain(model, error)) return false;
    bool may_grow = model->is_nonlinear || model->gain * job->dt * job->total_steps > 1;
    *step = may_grow || end > job->total_steps ? INT_MAX : (int)ceil(end);
    return true;
}

/* Such as ", in the left absorbing layer", and what may help there. */
static const char *describe_zone(const ws_model *model, const int *cell, ws_arena *arena,
                                 const char **advice) {
    const ws_compilation *c = model->compilation;
    const ws_compilation *whole = c->whole ? c->whole : c;
    const char *zone = "";
    *advice = "Try a smaller dt, or a smoother model";
    for (int k = 0; k < 2 * WS_AXES; k++) {
        int axis = k / 2, side = k % 2, node = cell[axis] - c->descriptor.grid_start[axis];
        if (!ws_axis_used(c->descriptor.dimensions, axis)) continue;
        ws_side_kind kind = model->discretisation->sides[axis][side].kind;
        int depth = side == WS_LOW ? node : c->descriptor.grid_size[axis] - 1 - node;
        int whole_depth = side == WS_LOW ? node + c->first_node[axis]
                                         : whole->descriptor.grid_size[axis] - 1 - node - c->first_node[axis];
        const char *name = ws_side_name(c->descriptor.dimensions, axis, side);
        if (kind == WS_SIDE_ABSORB && depth < 0) {
            if (model->discretisation->sides[axis][side].method == WS_CPML)
                *advice = "Layering or anisotropy can make a C-PML unstable: leave damping out of absorb(), "
                          "so that the layer is chosen for the model that the plan starts with; or give "
                          "damping = 0.3 or more, or use sponge()";
            return ws_arena_format(arena, ", in the %s absorbing layer", name);
        }
        if (kind == WS_SIDE_FREE && whole_depth < 2 * c->program->scheme.order)
            zone = ws_arena_format(arena, ", by the free %s", name);
    }
    return zone;
}

static bool refuse_growth(const ws_model *model, const ws_growth *growth, const int *cell, ws_error *error) {
    const ws_job *job = &model->discretisation->job;
    ws_arena arena = {0};
    int node[WS_AXES];
    for (int axis = 0; axis < WS_AXES; axis++) node[axis] = ws_node_of(model->compilation, axis, cell[axis]);
    const char *advice, *zone = describe_zone(model, cell, &arena, &advice);
    (void)ws_runtime_error(error,
                           "the run is unstable: with no source acting, %s grew %.2g times from %.4g s to "
                           "%.4g s in shot %d. The growth began near %s%s. %s",
                           model->descriptor->arrays[growth->array].name, growth->factor,
                           (growth->first - job->lead) * job->dt, (growth->last - job->lead) * job->dt,
                           growth->shot, ws_describe_node(model->compilation, node).text, zone, advice);
    ws_arena_free(&arena);
    return false;
}

bool ws_allows_growth(void *context, const ws_wavefield *field, const ws_growth *growth, ws_error *error) {
    ws_model *model = context;
    const ws_halo_hooks *hooks = field->hooks;
    double end, rate = log(growth->factor) / ((growth->last - growth->first) * model->discretisation->job.dt);
    if (model->is_nonlinear) return true;
    if (!find_end(model, growth->shot, &end, error)) return false;
    if (growth->first < end) return true;
    if (!find_gain(model, error) || (hooks && !hooks->largest(hooks->context, &model->gain, 1, error)))
        return false;
    if (model->is_nonlinear || model->gain >= 0.5 * rate) return true;
    int cell[WS_AXES];
    double own = ws_locate_growth(field, growth, cell), peak = own;
    /* Of subdomains, the one where it is largest speaks for all. */
    if (hooks && !hooks->largest(hooks->context, &peak, 1, error)) return false;
    return own < peak || refuse_growth(model, growth, cell, error);
}
