#include "libtensor/ops/arithmetic.h"

#include <math.h>

#include "onnx_export/term.h"

/* ONNX Runtime's fmod takes integers through doubles, which cannot hold them all. */
static term truncated_remainder(term a, term b)
{
    if (!is_floating(a.dtype))
        return term_sub(a, term_mul(term_div(a, b), b));
    if (a.call->opset < 10)
        refuse(a.call, "it needs Mod");
    return (term){a.call, emit(a.call, "Mod", VALUES(a.value, b.value), WITH(INT_ATTR("fmod", 1))),
                  a.dtype};
}

static term has_other_sign(term rest, term divisor)
{
    term negative = term_below(divisor, 0);
    return term_where(negative, term_above(rest, 0), term_below(rest, 0));
}

static term floored_remainder(term a, term b)
{
    if (!is_floating(a.dtype) && a.call->opset >= 10)
        return term_binary("Mod", a, b);
    term rest = truncated_remainder(a, b);
    return term_where(has_other_sign(rest, b), term_add(rest, b), rest);
}

/* For floats, Floor of Div would be one too high where the division rounds up to a whole number. */
static term floored_quotient(term a, term b)
{
    term rest = truncated_remainder(a, b);
    term excess = term_cast(has_other_sign(rest, b), a.dtype);
    if (!is_floating(a.dtype))
        return term_sub(term_div(a, b), excess);
    term quotient = term_sub(term_div(term_sub(a, rest), b), excess);
    term below = term_unary("Floor", quotient);
    term nearest = term_add(below, term_cast(term_above(term_sub(quotient, below), 0.5), a.dtype));
    return term_where(term_is(b, 0), term_div(a, b), nearest);
}

static term constant_power(term base, uint64_t exponent)
{
    if (exponent <= 1)
        return exponent == 1 ? base : term_plus(term_times(base, 0), 1);
    term even = constant_power(term_mul(base, base), exponent / 2);
    return exponent % 2 ? term_mul(even, base) : even;
}

/* Runtimes take Pow of integers through doubles, so it is written as squares and products. */
static term integer_power(term base, term exponent)
{
    double known = known_number(exponent);
    if (known >= 0 && known < 0x1p53)
        return constant_power(base, (uint64_t)known);
    term zero = term_number(base, 0), one = term_number(base, 1), two = term_number(base, 2);
    term is_fraction =
        term_and(term_less(exponent, zero), term_not(term_equal(term_abs(base), one)));
    term power = term_cast(term_not(is_fraction), base.dtype);
    for (int bit = 0; bit < 8 * dtypes[base.dtype].size; bit++) {
        term half = term_div(exponent, two);
        term odd = term_abs(term_sub(exponent, term_add(half, half)));
        power = term_mul(power, term_add(one, term_mul(odd, term_sub(base, one))));
        base = term_mul(base, base);
        exponent = half;
    }
    return power;
}

/* As in the kernel, a root of -infinity is NaN. */
static term power(term base, term exponent)
{
    if (!is_floating(base.dtype))
        return integer_power(base, exponent);
    if (fabs(known_number(exponent)) != 0.5)
        return term_binary("Pow", base, exponent);
    term root = term_unary("Sqrt", base);
    return known_number(exponent) > 0 ? root : term_unary("Reciprocal", root);
}

/* ONNX's Sign may keep NaN, and ONNX Runtime's is wrong for some int64 values. */
static term sign(term x)
{
    return term_sub(term_cast(term_above(x, 0), x.dtype), term_cast(term_below(x, 0), x.dtype));
}

static term interpolate(term start, term end, term weight)
{
    term near_start = term_below(term_abs(weight), 0.5);
    term step =
        term_mul(term_where(near_start, weight, term_plus(weight, -1)), term_sub(end, start));
    return term_add(term_where(near_start, start, end), step);
}

FORMULA(write_add_alpha, term_widened,
        term_add(a, term_times_attribute(b, &((const add_alpha_attrs *)attrs)->alpha)))
FORMULA(write_floor_divide, term_widened, floored_quotient(a, b))
FORMULA(write_trunc_divide, term_widened,
        is_floating(a.dtype) ? term_trunc(term_div(a, b)) : term_div(a, b))
FORMULA(write_remainder, term_widened, floored_remainder(a, b))
FORMULA(write_fmod, term_for_node, truncated_remainder(a, b))
FORMULA(write_pow, term_for_node, power(a, b))
FORMULA(write_neg, term_for_node, term_neg(a))
FORMULA(write_sign, term_for_node, sign(a))
FORMULA(write_lerp, term_widened, interpolate(a, b, c))
FORMULA(write_maximum, term_for_node, term_maximum(a, b))
FORMULA(write_minimum, term_for_node, term_minimum(a, b))
FORMULA(write_clamp, term_for_node, term_clamp(a, b, c))

const symbolic arithmetic_symbolics[] = {
    {&add_op, 7, write_elementwise_operator, "Add"},
    {&sub_op, 7, write_elementwise_operator, "Sub"},
    {&add_alpha_op, 7, .write = write_add_alpha},
    {&mul_op, 7, write_elementwise_operator, "Mul"},
    {&div_op, 7, write_elementwise_operator, "Div"},
    {&floor_divide_op, 7, .write = write_floor_divide},
    {&trunc_divide_op, 7, .write = write_trunc_divide},
    {&remainder_op, 7, .write = write_remainder},
    {&fmod_op, 7, .write = write_fmod},
    {&pow_op, 7, .write = write_pow},
    {&neg_op, 7, .write = write_neg},
    {&abs_op, 7, write_elementwise_operator, "Abs"},
    {&sign_op, 7, .write = write_sign},
    {&reciprocal_op, 7, write_elementwise_operator, "Reciprocal"},
    {&lerp_op, 7, .write = write_lerp},
    {&maximum_op, 7, .write = write_maximum},
    {&minimum_op, 7, .write = write_minimum},
    {&clamp_op, 7, .write = write_clamp},
    {&clamp_min_op, 7, .write = write_maximum},
    {&clamp_max_op, 7, .write = write_minimum},
    {0},
};
