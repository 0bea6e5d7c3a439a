/* Tells which rows of a table, or traces of a file, belong to one shot. */
#ifndef WS_GROUPS_H
#define WS_GROUPS_H

#include "runtime/system/text/words.h"

/* Rows are of one group if their labels and numbers are equal. */
typedef struct {
    ws_str label;
    double numbers[4];
    size_t row, first_row; /* the latter is set by sorting */
} ws_group_key;

/* Brings each group's rows together. Groups, and the rows within each, stay in their order of appearance. */
void ws_sort_into_groups(ws_group_key *keys, size_t count);

#endif
