#include "libtensor/ops/norm.h"
#include "libtensor/dispatch/apply.h"
#include "libtensor/ops/random.h"
#include "libtensor/ops/reduce.h"
#include "onnx_import/operators/tensors.h"

static double epsilon_of(const import_call *call)
{
    return real_attribute(call, "epsilon", 1e-5);
}

/* Input `index` in a dtype that the normalizations take with the first input. */
static wk_tensor *affine_input(const import_call *call, int index)
{
    wk_tensor *input = call->inputs[index];
    wk_dtype dtype = call->inputs[0]->dtype;
    return !input || input->dtype == dtype ? input : wk_to(input, widened_dtype(dtype));
}

static bool uses_batch_statistics(const import_call *call)
{
    if (call->mode != MODE_AS_WRITTEN)
        return call->mode == MODE_TRAINING;
    if (call->opset < 7)
        return !int_attribute(call, "is_test", 0);
    if (call->opset >= 14)
        return int_attribute(call, "training_mode", 0) != 0;
    return wants_output(call, 1) || wants_output(call, 2) || wants_output(call, 3) ||
           wants_output(call, 4);
}

/* The outputs after the first: the moved mean and variance, then those that were used. */
static void output_statistics(import_call *call, wk_tensor *x, bool training, double momentum)
{
    for (int index = 1; index <= 4; index++) {
        if (!wants_output(call, index) || failed())
            continue;
        bool is_mean = index % 2 == 1;
        wk_tensor *given = call->inputs[is_mean ? 3 : 4], *used = given;
        if (training) {
            wk_dims dims = dims_without(dims_between(0, x->rank), 1);
            used = is_mean ? wk_mean(x, dims, false) : wk_var(x, dims, 0, false);
            used = wk_type_as(reshape_to(used, extents_of(given)), given);
        }
        call->outputs[index] = index <= 2 ? wk_lerp(used, given, wk_scalar(momentum)) : used;
    }
}

static void import_batch_norm(import_call *call)
{
    enum {
        SCALE,
        BIAS,
        MEAN,
        VARIANCE,
        OPERAND_COUNT
    };
    wk_tensor *x = call->inputs[0], *operands[OPERAND_COUNT];
    bool per_element = call->opset < 9 && !int_attribute(call, "spatial", 1);
    for (int i = 0; i < OPERAND_COUNT; i++) {
        operands[i] = affine_input(call, 1 + i);
        operands[i] = per_element ? wk_flatten(operands[i], 0, -1) : operands[i];
    }
    wk_tensor *channels = x->rank < 2 ? wk_unsqueeze(x, 1) : x;
    channels = per_element ? wk_flatten(channels, 1, -1) : channels;
    bool training = uses_batch_statistics(call), updates = call->mode == MODE_TRAINING;
    double momentum = real_attribute(call, "momentum", 0.9);
    output_statistics(call, channels, training, momentum);
    if (training && !updates)
        operands[MEAN] = operands[VARIANCE] = NULL;
    wk_tensor *y =
        wk_batch_norm(channels, operands[MEAN], operands[VARIANCE], operands[SCALE], operands[BIAS],
                      WK_OPTS(wk_batch_norm_opts, .training = training, .momentum = 1 - momentum,
                              .eps = epsilon_of(call)));
    for (int i = MEAN; updates && !failed() && i <= VARIANCE; i++) {
        wk_tensor *statistic = call->inputs[1 + i];
        if (operands[i] != statistic)
            wk_copy_(statistic, reshape_to(operands[i], extents_of(statistic)));
    }
    call->outputs[0] = channels == x ? y : reshape_to(y, extents_of(x));
}

/* Unlike wk_instance_norm, it takes channels of one element, which give their bias. */
static void import_instance_norm(import_call *call)
{
    wk_tensor *x = call->inputs[0], *results[NORM_OUTPUT_COUNT] = {0};
    if (!check_rank(x, 3, WK_MAX_DIMS, "the input"))
        return;
    extent channels = extent_of_equals(extent_of(x, 1), element_count_of(call->inputs[1]));
    norm_attrs attrs = {
        .eps = epsilon_of(call), .groups = extent_max(channels, fixed_extent(1)), .centered = true};
    apply_multi(&group_norm_op, INPUTS(x, affine_input(call, 1), affine_input(call, 2)), &attrs,
                results, NORM_OUTPUT_COUNT);
    call->outputs[0] = results[NORM_Y];
}

