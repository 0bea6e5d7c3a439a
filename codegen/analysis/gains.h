/* Estimates how large each field of a linear program gets from the others, to within a few powers of two. It
 * looks only at the middle of the box, which all subdomains have alike. */
#ifndef WS_GAINS_H
#define WS_GAINS_H

#include "codegen/ir/layout.h"

/* The largest size of a coefficient's WS_LOAD, or of a WS_UNIFORM. */
typedef double ws_leaf_size(void *context, const ws_node *leaf);

/* Fills the caller's arrays. False if memory ran out. */
bool ws_estimate_gains(const ws_program *program, const ws_layout *layout, ws_leaf_size *size_of,
                       void *context, const ws_gains *gains);

#endif
