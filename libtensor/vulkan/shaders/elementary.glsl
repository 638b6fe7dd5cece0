/* Elementary functions of a `number`, within a few units of the last place on any driver. GLSL's
 * own are far looser, are undefined for special values, and lack float64. NaN, infinities and
 * signed zeros behave as in libm, but a device may take a denormal as 0. The int64 variant has only
 * the first three. angles.glsl has the trigonometric and hyperbolic ones. */
#ifndef ELEMENTARY_GLSL
#define ELEMENTARY_GLSL

/* NaN if either is, and `b` if they are equal. */
number larger(const number a, const number b)
{
    return a > b || a != a ? a : b;
}

number smaller(const number a, const number b)
{
    return a < b || a != a ? a : b;
}

number clamped(const number x, const number low, const number high)
{
    return smaller(high, larger(low, x));
}

#ifndef INT64
#include "number_bits.glsl"
#include "polynomials.glsl"

/* ---- Quotients and roots ---- */

/* What brings an estimate to the nearest number. For a tiny operand its terms would underflow. */
number refined(const number estimate, const number correction, const number operand)
{
    precise number sum = estimate + correction;
    return abs(operand) > 1e-27 && abs(correction) < INFINITY ? sum : estimate;
}

/* A float32 `/` may be 2.5 places off, so that 49 / 49 < 1, and is undefined for a huge divisor.
 * It serves where neither matters. */
number quotient_of(const number a, const number b)
{
#ifdef FLOAT64
    return a / b;
#else
    float scale = abs(b) > 1e37 ? 0.0625 : 1;
    precise float top = a * scale, bottom = b * scale, estimate = top / bottom;
    return refined(estimate, beyond_product(top, estimate, bottom) / bottom,
                   min(min(abs(a), abs(b)), abs(estimate)));
#endif
}

number sqrt_of(const number x)
{
    number root = sqrt(x);
#ifndef FLOAT64
    root = refined(root, beyond_product(x, root, root) / (2 * root), x);
#endif
    return x < 0 ? NAN : x > 0 && x < INFINITY ? root : x;
}

number rsqrt_of(const number x)
{
    return quotient_of(1, sqrt_of(x));
}

/* ---- Exponentials ---- */

/* ln 2 in two parts. The first is short, so that its product with an exponent is exact. */
#define LN2_HIGH BY_PRECISION(0.69317626953125, 0.6931471805598903LF)
#define LN2_LOW BY_PRECISION(-2.9088971e-05, 5.497923018708371e-14LF)
#define LOG2_E number(1.4426950408889634LF)

/* Beyond these exp is 0, and even half of it is infinite. */
#define EXP_VANISHES BY_PRECISION(-104, -746)
#define EXP_OVERFLOWS BY_PRECISION(90, 711)

/* exp(x + low) = (1 + result) 2^exponent, where `low` is far smaller than x. */
number split_exp(const number x, const number low, out int exponent)
{
    number n = roundEven(x * LOG2_E);
    precise number exact = fma(n, -LN2_HIGH, x), r = exact + fma(n, -LN2_LOW, low);
    exponent = int(n);
    return fma(r * r, exp_curve(r), r);
}

/* exp(x + low) 2^extra, for an `extra` of 0 or -1. */
number scaled_exp(const number x, const number low, const int extra)
{
    int exponent;
    number rest = split_exp(x > EXP_OVERFLOWS ? EXP_OVERFLOWS : x, low, exponent);
    number value = times_two_to_the(1 + rest, exponent + extra);
    return x < EXP_VANISHES ? 0 : value;
}

number exp_of(const number x)
{
    return scaled_exp(x, 0, 0);
}

/* exp(a (b + b_low)), with no rounding of the product. */
number exp_of_product(const number a, const number b, const number b_low)
{
    precise number power = a * b;
    number low = a * b_low - beyond_product(power, a, b);
    return scaled_exp(power, abs(power) < -EXP_VANISHES ? low : 0, 0);
}

number expm1_of(const number x)
{
    int exponent;
    number rest = split_exp(clamped(x, -40, EXP_OVERFLOWS), 0, exponent);
    precise number fraction = rest + (1 - two_to_the(-min(exponent, 100)));
    return copy_sign(times_two_to_the(fraction, exponent), x);
}

number tanh_of(const number x)
{
    number grown = expm1_of(2 * abs(x));
    return copy_sign(abs(x) > BY_PRECISION(9, 19) ? 1 : smaller(grown / (grown + 2), 1), x);
}

number sigmoid_of(const number x)
{
    number decay = exp_of(-abs(x));
    return (x < 0 ? decay : 1) / (1 + decay);
}

/* ---- Logarithms ---- */

/* x = result 2^exponent, with the result between the roots of 1/2 and 2, for a finite x > 0. */
number split_log(const number x, out number exponent)
{
    int shift = x < two_to_the(1 - EXPONENT_BIAS) ? FRACTION_BITS : 0;
    number_bits bits = bits_of_number(x * two_to_the(shift)), one = bits_of_number(number(1));
    number_bits biased = bits + (one - bits_of_number(number(0.70710678))) >> FRACTION_BITS;
    exponent = int(biased) - EXPONENT_BIAS - shift;
    return number_of_bits(bits - (biased << FRACTION_BITS) + one);
}

