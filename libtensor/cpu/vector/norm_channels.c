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

/* A result is (x - center) * scale + shift, plus grad * grad_scale in the backward pass. A residual
 * is added as such a gradient. */
typedef struct factors {
    real *scale, *shift;
} factors;

/* What a pass does with the gradient. A masked one is zero where the forward result is clamped. */
typedef enum grad_use {
    NO_GRAD,
    PLAIN_GRAD,
    MASKED_GRAD
} grad_use;

/* A set is the rows that share statistics: one sample's, or the whole batch's. */
typedef struct norm_job {
    int64_t sets, rows, channels, group_size;
    int64_t pieces; /* that each set is cut into for the threads */
    wk_dtype dtype; /* of these three */
    const void *x, *grad;
    void *result;
    real *center, *grad_scale; /* these and the factors are [sets, channels] */
    factors forward, backward;
    const factors *mapping; /* one of those */
    grad_use use;
    real lowest, highest;
    const bound_row *activation;
    real *activation_inputs; /* [workers, TILE_ROWS, channels], in the backward pass */
    double *sums;            /* [sets, pieces, 2, channels] */
    real *block_sums;        /* [workers, 3, padded_channels]: two sums, and a row of x as reals */
    int64_t padded_channels;
    void *x_copy, *grad_copy;
} norm_job;

/* The gradient, or the residual, or NULL. */
static const wk_tensor *second_operand(const op_call *call)
{
    return optional_input(call, call->op == &channel_norm_backward_op ? NORM_GRAD : NORM_RESIDUAL);
}

static void describe_activation(norm_job *job, const op_call *call)
{
    const norm_attrs *attrs = call->attrs;
    bool backward = call->op == &channel_norm_backward_op;
    bool clamps = attrs->clamps && !(backward && attrs->fixed);
    job->use = !backward ? NO_GRAD : clamps ? MASKED_GRAD : PLAIN_GRAD;
    job->lowest = clamps ? (real)attrs->lowest : -INFINITY;
    job->highest = clamps ? (real)attrs->highest : INFINITY;
    job->activation = attrs->activation.row && job->use != MASKED_GRAD ? &attrs->activation : NULL;
}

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
    real **vectors[] = {&job.center,        &job.grad_scale,     &job.forward.scale,
                        &job.forward.shift, &job.backward.scale, &job.backward.shift};
    for (int i = 0; i < COUNT_OF(vectors); i++)
        *vectors[i] = workspace_take(space, count, sizeof(real));
    job.sums = workspace_take(space, 2 * count * job.pieces, sizeof(double));
    job.padded_channels = (int64_t)(align_size((size_t)job.channels * sizeof(real)) / sizeof(real));
    job.block_sums =
        workspace_take(space, 3 * job.padded_channels * parallel_workers(), sizeof(real));
    job.x_copy = take_channels_last(space, x);
    if (second_operand(call))
        job.grad_copy = take_channels_last(space, second_operand(call));
    describe_activation(&job, call);
    if (job.activation && job.use == PLAIN_GRAD)
        job.activation_inputs =
            workspace_take(space, TILE_ROWS * job.channels * parallel_workers(), sizeof(real));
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
        job.grad = read_channels_last(second_operand(call), job.grad_copy);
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

/* The rows of one set from `row` on, which counts through all sets. */
typedef struct tile {
    int64_t set, row, rows;
} tile;

/* The same arithmetic as the forward pass, so that both agree on what was clamped. */
typedef struct clamp_mask {
    vec scale, shift, lowest, highest;
} clamp_mask;

ALWAYS_INLINE clamp_mask load_mask(const norm_job *job, int64_t index, int64_t lanes, grad_use use)
{
    clamp_mask mask = {.lowest = vec_splat(job->lowest), .highest = vec_splat(job->highest)};
    if (use == MASKED_GRAD) {
        mask.scale = vec_load_up_to(job->forward.scale + index, lanes);
        mask.shift = vec_load_up_to(job->forward.shift + index, lanes);
    }
    return mask;
}

