/* Batch, group and instance norm, on rows of channels. Each direction makes two passes: one sums
 * two terms for every channel, and the other maps every element through its channel's factors. */
#include <math.h>
#include <string.h>

#include "libtensor/cpu/staging.h"
#include "libtensor/cpu/vector/half_lines.h"
#include "libtensor/ops/norm.h"
#include "libtensor/os/parallel.h"

enum {
    TILE_ROWS = 8,   /* walked together, so that a channel's sums and factors stay in registers */
    BLOCK_ROWS = 128 /* summed as reals, before the sums are added up as doubles */
};

/* A result is (x - center) * scale + shift, plus grad * grad_scale in the backward pass. */
typedef struct factors {
    real *center, *scale, *shift, *grad_scale;
} factors;

/* A set is the rows that share statistics: one sample's, or the whole batch's. */
typedef struct norm_job {
    int64_t sets, rows, channels, group_size;
    int64_t pieces; /* that each set is cut into for the threads */
    wk_dtype dtype; /* of these three */
    const void *x, *grad;
    void *result;
    factors per_channel; /* each is [sets, channels] */
    double *sums;        /* [sets, pieces, 2, channels] */
    real *block_sums;    /* [workers, 3, padded_channels]: two sums, and a row of x as reals */
    int64_t padded_channels;
    void *x_copy, *grad_copy;
} norm_job;

static norm_job take_job(const op_call *call, workspace *space)
{
    const norm_attrs *attrs = call->attrs;
    const wk_tensor *x = call->inputs[NORM_X];
    norm_job job = {.sets = has_groups(attrs) ? x->sizes[0] : 1,
                    .channels = x->sizes[1],
                    .dtype = x->dtype,
                    .result = call->outputs[0]->data};
    int64_t count = job.sets * job.channels;
    job.rows = count ? x->numel / count : 0;
    job.group_size = has_groups(attrs) ? job.channels / attrs->groups.concrete : 1;
    int workers = parallel_range_count(x->numel, ELEMENTWISE_GRAIN);
    job.pieces = job.sets % workers == 0 || job.sets > 4 * workers ? 1 : workers;
    job.per_channel.center = workspace_take(space, count, sizeof(real));
    job.per_channel.scale = workspace_take(space, count, sizeof(real));
    job.per_channel.shift = workspace_take(space, count, sizeof(real));
    job.per_channel.grad_scale = workspace_take(space, count, sizeof(real));
    job.sums = workspace_take(space, 2 * count * job.pieces, sizeof(double));
    job.padded_channels = (int64_t)(align_size((size_t)job.channels * sizeof(real)) / sizeof(real));
    job.block_sums =
        workspace_take(space, 3 * job.padded_channels * parallel_workers(), sizeof(real));
    job.x_copy = take_channels_last(space, x);
    if (call->op == &channel_norm_backward_op)
        job.grad_copy = take_channels_last(space, call->inputs[NORM_GRAD]);
    return job;
}

static void prepare_channel_norm(op_call *call)
{
    workspace space = {0};
    take_job(call, &space);
    call->scratch_size = space.size;
}

static norm_job start_job(const op_call *call)
{
    norm_job job = take_job(call, &(workspace){call->scratch, 0});
    job.x = read_channels_last(call->inputs[NORM_X], job.x_copy);
    if (job.grad_copy)
        job.grad = read_channels_last(call->inputs[NORM_GRAD], job.grad_copy);
    return job;
}

static void for_each_piece(const norm_job *job, parallel_task *task)
{
    int64_t piece_size = max_int64(job->rows * job->channels / job->pieces, 1);
    parallel_for(job->sets * job->pieces, max_int64(ELEMENTWISE_GRAIN / piece_size, 1), task,
                 (void *)job);
}

/* The first row of a piece, counted through all sets. */
static int64_t piece_start(const norm_job *job, int64_t piece)
{
    return piece * job->rows / job->pieces;
}

