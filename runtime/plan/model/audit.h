/* The audit formula as code, which is several times faster than the interpreter and gives its bits. */
#ifndef WS_AUDIT_H
#define WS_AUDIT_H

#include "runtime/plan/internal.h"

/* For the processor's kernels. It adds nothing where the formula is too long to be worth compiling. */
void ws_write_audit_in_c(const ws_plan *plan, ws_text *source);
/* The formula that only reads that code's leaves, each into a register of its own. */
bool ws_stage_audit(const ws_formula *audit, ws_arena *arena, ws_formula *staged);

/* A module of its own. False, with nothing written, if the formula reads what only the host knows. */
bool ws_write_audit_in_cuda(const ws_plan *plan, const ws_factor_peaks *peaks, ws_text *source);

#define WS_AUDIT_FUNCTION "wavesmith_audit"
/* Stores a span of each coefficient in its row, and raises a span of each factor's peaks. It gives 0 if a
 * check fails, or a coefficient is out of range. */
typedef int ws_audit_function(const double *leaves, int count, void *const *rows, double *peaks,
                              double (*apply)(ws_op, double, double, double));

#endif
