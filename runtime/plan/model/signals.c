/* From wavelets to the signals that each step injects. A formula is sampled on the host. A trace is resampled
 * on the device, by a matrix whose transpose gives the gradient by it. */
#include "runtime/plan/model/internal.h"

#include <math.h>
#include <string.h>

enum { MOST_KEPT_BYTES = 32 << 20 };

/* A run that is given a rate goes on from an earlier one, so its sources are not switched on at time 0. */
static bool continues(const ws_model *model) {
    const ws_equations *equations = model->compilation->program->equations;
    bool found = false;
    for (int f = 0; f < equations->field_count; f++)
        found |= equations->fields[f].is_rate && model->compilation->options.has_initial[f];
    return found;
}

/* A Dtt field starts at rest, so its first step takes half. */
static double first_share(const ws_model *model) {
    return model->compilation->program->equations->form == WS_FORM_DTT && !continues(model) ? 0.5 : 1;
}

/* The wavelet's own time at the step of time 0. */
static double first_time(const ws_model *model, const ws_source *source, int half) {
    return 0.5 * half * model->discretisation->job.dt - source->delay;
}

/* A wavelet's derivative is a difference, whose sum over the steps is right even where the wavelet jumps.
 * For Runge-Kutta it is raised to fourth order, by taking off this share of its second difference. */
static double derivative_correction(const ws_model *model) {
    return model->compilation->program->equations->method == WS_RK4 ? 1.0 / 24 : 0;
}

static bool correct_derivative(const ws_model *model, const ws_wavelet *wavelet, double first, double *values,
                               ws_error *error) {
    const ws_job *job = &model->discretisation->job;
    int count = job->total_steps - job->lead;
    double share = derivative_correction(model), before = values[0], after;
    if (share == 0) return true;
    if (!ws_sample_wavelet(wavelet, first + count * job->dt, job->dt, 1, &after, error)) return false;
    for (int k = 0; k < count; k++) {
        double here = values[k];
        values[k] -= share * (before - 2 * here + (k + 1 < count ? values[k + 1] : after));
        before = here;
    }
    return true;
}

/* A formula is 0 before time 0, so its derivative has the jump there. */
static bool sample_formula(const ws_model *model, const ws_source *source, int half, double *values,
                           ws_error *error) {
    const ws_job *job = &model->discretisation->job;
    double first = first_time(model, source, half), *start = values + job->lead;
    memset(values, 0, (size_t)job->lead * sizeof *values);
    if (job->total_steps == job->lead) return true;
    if (!ws_sample_wavelet(&source->wavelet, first, job->dt, (size_t)(job->total_steps - job->lead), start,
                           error))
        return false;
    if (!source->wavelet.differentiated) *start *= first_share(model);
    if (!source->wavelet.differentiated || continues(model)) return true;
    if (!ws_evaluate_wavelet(&source->wavelet, &(double){first + job->dt / 2}, 1, job->dt, start, error))
        return false;
    *start /= job->dt;
    return correct_derivative(model, &source->wavelet, first, start, error);
}

