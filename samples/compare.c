#include "samples/samples.h"

SAMPLE_CALL(eq, wk_eq(x[0], x[1]))
SAMPLE_CALL(eq_with_ties, wk_eq(wk_floor(x[0]), wk_scalar(0)))
SAMPLE_CALL(ne, wk_ne(x[0], x[1]))
SAMPLE_CALL(ne_with_ties, wk_ne(wk_floor(x[0]), wk_scalar(0)))
SAMPLE_CALL(lt, wk_lt(x[0], x[1]))
SAMPLE_CALL(le, wk_le(x[0], x[1]))
SAMPLE_CALL(le_with_ties, wk_le(wk_floor(x[0]), wk_scalar(0)))
SAMPLE_CALL(gt, wk_gt(x[0], x[1]))
SAMPLE_CALL(ge, wk_ge(x[0], x[1]))
SAMPLE_CALL(ge_with_ties, wk_ge(wk_floor(x[0]), wk_scalar(0)))
SAMPLE_CALL(isnan_of, wk_isnan(wk_div(x[0], x[1])))
SAMPLE_CALL(isinf_of, wk_isinf(wk_div(x[0], x[1])))
SAMPLE_CALL(isfinite_of, wk_isfinite(wk_div(x[0], x[1])))
SAMPLE_CALL(isfinite_of_integers, wk_isfinite(x[0]))
SAMPLE_CALL(logical_and, wk_logical_and(x[0], x[1]))
SAMPLE_CALL(logical_or, wk_logical_or(x[0], x[1]))
SAMPLE_CALL(logical_xor, wk_logical_xor(x[0], x[1]))
SAMPLE_CALL(logical_not, wk_logical_not(x[0]))
SAMPLE_CALL(bitwise_and, wk_bitwise_and(x[0], x[1]))
SAMPLE_CALL(bitwise_or, wk_bitwise_or(x[0], x[1]))
SAMPLE_CALL(bitwise_xor, wk_bitwise_xor(x[0], x[1]))
SAMPLE_CALL(bitwise_not, wk_bitwise_not(x[0]))
SAMPLE_CALL(bitwise_left_shift, wk_bitwise_left_shift(x[0], x[1]))
SAMPLE_CALL(bitwise_right_shift, wk_bitwise_right_shift(x[0], x[1]))
SAMPLE_CALL(where, wk_where(x[0], x[1], x[2]))
SAMPLE_CALL(masked_fill, wk_masked_fill(x[0], x[1], -3))
SAMPLE_CALL(masked_fill_in_place, wk_masked_fill_(wk_clone(x[0]), x[1], 0.5))

const sample compare_samples[] = {
    SAMPLE(eq, "int64[n,5] int32[5]"),
    SAMPLE(eq, "bool[n,5] bool[5]"),
    SAMPLE(eq, "uint8[n,5] uint8[5]"),
    SAMPLE(eq_with_ties, "[n,19]"),
    SAMPLE(ne, "int64[n,5] int32[5]"),
    SAMPLE(ne_with_ties, "[n,19]"),
    SAMPLE(lt, "[n,19] [19]"),
    SAMPLE(lt, "int64[n,5] int32[5]"),
    SAMPLE(lt, "bool[n,5] bool[5]"),
    SAMPLE(le, "[n,19] [19]"),
    SAMPLE(le, "int64[n,5] int32[5]"),
    SAMPLE(le_with_ties, "[n,19]"),
    SAMPLE(gt, "[n,19] [19]"),
    SAMPLE(gt, "int8[n,5]:-2..2 int8[5]"),
    SAMPLE(ge, "[n,19] [19]"),
    SAMPLE(ge, "int64[n,5] int32[5]"),
    SAMPLE(ge_with_ties, "[n,19]"),
    SAMPLE(isnan_of, "int64[n,19]:-1..1 int64[19]:0..1"),
    SAMPLE(isinf_of, "int64[n,19]:-1..1 int64[19]:0..1"),
    SAMPLE(isfinite_of, "int64[n,19]:-1..1 int64[19]:0..1"),
    SAMPLE(isfinite_of_integers, "int64[n,3]"),
    SAMPLE(logical_and, "bool[n,19] bool[19]"),
    SAMPLE(logical_or, "bool[n,5] int64[5]:0..1"),
    SAMPLE(logical_xor, "bool[n,5] bool[n,1]"),
    SAMPLE(logical_not, "bool[n,19]"),
    SAMPLE(logical_not, "[n,3]"),
    SAMPLE(bitwise_and, "int32[n,5]:-99..99 int32[5]:-99..99"),
    SAMPLE(bitwise_or, "uint8[n,7]:0..255 uint8[7]:1..200"),
    SAMPLE(bitwise_xor, "int64[n,5]:-99..99 int64[5]:-99..99"),
    SAMPLE(bitwise_not, "int16[n,5]:-99..99"),
    SAMPLE(bitwise_not, "uint8[n,5]"),
    SAMPLE(bitwise_left_shift, "int32[n,9]:-99..99 int32[9]:-2..34"),
    SAMPLE(bitwise_left_shift, "uint8[n,9]:0..255 uint8[9]:0..9"),
    SAMPLE(bitwise_right_shift, "int64[n,9]:-999..999 int64[9]:-2..9"),
    SAMPLE(bitwise_right_shift, "uint8[n,9]:0..255 uint8[9]:0..9"),
    SAMPLE(where, "bool[n,19] [19] [n,1]"),
    SAMPLE(where, "bool[n,1] int64[5] int64[n,5]"),
    SAMPLE(where, "bool[n,5] bool[5] bool[n,5]"),
    SAMPLE(where, "bool[n,5] int16[5] int16[]"),
    SAMPLE(masked_fill, "[n,m] bool[m]"),
    SAMPLE(masked_fill, "int32[n,5] bool[n,5]"),
    SAMPLE(masked_fill_in_place, "[n,5] bool[n,1]"),
    {0},
};
