#include "libtensor/ops/dynamic.h"
#include "autograd/rule.h"

const rule dynamic_rules[] = {
    {&sizes_op, .no_derivative = "its result is integers"},
    {&require_op, .no_derivative = "it has no result"},
    {0},
};
