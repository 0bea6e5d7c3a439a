#ifndef WS_EIGENVALUES_H
#define WS_EIGENVALUES_H

#include "codegen/analysis/symbol.h"

#include <complex.h>

/* Older versions of glibc define it only for gcc. */
#ifndef CMPLX
#define CMPLX(real, imaginary) __builtin_complex((double)(real), (double)(imaginary))
#endif

enum { WS_MAX_EIGENVALUES = 2 * WS_MAX_WAVE_FIELDS };

/* Leaves the eigenvalues of a small n by n matrix on its diagonal. */
void ws_triangularise(double _Complex *matrix, int n);

#endif
