/* Which columns of a table hold the positions, or a trace. */
#ifndef WS_COLUMNS_H
#define WS_COLUMNS_H

#include "runtime/io/survey.h"
#include "runtime/io/tables/table.h"

/* Counted from 0; -1 where there is none. */
typedef struct {
    int axes[WS_AXES], shot;
} ws_columns;

bool ws_choose_columns(const ws_table *table, int dimensions, const ws_positions_options *options,
                       ws_columns *columns, ws_error *error);
/* `time` is -1 for a trace with no times. */
bool ws_choose_trace_columns(const ws_table *table, int *time, int *value, ws_error *error);

#endif
