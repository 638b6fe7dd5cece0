#include "libtensor/ops/arithmetic.h"

#include <math.h>

#include "libtensor/ops/elementwise.h"

const op_def add_op = {"add", ELEMENTWISE};
const op_def sub_op = {"sub", .dtypes = DTYPES_NUMERIC, ELEMENTWISE};
const op_def mul_op = {"mul", OP_WIDE_NUMBERS, ELEMENTWISE};
const op_def div_op = {"div", OP_TO_FLOATING | OP_WIDE_NUMBERS, ELEMENTWISE};
const op_def floor_divide_op = {"floor_divide", .dtypes = DTYPES_NUMERIC, ELEMENTWISE};
const op_def trunc_divide_op = {"trunc_divide", .dtypes = DTYPES_NUMERIC, ELEMENTWISE};
const op_def remainder_op = {"remainder", .dtypes = DTYPES_NUMERIC, ELEMENTWISE};
const op_def fmod_op = {"fmod", .dtypes = DTYPES_NUMERIC, ELEMENTWISE};
const op_def pow_op = {"pow", .dtypes = DTYPES_NUMERIC, ELEMENTWISE};
const op_def neg_op = {"neg", .dtypes = DTYPES_NUMERIC, ELEMENTWISE};
const op_def abs_op = {"abs", .dtypes = DTYPES_NUMERIC, ELEMENTWISE};
const op_def sign_op = {"sign", ELEMENTWISE};
const op_def reciprocal_op = {"reciprocal", OP_TO_FLOATING, ELEMENTWISE};
const op_def lerp_op = {"lerp", .dtypes = DTYPES_FLOATING, ELEMENTWISE};
const op_def maximum_op = {"maximum", ELEMENTWISE};
const op_def minimum_op = {"minimum", ELEMENTWISE};
const op_def clamp_op = {"clamp", ELEMENTWISE};
const op_def clamp_min_op = {"clamp_min", ELEMENTWISE};
const op_def clamp_max_op = {"clamp_max", ELEMENTWISE};

BINARY_FUNCTIONS(wk_add, wk_add_, add_op)
BINARY_FUNCTIONS(wk_sub, wk_sub_, sub_op)
BINARY_FUNCTIONS(wk_mul, wk_mul_, mul_op)
BINARY_FUNCTIONS(wk_div, wk_div_, div_op)
BINARY_FUNCTIONS(wk_floor_divide, wk_floor_divide_, floor_divide_op)
BINARY_FUNCTIONS(wk_trunc_divide, wk_trunc_divide_, trunc_divide_op)
BINARY_FUNCTIONS(wk_remainder, wk_remainder_, remainder_op)
BINARY_FUNCTIONS(wk_fmod, wk_fmod_, fmod_op)
UNARY_FUNCTIONS(wk_neg, wk_neg_, neg_op)
UNARY_FUNCTIONS(wk_abs, wk_abs_, abs_op)
UNARY_FUNCTIONS(wk_sign, wk_sign_, sign_op)
UNARY_FUNCTIONS(wk_reciprocal, wk_reciprocal_, reciprocal_op)

static bool infer_add_alpha(op_call *call)
{
    const add_alpha_attrs *attrs = call->attrs;
    wk_dtype dtype = call->inputs[0]->dtype;
    if (!is_floating(dtype) &&
        !(attrs->alpha == trunc(attrs->alpha) && fabs(attrs->alpha) < 0x1p63))
        return fail(WK_ERROR_ARGUMENT, "alpha must be a whole number for tensors of %s",
                    wk_dtype_name(dtype));
    return infer_elementwise(call);
}

const op_def add_alpha_op = {"add_alpha", ATTRS(add_alpha_attrs, ATTR(add_alpha_attrs, alpha)),
                             .dtypes = DTYPES_NUMERIC, .infer = infer_add_alpha,
                             .size_rule = elementwise_sizes};

