/* The host's small kernels for one precision: included once with REAL as float, and once as double. */

WS_VECTORISED static void NAME(copy_row)(REAL *to, long long to_step, const REAL *from, long long from_step,
                                         int count, REAL weight, bool add) {
    if (!add && to_step == 1 && from_step == 1) {
#pragma omp simd
        for (int k = 0; k < count; k++) to[k] = weight * from[k];
        return;
    }
    for (int k = 0; k < count; k++)
        to[k * to_step] =
            add ? FMA(weight, from[k * from_step], to[k * to_step]) : weight * from[k * from_step];
}

WS_VECTORISED static bool NAME(is_finite_row)(const REAL *row, int count) {
    REAL sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int k = 0; k < count; k++) sum += row[k] * 0;
    return sum == 0;
}

/* Sums start from -0, which adds nothing to any value, not even to a zero. */
WS_VECTORISED static void NAME(multiply_step)(const ws_product *product, int in_step, int out_step) {
    const REAL *in = (const REAL *)product->in + (int64_t)in_step * product->in_per_step,
               *weights = product->weights;
    REAL *out = (REAL *)product->out + (int64_t)out_step * product->out_per_step;
    for (int row = 0; row < product->rows; row++) {
        REAL sum = -(REAL)0;
        for (int k = product->starts[row]; k < product->starts[row + 1]; k++)
            sum = FMA(weights[k], in[product->columns[k]], sum);
        out[row] = sum;
    }
}

#undef REAL
#undef NAME
#undef FMA
