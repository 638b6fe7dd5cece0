#include "libtensor/ops/matmul.h"

#include <math.h>
#include <wick/arithmetic.h>
#include <wick/creation.h>
#include <wick/view.h>

#include "libtensor/base/options.h"
#include "libtensor/base/scope.h"
#include "libtensor/dispatch/apply.h"
#include "libtensor/dispatch/casting.h"
#include "libtensor/ops/size_check.h"
#include "libtensor/ops/view.h"

static int64_t last_size(const wk_tensor *x)
{
    return x->sizes[x->rank - 1];
}

/* Both have a dimension. */
static bool check_factors(const wk_tensor *a, const wk_tensor *b)
{
    int64_t rows = b->sizes[b->rank > 1 ? b->rank - 2 : 0];
    return last_size(a) == rows || fail(WK_ERROR_SHAPE,
                                        "%s cannot be multiplied by %s: the first has %" PRId64
                                        " columns, the second %" PRId64 " rows",
                                        SHAPE_TEXT(a), SHAPE_TEXT(b), last_size(a), rows);
}

static bool infer_matmul(op_call *call)
{
    const wk_tensor *a = call->inputs[0], *b = call->inputs[1];
    if (!check_rank(a, 2, WK_MAX_DIMS, "the first operand") ||
        !check_rank(b, 2, WK_MAX_DIMS, "the second operand") || !check_factors(a, b) ||
        !check_same_dtype(b, a, "the second operand"))
        return false;
    wk_dims shape = shape_of(a->rank > b->rank ? a : b);
    for (int back = 3; back <= min_int64(a->rank, b->rank); back++) {
        int64_t first = a->sizes[a->rank - back], second = b->sizes[b->rank - back];
        if (first != second && first != 1 && second != 1)
            return fail(WK_ERROR_SHAPE, "the batch dimensions of %s and %s do not broadcast",
                        SHAPE_TEXT(a), SHAPE_TEXT(b));
        shape.items[shape.count - back] = first == 1 ? second : first;
    }
    shape.items[shape.count - 2] = a->sizes[a->rank - 2];
    shape.items[shape.count - 1] = last_size(b);
    return describe_output(call, 0, a->dtype, shape);
}

extents product_extents(extents a, extents b)
{
    extents shape =
        extents_broadcast(extents_part(a, 0, a.count - 2), extents_part(b, 0, b.count - 2));
    shape.items[shape.count++] = a.items[a.count - 2];
    shape.items[shape.count++] = b.items[b.count - 1];
    return shape;
}

static void matmul_sizes(const op_call *call, extents *outputs)
{
    outputs[0] = product_extents(extents_of(call->inputs[0]), extents_of(call->inputs[1]));
}

const op_def matmul_op = {"matmul", OP_AUTOCAST_HALF, .dtypes = DTYPES_NUMERIC,
                          .infer = infer_matmul, .size_rule = matmul_sizes};

static bool check_ranks(const wk_tensor *a, int a_rank, const wk_tensor *b, int b_rank)
{
    return check_rank(a, a_rank, a_rank, "the first operand") &&
           check_rank(b, b_rank, b_rank, "the second operand");
}

wk_tensor *wk_matmul(wk_tensor *a, wk_tensor *b)
{
    API_CALL;
    if (!READY(a, b))
        return NULL;
    if (a->rank > 1 && b->rank > 1)
        return apply(&matmul_op, INPUTS(a, b), NULL);
    if (!check_rank(a, 1, WK_MAX_DIMS, "the first operand") ||
        !check_rank(b, 1, WK_MAX_DIMS, "the second operand") || !check_factors(a, b))
        return NULL;
    wk_scope *scope = wk_scope_open();
    wk_tensor *left = a->rank == 1 ? wk_unsqueeze(a, 0) : a;
    wk_tensor *right = b->rank == 1 ? wk_unsqueeze(b, 1) : b;
    wk_tensor *product = apply(&matmul_op, INPUTS(left, right), NULL);
    unsigned added = (a->rank == 1 ? 1U : 0) | (b->rank == 1 ? 2U : 0);
    return wk_scope_return(scope,
                           product ? drop_dims(product, added << (product->rank - 2)) : NULL);
}

