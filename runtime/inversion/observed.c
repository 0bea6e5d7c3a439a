#include "runtime/inversion/observed.h"

#include "runtime/inversion/matching.h"
#include "runtime/system/text/escape.h"
#include "runtime/system/text/words.h"

#include <dirent.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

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
    quantity quantities[];
};

static bool find_file(const char *folder, const char *name, ws_path *path, ws_error *error) {
    DIR *listing = opendir(folder);
    if (!listing)
        return ws_input_error(error, WS_IN_FILE(folder),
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
    if (found > 1)
        return ws_input_error(error, WS_IN_FILE(folder), "it holds %s in %d formats; keep one", name, found);
    return found ||
           ws_input_error(error, WS_IN_FILE(folder),
                          "it has no %s.npy, %s.sgy or %s.su; supply one, or take '%s' out of record",
                          stem.text, stem.text, stem.text, name);
}

/* Finds the peak, and gives a weight of NaN to each trace that holds nothing but zeros. */
static bool scan_samples(quantity *q, ws_error *error) {
    ws_trace_table *table = &q->table;
    double *samples = calloc(table->samples + 1, sizeof *samples);
    bool ok = samples || ws_out_of_memory(error);
    for (ws_trace_row *row = table->rows; ok && row < table->rows + table->count; row++) {
        if (row->weight == 0) continue;
        ws_trace_table_samples(table, row, samples);
        double peak = 0;
        for (size_t k = 0; ok && k < table->samples; k++) {
            if (fabs(samples[k]) > peak) peak = fabs(samples[k]);
            ok = isfinite(samples[k]) ||
                 ws_input_error(
                     error, WS_IN_FILE(table->path),
                     "sample %zu of trace %zu (shot %d) is not a finite number; mend or zero that trace", k,
                     row->place, row->shot);
        }
        q->peak = fmax(q->peak, peak);
        if (peak == 0) row->weight = NAN;
    }
    free(samples);
    return ok;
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
        q->matches = calloc(observed->first[problem->shot_count] + 1, sizeof(void *));
        if (!q->matches) return ws_out_of_memory(error);
        if (!ws_match_traces(problem, observed->first, &q->table, q->matches, error)) return false;
    }
    return true;
}

static ws_observed *create(const ws_problem *problem, ws_error *error) {
    if (problem->record_count == 0) {
        (void)ws_input_error(
            error, problem->place,
            "there are no traces to compare with the observed ones; add receivers and record");
        return NULL;
    }
    ws_observed *observed = calloc(1, sizeof *observed + (size_t)problem->record_count * sizeof(quantity));
    size_t *first = calloc((size_t)problem->shot_count + 1, sizeof *first);
    if (!observed || !first) {
        free(observed);
        free(first);
        (void)ws_out_of_memory(error);
        return NULL;
    }
    observed->problem = problem;
    observed->first = first;
    for (int shot = 0; shot < problem->shot_count; shot++)
        first[shot + 1] = first[shot] + (size_t)problem->shots[shot].receiver_count;
    return observed;
}

ws_observed *ws_open_observed(const ws_problem *problem, const char *folder, ws_error *error) {
    ws_observed *observed = create(problem, error);
    bool ok = observed;
    for (int k = 0; ok && k < problem->record_count; k++) {
        quantity *q = &observed->quantities[k];
        ok = find_file(folder, ws_quantity_name(problem->equations, problem->record[k]), &q->path, error) &&
             ws_trace_table_read(q->path.text, NULL, &q->table, error);
    }
    if (ok && match_quantities(observed, error)) return observed;
    ws_close_observed(observed);
    return NULL;
}

ws_observed *ws_borrow_observed(const ws_problem *problem, const ws_array *traces, const ws_array *positions,
                                double interval, ws_error *error) {
    static const ws_array no_positions[2];
    ws_observed *observed = create(problem, error);
    bool ok = observed;
    for (int k = 0; ok && k < problem->record_count; k++) {
        quantity *q = &observed->quantities[k];
        q->path = ws_path_format("observed.%s", ws_quantity_name(problem->equations, problem->record[k]));
        ok = ws_trace_table_borrow(q->path.text, &traces[k], positions ? positions : no_positions, &q->table,
                                   error);
        q->table.interval = interval;
        observed->borrowed = true;
    }
    if (ok && match_quantities(observed, error)) return observed;
    ws_close_observed(observed);
    return NULL;
}

void ws_close_observed(ws_observed *observed) {
    if (!observed) return;
    for (int k = 0; k < observed->problem->record_count; k++) {
        ws_trace_table_free(&observed->quantities[k].table);
        free(observed->quantities[k].matches);
    }
    free(observed->first);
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
    ws_place place = WS_IN_FILE(table->path);
    for (const ws_trace_row *row = table->rows; row < table->rows + table->count; row++)
        if (row->weight > 0 && row->start != 0)
            return ws_input_error(
                error, place, "trace %zu has its start at %g s, but modelled ones start at 0; pad or cut it",
                row->place, row->start);
    if (table->interval > 0 && fabs(table->interval / report->sample - 1) > 1e-6)
        return ws_input_error(
            error, place,
            "its samples are %.9g s apart, but the simulation's are %.9g s; set sample = %.9g in "
            "time, or resample the data",
            table->interval, report->sample, table->interval);
    return table->samples == (size_t)report->samples ||
           ws_input_error(
               error, place,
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
    return live || ws_input_error(error, WS_IN_FILE(observed->quantities[0].path.text),
                                  "all its traces are dead, so there is nothing to compare with");
}
