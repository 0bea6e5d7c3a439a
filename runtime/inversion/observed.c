#include "runtime/inversion/observed.h"

#include "runtime/inversion/derivatives/variation.h"
#include "runtime/io/io.h"
#include "runtime/io/segy.h"
#include "runtime/system/text/escape.h"
#include "runtime/system/text/report.h"
#include "runtime/system/text/words.h"

#include <dirent.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    ws_path path;
    ws_array values; /* of an .npy file, or borrowed */
    ws_mapping file;
    ws_segy segy; /* used if `file` is mapped */
    double interval;
} record;

struct ws_observed {
    const ws_problem *problem;
    size_t *first_trace, most_receivers; /* of each shot in SEG-Y or SU, and after the last */
    ws_path folder;
    record records[];
};

static ws_observed *create(const ws_problem *problem, ws_error *error) {
    if (problem->record_count == 0) {
        (void)ws_input_error(
            error, problem->place,
            "there are no traces to compare with the observed ones; add receivers and record");
        return NULL;
    }
    ws_observed *observed = calloc(1, sizeof *observed + (size_t)problem->record_count * sizeof(record));
    size_t *first = calloc((size_t)problem->shot_count + 1, sizeof *first);
    if (!observed || !first) {
        free(observed);
        free(first);
        (void)ws_out_of_memory(error);
        return NULL;
    }
    observed->problem = problem;
    observed->first_trace = first;
    for (int shot = 0; shot < problem->shot_count; shot++) {
        size_t receivers = (size_t)problem->shots[shot].receiver_count;
        first[shot + 1] = first[shot] + receivers;
        if (receivers > observed->most_receivers) observed->most_receivers = receivers;
    }
    return observed;
}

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

/* What the run.json beside the file says, if it lists it. */
static bool read_stated_interval(record *r, ws_error *error) {
    ws_path beside = ws_path_beside(r->path.text, "run.json");
    json_t *report;
    if (!ws_load_report(beside.text, &report, error)) return false;
    bool listed = json_object_get(json_object_get(report, "arrays"), ws_path_name(r->path.text));
    r->interval = listed ? ws_json_get_number(report, "sample") : 0;
    json_decref(report);
    return true;
}

static bool open_record(record *r, ws_error *error) {
    ws_format format;
    if (!ws_format_choose(r->path.text, NULL, &format, error)) return false;
    if (format == WS_NPY)
        return read_stated_interval(r, error) && ws_read_array(r->path.text, NULL, &r->values, NULL, error);
    if (!ws_map(r->path.text, &r->file, error) ||
        !ws_segy_open(&r->file, format == WS_SU, WS_ORDER_UNSTATED, &r->segy, error))
        return false;
    r->interval = r->segy.interval;
    for (size_t trace = 0; trace < r->segy.traces; trace++)
        if (ws_segy_start(&r->segy, trace) != 0)
            return ws_input_error(
                error, WS_IN_FILE(r->path.text),
                "trace %zu has its start at %g s, but modelled ones start at 0; pad or cut it", trace,
                ws_segy_start(&r->segy, trace));
    return true;
}

ws_observed *ws_open_observed(const ws_problem *problem, const char *folder, ws_error *error) {
    ws_observed *observed = create(problem, error);
    if (!observed) return NULL;
    observed->folder = ws_path_format("%s", folder);
    bool ok = true;
    for (int k = 0; ok && k < problem->record_count; k++)
        ok = find_file(folder, ws_quantity_name(problem->equations, problem->record[k]),
                       &observed->records[k].path, error) &&
             open_record(&observed->records[k], error);
    if (ok) return observed;
    ws_close_observed(observed);
    return NULL;
}

ws_observed *ws_borrow_observed(const ws_problem *problem, const ws_array *traces, double interval,
                                ws_error *error) {
    ws_observed *observed = create(problem, error);
    for (int k = 0; observed && k < problem->record_count; k++) {
        record *r = &observed->records[k];
        r->path = ws_path_format("observed.%s", ws_quantity_name(problem->equations, problem->record[k]));
        r->values = traces[k];
        r->values.owned = NULL;
        r->values.mapped_bytes = 0;
        r->interval = interval;
    }
    return observed;
}

void ws_close_observed(ws_observed *observed) {
    if (!observed) return;
    for (int k = 0; k < observed->problem->record_count; k++) {
        ws_array_free(&observed->records[k].values);
        ws_unmap(&observed->records[k].file);
    }
    free(observed->first_trace);
    free(observed);
}

double ws_observed_interval(const ws_observed *observed) { return observed->records[0].interval; }

const char *ws_observed_path(const ws_observed *observed, int which) {
    return observed->folder.text[0] ? observed->records[which].path.text : NULL;
}

