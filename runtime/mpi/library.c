#include "runtime/mpi/library.h"

#include <dlfcn.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Either kind of handle is passed in one register, and MPICH stores its int in the low half of ours. */
_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ && sizeof(ws_mpi_handle) == 8, "MPI handles");

#define CALLS(X)                                                                                             \
    X(start, MPI_Init_thread, (int *, char ***, int, int *))                                                 \
    X(has_started, MPI_Initialized, (int *))                                                                 \
    X(has_ended, MPI_Finalized, (int *))                                                                     \
    X(thread_level, MPI_Query_thread, (int *))                                                               \
    X(is_main_thread, MPI_Is_thread_main, (int *))                                                           \
    X(on_error, MPI_Comm_set_errhandler, (ws_mpi_handle, ws_mpi_handle))                                     \
    X(error_text, MPI_Error_string, (int, char *, int *))                                                    \
    X(end, MPI_Finalize, (void))                                                                             \
    X(duplicate, MPI_Comm_dup, (ws_mpi_handle, ws_mpi_handle *))                                             \
    X(forget, MPI_Comm_free, (ws_mpi_handle *))                                                              \
    X(rank, MPI_Comm_rank, (ws_mpi_handle, int *))                                                           \
    X(count, MPI_Comm_size, (ws_mpi_handle, int *))                                                          \
    X(send, MPI_Issend, (const void *, int, ws_mpi_handle, int, int, ws_mpi_handle, ws_mpi_handle *))        \
    X(receive, MPI_Irecv, (void *, int, ws_mpi_handle, int, int, ws_mpi_handle, ws_mpi_handle *))            \
    X(allgather, MPI_Allgather,                                                                              \
      (const void *, int, ws_mpi_handle, void *, int, ws_mpi_handle, ws_mpi_handle))                         \
    X(test, MPI_Test, (ws_mpi_handle *, int *, void *))                                                      \
    X(cancel, MPI_Cancel, (ws_mpi_handle *))

struct ws_mpi {
#define MEMBER(member, symbol, parameters) int(*member) parameters;
    CALLS(MEMBER)
    int (*takes_gpu_memory)(void); /* an extension of both libraries; may be NULL */
    const bool *is_cuda_enabled;   /* Open MPI's parameter opal_cuda_support; may be NULL */
    /* Open MPI's parameters, from whichever source they were set; may be NULL. */
    int (*find_parameter)(const char *name, int *index);
    int (*read_parameter)(int index, void *address_of_value, void *source, void *file);
    ws_mpi_handle world, own, byte, errors_return;
    int any_source, level;
    int fault; /* the first status that was not 0 */
    bool started_here;
};

/* The same in both interfaces, and then MPICH's. */
enum {
    THREAD_SERIALIZED = 2,
    MPICH_WORLD = 0x44000000,
    MPICH_BYTE = 0x4c00010d,
    MPICH_ERRORS_RETURN = 0x54000001
};

/* The first of these that is set, or -1. */
static int from_launcher(const char *const *names) {
    for (; *names; names++) {
        const char *value = getenv(*names);
        if (value && *value) return (int)strtol(value, NULL, 10);
    }
    return -1;
}

/* Never unloaded: MPI starts threads, and its own plug-ins need its symbols. */
static void *find_library(ws_error *error) {
    static const char *const open_mpi[] = {"libmpi.so.40", "libmpich.so.12", "libmpi.so.12", "libmpi.so",
                                           NULL};
    static const char *const mpich[] = {"libmpich.so.12", "libmpi.so.12", "libmpi.so.40", "libmpi.so", NULL};
    const char *chosen[] = {getenv("WAVESMITH_MPI"), NULL};
    void *library = dlopen(NULL, RTLD_NOW);
    if (library && dlsym(library, "MPI_Init_thread")) return library; /* the caller's own */
    const char *const *names = chosen[0] && *chosen[0]                                 ? chosen
                               : getenv("OMPI_COMM_WORLD_SIZE") || getenv("PMIX_RANK") ? open_mpi
                                                                                       : mpich;
    for (const char *const *name = names; *name; name++)
        if ((library = dlopen(*name, RTLD_NOW | RTLD_GLOBAL))) return library;
    (void)ws_input_error(
        error, WS_NOWHERE,
        "%s cannot be loaded; install Open MPI or MPICH, or name the launcher's library in WAVESMITH_MPI",
        names[0]);
    return NULL;
}

