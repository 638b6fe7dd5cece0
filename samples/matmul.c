#include "samples/samples.h"

SAMPLE_CALL(linear, wk_linear(x[0], x[1], x[2]))
SAMPLE_CALL(linear_no_bias, wk_linear(x[0], x[1], NULL))
SAMPLE_CALL(linear_by_columns, wk_linear(wk_transpose(x[0], 0, 1), wk_t(x[1]), x[2]))
SAMPLE_CALL(matmul, wk_matmul(x[0], x[1]))
SAMPLE_CALL(matmul_transposed, wk_matmul(x[0], wk_transpose(x[1], -1, -2)))
SAMPLE_CALL(matmul_mm, wk_mm(x[0], x[1]))
SAMPLE_CALL(matmul_bmm, wk_bmm(x[0], x[1]))
SAMPLE_CALL(matmul_mv, wk_mv(x[0], x[1]))
SAMPLE_CALL(matmul_dot, wk_dot(x[0], x[1]))
SAMPLE_CALL(matmul_outer, wk_outer(x[0], x[1]))
SAMPLE_CALL(addmm, wk_addmm(x[0], x[1], x[2], NULL))
SAMPLE_CALL(addmm_scaled,
            wk_addmm(x[0], x[1], x[2], WK_OPTS(wk_addmm_opts, .beta = 0.5, .alpha = -2)))
SAMPLE_CALL(einsum_batched, wk_einsum("...ij,...kj->...ki", WK_TENSORS(x[0], x[1])))
SAMPLE_CALL(einsum_bilinear, wk_einsum("bi, oij, bj -> bo", WK_TENSORS(x[0], x[1], x[2])))
SAMPLE_CALL(einsum_implicit, wk_einsum("jii,a", WK_TENSORS(x[0], x[1])))

const sample matmul_samples[] = {
    SAMPLE(linear, "[n,5] [19,5] [19]"),
    SAMPLE(linear, "[n,m,5] [3,5] [3]"),
    SAMPLE(linear, "[35] [5,35] [1]"),
    SAMPLE(linear, "[n,5] [3,5] [n,3]"),
    SAMPLE(linear, "[2,n,m] [n,m] [n]"),
    SAMPLE(linear_no_bias, "[n,5] [3,5]"),
    SAMPLE(linear_no_bias, "[n,m,5] [5]"),
    SAMPLE(linear_by_columns, "[n,m,5] [5,3] [3]"),
    SAMPLE(matmul, "[n,1,m,3] [2,3,4]"),
    SAMPLE(matmul, "[n,m,3] [3,17]"),
    SAMPLE(matmul, "[n,2,3] [m,1,3,2]"),
    SAMPLE(matmul, "[3] [n,3,m]"),
    SAMPLE(matmul, "int64[n,3] int64[2,3,4]"),
    SAMPLE(matmul, "int8[n,3]:-100..100 int8[3,4]:-100..100"),
    SAMPLE(matmul_transposed, "[n,m,3] [n,m,3]"),
    SAMPLE(matmul_mm, "[n,m] [m,5]"),
    SAMPLE(matmul_bmm, "[n,m,3] [n,3,2]"),
    SAMPLE(matmul_mv, "[n,37] [37]"),
    SAMPLE(matmul_dot, "[m] [m]"),
    SAMPLE(matmul_outer, "[n] [m]"),
    SAMPLE(addmm, "[5] [n,3] [3,5]"),
    SAMPLE(addmm_scaled, "[n,1] [n,3] [3,5]"),
    SAMPLE(einsum_batched, "[n,2,m,3] [1,4,3]"),
    SAMPLE(einsum_bilinear, "[n,3] [2,3,4] [n,4]"),
    SAMPLE(einsum_implicit, "[n,3,3] [m]"),
    {0},
};
