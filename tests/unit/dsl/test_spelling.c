#include "runtime/system/text/spelling.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

static const char *nearest(const char *word) {
    static const char *const names[] = {"receivers", "record", "sources", "vp",
                                        "vs",        "rho",    "x",       "snapshots"};
    ws_spelling spelling = {.word = word};
    for (size_t k = 0; k < sizeof names / sizeof *names; k++) ws_spelling_offer(&spelling, names[k]);
    return spelling.nearest;
}

static void slips_find_their_name(void **state) {
    (void)state;
    assert_string_equal(nearest("recievers"), "receivers");
    assert_string_equal(nearest("source"), "sources");
    assert_string_equal(nearest("VS"), "vs");
    assert_string_equal(nearest("roh"), "rho");
    assert_string_equal(nearest("snap"), "snapshots");
}

static void other_words_find_none(void **state) {
    (void)state;
    char endless[500] = "";
    memset(endless, 'r', sizeof endless - 1);
    assert_null(nearest("density"));
    assert_null(nearest("y"));
    assert_null(nearest(""));
    assert_null(nearest(endless));
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(slips_find_their_name),
                                       cmocka_unit_test(other_words_find_none)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
