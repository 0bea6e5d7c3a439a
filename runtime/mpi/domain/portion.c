#include "codegen/support/hash.h"
#include "runtime/io/npy_header.h"
#include "runtime/mpi/domain/domain.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static ws_span own_of(const ws_portion *portion, int rank) {
    int first = ws_cut_at(&portion->cuts, rank);
    return (ws_span){first, ws_cut_at(&portion->cuts, rank + 1) - first};
}

static ws_span overlap(ws_span a, ws_span b) {
    int first = ws_max(a.first, b.first);
    return (ws_span){first, ws_max(ws_min(a.first + a.count, b.first + b.count) - first, 0)};
}

static ws_span all_of(const ws_portion *portion, int rank) {
    (void)rank;
    return (ws_span){0, portion->cuts.nodes};
}

static ws_span held_of(const ws_portion *portion, int rank) {
    ws_span own = own_of(portion, rank);
    return overlap((ws_span){own.first - portion->margin, own.count + 2 * portion->margin},
                   all_of(portion, rank));
}

ws_portion ws_whole_portion(const ws_problem *problem) {
    const int *size = problem->scheme.grid.size;
    int dimensions = problem->equations->dimensions, axis = ws_axis_named(dimensions, 'x');
    ws_portion portion = {.cuts = {.axis = axis, .nodes = size[axis], .count = 1},
                          .own = {0, size[axis]},
                          .held = {0, size[axis]},
                          .grid = ws_grid_shape(dimensions, size, WS_FLOAT64)};
    portion.plane = ws_plane_values(&portion.cuts, size);
    return portion;
}

/* Why slabs would not give one process's bits, or NULL. */
static const char *obstacle(const ws_cuts *cuts, int ranks, bool compressed) {
    if (cuts->count < ranks) return "the grid is too narrow for a slab a rank";
    if (cuts->periodic) return "x is periodic";
    return compressed ? "checkpoints are compressed" : NULL;
}

bool ws_apportion(const ws_problem *problem, ws_settings *settings, ws_portion *portion, ws_error *error) {
    *portion = ws_whole_portion(problem);
    if (!ws_is_split(settings) || settings->split != WS_SPLIT_DOMAIN) return true;
    ws_compilation *whole = ws_compile_problem(problem, settings, error);
    if (!whole) return false;
    ws_ranks ranks = ws_ranks_of(settings->communicator);
    ws_cuts cuts = ws_choose_cuts(whole, ranks.count);
    const char *reason =
        ws_has_terrain(problem) ? "the grid follows topography or a sea floor"
        : ws_has_fibre(problem)
            ? "a fibre's gauges may cross the cuts"
            : obstacle(&cuts, ranks.count, settings->gradient && settings->gradient->compressed);
    if (reason) {
        ws_warn(&settings->observer, WS_NOWHERE, "this is split by shots, because %s", reason);
        settings->split = WS_SPLIT_SHOTS;
    } else {
        portion->communicator = settings->communicator;
        portion->cuts = cuts;
        portion->margin = ws_max(cuts.halo, ws_scan_reach(whole));
        portion->own = own_of(portion, ranks.rank);
        portion->held = held_of(portion, ranks.rank);
    }
    ws_free_compilation(whole);
    return true;
}

static ws_array shape_of(const ws_portion *portion, int planes, ws_type type) {
    ws_array shape = portion->grid;
    shape.shape[0] = (size_t)planes;
    shape.type = type;
    return shape;
}

ws_array ws_held_shape(const ws_portion *portion) {
    return shape_of(portion, portion->held.count, WS_FLOAT64);
}

ws_array ws_planes_of(const ws_portion *portion, const ws_array *values, int first, ws_span planes) {
    ws_array part = shape_of(portion, planes.count, values->type);
    part.data =
        (char *)values->data + (size_t)(planes.first - first) * portion->plane * ws_type_size(values->type);
    return part;
}

/* NULL after a fault. */
static double *new_numbers(const ws_portion *portion, size_t count) {
    double *numbers = calloc(count + 1, sizeof *numbers);
    ws_error error;
    if (!numbers && !ws_out_of_memory(&error)) ws_abort_ranks(portion->communicator, &error);
    return numbers;
}

