/* What the fuzzers share. Each works in a folder of its own under TMPDIR, which run.sh removes. */
#ifndef WS_FUZZ_HARNESS_H
#define WS_FUZZ_HARNESS_H

#include "codegen/support/hash.h"
#include "runtime/device/array.h"
#include "runtime/system/disk.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count);

void fuzz_failure(const char *what, const char *file, int line);
#define REQUIRE(condition) ((condition) ? (void)0 : fuzz_failure(#condition, __FILE__, __LINE__))

/* Gives the name back. */
const char *fuzz_file(const char *name, const void *bytes, size_t count);
/* With a closing zero, for the caller to free. */
char *fuzz_text(const uint8_t *bytes, size_t count);
/* A file of tests/fixtures. */
ws_path fuzz_fixture(const char *name);

/* Gives `ok` back. A fault must be a refusal, with a message. */
bool fuzz_accepted(bool ok, const ws_error *error);
/* Reads every value, so that the sanitizer sees a shape that outruns its data. */
void fuzz_touch(const ws_array *values);

/* Reads a file as an array, a model, a wavelet and a survey. `choices` picks the options. */
void fuzz_readers(const char *path, uint64_t choices);

#endif