static void add_resampling_row(const ws_model *model, ws_resampler *r, int step) {
    enum { TERMS = 4 };
    const ws_job *job = &model->discretisation->job;
    double dt = job->dt, time = r->key.first + (step - job->lead) * dt,
           shifts[TERMS] = {0, 0, 1.5 * dt, -1.5 * dt};
    double factors[TERMS] = {step == 0 && !job->lead ? first_share(model) : 1};
    if (r->key.differentiated) {
        /* A trace that is continued may not go back far enough for a centred difference. */
        bool one_sided =
            step == 0 && continues(model) && time - dt / 2 < r->key.start && time >= r->key.start;
        double share = derivative_correction(model);
        shifts[0] = dt / 2;
        shifts[1] = one_sided ? 0 : -dt / 2;
        factors[0] = (one_sided ? 2 : 1 + (step > 0 ? 3 : 2) * share) / dt;
        factors[1] = step > 0 || continues(model) ? -factors[0] : 0;
        factors[2] = -share / dt;
        factors[3] = step > 1 ? share / dt : 0;
    }
    ws_sinc sincs[TERMS] = {{0}};
    size_t first = SIZE_MAX, end = 0;
    for (int k = 0; k < TERMS; k++) {
        if (factors[k] != 0)
            sincs[k] =
                ws_place_sinc((size_t)r->key.samples, r->key.start, r->key.interval, time + shifts[k], dt);
        if (sincs[k].end && sincs[k].first < first) first = sincs[k].first;
        if (sincs[k].end > end) end = sincs[k].end;
    }
    if (!end) first = 0;
    double *weights = ws_add_band_row(&r->matrix, (long long)first, (int)(end - first));
    for (int k = 0; weights && k < TERMS; k++)
        for (size_t j = sincs[k].first; j < sincs[k].end; j++)
            weights[j - first] += factors[k] * ws_sinc_weight(&sincs[k], j) / sincs[k].width;
}

static void free_resampler(const ws_model *model, ws_resampler *r) {
    ws_release_band(model->device, &r->product);
    ws_free_band(&r->matrix);
    memset(r, 0, sizeof *r);
}

void ws_free_signals(ws_model *model) {
    for (int k = 0; k < WS_RESAMPLERS; k++) free_resampler(model, &model->signals.resamplers[k]);
    for (int k = 0; k < 2; k++) free_resampler(model, &model->signals.warps[k]);
}

/* Sources mostly share their timing, so the last few matrices are kept. */
static ws_band_product resampling(ws_model *model, const ws_source *source, int half, size_t samples,
                                  double start, double interval, bool transposed) {
    ws_signal_cache *cache = &model->signals;
    ws_resampler wanted = {.key = {(double)samples, start, interval, first_time(model, source, half),
                                   source->wavelet.differentiated, transposed}};
    for (const ws_resampler *r = cache->resamplers; r < cache->resamplers + WS_RESAMPLERS; r++)
        if (r->key.samples == wanted.key.samples && r->key.start == start && r->key.interval == interval &&
            r->key.first == wanted.key.first && r->key.differentiated == wanted.key.differentiated &&
            r->key.transposed == transposed)
            return r->product;
    for (int step = 0; step < model->discretisation->job.total_steps; step++)
        add_resampling_row(model, &wanted, step);
    ws_band forward = wanted.matrix;
    bool ok =
        ws_band_ok(&forward) && (!transposed || ws_transpose_band(&forward, (int)samples, &wanted.matrix));
    if (wanted.matrix.rows.items != forward.rows.items) ws_free_band(&forward);
    if (!ok) (void)ws_out_of_memory(&model->device->error);
    wanted.product = ws_upload_band(model->device, &wanted.matrix);
    ws_resampler *slot =
        &cache->resamplers[cache->next_resampler = (cache->next_resampler + 1) % WS_RESAMPLERS];
    free_resampler(model, slot);
    *slot = wanted;
    if (!ws_device_ok(model->device)) free_resampler(model, slot);
    return slot->product;
}

/* Gives a shot's signals, as (1, steps, signals), the dispersion that is later taken out of its traces. */
static void warp_signals(ws_model *model, ws_view signals, int count, bool transposed) {
    const ws_discretisation *d = model->discretisation;
    int steps = d->job.total_steps, size[WS_AXES] = {1, steps, count};
    if (!(d->corrected_band > 0) || !model->descriptor->record_count || !count) return;
    ws_resampler *warps = model->signals.warps, *own = &warps[transposed];
    bool ok = warps->matrix.rows.count ||
              ws_make_filter((ws_filter){steps, .ratio = 1, .columns = steps, .warp.band = d->corrected_band},
                             &warps->matrix);
    if (ok && !own->matrix.rows.count) ok = ws_transpose_band(&warps->matrix, steps, &own->matrix);
    if (!ok) (void)ws_out_of_memory(&model->device->error);
    if (ok && !own->product.row_count) own->product = ws_upload_band(model->device, &own->matrix);
    ws_array plain =
        ws_array_create_on(model->device, (ws_array){1, {ws_cell_count(size)}, .type = WS_FLOAT64});
    ws_band_product product = own->product;
    product.in = ws_dense_view(&plain, 0, size);
    product.out = signals;
    product.lanes = count;
    if (ws_device_ok(model->device)) {
        model->engine->copy(model->engine, product.in, signals, size, 1, false);
        model->engine->multiply_band(model->engine, &product);
    } else {
        for (int k = 0; k < 2; k++) free_resampler(model, &warps[k]);
    }
    ws_array_free(&plain);
}