static bool load(ws_mpi *mpi, ws_error *error) {
    void *library = find_library(error);
    if (!library) return false;
#define LOAD(member, symbol, parameters)                                                                     \
    if (!(*(void **)&mpi->member = dlsym(library, #symbol)))                                                 \
        return ws_input_error(error, WS_NOWHERE, "the MPI library lacks %s", #symbol);
    CALLS(LOAD)
    *(void **)&mpi->takes_gpu_memory = dlsym(library, "MPIX_Query_cuda_support");
    mpi->is_cuda_enabled = dlsym(library, "opal_cuda_support");
    *(void **)&mpi->find_parameter = dlsym(library, "mca_base_var_find_by_name");
    *(void **)&mpi->read_parameter = dlsym(library, "mca_base_var_get_value");
    void *world = dlsym(library, "ompi_mpi_comm_world");
    mpi->world = world ? (ws_mpi_handle)world : MPICH_WORLD;
    mpi->byte = world ? (ws_mpi_handle)dlsym(library, "ompi_mpi_byte") : MPICH_BYTE;
    mpi->errors_return =
        world ? (ws_mpi_handle)dlsym(library, "ompi_mpi_errors_return") : MPICH_ERRORS_RETURN;
    mpi->any_source = world ? -1 : -2;
    return true;
}

static bool succeeded(ws_mpi *mpi, int status) {
    if (!mpi->fault) mpi->fault = status;
    return !mpi->fault;
}

bool ws_mpi_ok(const ws_mpi *mpi, ws_error *error) {
    char text[4096] = ""; /* well above either MPI_MAX_ERROR_STRING */
    if (!mpi->fault) return true;
    mpi->error_text(mpi->fault, text, &(int){0});
    return ws_runtime_error(error, "MPI failed: %.*s", (int)strcspn(text, "\n"), text);
}

bool ws_mpi_allows_threads(const ws_mpi *mpi) { return mpi->level >= THREAD_SERIALIZED; }

/* By Open MPI's list of transports, which names those to leave out if it starts with ^. */
static bool may_use_transport(const ws_mpi *mpi, const char *name) {
    int index;
    const char *const *value = NULL;
    if (mpi->find_parameter && mpi->read_parameter && mpi->find_parameter("btl", &index) == 0)
        mpi->read_parameter(index, (void *)&value, NULL, NULL);
    const char *list = value ? *value : NULL;
    return !list || !*list || (*list == '^') == !strstr(list, name);
}

/* Open MPI 4 answers only how it was built. It crashes if that support is off, as in conda-forge's, or if it
 * has only the shared memory transport that is for the host. */
bool ws_mpi_takes_gpu_memory(const ws_mpi *mpi) {
    return mpi->takes_gpu_memory && mpi->takes_gpu_memory() == 1 &&
           (!mpi->is_cuda_enabled || (*mpi->is_cuda_enabled && (may_use_transport(mpi, "smcuda") ||
                                                                !may_use_transport(mpi, "vader"))));
}

static bool start(ws_mpi *mpi, ws_ranks *ranks, ws_error *error) {
    int started = 0, ended = 0, on_main_thread = 0;
    mpi->has_started(&started);
    mpi->has_ended(&ended);
    if (ended)
        return ws_input_error(
            error, WS_NOWHERE,
            "MPI has ended in this process; to split several handles in turn, call MPI_Init yourself");
    mpi->started_here = !started;
    if (!started && mpi->start(NULL, NULL, THREAD_SERIALIZED, &mpi->level))
        return ws_runtime_error(error, "MPI did not start");
    mpi->thread_level(&mpi->level);
    mpi->is_main_thread(&on_main_thread);
    if (!on_main_thread && !ws_mpi_allows_threads(mpi))
        return ws_input_error(
            error, WS_NOWHERE,
            "MPI was started for another thread alone; split on that thread, or start MPI with "
            "MPI_THREAD_SERIALIZED");
    /* The copy would inherit the caller's error handler, which may end the process. */
    if (succeeded(mpi, mpi->duplicate(mpi->world, &mpi->own)) &&
        succeeded(mpi, mpi->on_error(mpi->own, mpi->errors_return)) &&
        succeeded(mpi, mpi->rank(mpi->own, &ranks->rank)))
        succeeded(mpi, mpi->count(mpi->own, &ranks->count));
    return ws_mpi_ok(mpi, error);
}

/* Launchers differ in what they tell a rank about its neighbours, so the ranks ask each other. */
static bool find_local_ranks(ws_mpi *mpi, ws_ranks *ranks, ws_error *error) {
    struct placement {
        char host[72];
        cpu_set_t cores;
    } own = {.host = ""}, *all = calloc((size_t)ranks->count, sizeof own);
    if (!all) return ws_out_of_memory(error);
    gethostname(own.host, sizeof own.host - 1);
    if (sched_getaffinity(0, sizeof own.cores, &own.cores) != 0) memset(&own.cores, 0xff, sizeof own.cores);
    succeeded(mpi, mpi->allgather(&own, sizeof own, mpi->byte, all, sizeof own, mpi->byte, mpi->own));
    for (int rank = 0; rank < ranks->count; rank++) {
        if (rank == ranks->rank || strcmp(all[rank].host, own.host) != 0) continue;
        ranks->local_rank += rank < ranks->rank;
        ranks->local_count++;
        CPU_AND(&all[rank].cores, &all[rank].cores, &own.cores);
        ranks->sharing_cores += CPU_COUNT(&all[rank].cores) > 0;
    }
    free(all);
    return ws_mpi_ok(mpi, error);
}

bool ws_open_mpi(ws_mpi **mpi, ws_ranks *ranks, ws_error *error) {
    int launched =
        from_launcher((const char *[]){"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS", NULL});
    *ranks = WS_SINGLE_RANK;
    *mpi = NULL;
    if (launched == 1 || (launched < 0 && !getenv("PMIX_RANK") && !getenv("PMI_RANK"))) return true;
#ifdef WAVESMITH_WITHOUT_MPI
    return ws_input_error(error, WS_NOWHERE,
                          "this Wavesmith was built without MPI; build it with -DWAVESMITH_MPI=ON");
#endif
    ws_mpi *opened = calloc(1, sizeof *opened);
    if (!opened) return ws_out_of_memory(error);
    if (!load(opened, error) || !start(opened, ranks, error) || !find_local_ranks(opened, ranks, error)) {
        free(opened);
        return false;
    }
    if (launched > 1 && ranks->count == 1) {
        ws_close_mpi(opened);
        return ws_input_error(
            error, WS_NOWHERE,
            "%d ranks were launched, but MPI sees one; name the launcher's own library in WAVESMITH_MPI",
            launched);
    }
    *mpi = opened;
    return true;
}

void ws_close_mpi(ws_mpi *mpi) {
    if (!mpi) return;
    mpi->forget(&mpi->own);
    if (mpi->started_here) mpi->end();
    free(mpi);
}

bool ws_mpi_has_ended(const ws_mpi *mpi) {
    int ended = 0;
    mpi->has_ended(&ended);
    return ended;
}

void ws_mpi_send(ws_mpi *mpi, int to, int tag, const void *data, int bytes, ws_mpi_handle *request) {
    *request = 0;
    if (!mpi->fault) mpi->fault = mpi->send(data, bytes, mpi->byte, to, tag, mpi->own, request);
}

void ws_mpi_receive(ws_mpi *mpi, int from, int tag, void *data, int bytes, ws_mpi_handle *request) {
    *request = 0;
    if (!mpi->fault)
        mpi->fault = mpi->receive(data, bytes, mpi->byte, from == WS_ANY_RANK ? mpi->any_source : from, tag,
                                  mpi->own, request);
}

bool ws_mpi_is_done(ws_mpi *mpi, ws_mpi_handle *request) {
    int64_t status[8]; /* room for either tag */
    int done = 0;
    return mpi->fault || !succeeded(mpi, mpi->test(request, &done, status)) || done;
}

void ws_mpi_cancel(ws_mpi *mpi, ws_mpi_handle *request) {
    if (!mpi->fault) mpi->fault = mpi->cancel(request);
    while (!ws_mpi_is_done(mpi, request)) {
    }
}