/* Before opset 21, the scale and the bias have one number for each group. */
static wk_tensor *per_channel_input(const import_call *call, int index, int64_t groups)
{
    wk_tensor *input = affine_input(call, index);
    if (call->opset >= 21 || groups < 1 || failed())
        return input;
    extent copies = extent_div(extent_along(call->inputs[0], 1), element_count_of(input));
    return is_fixed_at(copies, 1) ? input : wk_repeat_interleave(input, extent_tensor(copies), 0);
}

static void import_group_norm(import_call *call)
{
    require_attribute(call, "num_groups");
    int64_t groups = int_attribute(call, "num_groups", 1);
    wk_tensor *scale = per_channel_input(call, 1, groups),
              *bias = per_channel_input(call, 2, groups);
    call->outputs[0] = wk_group_norm(call->inputs[0], groups, scale, bias,
                                     WK_OPTS(wk_group_norm_opts, .eps = epsilon_of(call)));
}

/* The sizes from the attribute `axis` on. */
static extents normalized_shape(const import_call *call)
{
    const wk_tensor *x = call->inputs[0];
    return extents_part(extents_of(x), axis_attribute(call, "axis", -1, x->rank), x->rank);
}

/* Whether `x` is not broadcast to `shape`, given that the two broadcast. The input of a norm is not
 * broadcast either. */
static bool is_absent_or_shaped(const wk_tensor *x, extents shape)
{
    for (int d = 0; x && d < x->rank && d < shape.count; d++) {
        extent own = extent_of(x, d), size = shape.items[d];
        if (!extent_same(own, size) && !(surely_not(own, 1) && !is_fixed(size)))
            return false;
    }
    return !x || x->rank == shape.count;
}

static void import_layer_norm(import_call *call)
{
    wk_tensor *x = call->inputs[0], *scale = affine_input(call, 1), *bias = affine_input(call, 2);
    extents shape = normalized_shape(call);
    wk_layer_norm_opts options = *WK_OPTS(wk_layer_norm_opts, .eps = epsilon_of(call));
    if (is_absent_or_shaped(scale, shape) && is_absent_or_shaped(bias, shape)) {
        call->outputs[0] = wk_layer_norm_dynamic(x, extents_tensor(shape), scale, bias, &options);
    } else {
        wk_tensor *y =
            wk_mul(wk_layer_norm_dynamic(x, extents_tensor(shape), NULL, NULL, &options), scale);
        call->outputs[0] = wk_type_as(bias ? wk_add(y, bias) : y, x);
    }
    if (!wants_output(call, 1) && !wants_output(call, 2))
        return;
    wk_dims dims = dims_between(x->rank - shape.count, x->rank);
    wk_dtype stash = dtype_attribute(call, "stash_type", WK_FLOAT32);
    wk_tensor *wide = wk_to(x, widened_dtype(x->dtype));
    wk_tensor *variance = wk_add(wk_var(wide, dims, 0, true), wk_scalar(options.eps));
    call->outputs[1] = wk_to(wk_mean(wide, dims, true), stash);
    call->outputs[2] = wk_to(wk_rsqrt(variance), stash);
}

static void import_rms_norm(import_call *call)
{
    wk_tensor *x = call->inputs[0], *scale = call->inputs[1];
    extents shape = normalized_shape(call);
    wk_rms_norm_opts options = *WK_OPTS(wk_rms_norm_opts, .eps = epsilon_of(call));
    if (options.eps < 0)
        refuse_node(call, "epsilon is %g, which is negative", options.eps);
    if (is_absent_or_shaped(scale, shape) && scale->dtype == x->dtype)
        call->outputs[0] = wk_rms_norm_dynamic(x, extents_tensor(shape), scale, &options);
    else
        call->outputs[0] = wk_type_as(
            wk_mul(wk_rms_norm_dynamic(x, extents_tensor(shape), NULL, &options), scale), scale);
}

