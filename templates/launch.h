/* The arguments of kernels, as both the host and a GPU see them. */
#ifndef WS_LAUNCH_H
#define WS_LAUNCH_H

/* Points are kept by quad: four cells of a row. A word of a map covers 32 quads; those in `present` have
 * consecutive slots from `first` on, and a slot is four values of a step's sources or samples. */
typedef struct {
    unsigned present, first;
} ws_map_word;

enum { WS_QUAD = 4, WS_WORD_CELLS = 32 * WS_QUAD };

/* A warp's share of a streaming pass: it walks from `start`, holds the cells from `z` on, and keeps those it
 * owns. */
typedef struct {
    int shot, kind, start, first_row, end_row, z, first_owned, end_owned;
    /* Where its tables of sources and of samples start; 0 if it meets none. A table has an entry for each
     * position of the walk, lookup and thread: an index into the pass's point values, or -1. */
    int tables[2];
} ws_tile;

/* Addresses are the device's. Each `_stride` is in values, from one shot to the next. */
typedef struct {
    void *state, *next_state, *tape, *samples;
    const void *shared, *maps, *amounts, *tiles, *tables;
    long long state_stride, tape_stride, map_stride, amounts_stride, samples_stride;
    int amounts_per_step, samples_per_step, odd, tile_count;
    int first_row, end_row;           /* of a sweep, in a program that steps in parts */
    int source_box[6], sample_box[6]; /* hold all points, lows then highs */
} ws_launch;

/* Cells of an array: strides are in values. */
typedef struct {
    void *start;
    long long stride[3];
} ws_view;

typedef union {
    float value;
    unsigned bits;
} ws_float_bits;

/* A float rounded to its leading 16 bits. Denormals, which a GPU may have flushed, become 0. */
#define WS_LEADING_HALF(bits)                                                                                \
    (unsigned short)((bits)&0x7f800000U ? ((bits) + 0x7fffU + ((bits) >> 16 & 1)) >> 16 : 0)

/* One cell's share of a digest. */
#define WS_DIGEST(bits, place)                                                                               \
    ((((bits)*0x9e3779b97f4a7c15ULL) >> 7 ^ (bits)) * (2ULL * (unsigned long long)(place) + 1))

/* Rows of a sparse matrix, applied to each step's vector. */
typedef struct {
    const int *starts, *columns;
    const void *weights, *in;
    void *out;
    int rows, in_per_step, out_per_step;
} ws_product;

#endif
