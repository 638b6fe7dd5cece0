#version 460
#extension GL_GOOGLE_include_directive : require
#pragma variants int64
#include "kernel.glsl"

#include "elementwise.glsl"

const uint DTYPE = dtype_in(FORM_1);

/* Every other dtype fits an int64, and keeps its order there. */
bool is_less(const number a, const number b)
{
    return DTYPE == WK_UINT64 ? uint64_t(a) < uint64_t(b) : a < b;
}

/* It divides the sizes, since GLSL's % is undefined for negative numbers. */
number divide_integers(const number a, const number b, const bool floors, const bool gives_rest)
{
    if (b == 0) {
        report_fault(0, 0, 0, 0);
        return 0;
    }
    bool is_a_negative = is_less(a, 0), is_b_negative = is_less(b, 0);
    number size = number(uint64_t(is_a_negative ? -a : a) / uint64_t(is_b_negative ? -b : b));
    number quotient = is_a_negative != is_b_negative ? -size : size;
    if (floors && is_a_negative != is_b_negative && quotient * b != a)
        quotient--;
    return gives_rest ? a - quotient * b : quotient;
}

number power(number base, const number exponent)
{
    if (is_less(exponent, 0) && base != 1 && base != -1)
        return 0;
    number result = 1;
    for (uint64_t left = uint64_t(exponent); left != 0; left >>= 1, base *= base)
        result *= (left & 1) != 0 ? base : 1;
    return result;
}

/* A negative amount is a huge one. */
number shift_right(const number a, const uint64_t amount)
{
    number fill = is_less(a, 0) ? -1 : 0;
    return (amount < 64 ? number(uint64_t(a ^ fill) >> amount) : 0) ^ fill;
}

number compute(const number a, const number b, const number c)
{
    // clang-format off
    switch (OPERATION) {
    case DO_ADD: return a + b;
    case DO_SUB: return a - b;
    case DO_MUL: return a * b;
    case DO_ADD_ALPHA: return a + parameter(0) * b;
    case DO_FLOOR_DIVIDE: return divide_integers(a, b, true, false);
    case DO_TRUNC_DIVIDE: return divide_integers(a, b, false, false);
    case DO_REMAINDER: return divide_integers(a, b, true, true);
    case DO_FMOD: return divide_integers(a, b, false, true);
    case DO_POW: return power(a, b);
    case DO_NEG: return -a;
    case DO_ABS: return is_less(a, 0) ? -a : a;
    case DO_SIGN: return is_less(a, 0) ? -1 : number(a != 0);
    case DO_MAXIMUM: return is_less(a, b) ? b : a;
    case DO_MINIMUM: return is_less(a, b) ? a : b;
    case DO_CLAMP: return is_less(c, a) || is_less(c, b) ? c : is_less(a, b) ? b : a;
    case DO_FLOOR: case DO_CEIL: case DO_ROUND: case DO_TRUNC: return a;
    case DO_RELU: return is_less(a, 0) ? 0 : a;
    case DO_HARDTANH: return clamped(a, parameter(0), parameter(1));
    case DO_THRESHOLD: return a <= parameter(0) ? parameter(1) : a;
    case DO_EQ: return number(a == b);
    case DO_NE: return number(a != b);
    case DO_LT: return number(is_less(a, b));
    case DO_LE: return number(!is_less(b, a));
    case DO_GT: return number(is_less(b, a));
    case DO_GE: return number(!is_less(a, b));
    case DO_ISNAN: case DO_ISINF: return 0;
    case DO_ISFINITE: return 1;
    case DO_AND: return a & b;
    case DO_OR: return a | b;
    case DO_XOR: return a ^ b;
    case DO_NOT: return DTYPE == WK_BOOL ? a ^ 1 : ~a;
    case DO_LEFT_SHIFT: return uint64_t(b) < 64 ? a << b : 0;
    case DO_RIGHT_SHIFT: return shift_right(a, uint64_t(b));
    case DO_WHERE: return c != 0 ? a : b;
    }
    // clang-format on
    return 0;
}
