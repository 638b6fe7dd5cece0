#include "libtensor/cpu/blas.h"

#ifdef WICK_BLAS

#include <cblas.h>
#include <limits.h>
#include <omp.h>
#include <string.h>

#include "libtensor/os/parallel.h"
#include "libtensor/tensor/dims.h"

/* In multiply-adds. */
enum {
    SMALLEST_PRODUCT = 4096,
    BLAS_GRAIN = 131072
};

static bool is_by_rows(blas_matrix m)
{
    return m.column_stride == 1 && m.row_stride >= m.columns;
}

static int64_t leading_stride(blas_matrix m)
{
    return is_by_rows(m) ? m.row_stride : m.column_stride;
}

static bool has_blas_layout(blas_matrix m)
{
    bool by_columns = m.row_stride == 1 && m.column_stride >= m.rows;
    return (is_by_rows(m) || by_columns) && leading_stride(m) <= INT_MAX && m.rows <= INT_MAX &&
           m.columns <= INT_MAX;
}

bool blas_suits(blas_matrix a, blas_matrix b)
{
    /* The pthread build has threads of its own, and the serial one is not thread-safe. */
    return !this_thread.blas_forbidden &&
           (double)(a.rows * b.columns) * (double)b.rows >= SMALLEST_PRODUCT &&
           has_blas_layout(a) && has_blas_layout(b) && openblas_get_parallel() == OPENBLAS_OPENMP;
}

typedef struct blas_job {
    double *c;
    blas_matrix a, b;
    const double *bias;
} blas_job;

static void multiply_rows(void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    const blas_job *job = context;
    blas_matrix a = job->a, b = job->b;
    for (int64_t i = begin; job->bias && i < end; i++)
        memcpy(job->c + i * b.columns, job->bias, (size_t)b.columns * sizeof(double));

    /* OpenBLAS takes its thread count from this thread's OpenMP setting. */
    int host_threads = omp_get_max_threads();
    omp_set_num_threads(1);
    cblas_dgemm(CblasRowMajor, is_by_rows(a) ? CblasNoTrans : CblasTrans,
                is_by_rows(b) ? CblasNoTrans : CblasTrans, (int)(end - begin), (int)b.columns,
                (int)b.rows, 1, a.data + begin * a.row_stride, (int)leading_stride(a), b.data,
                (int)leading_stride(b), job->bias ? 1 : 0, job->c + begin * b.columns,
                (int)b.columns);
    omp_set_num_threads(host_threads);
}

void blas_multiply(double *c, blas_matrix a, blas_matrix b, const double *bias)
{
    enum {
        FEWEST_ROWS = 8 /* for a thread, since each packs all of b */
    };
    int64_t grain = max_int64(ceil_div(BLAS_GRAIN, b.rows * b.columns), FEWEST_ROWS);
    parallel_for(a.rows, grain, multiply_rows, &(blas_job){c, a, b, bias});
}

#else

bool blas_suits(blas_matrix a, blas_matrix b)
{
    (void)a, (void)b;
    return false;
}

void blas_multiply(double *c, blas_matrix a, blas_matrix b, const double *bias)
{
    (void)c, (void)a, (void)b, (void)bias;
}

#endif