ALWAYS_INLINE vec apply_mask(vec grad, vec centered, clamp_mask mask, grad_use use)
{
    if (use != MASKED_GRAD)
        return grad;
    vec y = vec_fma(centered, mask.scale, mask.shift);
    return vec_select((vec_mask)((y <= mask.lowest) | (y >= mask.highest)), vec_splat(0), grad);
}

/* With d = x - center, adds d and d * d to the sums; or in the backward pass, grad and grad * d. */
ALWAYS_INLINE void sum_tile(const norm_job *job, tile t, const void *grads, const real *center,
                            real *sums, grad_use use, wk_dtype dtype)
{
    const int64_t channels = job->channels, padded = job->padded_channels;
    const void *x = element_at(job->x, t.row * channels, dtype);
    const void *grad = use ? element_at(grads, t.row * channels, dtype) : NULL;
    for (int64_t c = 0; c < channels; c += VEC_WIDTH) {
        int64_t lanes = channels - c;
        vec middle = vec_load_up_to(center + c, lanes), first = {0}, second = {0};
        clamp_mask mask = load_mask(job, t.set * channels + c, lanes, use);
        for (int64_t at = c; at < t.rows * channels; at += channels) {
            vec d = vec_stream_as(dtype, x, at, lanes) - middle;
            vec term = use ? apply_mask(vec_stream_as(dtype, grad, at, lanes), d, mask, use) : d;
            first += term;
            second = vec_fma(term, d, second);
        }
        vec_store(sums + c, vec_load(sums + c) + first);
        vec_store(sums + padded + c, vec_load(sums + padded + c) + second);
    }
}

/* What vec_stream_as does for loads. */
ALWAYS_INLINE void claim_ahead(void *at)
{
    __builtin_prefetch((void *)((uintptr_t)at + 4096), 1); // NOLINT(performance-no-int-to-ptr)
}

ALWAYS_INLINE void map_tile(const norm_job *job, tile t, factors of, void *result, grad_use use,
                            wk_dtype dtype)
{
    const int64_t channels = job->channels;
    const void *x = element_at(job->x, t.row * channels, dtype);
    const void *grad = use ? element_at(job->grad, t.row * channels, dtype) : NULL;
    for (int64_t c = 0; c < channels; c += VEC_WIDTH) {
        int64_t lanes = channels - c, i = t.set * channels + c;
        vec center = vec_load_up_to(job->center + i, lanes);
        vec scale = vec_load_up_to(of.scale + i, lanes),
            shift = vec_load_up_to(of.shift + i, lanes);
        vec grad_scale = use ? vec_load_up_to(job->grad_scale + i, lanes) : (vec){0};
        clamp_mask mask = load_mask(job, i, lanes, use);
        for (int64_t at = c; at < t.rows * channels; at += channels) {
            vec d = vec_stream_as(dtype, x, at, lanes) - center;
            vec value = vec_fma(d, scale, shift);
            if (use)
                value = vec_fma(apply_mask(vec_stream_as(dtype, grad, at, lanes), d, mask, use),
                                grad_scale, value);
            if (use != MASKED_GRAD)
                value = vec_min(mask.highest, vec_max(mask.lowest, value));
            claim_ahead(element_at(result, at, dtype));
            vec_store_as(dtype, result, at, value, lanes);
        }
    }
}

static __attribute__((noinline)) void map_plain_tile(const norm_job *job, tile t, factors of,
                                                     real *result)
{
    map_tile(job, t, of, result, NO_GRAD, REAL_DTYPE);
}