/* Borrowed where the file needs no decoding. */
static bool gather_of(const ws_observed *observed, const record *r, int shot, ws_array *gather,
                      ws_error *error) {
    size_t first = observed->first_trace[shot], count = observed->first_trace[shot + 1] - first;
    if (r->file.bytes) {
        ws_segy part = r->segy;
        part.first_trace += first * part.trace_size;
        part.traces = count;
        return ws_segy_samples(&part, gather, error);
    }
    size_t samples = r->values.shape[r->values.rank - 1];
    if (r->values.rank == 3) first = (size_t)shot * r->values.shape[1];
    *gather = (ws_array){.rank = 2,
                         .shape = {count, samples},
                         .type = r->values.type,
                         .data = (char *)r->values.data + first * samples * ws_type_size(r->values.type)};
    return true;
}

bool ws_read_observed(const ws_observed *observed, int which, int shot, ws_array *traces, ws_error *error) {
    return gather_of(observed, &observed->records[which], shot, traces, error);
}

static bool check_shape(const ws_observed *observed, const record *r, const ws_report *report,
                        ws_error *error) {
    size_t shots = (size_t)observed->problem->shot_count, traces = observed->first_trace[shots];
    size_t wanted[] = {shots, observed->most_receivers, (size_t)report->samples};
    ws_array found =
        r->file.bytes ? (ws_array){.rank = 2, .shape = {r->segy.traces, r->segy.samples}} : r->values;
    ws_place place = WS_IN_FILE(r->path.text);
    if (r->interval > 0 && fabs(r->interval / report->sample - 1) > 1e-6)
        return ws_input_error(
            error, place,
            "its samples are %.9g s apart, but the simulation's are %.9g s; set sample = %.9g in "
            "time, or resample the data",
            r->interval, report->sample, r->interval);
    if (found.rank == 2 ? found.shape[0] != traces
                        : found.rank != 3 || found.shape[0] != shots || found.shape[1] != wanted[1])
        return ws_input_error(
            error, place,
            "it is %s, but the simulation records %s (shots, receivers and samples), which is %zu "
            "traces; give both the same shots and receivers",
            ws_shape_name(found.rank, found.shape).text, ws_shape_name(3, wanted).text, traces);
    size_t samples = found.shape[found.rank - 1];
    return samples == wanted[2] ||
           ws_input_error(
               error, place,
               "its traces have %zu samples, but the simulation records %zu; at %.9g s a sample, they "
               "need duration = %.9g",
               samples, wanted[2], report->sample, ((double)samples - 1) * report->sample);
}

static bool check_values(const ws_observed *observed, const record *r, int shot, ws_error *error) {
    ws_array gather = {0};
    if (observed->problem->shots[shot].receiver_count == 0) return true;
    bool ok = gather_of(observed, r, shot, &gather, error);
    for (size_t k = 0, count = ok ? ws_array_count(&gather) : 0; ok && k < count; k++)
        ok = isfinite(ws_array_get(&gather, k)) ||
             ws_input_error(
                 error, WS_IN_FILE(r->path.text),
                 "sample %zu of receiver %zu in shot %d is not a finite number; mend or zero that trace",
                 k % gather.shape[1], k / gather.shape[1], shot);
    ws_array_free(&gather);
    return ok;
}

/* Equal shapes would hide a survey that has moved. */
static void compare_receivers(const ws_observed *observed, const ws_observer *observer) {
    const ws_problem *problem = observed->problem;
    int dimensions = problem->equations->dimensions;
    ws_path path = ws_path_format("%s/receivers.npy", observed->folder.text);
    ws_array points = {0};
    ws_error ignored;
    bool agree = observed->folder.text[0] && observer->warning &&
                 ws_read_array(path.text, NULL, &points, NULL, &ignored) &&
                 ws_array_count(&points) ==
                     (size_t)problem->shot_count * observed->most_receivers * (size_t)dimensions;
    for (int shot = 0; agree && shot < problem->shot_count; shot++)
        for (int k = 0; agree && k < problem->shots[shot].receiver_count; k++) {
            size_t next = ((size_t)shot * observed->most_receivers + (size_t)k) * (size_t)dimensions;
            for (int axis = 0; agree && axis < WS_AXES; axis++)
                agree = !ws_axis_used(dimensions, axis) ||
                        fabs(ws_array_get(&points, next++) - problem->shots[shot].receivers[k].at[axis]) <
                            0.01 * problem->scheme.grid.spacing[axis];
            if (!agree)
                observer->warning(
                    observer->context,
                    ws_path_format("%s: receiver %d of shot %d is not where the script puts it; are "
                                   "these the data of this survey?",
                                   path.text, k, shot)
                        .text);
        }
    ws_array_free(&points);
}

bool ws_check_observed(const ws_observed *observed, const ws_report *report, const ws_observer *observer,
                       ws_error *error) {
    for (const record *r = observed->records; r < observed->records + observed->problem->record_count; r++) {
        if (!check_shape(observed, r, report, error)) return false;
        for (int shot = 0; shot < observed->problem->shot_count; shot++)
            if (!check_values(observed, r, shot, error)) return false;
    }
    compare_receivers(observed, observer);
    return true;
}
