/* Spreading a block's range over all 16 levels is seldom best: a grid that clamps the extremes a
 * little, or happens to fit the rest, loses less. So a few grids are tried, each with the scale
 * that least squares gives it. The plain one is among them, so the result is never worse. */
#include "quantize/block_search.h"

#include <math.h>

#include "libtensor/os/parallel.h"
#include "libtensor/tensor/half.h"

enum {
    TOP_LEVEL = 15,
    MIDDLE_LEVEL = 8,
    LANES = 4, /* sums that are kept apart, so that the loop can be vectorised */
    BLOCKS_FOR_A_THREAD = 256
};

typedef struct block_grid {
    float step; /* as a share of the block's range */
    float zero_point;
    float explained; /* of the sum of the squares of those shares */
} block_grid;

/* For a few steps only: the large number pushes out the fraction. */
static inline float nearest_level(float steps, float low, float high)
{
    steps = steps < low ? low : steps;
    steps = steps > high ? high : steps;
    return steps + 0x1.8p23F - 0x1.8p23F;
}

static block_grid fitted_grid(const float *weights, int size, float inverse, float span,
                              float zero_point)
{
    float products[LANES] = {0}, squares[LANES] = {0};
    for (int i = 0; i < size; i += LANES) {
        for (int lane = 0; lane < LANES; lane++) {
            float share = weights[i + lane] * inverse;
            float level = nearest_level(share * span, -zero_point, TOP_LEVEL - zero_point);
            products[lane] += share * level;
            squares[lane] += level * level;
        }
    }
    float product = products[0] + products[1] + products[2] + products[3];
    float square = squares[0] + squares[1] + squares[2] + squares[3];
    return (block_grid){product / square, zero_point, square > 0 ? product * product / square : 0};
}

/* Times `inverse`, the weights are shares of their range, from `lowest` up. A symmetric grid has
 * one step more below its zero point than above, so it is tried both ways round. */
static block_grid best_grid(const block_job *job, const float *weights, float inverse, float lowest)
{
    static const float spans[] = {15, 14.5F, 15.5F, 16, 16.5F, 17.25F};
    float reach = lowest < -0.5F ? -lowest : lowest + 1;
    block_grid best = {0};
    for (int i = 0; i < 2 * (int)(sizeof spans / sizeof *spans); i++) {
        float span = spans[i / 2], other = (float)(i % 2);
        float centred = TOP_LEVEL / 2.0F - (lowest + 0.5F) * span;
        float zero_point = nearest_level(centred - 0.5F, 0, TOP_LEVEL - 1) + other;
        if (job->is_symmetric) {
            span = (0.5F - other) * (span + 1) / reach;
            zero_point = MIDDLE_LEVEL;
        }
        block_grid tried = fitted_grid(weights, job->block_size, inverse, span, zero_point);
        best = tried.explained > best.explained ? tried : best;
    }
    return best;
}

static void round_block(const block_job *job, int64_t block)
{
    const float least_half = 0x1p-24F, least_range = 1e-30F;
    int size = job->block_size;
    const float *weights = job->weights + block * size;
    float low = 0, high = 0, scale = least_half, zero_point = MIDDLE_LEVEL;
    for (int i = 0; i < size; i++) {
        low = weights[i] < low ? weights[i] : low;
        high = weights[i] > high ? weights[i] : high;
    }
    float half_range = high / 2 - low / 2; /* which cannot overflow */
    if (half_range > least_range) {
        float inverse = 0.5F / half_range;
        block_grid best = best_grid(job, weights, inverse, low * inverse);
        scale = 2 * best.step * half_range;
        zero_point = best.zero_point;
    }
    if (job->has_half_scales)
        scale =
            float_from_float16(float16_from_float(fabsf(scale) > least_half ? scale : least_half));
    float lost = 0;
    for (int i = 0; i < size; i++) {
        float steps = weights[i] / scale;
        float level = nearest_level(steps, -zero_point, TOP_LEVEL - zero_point);
        job->levels[block * size + i] = (uint8_t)(level + zero_point);
        lost += (steps - level) * (steps - level);
    }
    job->scales[block] = scale;
    job->zero_points[block] = (uint8_t)zero_point;
    job->errors[block] = sqrtf(lost) * fabsf(scale);
}

static void round_blocks(void *job, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    for (int64_t block = begin; block < end; block++)
        round_block(job, block);
}

void search_blocks(block_job *job, int64_t block_count)
{
    this_thread.workers = parallel_thread_limit();
    parallel_for(block_count, BLOCKS_FOR_A_THREAD, round_blocks, job);
}
