/* The elementary functions for float64 where vec_fma is not fused. Include vec_math.h, which
 * describes them. */
#ifndef LIBTENSOR_CPU_SIMD_MATH_LIBM_H
#define LIBTENSOR_CPU_SIMD_MATH_LIBM_H

ALWAYS_INLINE vec vec_exp(vec x)
{
    return vec_each_lane(exp, x);
}

ALWAYS_INLINE vec vec_expm1(vec x)
{
    return vec_each_lane(expm1, x);
}

ALWAYS_INLINE vec vec_log(vec x)
{
    return vec_each_lane(log, x);
}

ALWAYS_INLINE vec vec_log1p(vec x)
{
    return vec_each_lane(log1p, x);
}

ALWAYS_INLINE vec vec_tanh(vec x)
{
    return vec_each_lane(tanh, x);
}

ALWAYS_INLINE vec vec_erf(vec x)
{
    return vec_each_lane(erf, x);
}

/* exp(-x^2 / 2) */
ALWAYS_INLINE vec gaussian(vec x)
{
    return vec_exp(-0.5 * x * x);
}

/* The chance that a standard normal value exceeds |x|. */
ALWAYS_INLINE vec normal_tail(vec x)
{
    return 0.5 * vec_each_lane(erfc, vec_abs(x) * M_SQRT1_2);
}

#endif
