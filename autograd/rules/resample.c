#include "libtensor/ops/resample.h"

#include <wick/arithmetic.h>
#include <wick/reduce.h>
#include <wick/shape.h>

#include "autograd/rule.h"

static void resize_backward(backward_call *call)
{
    resize_attrs attrs = *(const resize_attrs *)call->attrs;
    attrs.input_size = spatial_extents(call->inputs[0].shape);
    call->inputs[0].grad = apply(&resize_backward_op, INPUTS(call->grad), &attrs);
}

static void resize_double_backward(backward_call *call)
{
    resize_attrs attrs = *(const resize_attrs *)call->attrs;
    attrs.input_size = NO_EXTENTS;
    call->inputs[0].grad = apply(&resize_op, INPUTS(call->grad), &attrs);
}

/* The gradient for the grid of sum(values * grid_sample(image, grid)). */
static wk_tensor *grid_gradient(wk_tensor *image, wk_tensor *grid, wk_tensor *values,
                                grid_attrs attrs)
{
    int axes = attrs.orders.count;
    wk_tensor *slopes[MAX_SPATIAL_AXES];
    attrs.input_size = NO_EXTENTS;
    for (int axis = 0; axis < axes; axis++) {
        attrs.orders.items[axis]++;
        wk_tensor *change = apply(&grid_sample_op, INPUTS(image, grid), &attrs);
        attrs.orders.items[axis]--;
        slopes[axes - 1 - axis] = wk_sum(wk_mul(change, values), WK_DIMS(1), false);
    }
    return wk_stack((wk_tensors){slopes, axes}, -1);
}

static void grid_sample_backward(backward_call *call)
{
    grid_attrs attrs = *(const grid_attrs *)call->attrs;
    backward_input *image = &call->inputs[0], *grid = &call->inputs[1];
    attrs.input_size = spatial_extents(image->shape);
    if (image->needs_grad)
        image->grad = apply(&grid_scatter_op, INPUTS(call->grad, grid->value), &attrs);
    if (grid->needs_grad)
        grid->grad = grid_gradient(image->value, grid->value, call->grad, attrs);
}

static void grid_scatter_backward(backward_call *call)
{
    grid_attrs attrs = *(const grid_attrs *)call->attrs;
    backward_input *values = &call->inputs[0], *grid = &call->inputs[1];
    attrs.input_size = NO_EXTENTS;
    if (values->needs_grad)
        values->grad = apply(&grid_sample_op, INPUTS(call->grad, grid->value), &attrs);
    if (grid->needs_grad)
        grid->grad = grid_gradient(call->grad, grid->value, values->value, attrs);
}

const rule resample_rules[] = {
    {&resize_op, .backward = resize_backward},
    {&resize_backward_op, .backward = resize_double_backward},
    {&grid_sample_op, grid_sample_backward, KEEP_INPUT(1), .keeps_for = {0, KEEP_INPUT(0)}},
    {&grid_scatter_op, grid_scatter_backward, KEEP_INPUT(1), .keeps_for = {0, KEEP_INPUT(0)}},
    {0},
};
