#include "libtensor/cpu/blas.h"

#ifdef WICK_BLAS

#include <cblas.h>
#include <limits.h>
#include <omp.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "libtensor/os/parallel.h"
#include "libtensor/tensor/dims.h"

/* In multiply-adds. */
enum {
    SMALLEST_PRODUCT = 4096,
    BLAS_GRAIN = 131072
};

static int most_calls; /* at a time; 0 if OpenBLAS cannot be used */
static _Atomic int running_calls;

/* A call that the fork cut short may hold one of OpenBLAS's locks. */
static void after_fork_in_child(void)
{
    if (running_calls > 0)
        most_calls = 0;
}

/* The pthread build has threads of its own, and the serial one is not thread-safe. This one has a
 * spare buffer for each thread that it was built for, and may crash when it runs out of them. */
static void inspect_openblas(void)
{
    static const char key[] = "MAX_THREADS=";
    const char *setting = strstr(openblas_get_config(), key);
    if (setting && openblas_get_parallel() == OPENBLAS_OPENMP &&
        pthread_atfork(NULL, NULL, after_fork_in_child) == 0)
        most_calls = (int)strtol(setting + strlen(key), NULL, 10);
}

static bool can_use_openblas(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, inspect_openblas);
    return most_calls > 0;
}

/* Until leave_openblas, which takes the result, OpenBLAS computes on this thread alone. It takes
 * its thread count from an OpenMP setting that each thread has for itself. */
static int enter_openblas(void)
{
    int calls = running_calls;
    while (calls >= most_calls ||
           !atomic_compare_exchange_strong(&running_calls, &calls, calls + 1)) {
        if (calls >= most_calls)
            sched_yield();
        calls = running_calls;
    }
    int host_threads = omp_get_max_threads();
    omp_set_num_threads(1);
    return host_threads;
}

static void leave_openblas(int host_threads)
{
    omp_set_num_threads(host_threads);
    running_calls--;
}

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
    return !this_thread.blas_forbidden &&
           (double)(a.rows * b.columns) * (double)b.rows >= SMALLEST_PRODUCT &&
           has_blas_layout(a) && has_blas_layout(b) && can_use_openblas();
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

    int host_threads = enter_openblas();
    cblas_dgemm(CblasRowMajor, is_by_rows(a) ? CblasNoTrans : CblasTrans,
                is_by_rows(b) ? CblasNoTrans : CblasTrans, (int)(end - begin), (int)b.columns,
                (int)b.rows, 1, a.data + begin * a.row_stride, (int)leading_stride(a), b.data,
                (int)leading_stride(b), job->bias ? 1 : 0, job->c + begin * b.columns,
                (int)b.columns);
    leave_openblas(host_threads);
}

/* For one row, dgemm would spend its time packing b. */
static void multiply_one_row(double *c, blas_matrix a, blas_matrix b, const double *bias)
{
    if (bias)
        memcpy(c, bias, (size_t)b.columns * sizeof(double));
    int host_threads = enter_openblas();
    cblas_dgemv(is_by_rows(b) ? CblasRowMajor : CblasColMajor, CblasTrans, (int)b.rows,
                (int)b.columns, 1, b.data, (int)leading_stride(b), a.data, (int)a.column_stride,
                bias ? 1 : 0, c, 1);
    leave_openblas(host_threads);
}

void blas_multiply(double *c, blas_matrix a, blas_matrix b, const double *bias)
{
    if (a.rows == 1) {
        multiply_one_row(c, a, b, bias);
        return;
    }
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
