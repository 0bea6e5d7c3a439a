#include "runtime/inversion/misfit/fit.h"

#include "runtime/io/npy_header.h"

enum { MODELLED, RESIDUAL, KINDS, MOST_PICTURES = 8 };

typedef struct {
    const ws_misfit *misfit;
    const ws_fit_files *files;
    ws_fit fit;
    size_t most_receivers, most_sources, samples;
    ws_writer *writers; /* each quantity's kinds in turn, and then the wavelets' */
    ws_figure *figures;
    double *trace, *scratch; /* room for one each */
    ws_array gather;         /* in the run's precision */
} assessment;

static ws_path path_of(const assessment *a, const char *kind, int which, const char *extension) {
    const ws_problem *problem = a->misfit->problem;
    return ws_path_format("%s%s_%s.%s", a->files->prefix, kind,
                          ws_file_stem(ws_quantity_name(problem->equations, problem->record[which])).text,
                          extension);
}

static int writer_count(const assessment *a) {
    return KINDS * a->misfit->problem->record_count + a->misfit->method.estimates_wavelets;
}

static bool open_files(assessment *a, ws_arena *arena, ws_error *error) {
    const ws_problem *problem = a->misfit->problem;
    for (const ws_shot *shot = problem->shots; shot < problem->shots + problem->shot_count; shot++) {
        a->most_receivers = (size_t)ws_max((int)a->most_receivers, shot->receiver_count);
        a->most_sources = (size_t)ws_max((int)a->most_sources, shot->source_count);
    }
    a->writers = WS_NEW(arena, ws_writer, writer_count(a));
    a->figures = WS_NEW(arena, ws_figure, MOST_PICTURES);
    a->trace = WS_NEW(arena, double, a->samples);
    a->scratch = WS_NEW(arena, double, 2 * a->samples);
    a->gather = (ws_array){2, {a->most_receivers, a->samples}, .type = problem->scheme.type};
    a->gather.data = WS_NEW(arena, char, ws_array_bytes(&a->gather));
    if (arena->failed) return ws_out_of_memory(error);
    for (int k = 0; k < writer_count(a); k++) {
        bool is_traces = k < KINDS * problem->record_count;
        ws_path path = is_traces
                           ? path_of(a, k % KINDS == MODELLED ? "modelled" : "residual", k / KINDS, "npy")
                           : ws_path_format("%swavelets.npy", a->files->prefix);
        size_t shape[] = {(size_t)problem->shot_count, is_traces ? a->most_receivers : a->most_sources,
                          a->samples};
        char header[WS_NPY_HEADER_ROOM];
        if (!ws_writer_open(&a->writers[k], path.text, error)) return false;
        ws_writer_add(&a->writers[k], header, ws_npy_header(header, 3, shape, problem->scheme.type));
    }
    return true;
}

/* Writes the assessment's trace in the run's precision, and zeroes it. */
static void write_trace(const assessment *a, ws_writer *writer) {
    ws_array rounded = {1, {a->samples}, a->misfit->problem->scheme.type, .data = a->scratch};
    for (size_t k = 0; k < a->samples; k++) ws_array_set(&rounded, k, a->trace[k]);
    ws_writer_add(writer, rounded.data, ws_array_bytes(&rounded));
    memset(a->trace, 0, a->samples * sizeof *a->trace);
}

static void write_gathers(assessment *a, const ws_gather_pair *pair, ws_writer *writers) {
    size_t count = ws_array_count(&a->gather), own = pair->modelled ? pair->gather.traces * a->samples : 0;
    for (int kind = 0; kind < KINDS; kind++) {
#pragma omp parallel for num_threads(ws_max(pair->gather.threads, 1))
        for (size_t k = 0; k < count; k++)
            ws_array_set(&a->gather, k,
                         k < own ? pair->modelled[k] - (kind == RESIDUAL ? pair->observed[k] : 0) : 0);
        ws_writer_add(&writers[kind], a->gather.data, ws_array_bytes(&a->gather));
    }
}

/* Each source's wavelet through the shot's filter. */
static bool write_wavelets(const assessment *a, const ws_shot *shot, const ws_estimation *estimation,
                           ws_error *error) {
    double sample = ws_plan_report(a->misfit->plan)->sample, *times = a->scratch,
           *values = times + a->samples;
    for (int s = 0; s < (int)a->most_sources; s++) {
        for (int tap = 0; estimation->filter && s < shot->source_count && tap < estimation->taps.count;
             tap++) {
            const ws_source *source = &shot->sources[s];
            double delay = source->delay + (estimation->taps.first + tap * estimation->taps.stride) * sample;
            size_t first = source->wavelet.formula
                               ? (size_t)fmin(fmax(ceil(delay / sample - 1e-9), 0), (double)a->samples)
                               : 0;
            for (size_t k = first; k < a->samples; k++) times[k] = (double)k * sample - delay;
            if (!ws_evaluate_wavelet(&source->wavelet, times + first, a->samples - first, sample,
                                     values + first, error))
                return false;
            for (size_t k = first; k < a->samples; k++) a->trace[k] += estimation->filter[tap] * values[k];
        }
        write_trace(a, &a->writers[writer_count(a) - 1]);
    }
    return true;
}

typedef struct {
    double place;
    size_t row;
} placed_trace;

static int by_place(const void *left, const void *right) {
    const placed_trace *a = left, *b = right;
    return a->place != b->place ? (a->place > b->place) - (a->place < b->place)
                                : (a->row > b->row) - (a->row < b->row);
}

