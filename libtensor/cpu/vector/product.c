#include "libtensor/cpu/vector/product.h"

#include "libtensor/cpu/blas.h"
#include "libtensor/cpu/vector/product_dots.h"
#include "libtensor/tensor/dims.h"

enum {
    FEW = 4,        /* rows or columns, up to which dot products are faster */
    SMALL_ROWS = 4, /* that a small product sums at once */
    SMALL_DEPTH = 32,
    SMALL_COST = 512 /* in multiply-adds of vectors */
};

/* A slab stays in the second-level cache, and is a multiple of the depth that a tile takes at once.
 */
enum {
    SLAB_BYTES = 512 << 10,
    SLAB_STEP = 512
};

static void run_as_dots(const product *p, const real *bias, void *c)
{
    int64_t columns = p->b.columns;
    strided_matrix b = transposed_matrix(p->b);
    dots job = p->method == PRODUCT_FEW_ROWS
                   ? (dots){p->a, b, c, p->c_dtype, columns, 1, bias, true}
                   : (dots){b, p->a, c, p->c_dtype, 1, columns, bias, false};
    run_dots(&job);
}

static gemm_problem problem_of(const product *p, gemm_right b, const real *bias, void *c)
{
    return (gemm_problem){
        p->a.rows, p->b.columns, p->a.columns, gemm_left_of(p->a),    b,
        c,         p->b.columns, bias,         .c_dtype = p->c_dtype, .room = p->room};
}

/* b has at least a vector of columns. Any past its whole vectors are done by one that overlaps
 * them. */
static void run_in_place(const product *p, const real *bias, void *c)
{
    gemm_problem problem = problem_of(p, gemm_right_of(p->b), bias, c);
    problem.columns -= p->b.columns % VEC_WIDTH;
    gemm_parallel(&problem);
    if (problem.columns == p->b.columns)
        return;
    int64_t first = p->b.columns - VEC_WIDTH;
    problem.columns = VEC_WIDTH;
    problem.b.data = shifted_matrix(p->b, first).data;
    problem.c = element_at(c, first, p->c_dtype);
    problem.bias = bias ? bias + first : NULL;
    gemm_parallel(&problem);
}

static void run_column(const product *p, const real *bias, void *c)
{
    product transposed = *p;
    transposed.a = transposed_matrix(p->b);
    transposed.b = transposed_matrix(p->a);
    run_in_place(&transposed, NULL, c);
    for (int64_t i = 0; bias && i < p->a.rows; i++)
        ((real *)c)[i] += *bias;
}

#ifdef REAL_IS_DOUBLE
static blas_matrix for_blas(strided_matrix m)
{
    return (blas_matrix){m.data, m.rows, m.columns, m.row_stride, m.column_stride};
}
#endif

static product_method choose_method(strided_matrix a, strided_matrix b)
{
    bool dots_are_adjacent =
        a.column_stride == 1 && b.row_stride == 1 && b.rows >= 2 * VEC_WIDTH && a.dtype == b.dtype;
    if (dots_are_adjacent && b.columns <= FEW && b.columns < a.rows)
        return PRODUCT_FEW_COLUMNS;
    if (dots_are_adjacent && a.rows <= FEW)
        return PRODUCT_FEW_ROWS;
    if (b.columns == 1 && a.row_stride == 1 && a.rows >= VEC_WIDTH)
        return PRODUCT_COLUMN;
#ifdef REAL_IS_DOUBLE
    if (blas_suits(for_blas(a), for_blas(b)))
        return PRODUCT_BLAS;
#endif
    if (dots_are_adjacent && dots_pay(a.rows, b.rows, a.dtype))
        return PRODUCT_FEW_ROWS;
    /* Rows of b that lie far apart crowd a few sets of the cache, which matters once they are
     * reused often. */
    bool packing_pays = a.rows > 2 * TILE_COLUMNS && b.row_stride > 4 * TILE_COLUMNS;
    if (gemm_fits_in_place(b) && !packing_pays)
        return PRODUCT_IN_PLACE;
    bool overlap_pays = b.column_stride == 1 && b.columns > VEC_WIDTH && a.rows <= 2 * TILE_ROWS;
    return overlap_pays ? PRODUCT_IN_PLACE : PRODUCT_PACKED;
}

product plan_product(strided_matrix a, strided_matrix b)
{
    product_method method = choose_method(a, b);
    return (product){a, b, method,
                     .packed_count =
                         method == PRODUCT_PACKED ? gemm_packed_count(b.rows, b.columns) : 0};
}

void run_product(const product *p, const real *packed, const real *bias, void *c)
{
    if (p->method == PRODUCT_PACKED) {
        gemm_problem problem = problem_of(p, gemm_packed(packed, p->b.rows, p->b.columns), bias, c);
        gemm_parallel(&problem);
    } else if (p->method == PRODUCT_IN_PLACE) {
        run_in_place(p, bias, c);
    } else if (p->method == PRODUCT_COLUMN) {
        run_column(p, bias, c);
#ifdef REAL_IS_DOUBLE
    } else if (p->method == PRODUCT_BLAS) {
        blas_multiply(c, for_blas(p->a), for_blas(p->b), bias);
#endif
    } else {
        run_as_dots(p, bias, c);
    }
}

