/* Bytes are multiplied by wick's integer kernels. Levels that carry a gradient, and those of a
 * model that is being exported, are multiplied in float64, which holds the sums exactly. */
#include "onnx_import/operators/quantize.h"

#include "libtensor/dispatch/apply.h"
#include "libtensor/dispatch/on_demand.h"
#include "libtensor/ops/integer.h"
#include "libtensor/ops/size_check.h"
#include "libtensor/ops/view.h"
#include "onnx_format/reader.h"
#include "onnx_import/operators/tensors.h"
#include "onnx_import/operators/window.h"
#include "trace/stand_in.h"

bool suits_integer_kernels(const wk_tensor *x, const wk_tensor *zero_point)
{
    return holds_bytes(x->dtype) && (!zero_point || zero_point->dtype == x->dtype) &&
           x->device == WK_CPU && !stand_in_target();
}

wk_tensor *quantized_levels(wk_tensor *steps, wk_tensor *zero_point, wk_dtype dtype)
{
    if (!READY(steps))
        return NULL;
    if (zero_point && zero_point->rank > 0)
        zero_point = expand_to(zero_point, extents_of(steps));
    level_grid grid = {typed_scalar(1, steps->dtype), .zero_point = zero_point};
    return levels_of(steps, grid, dtype, 8 * dtypes[dtype].size);
}

wk_tensor *centred(wk_tensor *x, wk_tensor *zero_point, wk_dtype dtype)
{
    return zero_point ? wk_sub(wk_to(x, dtype), wk_to(zero_point, dtype)) : wk_to(x, dtype);
}

/* A vector of a dynamic length may have one item, which broadcasts. */
static bool check_factor_length(wk_dims factor, wk_dims length, const char *role)
{
    return (factor.count == 1 && (factor.items[0] == 1 || factor.items[0] == length.items[0])) ||
           fail(WK_ERROR_SHAPE, "%s has the shape %s, where %s is expected", role,
                DIMS_TEXT(factor), DIMS_TEXT(length));
}

static bool check_factor(const wk_tensor *factor, extent size)
{
    return !factor || check_sizes_with(check_factor_length, extents_of(factor), EXTENTS(size),
                                       "a scale or zero point");
}

/* A scale or zero point that is NULL, one number, or a vector for dimension `axis` of `x`, in a
 * shape that broadcasts with it. */
static wk_tensor *along_axis(wk_tensor *factor, const wk_tensor *x, int64_t axis)
{
    if (!factor || failed())
        return NULL;
    if (is_single(factor))
        return wk_reshape(factor, WK_NO_DIMS);
    int dim = checked_axis(axis, x->rank);
    if (!check_factor(factor, extent_along(x, dim)))
        return NULL;
    for (int later = dim + 1; later < x->rank; later++)
        factor = wk_unsqueeze(factor, -1);
    return factor;
}

/* Input `index` of QuantizeLinear or DequantizeLinear, for each element, axis or block. */
static wk_tensor *factor_input(const import_call *call, int index)
{
    wk_tensor *x = call->inputs[0], *factor = call->inputs[index];
    int64_t block = int_attribute(call, "block_size", 0), axis = int_attribute(call, "axis", 1);
    if (!factor || is_single(factor))
        return factor ? wk_reshape(factor, WK_NO_DIMS) : NULL;
    int dim = checked_axis(axis, x->rank);
    if (block <= 0)
        return check_factor(factor, extent_along(x, dim)) ? factor : NULL;
    extents blocks = extents_of(x);
    blocks.items[dim] = extent_ceil_div(blocks.items[dim], fixed_extent(block));
    if (!check_extents(factor, blocks, "a scale or zero point"))
        return NULL;
    wk_tensor *places = positions_along(x, dim);
    return wk_index_select(factor, dim, wk_floor_divide(places, wk_scalar_int(block)));
}

static level_grid grid_inputs(const import_call *call)
{
    level_grid grid = {factor_input(call, 1), .zero_point = factor_input(call, 2)};
    if (READY(grid.scale) &&
        (grid.scale->rank > 0 || (grid.zero_point && grid.zero_point->rank > 0)))
        grid.dim = axis_attribute(call, "axis", 1, call->inputs[0]->rank);
    return grid;
}

/* Here ONNX's 0 means that the dtype is not given. */
static wk_dtype optional_dtype(const import_call *call, const char *name, wk_dtype fallback)
{
    return int_attribute(call, name, 0) ? dtype_attribute(call, name, fallback) : fallback;
}