/* Receivers may be listed in any order, so those that lie on a line are sorted along it. */
static void order_traces(const ws_shot *shot, placed_trace *order) {
    double low[WS_AXES], high[WS_AXES];
    int longest = 0;
    for (int axis = 0; axis < WS_AXES; axis++) {
        low[axis] = INFINITY, high[axis] = -INFINITY;
        for (const ws_point *point = shot->receivers; point < shot->receivers + shot->receiver_count; point++)
            low[axis] = fmin(low[axis], point->at[axis]), high[axis] = fmax(high[axis], point->at[axis]);
        if (high[axis] - low[axis] > high[longest] - low[longest]) longest = axis;
    }
    bool is_line = true;
    for (int axis = 0; axis < WS_AXES; axis++)
        is_line &= axis == longest || 4 * (high[axis] - low[axis]) <= high[longest] - low[longest];
    for (int r = 0; r < shot->receiver_count; r++)
        order[r] = (placed_trace){is_line ? shot->receivers[r].at[longest] : 0, (size_t)r};
    qsort(order, (size_t)shot->receiver_count, sizeof *order, by_place);
}

/* Where the traces take turns, a wave that fits runs on unbroken. */
static void draw_gathers(const assessment *a, int shot, const ws_gather_pair *pair, ws_figure *figure) {
    static const char *const titles[] = {"observed", "modelled", "observed and modelled in turns",
                                         "residual"};
    const ws_gather_layout *gather = &pair->gather;
    *figure = (ws_figure){ws_caption_format("shot %d", shot), WS_AS_GATHER, .columns = 2,
                          .options = a->files->pictures};
    placed_trace *order = WS_NEW(gather->arena, placed_trace, gather->traces);
    double *values = WS_NEW(gather->arena, double, gather->traces * gather->samples);
    if ((figure->arena.failed = gather->arena->failed)) return;
    order_traces(&a->misfit->problem->shots[shot], order);
    for (int panel = 0; panel < 4; panel++) {
        for (size_t k = 0; k < gather->traces * gather->samples; k++) {
            size_t column = k / gather->samples,
                   at = order[column].row * gather->samples + k % gather->samples;
            bool is_modelled = panel == 2 ? column / (gather->traces / 12 + 1) % 2 : panel > 0;
            values[k] =
                (is_modelled ? pair->modelled : pair->observed)[at] - (panel == 3 ? pair->observed[at] : 0);
        }
        ws_add_panels(figure, &(ws_array){2, {gather->traces, gather->samples}, WS_FLOAT64, .data = values},
                      (ws_file_axis[]){{.label = "trace"}, {gather->sample, 0, "time", "s"}},
                      (ws_panel_request){ws_caption_format("%s", titles[panel]), .small = true});
    }
    ws_share_limits(figure, 0);
}

static bool assess_shot(void *context, int shot, const ws_array *traces, ws_error *error) {
    assessment *a = context;
    const ws_problem *problem = a->misfit->problem;
    ws_shot_fit own;
    bool ok = ws_fit_shot(a->misfit, shot, traces, NULL, &own, error);
    a->fit.misfit += own.value;
    for (int q = 0; ok && q < problem->record_count; q++) {
        const ws_gather_pair *pair = &own.pairs[q];
        ok = !pair->modelled || ws_count_skipped_cycles(pair, &a->fit.cycles);
        if (!a->files) continue;
        write_gathers(a, pair, a->writers + (size_t)q * KINDS);
        if (a->files->draws && q < MOST_PICTURES && pair->modelled && shot >= problem->shot_count / 2 &&
            !a->figures[q].panel_count)
            draw_gathers(a, shot, pair, &a->figures[q]);
    }
    if (ok && a->files && a->misfit->method.estimates_wavelets)
        ok = write_wavelets(a, &problem->shots[shot], &own.estimation, error);
    ws_arena_free(&own.arena);
    return ok;
}

static bool close_files(assessment *a, bool ok, ws_error *error) {
    for (int k = 0; a->writers && k < writer_count(a); k++)
        if (!(ok = ok && ws_writer_commit(&a->writers[k], error))) ws_writer_discard(&a->writers[k]);
    for (int q = 0; a->figures && q < MOST_PICTURES; q++) {
        ws_figure *figure = &a->figures[q];
        ws_error fault;
        figure->title =
            ws_caption_format("%s, %.20s. Of all traces, %.0f%% are over half a period off", a->files->title,
                              figure->title.text, 100 * ws_skipped_share(&a->fit));
        if (ok && figure->panel_count &&
            !ws_figure_save(figure, path_of(a, "fit", q, ws_picture_formats[a->files->pictures.format]).text,
                            &fault))
            ws_warn(a->files->observer, WS_NOWHERE, "a picture is missing: %s", fault.message);
        ws_figure_free(figure);
    }
    return ok;
}

bool ws_assess_fit(ws_derivatives *derivatives, const ws_misfit *misfit, const ws_fit_files *files,
                   ws_fit *fit, ws_error *error) {
    ws_auto_arena arena = {0};
    assessment a = {misfit, files, .samples = (size_t)ws_plan_report(misfit->plan)->samples};
    bool ok = (!files || open_files(&a, &arena, error)) &&
              ws_visit_shots(derivatives, assess_shot, &a, &a.fit, sizeof a.fit, error);
    *fit = a.fit;
    return files ? close_files(&a, ok, error) : ok;
}
