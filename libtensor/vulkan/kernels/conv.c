/* Convolutions, as the products of shaders/product_args.h. A is always the input. For a result, B
 * is the weight. For the weight's gradient, B is the result's. */
#include "libtensor/ops/conv.h"

#include "libtensor/ops/conv_axis.h"
#include "libtensor/vulkan/kernels/product_launch.h"
#include "libtensor/vulkan/kernels/product_work.h"

enum {
    NARROW_GROUP = 3,      /* the most output channels of a group that is too narrow for a tile */
    FEW_CHANNELS = 8,      /* below this, their order in memory hardly matters */
    SMALL_TENSOR = 1 << 11 /* elements, which are read in any order in less time than a launch */
};

typedef struct convolution {
    const conv_attrs *attrs;
    bool transposed, sums_weights, is_depthwise;
    wk_tensor x, y, weight; /* y is the result, or its gradient */
    const wk_tensor *bias, *residual;
    int64_t group_inputs, group_outputs; /* channels */
    conv_axis axes[CONV_AXES];
} convolution;

/* `x`, or a copy with dimension 1 innermost, which costs far less than reading across it does. */
static wk_tensor with_dense_channels(gpu *device, const wk_tensor *x)
{
    if (x->strides[1] == 1 || x->sizes[1] < FEW_CHANNELS || x->numel <= SMALL_TENSOR)
        return *x;
    wk_tensor copy = scratch_tensor(device, x->dtype, shape_of(x));
    tensor_order_channels_last(&copy);
    launch_copy(device, &copy, x);
    return copy;
}

static convolution prepare(gpu *device, const op_call *call)
{
    const conv_attrs *attrs = call->attrs;
    convolution conv = {attrs, call->op == &conv_transpose_op, call->op == &conv_weight_grad_op,
                        .x = with_dense_channels(device, call->inputs[CONV_INPUT])};
    conv.y = conv.sums_weights ? with_dense_channels(device, call->inputs[1]) : *call->outputs[0];
    conv.group_inputs = conv.x.sizes[1] / attrs->groups;
    conv.group_outputs = conv.y.sizes[1] / attrs->groups;
    conv.is_depthwise = attrs->groups > 1 && conv.group_outputs <= NARROW_GROUP;
    for (int axis = 0; axis < CONV_AXES; axis++)
        conv.axes[axis] = conv_axis_of(call, axis);
    if (conv.sums_weights) {
        conv.weight = *call->outputs[0];
        return conv;
    }
    const wk_tensor *weight = call->inputs[CONV_WEIGHT];
    conv.weight = conv.is_depthwise ? *weight : with_dense_channels(device, weight);
    conv.bias = call->inputs[CONV_BIAS];
    conv.residual = call->input_count > CONV_RESIDUAL ? call->inputs[CONV_RESIDUAL] : NULL;
    return conv;
}

/* ---- One pixel for a window ---- */

static bool is_plain_product(const convolution *conv)
{
    for (const conv_axis *a = conv->axes; a < conv->axes + CONV_AXES; a++) {
        if (a->window != 1 || a->stride != 1 || a->padding != 0 || a->inputs != a->outputs)
            return false;
    }
    return conv->attrs->groups == 1 && is_channels_last(&conv->x) && is_channels_last(&conv->y) &&
           (!conv->residual || is_channels_last(conv->residual));
}

static wk_tensor pixel_rows(const wk_tensor *x)
{
    return matrix_in(x, 0, x->numel / x->sizes[1], x->sizes[1], x->sizes[1], 1);
}

static void launch_plain_product(gpu *device, const convolution *conv)
{
    const wk_tensor *w = &conv->weight;
    wk_tensor x = pixel_rows(&conv->x), y = pixel_rows(&conv->y);
    wk_tensor weight = matrix_in(w, 0, w->sizes[0], w->sizes[1], w->strides[0], w->strides[1]);
    weight = conv->transposed ? weight : transposed_view(&weight);
    if (conv->sums_weights) {
        x = transposed_view(&x);
        launch_product(device, &(gpu_product){&weight, &x, .b = &y});
        return;
    }
    wk_tensor residual = conv->residual ? pixel_rows(conv->residual) : y;
    launch_product(device, &(gpu_product){&y, &x, &weight, conv->bias,
                                          conv->residual ? &residual : NULL, conv->attrs->clamps,
                                          conv->attrs->lowest, .highest = conv->attrs->highest});
}

/* ---- Windows ---- */