/* With d = x - center, adds d and d * d to the sums; or in the backward pass, grad and grad * d. */
ALWAYS_INLINE void sum_tile(const norm_job *job, int64_t row, int64_t rows, const real *center,
                            real *sums, bool backward, wk_dtype dtype)
{
    const int64_t channels = job->channels, padded = job->padded_channels;
    const void *x = element_at(job->x, row * channels, dtype);
    const void *grad = backward ? element_at(job->grad, row * channels, dtype) : NULL;
    for (int64_t c = 0; c < channels; c += VEC_WIDTH) {
        vec middle = vec_load_up_to(center + c, channels - c), first = {0}, second = {0};
        for (int64_t at = c; at < rows * channels; at += channels) {
            vec d = vec_stream_as(dtype, x, at, channels - c) - middle;
            vec term = backward ? vec_stream_as(dtype, grad, at, channels - c) : d;
            first += term;
            second = vec_fma(term, d, second);
        }
        vec_store(sums + c, vec_load(sums + c) + first);
        vec_store(sums + padded + c, vec_load(sums + padded + c) + second);
    }
}

/* A row of x as reals, which halves become in `room`. */
static const real *read_row(const norm_job *job, int64_t row, real *room)
{
    const void *own = element_at(job->x, row * job->channels, job->dtype);
    if (!holds_halves(job->dtype))
        return own;
    widen_row(room, own, job->channels, job->dtype);
    return room;
}

/* A forward block is summed around its own first row, so that the squares hardly cancel however
 * large the mean is. Its sums are then moved to the set's first row, which is its center so far. */
static void sum_block(const norm_job *job, int64_t set, int64_t row, int64_t rows, real *block,
                      double *sums)
{
    const int64_t channels = job->channels;
    const real *origin = job->per_channel.center + set * channels;
    bool moves = !job->grad && row != set * job->rows;
    const real *center = moves ? read_row(job, row, block + 2 * job->padded_channels) : origin;
    memset(block, 0, 2 * (size_t)job->padded_channels * sizeof *block);
    for (int64_t r = 0; r < rows; r += TILE_ROWS) {
        int64_t count = min_int64(TILE_ROWS, rows - r);
        if (holds_halves(job->dtype))
            sum_tile(job, row + r, count, center, block, job->grad, job->dtype);
        else if (job->grad)
            sum_tile(job, row + r, count, center, block, true, REAL_DTYPE);
        else
            sum_tile(job, row + r, count, center, block, false, REAL_DTYPE);
    }
    const real *products = block + job->padded_channels;
    for (int64_t c = 0; c < channels; c++) {
        double offset = center == origin ? 0 : (double)center[c] - origin[c];
        double moved = block[c] + (double)rows * offset;
        sums[c] += moved;
        sums[channels + c] += products[c] + (center == origin ? 0 : offset * (block[c] + moved));
    }
}

/* The blocks go from last to first. The op before left the last ones in the cache, and this leaves
 * the first ones there for the second pass. */
static void sum_pieces(void *context, int64_t begin, int64_t end, int worker)
{
    const norm_job *job = context;
    real *block = job->block_sums + 3 * job->padded_channels * worker;
    for (int64_t piece = begin; piece < end; piece++) {
        double *sums = job->sums + 2 * job->channels * piece;
        memset(sums, 0, 2 * (size_t)job->channels * sizeof *sums);
        int64_t first = piece_start(job, piece);
        for (int64_t last = piece_start(job, piece + 1); last > first; last -= BLOCK_ROWS) {
            int64_t rows = min_int64(BLOCK_ROWS, last - first);
            sum_block(job, piece / job->pieces, last - rows, rows, block, sums);
        }
    }
}

/* The first or second sum of one channel, over all pieces of a set. */
static double channel_sum(const norm_job *job, int64_t set, int which, int64_t channel)
{
    double sum = 0;
    for (int64_t piece = set * job->pieces; piece < (set + 1) * job->pieces; piece++)
        sum += job->sums[(2 * piece + which) * job->channels + channel];
    return sum;
}

ALWAYS_INLINE void map_tile(const norm_job *job, int64_t set, int64_t row, int64_t rows,
                            bool backward, wk_dtype dtype)
{
    const int64_t channels = job->channels;
    const factors of = job->per_channel;
    const void *x = element_at(job->x, row * channels, dtype);
    const void *grad = backward ? element_at(job->grad, row * channels, dtype) : NULL;
    void *result = element_at(job->result, row * channels, dtype);
    for (int64_t c = 0; c < channels; c += VEC_WIDTH) {
        int64_t lanes = channels - c, i = set * channels + c;
        vec center = vec_load_up_to(of.center + i, lanes),
            scale = vec_load_up_to(of.scale + i, lanes);
        vec shift = vec_load_up_to(of.shift + i, lanes);
        vec grad_scale = backward ? vec_load_up_to(of.grad_scale + i, lanes) : (vec){0};
        for (int64_t at = c; at < rows * channels; at += channels) {
            vec value = vec_fma(vec_stream_as(dtype, x, at, lanes) - center, scale, shift);
            if (backward)
                value = vec_fma(vec_stream_as(dtype, grad, at, lanes), grad_scale, value);
            vec_store_as(dtype, result, at, value, lanes);
        }
    }
}