/* For each of a shot's signals, whether any weight reads it. The caller frees the list; NULL is a device's
 * fault. */
static bool *find_used(const ws_model *model, int shot) {
    const ws_sparse *matrix = &model->sources.shots[ws_shot_index(model, shot)].points.matrix;
    bool *used = calloc(
        (size_t)ws_signals_a_source(model) * (size_t)ws_shot_of(model, shot)->source_count + 1, sizeof *used);
    for (int k = 0; used && k < ws_entry_count(matrix); k++) used[matrix->columns[k]] = true;
    if (!used) (void)ws_out_of_memory(&model->device->error);
    return used;
}

typedef struct {
    ws_model *model;
    const ws_source
        *last[WS_MOST_SIGNALS_A_SOURCE]; /* the formulas that were sampled last, and their values */
    const double *values[WS_MOST_SIGNALS_A_SOURCE];
    double *scratch;
} sampler;

/* NULL on a fault. */
static const double *formula_values(sampler *s, const ws_source *source, int half, const double **kept,
                                    ws_error *error) {
    ws_model *model = s->model;
    const ws_source *last = s->last[half];
    size_t steps = (size_t)model->discretisation->job.total_steps;
    double *own = s->scratch + (size_t)half * steps;
    if (*kept) return *kept;
    if (!last || last->wavelet.context != source->wavelet.context || last->delay != source->delay ||
        last->wavelet.differentiated != source->wavelet.differentiated) {
        double *values = (model->signals.kept_bytes += steps * sizeof *values) <= MOST_KEPT_BYTES
                             ? WS_NEW(&model->arena, double, steps)
                             : NULL;
        if (!sample_formula(model, source, half, values ? values : own, error)) return NULL;
        s->last[half] = source;
        s->values[half] = values ? values : own;
    }
    if (s->values[half] != own) *kept = s->values[half];
    return s->values[half];
}

static bool write_formulas(sampler *s, int number, const bool *used, ws_view signals, ws_error *error) {
    ws_model *model = s->model;
    const ws_shot *shot = ws_shot_of(model, number);
    const double **kept =
        model->signals.kept + model->sources.shots[ws_shot_index(model, number)].first_signal;
    int size[WS_AXES] = {1, model->discretisation->job.total_steps,
                         ws_signals_a_source(model) * shot->source_count};
    ws_array all = {0};
    bool ok = true;
    for (int k = 0; ok && k < size[2]; k++) {
        const ws_source *source = &shot->sources[k / ws_signals_a_source(model)];
        if (!used[k] || !source->wavelet.formula) continue;
        const double *values = formula_values(s, source, k % ws_signals_a_source(model), &kept[k], error);
        ok = values && (all.data || ws_array_create(&all, 1, (size_t[]){ws_cell_count(size)},
                                                    model->descriptor->type, error));
        for (size_t step = 0; ok && step < (size_t)size[1]; step++)
            ws_array_set(&all, step * (size_t)size[2] + (size_t)k, values[step]);
    }
    if (ok && all.data)
        model->device->transfer(model->device, signals.start, all.data, ws_array_bytes(&all),
                                WS_UPLOAD_ASYNC);
    ws_array_free(&all);
    return ok;
}

