/* The arguments of kernels, as both the host and a GPU see them. */
#ifndef WS_LAUNCH_H
#define WS_LAUNCH_H

/* A bitmap marks the cells that sources or receivers touch, in quads of four cells along a row. A word covers
 * 32 quads. Those in `present` are numbered from `first` on, and each has four values in a step. */
typedef struct {
    unsigned present, first;
} ws_map_word;

enum { WS_QUAD = 4, WS_WORD_CELLS = 32 * WS_QUAD, WS_BOX_WORDS = 8 };
/* The most rows in the walks that end a 3D sweep. */
enum { WS_LAST_WALK = 2 };

/* The tile that one warp updates. The warp moves along x from row `start`, with the cells from `z` on in its
 * registers. Tiles overlap, so it stores only the rows and cells that it owns. */
typedef struct {
    int shot, kind, start, first_row, end_row, z, first_owned, end_owned;
    /* Where its tables of sources and of receivers start; 0 if it has none. For each row, array and thread, a
     * table has the index of the values that are added or read there, or -1. */
    int tables[2];
    int cost; /* by which tiles are ordered */
} ws_tile;

/* Addresses are the device's. Each `_stride` is in values, from one shot to the next. */
typedef struct {
    void *state, *next_state, *first_state, *tape, *gathered;
    void *reached; /* for each shot, the corners of a box around its sources and all values but 0 */
    const void *shared, *maps, *injected, *tiles, *tables;
    long long state_stride, shared_stride, tape_stride, map_stride, injected_stride, gathered_stride;
    int injected_per_step, gathered_per_step, odd, tile_count;
    int is_reversed;                  /* the order of a sweep's blocks */
    int skips;                        /* the cells that are far from those reached */
    int first_row, end_row;           /* the rows to update, where halos are exchanged meanwhile */
    int source_box[6], sample_box[6]; /* the corners of boxes around all points */
} ws_launch;

/* Cells of an array: strides are in values. With a scale they are float16, and mean so many times their
 * value. */
typedef struct {
    void *start;
    long long stride[3];
    int is_double;
    float scale;
} ws_view;

/* Arrays whose periodic images are refreshed together. Each has `size` cells from `first` on, which like
 * the strides is in bytes. */
enum { WS_WRAPPED_AT_ONCE = 16 };
typedef struct {
    char *state;
    long long shot_stride;
    int period[3], halo[3];
    struct {
        long long first, stride[3];
        int size[3];
    } arrays[WS_WRAPPED_AT_ONCE];
} ws_wrapping;

/* What a map reads past the ends of an operand. */
enum { WS_READS_NEAREST, WS_READS_WRAPPED, WS_READS_ZERO };

/* An array of a map. Along an axis with a size, its cell 0 is read at `first`; writes go where the map is. */
typedef struct {
    ws_view cells;
    long long component_stride;
    int first[3], size[3], beyond[3];
} ws_operand;

#define WS_BOUND_CELL(cell, size, beyond)                                                                    \
    (!(size) || ((cell) >= 0 && (cell) < (size)) ? (cell)                                                    \
     : (beyond) == WS_READS_ZERO                 ? -1                                                        \
     : (beyond) == WS_READS_WRAPPED              ? ((cell) % (size) + (size)) % (size)                       \
     : (cell) < 0                                ? 0                                                         \
                                                 : (size)-1)
/* The operand's own cell along an axis, or -1 where it reads as 0. */
#define WS_OPERAND_CELL(operand, axis, cell)                                                                 \
    WS_BOUND_CELL((cell) - (operand)->first[axis], (operand)->size[axis], (operand)->beyond[axis])

typedef union {
    float value;
    unsigned bits;
} ws_float_bits;

/* A float rounded to its leading 16 bits. Denormals, which a GPU may have flushed, become 0. */
#define WS_BFLOAT16(bits)                                                                                    \
    (unsigned short)((bits)&0x7f800000U ? ((bits) + 0x7fffU + ((bits) >> 16 & 1)) >> 16 : 0)

/* One cell's share of a checksum. */
#define WS_CHECKSUM(bits, place)                                                                             \
    ((((bits)*0x9e3779b97f4a7c15ULL) >> 7 ^ (bits)) * (2ULL * (unsigned long long)(place) + 1))

/* Rows of a sparse matrix, applied to each step's vector. */
typedef struct {
    const int *starts, *columns;
    const void *weights, *in;
    void *out;
    int rows, in_per_step, out_per_step;
} ws_product;

/* For each shot, the derivative of a product by its weights. `cotangents` has `steps` vectors for its rows,
 * which belong to the inputs of step `last` and of those before it. */
typedef struct {
    const ws_product *products;
    const void *cotangents;
    double *sums; /* for each weight */
    long long cotangents_stride, sums_stride;
    int cotangents_per_step, last, steps;
} ws_correlation;

#define WS_CORRELATE_ROW(real, c, shot, row)                                                                 \
    for (int entry = (c).products[shot].starts[row]; entry < (c).products[shot].starts[(row) + 1];           \
         entry++) {                                                                                          \
        const ws_product *own = &(c).products[shot];                                                         \
        const real *cotangent = (const real *)(c).cotangents + (shot) * (c).cotangents_stride + (row);       \
        const real *in = (const real *)own->in + own->columns[entry];                                        \
        double sum = (c).sums[(shot) * (c).sums_stride + entry];                                             \
        for (long long step = 0; step < (c).steps; step++)                                                   \
            sum += (double)cotangent[step * (c).cotangents_per_step] *                                       \
                   in[((c).last - step) * own->in_per_step];                                                 \
        (c).sums[(shot) * (c).sums_stride + entry] = sum;                                                    \
    }

/* A row of a band matrix. Its weights start at `at`, and its sum goes to `out`. */
typedef struct {
    long long first, out;
    int length, at;
} ws_band_row;

/* Rows applied along the middle axis of views, in double precision and in the order of the columns. Only the
 * columns that `in` holds count. Sums begin with `start`, if that has cells. */
typedef struct {
    const ws_band_row *rows;
    const double *weights;
    ws_view in, out, start;
    long long first_column, end_column, first_out;
    int outer, row_count, lanes;
} ws_band_product;

#endif
