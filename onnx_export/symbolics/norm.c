/* The half types are normalized as float32, as the kernels do. */
#include "libtensor/ops/norm.h"

#include "libtensor/ops/creation.h"
#include "libtensor/ops/reduce.h"
#include "onnx_export/symbolics/spatial_nodes.h"

enum {
    MOST_OUTPUTS = 5
};

static onnx_value *operand(export_call *call, int index)
{
    return onnx_input_as(call, index, working_dtype(call));
}

/* For the operators that require a weight and a bias. */
static onnx_value *parameter_or(export_call *call, int index, extents shape, double fallback)
{
    wk_dtype dtype = working_dtype(call);
    if (call->inputs[index])
        return operand(call, index);
    return are_fixed(shape) ? onnx_constant(call, full_of(shape, dtype, fallback))
                            : onnx_expand(call, onnx_scalar(call, fallback, dtype), dtype, shape);
}

static void set_result(export_call *call, onnx_value *y)
{
    call->outputs[NORM_Y] = onnx_cast(call, y, working_dtype(call), call->inputs[NORM_X]->dtype);
}

/* One of the operators that take x, a weight and a bias for each channel, and maybe statistics. */
static void write_channel_operator(export_call *call, const char *type,
                                   const onnx_attribute *attributes, int output_count)
{
    extents shape = EXTENTS(call->inputs[NORM_X]->shape.items[1]);
    onnx_value *inputs[NORM_GIVEN_VARIANCE + 1], *outputs[MOST_OUTPUTS];
    inputs[NORM_X] = operand(call, NORM_X);
    inputs[NORM_WEIGHT] = parameter_or(call, NORM_WEIGHT, shape, 1);
    inputs[NORM_BIAS] = parameter_or(call, NORM_BIAS, shape, 0);
    for (int i = NORM_GIVEN_MEAN; i < call->input_count; i++)
        inputs[i] = operand(call, i);
    emit_multi(call, type, inputs, call->input_count, attributes, outputs, output_count);
    set_result(call, outputs[0]);
}

static void write_batch_norm(export_call *call)
{
    const norm_attrs *attrs = call->attrs;
    write_channel_operator(call, "BatchNormalization", WITH(FLOAT_ATTR("epsilon", attrs->eps)), 1);
}

/* Applies the weight and the bias, each with `new_axes` inserted, and sets the result. */
static void finish_with_parameters(term y, wk_dims new_axes)
{
    export_call *call = y.call;
    for (int i = NORM_WEIGHT; i <= NORM_BIAS; i++) {
        if (!call->inputs[i])
            continue;
        term parameter = {call, onnx_unsqueeze(call, operand(call, i), new_axes), y.dtype};
        y = i == NORM_WEIGHT ? term_mul(y, parameter) : term_add(y, parameter);
    }
    set_result(call, y.value);
}

typedef struct normalized {
    term values, mean, variance;
} normalized;

static term mean_over(term x, wk_dims axes)
{
    return (term){x.call, onnx_reduce(x.call, "ReduceMean", x.value, axes, true), x.dtype};
}

static normalized normalize_over(export_call *call, onnx_value *input, wk_dims axes)
{
    const norm_attrs *attrs = call->attrs;
    term x = {call, input, working_dtype(call)};
    normalized result = {0};
    if (attrs->centered) {
        result.mean = mean_over(x, axes);
        x = term_sub(x, result.mean);
    }
    result.variance = mean_over(term_mul(x, x), axes);
    result.values = term_div(x, term_unary("Sqrt", term_plus(result.variance, attrs->eps)));
    return result;
}

/* The statistics that running ones are updated from. Each is over `count` values. */
static void set_statistics(export_call *call, normalized result, wk_dims axes, extent count)
{
    term squares = term_mul(result.variance, term_real_extent(call, count, result.variance.dtype));
    term unbiased =
        term_div(squares, term_real_extent(call, extent_plus(count, -1), squares.dtype));
    call->outputs[NORM_MEAN] = onnx_squeeze(call, result.mean.value, axes);
    call->outputs[NORM_UNBIASED_VARIANCE] = onnx_squeeze(call, unbiased.value, axes);
}

static bool gives_statistics(const export_call *call)
{
    for (int i = NORM_MEAN; i < call->output_count; i++) {
        if (call->expected[i])
            return true;
    }
    return false;
}

/* A runtime may update a running statistic in place, so it must be an initializer of its own. */
static bool is_named_buffer(const onnx_value *statistic)
{
    return statistic && statistic->name && !statistic->producer;
}

/* ONNX Runtime merges equal constants, such as a new layer's bias and running mean, and would then
 * update both. From opset 9, an initializer that is also an input is no constant. */
static void write_tracking_operator(export_call *call)
{
    const norm_attrs *attrs = call->attrs;
    call->inputs[NORM_GIVEN_MEAN]->is_updated = call->inputs[NORM_GIVEN_VARIANCE]->is_updated =
        true;
    bool has_mode = call->opset >= 14; /* until then, having all five outputs means training */
    onnx_attribute attributes[] = {FLOAT_ATTR("epsilon", attrs->eps),
                                   FLOAT_ATTR("momentum", 1 - attrs->momentum),
                                   INT_ATTR(has_mode ? "training_mode" : NULL, 1),
                                   {0}};
    write_channel_operator(call, "BatchNormalization", attributes, has_mode ? 3 : MOST_OUTPUTS);
}

