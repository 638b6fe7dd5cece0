/* The convolution kernels: they bring the operands into the form of a conv_problem, and choose an
 * algorithm. `prepare` takes the same steps as `run`, over a workspace that has no memory yet. */
#include "libtensor/ops/conv.h"

#include <string.h>

#include "libtensor/cpu/staging.h"
#include "libtensor/cpu/vector/conv_problem.h"
#include "libtensor/os/parallel.h"

enum {
    MAX_MULTIPLIER = 8
};

/* With a small channel multiplier it is still depthwise, over the larger number of channels: those
 * of the input are repeated first, or for a transpose, those of the result are summed afterwards.
 */
static bool is_depthwise(const conv_problem *p, const op_call *call)
{
    int64_t groups = ((const conv_attrs *)call->attrs)->groups;
    int64_t narrow = p->transposed ? p->y_channels : p->x_channels;
    int64_t wide = p->transposed ? p->x_channels : p->y_channels;
    if (groups == 1 || narrow != groups)
        return false;
    bool fuses = p->clamps || p->activation ||
                 (call->input_count > CONV_RESIDUAL && call->inputs[CONV_RESIDUAL]);
    return wide == groups ||
           (wide > groups && wide <= MAX_MULTIPLIER * groups && !(p->transposed && fuses));
}

static bool has_narrow_groups(const conv_problem *p)
{
    return p->x_channels == p->y_channels && p->depth < p->x_channels && p->depth < VEC_WIDTH &&
           VEC_WIDTH % p->depth == 0;
}

/* All that follows from the shapes. */
static conv_problem describe(const op_call *call)
{
    const conv_attrs *attrs = call->attrs;
    bool is_grad = call->op == &conv_weight_grad_op;
    const wk_tensor *x = call->inputs[0];
    const wk_tensor *y = is_grad ? call->inputs[1] : call->outputs[0];
    conv_problem p = {.transposed = call->op == &conv_transpose_op,
                      .sums_weights = is_grad,
                      .sizes_vary = call->sizes_vary,
                      .batch = x->sizes[0],
                      .depth = x->sizes[1] / attrs->groups,
                      .x_channels = x->sizes[1],
                      .y_channels = y->sizes[1],
                      .clamps = attrs->clamps,
                      .lowest = (real)attrs->lowest,
                      .highest = (real)attrs->highest,
                      .activation =
                          attrs->activation.function.row ? &attrs->activation.function : NULL};
    for (int axis = 0; axis < CONV_AXES; axis++)
        p.axes[axis] = conv_axis_of(call, axis);
    int64_t taps = p.axes[0].window * p.axes[1].window * p.axes[2].window;
    bool narrow = has_narrow_groups(&p);
    p.depthwise = narrow || is_depthwise(&p, call);
    if (p.depthwise)
        p.layout = (conv_layout){1, taps, narrow ? p.depth : 1,
                                 max_int64(p.x_channels, p.y_channels), VEC_WIDTH};
    else
        p.layout =
            (conv_layout){attrs->groups, taps, p.depth, p.y_channels / attrs->groups, TILE_COLUMNS};
    return p;
}

static const real *stage_image(const wk_tensor *x, workspace *space)
{
    void *room = take_channels_last(space, x);
    return space->memory ? read_channels_last(x, room) : NULL;
}

static const real *stage_bias(const wk_tensor *bias, workspace *space)
{
    void *room = take_contiguous(space, bias);
    return space->memory ? read_contiguous(bias, room) : NULL;
}

/* With few channels, as in a first layer, a tap is too short to be worth an address. But once the
 * rows are padded in memory, a window's taps in one row are adjacent, and can count as one. */
static int64_t padded_width(conv_axis a)
{
    return max_int64(a.padding + a.inputs, (a.outputs - 1) * a.stride + a.window);
}

static bool joins_taps(const conv_problem *p)
{
    conv_axis wide = p->axes[2];
    return !p->transposed && p->x_channels < 16 && p->depth == p->x_channels && wide.window > 1 &&
           wide.dilation == 1 && padded_width(wide) / 2 <= wide.inputs + wide.window;
}

typedef struct padding_job {
    const wk_tensor *x;
    conv_axis wide;
    real *to;
} padding_job;

/* The compiler vectorises this for the three planes of a colour image. */
ALWAYS_INLINE void interleave(real *restrict to, const real *restrict from, int64_t width,
                              int64_t plane_stride)
{
    for (int64_t i = 0; i < width; i++) {
        for (int64_t c = 0; c < 3; c++)
            to[i * 3 + c] = from[c * plane_stride + i];
    }
}

