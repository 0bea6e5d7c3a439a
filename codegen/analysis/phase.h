/* How much too fast or slow a scheme carries plane waves, and what that does to a pulse. */
#ifndef WS_PHASE_H
#define WS_PHASE_H

#include "codegen/analysis/symbol.h"

typedef struct {
    /* Of the symbol's terms on some node: as dt goes to 0, and at the step. They differ if the equations read
     * dt. */
    const double *coefficients, *at_step;
    double direction[WS_AXES]; /* of length 1 */
    int branch;                /* 0 is the fastest wave in that direction */
    double frequency;          /* Hz */
    double wavenumber;         /* radians a metre, by the true equations */
} ws_wave;

/* From the stencils alone, from the time step alone, and from both. */
typedef struct {
    double space, time, both;
} ws_error_parts;

typedef struct {
    double dt;
    bool is_removed; /* from the traces, as far as that can be done */
} ws_time_step;

/* Fills in the wavenumber. False if that branch does not travel at that frequency. */
bool ws_find_wavenumber(const ws_symbol *symbol, ws_wave *wave);
/* As shares of the true phase speed; positive is too fast. */
ws_error_parts ws_speed_error(const ws_symbol *symbol, const ws_wave *wave, ws_time_step step);

enum { WS_MAX_DIRECTIONS = 13, WS_PULSE_BINS = 16 };
/* Every 15 degrees in 2D; the axes and all diagonals in 3D. Gives their number. */
int ws_list_directions(int dimensions, double directions[WS_MAX_DIRECTIONS][WS_AXES]);

/* A Ricker wavelet as it arrives far from a point source. Frequencies that do not travel have no weight. */
typedef struct {
    ws_wave waves[WS_PULSE_BINS];
    double weights[WS_PULSE_BINS]; /* shares of the energy */
} ws_pulse;

/* `centre` has the wavelet's dominant frequency. */
ws_pulse ws_make_pulse(const ws_symbol *symbol, const ws_wave *centre);
/* The relative L2 error of the pulse once it has travelled for that long. */
ws_error_parts ws_pulse_error(const ws_symbol *symbol, const ws_pulse *pulse, ws_time_step step,
                              double seconds);

#endif
