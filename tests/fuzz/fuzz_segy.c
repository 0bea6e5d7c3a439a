/* SEG-Y, SU and SEG-2: samples, headers and surveys. */
#include "runtime/io/segy.h"
#include "tests/fuzz/harness.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count) {
    enum { TEXT_HEADER = 3200 }; /* nothing reads it, so the input is what follows */
    uint64_t choices = ws_hash(WS_HASH_START, bytes, count) >> 8;
    char *whole = calloc(TEXT_HEADER + count, 1);
    if (!whole) abort();
    memcpy(whole + TEXT_HEADER, bytes, count);
    fuzz_readers(fuzz_file("a.sgy", whole, TEXT_HEADER + count), choices);
    fuzz_readers(fuzz_file("a.su", bytes, count), choices);
    fuzz_readers(fuzz_file("a.sg2", bytes, count), choices);
    free(whole);
    return 0;
}
