/* Layer and RMS norm. A row is read from memory once, and then again from the cache. */
#include <math.h>
#include <string.h>

#include "libtensor/cpu/staging.h"
#include "libtensor/cpu/vector/half_lines.h"
#include "libtensor/ops/norm.h"
#include "libtensor/os/parallel.h"

enum {
    CHUNK_LENGTH = 64 * VEC_WIDTH /* summed as reals, before the sums are added up as doubles */
        ,
    BATCH_LENGTH = 2048 /* of the few rows that each step of the forward pass runs over */
};

typedef struct row_job {
    const norm_attrs *attrs;
    int64_t rows, length, padded_length, grain;
    wk_dtype dtype; /* of these three */
    const void *x, *grad;
    void *result;
    const real *weight, *bias;
    real *means, *inverse_stds;
    real *wide_rows; /* for halves, and an activation's gradient: [workers, wide_length] */
    int64_t wide_length;
    real *parameter_grads; /* [workers, 2, padded_length] */
    void *copies[NORM_BIAS + 1], *saved_bias_copy;
} row_job;

static row_job take_job(const op_call *call, workspace *space)
{
    const wk_tensor *x = call->inputs[NORM_X];
    row_job job = {.attrs = call->attrs, .dtype = x->dtype, .result = call->outputs[0]->data};
    job.rows = dims_product(shape_of(x), 0, x->rank - job.attrs->dims);
    job.length = dims_product(shape_of(x), x->rank - job.attrs->dims, x->rank);
    job.padded_length = (int64_t)(align_size((size_t)job.length * sizeof(real)) / sizeof(real));
    job.grain = ceil_div(ELEMENTWISE_GRAIN / 2, max_int64(job.length, 1));
    for (int i = 0; i < COUNT_OF(job.copies); i++)
        job.copies[i] = take_contiguous(space, call->inputs[i]);
    if (call->op == &layer_norm_backward_op)
        job.parameter_grads =
            workspace_take(space, 2 * job.padded_length * parallel_workers(), sizeof(real));
    job.wide_length = max_int64(2 * job.padded_length, BATCH_LENGTH);
    job.saved_bias_copy = take_contiguous(space, optional_input(call, NORM_SAVED_BIAS));
    if (holds_halves(job.dtype) ||
        (job.attrs->activation.row && call->op == &layer_norm_backward_op))
        job.wide_rows = workspace_take(space, job.wide_length * parallel_workers(), sizeof(real));
    return job;
}

static void prepare_layer_norm(op_call *call)
{
    workspace space = {0};
    take_job(call, &space);
    call->scratch_size = space.size;
}

static row_job start_job(const op_call *call)
{
    row_job job = take_job(call, &(workspace){call->scratch, 0});
    job.x = read_contiguous(call->inputs[NORM_X], job.copies[NORM_X]);
    job.weight = read_contiguous(call->inputs[NORM_WEIGHT], job.copies[NORM_WEIGHT]);
    return job;
}

/* Rows of x or of the gradient as reals. Halves go to the worker's buffer, from `place` on. */
ALWAYS_INLINE const real *read_rows(const row_job *job, const void *data, int64_t first,
                                    int64_t count, int worker, int64_t place)
{
    const void *rows = element_at(data, first * job->length, job->dtype);
    if (!holds_halves(job->dtype))
        return rows;
    real *wide = job->wide_rows + worker * job->wide_length + place;
    widen_row(wide, rows, count * job->length, job->dtype);
    return wide;
}

/* x - center, with zeros in the lanes from `count` on. */
ALWAYS_INLINE vec load_centered(const real *x, real center, int64_t count)
{
    if (count >= VEC_WIDTH)
        return vec_load(x) - center;
    vec centers = vec_splat(center);
    return vec_load_partial(x, count) - vec_load_partial((const real *)&centers, count);
}

ALWAYS_INLINE vec load_or(const real *items, int64_t index, int64_t count, real fallback)
{
    return items ? vec_load_up_to(items + index, count) : vec_splat(fallback);
}

