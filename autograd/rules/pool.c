#include "libtensor/ops/pool.h"

#include <wick/copy.h>
#include <wick/creation.h>
#include <wick/index.h>
#include <wick/view.h>

#include "autograd/rule.h"
#include "libtensor/ops/creation.h"
#include "libtensor/ops/view.h"

static pool_attrs backward_attrs(const backward_call *call)
{
    pool_attrs attrs = *(const pool_attrs *)call->attrs;
    attrs.input_size = spatial_extents(call->inputs[0].shape);
    return attrs;
}

static wk_tensor *scatter_to_positions(wk_tensor *grad, wk_tensor *positions,
                                       const backward_input *x)
{
    extents flat =
        EXTENTS(x->shape.items[0], x->shape.items[1], extents_product(x->shape, 2, x->shape.count));
    wk_tensor *zeros = full_of(flat, x->dtype, 0);
    wk_tensor *index = wk_flatten(wk_to(positions, WK_INT64), 2, -1);
    return reshape_to(wk_scatter_add(zeros, 2, index, wk_flatten(grad, 2, -1)), x->shape);
}

static void max_pool_backward(backward_call *call)
{
    pool_attrs attrs = backward_attrs(call);
    wk_tensor *positions = call->outputs[1].value;
    if (call->observed)
        call->inputs[0].grad = scatter_to_positions(call->grad, positions, &call->inputs[0]);
    else
        call->inputs[0].grad = apply(&max_pool_backward_op, INPUTS(call->grad, positions), &attrs);
}

static void avg_pool_backward(backward_call *call)
{
    pool_attrs attrs = backward_attrs(call);
    call->inputs[0].grad = apply(&avg_pool_backward_op, INPUTS(call->grad), &attrs);
}

static void avg_pool_double_backward(backward_call *call)
{
    pool_attrs attrs = *(const pool_attrs *)call->attrs;
    attrs.input_size = NO_EXTENTS;
    call->inputs[0].grad = apply(&avg_pool_op, INPUTS(call->grad), &attrs);
}

const rule pool_rules[] = {
    {&max_pool_op, max_pool_backward, .keeps = KEEP_OUTPUT(1)},
    {&avg_pool_op, .backward = avg_pool_backward},
    {&avg_pool_backward_op, .backward = avg_pool_double_backward},
    {0},
};
