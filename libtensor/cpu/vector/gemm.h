/* The matrix product under linear layers, convolutions, recurrences and attention:
 *
 *     C[rows, columns] = clamp(A[rows, depth] B[depth, columns] + bias + addend)
 *
 * A tile of C stays in registers while A is read in place, one number at a time, and B in whole
 * vectors. Strides count elements. Nothing here allocates, or touches memory outside its operands.
 *
 * A, B and C may each hold halves, as their `dtype` says: see simd/vec_half.h. B is then widened in
 * registers, A a block at a time, and C is narrowed tile by tile. Sums are always reals. */
#ifndef LIBTENSOR_CPU_VECTOR_GEMM_H
#define LIBTENSOR_CPU_VECTOR_GEMM_H

#include <stdbool.h>

#include "libtensor/cpu/simd/vec_half.h"
#include "libtensor/ops/bound_row.h"

#define gemm PER_VARIANT(gemm)
#define gemm_parallel PER_VARIANT(gemm_parallel)
#define activate_rows PER_VARIANT(activate_rows)
#define gemm_room_count PER_VARIANT(gemm_room_count)
#define gemm_pack PER_VARIANT(gemm_pack)
#define gemm_pack_parallel PER_VARIANT(gemm_pack_parallel)
#define gemm_pack_rows PER_VARIANT(gemm_pack_rows)

/* The register tile. Any size works, and multiples of these are the fastest. */
enum {
    TILE_ROWS = 6,
    TILE_VECTORS = VEC_REGISTERS / 8,
    TILE_COLUMNS = TILE_VECTORS * VEC_WIDTH,
};

/* About as many multiply-adds as make it worth waking a thread. */
enum {
    GEMM_GRAIN = 16384 * VEC_WIDTH
};

/* A[i][k] is data[i * row_stride + k * step].
 *
 * With a `table`, each row comes in `segments` pieces of `depth` numbers, such as the pixels under
 * a filter. Number k of piece s is table[i * segments + s][offset + k * step], and it meets row s *
 * depth + k of B. */
typedef struct gemm_left {
    const void *data;
    int64_t row_stride, step;
    const real *const *table;
    int64_t segments, offset;
    wk_dtype dtype; /* of `data` */
} gemm_left;

/* B, in panels of TILE_COLUMNS columns, from gemm_packed or gemm_in_place. Adding k * row_stride to
 * `data` skips k rows, and adding panel_stride skips a panel. */
typedef struct gemm_right {
    const void *data;
    int64_t row_stride, panel_stride;
    wk_dtype dtype;
} gemm_right;

typedef struct gemm_problem {
    int64_t rows, columns, depth; /* each may be 0 */
    gemm_left a;
    gemm_right b;
    void *c; /* its columns are adjacent */
    int64_t c_stride;

    const real *bias;   /* NULL, or one number a column */
    const real *addend; /* NULL, a residual, or `c` itself to accumulate */
    int64_t addend_stride;
    bool clamps; /* to the range from `lowest` to `highest`; NaN stays NaN */
    real lowest, highest;

    wk_dtype c_dtype;
    real *room; /* if A or C holds halves: gemm_room_count reals for each worker */

    /* NULL, or memory to fetch meanwhile, in place of the rest of B: a cache line for each step of
     * a tile. Each further tile of a strip starts `upcoming_step` bytes further on. */
    const void *upcoming;
    int64_t upcoming_step;

    const bound_row *activation; /* NULL, or applied last, to each block of a C of reals */
    const real *kept;            /* NULL, or for an activation's gradient, laid out as C is */
} gemm_problem;

/* Applies an activation to `rows` rows that lie `stride` apart, as those of `kept` do. */
void activate_rows(const bound_row *activation, real *x, const real *kept, int64_t rows,
                   int64_t columns, int64_t stride);

/* It is enough for any smaller problem too. `depth` counts all segments. */
int64_t gemm_room_count(int64_t rows, int64_t columns, int64_t depth);

/* On the calling thread, and on as many threads as pay. Both give the same bits. */
void gemm(const gemm_problem *problem);
void gemm_parallel(const gemm_problem *problem);

/* Element [i][j] is data[i * row_stride + j * column_stride]. */
typedef struct strided_matrix {
    const void *data;
    int64_t rows, columns, row_stride, column_stride;
    wk_dtype dtype;
} strided_matrix;

static inline strided_matrix transposed_matrix(strided_matrix m)
{
    return (strided_matrix){m.data, m.columns, m.rows, m.column_stride, m.row_stride, m.dtype};
}

/* The matrix of the same layout that lies `offset` elements further on. */
static inline strided_matrix shifted_matrix(strided_matrix m, int64_t offset)
{
    m.data = element_at(m.data, offset, m.dtype);
    return m;
}

static inline gemm_left gemm_left_of(strided_matrix a)
{
    return (gemm_left){a.data, a.row_stride, a.column_stride, .dtype = a.dtype};
}

static inline int64_t round_up_to_vectors(int64_t count)
{
    return (count + VEC_WIDTH - 1) / VEC_WIDTH * VEC_WIDTH;
}

/* Whether `b` can serve without packing. That is faster when it is narrow or meets few rows. */
static inline bool gemm_fits_in_place(strided_matrix b)
{
    return b.column_stride == 1 && b.columns % VEC_WIDTH == 0;
}

/* A row-major B, each of whose rows can be read up to a whole number of vectors. */
static inline gemm_right gemm_in_place(const real *data, int64_t row_stride)
{
    return (gemm_right){data, row_stride, TILE_COLUMNS, REAL_DTYPE};
}

/* The same for a matrix of any dtype. */
static inline gemm_right gemm_right_of(strided_matrix b)
{
    return (gemm_right){b.data, b.row_stride, TILE_COLUMNS, b.dtype};
}

/* The B that the functions below leave in `packed`. `depth` counts the rows of all segments. */
static inline gemm_right gemm_packed(const real *packed, int64_t depth, int64_t columns)
{
    int64_t width = columns < TILE_COLUMNS ? round_up_to_vectors(columns) : TILE_COLUMNS;
    return (gemm_right){packed, width, depth * width, REAL_DTYPE};
}

/* How many reals that takes. */
static inline int64_t gemm_packed_count(int64_t depth, int64_t columns)
{
    int64_t panels = (columns + TILE_COLUMNS - 1) / TILE_COLUMNS;
    return panels * gemm_packed(0, depth, columns).panel_stride;
}

/* Packs `b` as reals, on the calling thread or on as many as pay. Either stride being 1 is fast. */
gemm_right gemm_pack(real *packed, strided_matrix b);
gemm_right gemm_pack_parallel(real *packed, strided_matrix b);

/* Packs `part` as the rows from `first_row` on of a B that has `depth` rows in all. */
void gemm_pack_rows(real *packed, int64_t depth, int64_t first_row, strided_matrix part);

#endif
