/* What the process learns of its machine, and what survives a fork. */
#include "runtime/system/machine.h"
#include "tests/unit/files/scratch.h"

#include <math.h>
#include <sys/wait.h>

static void write_text(const char *path, const char *text) {
    ws_error error;
    assert_true(ws_make_folder(ws_path_beside(path, ".").text, &error));
    assert_true(ws_write_file(path, text, strlen(text), NULL, 0, &error));
}

static double limit_for(const char *membership) {
    write_text("membership", membership);
    return ws_cgroup_memory_limit("membership", "mount");
}

static void the_least_limit_of_all_ancestors_holds(void **state) {
    (void)state;
    write_text("mount/slurm/memory.max", "9000\n");
    write_text("mount/slurm/job/memory.max", "4000\n");
    write_text("mount/slurm/job/task/memory.max", "max\n");
    write_text("mount/memory/old/memory.limit_in_bytes", "3000\n");
    assert_true(limit_for("0::/slurm/job/task\n") == 4000);
    assert_true(limit_for("0::/slurm/other\n") == 9000);
    assert_true(limit_for("5:cpu:/slurm\n4:memory:/old/step\n0::/\n") == 3000);
    assert_true(isinf(limit_for("0::/\n")));
    write_text("mount/memory.max", "2000\n"); /* a container sees its own group as the root */
    assert_true(limit_for("0::/\n") == 2000);
}

static void memory_that_is_held_is_not_free(void **state) {
    (void)state;
    const size_t bytes = 64 << 20;
    volatile char *held = malloc(bytes);
    assert_non_null(held);
    for (size_t k = 0; k < bytes; k += 4096) held[k] = 1;
    double unused = ws_free_memory(0);
    free((void *)held);
    assert_true(unused > 0 && unused <= ws_memory_limit() - (double)bytes);
}

static int count_threads(void) {
    int count = 0;
#pragma omp parallel num_threads(2) reduction(+ : count)
    count++;
    return count;
}

static void a_forked_child_has_threads(void **state) {
    (void)state;
    assert_int_equal(count_threads(), 2);
    pid_t child = fork();
    if (child == 0) {
        alarm(60);
        _exit(count_threads());
    }
    int status = 0;
    waitpid(child, &status, 0);
    assert_true(WIFEXITED(status) && WEXITSTATUS(status) == 2);
    assert_int_equal(count_threads(), 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_least_limit_of_all_ancestors_holds),
                                       cmocka_unit_test(memory_that_is_held_is_not_free),
                                       cmocka_unit_test(a_forked_child_has_threads)};
    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
