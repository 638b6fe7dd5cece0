#include "libtensor/ops/activation.h"

#include <wick/arithmetic.h>
#include <wick/shape.h>

#include "libtensor/base/scope.h"
#include "libtensor/dispatch/casting.h"
#include "libtensor/ops/elementwise.h"
#include "libtensor/ops/size_check.h"
#include "libtensor/ops/view.h"

#define HARDTANH_ATTRS ATTRS(hardtanh_attrs, ATTR(hardtanh_attrs, low), ATTR(hardtanh_attrs, high))
#define LEAKY_RELU_ATTRS ATTRS(leaky_relu_attrs, ATTR(leaky_relu_attrs, slope))
#define ELU_ATTRS \
    ATTRS(elu_attrs, ATTR(elu_attrs, alpha), ATTR(elu_attrs, scale), ATTR(elu_attrs, rate))
#define SOFTPLUS_ATTRS \
    ATTRS(softplus_attrs, ATTR(softplus_attrs, beta), ATTR(softplus_attrs, threshold))

enum {
    DTYPES_RECTIFIED = DTYPES_NUMERIC & ~DTYPE_BIT(WK_UINT64)
};

static bool check_integer_bounds(const wk_tensor *x, double first, double second)
{
    return is_floating(x->dtype) ||
           (check_value_fits(first, x->dtype) && check_value_fits(second, x->dtype));
}

static bool infer_hardtanh(op_call *call)
{
    const hardtanh_attrs *attrs = call->attrs;
    if (!(attrs->low <= attrs->high))
        return fail(WK_ERROR_ARGUMENT, "low, %g, must be at most high, %g", attrs->low,
                    attrs->high);
    return check_integer_bounds(call->inputs[0], attrs->low, attrs->high) &&
           infer_elementwise(call);
}

static bool infer_threshold(op_call *call)
{
    const threshold_attrs *attrs = call->attrs;
    return check_integer_bounds(call->inputs[0], attrs->threshold, attrs->value) &&
           infer_elementwise(call);
}

const op_def relu_op = {"relu", .dtypes = DTYPES_RECTIFIED, ELEMENTWISE};
const op_def hardtanh_op = {"hardtanh", HARDTANH_ATTRS, .dtypes = DTYPES_RECTIFIED,
                            .infer = infer_hardtanh, .size_rule = elementwise_sizes};
const op_def threshold_op = {
    "threshold",
    ATTRS(threshold_attrs, ATTR(threshold_attrs, threshold), ATTR(threshold_attrs, value)),
    .dtypes = DTYPES_RECTIFIED, .infer = infer_threshold, .size_rule = elementwise_sizes};
const op_def leaky_relu_op = {"leaky_relu", LEAKY_RELU_ATTRS, .dtypes = DTYPES_FLOATING,
                              ELEMENTWISE};
const op_def elu_op = {"elu", ELU_ATTRS, .dtypes = DTYPES_FLOATING, ELEMENTWISE};
const op_def softplus_op = {"softplus", SOFTPLUS_ATTRS, .dtypes = DTYPES_FLOATING, ELEMENTWISE};
const op_def sigmoid_op = {"sigmoid", OP_TO_FLOATING, ELEMENTWISE};
const op_def tanh_op = {"tanh", OP_TO_FLOATING, ELEMENTWISE};
const op_def softsign_op = {"softsign", OP_TO_FLOATING, ELEMENTWISE};
const op_def prelu_op = {"prelu", .dtypes = DTYPES_FLOATING, ELEMENTWISE};
const op_def log_sigmoid_op = {"log_sigmoid", .dtypes = DTYPES_FLOATING, ELEMENTWISE};
const op_def hardsigmoid_op = {"hardsigmoid", .dtypes = DTYPES_FLOATING, ELEMENTWISE};
const op_def hardswish_op = {"hardswish", .dtypes = DTYPES_FLOATING, ELEMENTWISE};
const op_def gelu_op = {"gelu", .dtypes = DTYPES_FLOATING, ELEMENTWISE};
const op_def gelu_tanh_op = {"gelu_tanh", .dtypes = DTYPES_FLOATING, ELEMENTWISE};
const op_def silu_op = {"silu", .dtypes = DTYPES_FLOATING, ELEMENTWISE};
const op_def mish_op = {"mish", .dtypes = DTYPES_FLOATING, ELEMENTWISE};

