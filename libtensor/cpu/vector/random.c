#include "libtensor/ops/random.h"

#include "libtensor/cpu/convert.h"
#include "libtensor/cpu/dense_loops.h"
#include "libtensor/cpu/philox.h"
#include "libtensor/cpu/simd/vec_half.h"
#include "libtensor/cpu/simd/vec_special.h"
#include "libtensor/dispatch/kernel.h"
#include "libtensor/os/parallel.h"

enum {
    BLOCK_LENGTH = PHILOX_BLOCK * sizeof(uint32_t) / sizeof(real),
    RANDOM_GRAIN = 8192
};

typedef struct noise_job noise_job;

/* Turns BLOCK_LENGTH numbers of [0, 1) into the `count` elements of the output from `first` on. */
typedef void block_shaper(const noise_job *job, real *units, int64_t first, int64_t count);

struct noise_job {
    block_shaper *shape;
    wk_dtype dtype;
    void *output;
    real offset, scale;
    real limit;        /* the largest uniform value, or dropout's probability */
    const void *input; /* dropout's, like `factors` */
    void *factors;
    int64_t count;
    random_state source;
};

static void shape_blocks(void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    const noise_job *job = context;
    for (int64_t block = begin; block < end; block++) {
        uint32_t words[PHILOX_BLOCK];
        real units[BLOCK_LENGTH];
        find_dense_loops()->philox_block(job->source, block, words);
        for (int64_t i = 0; i < BLOCK_LENGTH; i++) {
#ifdef REAL_IS_DOUBLE
            units[i] = unit_double(join_words(words + 2 * i));
#else
            units[i] = (real)(int32_t)(words[i] >> 8) * 0x1p-24F;
#endif
        }
        int64_t first = block * BLOCK_LENGTH;
        job->shape(job, units, first, min_int64(BLOCK_LENGTH, job->count - first));
    }
}

static void run_job(const op_call *call, noise_job job)
{
    job.dtype = call->outputs[0]->dtype;
    job.output = call->outputs[0]->data;
    job.count = call->outputs[0]->numel;
    job.source = take_random_stream();
    parallel_for(ceil_div(job.count, BLOCK_LENGTH), RANDOM_GRAIN / BLOCK_LENGTH, shape_blocks,
                 &job);
}

static void shape_uniform(const noise_job *job, real *units, int64_t first, int64_t count)
{
    for (int64_t i = 0; i < count; i += VEC_WIDTH) {
        vec value = job->offset + job->scale * vec_load(units + i);
        vec_store_as(job->dtype, job->output, first + i, vec_min(value, vec_splat(job->limit)),
                     count - i);
    }
}

static void run_uniform(const op_call *call)
{
    const noise_attrs *attrs = call->attrs;
    run_job(call, (noise_job){shape_uniform, .offset = (real)attrs->offset,
                              .scale = (real)attrs->scale, .limit = (real)largest_uniform(attrs)});
}

/* The Box-Muller transform, which pairs the two halves of a block. */
static void shape_normal(const noise_job *job, real *units, int64_t first, int64_t count)
{
    real *angles = units + BLOCK_LENGTH / 2;
    for (int64_t i = 0; i < min_int64(count, BLOCK_LENGTH / 2); i += VEC_WIDTH) {
        vec radius = vec_sqrt(-2 * vec_log(1 - vec_load(units + i)));
        vec angle = (real)(2 * M_PI) * vec_load(angles + i);
#ifdef REAL_IS_DOUBLE
        vec cosine = vec_each_lane(cos, angle), sine = vec_each_lane(sin, angle);
#else
        angle_parts parts = split_angle(angle);
        vec cosine = sine_of(parts, 1), sine = sine_of(parts, 0);
#endif
        vec_store(units + i, radius * cosine);
        vec_store(angles + i, radius * sine);
    }
    for (int64_t i = 0; i < count; i += VEC_WIDTH)
        vec_store_as(job->dtype, job->output, first + i,
                     job->offset + job->scale * vec_load(units + i), count - i);
}

static void run_normal(const op_call *call)
{
    const noise_attrs *attrs = call->attrs;
    run_job(call,
            (noise_job){shape_normal, .offset = (real)attrs->offset, .scale = (real)attrs->scale});
}

static void shape_dropout(const noise_job *job, real *units, int64_t first, int64_t count)
{
    for (int64_t i = 0; i < count; i += VEC_WIDTH) {
        vec_mask kept = (vec_mask)(vec_load(units + i) >= job->limit);
        vec factor = vec_select(kept, vec_splat(job->scale), vec_splat(0));
        vec x = vec_load_as(job->dtype, job->input, first + i, count - i);
        vec_store_as(job->dtype, job->factors, first + i, factor, count - i);
        vec_store_as(job->dtype, job->output, first + i, x * factor, count - i);
    }
}

static void run_dropout(const op_call *call)
{
    const dropout_attrs *attrs = call->attrs;
    const wk_tensor *x = call->inputs[0];
    if (!same_layout(x, call->outputs[0])) {
        copy_elements(call->outputs[0], x);
        x = call->outputs[0];
    }
    run_job(call, (noise_job){shape_dropout, .scale = (real)dropout_scale(attrs->p),
                              .limit = (real)attrs->p, .input = x->data,
                              .factors = call->outputs[1]->data});
}

const kernel PER_VARIANT(random_kernels)[] = {
    {&uniform_op, run_uniform, TAKES_HALVES(all_operands)},
    {&normal_op, run_normal, TAKES_HALVES(all_operands)},
    {&dropout_op, run_dropout, TAKES_HALVES(all_operands)},
    {0},
};
