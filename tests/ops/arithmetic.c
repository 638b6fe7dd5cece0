#include "tests/support/samples.h"

SAMPLE_CALL(add, wk_add(x[0], x[1]))
SAMPLE_CALL(sub, wk_sub(x[0], x[1]))
SAMPLE_CALL(mul, wk_mul(x[0], x[1]))
SAMPLE_CALL(mul_by_number, wk_mul(x[0], wk_scalar(0.25)))
SAMPLE_CALL(mul_in_place, wk_mul_(wk_clone(x[0]), x[1]))
SAMPLE_CALL(neg, wk_neg(x[0]))

const sample arithmetic_samples[] = {
    SAMPLE(add, "[n,37] [n,37]"),
    SAMPLE(add, "[n,1,5] [4,1]"),
    SAMPLE(add, "int64[n,5] int32[5]"),
    SAMPLE(add, "[n,5] int64[5]"),
    SAMPLE(sub, "[n,19] []"),
    SAMPLE(mul, "[n,m] [m]"),
    SAMPLE(mul_by_number, "[n,21]"),
    SAMPLE(mul_in_place, "[n,5] [5]"),
    SAMPLE(neg, "[n,17]"),
    {0},
};