static bool share_numbers(const ws_portion *portion, double *numbers, int count) {
    ws_error error;
    if (ws_allreduce_or(portion->communicator, numbers, (size_t)count * sizeof *numbers, &error)) return true;
    ws_abort_ranks(portion->communicator, &error);
    return false;
}

double ws_sum_planes(const ws_portion *portion,
                     double (*of_plane)(const void *context, size_t start, size_t count),
                     const void *context) {
    int planes = portion->cuts.nodes;
    double sum = 0, *shares = portion->communicator ? new_numbers(portion, (size_t)planes) : NULL;
    if (portion->communicator && !shares) return NAN;
    for (int x = portion->own.first; x < portion->own.first + portion->own.count; x++)
        *(shares ? &shares[x] : &sum) +=
            of_plane(context, (size_t)(x - portion->held.first) * portion->plane, portion->plane);
    if (shares && !share_numbers(portion, shares, planes)) sum = NAN;
    for (int x = 0; shares && x < planes; x++) sum += shares[x];
    free(shares);
    return sum;
}

double ws_largest_of_ranks(const ws_portion *portion, double value) {
    ws_error error;
    if (!portion->communicator ||
        ws_allreduce_max(portion->communicator, portion->cuts.count, &value, 1, &error))
        return value;
    ws_abort_ranks(portion->communicator, &error);
    return NAN;
}

typedef struct {
    const ws_portion *portion;
    const ws_array *values;
} hashing;

static double hash_plane(const void *context, size_t start, size_t count) {
    const hashing *h = context;
    size_t size = ws_type_size(h->values->type), plane = (size_t)h->portion->held.first + start / count;
    uint64_t checksum = ws_checksum((const char *)h->values->data + start * size, count * size);
    return (double)(WS_CHECKSUM(checksum + 1, plane) >> 16 & UINT32_MAX);
}

uint64_t ws_hash_planes(const ws_portion *portion, uint64_t hash, const ws_array *values) {
    double sum = ws_sum_planes(portion, hash_plane, &(hashing){portion, values});
    return ws_hash(hash, &sum, sizeof sum);
}

bool ws_all_ok(const ws_portion *portion, bool ok, ws_error *error) {
    return portion->communicator ? ws_allreduce_ok(portion->communicator, ok, error) : ok;
}

/* Planes from `first` on, of the values from `column` on in each. */
typedef struct {
    double *values;
    ws_span planes;
    size_t column, width;
} block;

/* The share of every plane that a rank takes, to have whole lines along x. */
static block lines_of(const ws_portion *portion, int rank, ws_span planes) {
    size_t ranks = (size_t)portion->cuts.count, column = portion->plane * (size_t)rank / ranks;
    return (block){NULL, planes, column, portion->plane * (size_t)(rank + 1) / ranks - column};
}

static size_t bytes_of(block s) { return (size_t)s.planes.count * s.width * sizeof(double); }

/* Copies `part`, which lies in both. */
static void copy_part(block to, block from, block part) {
    for (int x = part.planes.first; x < part.planes.first + part.planes.count; x++)
        memcpy(to.values + (size_t)(x - to.planes.first) * to.width + (part.column - to.column),
               from.values + (size_t)(x - from.planes.first) * from.width + (part.column - from.column),
               part.width * sizeof(double));
}

/* From planes to lines, or back. Each rank sends to another in each round, so that none is flooded. */
static bool transpose(const ws_portion *portion, block from, block to, bool back, ws_error *error) {
    ws_ranks ranks = ws_ranks_of(portion->communicator);
    for (int round = 0; round < ranks.count; round++) {
        int next = (ranks.rank + round) % ranks.count,
            last = (ranks.rank + ranks.count - round) % ranks.count;
        block out = back ? lines_of(portion, ranks.rank, held_of(portion, next))
                         : lines_of(portion, next, portion->own),
              in = back ? lines_of(portion, last, portion->held)
                        : lines_of(portion, ranks.rank, own_of(portion, last));
        if (round == 0) {
            copy_part(to, from, in);
            continue;
        }
        if (!(out.values = malloc(bytes_of(out) + 1))) return ws_out_of_memory(error);
        copy_part(out, from, out);
        ws_message message = {.tag = WS_TAG_PLANES, .bytes = bytes_of(out), .data = out.values};
        ws_send(portion->communicator, next, message);
        free(out.values);
        if (!ws_receive_sized(portion->communicator, last, WS_TAG_PLANES, bytes_of(in), &message, error))
            return false;
        in.values = message.data;
        copy_part(to, in, in);
        free(message.data);
    }
    return true;
}

