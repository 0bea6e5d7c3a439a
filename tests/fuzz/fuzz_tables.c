/* Text as arrays, wavelets and positions. */
#include "tests/fuzz/harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count) {
    fuzz_readers(fuzz_file("a.csv", bytes, count), ws_hash(WS_HASH_START, bytes, count) >> 8);
    return 0;
}
