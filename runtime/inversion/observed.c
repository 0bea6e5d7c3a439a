#include "runtime/inversion/observed.h"

#include "runtime/inversion/resampling.h"
#include "runtime/system/machine.h"

#include <dirent.h>
#include <errno.h>

typedef struct {
    ws_path path;
    ws_trace_table table;
    const ws_trace_row **matches; /* for each receiver of each shot */
    double peak;
} quantity;

struct ws_observed {
    const ws_problem *problem;
    size_t *first; /* where each shot starts in `matches`, and where the last ends */
    bool borrowed, is_aligned;
    ws_map_frame map;
    ws_path note;  /* on a projection */
    double sample; /* the plan's, like the next */
    size_t samples;
    ws_arena arena;
    quantity quantities[];
};

static bool holds_seg2(const char *folder) {
    json_auto_t *paths = ws_list_seg2_files(folder);
    return json_array_size(paths) > 0;
}

static bool find_file(const ws_problem *problem, const char *folder, const char *name, ws_path *path,
                      ws_error *error) {
    DIR *listing = opendir(folder);
    *path = ws_path_format("%s", folder);
    if (!listing && errno == ENOTDIR)
        return problem->record_count == 1 ||
               ws_file_error(
                   error, folder,
                   "a file holds one quantity, but the simulation records %d; name a folder with a file "
                   "for each, such as %s.sgy",
                   problem->record_count, name);
    if (!listing)
        return ws_file_error(error, folder,
                             "cannot read the observed data: %s; name a file, or a folder as run writes it",
                             strerror(errno));
    ws_stem stem = ws_file_stem(name);
    size_t length = strlen(stem.text);
    int found = 0;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        if (strncmp(entry->d_name, stem.text, length) != 0) continue;
        const char *ending = entry->d_name + length;
        ws_path own = ws_path_format("%s/%s", folder, entry->d_name);
        if (*ending ? *ending != '.' || !ws_str_among(ws_str_of(ending + 1), "npy sgy segy su sg2 seg2")
                    : !holds_seg2(own.text))
            continue;
        *path = own;
        found++;
    }
    closedir(listing);
    if (found > 1) return ws_file_error(error, folder, "it holds %s in %d formats; keep one", name, found);
    return found || (problem->record_count == 1 && holds_seg2(folder)) ||
           ws_file_error(error, folder,
                         "it has no %s.npy, %s.sgy or %s.su; supply one, or take '%s' out of record",
                         stem.text, stem.text, stem.text, name);
}

/* Gives the first sample that is not finite, or their count. */
static size_t scan_trace(const double *samples, size_t count, double *largest) {
    double peak = 0, total = 0;
#pragma omp simd reduction(max : peak) reduction(+ : total)
    for (size_t k = 0; k < count; k++) {
        peak = fabs(samples[k]) > peak ? fabs(samples[k]) : peak;
        total += samples[k];
    }
    *largest = peak;
    size_t good = isfinite(total) ? count : 0;
    while (good < count && isfinite(samples[good])) good++;
    return good;
}

/* Finds the peak, and gives a weight of NaN to each trace that holds nothing but zeros. */
static bool scan_samples(quantity *q, ws_error *error) {
    enum { TRACES_IN_MEMORY = 4096 };
    const ws_trace_table *table = &q->table;
    ws_auto_arena arena = {0};
    size_t count = table->count, length = table->samples, bad = SIZE_MAX;
    /* A few threads read all that memory gives. */
    int threads = count * length < 1 << 22 ? 1 : ws_min(ws_core_count(), 6);
    double *room = WS_NEW(&arena, double, (size_t)threads *length), most = 0;
    if (!room) return ws_out_of_memory(error);
    for (size_t first = 0; bad == SIZE_MAX && first < count; first += TRACES_IN_MEMORY) {
        size_t end = count - first < TRACES_IN_MEMORY ? count : first + TRACES_IN_MEMORY;
#pragma omp parallel for num_threads(threads) reduction(max : most) reduction(min : bad)
        for (size_t k = first; k < end; k++) {
            ws_trace_row *row = &table->rows[k];
            double *samples = room + (size_t)omp_get_thread_num() * length, peak;
            if (row->weight == 0) continue;
            ws_trace_table_samples(table, row, samples);
            size_t good = scan_trace(samples, length, &peak);
            if (good < length && k * length + good < bad) bad = k * length + good;
            if (peak == 0) row->weight = NAN;
            most = fmax(most, peak);
        }
        ws_trace_table_release(table);
    }
    q->peak = most;
    return bad == SIZE_MAX ||
           ws_file_error(error, table->path,
                         "sample %zu of trace %zu (shot %d) is not a finite number; mend or zero that trace",
                         bad % length, table->rows[bad / length].place, table->rows[bad / length].shot);
}