void ws_change_lines(const ws_portion *portion, double *values, int threads,
                     void (*change)(const void *context, double *line, size_t stride), const void *context) {
    if (!portion->communicator) {
#pragma omp parallel for num_threads(threads)
        for (size_t k = 0; k < portion->plane; k++) change(context, values + k, portion->plane);
        return;
    }
    int rank = ws_ranks_of(portion->communicator).rank;
    block planes = {values, portion->held, 0, portion->plane},
          lines = lines_of(portion, rank, all_of(portion, rank));
    if (!(lines.values = new_numbers(portion, bytes_of(lines) / sizeof(double)))) return;
    ws_error error;
    bool ok = transpose(portion, planes, lines, false, &error);
#pragma omp parallel for num_threads(threads)
    for (size_t k = 0; k < (ok ? lines.width : 0); k++) change(context, lines.values + k, lines.width);
    if (!ok || !transpose(portion, lines, planes, true, &error))
        ws_abort_ranks(portion->communicator, &error);
    free(lines.values);
}

static bool redistribute(const ws_portion *portion, const ws_array *values, int first,
                         ws_span (*wanted_by)(const ws_portion *, int), ws_array *to, ws_error *error) {
    ws_ranks ranks = ws_ranks_of(portion->communicator);
    ws_span wanted = wanted_by(portion, ranks.rank);
    ws_array shape = shape_of(portion, wanted.count, values->type);
    if (!ws_array_create(to, shape.rank, shape.shape, shape.type, error)) return false;
    for (int round = 0; round < ranks.count; round++) {
        int next = (ranks.rank + round) % ranks.count,
            last = (ranks.rank + ranks.count - round) % ranks.count;
        ws_span sent = overlap(portion->own, wanted_by(portion, next)),
                taken = overlap(own_of(portion, last), wanted);
        ws_array out = sent.count ? ws_planes_of(portion, values, first, sent) : (ws_array){0};
        if (round && sent.count)
            ws_send(portion->communicator, next,
                    (ws_message){.tag = WS_TAG_PLANES, .bytes = ws_array_bytes(&out), .data = out.data});
        if (!taken.count) continue;
        ws_array in = ws_planes_of(portion, to, wanted.first, taken);
        if (!round && out.data) memcpy(in.data, out.data, ws_array_bytes(&in));
        if (round &&
            !ws_receive_into(portion->communicator, last, WS_TAG_PLANES, in.data, ws_array_bytes(&in), error))
            return false;
    }
    return true;
}

bool ws_spread_planes(const ws_portion *portion, const ws_array *values, int first, ws_array *to,
                      ws_error *error) {
    return redistribute(portion, values, first, held_of, to, error);
}

bool ws_join_planes(const ws_portion *portion, const ws_array *values, int first, ws_array *to,
                    ws_error *error) {
    return redistribute(portion, values, first, all_of, to, error);
}

static bool add_to_file(void *writer, int rank, const void *data, size_t bytes, ws_error *error) {
    (void)rank, (void)error;
    ws_writer_add(writer, data, bytes);
    return true;
}

bool ws_write_planes(const ws_portion *portion, const ws_array *values, ws_writer *writer, ws_error *error) {
    ws_array own = ws_planes_of(portion, values, portion->held.first, portion->own);
    return ws_gather(portion->communicator, portion->cuts.count, own.data, ws_array_bytes(&own), add_to_file,
                     writer, error);
}

bool ws_write_planes_as_npy(const ws_portion *portion, const ws_array *values, const char *path,
                            ws_error *error) {
    if (ws_ranks_of(portion->communicator).rank) return ws_write_planes(portion, values, NULL, error);
    char header[WS_NPY_HEADER_ROOM];
    ws_writer writer;
    if (!ws_writer_open(&writer, path, error)) return false;
    ws_writer_add(&writer, header,
                  ws_npy_header(header, portion->grid.rank, portion->grid.shape, values->type));
    if (ws_write_planes(portion, values, &writer, error)) return ws_writer_commit(&writer, error);
    ws_writer_discard(&writer);
    return false;
}
