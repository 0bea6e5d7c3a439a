/* Which blocks a device keeps for reuse. */
#include "runtime/device/memory.h"
#include "tests/unit/files/scratch.h"

enum { MEGABYTE = 1 << 20 };

static size_t reservations, reserved, peak;

static void *reserve(ws_device *device, size_t bytes, bool staging) {
    (void)device, (void)staging;
    size_t *block = malloc(sizeof *block);
    if (block) *block = bytes;
    reservations++;
    reserved += bytes;
    if (reserved > peak) peak = reserved;
    return block;
}

static void unreserve(ws_device *device, void *memory, bool staging) {
    (void)device, (void)staging;
    reserved -= *(size_t *)memory;
    free(memory);
}

static void use(ws_device *device, size_t megabytes) {
    ws_release(device, ws_allocate_uncleared(device, megabytes * MEGABYTE));
}

static void large_blocks_are_kept_only_while_held_and_within_the_peak(void **state) {
    (void)state;
    ws_device device = {.reserve = reserve, .unreserve = unreserve};
    use(&device, 1000);
    assert_int_equal(reserved, 0);
    ws_hold_memory(&device, true);
    for (int k = 0; k < 3; k++) {
        ws_hold_memory(&device, true);
        use(&device, 1000);
        use(&device, 20);
        ws_hold_memory(&device, false);
    }
    assert_int_equal(reservations, 3);
    use(&device, 900);
    assert_int_equal(peak, 1020 * MEGABYTE);
    void *outlasting = ws_allocate_uncleared(&device, (size_t)30 * MEGABYTE);
    ws_hold_memory(&device, false);
    assert_int_equal(reserved, 30 * MEGABYTE);
    ws_release(&device, outlasting);
    assert_int_equal(reserved, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(large_blocks_are_kept_only_while_held_and_within_the_peak)};
    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
