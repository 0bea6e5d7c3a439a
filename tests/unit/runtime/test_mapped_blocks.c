/* The host's large blocks, between runs. */
#include "runtime/device/mapped_blocks.h"
#include "runtime/device/memory.h"
#include "tests/unit/files/scratch.h"

#include <sys/wait.h>

enum { SIZE = 4 * WS_HUGE_PAGE };

static void an_idle_block_is_used_again_with_its_pages(void **state) {
    (void)state;
    ws_mapped_blocks blocks = {0};
    char *first = ws_map_block(&blocks, SIZE, 1);
    assert_non_null(first);
    first[SIZE - 1] = 7;
    ws_keep_block(&blocks, first, SIZE);
    assert_ptr_equal(ws_map_block(&blocks, SIZE, 1), first);
    assert_int_equal(first[SIZE - 1], 7);
    assert_int_equal(ws_idle_host_bytes(), 0);
    ws_keep_block(&blocks, first, SIZE);
    ws_unmap_idle_blocks(&blocks);
    assert_int_equal(blocks.mapped + ws_idle_host_bytes(), 0);
}

static void idle_blocks_do_not_raise_the_peak(void **state) {
    (void)state;
    ws_mapped_blocks blocks = {0};
    for (size_t size = SIZE; size < 4 * (size_t)SIZE; size += WS_HUGE_PAGE) {
        ws_keep_block(&blocks, ws_map_block(&blocks, size, 1), size);
        assert_int_equal(blocks.mapped, size);
    }
    ws_unmap_idle_blocks(&blocks);
}

static void the_system_is_offered_a_block_that_stays_idle(void **state) {
    (void)state;
    ws_mapped_blocks blocks = {0};
    char *start = ws_map_block(&blocks, SIZE, 1);
    ws_keep_block(&blocks, start, SIZE);
    for (int tries = 0; tries < 6000 && ws_idle_host_bytes(); tries++) usleep(10000);
    assert_int_equal(ws_idle_host_bytes(), 0);
    assert_ptr_equal(ws_map_block(&blocks, SIZE, 1), start);
    ws_keep_block(&blocks, start, SIZE);
    ws_unmap_idle_blocks(&blocks);
    assert_int_equal(ws_idle_host_bytes(), 0);
}

static void a_forked_child_takes_over_the_idle_blocks(void **state) {
    (void)state;
    ws_mapped_blocks blocks = {0};
    char *start = ws_map_block(&blocks, SIZE, 1);
    ws_keep_block(&blocks, start, SIZE);
    pid_t child = fork();
    if (child == 0) {
        alarm(60);
        _exit(ws_map_block(&blocks, SIZE, 1) != start);
    }
    int status = -1;
    waitpid(child, &status, 0);
    ws_unmap_idle_blocks(&blocks);
    assert_int_equal(status, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(an_idle_block_is_used_again_with_its_pages),
                                       cmocka_unit_test(idle_blocks_do_not_raise_the_peak),
                                       cmocka_unit_test(the_system_is_offered_a_block_that_stays_idle),
                                       cmocka_unit_test(a_forked_child_takes_over_the_idle_blocks)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