/* The rows of b that are packed at once. Sums that are rounded to halves cannot be added to. */
static int64_t slab_rows(const product *p)
{
    if (holds_halves(p->c_dtype))
        return p->b.rows;
    int64_t row_bytes = max_int64(gemm_packed_count(1, p->b.columns), 1) * (int64_t)sizeof(real);
    return min_int64(p->b.rows, max_int64(SLAB_BYTES / SLAB_STEP / row_bytes, 1) * SLAB_STEP);
}

int64_t product_slab_count(const product *p)
{
    return p->packed_count > 0 ? gemm_packed_count(slab_rows(p), p->b.columns) : 0;
}

void run_product_in_slabs(const product *p, real *slab, void *c)
{
    if (p->packed_count == 0) {
        run_product(p, slab, NULL, c);
        return;
    }
    for (int64_t first = 0, rows = slab_rows(p); first < p->b.rows; first += rows) {
        product part = *p;
        part.a = shifted_matrix(p->a, first * p->a.column_stride);
        part.b = shifted_matrix(p->b, first * p->b.row_stride);
        part.a.columns = part.b.rows = min_int64(rows, p->b.rows - first);
        gemm_problem problem = problem_of(&part, gemm_pack_parallel(slab, part.b), NULL, c);
        problem.addend = first > 0 ? c : NULL;
        problem.addend_stride = problem.c_stride;
        gemm_parallel(&problem);
    }
}

bool is_small_product(strided_matrix a, strided_matrix b)
{
    return !holds_halves(a.dtype) && !holds_halves(b.dtype) && b.rows > 0 &&
           b.rows <= SMALL_DEPTH && a.rows * ceil_div(b.columns, VEC_WIDTH) <= SMALL_COST / b.rows;
}

/* Up to a vector of b's columns, from `first` on. */
ALWAYS_INLINE void load_panel(vec *panel, strided_matrix b, int64_t first)
{
    b = shifted_matrix(b, first * b.column_stride);
    b.columns = min_int64(b.columns - first, VEC_WIDTH);
    const real *from = b.data;
    if (b.columns == 1) {
        for (int64_t k = 0; k < b.rows; k++)
            panel[k] = vec_splat(from[k * b.row_stride]);
    } else if (b.column_stride == 1) {
        for (int64_t k = 0; k < b.rows; k++)
            panel[k] = vec_load_up_to(from + k * b.row_stride, b.columns);
    } else if (b.rows * b.columns > 4 * VEC_WIDTH) {
        gemm_pack((real *)panel, b);
    } else {
#pragma GCC unroll 1
        for (int64_t j = 0; j < b.columns; j++) {
#pragma GCC unroll 1
            for (int64_t k = 0; k < b.rows; k++)
                ((real *)(panel + k))[j] = from[k * b.row_stride + j * b.column_stride];
        }
    }
}

/* Where a row fits a vector, it is stored whole, over the rows after it, up to `end`. That is
 * faster than storing a part. */
ALWAYS_INLINE void multiply_by_panel(strided_matrix a, const vec *panel, real *c, int64_t columns,
                                     int64_t first, const real *end)
{
    for (int64_t row = 0; row < a.rows; row += SMALL_ROWS) {
        const real *rows[SMALL_ROWS];
        vec sums[SMALL_ROWS] = {0};
#pragma GCC unroll 4
        for (int i = 0; i < SMALL_ROWS; i++)
            rows[i] = (const real *)a.data + min_int64(row + i, a.rows - 1) * a.row_stride;
        for (int64_t k = 0; k < a.columns; k++) {
#pragma GCC unroll 4
            for (int i = 0; i < SMALL_ROWS; i++)
                sums[i] = vec_fma(vec_splat(rows[i][k * a.column_stride]), panel[k], sums[i]);
        }
#pragma GCC unroll 4
        for (int i = 0; i < SMALL_ROWS; i++) {
            if (row + i == a.rows)
                break;
            real *to = c + (row + i) * columns + first;
            if (columns == 1)
                *to = sums[i][0];
            else
                vec_store_up_to(to, sums[i], columns <= VEC_WIDTH ? end - to : columns - first);
        }
    }
}

void run_small_products(strided_matrix a, int64_t a_step, strided_matrix b, int64_t b_step, real *c,
                        int64_t count)
{
    vec panel[SMALL_DEPTH];
    memset(panel, 0, (size_t)b.rows * sizeof *panel);
    a.dtype = b.dtype = REAL_DTYPE;
    const real *end = c + count * a.rows * b.columns;
    for (int64_t i = 0; i < count; i++, c += a.rows * b.columns) {
        for (int64_t first = 0; first < b.columns; first += VEC_WIDTH) {
            load_panel(panel, shifted_matrix(b, i * b_step), first);
            multiply_by_panel(shifted_matrix(a, i * a_step), panel, c, b.columns, first, end);
        }
    }
}
