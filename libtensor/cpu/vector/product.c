#include "libtensor/cpu/vector/product.h"

#include "libtensor/cpu/blas.h"
#include "libtensor/os/parallel.h"
#include "libtensor/tensor/dims.h"

enum {
    FEW = 4,         /* rows or columns, up to which dot products are faster */
    DOT_GROUP = 4,   /* dot products that share their loads */
    DOT_BLOCK = 4096 /* terms that are summed apart, which keeps long sums accurate */
};

/* The dot products of each of a few rows with each of many. In both, a row's numbers are adjacent.
 */
typedef struct dots {
    strided_matrix few, many; /* of one dtype */
    void *c;
    wk_dtype c_dtype;
    int64_t few_stride, many_stride; /* in c */
    const real *bias;
    bool few_are_rows; /* of c */
} dots;

ALWAYS_INLINE void add_terms(vec *sums, const void *shared, const void *const *rows, int64_t at,
                             int64_t count, wk_dtype dtype)
{
    vec factor = vec_load_as(dtype, shared, at, count);
#pragma GCC unroll 4
    for (int j = 0; j < DOT_GROUP; j++)
        sums[j] = vec_fma(factor, vec_load_as(dtype, rows[j], at, count), sums[j]);
}

ALWAYS_INLINE int64_t add_whole_vectors(vec *sums, const void *shared, const void *const *rows,
                                        int64_t k, int64_t end, wk_dtype dtype)
{
    for (; k + VEC_WIDTH <= end; k += VEC_WIDTH)
        add_terms(sums, shared, rows, k, VEC_WIDTH, dtype);
    return k;
}

ALWAYS_INLINE void dot_group(real *results, const void *shared, const void *const *rows,
                             int64_t depth, wk_dtype dtype)
{
    vec totals[DOT_GROUP] = {0};
    for (int64_t k = 0; k < depth;) {
        vec sums[DOT_GROUP] = {0};
        int64_t end = min_int64(k + DOT_BLOCK, depth);
        if (!holds_halves(dtype))
            k = add_whole_vectors(sums, shared, rows, k, end, REAL_DTYPE);
        else if (dtype == WK_FLOAT16)
            k = add_whole_vectors(sums, shared, rows, k, end, WK_FLOAT16);
        else
            k = add_whole_vectors(sums, shared, rows, k, end, WK_BFLOAT16);
        if (k < end)
            add_terms(sums, shared, rows, k, end - k, dtype);
        k = end;
        for (int j = 0; j < DOT_GROUP; j++)
            totals[j] += sums[j];
    }
    for (int j = 0; j < DOT_GROUP; j++)
        results[j] = vec_sum(totals[j]);
}

static void run_dot_groups(void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    const dots job = *(const dots *)context;
    strided_matrix few = job.few, many = job.many;
    for (int64_t first = begin * DOT_GROUP; first < end * DOT_GROUP; first += DOT_GROUP) {
        /* A short group computes its last row again. */
        int64_t row_of[DOT_GROUP];
        const void *rows[DOT_GROUP];
        for (int j = 0; j < DOT_GROUP; j++) {
            row_of[j] = min_int64(first + j, many.rows - 1);
            rows[j] = shifted_matrix(many, row_of[j] * many.row_stride).data;
        }
        for (int64_t i = 0; i < few.rows; i++) {
            real results[DOT_GROUP];
            dot_group(results, shifted_matrix(few, i * few.row_stride).data, rows, few.columns,
                      many.dtype);
#pragma GCC unroll 1
            for (int j = 0; j < DOT_GROUP; j++) {
                real sum = results[j] + (job.bias ? job.bias[job.few_are_rows ? row_of[j] : i] : 0);
                store_one_as(job.c_dtype, job.c, i * job.few_stride + row_of[j] * job.many_stride,
                             sum);
            }
        }
    }
}

static void run_dots(const product *p, const real *bias, void *c)
{
    int64_t columns = p->b.columns;
    strided_matrix b = transposed_matrix(p->b);
    dots job = p->method == PRODUCT_FEW_ROWS
                   ? (dots){p->a, b, c, p->c_dtype, columns, 1, bias, true}
                   : (dots){b, p->a, c, p->c_dtype, 1, columns, bias, false};
    int64_t grain = ceil_div(ELEMENTWISE_GRAIN, DOT_GROUP * max_int64(p->b.rows, 1));
    parallel_for(ceil_div(job.many.rows, DOT_GROUP), grain, run_dot_groups, &job);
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
    if (a.rows > 1 && blas_suits(for_blas(a), for_blas(b)))
        return PRODUCT_BLAS;
#endif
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
        run_dots(p, bias, c);
    }
}