static void pad_rows(void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    const padding_job *job = context;
    const wk_tensor *x = job->x;
    int64_t channels = x->sizes[1], step = x->strides[x->rank - 1], width = job->wide.inputs;
    int64_t row_size = padded_width(job->wide) * channels;
    memset(job->to + begin * row_size, 0, (size_t)((end - begin) * row_size) * sizeof(real));
    for (int64_t row = begin; row < end; row++) {
        const real *from = x->data;
        int64_t image = row;
        for (int dim = x->rank - 2; dim >= 2; image /= x->sizes[dim--])
            from += image % x->sizes[dim] * x->strides[dim];
        from += image * x->strides[0];
        real *to = job->to + row * row_size + job->wide.padding * channels;
        if (channels == 3 && step == 1) {
            interleave(to, from, width, x->strides[1]);
            continue;
        }
        for (int64_t c = 0; c < channels; c++) {
            for (int64_t i = 0; i < width; i++)
                to[i * channels + c] = from[c * x->strides[1] + i * step];
        }
    }
}

static void join_taps(conv_problem *p, const wk_tensor *x, workspace *space)
{
    conv_axis wide = p->axes[2];
    int64_t rows = p->batch * p->axes[0].inputs * p->axes[1].inputs;
    int64_t row_size = padded_width(wide) * p->x_channels;
    padding_job job = {x, wide, workspace_take(space, rows * row_size, sizeof(real))};
    if (space->memory)
        parallel_for(rows, ceil_div(ELEMENTWISE_GRAIN / 4, row_size), pad_rows, &job);
    p->x = job.to;
    p->depth *= wide.window;
    p->axes[2] = (conv_axis){padded_width(wide), wide.outputs, 1, wide.stride, 1, 0};
}

/* Between pixels of `channels` numbers and pixels of `multiplier` times as many. */
typedef struct multiplier_job {
    real *to;
    const real *from, *bias;
    int64_t channels, multiplier;
} multiplier_job;

static void repeat_channels(void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    const multiplier_job job = *(const multiplier_job *)context;
    for (int64_t pixel = begin; pixel < end; pixel++) {
        for (int64_t j = 0; j < job.multiplier; j++) {
            for (int64_t i = pixel * job.channels; i < (pixel + 1) * job.channels; i++)
                job.to[i * job.multiplier + j] = job.from[i];
        }
    }
}

static void sum_channels(void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    const multiplier_job job = *(const multiplier_job *)context;
    for (int64_t pixel = begin; pixel < end; pixel++) {
        real *to = job.to + pixel * job.channels;
        const real *from = job.from + pixel * job.channels * job.multiplier;
        for (int64_t c = 0; c < job.channels; c++)
            to[c] = job.bias ? job.bias[c] : 0;
        for (int64_t j = 0; j < job.multiplier; j++) {
            for (int64_t c = 0; c < job.channels; c++)
                to[c] += from[c * job.multiplier + j];
        }
    }
}

static void repeat_input(conv_problem *p, workspace *space)
{
    int64_t pixels = p->batch * p->axes[0].inputs * p->axes[1].inputs * p->axes[2].inputs;
    multiplier_job job = {workspace_take(space, pixels, (size_t)p->y_channels * sizeof(real)), p->x,
                          NULL, p->x_channels, p->y_channels / p->x_channels};
    if (space->memory)
        parallel_for(pixels, ceil_div(ELEMENTWISE_GRAIN / 4, p->y_channels), repeat_channels, &job);
    p->x = job.to;
    p->x_channels = p->y_channels;
}

static void convolve_and_sum(conv_problem *p, workspace *space)
{
    int64_t pixels = conv_output_pixels(p);
    real *terms = workspace_take(space, pixels, (size_t)p->x_channels * sizeof(real));
    multiplier_job job = {p->y, terms, p->bias, p->y_channels, p->x_channels / p->y_channels};
    p->y = terms;
    p->y_channels = p->x_channels;
    p->bias = NULL;
    conv_depthwise(p, space);
    if (space->memory)
        parallel_for(pixels, ceil_div(ELEMENTWISE_GRAIN / 4, p->x_channels), sum_channels, &job);
}

static void set_input(conv_problem *p, const wk_tensor *x, workspace *space)
{
    if (joins_taps(p))
        join_taps(p, x, space);
    else
        p->x = stage_image(x, space);
    if (p->depthwise && p->x_channels < p->y_channels)
        repeat_input(p, space);
    int64_t count = max_int64(p->depth, max_int64(p->x_channels, p->y_channels));
    real *zeros = workspace_take(space, count, sizeof(real));
    p->zeros = zeros ? memset(zeros, 0, (size_t)count * sizeof(real)) : NULL;
}

