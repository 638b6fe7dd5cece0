#version 460
#extension GL_GOOGLE_include_directive : require
#pragma variants float32 float64
#include "kernel.glsl"

#include "angles.glsl"
#include "elementwise.glsl"

/* The CPU has the same shortcuts, whose special values are not all those of pow. */
number power(const number a, const number b, const bool has_one_exponent)
{
    number size = abs(b);
    if (!has_one_exponent || !(size == 0.5 || size == 1 || size == 2 || b == 3))
        return pow_of(a, b);
    number raised = size == 0.5 ? sqrt_of(a) : size == 1 ? a : size == 2 ? a * a : a * a * a;
    return b < 0 ? quotient_of(1, raised) : raised;
}

number circular(const number a)
{
    number sine, cosine;
    find_sine_and_cosine(a, sine, cosine);
    return OPERATION == DO_SIN ? sine : OPERATION == DO_COS ? cosine : sine / cosine;
}

number compute(const number a, const number b, const number c)
{
    // clang-format off
    switch (OPERATION) {
    case DO_POW: return power(a, b, parameter(0) != 0);
    case DO_SQRT: return sqrt_of(a);
    case DO_RSQRT: return rsqrt_of(a);
    case DO_EXP: return exp_of(a);
    case DO_EXPM1: return expm1_of(a);
    case DO_LOG: return log_of(a);
    case DO_LOG1P: return log1p_of(a);
    case DO_LOG2: return log2_of(a);
    case DO_LOG10: return log10_of(a);
    case DO_ERF: return erf_of(a);
    case DO_SIN: case DO_COS: case DO_TAN: return circular(a);
    case DO_ASIN: return atan2_of(a, other_leg(a));
    case DO_ACOS: return atan2_of(other_leg(a), a);
    case DO_ATAN: return atan2_of(a, 1);
    case DO_ATAN2: return atan2_of(a, b);
    case DO_SINH: return sinh_of(a);
    case DO_COSH: return cosh_of(a);
    case DO_ASINH: return asinh_of(a);
    case DO_ACOSH: return acosh_of(a);
    case DO_ATANH: return atanh_of(a);
    }
    // clang-format on
    return NAN;
}