number log_of_fraction(const number fraction)
{
    precise number f = fraction - 1;
    number s = f / (2 + f), half_square = 0.5 * f * f;
    return f + fma(s, fma(s * s, log_series(s * s), half_square), -half_square);
}

/* A logarithm of x in any base, given its value where x is positive and finite. */
number with_log_limits(const number x, const number value)
{
    return x == 0 ? -INFINITY : x < 0 ? NAN : x < INFINITY ? value : x;
}

/* In the base whose logarithms of e and 2 are given. The latter's first part is short. */
number log_in_base(const number x, const number of_e, const number of_two, const number of_two_low)
{
    number exponent, natural = log_of_fraction(split_log(x, exponent));
    precise number value = fma(exponent, of_two, fma(natural, of_e, exponent * of_two_low));
    return with_log_limits(x, value);
}

number log_of(const number x)
{
    return log_in_base(x, 1, LN2_HIGH, LN2_LOW);
}

number log2_of(const number x)
{
    return log_in_base(x, LOG2_E, 1, 0);
}

number log10_of(const number x)
{
    return log_in_base(x, number(0.4342944819032518LF),
                       BY_PRECISION(0.301025390625, 0.30102999566383914LF),
                       BY_PRECISION(4.605039e-06, 1.42050232272661e-13LF));
}

number log1p_of(const number x)
{
    precise number sum = 1 + x, lost = x - (sum - 1);
    return copy_sign(log_of(sum) + (x > -1 && x < 1e18 ? lost / sum : 0), x);
}

/* log(1 + exp(x)) */
number log1p_exp(const number x)
{
    return larger(0, x) + log1p_of(exp_of(-abs(x)));
}

/* ---- Powers ---- */

/* Adds what rounding loses to `low`. It is exact where `large` is the larger, or is 0. */
number long_sum(const number large, const number small, inout number low)
{
    precise number sum = large + small, lost = (large - sum) + small;
    low += lost;
    return sum;
}

number long_product(const number a, const number b, inout number low)
{
    precise number product = a * b;
    low -= beyond_product(product, a, b);
    return product;
}

/* log(x) = result + low, from the series of 2 atanh(s), since a power magnifies its error. */
number long_log(const number x, out number low)
{
    number exponent, fraction = split_log(x, exponent), divisor_low = 0;
    number divisor_high = long_sum(1, fraction, divisor_low);
    precise number f = fraction - 1, s = f / divisor_high;
    number s_low = (beyond_product(f, s, divisor_high) - s * divisor_low) / divisor_high;
    number square_low = 2 * s * s_low, square = long_product(s, s, square_low);
    number cube_low = square_low * s + square * s_low, cube = long_product(square, s, cube_low);
    number tail = long_log_series(square);
    number factor_low = square_low * tail + BY_PRECISION(-1.9868216e-08, 3.700743415417188e-17LF);
    number factor = long_sum(number(0.6666666666666666LF), square * tail, factor_low);
    number rest = cube_low * factor + cube * factor_low + 2 * s_low;
    number term = long_product(cube, factor, rest);
    number sum = long_sum(long_sum(exponent * LN2_HIGH, 2 * s, rest), term, rest);
    sum = long_sum(sum, exponent * LN2_LOW, rest);
    low = 0;
    return with_log_limits(x, long_sum(sum, rest, low));
}

number pow_of(const number x, const number y)
{
    bool is_whole = floor(y) == y, is_odd = is_whole && floor(0.5 * y) != 0.5 * y;
    number low, logarithm = long_log(abs(x), low);
    number size = y == 0 || x == 1 || x == -1 && is_whole ? 1 : exp_of_product(y, logarithm, low);
    return x < 0 && x > -INFINITY && !is_whole ? NAN : is_odd ? copy_sign(size, x) : size;
}

/* ---- The normal distribution ---- */

number erf_of(const number x)
{
    number a = smaller(abs(x), BY_PRECISION(4, 6));
    return copy_sign(a < 1 ? fma(a, erf_near_zero(a * a), a) : -expm1_of(log_erfc(a - 1)), x);
}

/* exp(-x^2 / 2) */
number gaussian(const number x)
{
    return BY_PRECISION(exp_of(-0.5 * x * x), exp_of_product(-0.5 * x, x, 0));
}

number normal_density(const number x)
{
    return gaussian(x) * number(0.3989422804014327LF);
}

/* The chance that a standard normal value exceeds |x|. */
number normal_tail(const number x)
{
    number t = 1 / fma(min(abs(x), 64), BY_PRECISION(0.35, 0.25), 1);
    return gaussian(x) * (t * tail_ratio(BY_PRECISION(t, t - 0.5)));
}

/* x times this is GELU. */
number normal_cdf(const number x)
{
    number tail = normal_tail(x);
    return x < 0 ? tail : 1 - tail;
}

#endif
#endif
