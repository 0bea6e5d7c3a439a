/* The QR algorithm with Wilkinson's shift. The matrices are so small that a Hessenberg form gains nothing. */
#include "codegen/analysis/eigenvalues.h"

#include <math.h>

#define AT(row, column) matrix[(row)*n + (column)]

static double size_of(double complex value) { return fabs(creal(value)) + fabs(cimag(value)); }

/* Fields differ in their units by many powers of ten, which would hide small entries that matter. */
static void balance(double complex *matrix, int n) {
    for (int round = 0; round < 4 * n; round++) {
        int i = round % n;
        double row = 0, column = 0;
        for (int j = 0; j < n; j++)
            if (j != i) row += size_of(AT(i, j)), column += size_of(AT(j, i));
        double scale = row > 0 && column > 0 ? sqrt(row / column) : 1;
        for (int j = 0; j < n; j++)
            if (j != i) AT(i, j) /= scale, AT(j, i) *= scale;
    }
}

/* The eigenvalue of the last 2 by 2 block that is nearer its last entry. */
static double complex shift_for(const double complex *matrix, int n, int last) {
    double complex half = (AT(last - 1, last - 1) - AT(last, last)) / 2,
                   root = csqrt(half * half + AT(last - 1, last) * AT(last, last - 1));
    return AT(last, last) + (size_of(half + root) < size_of(half - root) ? half + root : half - root);
}

static void rotate(double complex *a, double complex *b, double complex cosine, double complex sine) {
    double complex first = cosine * *a + sine * *b;
    *b = conj(cosine) * *b - conj(sine) * *a;
    *a = first;
}

/* Factors the leading block, less the shift, as QR by plane rotations, and puts RQ in its place. */
static void iterate(double complex *matrix, int n, int size, double complex shift) {
    double complex rotations[WS_MAX_EIGENVALUES * WS_MAX_EIGENVALUES / 2][2];
    for (int i = 0; i < size; i++) AT(i, i) -= shift;
    for (int i = 0, r = 0; i < size; i++)
        for (int j = i + 1; j < size; j++, r++) {
            double length = hypot(cabs(AT(i, i)), cabs(AT(j, i)));
            rotations[r][0] = length > 0 ? AT(i, i) / length : 1;
            rotations[r][1] = length > 0 ? AT(j, i) / length : 0;
            for (int k = i; k < size; k++)
                rotate(&AT(i, k), &AT(j, k), conj(rotations[r][0]), conj(rotations[r][1]));
        }
    for (int i = 0, r = 0; i < size; i++)
        for (int j = i + 1; j < size; j++, r++)
            for (int k = 0; k < size; k++) rotate(&AT(k, i), &AT(k, j), rotations[r][0], rotations[r][1]);
    for (int i = 0; i < size; i++) AT(i, i) += shift;
}

void ws_triangularise(double complex *matrix, int n) {
    enum { MOST_TRIES = 60, NUDGE_EVERY = 8 };
    balance(matrix, n);
    double total = 0;
    for (int at = 0; at < n * n; at++) total += size_of(matrix[at]);
    for (int last = n - 1; last > 0; last--)
        for (int tries = 1; tries <= MOST_TRIES; tries++) {
            double rest = 0;
            for (int j = 0; j < last; j++) rest += size_of(AT(last, j));
            if (!(rest > 1e-15 * total)) break;
            /* Symmetry can leave the shift halfway between two eigenvalues. */
            double complex nudge = tries % NUDGE_EVERY ? 0 : CMPLX(0.7 * rest, 0.3 * rest);
            iterate(matrix, n, last + 1, shift_for(matrix, n, last) + nudge);
        }
}
