#include "libtensor/ops/update.h"

#include "libtensor/cpu/convert.h"
#include "libtensor/cpu/iterator.h"
#include "libtensor/cpu/simd/vec_half.h"
#include "libtensor/dispatch/kernel.h"
#include "libtensor/os/parallel.h"

#ifdef __SSE__
#include <xmmintrin.h>
#endif

enum {
    UPDATE_GRAIN = ELEMENTWISE_GRAIN / 2,
    CHUNK = 512
};

/* Dense rows of the inputs, in the op's order. */
typedef struct update_rows {
    void *items[UPDATE_INPUT_COUNT];
    wk_dtype dtype; /* of the first two; the others are reals */
} update_rows;

typedef void update_row(update_rows rows, int64_t count, const update_attrs *attrs);

/* Stores and returns decay * state + share * value. */
ALWAYS_INLINE vec blend(real *state, int64_t count, real decay, real share, vec value)
{
    vec blended = vec_fma(vec_load_up_to(state, count), vec_splat(decay), share * value);
    vec_store_up_to(state, blended, count);
    return blended;
}

ALWAYS_INLINE bool holds_floats(update_rows rows)
{
    return sizeof(real) == sizeof(float) && rows.dtype == REAL_DTYPE;
}

#define UPDATE_VECTOR(dtype, lanes, ...)                                                          \
    do {                                                                                          \
        const int64_t left = lanes;                                                               \
        vec p = vec_load_as(dtype, rows.items[0], i, left);                                       \
        vec g = sign * vec_load_as(dtype, rows.items[1], i, left);                                \
        if (decay != 0)                                                                           \
            g = vec_fma(p, vec_splat(decay), g);                                                  \
        vec direction;                                                                            \
        __VA_ARGS__                                                                               \
        vec_store_as(dtype, rows.items[0], i, vec_fma(direction, vec_splat(-lr), kept *p), left); \
    } while (0)

/* Runs the statements for each vector, with `p` the parameter, `g` the gradient after its sign and
 * weight decay, and `left` elements from `i` on. They set `direction`, which p moves against. Whole
 * vectors of float32 have a loop with no tests of that. */
#define FOR_EACH_VECTOR(...)                                                      \
    const real lr = (real)attrs->lr, decay = (real)attrs->weight_decay;           \
    const real sign = attrs->maximize ? -1 : 1, kept = (real)(1 - attrs->shrink); \
    int64_t i = 0;                                                                \
    for (; holds_floats(rows) && i + VEC_WIDTH <= count; i += VEC_WIDTH)          \
        UPDATE_VECTOR(REAL_DTYPE, VEC_WIDTH, __VA_ARGS__);                        \
    for (; i < count; i += VEC_WIDTH)                                             \
        UPDATE_VECTOR(rows.dtype, count - i, __VA_ARGS__);

static void sgd_row(update_rows rows, int64_t count, const update_attrs *attrs)
{
    real *buffer = rows.items[2];
    const real momentum = (real)attrs->momentum, share = (real)(1 - attrs->dampening);
    const bool nesterov = attrs->nesterov;
    FOR_EACH_VECTOR({
        direction = buffer ? blend(buffer + i, left, momentum, share, g) : g;
        if (buffer && nesterov)
            direction = vec_fma(direction, vec_splat(momentum), g);
    })
}

static void adam_row(update_rows rows, int64_t count, const update_attrs *attrs)
{
    real *means = rows.items[2], *squares = rows.items[3], *peaks = rows.items[4];
    const real beta1 = (real)attrs->momentum, share1 = (real)(1 - attrs->momentum);
    const real beta2 = (real)attrs->square_decay, share2 = (real)(1 - attrs->square_decay);
    const vec root_scale = vec_splat((real)attrs->root_scale), eps = vec_splat((real)attrs->eps);
    FOR_EACH_VECTOR({
        vec mean = blend(means + i, left, beta1, share1, g);
        vec square = blend(squares + i, left, beta2, share2, g * g);
        if (peaks) {
            square = vec_max(vec_load_up_to(peaks + i, left), square);
            vec_store_up_to(peaks + i, square, left);
        }
        direction = mean / vec_fma(vec_sqrt(square), root_scale, eps);
    })
}

static void rmsprop_row(update_rows rows, int64_t count, const update_attrs *attrs)
{
    real *squares = rows.items[2], *buffer = rows.items[3], *means = rows.items[4];
    const real alpha = (real)attrs->square_decay, share = (real)(1 - attrs->square_decay);
    const real momentum = (real)attrs->momentum, eps = (real)attrs->eps;
    FOR_EACH_VECTOR({
        vec square = blend(squares + i, left, alpha, share, g * g);
        if (means) {
            vec mean = blend(means + i, left, alpha, share, g);
            square -= mean * mean;
        }
        direction = g / (vec_sqrt(square) + eps);
        if (buffer)
            direction = blend(buffer + i, left, momentum, 1, direction);
    })
}

