#include "samples/samples.h"

SAMPLE_CALL(add, wk_add(x[0], x[1]))
SAMPLE_CALL(sub, wk_sub(x[0], x[1]))
SAMPLE_CALL(add_alpha, wk_add_alpha(x[0], x[1], -0.3))
SAMPLE_CALL(sub_alpha, wk_sub_alpha(x[0], x[1], 3))
SAMPLE_CALL(mul, wk_mul(x[0], x[1]))
SAMPLE_CALL(mul_by_number, wk_mul(x[0], wk_scalar(0.25)))
SAMPLE_CALL(mul_in_place, wk_mul_(wk_clone(x[0]), x[1]))
SAMPLE_CALL(add_written_into, wk_write_into(wk_clone(x[0]), wk_add(x[0], x[1])))
SAMPLE_CALL(div, wk_div(x[0], x[1]))
SAMPLE_CALL(floor_divide, wk_floor_divide(x[0], x[1]))
SAMPLE_CALL(trunc_divide, wk_trunc_divide(x[0], x[1]))
SAMPLE_CALL(remainder_of, wk_remainder(x[0], x[1]))
SAMPLE_CALL(fmod_of, wk_fmod(x[0], x[1]))
SAMPLE_CALL(power, wk_pow(x[0], x[1]))
SAMPLE_CALL(power_of_two, wk_pow(x[0], wk_scalar_int(2)))
SAMPLE_CALL(power_of_three, wk_pow(x[0], wk_scalar_int(3)))
SAMPLE_CALL(power_of_minus_half, wk_pow(x[0], wk_scalar(-0.5)))
SAMPLE_CALL(two_to_the_power, wk_pow(wk_scalar(2), x[0]))
SAMPLE_CALL(square, wk_square(x[0]))
SAMPLE_CALL(neg, wk_neg(x[0]))
SAMPLE_CALL(absolute, wk_abs(x[0]))
SAMPLE_CALL(sign, wk_sign(x[0]))
SAMPLE_CALL(reciprocal, wk_reciprocal(x[0]))
SAMPLE_CALL(lerp, wk_lerp(x[0], x[1], x[2]))
SAMPLE_CALL(maximum, wk_maximum(x[0], x[1]))
SAMPLE_CALL(minimum, wk_minimum(x[0], x[1]))
SAMPLE_CALL(clamp, wk_clamp(x[0], x[1], x[2]))

/* An unsigned dtype takes no negative bound. */
static wk_tensor *clamp_to_small_numbers(wk_tensor *x)
{
    int middle = wk_dtype_name(wk_dtype_of(x))[0] == 'u' ? 2 : 0;
    return wk_clamp(x, wk_scalar_int(middle - 1), wk_scalar_int(middle + 1));
}

SAMPLE_CALL(clamp_to_numbers, clamp_to_small_numbers(x[0]))
SAMPLE_CALL(clamp_from_below, wk_clamp(x[0], x[1], NULL))
SAMPLE_CALL(clamp_from_above, wk_clamp(x[0], NULL, wk_scalar(0.5)))