static void map_pieces(void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    const norm_job *job = context;
    for (int64_t piece = begin; piece < end; piece++) {
        int64_t set = piece / job->pieces, last = piece_start(job, piece + 1);
        for (int64_t row = piece_start(job, piece); row < last; row += TILE_ROWS) {
            int64_t count = min_int64(TILE_ROWS, last - row);
            if (holds_halves(job->dtype))
                map_tile(job, set, row, count, job->grad, job->dtype);
            else if (job->grad)
                map_tile(job, set, row, count, true, REAL_DTYPE);
            else
                map_tile(job, set, row, count, false, REAL_DTYPE);
        }
    }
}

static real item_or(const wk_tensor *vector, int64_t index, real fallback)
{
    return vector ? ((const real *)vector->data)[index * vector->strides[0]] : fallback;
}

static real *items(const wk_tensor *dense)
{
    return dense->data;
}

static void set_forward_factors(const norm_job *job, const op_call *call, int64_t set,
                                int64_t channel, double mean, double inverse_std)
{
    int64_t i = set * job->channels + channel;
    double scale = inverse_std * item_or(call->inputs[NORM_WEIGHT], channel, 1);
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): only `prepare` has no scratch
    job->per_channel.center[i] = (real)mean;
    job->per_channel.scale[i] = (real)scale;
    job->per_channel.shift[i] = item_or(call->inputs[NORM_BIAS], channel, 0);
}

static void run_batch_norm(const op_call *call)
{
    const norm_attrs *attrs = call->attrs;
    norm_job job = start_job(call);
    for (int64_t c = 0; c < job.channels; c++) {
        double variance = item_or(call->inputs[NORM_GIVEN_VARIANCE], c, 1);
        set_forward_factors(&job, call, 0, c, item_or(call->inputs[NORM_GIVEN_MEAN], c, 0),
                            1 / sqrt(variance + attrs->eps));
    }
    for_each_piece(&job, map_pieces);
}

/* Turns the sums of one group of channels into its statistics and factors. */
static void finish_group(const norm_job *job, const op_call *call, int64_t set, int64_t first)
{
    const norm_attrs *attrs = call->attrs;
    const real *origin = job->per_channel.center + set * job->channels;
    double rows = (double)job->rows, count = rows * (double)job->group_size, sum = 0, squares = 0;
    for (int64_t c = first; c < first + job->group_size; c++) {
        double offset = (double)origin[c] - origin[first], own = channel_sum(job, set, 0, c);
        sum += own + rows * offset;
        squares += channel_sum(job, set, 1, c) + offset * (2 * own + rows * offset);
    }
    double mean = origin[first] + sum / count, spread = squares - sum * sum / count;
    spread = spread < 0 ? 0 : spread;
    double inverse_std = 1 / sqrt(spread / count + attrs->eps);
    int64_t group = (set * job->channels + first) / job->group_size;
    items(call->outputs[NORM_MEAN])[group] = (real)mean;
    items(call->outputs[NORM_INVERSE_STD])[group] = (real)inverse_std;
    items(call->outputs[NORM_UNBIASED_VARIANCE])[group] = (real)(spread / (count - 1));
    for (int64_t c = first; c < first + job->group_size; c++)
        set_forward_factors(job, call, set, c, mean, inverse_std);
}

/* Where x is empty, all the other outputs are zero. */
static bool handled_empty(const op_call *call)
{
    for (int i = 1; call->inputs[NORM_X]->numel == 0 && i < call->output_count; i++)
        memset(call->outputs[i]->data, 0, (size_t)call->outputs[i]->numel * sizeof(real));
    return call->inputs[NORM_X]->numel == 0;
}

