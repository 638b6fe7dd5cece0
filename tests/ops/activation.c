#include "tests/support/samples.h"

SAMPLE_CALL(relu, wk_relu(x[0]))
SAMPLE_CALL(relu_in_place, wk_relu_(wk_clone(x[0])))

const sample activation_samples[] = {
    SAMPLE(relu, "[n,37]"),
    SAMPLE(relu_in_place, "[n,5]"),
    {0},
};
