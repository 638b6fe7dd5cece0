#include "libtensor/ops/compare.h"
#include "autograd/rules/slope.h"

BINARY_RULE(where_backward, only_where(call->inputs[2].value, grad),
            except_where(call->inputs[2].value, grad))

const rule compare_rules[] = {
    {&where_op, where_backward, .keeps = KEEP_INPUT(2)},
    {&eq_op, .no_derivative = "the result is bool"},
    {&ne_op, .no_derivative = "the result is bool"},
    {&lt_op, .no_derivative = "the result is bool"},
    {&le_op, .no_derivative = "the result is bool"},
    {&gt_op, .no_derivative = "the result is bool"},
    {&ge_op, .no_derivative = "the result is bool"},
    {&isnan_op, .no_derivative = "the result is bool"},
    {&isinf_op, .no_derivative = "the result is bool"},
    {&isfinite_op, .no_derivative = "the result is bool"},
    {&and_op, .no_derivative = "it works on bits"},
    {&or_op, .no_derivative = "it works on bits"},
    {&xor_op, .no_derivative = "it works on bits"},
    {&not_op, .no_derivative = "it works on bits"},
    {&left_shift_op, .no_derivative = "it works on bits"},
    {&right_shift_op, .no_derivative = "it works on bits"},
    {0},
};
