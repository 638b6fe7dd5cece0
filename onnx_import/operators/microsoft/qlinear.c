/* Operators that dequantize their inputs, compute as the default domain does, and quantize the
 * result. A quantized input is followed by its scale and its zero point, which may be omitted. */
#include "onnx_import/operators/quantize.h"

#include "libtensor/dispatch/apply.h"
#include "libtensor/dispatch/on_demand.h"
#include "libtensor/ops/integer.h"

static wk_tensor *one_number(wk_tensor *x)
{
    return x ? wk_reshape(x, WK_NO_DIMS) : NULL;
}

static bool check_present(const import_call *call, int index)
{
    return (index < call->input_count && call->inputs[index]) ||
           fail(WK_ERROR_FORMAT, "input %d is omitted", index);
}

static wk_tensor *real_values(const import_call *call, int first)
{
    if (!check_present(call, first) || !check_present(call, first + 1))
        return NULL;
    wk_tensor *zero_point = first + 2 < call->input_count ? call->inputs[first + 2] : NULL;
    level_grid grid = {one_number(call->inputs[first + 1]), .zero_point = one_number(zero_point)};
    return values_of_levels(integer_input(call, first), grid, WK_FLOAT32);
}

/* The result's scale is input `scale`, and its dtype is that of input `like`. */
static void give_quantized(import_call *call, wk_tensor *y, int scale, int like)
{
    if (failed() || !check_present(call, scale))
        return;
    wk_dtype dtype = call->inputs[like]->dtype;
    level_grid grid = {one_number(call->inputs[scale]),
                       .zero_point = one_number(call->inputs[scale + 1])};
    give_integers(call, 0, levels_of(y, grid, dtype, 8 * dtypes[dtype].size), dtype);
}

static wk_tensor *zero_point_or_zero(const import_call *call, int index)
{
    return call->inputs[index] ? wk_to(one_number(call->inputs[index]), WK_FLOAT32)
                               : typed_scalar(0, WK_FLOAT32);
}

/* levels * factor + addend in float32, with a single rounding. */
static wk_tensor *fused_multiply_add(wk_tensor *levels, wk_tensor *factor, wk_tensor *addend)
{
    return wk_to(wk_add(wk_mul(wk_to(levels, WK_FLOAT64), factor), addend), WK_FLOAT32);
}

/* `first_factors` are those of add_levels_op up to its bounds. */
static wk_tensor *sum_of_bytes(wk_tensor *a, wk_tensor *b, wk_tensors first_factors)
{
    level_range range = range_of_dtype(a->dtype);
    wk_tensor *bounds =
        real_vector((real_list){(float[]){(float)range.lowest, (float)range.highest}, 2});
    wk_tensor *factors =
        wk_cat(WK_TENSORS(wk_detach(wk_to(wk_stack(first_factors, 0), WK_FLOAT32)), bounds), 0);
    return apply(with_integer_kernels(&add_levels_op), INPUTS(a, b, factors), NULL);
}

/* Scales that are multiples of each other make ties common. ONNX Runtime's order of operations
 * rounds them as it does. */
static void import_qlinear_add(import_call *call)
{
    wk_tensor *const *in = call->inputs;
    if (!check_present(call, 3) || !check_present(call, 4) || !check_present(call, 6))
        return;
    wk_tensor *a_ratio = one_number(wk_div(in[1], in[6]));
    wk_tensor *b_ratio = one_number(wk_div(in[4], in[6]));
    wk_tensor *zeros = wk_add(wk_mul(a_ratio, zero_point_or_zero(call, 2)),
                              wk_mul(b_ratio, zero_point_or_zero(call, 5)));
    wk_tensor *sum = wk_sub(zero_point_or_zero(call, 7), zeros);
    wk_tensor *a = integer_input(call, 0), *b = integer_input(call, 3);
    if (!failed() && suits_integer_kernels(a, b) && extents_same(extents_of(a), extents_of(b))) {
        call->outputs[0] = sum_of_bytes(a, b, WK_TENSORS(a_ratio, b_ratio, sum));
        return;
    }
    sum = fused_multiply_add(a, a_ratio, fused_multiply_add(b, b_ratio, sum));
    give_integers(call, 0, quantized_levels(sum, NULL, in[0]->dtype), in[0]->dtype);
}

static void import_qlinear_mul(import_call *call)
{
    wk_tensor *a = real_values(call, 0);
    give_quantized(call, wk_mul(a, real_values(call, 3)), 6, 0);
}

