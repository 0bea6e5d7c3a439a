/* The device, its context and its modules. */
#include "tests/shim/shim.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
static int context_users;
static _Thread_local int context_depth;

void shim_fault(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fputs("GPU fault: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    abort();
}

void *shim_new(size_t bytes) {
    void *memory = calloc(bytes + 1, 1);
    if (!memory) shim_fault("the host is out of memory");
    return memory;
}

void shim_enter(void) {
    if (context_depth <= 0) shim_fault("a call was made with no current context");
    pthread_mutex_lock(&turn);
}

int shim_leave(int status) {
    pthread_mutex_unlock(&turn);
    return status;
}

static int give(int *place, int value) {
    *place = value;
    return 0;
}

/* SHIM_GPUS has a letter for each GPU: w if it works, and b if it is busy. "!" is a driver that fails. */
static const char *gpus(void) { return getenv("SHIM_GPUS") ? getenv("SHIM_GPUS") : "w"; }
static bool exists(int device) { return device >= 0 && device < (int)strlen(gpus()); }

int cuInit(unsigned flags) {
    return flags || *gpus() == '!' ? SHIM_INVALID_VALUE : *gpus() ? 0 : SHIM_NO_DEVICE;
}
int cuDriverGetVersion(int *version) { return give(version, 13000); }
int cuDeviceGetCount(int *count) { return give(count, (int)strlen(gpus())); }
int cuDeviceGet(int *device, int number) {
    return exists(number) ? give(device, number) : SHIM_INVALID_VALUE;
}

int cuGetErrorString(int status, const char **text) {
    *text = status == SHIM_OUT_OF_MEMORY   ? "out of memory"
            : status == SHIM_INVALID_IMAGE ? "device kernel image is invalid"
            : status == SHIM_BUSY          ? "device is busy"
            : status == SHIM_NOT_FOUND     ? "named symbol not found"
                                           : "invalid argument";
    return 0;
}

int cuDeviceGetName(char *name, int size, int device) {
    snprintf(name, (size_t)size, "SIMT shim %d", device);
    return 0;
}

/* The limits of compute capability 9.0, with few multiprocessors. */
int cuDeviceGetAttribute(int *value, int attribute, int device) {
    static const int known[][2] = {{1, 1024},     {2, 1024},  {3, 1024},  {4, 64},     {5, 0x7fffffff},
                                   {6, 65535},    {7, 65535}, {8, 49152}, {12, 65536}, {16, 2},
                                   {38, 1 << 22}, {75, 9},    {76, 0}};
    for (size_t k = 0; exists(device) && k < sizeof known / sizeof *known; k++)
        if (known[k][0] == attribute) return give(value, known[k][1]);
    return SHIM_INVALID_VALUE;
}

int cuDevicePrimaryCtxRetain(void **context, int device) {
    if (!exists(device) || gpus()[device] == 'b') return SHIM_BUSY;
    pthread_mutex_lock(&turn);
    context_users++;
    *context = &context_users;
    return shim_leave(0);
}

int cuDevicePrimaryCtxRelease_v2(int device) {
    pthread_mutex_lock(&turn);
    if (--context_users < 0) shim_fault("the context was released too often");
    if (!context_users && shim_allocation_count())
        shim_fault("%d allocations were never freed", shim_allocation_count());
    return shim_leave(exists(device) ? 0 : SHIM_INVALID_VALUE);
}

int cuCtxPushCurrent_v2(void *context) {
    if (context != &context_users) return SHIM_INVALID_VALUE;
    context_depth++;
    return 0;
}

int cuCtxPopCurrent_v2(void **context) {
    if (--context_depth < 0) shim_fault("a context was popped that was never pushed");
    *context = &context_users;
    return 0;
}

int cuModuleLoadData(void **module, const void *image) {
    shim_image header;
    memcpy(&header, image, sizeof header);
    if (memcmp(header.magic, SHIM_MAGIC, sizeof header.magic) != 0) return SHIM_INVALID_IMAGE;
    char path[4096];
    const char *temporary = getenv("TMPDIR");
    snprintf(path, sizeof path, "%s/shim-XXXXXX", temporary ? temporary : "/tmp");
    int file = mkstemp(path);
    if (file < 0 || write(file, (const char *)image + sizeof header, header.bytes) != (ssize_t)header.bytes)
        shim_fault("cannot write %s", path);
    close(file);
    shim_enter();
    *module = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    unlink(path);
    if (!*module) shim_fault("%s", dlerror());
    return shim_leave(0);
}

int cuModuleUnload(void *module) {
    shim_enter();
    shim_finish_streams();
    return shim_leave(dlclose(module) ? SHIM_INVALID_VALUE : 0);
}

int cuModuleGetFunction(void **kernel, void *module, const char *name) {
    char symbol[256];
    snprintf(symbol, sizeof symbol, "shim_kernel_%s", name);
    shim_enter();
    *kernel = dlsym(module, symbol);
    return shim_leave(*kernel ? 0 : SHIM_NOT_FOUND);
}