const op_def relu_backward_op = {"relu_backward", .dtypes = DTYPES_FLOATING, ELEMENTWISE};
const op_def sigmoid_backward_op = {"sigmoid_backward", OP_UNOBSERVED, ELEMENTWISE};
const op_def tanh_backward_op = {"tanh_backward", OP_UNOBSERVED, ELEMENTWISE};
const op_def hardtanh_backward_op = {"hardtanh_backward", OP_UNOBSERVED, HARDTANH_ATTRS,
                                     ELEMENTWISE};
const op_def leaky_relu_backward_op = {"leaky_relu_backward", OP_UNOBSERVED, LEAKY_RELU_ATTRS,
                                       ELEMENTWISE};
const op_def elu_backward_op = {"elu_backward", OP_UNOBSERVED, ELU_ATTRS, ELEMENTWISE};
const op_def hardswish_backward_op = {"hardswish_backward", OP_UNOBSERVED, ELEMENTWISE};
const op_def gelu_backward_op = {"gelu_backward", OP_UNOBSERVED, ELEMENTWISE};
const op_def gelu_tanh_backward_op = {"gelu_tanh_backward", OP_UNOBSERVED, ELEMENTWISE};
const op_def silu_backward_op = {"silu_backward", OP_UNOBSERVED, ELEMENTWISE};
const op_def softplus_backward_op = {"softplus_backward", OP_UNOBSERVED, SOFTPLUS_ATTRS,
                                     ELEMENTWISE};
const op_def hardsigmoid_backward_op = {"hardsigmoid_backward", OP_UNOBSERVED, ELEMENTWISE};

UNARY_FUNCTIONS(wk_relu, wk_relu_, relu_op)
UNARY_FUNCTIONS(wk_sigmoid, wk_sigmoid_, sigmoid_op)
UNARY_FUNCTIONS(wk_tanh, wk_tanh_, tanh_op)
UNARY_FUNCTIONS(wk_hardsigmoid, wk_hardsigmoid_, hardsigmoid_op)
UNARY_FUNCTIONS(wk_hardswish, wk_hardswish_, hardswish_op)
UNARY_FUNCTIONS(wk_silu, wk_silu_, silu_op)
UNARY_FUNCTIONS(wk_mish, wk_mish_, mish_op)
ELEMENTWISE_FUNCTION(wk_log_sigmoid(wk_tensor *x), elementwise, log_sigmoid_op, x)
ELEMENTWISE_FUNCTION(wk_softsign(wk_tensor *x), elementwise, softsign_op, x)
ELEMENTWISE_FUNCTION(wk_gelu(wk_tensor *x), elementwise, gelu_op, x)
ELEMENTWISE_FUNCTION(wk_gelu_tanh(wk_tensor *x), elementwise, gelu_tanh_op, x)

wk_tensor *wk_hardtanh(wk_tensor *x, double low, double high)
{
    API_CALL;
    return elementwise(&hardtanh_op, INPUTS(x), &(hardtanh_attrs){low, high});
}

wk_tensor *wk_hardtanh_(wk_tensor *x, double low, double high)
{
    API_CALL;
    return elementwise_in_place(&hardtanh_op, INPUTS(x), &(hardtanh_attrs){low, high});
}

wk_tensor *wk_relu6(wk_tensor *x)
{
    API_CALL;
    return elementwise(&hardtanh_op, INPUTS(x), &(hardtanh_attrs){0, 6});
}

wk_tensor *wk_relu6_(wk_tensor *x)
{
    API_CALL;
    return elementwise_in_place(&hardtanh_op, INPUTS(x), &(hardtanh_attrs){0, 6});
}

wk_tensor *wk_threshold(wk_tensor *x, double threshold, double value)
{
    API_CALL;
    return elementwise(&threshold_op, INPUTS(x), &(threshold_attrs){threshold, value});
}

wk_tensor *wk_threshold_(wk_tensor *x, double threshold, double value)
{
    API_CALL;
    return elementwise_in_place(&threshold_op, INPUTS(x), &(threshold_attrs){threshold, value});
}

wk_tensor *wk_leaky_relu(wk_tensor *x, double slope)
{
    API_CALL;
    return elementwise(&leaky_relu_op, INPUTS(x), &(leaky_relu_attrs){slope});
}

