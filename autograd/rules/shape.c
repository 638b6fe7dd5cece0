#include "libtensor/ops/shape.h"

#include <wick/reduce.h>
#include <wick/view.h>

#include "autograd/rules/shared.h"
#include "libtensor/base/scope.h"
#include "libtensor/ops/view.h"

static void cat_backward(backward_call *call)
{
    int dim = ((const cat_attrs *)call->attrs)->dim;
    extent first = fixed_extent(0);
    for (int i = 0; i < call->input_count; i++) {
        backward_input *part = &call->inputs[i];
        if (part->needs_grad)
            part->grad = narrow_to(call->grad, dim, first, part->shape.items[dim]);
        first = extent_add(first, part->shape.items[dim]);
    }
}

static void split_backward(backward_call *call)
{
    backward_input *x = &call->inputs[0];
    wk_tensor **grads = scope_allocate((size_t)call->output_count, sizeof(wk_tensor *));
    for (int i = 0; grads && i < call->output_count; i++) {
        const backward_output *part = &call->outputs[i];
        grads[i] = part->grad ? part->grad : expanded_full(part->shape, x->dtype, 0);
    }
    const split_attrs *attrs = call->attrs;
    if (!failed())
        x->grad = apply(&cat_op, grads, call->output_count, &(cat_attrs){attrs->dim, attrs->order});
}

static void repeat_backward(backward_call *call)
{
    const repeat_attrs *attrs = call->attrs;
    backward_input *x = &call->inputs[0];
    wk_tensor *grad = call->grad;
    extents shape = call->outputs[0].shape;
    for (int d = 0; d < attrs->counts.count; d++) {
        shape.items[d] = x->shape.items[d];
        extents tiles = EXTENTS(extents_product(shape, 0, d), attrs->counts.items[d],
                                extents_product(shape, d, shape.count));
        if (!is_fixed_at(attrs->counts.items[d], 1))
            grad = wk_sum(reshape_to(grad, tiles), WK_DIMS(1), false);
    }
    x->grad = reshape_to(grad, shape);
}

static void flip_backward(backward_call *call)
{
    call->inputs[0].grad = apply(&flip_op, INPUTS(call->grad), call->attrs);
}

static void roll_backward(backward_call *call)
{
    const roll_attrs *attrs = call->attrs;
    extent size = call->inputs[0].shape.items[attrs->dim];
    extent shift = is_fixed_at(attrs->shift, INT64_MIN)
                       ? extent_mod(extent_add(attrs->shift, size), size)
                       : attrs->shift;
    call->inputs[0].grad =
        apply(&roll_op, INPUTS(call->grad), &(roll_attrs){attrs->dim, extent_times(shift, -1)});
}

static void triangle_backward(backward_call *call)
{
    call->inputs[0].grad = apply(&triangle_op, INPUTS(call->grad), call->attrs);
}

static void diagonal_backward(backward_call *call)
{
    backward_input *x = &call->inputs[0];
    x->grad = scatter_diagonal(zeros_for(x), call->attrs, call->grad);
}

static void unfold_backward(backward_call *call)
{
    backward_input *x = &call->inputs[0];
    x->grad = scatter_windows(zeros_for(x), call->attrs, call->grad, true);
}

const rule shape_rules[] = {
    {&cat_op, .backward = cat_backward},
    {&split_op, .backward = split_backward},
    {&repeat_op, .backward = repeat_backward},
    {&flip_op, .backward = flip_backward},
    {&roll_op, .backward = roll_backward},
    {&triangle_op, .backward = triangle_backward},
    {&diagonal_op, .backward = diagonal_backward},
    {&unfold_op, .backward = unfold_backward},
    {&repeat_positions_op, .no_derivative = "its result is integers"},
    {0},
};
