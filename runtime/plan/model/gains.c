/* The gains between fields in float16, for the model that is loaded. */
#include "codegen/analysis/gains.h"
#include "runtime/plan/model/internal.h"

#include <math.h>

typedef struct {
    const ws_model *model;
    const ws_wavefield *field;
    ws_error *error;
    bool ok;
    float uniforms[WS_MAX_UNIFORMS + 1];
    double peaks[WS_MAX_VARIABLES];
    bool is_known[WS_MAX_VARIABLES];
} leaf_sizes;

/* Over all subdomains, and over all shots' models, so that it does not depend on the batch. */
static double peak_of_coefficient(leaf_sizes *s, int array) {
    const ws_model *model = s->model;
    const ws_halo_hooks *hooks = s->field->hooks;
    int size[WS_AXES];
    ws_box box = ws_own_cells(s->field, size);
    ws_view cells = ws_array_view(&model->descriptor->arrays[array], model->coefficients.data, box.low);
    double peak = 0;
    for (int k = 0; k < ws_model_count(model->compilation); k++)
        peak = fmax(peak,
                    ws_peak_of(model->engine,
                               ws_shifted_view(cells, WS_FAST, k * (long long)model->coefficients.shape[1]),
                               size));
    s->ok = s->ok && (!hooks || hooks->largest(hooks->context, &peak, 1, s->error));
    return peak;
}

static double size_of_leaf(void *context, const ws_node *leaf) {
    leaf_sizes *s = context;
    if (leaf->op == WS_UNIFORM) return fabsf(s->uniforms[leaf->index]);
    if (!s->is_known[leaf->index]) s->peaks[leaf->index] = peak_of_coefficient(s, leaf->index);
    s->is_known[leaf->index] = true;
    return s->peaks[leaf->index];
}

bool ws_find_gains(void *context, const ws_wavefield *field, const ws_gains *gains, ws_error *error) {
    const ws_model *model = context;
    const ws_compilation *c = model->compilation;
    const ws_halo_hooks *hooks = field->hooks;
    leaf_sizes s = {model, field, error, .ok = true};
    ws_download(model->device, s.uniforms, model->coefficients.data,
                (size_t)(c->program->uniform_count + 1) * sizeof(float));
    if (!ws_estimate_gains(c->program, &c->layout, size_of_leaf, &s, gains)) return ws_out_of_memory(error);
    /* Only the subdomain that has a wall knows what it holds. */
    return s.ok && ws_device_status(model->device, error) &&
           (!hooks || hooks->largest(hooks->context, gains->forcing, model->descriptor->scale_count, error));
}
