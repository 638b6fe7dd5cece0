#version 460
#extension GL_GOOGLE_include_directive : require
#pragma variants float32 float64
#include "kernel.glsl"

#include "elementwise.glsl"

/* Mesa 22 gets trunc and roundEven wrong for a large float64, and for -0. */
number truncated(const number x)
{
    return copy_sign(floor(abs(x)), x);
}

number rounded(const number x)
{
    number shift = two_to_the(FRACTION_BITS);
    precise number size = abs(x) + shift - shift;
    return abs(x) < shift ? copy_sign(size, x) : x;
}

/* Long division of the digits, which is exact. */
number fmod_of(const number a, const number b)
{
    if (!(abs(a) < INFINITY && abs(b) > 0))
        return NAN;
    if (abs(a) < abs(b))
        return a;
    int from, to;
    uint64_t rest = digits_of(a, from), digits = digits_of(b, to);
    do {
        int shift = min(from - to, 63 - FRACTION_BITS);
        rest = (rest << shift) % digits;
        from -= shift;
    } while (from > to);
    return copy_sign(times_two_to_the(number(rest), to), a);
}

bool has_other_sign(const number rest, const number by)
{
    return rest != 0 && rest < 0 != by < 0;
}

number floored_remainder(const number a, const number b)
{
    number rest = fmod_of(a, b);
    return has_other_sign(rest, b) ? rest + b : rest;
}

/* floor(a / b) would be one too high where the division rounds up to a whole number. */
number floored_quotient(const number a, const number b)
{
    number rest = fmod_of(a, b);
    precise number quotient = quotient_of(a - rest, b) - number(has_other_sign(rest, b));
    number below = floor(quotient), plain = quotient_of(a, b);
    return b == 0 ? plain : copy_sign(quotient - below > 0.5 ? below + 1 : below, plain);
}

/* It starts from the nearer end, so that both are met exactly. */
number interpolate(const number start, const number end, const number weight)
{
    bool is_near_start = abs(weight) < 0.5;
    precise number value =
        fma(is_near_start ? weight : weight - 1, end - start, is_near_start ? start : end);
    return value;
}

number compute(const number a, const number b, const number c)
{
    // clang-format off
    switch (OPERATION) {
    case DO_ADD: return a + b;
    case DO_SUB: return a - b;
    case DO_MUL: return a * b;
    case DO_DIV: return quotient_of(a, b);
    case DO_ADD_ALPHA: return fma(parameter(0), b, a);
    case DO_FLOOR_DIVIDE: return floored_quotient(a, b);
    case DO_TRUNC_DIVIDE: return truncated(quotient_of(a, b));
    case DO_REMAINDER: return floored_remainder(a, b);
    case DO_FMOD: return fmod_of(a, b);
    case DO_NEG: return -a;
    case DO_ABS: return copy_sign(a, 1);
    case DO_SIGN: return a > 0 ? 1 : a < 0 ? -1 : 0;
    case DO_RECIPROCAL: return quotient_of(1, a);
    case DO_LERP: return interpolate(a, b, c);
    case DO_MAXIMUM: return larger(a, b);
    case DO_MINIMUM: return smaller(a, b);
    case DO_CLAMP: return smaller(larger(a, b), c);
    case DO_FLOOR: return floor(a);
    case DO_CEIL: return ceil(a);
    case DO_ROUND: return rounded(a);
    case DO_TRUNC: return truncated(a);
    case DO_EQ: return number(a == b);
    case DO_NE: return number(!(a == b));
    case DO_LT: return number(a < b);
    case DO_LE: return number(a <= b);
    case DO_GT: return number(a > b);
    case DO_GE: return number(a >= b);
    case DO_ISNAN: return number(isnan(a));
    case DO_ISINF: return number(isinf(a));
    case DO_ISFINITE: return number(abs(a) < INFINITY);
    }
    // clang-format on
    return NAN;
}