wk_tensor *wk_add_alpha(wk_tensor *a, wk_tensor *b, double alpha)
{
    API_CALL;
    return elementwise(&add_alpha_op, INPUTS(a, b), &(add_alpha_attrs){alpha});
}

wk_tensor *wk_add_alpha_(wk_tensor *a, wk_tensor *b, double alpha)
{
    API_CALL;
    return elementwise_in_place(&add_alpha_op, INPUTS(a, b), &(add_alpha_attrs){alpha});
}

wk_tensor *wk_sub_alpha(wk_tensor *a, wk_tensor *b, double alpha)
{
    API_CALL;
    return wk_add_alpha(a, b, -alpha);
}

wk_tensor *wk_sub_alpha_(wk_tensor *a, wk_tensor *b, double alpha)
{
    API_CALL;
    return wk_add_alpha_(a, b, -alpha);
}

static wk_tensor *power(elementwise_form *form, wk_tensor *base, wk_tensor *exponent)
{
    if (!READY(base, exponent))
        return NULL;
    if (!is_floating(base->dtype) && exponent->is_number && exponent->dtype == WK_INT64 &&
        !is_hollow(exponent) && load_integer(WK_INT64, exponent->data) < 0)
        return fail_null(WK_ERROR_ARGUMENT, "a tensor of %s cannot be raised to the power %" PRId64,
                         wk_dtype_name(base->dtype), load_integer(WK_INT64, exponent->data));
    if (!check_number_fits(exponent, result_dtype(INPUTS(base, exponent))))
        return NULL;
    return form(&pow_op, INPUTS(base, exponent), NULL);
}

wk_tensor *wk_pow(wk_tensor *base, wk_tensor *exponent)
{
    API_CALL;
    return power(elementwise, base, exponent);
}

wk_tensor *wk_pow_(wk_tensor *base, wk_tensor *exponent)
{
    API_CALL;
    return power(elementwise_in_place, base, exponent);
}

wk_tensor *wk_square(wk_tensor *x)
{
    API_CALL;
    return wk_mul(x, x);
}

wk_tensor *wk_square_(wk_tensor *x)
{
    API_CALL;
    return wk_mul_(x, x);
}

wk_tensor *wk_lerp(wk_tensor *start, wk_tensor *end, wk_tensor *weight)
{
    API_CALL;
    return elementwise(&lerp_op, INPUTS(start, end, weight), NULL);
}

wk_tensor *wk_lerp_(wk_tensor *start, wk_tensor *end, wk_tensor *weight)
{
    API_CALL;
    return elementwise_in_place(&lerp_op, INPUTS(start, end, weight), NULL);
}

wk_tensor *wk_maximum(wk_tensor *a, wk_tensor *b)
{
    API_CALL;
    return elementwise(&maximum_op, INPUTS(a, b), NULL);
}

wk_tensor *wk_minimum(wk_tensor *a, wk_tensor *b)
{
    API_CALL;
    return elementwise(&minimum_op, INPUTS(a, b), NULL);
}

static wk_tensor *clamp(elementwise_form *form, wk_tensor *x, wk_tensor *low, wk_tensor *high)
{
    if (!READY(x) || !OPTIONAL(low, high))
        return NULL;
    if (!low && !high)
        return fail_null(WK_ERROR_ARGUMENT, "low and high are both NULL");
    wk_tensor *operands[] = {x, low ? low : high, high};
    int count = low && high ? 3 : 2;
    for (int i = 1; i < count; i++) {
        if (!check_number_fits(operands[i], result_dtype(operands, count)))
            return NULL;
    }
    return form(!high ? &clamp_min_op : !low ? &clamp_max_op : &clamp_op, operands, count, NULL);
}

wk_tensor *wk_clamp(wk_tensor *x, wk_tensor *low, wk_tensor *high)
{
    API_CALL;
    return clamp(elementwise, x, low, high);
}

wk_tensor *wk_clamp_(wk_tensor *x, wk_tensor *low, wk_tensor *high)
{
    API_CALL;
    return clamp(elementwise_in_place, x, low, high);
}
