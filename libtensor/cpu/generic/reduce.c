#include "libtensor/ops/reduce.h"
#include "libtensor/cpu/convert.h"
#include "libtensor/cpu/iterator.h"
#include "libtensor/kernel.h"

typedef struct sum_job {
    iterator terms; /* the reduced dimensions */
    wk_dtype dtype;
    double real_sum;
    uint64_t integer_sum;
} sum_job;

static void add_terms(void *context, char *const *data, const int64_t *strides, int64_t count)
{
    sum_job *job = context;
    for (int64_t i = 0; i < count; i++) {
        if (is_floating(job->dtype))
            job->real_sum += load_real(job->dtype, data[0] + i * strides[0]);
        else
            job->integer_sum += (uint64_t)load_integer(job->dtype, data[0] + i * strides[0]);
    }
}

static void sum_each(void *context, char *const *data, const int64_t *strides, int64_t count)
{
    sum_job job = *(const sum_job *)context;
    for (int64_t i = 0; i < count; i++) {
        job.real_sum = 0;
        job.integer_sum = 0;
        job.terms.data[0] = data[1] + i * strides[1];
        iterator_run(&job.terms, 0, job.terms.count, add_terms, &job);
        if (is_floating(job.dtype))
            store_real(job.dtype, data[0] + i * strides[0], job.real_sum);
        else
            store_integer(job.dtype, data[0] + i * strides[0], (int64_t)job.integer_sum);
    }
}

static void run_sum(const op_call *call)
{
    const reduce_attrs *attrs = call->attrs;
    const wk_tensor *x = call->inputs[0];
    wk_tensor kept = *x;
    wk_tensor reduced = *x;
    kept.numel = reduced.numel = 1;
    kept.contiguous = reduced.contiguous = false;
    for (int d = 0; d < x->rank; d++) {
        (attrs->dims >> d & 1 ? &kept : &reduced)->sizes[d] = 1;
        kept.numel *= kept.sizes[d];
        reduced.numel *= reduced.sizes[d];
    }
    wk_tensor output = dense_tensor_over(call->outputs[0]->data, x->dtype, &kept);
    sum_job job = {.dtype = x->dtype};
    iterator sums;
    iterator_init(&job.terms, WK_ARRAY(const wk_tensor *, &reduced), 1);
    iterator_init(&sums, WK_ARRAY(const wk_tensor *, &output, &kept), 2);
    iterator_run(&sums, 0, sums.count, sum_each, &job);
}

const kernel reduce_kernels[] = {
    {&sum_op, .run = run_sum},
    {0},
};
