/* Each path of a product costs a compile, so most rows leave out the gradients, or the halves. */
#include "samples/samples.h"

SAMPLE_CALL(large_linear, wk_linear(x[0], x[1], x[2]))
SAMPLE_CALL(long_linear, wk_linear(x[0], x[1], x[2]))
SAMPLE_CALL(large_linear_result, wk_detach(large_linear(x)))
SAMPLE_CALL(long_linear_result, wk_detach(large_linear(x)))
SAMPLE_CALL(large_linear_frozen, wk_linear(wk_detach(x[0]), wk_detach(x[1]), x[2]))
SAMPLE_CALL(large_matmul, wk_detach(wk_matmul(x[0], x[1])))
SAMPLE_CALL(long_matmul, large_matmul(x))

const sample large_matmul_samples[] = {
    /* Wide reads in each direction, ragged tiles, and the bias's gradient. */
    SAMPLE_WITH(large_linear, "[2,34,132] [36,132] [36]", SAMPLE_EVERY_FORM),
    SAMPLE_WITH(large_linear_frozen, "[90,5] [37,5] [37]", SAMPLE_FIXED_DTYPE),

    /* The larger tiles. */
    SAMPLE(large_matmul, "[32,230,36] [32,36,252]"),
    SAMPLE(large_matmul, "[64,140,35] [64,35,61]"),
    SAMPLE(large_matmul, "[120,58,64] [120,64,60]"),

    /* Few rows or columns. */
    SAMPLE(large_linear_result, "[7,300] [44,300] [44]"),
    SAMPLE_WITH(large_matmul, "[2,3,148] [2,148,76]", SAMPLE_FIXED_DTYPE),
    SAMPLE_WITH(large_matmul, "[301,150] [150,3]", SAMPLE_FIXED_DTYPE),
    SAMPLE(large_matmul, "[700,3,3] [700,3,5]"),

    /* A split depth. */
    SAMPLE(long_linear, "[5000,20] [12,20] [12]"),
    SAMPLE_WITH(long_linear_result, "[1,2500] [70,2500] [70]", SAMPLE_FIXED_DTYPE),
    SAMPLE(long_matmul, "[9,70001] [70001,10]"),
    SAMPLE(long_matmul, "[300001] [300001]"),
    SAMPLE_WITH(long_matmul, "int32[3,70001]:-900..900 int32[70001,5]:-900..900",
                SAMPLE_FIXED_DTYPE),
    {0},
};
