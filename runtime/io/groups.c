#include "runtime/io/formats/formats.h"

static int compare_keys(const ws_group_key *a, const ws_group_key *b) {
    if (a->label.length != b->label.length) return a->label.length < b->label.length ? -1 : 1;
    for (int k = 0; k < 4; k++)
        if (a->numbers[k] != b->numbers[k]) return a->numbers[k] < b->numbers[k] ? -1 : 1;
    return a->label.length ? memcmp(a->label.start, b->label.start, a->label.length) : 0;
}

static int by_first_row(const void *left, const void *right) {
    const ws_group_key *a = left, *b = right;
    if (a->first_row != b->first_row) return a->first_row < b->first_row ? -1 : 1;
    return (a->row > b->row) - (a->row < b->row);
}

static int by_key(const void *left, const void *right) {
    int order = compare_keys(left, right);
    return order ? order : by_first_row(left, right);
}

void ws_sort_into_groups(ws_group_key *keys, size_t count) {
    qsort(keys, count, sizeof *keys, by_key);
    for (size_t k = 0; k < count; k++)
        keys[k].first_row =
            k && compare_keys(&keys[k - 1], &keys[k]) == 0 ? keys[k - 1].first_row : keys[k].row;
    qsort(keys, count, sizeof *keys, by_first_row);
}