static void run_channel_norm(const op_call *call)
{
    if (handled_empty(call))
        return;
    norm_job job = start_job(call);
    for (int64_t set = 0; set < job.sets; set++)
        // NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): only `prepare` has no scratch
        memcpy(job.per_channel.center + set * job.channels,
               read_row(&job, set * job.rows, job.block_sums), (size_t)job.channels * sizeof(real));
    for_each_piece(&job, sum_pieces);
    for (int64_t set = 0; set < job.sets; set++) {
        for (int64_t first = 0; first < job.channels; first += job.group_size)
            finish_group(&job, call, set, first);
    }
    for_each_piece(&job, map_pieces);
}

/* Given statistics may have any stride, and saved ones are dense. */
static double saved_statistic(const op_call *call, int input, int64_t group)
{
    const norm_attrs *attrs = call->attrs;
    if (!attrs->fixed)
        return items(call->inputs[input])[group];
    double value = item_or(call->inputs[input], group, 0);
    return input == NORM_SAVED_MEAN ? value : 1 / sqrt(value + attrs->eps);
}

/* Turns the sums of one group into its factors, and adds them to the parameters' gradients. */
static void finish_group_backward(const norm_job *job, const op_call *call, int64_t set,
                                  int64_t first)
{
    const norm_attrs *attrs = call->attrs;
    int64_t start = set * job->channels;
    double inverse_std =
        saved_statistic(call, NORM_SAVED_INVERSE_STD, (start + first) / job->group_size);
    double along_ones = 0, along_x = 0;
    for (int64_t c = first; c < first + job->group_size; c++) {
        double weight = item_or(call->inputs[NORM_WEIGHT], c, 1);
        double sum = channel_sum(job, set, 0, c),
               product = channel_sum(job, set, 1, c) * inverse_std;
        items(call->outputs[NORM_WEIGHT])[c] =
            (real)(product + (set ? items(call->outputs[NORM_WEIGHT])[c] : 0));
        items(call->outputs[NORM_BIAS])[c] =
            (real)(sum + (set ? items(call->outputs[NORM_BIAS])[c] : 0));
        job->per_channel.grad_scale[start + c] = (real)(weight * inverse_std);
        along_ones += weight * sum;
        along_x += weight * product;
    }
    double share = -inverse_std / (double)(job->rows * job->group_size);
    for (int64_t i = start + first; i < start + first + job->group_size; i++) {
        job->per_channel.scale[i] = attrs->fixed ? 0 : (real)(along_x * share * inverse_std);
        job->per_channel.shift[i] = attrs->fixed ? 0 : (real)(along_ones * share);
    }
}

static void run_channel_norm_backward(const op_call *call)
{
    if (handled_empty(call))
        return;
    const norm_attrs *attrs = call->attrs;
    norm_job job = start_job(call);
    for (int64_t i = 0; i < job.sets * job.channels; i++)
        // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): only `prepare` has no scratch
        job.per_channel.center[i] =
            (real)saved_statistic(call, NORM_SAVED_MEAN, i / job.group_size);
    for_each_piece(&job, sum_pieces);
    for (int64_t set = 0; set < job.sets; set++) {
        for (int64_t first = 0; first < job.channels; first += job.group_size)
            finish_group_backward(&job, call, set, first);
    }
    if (attrs->fixed) {
        /* The gradient is only scaled, and x, which may be infinite, has no part in it. */
        memset(job.per_channel.center, 0, (size_t)job.channels * sizeof(real));
        job.per_channel.scale = job.per_channel.grad_scale;
        job.x = job.grad;
        job.grad = NULL;
    }
    for_each_piece(&job, map_pieces);
}

static operand_set halves_of_backward(const op_call *call)
{
    return first_operands(call) | INPUT_BIT(NORM_GRAD);
}

const kernel PER_VARIANT(norm_channels_kernels)[] = {
    {&batch_norm_op, run_batch_norm, prepare_channel_norm, TAKES_HALVES(first_operands)},
    {&batch_norm_training_op, run_channel_norm, prepare_channel_norm, TAKES_HALVES(first_operands)},
    {&group_norm_op, run_channel_norm, prepare_channel_norm, TAKES_HALVES(first_operands)},
    {&channel_norm_backward_op, run_channel_norm_backward, prepare_channel_norm,
     TAKES_HALVES(halves_of_backward)},
    {0},
};
