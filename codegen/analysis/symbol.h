/* Linear equations acting on a plane wave, with the materials frozen: the source of the stable step, the wave
 * speeds and the dispersion curves. Damping is left out, since the trapezoid rule cannot destabilise. */
#ifndef WS_SYMBOL_H
#define WS_SYMBOL_H

#include "codegen/ir/program.h"

/* coefficient * operators(source), in the equation of `target`. */
typedef struct {
    int target, source;  /* counted among the fields that carry waves */
    ws_expr coefficient; /* in the materials on one node */
    signed char applied[WS_AXES][WS_FAMILY_COUNT];
    int shift[WS_AXES];
    bool is_within_group; /* target and source are in one leapfrog group */
} ws_symbol_term;

typedef struct {
    const ws_program *program;
    ws_pair_weights weights[WS_FAMILY_COUNT];
    /* The wave matrix is `size` squared. In a leapfrog it is a product through `inner` more fields. */
    int size, inner;
    bool is_whole; /* see ws_find_whole_symbol */
    ws_symbol_term *terms;
    int term_count;
} ws_symbol;

/* False where the equations are not linear Dt or Dtt ones. It lives as long as the program. */
bool ws_find_symbol(ws_program *program, const bool *varies, ws_symbol *symbol);

/* That of Dt equations with every term, damping too, and with no groups: what Runge-Kutta steps. */
bool ws_find_whole_symbol(ws_program *program, const bool *varies, ws_symbol *symbol);

/* More than a wave equation's, as in a beam or in a scheme that corrects its own step. */
bool ws_has_higher_derivatives(const ws_symbol *symbol);

/* Whether a coefficient reads dt, as those of a modified equation do. */
bool ws_symbol_reads_dt(const ws_symbol *symbol);

/* In a node's materials: about the square of the highest angular frequency at which a uniform field
 * oscillates, as a plasma does. Terms that leapfrog steps explicitly count only with `all`. */
ws_expr ws_oscillation_squared(ws_program *program, const ws_symbol *symbol, bool all);

/* An expression in a node's materials that grows with the highest frequency there: it ranks nodes. */
ws_expr ws_stiffness_score(ws_program *program, const ws_symbol *symbol);
/* The square of the slowest speed along the fast axis that is not 0; infinite if all are. */
ws_expr ws_slowest_speed_squared(ws_program *program, const ws_symbol *symbol);

/* In a node's materials, 1 or 0: whether waves of several speeds travel there, and whether those depend on
 * the direction. */
void ws_wave_kinds(ws_program *program, const ws_symbol *symbol, ws_expr *has_several,
                   ws_expr *is_anisotropic);

/* These take the terms' coefficients as numbers, and wavenumbers in radians a cell. */

/* Fills the `size` squared matrix whose eigenvalues are the squared angular frequencies. With `exact`, the
 * operators are the true ones and not the scheme's. */
void ws_wave_matrix(const ws_symbol *symbol, const double *coefficients, const double *k, bool exact,
                    double _Complex *matrix);
/* Fills the matrix of the terms, whose side is `size` + `inner`. */
void ws_term_matrix(const ws_symbol *symbol, const double *coefficients, const double *k, bool exact,
                    double _Complex *matrix);
/* The largest that a function of the wavenumber gets. It need not be exact below `least`. */
typedef double ws_wave_measure(const ws_symbol *symbol, const double *coefficients, const double *k,
                               double least);
double ws_search_waves(const ws_symbol *symbol, const double *coefficients, ws_wave_measure *measure);
/* Angular, over all wavenumbers. A leapfrog step is stable below 2 over it. */
double ws_highest_frequency(const ws_symbol *symbol, const double *coefficients);
double ws_fastest_speed(const ws_symbol *symbol, const double *coefficients);

enum { WS_MAX_WAVE_FIELDS = 32 };

#endif