void import_quantize(import_call *call)
{
    const wk_tensor *zero_point = call->inputs[2];
    int64_t type = zero_point ? stored_input_type(call, 2) : int_attribute(call, "output_dtype", 0);
    wk_dtype dtype = is_nibble_type(type) ? dtype_to_read(type)
                     : zero_point         ? zero_point->dtype
                                          : optional_dtype(call, "output_dtype", WK_UINT8);
    int bits = is_nibble_type(type) ? 4 : 8 * dtypes[dtype].size;
    wk_dtype precision = optional_dtype(call, "precision", call->inputs[1]->dtype);
    level_grid grid = grid_inputs(call);
    grid.scale = wk_to(grid.scale, precision);
    give_integers(call, 0, levels_of(wk_to(call->inputs[0], precision), grid, dtype, bits), dtype);
}

void import_dequantize(import_call *call)
{
    call->outputs[0] =
        values_of_levels(integer_input(call, 0), grid_inputs(call),
                         optional_dtype(call, "output_dtype", call->inputs[1]->dtype));
}

quantization quantize_to_fit(wk_tensor *x)
{
    wk_tensor *values = wk_detach(x), *zero = wk_scalar(0);
    wk_tensor *lowest = wk_clamp(wk_min(values), NULL, zero);
    wk_tensor *range = wk_sub(wk_clamp(wk_max(values), zero, NULL), lowest);
    level_grid grid = {
        .scale = wk_div(wk_masked_fill(range, wk_eq(range, zero), 1), wk_scalar(UINT8_MAX))};
    grid.zero_point = levels_of(wk_neg(lowest), grid, WK_UINT8, 8);
    return (quantization){levels_of(x, grid, WK_UINT8, 8), grid.scale, grid.zero_point};
}

static void import_dynamic_quantize(import_call *call)
{
    quantization x = quantize_to_fit(call->inputs[0]);
    give_integers(call, 0, x.levels, WK_UINT8);
    call->outputs[1] = x.scale;
    call->outputs[2] = x.zero_point;
}

/* The factor of a product's first operand, which may be a vector with a number for each row. */
static wk_tensor *row_factor(wk_tensor *factor, const wk_tensor *x)
{
    return factor && factor->rank > 1 ? factor : along_axis(factor, x, -2);
}

static wk_tensor *column_factor(wk_tensor *factor, const wk_tensor *x)
{
    return factor && factor->rank > 1 ? factor : along_axis(factor, x, -1);
}

/* Whether the kernels take these operands, with the weight as [filters, ...]. */
static bool suits_integer_layer(const wk_tensor *x, const wk_tensor *x_zero,
                                const wk_tensor *weight, const wk_tensor *weight_zero)
{
    return suits_integer_kernels(x, x_zero) && suits_integer_kernels(weight, weight_zero) &&
           surely_at_least(element_count_of(weight), 1) && (!x_zero || is_single(x_zero)) &&
           (!weight_zero || weight_zero->rank <= 1);
}

static wk_tensor *integer_sums(const op_def *op, wk_tensor *x, wk_tensor *x_zero, wk_tensor *weight,
                               wk_tensor *weight_zero, conv_attrs geometry)
{
    wk_tensor *inputs[INTEGER_INPUT_COUNT] = {x, weight, weight_zero, x_zero};
    return apply(op, inputs, INTEGER_INPUT_COUNT,
                 &(integer_layer_attrs){geometry, .dtype = WK_INT32});
}

wk_tensor *integer_product(wk_tensor *a, wk_tensor *a_zero, wk_tensor *b, wk_tensor *b_zero)
{
    if (failed())
        return NULL;
    if (b->rank == 2 && suits_integer_layer(a, a_zero, b, b_zero))
        return integer_sums(with_integer_kernels(&integer_linear_op), a, a_zero, wk_t(b), b_zero,
                            (conv_attrs){0});
    wk_tensor *left = centred(a, row_factor(a_zero, a), WK_FLOAT64);
    return wk_matmul(left, centred(b, column_factor(b_zero, b), WK_FLOAT64));
}

static wk_tensor *integer_convolution(const import_call *call, wk_tensor *x, wk_tensor *x_zero,
                                      wk_tensor *weight, wk_tensor *weight_zero)
{
    conv_attrs geometry;
    if (failed())
        return NULL;
    if (suits_integer_layer(x, x_zero, weight, weight_zero))
        return read_conv_attributes(call, x, weight, &geometry)
                   ? integer_sums(with_integer_kernels(&integer_conv_op), x, x_zero, weight,
                                  weight_zero, geometry)
                   : NULL;
    x = centred(x, along_axis(x_zero, x, 1), WK_FLOAT64);
    weight = centred(weight, along_axis(weight_zero, weight, 0), WK_FLOAT64);
    return convolve_by_columns(call, x, weight);
}

