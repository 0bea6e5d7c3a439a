/* How far apart two processed gathers are. */
#ifndef WS_MEASURES_H
#define WS_MEASURES_H

#include "runtime/inversion/misfit/operators.h"

typedef enum {
    WS_L2,
    WS_CORRELATION,
    WS_ENVELOPE,
    WS_TRAVELTIME,
    WS_TRANSPORT,
    WS_OWN_MISFIT
} ws_misfit_kind;
/* Of all but the last. The list ends with NULL. */
extern const char *const ws_misfit_names[];

typedef struct {
    ws_gather_layout gather;
    double *modelled, *observed;
    double *derivative; /* by the modelled traces; it starts at 0 */
    /* An observed gather counts as having at least this energy, so that one that no wave reaches fades out.
     */
    double least_energy;
    double longest_period; /* that the traces are centred on; 0 if it is unknown */
} ws_gather_pair;

/* Gives the misfit, and fills in the derivative. */
bool ws_measure(ws_misfit_kind kind, const ws_gather_pair *pair, double *value);

/* Of the traces that hold a wave in both gathers: how many there are, and how many match best at a lag of
 * more than half the modelled gather's period. */
typedef struct {
    double compared, skipped;
} ws_cycle_count;

bool ws_count_skipped_cycles(const ws_gather_pair *pair, ws_cycle_count *count);

#endif