/* The packed memory holds the weights, and after them what packing needs. */
static void pack_weights(const op_call *call, workspace *space)
{
    conv_problem p = describe(call);
    real *packed = workspace_take(space, conv_layout_count(&p.layout), sizeof(real));
    int64_t *places = workspace_take(space, p.layout.taps, sizeof(int64_t));
    if (!space->memory || p.batch == 0)
        return;
    conv_pack(&p, call->inputs[CONV_WEIGHT], places, packed);
    if (p.depthwise)
        conv_depthwise_skew(&p, packed);
}

/* The direct algorithm takes over the memory of an attempt with Winograd's. */
static void cover_attempt(workspace *space, workspace attempt)
{
    space->size = attempt.size > space->size ? attempt.size : space->size;
}

static void convolve(const op_call *call, workspace *space)
{
    conv_problem p = describe(call);
    if (p.batch == 0)
        return;
    set_input(&p, call->inputs[CONV_INPUT], space);
    p.y = call->outputs[0]->data;
    p.weights = call->packed;
    p.weights_dtype = call->packed_dtype;
    p.bias = stage_bias(call->inputs[CONV_BIAS], space);
    bool is_gradient = ((const conv_attrs *)call->attrs)->activation.is_gradient;
    if (call->input_count > CONV_RESIDUAL && call->inputs[CONV_RESIDUAL])
        *(is_gradient ? &p.kept : &p.residual) = stage_image(call->inputs[CONV_RESIDUAL], space);
    workspace attempt = *space;
    if (p.depthwise && p.x_channels > p.y_channels)
        convolve_and_sum(&p, space);
    else if (p.depthwise)
        conv_depthwise(&p, space);
    else if (!conv_winograd_pays(&p) || !conv_winograd(&p, &attempt))
        conv_direct(&p, space);
    cover_attempt(space, attempt);
}

static void prepare_conv(op_call *call)
{
    workspace packed = {0}, scratch = {0};
    pack_weights(call, &packed);
    call->packed_size = packed.size;
    if (call->packs_once && !describe(call).depthwise)
        call->packed_dtype = call->inputs[CONV_WEIGHT]->dtype;
    convolve(call, &scratch);
    call->scratch_size = scratch.size;
}

static void pack_conv(const op_call *call)
{
    pack_weights(call, &(workspace){.memory = call->packed});
}

static void run_conv(const op_call *call)
{
    convolve(call, &(workspace){.memory = call->scratch});
}

static void find_weight_grad(const op_call *call, workspace *space)
{
    conv_problem p = describe(call);
    const wk_tensor *grad = call->outputs[0];
    if (p.batch == 0)
        return;
    set_input(&p, call->inputs[0], space);
    p.y = (real *)stage_image(call->inputs[1], space);
    workspace attempt = *space;
    if (p.depthwise)
        conv_depthwise_grad(&p, space, grad);
    else if (!conv_winograd_pays(&p) || !conv_winograd_grad(&p, &attempt, grad))
        conv_direct_grad(&p, space, grad);
    cover_attempt(space, attempt);
}

static void prepare_weight_grad(op_call *call)
{
    workspace scratch = {0};
    find_weight_grad(call, &scratch);
    call->scratch_size = scratch.size;
}

static void run_weight_grad(const op_call *call)
{
    const wk_tensor *grad = call->outputs[0];
    if (call->inputs[0]->numel == 0)
        memset(grad->data, 0, (size_t)(grad->numel * element_size(grad)));
    find_weight_grad(call, &(workspace){.memory = call->scratch});
}

static operand_set halves_of_conv(const op_call *call)
{
    return call->op == &conv_weight_grad_op ? OUTPUT_BIT(0) : INPUT_BIT(CONV_WEIGHT);
}

const kernel PER_VARIANT(conv_kernels)[] = {
    {&conv_op, run_conv, prepare_conv, pack_conv, .packed_inputs = 1U << CONV_WEIGHT,
     .replaced_inputs = 1U << CONV_WEIGHT, TAKES_HALVES(halves_of_conv)},
    {&conv_transpose_op, run_conv, prepare_conv, pack_conv, .packed_inputs = 1U << CONV_WEIGHT,
     .replaced_inputs = 1U << CONV_WEIGHT, TAKES_HALVES(halves_of_conv)},
    {&conv_weight_grad_op, run_weight_grad, prepare_weight_grad, TAKES_HALVES(halves_of_conv)},
    {0},
};