static bool write_trace(ws_model *model, const ws_source *source, const bool *used, ws_view signals,
                        ws_error *error) {
    const ws_wavelet *wavelet = &source->wavelet;
    ws_array samples = {0};
    bool ok =
        wavelet->fetch(wavelet->context, &samples, error) && ws_array_move(&samples, model->device, error);
    for (int half = 0; ok && half < ws_signals_a_source(model); half++) {
        if (!used[half]) continue;
        ws_band_product product =
            resampling(model, source, half, ws_array_count(&samples), wavelet->start,
                       wavelet->interval > 0 ? wavelet->interval : model->discretisation->job.dt, false);
        product.in = ws_dense_view(&samples, 0, (int[]){1, 1, 1});
        product.out = ws_shifted_view(signals, 2, half);
        model->engine->multiply_band(model->engine, &product);
    }
    ws_array_free(&samples);
    return ok;
}

/* Some signal of the batch is not finite; this names the first. */
static bool refuse_wavelet(const ws_model *model, const int *shots, int count, double *values,
                           ws_error *error) {
    const ws_job *job = &model->discretisation->job;
    for (const int *shot = shots; shot < shots + count; shot++)
        for (int k = 0; k < ws_signals_a_source(model) * ws_shot_of(model, *shot)->source_count; k++) {
            const ws_source *source = &ws_shot_of(model, *shot)->sources[k / ws_signals_a_source(model)];
            int early = source->wavelet.fetch ? job->lead : 0, steps = job->total_steps - job->lead + early;
            double first = first_time(model, source, k % ws_signals_a_source(model)) - early * job->dt;
            if (!ws_sample_wavelet(&source->wavelet, first, job->dt, (size_t)steps, values, error))
                return false;
            for (int step = 0; step < steps; step++)
                if (!(fabs(values[step]) <= ws_type_max(model->descriptor->type)))
                    return ws_input_error(error, source->place,
                                          "the wavelet is %g at %g s; it must be finite in this precision",
                                          values[step], first + step * job->dt);
        }
    return ws_input_error(error, model->compilation->problem->place,
                          "a wavelet of shot %d is not finite in this precision", *shots);
}

bool ws_write_signals(void *context, ws_wavefield *field, const int *shots, ws_error *error) {
    ws_model *model = context;
    const size_t *shape = field->signals.shape;
    if (!shape[1] || !shape[2]) return true;
    sampler s = {model, .scratch = malloc((size_t)ws_signals_a_source(model) * shape[1] * sizeof(double))};
    bool ok = s.scratch || ws_out_of_memory(error);
    for (int slot = 0; ok && slot < field->batch.count; slot++) {
        const ws_shot *shot = ws_shot_of(model, shots[slot]);
        ws_view signals = ws_signals_of(field, slot);
        bool *used = find_used(model, shots[slot]);
        ok = used ? write_formulas(&s, shots[slot], used, signals, error) : ws_out_of_memory(error);
        for (int k = 0; ok && k < shot->source_count; k++)
            if (shot->sources[k].wavelet.fetch)
                ok = write_trace(model, &shot->sources[k], used + ws_signals_a_source(model) * k,
                                 ws_shifted_view(signals, 2, ws_signals_a_source(model) * k), error);
        if (ok) warp_signals(model, signals, ws_signals_a_source(model) * shot->source_count, false);
        free(used);
    }
    int size[WS_AXES] = {(int)shape[0], (int)shape[1], (int)shape[2]};
    if (ws_cell_count(size) < INT_MAX) size[2] = (int)ws_cell_count(size), size[0] = size[1] = 1;
    if (ok && !isfinite(ws_peak_of(model->engine, ws_dense_view(&field->signals, 0, size), size)))
        ok = refuse_wavelet(model, shots, field->batch.count, s.scratch, error);
    free(s.scratch);
    return ok && ws_device_status(model->device, error);
}

/* Equations of second order integrate a formula's derivative again, so its running sum stands for it. A step
 * has no such sum that ends at 0, and keeps its derivative. */
