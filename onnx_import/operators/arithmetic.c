#include <float.h>
#include <math.h>

#include "onnx_import/operators/tensors.h"

/* Before opset 7 an attribute could say at which axis of the first input the second one starts. */
static wk_tensor *second_operand(const import_call *call)
{
    wk_tensor *a = call->inputs[0], *b = call->inputs[1];
    if (call->opset >= 7 || !int_attribute(call, "broadcast", 0) || !has_attribute(call, "axis") ||
        b->rank == 0)
        return b;
    int axis = axis_attribute(call, "axis", 0, a->rank);
    if (axis + b->rank > a->rank && !is_single(b))
        return fail_null(WK_ERROR_SHAPE, "%s does not fit into %s from axis %d on", SHAPE_TEXT(b),
                         SHAPE_TEXT(a), axis);
    return extended_to_rank(b, a->rank - axis);
}

void import_binary(import_call *call)
{
    if (check_same_dtype(call->inputs[1], call->inputs[0], "the second input"))
        call->outputs[0] = call->row->binary(call->inputs[0], second_operand(call));
}

static wk_tensor *divide_in_dtype(wk_tensor *a, wk_tensor *b)
{
    return is_floating(a->dtype) ? wk_div(a, b) : wk_trunc_divide(a, b);
}

static wk_tensor *sign_keeping_nan(wk_tensor *x)
{
    return is_floating(x->dtype) ? wk_masked_fill(wk_sign(x), wk_isnan(x), NAN) : wk_sign(x);
}

static void import_mod(import_call *call)
{
    wk_tensor *a = call->inputs[0], *b = call->inputs[1];
    if (check_same_dtype(b, a, "the divisor"))
        call->outputs[0] = int_attribute(call, "fmod", 0) ? wk_fmod(a, b) : wk_remainder(a, b);
}

static wk_dtype dtype_for_power(wk_dtype base, wk_dtype exponent)
{
    if (base == exponent)
        return base;
    if (is_floating(base))
        return exponent == WK_FLOAT64 ? exponent : widened_dtype(base);
    return is_floating(exponent) ? WK_FLOAT64 : WK_INT64;
}

static void import_pow(import_call *call)
{
    wk_tensor *base = call->inputs[0];
    wk_dtype common = dtype_for_power(base->dtype, call->inputs[1]->dtype);
    wk_tensor *exponent = wk_to(second_operand(call), common);
    call->outputs[0] = wk_to(wk_pow(wk_to(base, common), exponent), base->dtype);
}

static void import_variadic(import_call *call)
{
    wk_tensor *result = call->inputs[0];
    for (int i = 1; i < call->input_count &&
                    check_same_dtype(call->inputs[i], call->inputs[0], "another input");
         i++)
        result = call->row->binary(result, call->inputs[i]);
    call->outputs[0] = result;
}

static void import_mean(import_call *call)
{
    check_dtype_in(call->inputs[0], DTYPES_FLOATING, "the input");
    import_variadic(call);
    call->outputs[0] = wk_div(call->outputs[0], wk_scalar(call->input_count));
}

static void import_clip_by_attributes(import_call *call)
{
    wk_tensor *x = call->inputs[0];
    wk_tensor *low = typed_scalar(real_attribute(call, "min", -FLT_MAX), x->dtype);
    wk_tensor *high = typed_scalar(real_attribute(call, "max", FLT_MAX), x->dtype);
    if (check_dtype_in(x, DTYPES_FLOATING, "the input"))
        call->outputs[0] = wk_clamp(x, low, high);
}

static wk_tensor *clip_bound(const import_call *call, int index)
{
    wk_tensor *bound = call->inputs[index];
    check_same_dtype(bound, call->inputs[0], "a bound");
    return bound && bound->rank > 0 ? wk_reshape(bound, WK_NO_DIMS) : bound;
}

static void import_clip(import_call *call)
{
    wk_tensor *x = call->inputs[0], *low = clip_bound(call, 1), *high = clip_bound(call, 2);
    call->outputs[0] = low || high ? wk_clamp(x, low, high) : x;
}

const onnx_operator arithmetic_operators[] = {
    {"Add", 1, import_binary, 2, .operands = ALL_INPUTS, .binary = wk_add},
    /* What is subtracted from the data, or divides it, is a mean or a scale. */
    {"Sub", 1, import_binary, 2, .operands = INPUT(0), .binary = wk_sub},
    {"Mul", 1, import_binary, 2, .operands = ALL_INPUTS, .binary = wk_mul},
    {"Div", 1, import_binary, 2, .operands = INPUT(0), .binary = divide_in_dtype},
    {"Mod", 10, import_mod, .required_inputs = 2},
    {"Pow", 1, import_pow, .required_inputs = 2},
    {"Neg", 1, import_unary, 1, .unary = wk_neg},
    {"Abs", 1, import_unary, 1, .unary = wk_abs},
    {"Sign", 9, import_unary, 1, .unary = sign_keeping_nan},
    {"Reciprocal", 1, import_unary, 1, .unary = wk_reciprocal},
    {"Sum", 1, import_variadic, VARIADIC, .operands = ALL_INPUTS, .binary = wk_add},
    {"Mean", 1, import_mean, VARIADIC, .operands = ALL_INPUTS, .binary = wk_add},
    {"Max", 1, import_variadic, VARIADIC, .binary = wk_maximum},
    {"Min", 1, import_variadic, VARIADIC, .binary = wk_minimum},
    {"Clip", 1, import_clip_by_attributes, .required_inputs = 1},
    {"Clip", 11, import_clip, .required_inputs = 1},
    {0},
};
