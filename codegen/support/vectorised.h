#ifndef WS_VECTORISED_H
#define WS_VECTORISED_H

/* Compiles a function twice, so that one binary uses AVX and fused multiply-adds where they exist. */
#if defined __x86_64__ && !defined __clang__ && !defined __FMA__
#define WS_VECTORISED __attribute__((target_clones("fma", "default")))
/* For arithmetic that outweighs its loads, also with AVX-512. */
#define WS_WIDELY_VECTORISED __attribute__((target_clones("avx512f", "fma", "default")))
#else
#define WS_VECTORISED
#define WS_WIDELY_VECTORISED
#endif

/* Before a loop of a few vectors' length, whose turns are independent. GCC does not unroll OpenMP's. */
#ifdef __clang__
#define WS_UNROLLED_VECTORS _Pragma("omp simd")
#else
#define WS_UNROLLED_VECTORS _Pragma("GCC ivdep") _Pragma("GCC unroll 4")
#endif

#endif