static bool stands_for_sum(const ws_model *model, const ws_source *source, const double *values,
                           size_t steps) {
    double sum = 0, peak = 0;
    for (size_t step = 0; step < steps; step++) peak = fmax(peak, fabs(sum += values[step]));
    return source->wavelet.differentiated && model->compilation->program->equations->form == WS_FORM_DTT &&
           fabs(sum) < 1e-7 * peak;
}

bool ws_read_signal(ws_model *model, int shot, int number, ws_array *signal, ws_error *error) {
    const ws_source *source = &ws_shot_of(model, shot)->sources[number];
    size_t steps = (size_t)model->discretisation->job.total_steps;
    if (source->wavelet.fetch) {
        /* A derivative stresses the images of a trace's spectrum, which the equations integrate away again.
         */
        ws_source plain = *source;
        plain.wavelet.differentiated = false;
        *signal = ws_array_create_on(model->device, (ws_array){1, {steps}, .type = model->descriptor->type});
        return write_trace(model, &plain, (const bool[WS_MOST_SIGNALS_A_SOURCE]){true},
                           ws_dense_view(signal, 0, (int[]){1, 1, 1}), error) &&
               ws_device_status(model->device, error) && ws_array_move(signal, NULL, error);
    }
    /* The formula of the shot before is usually the same, and its values are kept. */
    const double **kept = model->signals.kept +
                          model->sources.shots[ws_shot_index(model, shot)].first_signal +
                          (size_t)ws_signals_a_source(model) * (size_t)number;
    sampler s = {model, .scratch = malloc((steps + 1) * sizeof(double))};
    if (ws_shot_index(model, shot) > 0 && number < ws_shot_of(model, shot - 1)->source_count &&
        (s.values[0] = *(kept - ws_signals_a_source(model) * ws_shot_of(model, shot - 1)->source_count)))
        s.last[0] = &ws_shot_of(model, shot - 1)->sources[number];
    const double *values =
        s.scratch || ws_out_of_memory(error) ? formula_values(&s, source, 0, kept, error) : NULL;
    bool ok = values && ws_array_create(signal, 1, &steps, model->descriptor->type, error);
    bool sums = ok && stands_for_sum(model, source, values, steps);
    double value = 0;
    for (size_t step = 0; ok && step < steps; step++)
        ws_array_set(signal, step, value = values[step] + (sums ? value : 0));
    free(s.scratch);
    return ok;
}

void ws_transpose_signals(ws_model *model, int number, ws_view by_signals, ws_span steps, double weight,
                          const ws_array *by_wavelets) {
    const ws_shot *shot = ws_shot_of(model, number);
    const ws_discretisation *d = model->discretisation;
    int size[WS_AXES] = {1, d->job.total_steps, ws_signals_a_source(model) * shot->source_count};
    ws_array scaled =
        ws_array_create_on(model->device, (ws_array){1, {ws_cell_count(size)}, .type = WS_FLOAT64});
    bool *used = find_used(model, number);
    model->engine->copy(model->engine, ws_shifted_view(ws_dense_view(&scaled, 0, size), 1, steps.first),
                        by_signals, (int[]){1, steps.count, size[2]}, weight, false);
    warp_signals(model, ws_dense_view(&scaled, 0, size), size[2], true);
    for (int k = 0; used && ws_device_ok(model->device) && k < size[2]; k++) {
        if (!used[k]) continue;
        ws_band_product product =
            resampling(model, &shot->sources[k / ws_signals_a_source(model)], k % ws_signals_a_source(model),
                       (size_t)d->samples, 0, d->sample, true);
        product.in = ws_dense_view(&scaled, (size_t)k, size);
        product.out = product.start = ws_dense_view(
            by_wavelets, (size_t)(k / ws_signals_a_source(model)) * (size_t)d->samples, (int[]){1, 1, 1});
        model->engine->multiply_band(model->engine, &product);
    }
    free(used);
    ws_array_free(&scaled);
}
