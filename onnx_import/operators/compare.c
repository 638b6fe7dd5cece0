#include <math.h>

#include "onnx_import/operators/tensors.h"

static void import_is_inf(import_call *call)
{
    wk_tensor *x = call->inputs[0];
    bool negative = int_attribute(call, "detect_negative", 1);
    bool positive = int_attribute(call, "detect_positive", 1);
    if (negative != positive)
        call->outputs[0] = wk_eq(x, wk_scalar(positive ? INFINITY : -INFINITY));
    else
        call->outputs[0] =
            positive ? wk_isinf(x) : wk_zeros_like(x, WK_OPTS(wk_tensor_opts, .dtype = WK_BOOL));
}

static void import_bit_shift(import_call *call)
{
    wk_tensor *x = call->inputs[0], *shift = call->inputs[1];
    if (!require_attribute(call, "direction") || !check_same_dtype(shift, x, "the shift"))
        return;
    bool right = choice_attribute(call, "direction", CHOICES("LEFT", "RIGHT"));
    call->outputs[0] = right ? wk_bitwise_right_shift(x, shift) : wk_bitwise_left_shift(x, shift);
}

static void import_where(import_call *call)
{
    if (check_same_dtype(call->inputs[2], call->inputs[1], "the second choice"))
        call->outputs[0] = wk_where(call->inputs[0], call->inputs[1], call->inputs[2]);
}

const onnx_operator compare_operators[] = {
    {"Equal", 1, import_binary, 2, .binary = wk_eq},
    {"Less", 1, import_binary, 2, .binary = wk_lt},
    {"LessOrEqual", 12, import_binary, 2, .binary = wk_le},
    {"Greater", 1, import_binary, 2, .binary = wk_gt},
    {"GreaterOrEqual", 12, import_binary, 2, .binary = wk_ge},
    {"IsNaN", 9, import_unary, 1, .unary = wk_isnan},
    {"IsInf", 10, import_is_inf, .required_inputs = 1},
    {"And", 1, import_binary, 2, .binary = wk_logical_and},
    {"Or", 1, import_binary, 2, .binary = wk_logical_or},
    {"Xor", 1, import_binary, 2, .binary = wk_logical_xor},
    {"Not", 1, import_unary, 1, .unary = wk_logical_not},
    {"BitwiseAnd", 18, import_binary, 2, .binary = wk_bitwise_and},
    {"BitwiseOr", 18, import_binary, 2, .binary = wk_bitwise_or},
    {"BitwiseXor", 18, import_binary, 2, .binary = wk_bitwise_xor},
    {"BitwiseNot", 18, import_unary, 1, .unary = wk_bitwise_not},
    {"BitShift", 11, import_bit_shift, .required_inputs = 2},
    {"Where", 9, import_where, .required_inputs = 3},
    {0},
};