/* Leaves the gradient of the activation's input in the result, which the passes then read. */
static void undo_activation(const norm_job *job, tile t, int worker)
{
    real *inputs = job->activation_inputs + worker * TILE_ROWS * job->channels;
    int64_t at = t.row * job->channels;
    map_plain_tile(job, t, job->forward, inputs);
    job->activation->row((real *)job->result + at,
                         WK_ARRAY(const void *, inputs, (const real *)job->grad + at),
                         t.rows * job->channels, job->activation->attrs);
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
static void sum_block(const norm_job *job, int64_t set, int64_t row, int64_t rows, int worker,
                      double *sums)
{
    const int64_t channels = job->channels;
    real *block = job->block_sums + 3 * job->padded_channels * worker;
    const real *origin = job->center + set * channels;
    bool moves = job->use == NO_GRAD && row != set * job->rows;
    const real *center = moves ? read_row(job, row, block + 2 * job->padded_channels) : origin;
    memset(block, 0, 2 * (size_t)job->padded_channels * sizeof *block);
    for (int64_t r = 0; r < rows; r += TILE_ROWS) {
        tile t = {set, row + r, min_int64(TILE_ROWS, rows - r)};
        if (job->activation_inputs)
            undo_activation(job, t, worker);
        const void *grad = job->activation_inputs ? job->result : job->grad;
        if (holds_halves(job->dtype))
            sum_tile(job, t, grad, center, block, job->use ? PLAIN_GRAD : NO_GRAD, job->dtype);
        else if (job->use == MASKED_GRAD)
            sum_tile(job, t, grad, center, block, MASKED_GRAD, REAL_DTYPE);
        else if (job->use == PLAIN_GRAD)
            sum_tile(job, t, grad, center, block, PLAIN_GRAD, REAL_DTYPE);
        else
            sum_tile(job, t, NULL, center, block, NO_GRAD, REAL_DTYPE);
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
    for (int64_t piece = begin; piece < end; piece++) {
        double *sums = job->sums + 2 * job->channels * piece;
        memset(sums, 0, 2 * (size_t)job->channels * sizeof *sums);
        int64_t first = piece_start(job, piece);
        for (int64_t last = piece_start(job, piece + 1); last > first; last -= BLOCK_ROWS) {
            int64_t rows = min_int64(BLOCK_ROWS, last - first);
            sum_block(job, piece / job->pieces, last - rows, rows, worker, sums);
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

static void map_pieces(void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    const norm_job *job = context;
    for (int64_t piece = begin; piece < end; piece++) {
        int64_t set = piece / job->pieces, last = piece_start(job, piece + 1);
        for (int64_t row = piece_start(job, piece); row < last; row += TILE_ROWS) {
            tile t = {set, row, min_int64(TILE_ROWS, last - row)};
            void *result = element_at(job->result, row * job->channels, job->dtype);
            factors of = *job->mapping;
            if (holds_halves(job->dtype))
                map_tile(job, t, of, result, job->use ? PLAIN_GRAD : NO_GRAD, job->dtype);
            else if (job->use == MASKED_GRAD)
                map_tile(job, t, of, result, MASKED_GRAD, REAL_DTYPE);
            else if (job->use == PLAIN_GRAD)
                map_tile(job, t, of, result, PLAIN_GRAD, REAL_DTYPE);
            else
                map_plain_tile(job, t, of, result);
            if (job->activation)
                activate(job->activation, result, NULL, t.rows * job->channels);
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

/* It takes the statistics as they are saved, so that the backward pass gets the same factors. */
static void set_forward_factors(const norm_job *job, const op_call *call, int64_t set,
                                int64_t channel, real mean, real inverse_std)
{
    int64_t i = set * job->channels + channel;
    int bias = call->op == &channel_norm_backward_op ? NORM_SAVED_BIAS : NORM_BIAS;
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): only `prepare` has no scratch
    job->center[i] = mean;
    job->forward.scale[i] = inverse_std * item_or(call->inputs[NORM_WEIGHT], channel, 1);
    job->forward.shift[i] = item_or(optional_input(call, bias), channel, 0);
    job->grad_scale[i] = 1;
}

static void map_forward(norm_job *job)
{
    job->mapping = &job->forward;
    job->use = job->grad ? PLAIN_GRAD : NO_GRAD;
    for_each_piece(job, map_pieces);
}

static void run_batch_norm(const op_call *call)
{
    const norm_attrs *attrs = call->attrs;
    norm_job job = start_job(call);
    for (int64_t c = 0; c < job.channels; c++) {
        double variance = item_or(call->inputs[NORM_GIVEN_VARIANCE], c, 1);
        set_forward_factors(&job, call, 0, c, item_or(call->inputs[NORM_GIVEN_MEAN], c, 0),
                            (real)(1 / sqrt(variance + attrs->eps)));
    }
    map_forward(&job);
}

/* Turns the sums of one group of channels into its statistics and factors. */
static void finish_group(const norm_job *job, const op_call *call, int64_t set, int64_t first)
{
    const norm_attrs *attrs = call->attrs;
    const real *origin = job->center + set * job->channels;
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
        set_forward_factors(job, call, set, c, (real)mean, (real)inverse_std);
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
        memcpy(job.center + set * job.channels, read_row(&job, set * job.rows, job.block_sums),
               (size_t)job.channels * sizeof(real));
    for_each_piece(&job, sum_pieces);
    for (int64_t set = 0; set < job.sets; set++) {
        for (int64_t first = 0; first < job.channels; first += job.group_size)
            finish_group(&job, call, set, first);
    }
    map_forward(&job);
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
        job->grad_scale[start + c] = (real)(weight * inverse_std);
        along_ones += weight * sum;
        along_x += weight * product;
    }
    double share = -inverse_std / (double)(job->rows * job->group_size);
    for (int64_t i = start + first; i < start + first + job->group_size; i++) {
        job->backward.scale[i] = attrs->fixed ? 0 : (real)(along_x * share * inverse_std);
        job->backward.shift[i] = attrs->fixed ? 0 : (real)(along_ones * share);
    }
}

static void run_channel_norm_backward(const op_call *call)
{
    if (handled_empty(call))
        return;
    const norm_attrs *attrs = call->attrs;
    norm_job job = start_job(call);
    for (int64_t set = 0, group = 0; set < job.sets; set++) {
        for (int64_t first = 0; first < job.channels; first += job.group_size, group++) {
            real mean = (real)saved_statistic(call, NORM_SAVED_MEAN, group);
            real inverse_std = (real)saved_statistic(call, NORM_SAVED_INVERSE_STD, group);
            for (int64_t c = first; c < first + job.group_size; c++)
                set_forward_factors(&job, call, set, c, mean, inverse_std);
        }
    }
    for_each_piece(&job, sum_pieces);
    for (int64_t set = 0; set < job.sets; set++) {
        for (int64_t first = 0; first < job.channels; first += job.group_size)
            finish_group_backward(&job, call, set, first);
    }
    job.mapping = &job.backward;
    job.grad = job.activation ? job.result : job.grad;
    job.activation = NULL;
    if (attrs->fixed) {
        /* The gradient is only scaled, and x, which may be infinite, has no part in it. */
        memset(job.center, 0, (size_t)job.channels * sizeof(real));
        job.backward.scale = job.grad_scale;
        job.x = job.grad;
        job.use = NO_GRAD;
    }
    for_each_piece(&job, map_pieces);
}

static operand_set halves_of_forward(const op_call *call)
{
    return first_operands(call) | INPUT_BIT(NORM_RESIDUAL);
}

static operand_set halves_of_backward(const op_call *call)
{
    return first_operands(call) | INPUT_BIT(NORM_GRAD);
}

const kernel PER_VARIANT(norm_channels_kernels)[] = {
    {&batch_norm_op, run_batch_norm, prepare_channel_norm, TAKES_HALVES(halves_of_forward)},
    {&batch_norm_training_op, run_channel_norm, prepare_channel_norm,
     TAKES_HALVES(halves_of_forward)},
    {&group_norm_op, run_channel_norm, prepare_channel_norm, TAKES_HALVES(halves_of_forward)},
    {&channel_norm_backward_op, run_channel_norm_backward, prepare_channel_norm,
     TAKES_HALVES(halves_of_backward)},
    {0},
};
