/* A folder for a test program's files, and checks that cmocka lacks. */
#ifndef WS_TEST_SCRATCH_H
#define WS_TEST_SCRATCH_H

#include "runtime/system/disk.h"

#include <ftw.h>
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

static ws_path scratch_folder;

static inline int enter_scratch(void **state) {
    (void)state;
    scratch_folder = ws_path_format("%s/wavesmith-XXXXXX", getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");
    return !mkdtemp(scratch_folder.text) || chdir(scratch_folder.text) != 0;
}

static inline int remove_scratch_entry(const char *path, const struct stat *status, int kind,
                                       struct FTW *walk) {
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

static inline int leave_scratch(void **state) {
    (void)state;
    return nftw(scratch_folder.text, remove_scratch_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static inline const char *file_of(const char *name, const void *bytes, size_t count) {
    ws_error error;
    unlink(name); /* replacing a file makes some file systems flush it */
    assert_true(ws_write_file(name, NULL, 0, bytes, count, &error));
    return name;
}

static inline const char *text_file(const char *name, const char *text) {
    return file_of(name, text, strlen(text));
}

#define assert_near(got, expected, tolerance)                                                                \
    do {                                                                                                     \
        if (!(fabs((got) - (expected)) <= (tolerance)))                                                      \
            fail_msg("%.17g is not %.17g", (double)(got), (double)(expected));                               \
    } while (0)

#define assert_done(call, error)                                                                             \
    do {                                                                                                     \
        if (!(call)) fail_msg("%s", (error).message);                                                        \
    } while (0)

#define assert_refused(call, error, words)                                                                   \
    do {                                                                                                     \
        if (call) fail_msg("accepted, where '%s' was expected", words);                                      \
        if ((error).status != WS_BAD_INPUT || !strstr((error).message, words))                               \
            fail_msg("'%s' lacks '%s'", (error).message, words);                                             \
    } while (0)

#endif