static int64_t stride_of(const wk_tensor *x, int dim)
{
    return x && x->sizes[dim] > 1 ? x->strides[dim] : 0;
}

/* The shaders count axes from the innermost. */
static int64_t stride_along(const wk_tensor *x, int axis)
{
    return x && axis < x->rank - 2 ? stride_of(x, x->rank - 1 - axis) : 0;
}

/* Where the strides of the digits go, and what the tensors are to the product. */
typedef struct conv_roles {
    int y, weight;
    int32_t *x_pixels, *x_taps, *y_pixels, *y_channels, *weight_taps, *weight_channels;
    int32_t *pixel_steps, *tap_steps;
} conv_roles;

static conv_roles assign_roles(const convolution *conv, product_args *args)
{
    product_operand *a = &args->operands[PRODUCT_A], *b = &args->operands[PRODUCT_B];
    product_operand *c = &args->operands[PRODUCT_C];
    if (conv->sums_weights)
        return (conv_roles){PRODUCT_B, PRODUCT_C, a->inner, a->outer,          b->inner,
                            b->outer,  c->outer,  c->inner, args->depth_steps, args->row_steps};
    return (conv_roles){PRODUCT_C, PRODUCT_B, a->outer, a->inner,        c->outer,
                        c->inner,  b->inner,  b->outer, args->row_steps, args->depth_steps};
}

/* Each group is an item of the batch, or a few of the columns. */
static void set_groups(const convolution *conv, const conv_roles *roles, product_args *args)
{
    int64_t groups = conv->attrs->groups, outputs = conv->group_outputs;
    int64_t strides[PRODUCT_OPERANDS] = {[PRODUCT_A] = conv->group_inputs * stride_of(&conv->x, 1),
                                         [PRODUCT_BIAS] = outputs * stride_of(conv->bias, 0),
                                         [PRODUCT_RESIDUAL] =
                                             outputs * stride_of(conv->residual, 1)};
    strides[roles->y] = outputs * stride_of(&conv->y, 1);
    strides[roles->weight] = conv->weight.sizes[0] / groups * stride_of(&conv->weight, 0);
    args->batch.count = conv->is_depthwise ? 1 : (uint32_t)groups;
    args->batch.rank = args->batch.count > 1;
    args->batch.sizes[0] = divisor_of(groups);
    args->columns = (uint32_t)(conv->is_depthwise ? conv->y.sizes[1] : outputs);
    args->group_columns = divisor_of(outputs);
    for (int i = 0; i < PRODUCT_OPERANDS; i++)
        args->operands[i].group = args->batch.strides[0][i] = (int32_t)strides[i];
    if (conv->is_depthwise && outputs == 1) /* B has no stride within a group */
        args->operands[PRODUCT_B].outer[0] = 0;
}

/* All but the spatial axes. */
static void start_work(const gpu *device, const convolution *conv, product_work *work)
{
    *work = (product_work){.form = conv->sums_weights ? ROWS_ARE_TAPS : ROWS_ARE_PIXELS,
                           .is_depthwise = conv->is_depthwise};
    conv_roles roles = assign_roles(conv, &work->args);
    const wk_tensor *operands[] = {NULL, &conv->x, NULL, conv->bias, conv->residual};
    operands[roles.y] = &conv->y;
    operands[roles.weight] = &conv->weight;
    set_product_operands(device, work, operands);
    set_product_clamp(work, conv->attrs->clamps && !conv->sums_weights, conv->attrs->lowest,
                      conv->attrs->highest);

    product_operand *residual = &work->args.operands[PRODUCT_RESIDUAL];
    roles.x_pixels[3] = (int32_t)stride_of(&conv->x, 0);
    roles.y_pixels[3] = (int32_t)stride_of(&conv->y, 0);
    residual->outer[3] = (int32_t)stride_of(conv->residual, 0);
    roles.y_channels[0] = (int32_t)stride_of(&conv->y, 1);
    residual->inner[0] = (int32_t)stride_of(conv->residual, 1);
    work->args.operands[PRODUCT_BIAS].inner[0] = (int32_t)stride_of(conv->bias, 0);
    roles.weight_channels[0] = (int32_t)stride_of(&conv->weight, conv->transposed);
    if (conv->group_inputs > 1) {
        roles.x_taps[0] = (int32_t)stride_of(&conv->x, 1);
        roles.weight_taps[0] = (int32_t)stride_of(&conv->weight, !conv->transposed);
    }
    set_groups(conv, &roles, &work->args);
}