/* Without a map, a line that fits the survey only once it is projected is taken as read_survey takes it. */
static bool match_quantity(ws_observed *observed, quantity *q, ws_error *error) {
    const ws_problem *problem = observed->problem;
    int dimensions = problem->equations->dimensions;
    bool has_headers = !q->table.values.data;
    if (has_headers && !ws_project_traces(&q->table, &observed->map, dimensions, &observed->note, error))
        return false;
    if (ws_match_traces(problem, observed->first, &q->table, q->matches, error)) return true;
    if (!has_headers || observed->map.is_given || dimensions == 3 || !ws_traces_leave_x_axis(&q->table))
        return false;
    observed->map = ws_fit_line(&q->table);
    memset((void *)q->matches, 0, observed->first[problem->shot_count] * sizeof(void *));
    return match_quantity(observed, q, error);
}

/* A trace of zeros is dead, since that is how processing kills one. But data that are zero throughout are
 * meant as such, and make the misfit the energy of the modelled traces. */
static bool match_quantities(ws_observed *observed, ws_error *error) {
    const ws_problem *problem = observed->problem;
    quantity *end = observed->quantities + problem->record_count;
    bool any_signal = false;
    for (quantity *q = observed->quantities; q < end; q++) {
        if (!scan_samples(q, error)) return false;
        any_signal |= q->peak > 0;
    }
    for (quantity *q = observed->quantities; q < end; q++) {
        for (ws_trace_row *row = q->table.rows; row < q->table.rows + q->table.count; row++)
            if (isnan(row->weight)) row->weight = !any_signal;
        q->matches = WS_NEW(&observed->arena, const ws_trace_row *, observed->first[problem->shot_count]);
        if (!q->matches) return ws_out_of_memory(error);
        if (!match_quantity(observed, q, error)) return false;
    }
    return true;
}

/* Where the traces are: in files, or else in arrays. */
typedef struct {
    const char *path;
    const ws_array *traces, *positions;
    double interval;
} origin;

static bool load(ws_observed *observed, origin from, ws_error *error) {
    const ws_problem *problem = observed->problem;
    if (problem->record_count == 0)
        return ws_input_error(
            error, problem->place,
            "there are no traces to compare with the observed ones; add receivers and record");
    size_t *first = observed->first = WS_NEW(&observed->arena, size_t, problem->shot_count + 1);
    if (!first) return ws_out_of_memory(error);
    for (int shot = 0; shot < problem->shot_count; shot++)
        first[shot + 1] = first[shot] + (size_t)problem->shots[shot].receiver_count;
    for (int k = 0; k < problem->record_count; k++) {
        quantity *q = &observed->quantities[k];
        const char *name = ws_quantity_name(problem->equations, problem->record[k]);
        q->path = ws_path_format("observed.%s", name);
        if (from.path
                ? !find_file(problem, from.path, name, &q->path, error) ||
                      !ws_trace_table_read(q->path.text, NULL, &q->table, error)
                : !ws_trace_table_borrow(q->path.text, &from.traces[k], from.positions, &q->table, error))
            return false;
        if (!from.path) q->table.interval = from.interval;
    }
    return match_quantities(observed, error);
}

static ws_observed *create(const ws_problem *problem, origin from, ws_error *error) {
    ws_observed *observed = calloc(1, sizeof *observed + (size_t)problem->record_count * sizeof(quantity));
    if (observed) *observed = (ws_observed){problem, .borrowed = !from.path, .map = problem->map};
    if (observed ? load(observed, from, error) : ws_out_of_memory(error)) return observed;
    ws_close_observed(observed);
    return NULL;
}

ws_observed *ws_open_observed(const ws_problem *problem, const char *path, ws_error *error) {
    return create(problem, (origin){.path = path}, error);
}

ws_observed *ws_borrow_observed(const ws_problem *problem, const ws_array *traces, const ws_array *positions,
                                double interval, ws_error *error) {
    static const ws_array no_positions[2];
    return create(problem, (origin){NULL, traces, positions ? positions : no_positions, interval}, error);
}

void ws_close_observed(ws_observed *observed) {
    if (!observed) return;
    for (int k = 0; k < observed->problem->record_count; k++)
        ws_trace_table_free(&observed->quantities[k].table);
    ws_arena_free(&observed->arena);
    free(observed);
}

double ws_observed_interval(const ws_observed *observed) { return observed->quantities[0].table.interval; }

const char *ws_observed_path(const ws_observed *observed, int which) {
    return observed->borrowed ? NULL : observed->quantities[which].path.text;
}

double ws_observed_peak(const ws_observed *observed, int which) { return observed->quantities[which].peak; }

static const ws_trace_row *match_of(const ws_observed *observed, int which, int shot, int receiver) {
    return observed->quantities[which].matches[observed->first[shot] + (size_t)receiver];
}