wk_tensor *wk_mm(wk_tensor *a, wk_tensor *b)
{
    API_CALL;
    return READY(a, b) && check_ranks(a, 2, b, 2) ? wk_matmul(a, b) : NULL;
}

static bool check_same_batch(wk_dims a, wk_dims b, const char *role)
{
    return a.items[0] == b.items[0] ||
           fail(WK_ERROR_SHAPE, "%s of %s and %s differ; wk_matmul broadcasts", role, DIMS_TEXT(a),
                DIMS_TEXT(b));
}

wk_tensor *wk_bmm(wk_tensor *a, wk_tensor *b)
{
    API_CALL;
    return READY(a, b) && check_ranks(a, 3, b, 3) &&
                   check_shapes_with(check_same_batch, a, b, "the batch sizes")
               ? wk_matmul(a, b)
               : NULL;
}

/* Autocast leaves these two as they are, as PyTorch's does. */
static wk_tensor *product_with_vector(wk_tensor *a, wk_tensor *b)
{
    wk_scope *scope = wk_scope_open();
    AUTOCAST(0, &a, &b);
    return wk_scope_return(scope, wk_matmul(a, b));
}

wk_tensor *wk_mv(wk_tensor *matrix, wk_tensor *vector)
{
    API_CALL;
    return READY(matrix, vector) && check_ranks(matrix, 2, vector, 1)
               ? product_with_vector(matrix, vector)
               : NULL;
}

wk_tensor *wk_dot(wk_tensor *a, wk_tensor *b)
{
    API_CALL;
    return READY(a, b) && check_ranks(a, 1, b, 1) ? product_with_vector(a, b) : NULL;
}

wk_tensor *wk_outer(wk_tensor *a, wk_tensor *b)
{
    API_CALL;
    if (!READY(a, b) || !check_ranks(a, 1, b, 1))
        return NULL;
    wk_scope *scope = wk_scope_open();
    return wk_scope_return(scope, wk_mul(wk_unsqueeze(a, 1), b));
}

static bool check_linear(const wk_tensor *x, const wk_tensor *weight, const wk_tensor *bias)
{
    if (!check_rank(x, 1, WK_MAX_DIMS, "the input") || !check_rank(weight, 1, 2, "the weight"))
        return false;
    if (last_size(x) != last_size(weight))
        return fail(WK_ERROR_SHAPE,
                    "the input %s has %" PRId64 " features, the weight %s expects %" PRId64,
                    SHAPE_TEXT(x), last_size(x), SHAPE_TEXT(weight), last_size(weight));
    return check_same_dtype(weight, x, "the weight") && check_same_dtype(bias, x, "the bias");
}

static bool check_addend(wk_dims addend, wk_dims product, const char *role)
{
    return broadcasts_to(addend, product) ||
           fail(WK_ERROR_SHAPE, "%s %s does not broadcast to the product %s", role,
                DIMS_TEXT(addend), DIMS_TEXT(product));
}

static bool infer_linear(op_call *call)
{
    const wk_tensor *x = call->inputs[0], *weight = call->inputs[1], *bias = call->inputs[2];
    if (!check_linear(x, weight, bias))
        return false;
    wk_dims shape = shape_of(x);
    shape.items[x->rank - 1] = weight->sizes[0];
    return (!bias || check_addend(shape_of(bias), shape, "the bias")) &&
           describe_output(call, 0, x->dtype, shape);
}

static void linear_sizes(const op_call *call, extents *outputs)
{
    outputs[0] = extents_of(call->inputs[0]);
    outputs[0].items[outputs[0].count - 1] = extent_of(call->inputs[1], 0);
}

const op_def linear_op = {"linear", OP_AUTOCAST_HALF, .dtypes = DTYPES_FLOATING,
                          .infer = infer_linear, .size_rule = linear_sizes};

const op_def fused_linear_op = {"fused_linear",
                                OP_UNOBSERVED,
                                DTYPES_FLOATING,
                                ATTRS(fused_linear_attrs, ATTR(fused_linear_attrs, clamps),
                                      ATTR(fused_linear_attrs, lowest),
                                      ATTR(fused_linear_attrs, highest)),
                                .infer = infer_linear,
                                .size_rule = linear_sizes};

