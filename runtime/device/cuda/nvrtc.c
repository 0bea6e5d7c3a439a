/* NVRTC, loaded at run time. */
#include "codegen/support/axes.h"
#include "runtime/device/cuda/driver.h"
#include "runtime/device/jit/cache.h"
#include "runtime/system/python_packages.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CALLS(X)                                                                                             \
    X(version, nvrtcVersion, (int *, int *))                                                                 \
    X(target_count, nvrtcGetNumSupportedArchs, (int *))                                                      \
    X(targets, nvrtcGetSupportedArchs, (int *))                                                              \
    X(create, nvrtcCreateProgram,                                                                            \
      (void **, const char *, const char *, int, const char *const *, const char *const *))                  \
    X(destroy, nvrtcDestroyProgram, (void **))                                                               \
    X(compile, nvrtcCompileProgram, (void *, int, const char *const *))                                      \
    X(log_size, nvrtcGetProgramLogSize, (void *, size_t *))                                                  \
    X(log, nvrtcGetProgramLog, (void *, char *))                                                             \
    X(cubin_size, nvrtcGetCUBINSize, (void *, size_t *))                                                     \
    X(cubin, nvrtcGetCUBIN, (void *, char *))                                                                \
    X(ptx_size, nvrtcGetPTXSize, (void *, size_t *))                                                         \
    X(ptx, nvrtcGetPTX, (void *, char *))

typedef struct {
#define MEMBER(member, symbol, parameters) int(*member) parameters;
    CALLS(MEMBER)
    int major, minor;
    int target; /* the newest architecture that it knows and the GPU runs; 0 if there is none */
} nvrtc;

static int newest_target(const nvrtc *n, int architecture) {
    int count = 0, newest = 0,
        *targets = n->target_count(&count) ? NULL : calloc((size_t)count + 1, sizeof *targets);
    if (targets && n->targets(targets)) count = 0;
    for (int k = 0; targets && k < count; k++)
        if (targets[k] <= architecture) newest = ws_max(newest, targets[k]);
    free(targets);
    return newest;
}

/* NVRTC opens libnvrtc-builtins by name, and so misses the one in its own folder unless that is loaded. */
static void load_builtins(const nvrtc *n) {
    Dl_info found;
    if (dladdr(*(void *const *)&n->version, &found) && found.dli_fname)
        dlopen(ws_path_beside(found.dli_fname,
                              ws_path_format("libnvrtc-builtins.so.%d.%d", n->major, n->minor).text)
                   .text,
               RTLD_NOW | RTLD_LOCAL);
}

