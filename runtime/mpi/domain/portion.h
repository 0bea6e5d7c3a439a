/* Arrays on the grid of which each rank holds a run of planes along x: its own, and a margin of copies of its
 * neighbours'. Whatever is computed from them has the same bits for any number of ranks. */
#ifndef WS_PORTION_H
#define WS_PORTION_H

#include "runtime/mpi/communicator.h"
#include "runtime/mpi/domain/cuts.h"
#include "runtime/system/disk.h"

typedef struct ws_portion {
    ws_communicator *communicator; /* NULL if this rank holds all planes */
    ws_cuts cuts;
    int margin;
    ws_span own, held;
    ws_array grid; /* the whole's shape */
    size_t plane;  /* values */
} ws_portion;

ws_portion ws_whole_portion(const ws_problem *problem);
/* Where the settings split the domain, cuts it for a plan with those settings, or else warns and has them
 * split the shots. */
bool ws_apportion(const ws_problem *problem, ws_settings *settings, ws_portion *portion, ws_error *error);

/* A float64 array with no data. */
ws_array ws_held_shape(const ws_portion *portion);
/* Borrows some planes from an array that starts at plane `first`. */
ws_array ws_planes_of(const ws_portion *portion, const ws_array *values, int first, ws_span planes);

/* Every rank calls the rest together, on arrays of the planes that it holds. Those that give a number give
 * NaN after a fault, which the communicator's next call reports. */

/* Adds up, in the order of the planes, what `of_plane` gives for the values from `start` on. */
double ws_sum_planes(const ws_portion *portion,
                     double (*of_plane)(const void *context, size_t start, size_t count),
                     const void *context);
/* NaN if any rank's is. */
double ws_largest_of_ranks(const ws_portion *portion, double value);
uint64_t ws_hash_planes(const ws_portion *portion, uint64_t hash, const ws_array *values);
/* Calls `change` on each whole line along x of a float64 array, from so many threads. */
void ws_change_lines(const ws_portion *portion, double *values, int threads,
                     void (*change)(const void *context, double *line, size_t stride), const void *context);
/* False on all ranks if it is on any. */
bool ws_all_ok(const ws_portion *portion, bool ok, ws_error *error);

/* Each creates `to` from every rank's own planes, in an array that starts at plane `first`. */
bool ws_spread_planes(const ws_portion *portion, const ws_array *values, int first, ws_array *to,
                      ws_error *error);
bool ws_join_planes(const ws_portion *portion, const ws_array *values, int first, ws_array *to,
                    ws_error *error);

/* Rank 0 writes the whole, one rank's planes at a time. The others' writer and path are not used. */
bool ws_write_planes(const ws_portion *portion, const ws_array *values, ws_writer *writer, ws_error *error);
bool ws_write_planes_as_npy(const ws_portion *portion, const ws_array *values, const char *path,
                            ws_error *error);

#endif
