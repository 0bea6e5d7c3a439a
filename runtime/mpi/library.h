/* The few calls of MPI that a communicator needs. The library is loaded at run time, so that one program
 * starts without it, and runs under either of its two binary interfaces: Open MPI's and MPICH's. */
#ifndef WS_MPI_LIBRARY_H
#define WS_MPI_LIBRARY_H

#include "codegen/support/error.h"

#include <stddef.h>
#include <stdint.h>

typedef struct ws_mpi ws_mpi;
/* A pointer in Open MPI, and an int in MPICH. */
typedef intptr_t ws_mpi_handle;

enum { WS_ANY_RANK = -1 };

typedef struct {
    int rank, count;
    int local_rank, local_count; /* among the ranks on this machine */
    int sharing_cores;           /* the ranks that may run on this one's cores, itself included */
} ws_ranks;

#define WS_SINGLE_RANK ((ws_ranks){.count = 1, .local_count = 1, .sharing_cores = 1})

/* Joins the job that launched this process. Outside one, `mpi` is NULL and there is one rank. */
bool ws_open_mpi(ws_mpi **mpi, ws_ranks *ranks, ws_error *error);
void ws_close_mpi(ws_mpi *mpi);
/* Whether a second thread may make these calls, while the first makes none. */
bool ws_mpi_allows_threads(const ws_mpi *mpi);
/* Whether messages may lie on a GPU whose context is current. */
bool ws_mpi_takes_gpu_memory(const ws_mpi *mpi);
/* By the caller's own MPI_Finalize. No other call is allowed then. */
bool ws_mpi_has_ended(const ws_mpi *mpi);
bool ws_mpi_ok(const ws_mpi *mpi, ws_error *error);

/* A send completes only once it is being received. After a fault these do nothing, and every request is done.
 */
void ws_mpi_send(ws_mpi *mpi, int to, int tag, const void *data, int bytes, ws_mpi_handle *request);
void ws_mpi_receive(ws_mpi *mpi, int from, int tag, void *data, int bytes, ws_mpi_handle *request);
bool ws_mpi_is_done(ws_mpi *mpi, ws_mpi_handle *request);
void ws_mpi_cancel(ws_mpi *mpi, ws_mpi_handle *request);

#endif
