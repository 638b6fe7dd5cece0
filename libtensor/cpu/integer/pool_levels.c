/* Maximum and average pooling of bytes. */
#include "libtensor/cpu/integer/rounding.h"
#include "libtensor/cpu/staging.h"
#include "libtensor/os/parallel.h"

typedef struct pool_job {
    const op_call *call;
    const uint8_t *image; /* channels-last */
} pool_job;

/* The window of one pixel of the result, in bytes. Missing axes have one element. */
typedef struct level_box {
    const uint8_t *corner;
    int64_t counts[MAX_SPATIAL_AXES], steps[MAX_SPATIAL_AXES];
    int32_t volume;
    double divisor;
} level_box;

static level_box box_of(const pool_job *job, int64_t pixel)
{
    const pool_levels_attrs *attrs = job->call->attrs;
    const wk_tensor *x = job->call->inputs[0], *y = job->call->outputs[0];
    level_box box = {job->image, {1, 1, 1}, .volume = 1, .divisor = 1};
    int64_t stride = x->sizes[1];
    for (int dim = x->rank - 1, slot = MAX_SPATIAL_AXES - 1; dim >= 2; dim--, slot--) {
        axis_window window =
            pool_window(&attrs->pool, dim - 2, x->sizes[dim], pixel % y->sizes[dim]);
        box.corner += window.first * stride;
        box.counts[slot] = window.count;
        box.steps[slot] = pool_step(&attrs->pool, dim - 2) * stride;
        box.volume *= (int32_t)window.count;
        box.divisor *= window.divisor;
        stride *= x->sizes[dim];
        pixel /= y->sizes[dim];
    }
    box.corner += pixel * stride;
    return box;
}

/* The maximum or the sum of the levels plus `sign_bit`, for a vector of channels. */
ALWAYS_INLINE ivec reduce_box(const level_box *box, int64_t channel, int64_t count,
                              int32_t sign_bit, bool takes_maximum)
{
    ivec result = {0};
    for (int64_t d = 0; d < box->counts[0]; d++) {
        for (int64_t h = 0; h < box->counts[1]; h++) {
            const uint8_t *row = box->corner + d * box->steps[0] + h * box->steps[1] + channel;
            for (int64_t w = 0; w < box->counts[2]; w++) {
                ivec level = ivec_load_bytes(row + w * box->steps[2], count) ^ sign_bit;
                result += takes_maximum ? (level > result) & (level - result) : level;
            }
        }
    }
    return result;
}

static void pool_pixels(void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    const pool_job *job = context;
    const pool_levels_attrs *attrs = job->call->attrs;
    const wk_tensor *y = job->call->outputs[0];
    int64_t channels = y->sizes[1];
    int32_t sign_bit = sign_bit_of(y->dtype);
    float lowest = (float)(-sign_bit - attrs->zero_point);
    for (int64_t pixel = begin; pixel < end; pixel++) {
        level_box box = box_of(job, pixel);
        uint8_t *to = (uint8_t *)y->data + pixel * channels;
        for (int64_t c = 0; c < channels; c += VEC_WIDTH) {
            ivec level;
            if (attrs->takes_maximum) {
                level = reduce_box(&box, c, channels - c, sign_bit, true) ^ sign_bit;
            } else {
                ivec sum = reduce_box(&box, c, channels - c, sign_bit, false) -
                           box.volume * (attrs->input_zero + sign_bit);
                vec steps = ivec_to_real(sum) * (float)(attrs->ratio / box.divisor);
                level = round_within(steps, lowest, lowest + UINT8_MAX) + attrs->zero_point;
            }
            ivec_store_bytes(to + c, level, channels - c);
        }
    }
}

static void prepare_pool_levels(op_call *call)
{
    workspace space = {0};
    take_channels_last(&space, call->inputs[0]);
    call->scratch_size = space.size;
}

static void run_pool_levels(const op_call *call)
{
    const wk_tensor *y = call->outputs[0];
    pool_job job = {call, read_channels_last(call->inputs[0], call->scratch)};
    parallel_for(y->numel / y->sizes[1], ceil_div(ELEMENTWISE_GRAIN / 2, y->sizes[1]), pool_pixels,
                 &job);
}

const kernel PER_VARIANT(pool_levels_kernels)[] = {
    {&pool_levels_op, run_pool_levels, .prepare = prepare_pool_levels},
    {0},
};