/* The sum of x - center, or of its squares. */
ALWAYS_INLINE double sum_row(const real *x, int64_t length, real center, bool squares)
{
    double total = 0;
    for (int64_t start = 0; start < length; start += CHUNK_LENGTH) {
        vec sum = {0};
        for (int64_t i = start; i < min_int64(start + CHUNK_LENGTH, length); i += VEC_WIDTH) {
            vec d = load_centered(x + i, center, length - i);
            sum += squares ? d * d : d;
        }
        total += vec_sum(sum);
    }
    return total;
}

/* Stores a row at element `at` of `to`. */
ALWAYS_INLINE void normalize_row(const row_job *job, int64_t row, const real *x, void *to,
                                 int64_t at, wk_dtype dtype)
{
    const int64_t length = job->length;
    real mean = job->means[row], inverse_std = job->inverse_stds[row];
    for (int64_t i = 0; i < length; i += VEC_WIDTH) {
        vec value = (vec_load_up_to(x + i, length - i) - mean) * inverse_std;
        value = vec_fma(value, load_or(job->weight, i, length - i, 1),
                        load_or(job->bias, i, length - i, 0));
        vec_store_as(dtype, to, at + i, value, length - i);
    }
}

static void normalize_rows(void *context, int64_t begin, int64_t end, int worker)
{
    const row_job job = *(const row_job *)context;
    const int64_t length = job.length;
    const double share = 1 / (double)max_int64(length, 1);
    /* Each step runs over a few rows, whose long chains of dependent operations then overlap. */
    const int64_t batch = max_int64(BATCH_LENGTH / max_int64(length, 1), 1);
    for (int64_t first = begin; first < end; first += batch) {
        int64_t last = min_int64(first + batch, end);
        const real *x = read_rows(&job, job.x, first, last - first, worker, 0);
        for (int64_t row = first; row < last; row++)
            job.means[row] =
                job.attrs->centered
                    ? (real)(sum_row(x + (row - first) * length, length, 0, false) * share)
                    : 0;
        for (int64_t row = first; row < last; row++) {
            double variance =
                sum_row(x + (row - first) * length, length, job.means[row], true) * share;
            job.inverse_stds[row] = 1 / REAL_FUNCTION(sqrt)((real)(variance + job.attrs->eps));
        }
        for (int64_t row = first; row < last; row++)
            normalize_row(&job, row, x + (row - first) * length, job.result, row * length,
                          job.dtype);
        if (job.attrs->activation.row)
            activate(&job.attrs->activation, (real *)job.result + first * length, NULL,
                     (last - first) * length);
    }
}

static void run_layer_norm(const op_call *call)
{
    row_job job = start_job(call);
    job.bias = read_contiguous(call->inputs[NORM_BIAS], job.copies[NORM_BIAS]);
    job.means = call->outputs[NORM_MEAN]->data;
    job.inverse_stds = call->outputs[NORM_INVERSE_STD]->data;
    parallel_for(job.rows, job.grain, normalize_rows, &job);
}

/* A row of the gradient of the activation's input, in the worker's buffer. */
static __attribute__((noinline)) const real *
undo_activation(const row_job *job, int64_t row, const real *x, const real *grad, int worker)
{
    real *inputs = job->wide_rows + worker * job->wide_length;
    real *result = inputs + job->padded_length;
    const bound_row *activation = &job->attrs->activation;
    normalize_row(job, row, x, inputs, 0, REAL_DTYPE);
    activation->row(result, WK_ARRAY(const void *, inputs, grad), job->length, activation->attrs);
    return result;
}