static void import_qlinear_where(import_call *call)
{
    wk_tensor *x = real_values(call, 1);
    give_quantized(call, wk_where(call->inputs[0], x, real_values(call, 4)), 7, 1);
}

/* With `channels_last`, between [batch, ..., channels] and [batch, channels, ...]. */
static wk_tensor *with_channels_first(const import_call *call, wk_tensor *x)
{
    for (int dim = wk_dim(x) - 1; dim > 1 && int_attribute(call, "channels_last", 0); dim--)
        x = wk_transpose(x, dim, dim - 1);
    return x;
}

static wk_tensor *with_channels_restored(const import_call *call, wk_tensor *x)
{
    for (int dim = 1; dim < wk_dim(x) - 1 && int_attribute(call, "channels_last", 0); dim++)
        x = wk_transpose(x, dim, dim + 1);
    return x;
}

/* The row's details name the operator of the default domain. Softmax states that one's opset. */
static void import_qlinear_unary(import_call *call)
{
    int opset = int_attribute(call, "opset", 13) < 13 ? 11 : 13;
    wk_tensor *x = with_channels_first(call, real_values(call, 0));
    if (opset == 11 && !has_attribute(call, "axis"))
        refuse_node(call, "an older softmax that does not state its axis");
    wk_tensor *y = standard_result(call, call->row->details, opset, WK_TENSORS(x));
    give_quantized(call, with_channels_restored(call, y), 3, 0);
}

static void import_qlinear_concat(import_call *call)
{
    int count = (call->input_count - 2) / 3;
    if (count < 1 || call->input_count != 2 + 3 * count)
        record_error(WK_ERROR_FORMAT, "each input needs its scale and its zero point");
    wk_tensor **parts = failed() ? NULL : scope_allocate((size_t)count, sizeof(wk_tensor *));
    for (int i = 0; parts && i < count; i++)
        parts[i] = real_values(call, 2 + 3 * i);
    give_quantized(call, standard_result(call, "Concat", 13, (wk_tensors){parts, count}), 0, 1);
}

static void import_qlinear_conv(import_call *call)
{
    wk_tensor *x = with_channels_first(call, integer_input(call, 0));
    if (x)
        give_integers(call, 0, with_channels_restored(call, quantized_convolution(call, x)),
                      call->inputs[7]->dtype);
}

const onnx_operator microsoft_qlinear_operators[] = {
    {"QuantizeLinear", 1, import_quantize, 2, .optional_inputs = 1, .passes_on = INPUT(0),
     .nibbles = INPUT(2), .attributes = "axis", .quantized = ~INPUT(0)},
    {"DequantizeLinear", 1, import_dequantize, 2, .optional_inputs = 1, .passes_on = INPUT(0),
     .nibbles = INPUT(0) | INPUT(2), .attributes = "axis", .quantized = ALL_INPUTS},
    {"QLinearAdd", 1, import_qlinear_add, 2, .optional_inputs = 6, .quantized = ALL_INPUTS},
    {"QLinearMul", 1, import_qlinear_mul, 2, .optional_inputs = 6, .quantized = ALL_INPUTS},
    {"QLinearWhere", 1, import_qlinear_where, .required_inputs = 9, .quantized = ALL_INPUTS},
    {"QLinearConcat", 1, import_qlinear_concat, VARIADIC, .attributes = "axis",
     .quantized = ALL_INPUTS},
    {"QLinearSigmoid", 1, import_qlinear_unary, 2, .optional_inputs = 3, .details = "Sigmoid",
     .quantized = ALL_INPUTS},
    {"QLinearLeakyRelu", 1, import_qlinear_unary, 2, .optional_inputs = 3, .attributes = "alpha",
     .details = "LeakyRelu", .quantized = ALL_INPUTS},
    {"QLinearSoftmax", 1, import_qlinear_unary, 2, .optional_inputs = 3, .attributes = "axis opset",
     .details = "Softmax", .quantized = ALL_INPUTS},
    {"QLinearAveragePool", 1, import_qlinear_unary, 2, .optional_inputs = 3,
     .attributes = "auto_pad ceil_mode channels_last count_include_pad kernel_shape pads strides",
     .details = "AveragePool", .quantized = ALL_INPUTS},
    {"QLinearGlobalAveragePool", 1, import_qlinear_unary, 5, .attributes = "channels_last",
     .details = "GlobalAveragePool", .quantized = ALL_INPUTS},
    {"QLinearConv", 1, import_qlinear_conv, 8, .optional_inputs = 1,
     .attributes = "auto_pad channels_last dilations group kernel_shape pads strides",
     .quantized = ALL_INPUTS},
    {0},
};
