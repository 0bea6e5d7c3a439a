/* Elementary functions as one text for every back end, since libraries round them differently.
 * They use only exactly rounded double operations, and are good to a few units in the last place. */
#ifndef WS_MATH_H
#define WS_MATH_H

#ifndef WS_MATH
#define WS_MATH static inline
#endif

typedef union {
    double value;
    unsigned long long bits;
} ws_double_bits;

WS_MATH double ws_from_bits(unsigned long long bits) {
    ws_double_bits number;
    number.bits = bits;
    return number.value;
}

#define WS_INFINITY ws_from_bits(0x7ff0000000000000ULL)
#define WS_NAN ws_from_bits(0x7ff8000000000000ULL)
#define WS_LN2_HEAD 0.693147180369123816490 /* 32 bits, so that whole multiples are exact */
#define WS_LN2_TAIL 1.90821492927058770002e-10

WS_MATH double ws_power_of_two(long long n) { return ws_from_bits((unsigned long long)(n + 1023) << 52); }
WS_MATH long long ws_nearest_whole(double x) { return (long long)(x < 0 ? x - 0.5 : x + 0.5); }

WS_MATH double ws_exp(double x) {
    if (!(x < 709.79)) return x > 0 ? WS_INFINITY : WS_NAN;
    if (x < -746) return 0;
    long long n = ws_nearest_whole(x * 1.4426950408889634);
    double r = x - (double)n * WS_LN2_HEAD - (double)n * WS_LN2_TAIL, sum = 1;
    for (int k = 14; k > 0; k--) sum = 1 + sum * (r * (1.0 / k));
    return sum * ws_power_of_two(n / 2) * ws_power_of_two(n - n / 2);
}

WS_MATH double ws_log(double x) {
    if (!(x > 0)) return x == 0 ? -WS_INFINITY : WS_NAN;
    if (x == WS_INFINITY) return x;
    ws_double_bits number;
    number.value = x < 1e-300 ? x * ws_power_of_two(100) : x;
    long long n = (long long)(number.bits >> 52) - (x < 1e-300 ? 1123 : 1023);
    double m = ws_from_bits((number.bits & 0xfffffffffffffULL) | 0x3ff0000000000000ULL);
    if (m > 1.4142135623730951) {
        m /= 2;
        n++;
    }
    double s = (m - 1) / (m + 1), sum = 0;
    for (int k = 23; k > 1; k -= 2) sum = (sum + 1.0 / k) * (s * s);
    return (double)n * WS_LN2_HEAD + (2 * s + (2 * s * sum + (double)n * WS_LN2_TAIL));
}

/* sin(x + quarters * pi / 2). Digits are lost past |x| = 1e6, and past 1e15 it is NaN. */
WS_MATH double ws_turned_sin(double x, int quarters) {
    if (!(x > -1e15 && x < 1e15)) return WS_NAN;
    long long n = ws_nearest_whole(x * 0.6366197723675814);
    double r = x - (double)n * 1.57079632673412561417 - (double)n * 6.07710050630396597660e-11 -
               (double)n * 2.02226624879595063154e-21;
    int quadrant = (int)((n + quarters) & 3), odd = quadrant & 1;
    double sum = 1;
    for (int k = 18; k > 0; k -= 2)
        sum = 1 - sum * (r * r * (odd ? 1.0 / (k * (k - 1)) : 1.0 / (k * (k + 1))));
    if (!odd) sum *= r;
    return quadrant & 2 ? -sum : sum;
}

WS_MATH double ws_sin(double x) { return ws_turned_sin(x, 0); }
WS_MATH double ws_cos(double x) { return ws_turned_sin(x, 1); }

WS_MATH double ws_pow(double x, double y) {
    if (y == 0 || x == 1) return 1;
    if (!(x < 0)) return ws_exp(y * ws_log(x));
    if (!(y > -1e15 && y < 1e15) || (double)(long long)y != y) return WS_NAN;
    double size = ws_exp(y * ws_log(-x));
    return (long long)y & 1 ? -size : size;
}

#endif