wk_tensor *wk_leaky_relu_(wk_tensor *x, double slope)
{
    API_CALL;
    return elementwise_in_place(&leaky_relu_op, INPUTS(x), &(leaky_relu_attrs){slope});
}

wk_tensor *wk_elu(wk_tensor *x, double alpha)
{
    API_CALL;
    return elementwise(&elu_op, INPUTS(x), &(elu_attrs){alpha, 1, 1});
}

wk_tensor *wk_elu_(wk_tensor *x, double alpha)
{
    API_CALL;
    return elementwise_in_place(&elu_op, INPUTS(x), &(elu_attrs){alpha, 1, 1});
}

static const elu_attrs selu = {1.6732632423543772, 1.0507009873554805, 1};

wk_tensor *wk_selu(wk_tensor *x)
{
    API_CALL;
    return elementwise(&elu_op, INPUTS(x), &selu);
}

wk_tensor *wk_selu_(wk_tensor *x)
{
    API_CALL;
    return elementwise_in_place(&elu_op, INPUTS(x), &selu);
}

static wk_tensor *celu(elementwise_form *form, wk_tensor *x, double alpha)
{
    if (alpha == 0)
        return fail_null(WK_ERROR_ARGUMENT, "alpha may not be 0");
    return form(&elu_op, INPUTS(x), &(elu_attrs){alpha, 1, 1 / alpha});
}

wk_tensor *wk_celu(wk_tensor *x, double alpha)
{
    API_CALL;
    return celu(elementwise, x, alpha);
}

wk_tensor *wk_celu_(wk_tensor *x, double alpha)
{
    API_CALL;
    return celu(elementwise_in_place, x, alpha);
}

wk_tensor *wk_softplus(wk_tensor *x, double beta, double threshold)
{
    API_CALL;
    return elementwise(&softplus_op, INPUTS(x), &(softplus_attrs){beta, threshold});
}

static bool check_slope_count(wk_dims weight, wk_dims x, const char *role)
{
    int64_t channels = x.count > 1 ? x.items[1] : 1, count = weight.count > 0 ? weight.items[0] : 1;
    return count == 1 || count == channels ||
           fail(WK_ERROR_SHAPE, "the input %s has %" PRId64 " channels, but %s is %s", DIMS_TEXT(x),
                channels, role, DIMS_TEXT(weight));
}

static bool check_slopes(const wk_tensor *weight, const wk_tensor *x)
{
    return check_rank(weight, 0, 1, "the weight") && check_same_dtype(weight, x, "the weight") &&
           check_shapes_with(check_slope_count, weight, x, "the weight");
}

wk_tensor *wk_prelu(wk_tensor *x, wk_tensor *weight)
{
    API_CALL;
    wk_scope *scope = wk_scope_open();
    AUTOCAST(OP_AUTOCAST_HALF, &x, &weight);
    if (!READY(x, weight) || !check_slopes(weight, x))
        return wk_scope_return(scope, NULL);
    extents shape = NO_EXTENTS;
    for (int d = 1; d < x->rank; d++)
        shape.items[shape.count++] = d == 1 ? element_count_of(weight) : fixed_extent(1);
    return wk_scope_return(scope, apply(&prelu_op, INPUTS(x, reshape_to(weight, shape)), NULL));
}

static bool check_even(wk_dims x, wk_dims dim, const char *role)
{
    return x.items[dim.items[0]] % 2 == 0 ||
           fail(WK_ERROR_SHAPE, "dimension %" PRId64 " of %s %s has an odd size", dim.items[0],
                role, DIMS_TEXT(x));
}

wk_tensor *wk_glu(wk_tensor *x, int dim)
{
    API_CALL;
    if (!READY(x) || !check_dtype_in(x, DTYPES_FLOATING, "the input") ||
        !wrap_existing_dim(x, &dim) ||
        !check_sizes_with(check_even, extents_of(x), EXTENTS(fixed_extent(dim)), "the input"))
        return NULL;
    wk_scope *scope = wk_scope_open();
    wk_tensors halves = wk_chunk(x, 2, dim);
    wk_tensor *gate = wk_sigmoid(wk_tensor_at(halves, 1));
    return wk_scope_return(scope, wk_mul(wk_tensor_at(halves, 0), gate));
}