wk_tensor *wk_linear(wk_tensor *x, wk_tensor *weight, wk_tensor *bias)
{
    API_CALL;
    if (!READY(x, weight) || !OPTIONAL(bias))
        return NULL;
    if (is_floating(x->dtype) && weight->rank == 2 && (!bias || bias->rank == 1))
        return apply(&linear_op, INPUTS(x, weight, bias), NULL);
    wk_scope *scope = wk_scope_open();
    AUTOCAST(OP_AUTOCAST_HALF, &x, &weight, &bias);
    wk_tensor *result = check_linear(x, weight, bias) ? wk_matmul(x, wk_t(weight)) : NULL;
    if (result && bias)
        result =
            check_shapes_with(check_addend, bias, result, "the bias") ? wk_add(result, bias) : NULL;
    return wk_scope_return(scope, result);
}

static bool infer_linear_backward(op_call *call)
{
    const linear_backward_attrs *attrs = call->attrs;
    const wk_tensor *grad = call->inputs[0], *x = call->inputs[1], *weight = call->inputs[2];
    int64_t rows = grad->sizes[0], features = grad->sizes[1];
    if (attrs->wants_x)
        describe_output(call, 0, grad->dtype, WK_DIMS(rows, weight->sizes[1]));
    if (attrs->wants_weight &&
        describe_output(call, 1, grad->dtype, WK_DIMS(features, x->sizes[1])) && weight &&
        is_column_major(weight))
        tensor_order_as(call->outputs[1], WK_ARRAY(const int, 1, 0));
    if (attrs->wants_bias)
        describe_output(call, 2, grad->dtype, WK_DIMS(features));
    return !failed();
}

static void linear_backward_sizes(const op_call *call, extents *outputs)
{
    const wk_tensor *grad = call->inputs[0], *x = call->inputs[1], *weight = call->inputs[2];
    if (call->outputs[0])
        outputs[0] = EXTENTS(extent_of(grad, 0), extent_of(weight, 1));
    if (call->outputs[1])
        outputs[1] = EXTENTS(extent_of(grad, 1), extent_of(x, 1));
    outputs[2] = EXTENTS(extent_of(grad, 1));
}

const op_def linear_backward_op = {
    "linear_backward", OP_UNOBSERVED,
    ATTRS(linear_backward_attrs, ATTR(linear_backward_attrs, wants_x),
          ATTR(linear_backward_attrs, wants_weight), ATTR(linear_backward_attrs, wants_bias)),
    .infer = infer_linear_backward, .size_rule = linear_backward_sizes};

void wk_addmm_opts_init(wk_addmm_opts *opts, size_t size)
{
    DEFAULT_OPTS(wk_addmm_opts, opts, size, .beta = 1, .alpha = 1);
}

static wk_tensor *scaled(wk_tensor *x, double factor)
{
    if (!x || factor == 1)
        return x;
    if (is_floating(x->dtype))
        return wk_mul(x, wk_scalar(factor));
    if (!(fabs(factor) < 0x1p63))
        return fail_null(WK_ERROR_ARGUMENT, "the factor %g does not fit an integer", factor);
    return wk_mul(x, wk_scalar_int((int64_t)factor));
}

static bool check_addmm(const wk_tensor *x, const wk_tensor *a, const wk_tensor *b)
{
    return check_ranks(a, 2, b, 2) && check_factors(a, b) &&
           check_same_dtype(b, a, "the second operand") && check_same_dtype(x, a, "the addend") &&
           check_sizes_with(check_addend, extents_of(x), EXTENTS(extent_of(a, 0), extent_of(b, 1)),
                            "the addend");
}

wk_tensor *wk_addmm(wk_tensor *x, wk_tensor *a, wk_tensor *b, const wk_addmm_opts *opts)
{
    API_CALL;
    wk_addmm_opts options = READ_OPTS(wk_addmm_opts, opts);
    wk_scope *scope = wk_scope_open();
    AUTOCAST(OP_AUTOCAST_HALF, &x, &a, &b);
    if (!READY(x, a, b) || !check_addmm(x, a, b))
        return wk_scope_return(scope, NULL);
    wk_tensor *addend = options.beta == 0 ? NULL : scaled(x, options.beta);
    if (options.alpha == 1)
        return wk_scope_return(scope, wk_linear(a, wk_t(b), addend));
    wk_tensor *product = scaled(wk_mm(a, b), options.alpha);
    return wk_scope_return(scope, addend ? wk_add(product, addend) : product);
}