static void import_lp_normalization(import_call *call)
{
    wk_tensor *x = call->inputs[0];
    int axis = axis_attribute(call, "axis", -1, x->rank);
    int64_t p = int_attribute(call, "p", 2);
    if (p != 1 && p != 2)
        record_error(WK_ERROR_ARGUMENT, "p is %" PRId64 ", and must be 1 or 2", p);
    wk_tensor *norm = wk_norm(x, (double)p, WK_DIMS(axis), true);
    call->outputs[0] = wk_div(x, wk_masked_fill(norm, wk_eq(norm, wk_scalar(0)), 1));
}

static void import_mean_variance_normalization(import_call *call)
{
    wk_tensor *x = call->inputs[0], *wide = wk_to(x, widened_dtype(x->dtype));
    wk_dims dims = dims_attribute(call, "axes", WK_DIMS(0, 2, 3));
    wk_tensor *deviation = wk_add(wk_std(wide, dims, 0, true), wk_scalar(1e-9));
    call->outputs[0] = wk_type_as(wk_div(wk_sub(wide, wk_mean(wide, dims, true)), deviation), x);
}

static void import_lrn(import_call *call)
{
    require_attribute(call, "size");
    int64_t size = int_attribute(call, "size", 1);
    /* An even window reaches further forward in ONNX, and further back in wick. */
    bool mirrored = size % 2 == 0;
    wk_tensor *x = mirrored ? wk_flip(call->inputs[0], WK_DIMS(1)) : call->inputs[0];
    wk_tensor *y = wk_local_response_norm(
        x, size,
        WK_OPTS(wk_local_response_norm_opts, .alpha = real_attribute(call, "alpha", 1e-4),
                .beta = real_attribute(call, "beta", 0.75), .k = real_attribute(call, "bias", 1)));
    call->outputs[0] = mirrored ? wk_flip(y, WK_DIMS(1)) : y;
}

static bool drops_elements(const import_call *call)
{
    if (call->mode != MODE_AS_WRITTEN)
        return call->mode == MODE_TRAINING;
    return call->opset < 7 ? !int_attribute(call, "is_test", 0) : int_input(call, 2, 0) != 0;
}

static void import_dropout(import_call *call)
{
    wk_tensor *x = call->inputs[0];
    double ratio = 0;
    if (drops_elements(call))
        ratio = call->opset < 12 ? real_attribute(call, "ratio", 0.5) : real_input(call, 1, 0.5);
    if (!(ratio >= 0 && ratio <= 1))
        record_error(WK_ERROR_ARGUMENT, "the ratio is %g, and must be from 0 to 1", ratio);
    wk_tensor *results[2] = {x, NULL};
    if (ratio > 0)
        apply_multi(&dropout_op, INPUTS(x), &(dropout_attrs){ratio}, results, 2);
    call->outputs[0] = results[0];
    if (!wants_output(call, 1))
        return;
    wk_tensor *kept = wk_ne(ratio > 0 ? results[1] : wk_ones_like(x, NULL), wk_scalar(0));
    call->outputs[1] = call->opset < 10 ? wk_type_as(kept, x) : kept;
}

enum {
    SCALE_AND_BIAS = INPUT(1) | INPUT(2)
};

const onnx_operator norm_operators[] = {
    {"BatchNormalization", 1, import_batch_norm, 5, .weights = SCALE_AND_BIAS,
     .statistics = INPUT(3) | INPUT(4), .follows_mode = true},
    {"InstanceNormalization", 1, import_instance_norm, 3, .weights = SCALE_AND_BIAS},
    {"GroupNormalization", 18, import_group_norm, 3, .weights = SCALE_AND_BIAS},
    /* ONNX Runtime's optimizer writes it at any opset. */
    {"LayerNormalization", 1, import_layer_norm, 2, .weights = SCALE_AND_BIAS},
    {"RMSNormalization", 23, import_rms_norm, 2, .weights = INPUT(1)},
    {"LpNormalization", 1, import_lp_normalization, 1, .passes_on = INPUT(0)},
    {"MeanVarianceNormalization", 9, import_mean_variance_normalization, 1, .passes_on = INPUT(0)},
    {"LRN", 1, import_lrn, .required_inputs = 1},
    {"Dropout", 1, import_dropout, 1, .passes_on = INPUT(0), .follows_mode = true},
    {0},
};
