/* .npy, RSF, and raw files with the guesses at their format and byte order. */
#include "tests/fuzz/harness.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count) {
    const char *name = count && bytes[0] == 0x93        ? "a.npy"
                       : memmem(bytes, count, "n1=", 3) ? "a.rsf"
                                                        : "a.bin";
    if (!ws_path_exists("values")) fuzz_file("values", (const float[12]){1, 2, 3}, sizeof(float[12]));
    fuzz_readers(fuzz_file(name, bytes, count), ws_hash(WS_HASH_START, bytes, count) >> 8);
    return 0;
}