static void import_matmul_integer(import_call *call)
{
    wk_tensor *const *in = call->inputs;
    wk_tensor *a = integer_input(call, 0), *b = integer_input(call, 1);
    give_integers(call, 0, integer_product(a, in[2], b, in[3]), WK_INT32);
}

static void import_conv_integer(import_call *call)
{
    wk_tensor *const *in = call->inputs;
    wk_tensor *x = integer_input(call, 0), *weight = integer_input(call, 1);
    give_integers(call, 0, integer_convolution(call, x, in[2], weight, in[3]), WK_INT32);
}

/* The inputs of QLinearMatMul and QLinearConv. */
enum {
    Q_A,
    Q_A_SCALE,
    Q_A_ZERO,
    Q_B,
    Q_B_SCALE,
    Q_B_ZERO,
    Q_Y_SCALE,
    Q_Y_ZERO,
    Q_BIAS
};

static bool check_scale_sizes(wk_dims scale, wk_dims sums, const char *role)
{
    return broadcasts_to(scale, sums) || fail(WK_ERROR_SHAPE, "%s %s do not suit the result %s",
                                              role, DIMS_TEXT(scale), DIMS_TEXT(sums));
}

static bool check_scales(const wk_tensor *scale, const wk_tensor *sums)
{
    return check_shapes_with(check_scale_sizes, scale, sums, "the scales");
}

static wk_tensor *requantized(const import_call *call, wk_tensor *sums, wk_tensor *a_scale,
                              wk_tensor *b_scale)
{
    wk_tensor *zero_point = call->inputs[Q_Y_ZERO];
    wk_tensor *scale = wk_mul(wk_to(a_scale, WK_FLOAT32), wk_to(b_scale, WK_FLOAT32));
    scale = wk_div(scale, wk_to(row_factor(call->inputs[Q_Y_SCALE], sums), WK_FLOAT32));
    if (failed() || !check_scales(scale, sums))
        return NULL;
    return quantized_levels(wk_mul(wk_to(sums, WK_FLOAT32), scale), row_factor(zero_point, sums),
                            zero_point->dtype);
}

static void import_qlinear_matmul(import_call *call)
{
    wk_tensor *const *in = call->inputs;
    wk_tensor *sums = integer_product(integer_input(call, Q_A), in[Q_A_ZERO],
                                      integer_input(call, Q_B), in[Q_B_ZERO]);
    wk_tensor *levels = requantized(call, sums, row_factor(in[Q_A_SCALE], in[Q_A]),
                                    column_factor(in[Q_B_SCALE], in[Q_B]));
    give_integers(call, 0, levels, in[Q_Y_ZERO]->dtype);
}

wk_tensor *quantized_convolution(const import_call *call, wk_tensor *x)
{
    wk_tensor *const *in = call->inputs;
    wk_tensor *sums =
        integer_convolution(call, x, in[Q_A_ZERO], integer_input(call, Q_B), in[Q_B_ZERO]);
    if (in[Q_BIAS])
        sums = wk_add(sums, wk_type_as(along_axis(in[Q_BIAS], sums, 1), sums));
    return requantized(call, sums, wk_reshape(in[Q_A_SCALE], WK_NO_DIMS),
                       along_axis(in[Q_B_SCALE], sums, 1));
}

static void import_qlinear_conv(import_call *call)
{
    give_integers(call, 0, quantized_convolution(call, integer_input(call, Q_A)),
                  call->inputs[Q_Y_ZERO]->dtype);
}

const onnx_operator quantize_operators[] = {
    {"QuantizeLinear", 10, import_quantize, 2, .passes_on = INPUT(0), .nibbles = INPUT(2),
     .quantized = ~INPUT(0)},
    {"DequantizeLinear", 10, import_dequantize, 2, .passes_on = INPUT(0),
     .nibbles = INPUT(0) | INPUT(2), .quantized = ALL_INPUTS},
    {"DynamicQuantizeLinear", 11, import_dynamic_quantize, .required_inputs = 1},
    {"MatMulInteger", 10, import_matmul_integer, .required_inputs = 2, .quantized = ALL_INPUTS},
    {"ConvInteger", 10, import_conv_integer, .required_inputs = 2, .quantized = ALL_INPUTS},
    {"QLinearMatMul", 10, import_qlinear_matmul, .required_inputs = 8, .quantized = ALL_INPUTS},
    {"QLinearConv", 10, import_qlinear_conv, .required_inputs = 8, .quantized = ALL_INPUTS},
    {0},
};
