#include "runtime/inversion/observed.h"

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
    bool borrowed;
    ws_arena arena;
    quantity quantities[];
};

static bool find_file(const char *folder, const char *name, ws_path *path, ws_error *error) {
    DIR *listing = opendir(folder);
    if (!listing)
        return ws_file_error(error, folder,
                             "cannot read the observed data: %s; name a folder as run writes it",
                             strerror(errno));
    ws_stem stem = ws_file_stem(name);
    size_t length = strlen(stem.text);
    int found = 0;
    for (const struct dirent *entry; (entry = readdir(listing));)
        if (strncmp(entry->d_name, stem.text, length) == 0 && entry->d_name[length] == '.' &&
            ws_str_among(ws_str_of(entry->d_name + length + 1), "npy sgy segy su")) {
            *path = ws_path_format("%s/%s", folder, entry->d_name);
            found++;
        }
    closedir(listing);
    if (found > 1) return ws_file_error(error, folder, "it holds %s in %d formats; keep one", name, found);
    return found || ws_file_error(error, folder,
                                  "it has no %s.npy, %s.sgy or %s.su; supply one, or take '%s' out of record",
                                  stem.text, stem.text, stem.text, name);
}

/* Finds the peak, and gives a weight of NaN to each trace that holds nothing but zeros. */
static bool scan_samples(quantity *q, ws_error *error) {
    ws_trace_table *table = &q->table;
    ws_auto_arena arena = {0};
    double *samples = WS_NEW(&arena, double, table->samples);
    if (!samples) return ws_out_of_memory(error);
    for (ws_trace_row *row = table->rows; row < table->rows + table->count; row++) {
        if (row->weight == 0) continue;
        ws_trace_table_samples(table, row, samples);
        double peak = 0, total = 0;
#pragma omp simd reduction(max : peak) reduction(+ : total)
        for (size_t k = 0; k < table->samples; k++) {
            peak = fabs(samples[k]) > peak ? fabs(samples[k]) : peak;
            total += samples[k];
        }
        for (size_t k = 0; !isfinite(total) && k < table->samples; k++) {
            if (!isfinite(samples[k]))
                return ws_file_error(
                    error, table->path,
                    "sample %zu of trace %zu (shot %d) is not a finite number; mend or zero that trace", k,
                    row->place, row->shot);
        }
        q->peak = fmax(q->peak, peak);
        if (peak == 0) row->weight = NAN;
    }
    return true;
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
        if (!ws_match_traces(problem, observed->first, &q->table, q->matches, error)) return false;
    }
    return true;
}

/* Where the traces are: in a folder, or else in arrays. */
typedef struct {
    const char *folder;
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
        if (from.folder
                ? !find_file(from.folder, name, &q->path, error) ||
                      !ws_trace_table_read(q->path.text, NULL, &q->table, error)
                : !ws_trace_table_borrow(q->path.text, &from.traces[k], from.positions, &q->table, error))
            return false;
        if (!from.folder) q->table.interval = from.interval;
    }
    return match_quantities(observed, error);
}

static ws_observed *create(const ws_problem *problem, origin from, ws_error *error) {
    ws_observed *observed = calloc(1, sizeof *observed + (size_t)problem->record_count * sizeof(quantity));
    if (observed) *observed = (ws_observed){problem, .borrowed = !from.folder};
    if (observed ? load(observed, from, error) : ws_out_of_memory(error)) return observed;
    ws_close_observed(observed);
    return NULL;
}

ws_observed *ws_open_observed(const ws_problem *problem, const char *folder, ws_error *error) {
    return create(problem, (origin){.folder = folder}, error);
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

static bool check_sampling(const ws_trace_table *table, const ws_report *report, ws_error *error) {
    for (const ws_trace_row *row = table->rows; row < table->rows + table->count; row++)
        if (row->weight > 0 && row->start != 0)
            return ws_file_error(
                error, table->path,
                "trace %zu has its start at %g s, but modelled ones start at 0; pad or cut it", row->place,
                row->start);
    if (table->interval > 0 && fabs(table->interval / report->sample - 1) > 1e-6)
        return ws_file_error(
            error, table->path,
            "its samples are %.9g s apart, but the simulation's are %.9g s; set sample = %.9g in "
            "time, or resample the data",
            table->interval, report->sample, table->interval);
    return table->samples == (size_t)report->samples ||
           ws_file_error(
               error, table->path,
               "its traces have %zu samples, but the simulation records %zu; at %.9g s a sample, they "
               "need duration = %.9g",
               table->samples, (size_t)report->samples, report->sample,
               ((double)table->samples - 1) * report->sample);
}

bool ws_check_observed(ws_observed *observed, const ws_report *report, const ws_observer *observer,
                       ws_error *error) {
    size_t total = observed->first[observed->problem->shot_count], live = 0;
    for (const quantity *q = observed->quantities; q < observed->quantities + observed->problem->record_count;
         q++) {
        if (!check_sampling(&q->table, report, error)) return false;
        size_t count = 0;
        for (size_t k = 0; k < total; k++) count += q->matches[k] != NULL;
        if (count < total)
            ws_note(observer, "%s: %zu of the survey's %zu traces are dead or missing, and count for nothing",
                    q->path.text, total - count, total);
        live += count;
    }
    observed->quantities[0].table.interval = report->sample;
    return live || ws_file_error(error, observed->quantities[0].path.text,
                                 "all its traces are dead, so there is nothing to compare with");
}
