/* IEEE 754's 16-bit numbers, with the bits that the instructions of processors and GPUs give. */
#ifndef WS_FLOAT16_H
#define WS_FLOAT16_H

#ifndef WS_MATH
#define WS_MATH static inline
#endif

typedef unsigned short ws_float16;

typedef union {
    float value;
    unsigned bits;
} ws_float32_bits;

WS_MATH float ws_from_float16(ws_float16 stored) {
    const unsigned size = stored & 0x7fffU;
    ws_float32_bits number;
    number.bits = (size << 13) + (size < 0x7c00U ? 0x38000000U : 0x70000000U);
    if (size < 0x400U) number.value = (float)(int)size / 16777216.0F;
    number.bits |= (stored & 0x8000U) << 16;
    return number.value;
}

/* To the nearest, with ties to even. What is too large becomes infinite. */
WS_MATH ws_float16 ws_to_float16(float value) {
    ws_float32_bits number;
    number.value = value;
    const unsigned sign = number.bits >> 16 & 0x8000U, size = number.bits &= 0x7fffffffU;
    if (size >= 0x477ff000U) return (ws_float16)(sign | (size > 0x7f800000U ? 0x7e00U : 0x7c00U));
    if (size >= 0x38800000U)
        return (ws_float16)(sign | (size - 0x38000000U + 0xfffU + (size >> 13 & 1)) >> 13);
    /* The last place of this sum is that of a denormal. */
    number.value += 0.5F;
    return (ws_float16)(sign | (number.bits - 0x3f000000U));
}

#endif