static bool load_calls(void *library, int architecture, int driver, nvrtc *n, ws_error *error) {
#define LOAD(member, symbol, parameters)                                                                     \
    if (!(*(void **)&n->member = dlsym(library, #symbol)))                                                   \
        return ws_input_error(error, WS_NOWHERE, "NVRTC lacks %s; CUDA 11.4 or later is needed", #symbol);
    CALLS(LOAD)
    if (n->version(&n->major, &n->minor) != 0)
        return ws_input_error(error, WS_NOWHERE, "NVRTC does not give its version");
    if (driver && n->major > driver / 1000)
        return ws_input_error(error, WS_NOWHERE,
                              "NVRTC %d.%d is too new for the driver; install CUDA %d, or update the driver",
                              n->major, n->minor, driver / 1000);
    if (!(n->target = newest_target(n, architecture)))
        return ws_input_error(
            error, WS_NOWHERE,
            "NVRTC %d.%d no longer compiles for compute capability %d.%d; install an older CUDA", n->major,
            n->minor, architecture / 10, architecture % 10);
    load_builtins(n);
    return true;
}

/* The newest whose code the driver can load, if there is a driver, and the GPU can run. The user's own choice
 * is not held to the driver. It is large and slow to load, so it stays loaded. */
static bool load(int architecture, int driver, nvrtc *n, ws_error *error) {
    const char *chosen = getenv("WAVESMITH_NVRTC"), *home = getenv("CUDA_HOME");
    if (chosen && *chosen) {
        void *library = dlopen(chosen, RTLD_NOW | RTLD_LOCAL);
        return library ? load_calls(library, architecture, 0, n, error)
                       : ws_input_error(
                             error, WS_NOWHERE,
                             "the NVRTC that WAVESMITH_NVRTC names was not found or cannot be loaded: %s",
                             dlerror());
    }
    const char *names[] = {"libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so.11.2", "libnvrtc.so"};
    const char *toolkits[] = {NULL, home && *home == '/' ? home : "/opt/cuda", "/usr/local/cuda"};
    ws_error reason;
    (void)ws_input_error(&reason, WS_NOWHERE,
                         "NVRTC, libnvrtc.so, was not found; install the CUDA toolkit, run pip install "
                         "nvidia-cuda-nvrtc-cu12 beside the Python package, or name the file in "
                         "WAVESMITH_NVRTC");
    for (size_t k = 0; k < 12; k++) {
        ws_path path = k < 4 ? ws_path_format("%s", names[k])
                             : ws_path_format("%s/lib64/%s", toolkits[k / 4], names[k % 4]);
        void *library = dlopen(path.text, RTLD_NOW | RTLD_LOCAL);
        if (library && load_calls(library, architecture, driver, n, &reason)) return true;
    }
    const char *wheels[] = {"nvidia/cu13/lib/libnvrtc.so.13", "nvidia/cuda_nvrtc/lib/libnvrtc.so.12"};
    for (size_t k = 0; k < sizeof wheels / sizeof *wheels; k++) {
        ws_path path;
        void *library =
            ws_find_in_python_packages(wheels[k], &path) ? dlopen(path.text, RTLD_NOW | RTLD_LOCAL) : NULL;
        if (library && load_calls(library, architecture, driver, n, &reason)) return true;
    }
    *error = reason;
    return false;
}

static int version_of(const nvrtc *n) { return 1000 * n->major + 10 * n->minor; }

bool ws_nvrtc_version(int architecture, int driver, int *version, ws_error *error) {
    nvrtc n;
    if (!load(architecture, driver, &n, error)) return false;
    *version = version_of(&n);
    return true;
}

static void take(void *program, int (*size_of)(void *, size_t *), int (*get)(void *, char *), ws_text *text) {
    size_t size = 0;
    char *bytes = size_of(program, &size) == 0 ? calloc(size + 1, 1) : NULL;
    if (bytes && get(program, bytes) == 0)
        ws_text_append(text, bytes, size);
    else
        text->failed = true;
    free(bytes);
}

/* The largest number in the log that `words` follow. */
static int largest_before(const char *log, const char *words) {
    long most = 0;
    for (const char *at = log; (at = strstr(at, words)); at++) {
        const char *digits = at;
        while (digits > log && digits[-1] >= '0' && digits[-1] <= '9') digits--;
        if (strtol(digits, NULL, 10) > most) most = strtol(digits, NULL, 10);
    }
    return (int)most;
}

/* What the assembler says of each kernel, as comments. */
static void quote_resources(const char *log, ws_text *ptx) {
    for (const char *line = log, *end; (end = strchr(line, '\n')); line = end + 1) {
        const char *words = line + strcspn(line, ":.\n") + 1;
        if (words > end) words = line;
        if (memmem(line, (size_t)(end - line), "entry", 5) ||
            memmem(line, (size_t)(end - line), "spill", 5) ||
            memmem(line, (size_t)(end - line), "registers", 9))
            ws_text_format(ptx, "//%.*s\n", (int)(end - words), words);
    }
}

/* An entry is the cost, and then the image. */
static bool compile(const nvrtc *n, const char *source, const char *const *flags, int flag_count, bool ptx,
                    ws_text *entry, ws_error *error) {
    void *program = NULL;
    if (n->create(&program, source, "kernels.cu", 0, NULL, NULL) != 0) return ws_out_of_memory(error);
    int status = n->compile(program, flag_count, flags);
    bool ok = status == 0;
    ws_text log = {0};
    take(program, n->log_size, n->log, &log);
    const char *words = ws_text_string(&log), *first_error = strstr(words, "error");
    if (!ok)
        (void)ws_runtime_error(error, "NVRTC refused the kernels, with status %d: %.1500s", status,
                               first_error && first_error > words + 40 ? first_error - 40 : words);
    ws_kernel_cost cost = {largest_before(words, " registers"), largest_before(words, " bytes spill stores")};
    ws_text_append(entry, (const char *)&cost, sizeof cost);
    if (ok && ptx) quote_resources(words, entry);
    if (ok) take(program, ptx ? n->ptx_size : n->cubin_size, ptx ? n->ptx : n->cubin, entry);
    ws_text_free(&log);
    n->destroy(&program);
    return ok && (!entry->failed || ws_out_of_memory(error));
}

bool ws_compile_cuda(const char *source, int architecture, bool ptx, ws_text *image, ws_kernel_cost *cost,
                     ws_error *error) {
    nvrtc n;
    if (!load(architecture, ptx ? 0 : ws_driver_version(), &n, error)) return false;
    /* A GPU that is newer than NVRTC gets PTX, which its driver compiles with the same rounding. */
    bool for_driver = !ptx && n.target != architecture;
    char target[40], identity[32];
    snprintf(target, sizeof target, "--gpu-architecture=%s_%d", for_driver ? "compute" : "sm",
             for_driver ? n.target : architecture);
    snprintf(identity, sizeof identity, "NVRTC %d", version_of(&n));
    ptx |= for_driver;
    /* From NVRTC 12.4 on, this leaves out headers that no kernel uses. */
    const char *minimal = version_of(&n) >= 12040 ? "--minimal" : NULL;
    const char *parts[] = {
        source,  identity, target, "--std=c++17", "--fmad=false", "--ftz=true", "--ptxas-options=-v",
        minimal, NULL};
    ws_cache_key key = ws_make_cache_key(ptx ? "ptx" : "cubin", parts);
    ws_text entry = {0};
    bool cached = ws_cache_find(&key, NULL, &entry) && entry.length > sizeof *cost;
    if (!cached || !image) ws_text_free(&entry);
    if (!image) return cached;
    bool ok = cached || compile(&n, source, parts + 2, minimal ? 6 : 5, ptx, &entry, error);
    if (ok && !cached) ws_cache_put(&key, entry.data, entry.length);
    if (ok && cost) memcpy(cost, entry.data, sizeof *cost);
    if (ok) ws_text_append(image, entry.data + sizeof *cost, entry.length - sizeof *cost);
    ws_text_free(&entry);
    return ok && (!image->failed || ws_out_of_memory(error));
}