static void adagrad_row(update_rows rows, int64_t count, const update_attrs *attrs)
{
    real *sums = rows.items[2];
    const real offset = (real)attrs->square_offset, eps = (real)attrs->eps;
    FOR_EACH_VECTOR(
        { direction = g / (vec_sqrt(blend(sums + i, left, 1, 1, g * g + offset)) + eps); })
}

typedef struct update_job {
    update_row *row;
    const update_attrs *attrs;
    iterator walk;
    int inputs[UPDATE_INPUT_COUNT]; /* which one each operand of the walk is */
    wk_dtype dtypes[UPDATE_INPUT_COUNT];
    wk_dtype row_dtype; /* as in update_rows */
} update_job;

static wk_dtype dtype_in_rows(const update_job *job, int operand)
{
    return operand < 2 ? job->row_dtype : REAL_DTYPE;
}

static bool is_buffered(const update_job *job, const int64_t *strides, int operand)
{
    wk_dtype dtype = dtype_in_rows(job, operand);
    return strides[operand] != stored_size(dtype) || job->dtypes[operand] != dtype;
}

/* Operands with gaps or of another dtype go through buffers, a chunk at a time. */
static void visit_row(void *context, char *const *data, const int64_t *strides, int64_t count)
{
    const update_job *job = context;
    real buffers[UPDATE_INPUT_COUNT][CHUNK];
    int64_t chunk = count;
    for (int k = 0; k < job->walk.operand_count; k++)
        chunk = is_buffered(job, strides, k) ? CHUNK : chunk;

    for (int64_t done = 0; done < count; done += chunk) {
        int64_t length = min_int64(chunk, count - done);
        update_rows rows = {.dtype = job->row_dtype};
        strided_row own[UPDATE_INPUT_COUNT], dense[UPDATE_INPUT_COUNT];
        for (int k = 0; k < job->walk.operand_count; k++) {
            own[k] = dense[k] =
                (strided_row){data[k] + done * strides[k], strides[k], job->dtypes[k]};
            if (is_buffered(job, strides, k)) {
                dense[k] = (strided_row){(char *)buffers[k], stored_size(dtype_in_rows(job, k)),
                                         dtype_in_rows(job, k)};
                convert_row(dense[k], own[k], length);
            }
            rows.items[job->inputs[k]] = dense[k].data;
        }
        job->row(rows, length, job->attrs);
        for (int k = 0; k < job->walk.operand_count; k++) {
            if (job->inputs[k] != 1 && dense[k].data != own[k].data)
                convert_row(own[k], dense[k], length);
        }
    }
}

/* The averages of a gradient that stays 0 decay into denormals, which x86 handles many times more
 * slowly. So they count as 0 here, and the thread's setting is then put back. */
static void update_range(void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    update_job *job = context;
#ifdef __SSE__
    const unsigned flush_denormals = 0x8040;
    unsigned setting = _mm_getcsr();
    _mm_setcsr(setting | flush_denormals);
    iterator_run(&job->walk, begin, end, visit_row, job);
    _mm_setcsr(setting);
#else
    iterator_run(&job->walk, begin, end, visit_row, job);
#endif
}

static void run_update(const op_call *call, update_row *row)
{
    update_job job;
    job.row = row;
    job.attrs = call->attrs;
    wk_dtype dtype = call->inputs[0]->dtype;
    job.row_dtype = holds_halves(dtype) && call->inputs[1]->dtype == dtype ? dtype : REAL_DTYPE;
    const wk_tensor *operands[UPDATE_INPUT_COUNT];
    int count = 0;
    for (int i = 0; i < UPDATE_INPUT_COUNT; i++) {
        if (call->inputs[i]) {
            job.inputs[count] = i;
            job.dtypes[count] = call->inputs[i]->dtype;
            operands[count++] = call->inputs[i];
        }
    }
    iterator_init(&job.walk, operands, count);
    parallel_for(job.walk.count, UPDATE_GRAIN, update_range, &job);
}

static void run_sgd(const op_call *call)
{
    run_update(call, sgd_row);
}

static void run_adam(const op_call *call)
{
    run_update(call, adam_row);
}

static void run_rmsprop(const op_call *call)
{
    run_update(call, rmsprop_row);
}

static void run_adagrad(const op_call *call)
{
    run_update(call, adagrad_row);
}

const kernel PER_VARIANT(update_kernels)[] = {
    {&sgd_update_op, run_sgd, .takes_halves = all_operands},
    {&adam_update_op, run_adam, .takes_halves = all_operands},
    {&rmsprop_update_op, run_rmsprop, .takes_halves = all_operands},
    {&adagrad_update_op, run_adagrad, .takes_halves = all_operands},
    {0},
};
