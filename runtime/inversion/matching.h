/* Pairs the traces of a file with the shots and receivers of a survey. */
#ifndef WS_MATCHING_H
#define WS_MATCHING_H

#include "runtime/io/survey.h"
#include "runtime/plan/problem.h"

/* Sets matches[first[shot] + receiver] to that receiver's trace, or to NULL if it is dead or missing. Traces
 * go by their positions, or by their order in a file that has none. */
bool ws_match_traces(const ws_problem *problem, const size_t *first, const ws_trace_table *table,
                     const ws_trace_row **matches, ws_error *error);

#endif
