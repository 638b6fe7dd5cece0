#include "libtensor/ops/norm.h"

#include <wick/arithmetic.h>
#include <wick/copy.h>
#include <wick/creation.h>
#include <wick/math.h>
#include <wick/reduce.h>
#include <wick/view.h>

#include "autograd/rule.h"
#include "libtensor/ops/reduce.h"
#include "libtensor/ops/view.h"

static void fused_backward(backward_call *call, wk_tensor *mean, wk_tensor *spread)
{
    const norm_attrs *attrs = call->attrs;
    wk_tensor *grads[NORM_BIAS + 1];
    apply_multi_over(call->spent, attrs->dims ? &layer_norm_backward_op : &channel_norm_backward_op,
                     INPUTS(call->inputs[NORM_X].value, call->inputs[NORM_WEIGHT].value, call->grad,
                            mean, spread),
                     attrs, grads, COUNT_OF(grads));
    for (int i = 0; i < COUNT_OF(grads); i++)
        call->inputs[i].grad = call->inputs[i].needs_grad ? grads[i] : NULL;
}

/* The ops are written for x in a shape in which the statistics are means over `dims`, and the
 * parameters broadcast from `parameter_shape`. */
typedef struct norm_form {
    extents shape;
    wk_dims dims;
    extents parameter_shape;
} norm_form;

static norm_form form_of(const norm_attrs *attrs, extents shape)
{
    int first = shape.count - attrs->dims;
    if (attrs->dims)
        return (norm_form){shape, dims_between(first, shape.count),
                           extents_part(shape, first, shape.count)};
    extent batch = shape.items[0], channels = shape.items[1], one = fixed_extent(1);
    extent rest = extents_product(shape, 2, shape.count);
    if (!has_groups(attrs))
        return (norm_form){EXTENTS(batch, channels, rest), WK_DIMS(0, 2), EXTENTS(channels, one)};
    extent size = extent_div(channels, attrs->groups);
    return (norm_form){EXTENTS(batch, attrs->groups, size, rest), WK_DIMS(2, 3),
                       EXTENTS(attrs->groups, size, one)};
}

static wk_tensor *widened(const backward_call *call, wk_tensor *x, extents shape)
{
    return reshape_to(wk_to(x, widened_dtype(call->inputs[NORM_X].dtype)), shape);
}

static wk_tensor *sum_to_parameter(wk_tensor *terms, const norm_form *form,
                                   const backward_input *parameter)
{
    return reshape_to(sum_to(terms, form->parameter_shape), parameter->shape);
}

/* Sets the parameters' gradients, and returns that of the normalized values. */
static wk_tensor *affine_backward(backward_call *call, const norm_form *form, wk_tensor *normal)
{
    backward_input *weight = &call->inputs[NORM_WEIGHT], *bias = &call->inputs[NORM_BIAS];
    wk_tensor *grad = widened(call, call->grad, form->shape);
    if (weight->needs_grad)
        weight->grad = sum_to_parameter(wk_mul(grad, normal), form, weight);
    if (bias->needs_grad)
        bias->grad = sum_to_parameter(grad, form, bias);
    return weight->value ? wk_mul(grad, widened(call, weight->value, form->parameter_shape)) : grad;
}

static void norm_backward(backward_call *call)
{
    if (!call->observed) {
        fused_backward(call, call->outputs[NORM_MEAN].value, call->outputs[NORM_INVERSE_STD].value);
        return;
    }
    const norm_attrs *attrs = call->attrs;
    backward_input *x = &call->inputs[NORM_X];
    norm_form form = form_of(attrs, x->shape);
    wk_tensor *centered = widened(call, x->value, form.shape);
    if (attrs->centered)
        centered = wk_sub(centered, wk_mean(centered, form.dims, true));
    wk_tensor *variance = wk_mean(wk_square(centered), form.dims, true);
    wk_tensor *inverse_std = wk_rsqrt(wk_add(variance, wk_scalar(attrs->eps)));
    wk_tensor *normal = wk_mul(centered, inverse_std);
    wk_tensor *grad = affine_backward(call, &form, normal);
    if (!x->needs_grad)
        return;
    wk_tensor *along_x = wk_mul(normal, wk_mean(wk_mul(grad, normal), form.dims, true));
    if (attrs->centered)
        grad = wk_sub(grad, wk_mean(grad, form.dims, true));
    x->grad = reshape_to(wk_mul(wk_sub(grad, along_x), inverse_std), x->shape);
}

static void batch_norm_backward(backward_call *call)
{
    const norm_attrs *attrs = call->attrs;
    backward_input *x = &call->inputs[NORM_X], *mean = &call->inputs[NORM_GIVEN_MEAN],
                   *variance = &call->inputs[NORM_GIVEN_VARIANCE];
    if (!call->observed && !mean->needs_grad && !variance->needs_grad) {
        fused_backward(call, mean->value, variance->value);
        return;
    }
    norm_form form = form_of(attrs, x->shape);
    wk_tensor *inverse_std = wk_rsqrt(
        wk_add(widened(call, variance->value, form.parameter_shape), wk_scalar(attrs->eps)));
    wk_tensor *centered = wk_sub(widened(call, x->value, form.shape),
                                 widened(call, mean->value, form.parameter_shape));
    wk_tensor *normal = wk_mul(centered, inverse_std);
    wk_tensor *grad = wk_mul(affine_backward(call, &form, normal), inverse_std);
    if (x->needs_grad)
        x->grad = reshape_to(grad, x->shape);
    if (mean->needs_grad)
        mean->grad = wk_neg(sum_to_parameter(grad, &form, mean));
    if (variance->needs_grad)
        variance->grad = sum_to_parameter(
            wk_mul(wk_mul(grad, normal), wk_mul(inverse_std, wk_scalar(-0.5))), &form, variance);
}

enum {
    KEEP_OPERANDS = KEEP_INPUT(NORM_X) | KEEP_INPUT(NORM_WEIGHT),
    KEEP_GIVEN = KEEP_OPERANDS | KEEP_INPUT(NORM_GIVEN_MEAN) | KEEP_INPUT(NORM_GIVEN_VARIANCE),
    KEEP_MEASURED = KEEP_OPERANDS | KEEP_OUTPUT(NORM_MEAN) | KEEP_OUTPUT(NORM_INVERSE_STD)
};

const rule norm_rules[] = {
    {&batch_norm_op, batch_norm_backward, .keeps = KEEP_GIVEN},
    {&batch_norm_training_op, norm_backward, .keeps = KEEP_MEASURED},
    {&group_norm_op, norm_backward, .keeps = KEEP_MEASURED},
    {&layer_norm_op, norm_backward, .keeps = KEEP_MEASURED},
    {&rms_norm_op, norm_backward, .keeps = KEEP_MEASURED},
    {0},
};
