/* Integer products are summed in floating types that hold them exactly, and have fast kernels. */
#include "onnx_import/operators/quantize.h"
#include "onnx_import/operators/tensors.h"

#include <float.h>
#include <math.h>

#include "onnx_format/reader.h"
#include "onnx_import/operators/window.h"

/* `x` clamped to what the lowest `bits` of an integer dtype hold. */
static wk_tensor *saturated(wk_tensor *x, wk_dtype dtype, int bits)
{
    const dtype_info *info = &dtypes[dtype];
    if (info->kind != KIND_INTEGER || info->size > 4)
        return fail_null(WK_ERROR_UNSUPPORTED, "values cannot be saturated to %s", info->name);
    double count = ldexp(1, bits), lowest = info->is_signed ? -count / 2 : 0;
    x = info->size == 4 ? wk_to(x, WK_FLOAT64) : x;
    return wk_clamp(x, wk_scalar(lowest), wk_scalar(lowest + count - 1));
}

wk_tensor *saturated_integers(wk_tensor *x, wk_dtype dtype)
{
    return wk_to(saturated(x, dtype, 8 * dtypes[dtype].size), dtype);
}

static wk_tensor *levels_in_bits(wk_tensor *steps, wk_tensor *zero_point, wk_dtype dtype, int bits)
{
    if (failed())
        return NULL;
    steps = wk_to(steps, widened_dtype(steps->dtype));
    wk_tensor *whole = wk_round(steps);
    if (!failed() && wk_requires_grad(whole))
        whole = with_gradient_of(whole, wk_clamp(steps, wk_scalar(-FLT_MAX), wk_scalar(FLT_MAX)));
    return saturated(zero_point ? wk_add(whole, wk_type_as(zero_point, whole)) : whole, dtype,
                     bits);
}

wk_tensor *quantized_levels(wk_tensor *steps, wk_tensor *zero_point, wk_dtype dtype)
{
    return levels_in_bits(steps, zero_point, dtype, 8 * dtypes[dtype].size);
}

wk_tensor *centred(wk_tensor *x, wk_tensor *zero_point, wk_dtype dtype)
{
    return zero_point ? wk_sub(wk_to(x, dtype), wk_to(zero_point, dtype)) : wk_to(x, dtype);
}

/* A vector of a dynamic length may have one item, which broadcasts. */
static bool check_factor(const wk_tensor *factor, extent size)
{
    return check_extents(factor, EXTENTS(factor->numel == 1 ? fixed_extent(1) : size),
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
    if (!factor || block <= 0 || is_single(factor))
        return along_axis(factor, x, axis);
    int dim = checked_axis(axis, x->rank);
    extents blocks = extents_of(x);
    blocks.items[dim] = extent_ceil_div(blocks.items[dim], fixed_extent(block));
    if (!check_extents(factor, blocks, "a scale or zero point"))
        return NULL;
    wk_tensor *places = positions_along(x, dim);
    return wk_index_select(factor, dim, wk_floor_divide(places, wk_scalar_int(block)));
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
    wk_tensor *x = wk_to(call->inputs[0], precision),
              *scale = wk_to(factor_input(call, 1), precision);
    give_integers(call, 0, levels_in_bits(wk_div(x, scale), factor_input(call, 2), dtype, bits),
                  dtype);
}

void import_dequantize(import_call *call)
{
    wk_tensor *steps = centred(integer_input(call, 0), factor_input(call, 2), WK_FLOAT32);
    wk_tensor *y = wk_mul(steps, wk_to(factor_input(call, 1), WK_FLOAT32));
    call->outputs[0] = wk_to(y, optional_dtype(call, "output_dtype", call->inputs[1]->dtype));
}

quantization quantize_to_fit(wk_tensor *x)
{
    wk_tensor *values = wk_detach(x), *zero = wk_scalar(0);
    wk_tensor *lowest = wk_clamp(wk_min(values), NULL, zero);
    wk_tensor *range = wk_sub(wk_clamp(wk_max(values), zero, NULL), lowest);
    wk_tensor *scale = wk_div(wk_masked_fill(range, wk_eq(range, zero), 1), wk_scalar(UINT8_MAX));
    wk_tensor *zero_point =
        wk_to(quantized_levels(wk_div(wk_neg(lowest), scale), NULL, WK_UINT8), WK_UINT8);
    wk_tensor *levels = quantized_levels(wk_div(x, scale), zero_point, WK_UINT8);
    bool has_gradient = !failed() && wk_requires_grad(levels);
    return (quantization){has_gradient ? levels : wk_to(levels, WK_UINT8), scale, zero_point};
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

enum {
    EXACT_FLOAT32_TERMS = 256, /* products of two centred bytes, whose sum stays below 2^24 */
    MOST_FLOAT32_RUNS = 128    /* whose sum stays below 2^31 */
};

/* The number of runs must not follow a dynamic size. */
static bool suits_float32(const wk_tensor *a, const wk_tensor *b)
{
    return a->rank > 0 && b->rank == 2 && is_fixed(extent_of(b, 0)) && wk_size(b, 0) > 0 &&
           wk_size(b, 0) <= EXACT_FLOAT32_TERMS * MOST_FLOAT32_RUNS;
}

static bool check_depths(const wk_tensor *a, const wk_tensor *b)
{
    return a->sizes[a->rank - 1] == b->sizes[0] ||
           fail(WK_ERROR_SHAPE, "%s and %s cannot be multiplied", SHAPE_TEXT(a), SHAPE_TEXT(b));
}

static bool holds_bytes(const wk_tensor *x, const wk_tensor *zero_point)
{
    return element_size(x) == 1 && (!zero_point || zero_point->dtype == x->dtype);
}

wk_tensor *integer_product(wk_tensor *a, wk_tensor *a_zero, wk_tensor *b, wk_tensor *b_zero)
{
    if (failed())
        return NULL;
    bool in_runs = holds_bytes(a, a_zero) && holds_bytes(b, b_zero) && suits_float32(a, b);
    wk_dtype dtype = in_runs ? WK_FLOAT32 : WK_FLOAT64;
    wk_tensor *left = centred(a, row_factor(a_zero, a), dtype);
    wk_tensor *right = centred(b, column_factor(b_zero, b), dtype);
    if (!in_runs)
        return wk_matmul(left, right);
    wk_tensor *sums = NULL;
    int64_t depth = check_depths(a, b) ? wk_size(b, 0) : 0;
    for (int64_t first = 0; first < depth; first += EXACT_FLOAT32_TERMS) {
        int64_t end = first + EXACT_FLOAT32_TERMS;
        wk_tensor *run =
            wk_matmul(wk_slice(left, -1, first, end, 1), wk_slice(right, -2, first, end, 1));
        sums = sums ? wk_add(sums, wk_to(run, WK_INT32)) : wk_to(run, WK_INT32);
    }
    return sums;
}

static wk_tensor *integer_convolution(const import_call *call, wk_tensor *x, wk_tensor *x_zero,
                                      wk_tensor *weight, wk_tensor *weight_zero)
{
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

static bool check_scales(const wk_tensor *scale, const wk_tensor *sums)
{
    return broadcasts_to(shape_of(scale), shape_of(sums)) ||
           fail(WK_ERROR_SHAPE, "the scales %s do not suit the result %s", SHAPE_TEXT(scale),
                SHAPE_TEXT(sums));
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
        sums = wk_add(sums, wk_to(along_axis(in[Q_BIAS], sums, 1), WK_FLOAT64));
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
