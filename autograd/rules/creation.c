#include "libtensor/ops/creation.h"
#include "autograd/rule.h"

const rule creation_rules[] = {
    {&full_like_op, .no_derivative = "it does not read its input's values"},
    {&arange_op, .no_derivative = "it has no input"},
    {&linspace_op, .no_derivative = "it has no input"},
    {0},
};
