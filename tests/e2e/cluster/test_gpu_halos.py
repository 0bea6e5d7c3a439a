"""Halos go from GPU to GPU where the MPI library can take a GPU's memory."""

import subprocess

import pytest
from ranks import INSTALLED, ON_SHIM, SHIM, assert_same_files, needs_gpu, split, survey

# MPICH, made to take the shim's device memory. Like a real library, it copies in a stream of its own, and needs the
# caller's context. The host cannot read that memory, which is how it is known.
GPU_AWARE_MPI = r"""
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
int PMPI_Issend(), PMPI_Irecv(), PMPI_Test(), cuStreamCreate(), cuMemcpyDtoHAsync_v2(),
    cuMemcpyHtoDAsync_v2();
static struct message { int *request; void *copy, *target; size_t bytes; } messages[8];
static int sent, received;

static void copy(int (*call)(), void *to, const void *from, size_t bytes) {
    static void *stream;
    if (!stream) cuStreamCreate(&stream, 1);
    call(to, from, bytes, stream);
}
static void *stand_in(void *data, int bytes, int *request, int sends) {
    if (access(data, F_OK) == 0 || errno != EFAULT) return data;
    struct message *m = messages;
    while (m->request) m++;
    *m = (struct message){request, malloc(bytes), sends ? NULL : data, bytes};
    if (sends) copy(cuMemcpyDtoHAsync_v2, m->copy, data, m->bytes);
    ++*(sends ? &sent : &received);
    return m->copy;
}
int MPIX_Query_cuda_support(void) { return 1; }
#ifdef ENABLED
_Bool opal_cuda_support = ENABLED;
int mca_base_var_find_by_name(const char *name, int *index) { return *index = 7, strcmp(name, "btl"); }
int mca_base_var_get_value(int index, const char ***value, void *source, void *file) {
    static const char *list;
    list = getenv("TRANSPORTS");
    if (index == 7) *value = &list;
    return index != 7;
}
#endif
int MPI_Issend(void *data, int bytes, int type, int to, int tag, int world, int *request) {
    return PMPI_Issend(stand_in(data, bytes, request, 1), bytes, type, to, tag, world, request);
}
int MPI_Irecv(void *data, int bytes, int type, int from, int tag, int world, int *request) {
    return PMPI_Irecv(stand_in(data, bytes, request, 0), bytes, type, from, tag, world, request);
}
int MPI_Test(int *request, int *done, void *status) {
    int result = PMPI_Test(request, done, status);
    for (struct message *m = messages; *done && m < messages + 8; m++) {
        if (m->request != request) continue;
        if (m->target) copy(cuMemcpyHtoDAsync_v2, m->target, m->copy, m->bytes);
        free(m->copy);
        m->request = NULL;
    }
    return result;
}
__attribute__((destructor)) static void report(void) { printf("direct %d %d\n", sent, received); }
"""


@needs_gpu
@pytest.mark.skipif("mpich" not in INSTALLED or not ON_SHIM, reason="it needs MPICH and the shim")
@pytest.mark.parametrize(
    ("parameter", "transports", "is_direct"),
    [
        ("-UENABLED", "self,vader", True),
        ("-DENABLED=1", "^tcp", True),
        ("-DENABLED=1", "self,vader", False),
        ("-DENABLED=0", "", False),
    ],
)
def test_halos_stay_on_the_gpus_unless_open_mpi_is_set_against_it(ws, monkeypatch, parameter, transports, is_direct):
    monkeypatch.setenv("TRANSPORTS", transports)
    library = ws.folder / "libaware.so"
    libraries = ["-Wl,--no-as-needed", "-l:libmpich.so.12", SHIM / "libcuda.so.1"]
    command = ["cc", "-std=gnu11", "-shared", "-fPIC", parameter, "-o", library, "-xc", "-", "-xnone", *libraries]
    subprocess.run(command, input=GPU_AWARE_MPI, text=True, check=True)
    script = ws.script(**survey(shots=survey()["shots"][:1], time={"duration": 0.06, "sample": 0.002}))
    flags = ["--backend", "cuda", "--schedule", "sweep"]
    got = split(ws, 3, "domain", script, *flags, launcher="mpich", WAVESMITH_MPI=str(library), **ON_SHIM)
    assert_same_files(got, ws.run(script, "--backend", "tcc", "--no-pictures"))
    counts = [[int(word) for word in line.split()[1:]] for line in got.stdout.splitlines()]
    assert [min(own) > 0 if is_direct else not any(own) for own in counts] == [True] * 3