/* The operator's own statistics serve no later op, since its variance is the biased one. */
static void write_batch_norm_training(export_call *call)
{
    bool tracks = call->opset >= 9 && is_named_buffer(call->inputs[NORM_GIVEN_MEAN]) &&
                  is_named_buffer(call->inputs[NORM_GIVEN_VARIANCE]);
    if (!tracks || gives_statistics(call)) {
        extents shape = call->inputs[NORM_X]->shape;
        wk_dims axes = dims_between(1, shape.count);
        axes.items[0] = 0;
        normalized result = normalize_over(call, operand(call, NORM_X), axes);
        set_statistics(call, result, axes,
                       extents_product(extents_without(shape, 1), 0, shape.count - 1));
        finish_with_parameters(result.values, dims_between(1, shape.count - 1));
    }
    if (tracks)
        write_tracking_operator(call);
}

/* ONNX Runtime has the operators for float32 alone, and they give no statistics. */
static bool operators_suffice(const export_call *call)
{
    return !gives_statistics(call) && working_dtype(call) == WK_FLOAT32;
}

/* It runs GroupNormalization on no empty input, and the layer operators on no empty row. */
static bool is_filled_from(const export_call *call, int dim)
{
    extents shape = call->expected[NORM_Y]->shape;
    return surely_at_least(extents_product(shape, dim, shape.count), 1);
}

static bool is_instance_norm(const export_call *call)
{
    const norm_attrs *attrs = call->attrs;
    const onnx_value *x = call->inputs[NORM_X];
    return x->rank >= 3 && extent_same(attrs->groups, x->shape.items[1]);
}

static void write_group_norm(export_call *call)
{
    const norm_attrs *attrs = call->attrs;
    if (operators_suffice(call) && is_instance_norm(call)) {
        write_channel_operator(call, "InstanceNormalization",
                               WITH(FLOAT_ATTR("epsilon", attrs->eps)), 1);
        return;
    }
    extents shape = call->inputs[NORM_X]->shape;
    extent count = extent_mul(extent_div(shape.items[1], attrs->groups),
                              extents_product(shape, 2, shape.count));
    onnx_value *groups =
        onnx_reshape(call, operand(call, NORM_X), EXTENTS(shape.items[0], attrs->groups, count));
    normalized result = normalize_over(call, groups, WK_DIMS(2));
    set_statistics(call, result, WK_DIMS(2), count);
    result.values.value = onnx_reshape(call, result.values.value, shape);
    finish_with_parameters(result.values, dims_between(1, shape.count - 1));
}

static void write_group_norm_21(export_call *call)
{
    const norm_attrs *attrs = call->attrs;
    if (!operators_suffice(call) || is_instance_norm(call) || !is_filled_from(call, 0) ||
        onnx_is_dynamic(call->inputs[NORM_X], 1) || !is_fixed(attrs->groups))
        write_group_norm(call);
    else
        write_channel_operator(
            call, "GroupNormalization",
            WITH(FLOAT_ATTR("epsilon", attrs->eps),
                 INT_ATTR("num_groups", fixed_size(call, attrs->groups, "the number of groups"))),
            1);
}

static void write_layer_norm(export_call *call)
{
    const norm_attrs *attrs = call->attrs;
    int rank = call->inputs[NORM_X]->rank;
    normalized result =
        normalize_over(call, operand(call, NORM_X), dims_between(rank - attrs->dims, rank));
    finish_with_parameters(result.values, WK_NO_DIMS);
}

static void write_layer_operator(export_call *call)
{
    const norm_attrs *attrs = call->attrs;
    if (!operators_suffice(call) ||
        !is_filled_from(call, call->inputs[NORM_X]->rank - attrs->dims)) {
        write_layer_norm(call);
        return;
    }
    const onnx_value *x = call->inputs[NORM_X];
    onnx_value *values = operand(call, NORM_X);
    onnx_value *weight =
        parameter_or(call, NORM_WEIGHT, extents_part(x->shape, x->rank - attrs->dims, x->rank), 1);
    set_result(call,
               emit(call, call->row->onnx_type, VALUES(values, weight, operand(call, NORM_BIAS)),
                    WITH(INT_ATTR("axis", -attrs->dims), FLOAT_ATTR("epsilon", attrs->eps))));
}

const symbolic norm_symbolics[] = {
    {&batch_norm_op, 7, .write = write_batch_norm},
    {&batch_norm_training_op, 7, .write = write_batch_norm_training},
    {&group_norm_op, 7, .write = write_group_norm},
    {&group_norm_op, 21, .write = write_group_norm_21},
    {&layer_norm_op, 7, .write = write_layer_norm},
    {&layer_norm_op, 17, write_layer_operator, "LayerNormalization"},
    {&rms_norm_op, 7, .write = write_layer_norm},
    {&rms_norm_op, 23, write_layer_operator, "RMSNormalization"},
    {0},
};