const sample arithmetic_samples[] = {
    SAMPLE(add, "[n,37] [n,37]"),
    SAMPLE(add, "[n,1,5] [4,1]"),
    SAMPLE(add, "int64[n,5] int32[5]"),
    SAMPLE(add, "[n,5] int64[5]"),
    SAMPLE(add, "uint8[n,5]:100..255 uint8[5]:100..255"),
    SAMPLE(add, "bool[n,5] bool[5]"),
    SAMPLE(sub, "[n,19] []"),
    SAMPLE(sub, "int8[n,5]:-128..127 int8[5]:-128..127"),
    SAMPLE(add_alpha, "[n,19] [19]"),
    SAMPLE(sub_alpha, "[n,5] [n,1]"),
    SAMPLE(sub_alpha, "int64[n,5] int64[5]"),
    SAMPLE(mul, "[n,m] [m]"),
    SAMPLE(mul, "int16[n,5]:-900..900 int16[5]:-900..900"),
    SAMPLE(mul, "bool[n,5] bool[5]"),
    SAMPLE(mul_by_number, "[n,21]"),
    SAMPLE(mul_in_place, "[n,5] [5]"),
    SAMPLE(add_written_into, "[n,5] [5]"),
    SAMPLE(div, "[n,19] [19]:0.5..2"),
    SAMPLE(div, "int64[n,7]:-9..9 int64[7]:1..4"),
    SAMPLE(floor_divide, "[n,7] [7]:0.3..1"),
    SAMPLE(floor_divide, "[n,7] [7]:-1..-0.3"),
    SAMPLE(floor_divide, "int64[n,7]:-9..9 int64[7]:1..4"),
    SAMPLE(floor_divide, "int32[n,7]:-9..9 int32[7]:-4..-1"),
    SAMPLE(floor_divide, "uint8[n,7]:0..255 uint8[7]:1..200"),
    SAMPLE(trunc_divide, "[n,7] [7]:0.3..1"),
    SAMPLE(trunc_divide, "int64[n,7]:-9..9 int64[7]:1..4"),
    SAMPLE(trunc_divide, "int32[n,7]:-9..9 int32[7]:-4..-1"),
    SAMPLE(remainder_of, "[n,7] [7]:0.3..1"),
    SAMPLE(remainder_of, "[n,7] [7]:-1..-0.3"),
    SAMPLE(remainder_of, "int64[n,7]:-9..9 int64[7]:1..4"),
    SAMPLE(remainder_of, "int32[n,7]:-9..9 int32[7]:-4..-1"),
    SAMPLE(remainder_of, "uint8[n,7]:0..255 uint8[7]:1..200"),
    SAMPLE(fmod_of, "[n,7] [7]:0.3..1"),
    SAMPLE(fmod_of, "[n,7] [7]:-1..-0.3"),
    SAMPLE(fmod_of, "int64[n,7]:-9..9 int64[7]:1..4"),
    SAMPLE(fmod_of, "int32[n,7]:-9..9 int32[7]:-4..-1"),
    SAMPLE(power, "[n,19]:0.5..2 [19]"),
    SAMPLE(power, "int64[n,5]:-9..9 int64[5]:0..19"),
    SAMPLE(power, "int32[n,9]:-2..2 int32[9]:-3..3"),
    SAMPLE(power_of_two, "[n,19]"),
    SAMPLE(power_of_two, "int64[n,5]"),
    SAMPLE(power_of_three, "[n,5]"),
    SAMPLE(power_of_three, "int32[n,5]:-9..9"),
    SAMPLE(power_of_minus_half, "[n,5]:0.5..2"),
    SAMPLE(two_to_the_power, "[n,5]"),
    SAMPLE(square, "[n,5]"),
    SAMPLE(neg, "[n,17]"),
    SAMPLE(neg, "uint8[n,5]"),
    SAMPLE(neg, "int64[n,5]"),
    SAMPLE(absolute, "[n,17]"),
    SAMPLE(absolute, "int64[n,5]:-4..4"),
    SAMPLE(absolute, "uint8[n,5]"),
    SAMPLE(sign, "[n,17]"),
    SAMPLE(sign, "int64[n,5]:-2..2"),
    SAMPLE(sign, "bool[n,5]"),
    SAMPLE(reciprocal, "[n,17]:0.5..2"),
    SAMPLE(lerp, "[n,19] [19] [n,1]:0..1"),
    SAMPLE(maximum, "[n,19] [19]"),
    SAMPLE(maximum, "int64[n,5] int64[5]"),
    SAMPLE(maximum, "int16[n,5] int16[5]"),
    SAMPLE(maximum, "bool[n,5] bool[5]"),
    SAMPLE(minimum, "[n,19] [n,1]"),
    SAMPLE(minimum, "[n,5] [n,5]"),
    SAMPLE(minimum, "int32[n,5] int32[5]"),
    SAMPLE(minimum, "bool[n,5] bool[5]"),
    SAMPLE(clamp, "[n,19] [19] [n,1]"),
    SAMPLE(clamp, "int64[n,5] int64[5] int64[]"),
    SAMPLE(clamp_to_numbers, "[n,19]"),
    SAMPLE(clamp_to_numbers, "int64[n,5]:-3..3"),
    SAMPLE(clamp_from_below, "[n,5] [5]"),
    SAMPLE(clamp_from_above, "[n,5]"),
    {0},
};