ALWAYS_INLINE void differentiate_row(const row_job *job, int64_t row, int worker, real *weight_grad,
                                     real *bias_grad)
{
    const int64_t length = job->length;
    const real *x = read_rows(job, job->x, row, 1, worker, 0);
    const real *grad = read_rows(job, job->grad, row, 1, worker, job->padded_length);
    if (job->attrs->activation.row)
        grad = undo_activation(job, row, x, grad, worker);
    const real mean = job->means[row], inverse_std = job->inverse_stds[row];
    double along_ones = 0, along_x = 0;
    for (int64_t start = 0; start < length; start += CHUNK_LENGTH) {
        vec sum = {0}, products = {0};
        for (int64_t i = start; i < min_int64(start + CHUNK_LENGTH, length); i += VEC_WIDTH) {
            vec normal = load_centered(x + i, mean, length - i) * inverse_std;
            vec g = vec_load_up_to(grad + i, length - i);
            vec_store(weight_grad + i, vec_fma(g, normal, vec_load(weight_grad + i)));
            vec_store(bias_grad + i, g + vec_load(bias_grad + i));
            g *= load_or(job->weight, i, length - i, 1);
            sum += g;
            products = vec_fma(g, normal, products);
        }
        along_ones += vec_sum(sum);
        along_x += vec_sum(products);
    }
    real share = -inverse_std / (real)length;
    vec shift = vec_splat(job->attrs->centered ? (real)along_ones * share : 0);
    vec scale = vec_splat((real)along_x * share * inverse_std);
    for (int64_t i = 0; i < length; i += VEC_WIDTH) {
        vec g = vec_load_up_to(grad + i, length - i) * load_or(job->weight, i, length - i, 1);
        vec rest = vec_fma(vec_load_up_to(x + i, length - i) - mean, scale, shift);
        vec_store_as(job->dtype, job->result, row * length + i,
                     vec_fma(g, vec_splat(inverse_std), rest), length - i);
    }
}

static void differentiate_rows(void *context, int64_t begin, int64_t end, int worker)
{
    const row_job job = *(const row_job *)context;
    real *weight_grad = job.parameter_grads + 2 * job.padded_length * worker;
    for (int64_t row = begin; row < end; row++)
        differentiate_row(&job, row, worker, weight_grad, weight_grad + job.padded_length);
}

static void run_layer_norm_backward(const op_call *call)
{
    row_job job = start_job(call);
    job.grad = read_contiguous(call->inputs[NORM_GRAD], job.copies[NORM_GRAD]);
    job.bias = read_contiguous(optional_input(call, NORM_SAVED_BIAS), job.saved_bias_copy);
    job.means = call->inputs[NORM_SAVED_MEAN]->data;
    job.inverse_stds = call->inputs[NORM_SAVED_INVERSE_STD]->data;
    int64_t stride = 2 * job.padded_length, workers = parallel_range_count(job.rows, job.grain);
    // NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): only `prepare` has no scratch
    memset(job.parameter_grads, 0, (size_t)(stride * workers) * sizeof(real));
    parallel_for(job.rows, job.grain, differentiate_rows, &job);
    for (int64_t worker = 1; worker < workers; worker++) {
        for (int64_t i = 0; i < stride; i++)
            job.parameter_grads[i] += job.parameter_grads[worker * stride + i];
    }
    size_t size = (size_t)job.length * sizeof(real);
    memcpy(call->outputs[NORM_WEIGHT]->data, job.parameter_grads, size);
    memcpy(call->outputs[NORM_BIAS]->data, job.parameter_grads + job.padded_length, size);
}

static operand_set halves_of_backward(const op_call *call)
{
    return first_operands(call) | INPUT_BIT(NORM_GRAD);
}

const kernel PER_VARIANT(norm_rows_kernels)[] = {
    {&layer_norm_op, run_layer_norm, prepare_layer_norm, TAKES_HALVES(first_operands)},
    {&rms_norm_op, run_layer_norm, prepare_layer_norm, TAKES_HALVES(first_operands)},
    {&layer_norm_backward_op, run_layer_norm_backward, prepare_layer_norm,
     TAKES_HALVES(halves_of_backward)},
    {0},
};
