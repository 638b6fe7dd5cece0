#include "libtensor/ops/compare.h"

#include <math.h>
#include <wick/creation.h>

#include "onnx_export/term.h"

static term as_it_is(term x)
{
    return x;
}

static term is_finite(term x)
{
    return is_floating(x.dtype) ? term_below(term_abs(x), INFINITY) : term_equal(x, x);
}

static term is_infinite(term x)
{
    if (x.call->opset < 10 || !is_floating(x.dtype))
        return term_not(term_or(is_finite(x), term_is_nan(x)));
    return (term){x.call, term_unary("IsInf", x).value, WK_BOOL};
}

/* A vector of the first `count` powers of 2. */
static term powers_of_two(export_call *call, int count)
{
    uint64_t powers[64];
    for (int i = 0; i < count; i++)
        powers[i] = (uint64_t)1 << i;
    return (term){call, onnx_constant(call, wk_from_array(powers, WK_UINT64, WK_DIMS(count), NULL)),
                  WK_UINT64};
}

/* The bits of an input along a new last dimension. */
static term bits_of(term input, term powers)
{
    term x = term_cast(input, WK_UINT64);
    x.value = onnx_unsqueeze(x.call, x.value, WK_DIMS(input.value->rank));
    term shifted = term_div(x, powers);
    return term_sub(shifted, term_times(term_div(shifted, term_number(x, 2)), 2));
}

/* Before there are bitwise operators, each op is a + b times 0 or 1, plus a multiple of a & b. */
static term bitwise(term a, term b, const char *of_bools, const char *of_integers, int sums,
                    int common_bits)
{
    export_call *call = a.call;
    if (a.dtype == WK_BOOL || call->opset >= 18)
        return term_binary(a.dtype == WK_BOOL ? of_bools : of_integers, a, b);
    if (call->opset < 9)
        refuse(call, "it needs MatMul for integers");
    term powers = powers_of_two(call, 8 * dtypes[a.dtype].size);
    /* ONNX Runtime cannot multiply an empty batch by a vector, but can by a column. */
    term both = term_binary("MatMul", term_mul(bits_of(a, powers), bits_of(b, powers)),
                            term_unsqueeze(powers, WK_DIMS(1)));
    both.value = onnx_squeeze(call, both.value, WK_DIMS(call->expected[0]->rank));
    both = term_times(term_cast(both, WK_INT64), common_bits);
    return sums ? term_add(term_add(term_cast(a, WK_INT64), term_cast(b, WK_INT64)), both) : both;
}

static term inverted(term x)
{
    if (x.dtype == WK_BOOL || x.call->opset >= 18)
        return term_unary(x.dtype == WK_BOOL ? "Not" : "BitwiseNot", x);
    return term_plus(term_neg(term_widened(x)), -1);
}

/* A shift of uint64 values, which gives 0 for an amount out of range. */
static term shift_bits(term x, term amount, bool left)
{
    export_call *call = x.call;
    x = term_cast(x, WK_UINT64);
    amount = term_cast(amount, WK_UINT64);
    term in_range = term_cast(term_below(amount, 64), WK_UINT64);
    x = term_mul(x, in_range);
    amount = term_mul(amount, in_range);
    if (call->opset >= 11) {
        x.value = emit(call, "BitShift", VALUES(x.value, amount.value),
                       WITH(STRING_ATTR("direction", left ? "LEFT" : "RIGHT")));
        return x;
    }
    term factor = term_binary("Gather", powers_of_two(call, 64), term_cast(amount, WK_INT64));
    return left ? term_mul(x, factor) : term_div(x, factor);
}

/* A negative number is inverted before and after, so that ones come in from the left. */
static term shift_right(term x, term amount)
{
    if (!dtypes[x.dtype].is_signed)
        return shift_bits(x, amount, false);
    x = term_widened(x);
    term negative = term_below(x, 0);
    term shifted =
        term_cast(shift_bits(term_where(negative, inverted(x), x), amount, false), x.dtype);
    return term_where(negative, inverted(shifted), shifted);
}

FORMULA(write_eq, term_for_node, term_equal(a, b))
FORMULA(write_ne, term_for_node, term_not(term_equal(a, b)))
FORMULA(write_lt, term_for_node, term_less(a, b))
FORMULA(write_le, term_for_node, term_at_most(a, b))
FORMULA(write_gt, term_for_node, term_less(b, a))
FORMULA(write_ge, term_for_node, term_at_most(b, a))
FORMULA(write_isnan, term_for_node, term_is_nan(a))
FORMULA(write_isinf, term_widened, is_infinite(a))
FORMULA(write_isfinite, term_for_node, is_finite(a))
FORMULA(write_and, as_it_is, bitwise(a, b, "And", "BitwiseAnd", 0, 1))
FORMULA(write_or, as_it_is, bitwise(a, b, "Or", "BitwiseOr", 1, -1))
FORMULA(write_xor, as_it_is, bitwise(a, b, "Xor", "BitwiseXor", 1, -2))
FORMULA(write_not, as_it_is, inverted(a))
FORMULA(write_left_shift, as_it_is, shift_bits(a, b, true))
FORMULA(write_right_shift, as_it_is, shift_right(a, b))
FORMULA(write_where, as_it_is, term_where(c, a, b))

const symbolic compare_symbolics[] = {
    {&eq_op, 7, .write = write_eq},
    {&ne_op, 7, .write = write_ne},
    {&lt_op, 7, .write = write_lt},
    {&le_op, 7, .write = write_le},
    {&gt_op, 7, .write = write_gt},
    {&ge_op, 7, .write = write_ge},
    {&isnan_op, 7, .write = write_isnan},
    {&isinf_op, 7, .write = write_isinf},
    {&isfinite_op, 7, .write = write_isfinite},
    {&and_op, 7, .write = write_and},
    {&or_op, 7, .write = write_or},
    {&xor_op, 7, .write = write_xor},
    {&not_op, 7, .write = write_not},
    {&left_shift_op, 7, .write = write_left_shift},
    {&right_shift_op, 7, .write = write_right_shift},
    {&where_op, 7, .write = write_where},
    {0},
};