double ws_observed_weight(const ws_observed *observed, int which, int shot, int receiver) {
    const ws_trace_row *row = match_of(observed, which, shot, receiver);
    return row ? row->weight : 0;
}

void ws_read_observed(const ws_observed *observed, int which, int shot, int receiver, double *samples) {
    ws_trace_table_samples(&observed->quantities[which].table, match_of(observed, which, shot, receiver),
                           samples);
}

bool ws_observed_is_aligned(const ws_observed *observed) { return observed->is_aligned; }

void ws_release_observed(const ws_observed *observed, int which) {
    ws_trace_table_release(&observed->quantities[which].table);
}

/* A file's interval is often rounded. */
static double interval_of(const ws_observed *observed, const ws_trace_table *table) {
    return table->interval > 0 && fabs(table->interval / observed->sample - 1) > 1e-6 ? table->interval
                                                                                      : observed->sample;
}

bool ws_read_observed_gather(const ws_observed *observed, int which, int shot, int threads, double *traces,
                             double *window, ws_error *error) {
    const ws_trace_table *table = &observed->quantities[which].table;
    size_t samples = observed->samples;
    bool ok = true;
#pragma omp parallel num_threads(threads) reduction(&& : ok)
    {
        double *covered = calloc(samples + table->samples, sizeof *covered), start = NAN;
        ws_band band = {0};
        ok = covered;
        for (size_t k = 0; ok && k < samples; k++) covered[k] = 1;
#pragma omp for
        for (int receiver = 0; receiver < observed->problem->shots[shot].receiver_count; receiver++) {
            const ws_trace_row *row = ok ? match_of(observed, which, shot, receiver) : NULL;
            double *trace = traces + (size_t)receiver * samples;
            if (!row) continue;
            ws_trace_table_samples(table, row, observed->is_aligned ? trace : covered + samples);
            if (!observed->is_aligned && row->start != start)
                ok = ws_make_resampling(
                    (ws_time_axis){start = row->start, interval_of(observed, table), table->samples},
                    observed->sample, samples, &band, covered);
            if (!observed->is_aligned && ok) ws_resample_trace(&band, covered + samples, trace);
            memcpy(window + (size_t)receiver * samples, covered, samples * sizeof *window);
        }
        ws_free_band(&band);
        free(covered);
    }
    ws_release_observed(observed, which);
    return ok || ws_out_of_memory(error);
}

static bool check_sampling(ws_observed *observed, const ws_trace_table *table, const ws_observer *observer,
                           ws_error *error) {
    double first = INFINITY, last = -INFINITY, interval = interval_of(observed, table),
           length = ((double)table->samples - 1) * interval,
           duration = ((double)observed->samples - 1) * observed->sample;
    for (const ws_trace_row *row = table->rows; row < table->rows + table->count; row++)
        if (row->weight > 0) first = fmin(first, row->start), last = fmax(last, row->start);
    if (first > last ||
        (first == 0 && last == 0 && interval == observed->sample && table->samples == observed->samples))
        return true;
    if (table->interval == 0)
        return ws_file_error(error, table->path,
                             "its traces have %zu samples, but the simulation records %zu, and nothing gives "
                             "their interval; at %.9g s "
                             "a sample, they need duration = %.9g",
                             table->samples, observed->samples, observed->sample, length);
    double shared = fmin(last + length, duration) - fmax(first, 0);
    if (!(shared >= 4 * fmax(interval, observed->sample)))
        return ws_file_error(
            error, table->path,
            "its traces run from %g to %g s, every %g s, so they share next to nothing with the "
            "simulation's, which run from 0 to %g s; check the duration, and the file's times",
            first, last + length, interval, duration);
    observed->is_aligned = false;
    ws_note(observer,
            "%s: its traces run from %g to %g s, every %g s; they are compared from %g to %g s, every %g s",
            table->path, first, last + length, interval, fmax(first, 0), fmax(first, 0) + shared,
            observed->sample);
    return true;
}

bool ws_check_observed(ws_observed *observed, const ws_report *report, const ws_observer *observer,
                       ws_error *error) {
    size_t total = observed->first[observed->problem->shot_count], live = 0;
    observed->sample = report->sample;
    observed->samples = (size_t)report->samples;
    observed->is_aligned = true;
    if (*observed->note.text) ws_note(observer, "%s", observed->note.text);
    for (const quantity *q = observed->quantities; q < observed->quantities + observed->problem->record_count;
         q++) {
        if (!check_sampling(observed, &q->table, observer, error)) return false;
        size_t count = 0;
        for (size_t k = 0; k < total; k++) count += q->matches[k] != NULL;
        if (count < total)
            ws_note(observer, "%s: %zu of the survey's %zu traces are dead or missing, and count for nothing",
                    q->path.text, total - count, total);
        live += count;
    }
    return live || ws_file_error(error, observed->quantities[0].path.text,
                                 "all its traces are dead, so there is nothing to compare with");
}
