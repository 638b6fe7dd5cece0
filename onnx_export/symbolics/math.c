#include "libtensor/ops/math.h"

#include <math.h>

#include "onnx_export/term.h"

/* In doubles, so that the powers of the base round to whole numbers in float32. */
static term logarithm(term x, double log_of_base)
{
    term wide = term_cast(x, WK_FLOAT64);
    return term_div(term_unary("Log", wide), term_number(wide, log_of_base));
}

/* 1 or -1. The reciprocal tells the two zeros apart. */
static term sign_bit_factor(term x)
{
    term negative = term_or(term_below(x, 0), term_below(term_unary("Reciprocal", x), 0));
    return term_plus(term_times(term_cast(negative, x.dtype), -2), 1);
}

static term angle_of(term y, term x)
{
    term height = term_abs(y), width = term_abs(x);
    term tied_slope = term_cast(term_above(width, 0), x.dtype); /* two zeros or two infinities */
    term slope = term_where(term_equal(height, width), tied_slope, term_div(height, width));
    term acute = term_atan(slope);
    term angle =
        term_where(term_below(sign_bit_factor(x), 0), term_sub(term_number(x, M_PI), acute), acute);
    return term_mul(angle, sign_bit_factor(y));
}

/* The square of exp(|x| / 2) stays finite for as long as the result does. */
static term hyperbolic_cosine(term x)
{
    term root = term_unary("Exp", term_times(term_abs(x), 0.5));
    term half = term_mul(root, term_times(root, 0.5));
    return term_add(half, term_div(term_number(x, 0.25), half));
}

/* log(1 + t), except that large x, whose square could overflow in t, gives log(2 x). */
static term log1p_or_log_of_twice(term t, term x)
{
    return term_where(term_above(x, 0x1p30), term_plus(term_unary("Log", x), M_LN2), term_log1p(t));
}

static term inverse_sinh(term x)
{
    term size = term_abs(x), square = term_mul(x, x);
    term rest = term_div(square, term_plus(term_unary("Sqrt", term_plus(square, 1)), 1));
    return term_mul(log1p_or_log_of_twice(term_add(size, rest), size), sign_bit_factor(x));
}

static term inverse_cosh(term x)
{
    term excess = term_plus(x, -1);
    term root = term_mul(term_unary("Sqrt", excess), term_unary("Sqrt", term_plus(x, 1)));
    return log1p_or_log_of_twice(term_add(excess, root), x);
}

/* ONNX Runtime has the hyperbolic operators for float32 alone. */
static bool has_hyperbolic_operators(term x)
{
    return x.call->opset >= 9 && x.dtype == WK_FLOAT32;
}

#define HYPERBOLIC(name, type, expression) \
    FORMULA(name, term_widened, has_hyperbolic_operators(a) ? term_unary(type, a) : (expression))

#define ROUNDING(name, expression) \
    FORMULA(name, term_for_node, is_floating(a.dtype) ? (expression) : a)

FORMULA(write_rsqrt, term_widened, term_unary("Reciprocal", term_unary("Sqrt", a)))
FORMULA(write_expm1, term_widened, term_expm1(a))
FORMULA(write_log1p, term_widened, term_log1p(a))
FORMULA(write_erf, term_for_node, term_erf(a))
FORMULA(write_cos, term_for_node, term_cos(a))
FORMULA(write_tan, term_for_node, term_tan(a))
FORMULA(write_asin, term_for_node, term_asin(a))
FORMULA(write_acos, term_for_node, term_acos(a))
FORMULA(write_atan, term_for_node, term_atan(a))
FORMULA(write_log2, term_widened, logarithm(a, M_LN2))
FORMULA(write_log10, term_widened, logarithm(a, M_LN10))
FORMULA(write_atan2, term_widened, angle_of(a, b))
HYPERBOLIC(write_sinh, "Sinh", term_mul(term_unary("Tanh", a), hyperbolic_cosine(a)))
HYPERBOLIC(write_cosh, "Cosh", hyperbolic_cosine(a))
HYPERBOLIC(write_asinh, "Asinh", inverse_sinh(a))
HYPERBOLIC(write_acosh, "Acosh", inverse_cosh(a))
HYPERBOLIC(write_atanh, "Atanh", term_times(term_sub(term_log1p(a), term_log1p(term_neg(a))), 0.5))
ROUNDING(write_floor, term_unary("Floor", a))
ROUNDING(write_ceil, term_unary("Ceil", a))
ROUNDING(write_round, term_round(a))
ROUNDING(write_trunc, term_trunc(a))

const symbolic math_symbolics[] = {
    {&sqrt_op, 7, write_elementwise_operator, "Sqrt"},
    {&rsqrt_op, 7, .write = write_rsqrt},
    {&exp_op, 7, write_elementwise_operator, "Exp"},
    {&expm1_op, 7, .write = write_expm1},
    {&log_op, 7, write_elementwise_operator, "Log"},
    {&log1p_op, 7, .write = write_log1p},
    {&log2_op, 7, .write = write_log2},
    {&log10_op, 7, .write = write_log10},
    {&erf_op, 7, .write = write_erf},
    {&sin_op, 7, write_elementwise_operator, "Sin"},
    {&cos_op, 7, .write = write_cos},
    {&tan_op, 7, .write = write_tan},
    {&asin_op, 7, .write = write_asin},
    {&acos_op, 7, .write = write_acos},
    {&atan_op, 7, .write = write_atan},
    {&atan2_op, 7, .write = write_atan2},
    {&sinh_op, 7, .write = write_sinh},
    {&cosh_op, 7, .write = write_cosh},
    {&asinh_op, 7, .write = write_asinh},
    {&acosh_op, 7, .write = write_acosh},
    {&atanh_op, 7, .write = write_atanh},
    {&floor_op, 7, .write = write_floor},
    {&ceil_op, 7, .write = write_ceil},
    {&round_op, 7, .write = write_round},
    {&trunc_op, 7, .write = write_trunc},
    {0},
};