/* The phases share their steps, which a phase with one window or one tap does not know. */
static void set_steps(const convolution *conv, const conv_roles *roles, int axis, axis_phase own,
                      product_args *args)
{
    int64_t x_stride = stride_along(&conv->x, axis);
    args->limits[axis] = (int32_t)own.inputs.size;
    if (own.inputs.count > 1) {
        roles->pixel_steps[axis] = (int32_t)own.inputs.step;
        roles->x_pixels[axis] = (int32_t)(own.inputs.step * x_stride);
        roles->y_pixels[axis] = (int32_t)(own.outputs.step * stride_along(&conv->y, axis));
        args->operands[PRODUCT_RESIDUAL].outer[axis] =
            (int32_t)(own.outputs.step * stride_along(conv->residual, axis));
    }
    if (own.inputs.taps > 1) {
        roles->tap_steps[axis] = (int32_t)own.inputs.tap_step;
        roles->x_taps[1 + axis] = (int32_t)(own.inputs.tap_step * x_stride);
        roles->weight_taps[1 + axis] =
            (int32_t)(own.weight_step * stride_along(&conv->weight, axis));
    }
}

static void set_sizes(uint32_t *count, divisor *digits, const int64_t *sizes)
{
    *count = (uint32_t)(sizes[0] * sizes[1] * sizes[2] * sizes[3]);
    for (int i = 0; i < 3; i++)
        digits[i] = divisor_of(sizes[i]);
}

static void add_phase(const convolution *conv, int64_t index, product_work *work)
{
    conv_roles roles = assign_roles(conv, &work->args);
    product_phase *phase = &work->args.phases[work->phase_count++];
    int64_t pixels[4] = {[3] = conv->x.sizes[0]}, taps[4] = {conv->group_inputs};
    int64_t starts[PRODUCT_OPERANDS] = {0};
    for (int axis = 0; axis < CONV_AXES; axis++) {
        conv_axis along = conv->axes[CONV_AXES - 1 - axis];
        int64_t count = axis_phase_count(along, conv->transposed);
        axis_phase own = axis_phase_at(along, conv->transposed, index % count);
        index /= count;
        set_steps(conv, &roles, axis, own, &work->args);
        pixels[axis] = own.inputs.count;
        taps[1 + axis] = own.inputs.taps;
        phase->origin[axis] = (int32_t)own.inputs.first;
        starts[PRODUCT_A] += own.inputs.first * stride_along(&conv->x, axis);
        starts[roles.weight] += own.first_weight * stride_along(&conv->weight, axis);
        starts[roles.y] += own.outputs.first * stride_along(&conv->y, axis);
        starts[PRODUCT_RESIDUAL] += own.outputs.first * stride_along(conv->residual, axis);
    }
    for (int i = 0; i < PRODUCT_OPERANDS; i++)
        phase->starts[i] = (int32_t)starts[i];
    set_sizes(&phase->rows, phase->row_sizes, conv->sums_weights ? taps : pixels);
    set_sizes(&phase->depth, phase->depth_sizes, conv->sums_weights ? pixels : taps);
}

static void launch_phases(gpu *device, const convolution *conv)
{
    int64_t count = 1;
    for (int axis = 0; axis < CONV_AXES; axis++)
        count *= axis_phase_count(conv->axes[axis], conv->transposed);
    for (int64_t done = 0; done < count;) {
        product_work work;
        start_work(device, conv, &work);
        while (done < count && work.phase_count < PHASE_LIMIT)
            add_phase(conv, done++, &work);
        launch_product_work(device, &work);
    }
}

static void run_conv(gpu *device, const op_call *call)
{
    if (call->outputs[0]->numel == 0)
        return;
    convolution conv = prepare(device, call);
    if (is_plain_product(&conv))
        launch_plain_product(device, &conv);
    else
        launch_phases(device, &conv);
}

static const char *decline_conv(const gpu *device, const op_call *call)
{
    (void)device;
    for (int axis = 0; axis < CONV_AXES; axis++) {
        conv_axis along = conv_axis_of(call, axis);
        if (along.window - 1 > INT32_MAX / along.dilation)
            return "a window spans 2^31 pixels or more";
    }
    const conv_attrs *attrs = call->attrs;
    return attrs->activation.function.row ? "it holds an activation of the CPU's" : NULL;
}

const gpu_kernel conv_gpu_kernels[] = {
    {&conv_op, run_conv, .decline = decline_conv},
    {&conv_transpose_op, run_conv, .decline = decline_conv},
    {&conv_weight_grad_op, run_conv, .decline = decline_conv},
    {0},
};
