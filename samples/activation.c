#include "samples/samples.h"

SAMPLE_CALL(relu, wk_relu(x[0]))
SAMPLE_CALL(relu_in_place, wk_relu_(wk_clone(x[0])))
SAMPLE_CALL(relu6, wk_relu6(x[0]))
SAMPLE_CALL(hardtanh, wk_hardtanh(x[0], -1, 1.5))
SAMPLE_CALL(threshold, wk_threshold(x[0], 0.5, -3))
SAMPLE_CALL(threshold_to_zero, wk_threshold(x[0], 1, 0))
SAMPLE_CALL(leaky_relu, wk_leaky_relu(x[0], 0.2))
SAMPLE_CALL(prelu, wk_prelu(x[0], x[1]))
SAMPLE_CALL(elu, wk_elu(x[0], 0.7))
SAMPLE_CALL(selu, wk_selu(x[0]))
SAMPLE_CALL(celu, wk_celu(x[0], 0.7))
SAMPLE_CALL(celu_of_negative_alpha, wk_celu(x[0], -2))
SAMPLE_CALL(gelu, wk_gelu(x[0]))
SAMPLE_CALL(gelu_tanh, wk_gelu_tanh(x[0]))
SAMPLE_CALL(silu, wk_silu(x[0]))
SAMPLE_CALL(mish, wk_mish(x[0]))
SAMPLE_CALL(sigmoid, wk_sigmoid(x[0]))
SAMPLE_CALL(log_sigmoid, wk_log_sigmoid(x[0]))
SAMPLE_CALL(tanh_of, wk_tanh(x[0]))
SAMPLE_CALL(hardsigmoid, wk_hardsigmoid(x[0]))
SAMPLE_CALL(hardswish, wk_hardswish(x[0]))
SAMPLE_CALL(softsign, wk_softsign(x[0]))
SAMPLE_CALL(softplus, wk_softplus(x[0], 1, 20))
SAMPLE_CALL(softplus_with_threshold, wk_softplus(x[0], 2, 1))
SAMPLE_CALL(glu, wk_glu(x[0], 1))

const sample activation_samples[] = {
    SAMPLE(relu, "[n,37]"),
    SAMPLE(relu, "int64[n,5]:-4..4"),
    SAMPLE(relu_in_place, "[n,5]"),
    SAMPLE(relu6, "[n,19]:-2..8"),
    SAMPLE(hardtanh, "[n,19]"),
    SAMPLE(hardtanh, "int32[n,5]:-4..4"),
    SAMPLE(threshold, "[n,19]"),
    SAMPLE(threshold, "int64[n,5]:-2..2"),
    SAMPLE(threshold_to_zero, "[n,5]"),
    SAMPLE(leaky_relu, "[n,19]"),
    SAMPLE(prelu, "[n,4,m] [4]"),
    SAMPLE(prelu, "[n,5] [1]"),
    SAMPLE(prelu, "[n] []"),
    SAMPLE(elu, "[n,19]"),
    SAMPLE(selu, "[n,19]"),
    SAMPLE(celu, "[n,19]"),
    SAMPLE(celu_of_negative_alpha, "[n,5]"),
    SAMPLE(gelu, "[n,19]:-4..4"),
    SAMPLE(gelu_tanh, "[n,19]:-4..4"),
    SAMPLE(silu, "[n,19]:-4..4"),
    SAMPLE(mish, "[n,19]:-4..4"),
    SAMPLE(sigmoid, "[n,19]:-4..4"),
    SAMPLE(log_sigmoid, "[n,19]:-4..4"),
    SAMPLE(tanh_of, "[n,19]:-4..4"),
    SAMPLE(hardsigmoid, "[n,19]:-4..4"),
    SAMPLE(hardswish, "[n,19]:-4..4"),
    SAMPLE(softsign, "[n,19]:-4..4"),
    SAMPLE(softplus, "[n,19]:-4..4"),
    SAMPLE(softplus_with_threshold, "[n,19]"),
    SAMPLE(glu, "[n,6,m]"),
    {0},
};
