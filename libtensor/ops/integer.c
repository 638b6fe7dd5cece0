#include "libtensor/ops/integer.h"

enum {
    DTYPES_BYTES = DTYPE_BIT(WK_INT8) | DTYPE_BIT(WK_UINT8)
};

static bool check_count(const wk_tensor *x, int64_t count, const char *role)
{
    return !x || x->numel == 1 || check_shape(x, WK_DIMS(count), role);
}

/* The inputs that only a plan passes are right as it makes them. */
static bool describe_layer(op_call *call, wk_dims shape)
{
    wk_tensor *const *in = call->inputs;
    return check_dtype_in(in[INTEGER_WEIGHT], DTYPES_BYTES, "the weight") &&
           check_same_dtype(in[INTEGER_INPUT_ZERO], in[INTEGER_INPUT], "the zero point") &&
           check_same_dtype(in[INTEGER_WEIGHT_ZERO], in[INTEGER_WEIGHT], "the zero point") &&
           check_count(in[INTEGER_INPUT_ZERO], 1, "the input's zero point") &&
           check_count(in[INTEGER_WEIGHT_ZERO], in[INTEGER_WEIGHT]->sizes[0],
                       "the weight's zero point") &&
           describe_output(call, 0, ((const integer_layer_attrs *)call->attrs)->dtype, shape);
}

static bool infer_integer_conv(op_call *call)
{
    wk_dims shape;
    if (!infer_conv_shape(call, &shape) || !describe_layer(call, shape))
        return false;
    tensor_order_channels_last(call->outputs[0]);
    return true;
}

static bool infer_integer_linear(op_call *call)
{
    const wk_tensor *x = call->inputs[INTEGER_INPUT], *weight = call->inputs[INTEGER_WEIGHT];
    if (!check_rank(x, 1, WK_MAX_DIMS, "the input") || !check_rank(weight, 2, 2, "the weight"))
        return false;
    if (weight->numel == 0)
        return fail(WK_ERROR_SHAPE, "the weight %s is empty", SHAPE_TEXT(weight));
    wk_dims shape = shape_of(x);
    if (shape.items[x->rank - 1] != weight->sizes[1])
        return fail(WK_ERROR_SHAPE, "%s cannot be multiplied by %" PRId64 " rows", SHAPE_TEXT(x),
                    weight->sizes[1]);
    shape.items[x->rank - 1] = weight->sizes[0];
    return describe_layer(call, shape);
}

#define LAYER_ATTR(field) ATTR(integer_layer_attrs, field)
#define LAYER_ATTRS                                                                         \
    ATTRS(integer_layer_attrs, LAYER_ATTR(conv.stride), LAYER_ATTR(conv.padding),           \
          LAYER_ATTR(conv.padding_end), LAYER_ATTR(conv.dilation), LAYER_ATTR(conv.groups), \
          LAYER_ATTR(dtype), LAYER_ATTR(range.lowest), LAYER_ATTR(range.highest),           \
          LAYER_ATTR(zero_point))

const op_def integer_conv_op = {"integer_conv", .dtypes = DTYPES_BYTES, LAYER_ATTRS,
                                .infer = infer_integer_conv};
const op_def integer_linear_op = {"integer_linear", .dtypes = DTYPES_BYTES, LAYER_ATTRS,
                                  .infer = infer_integer_linear};

static bool infer_add_levels(op_call *call)
{
    const wk_tensor *a = call->inputs[0], *b = call->inputs[1];
    return check_same_shape(b, a, "the second operand") &&
           check_same_dtype(b, a, "the second operand") &&
           describe_output_like(call, 0, a->dtype, is_dense(a) ? a : b);
}

const op_def add_levels_op = {"add_levels", .dtypes = DTYPES_BYTES, .infer = infer_add_levels};

static bool infer_look_up(op_call *call)
{
    return describe_output_like(call, 0, call->inputs[1]->dtype, call->inputs[0]);
}

const op_def look_up_levels_op = {"look_up_levels", .dtypes = DTYPES_BYTES, .infer = infer_look_up};

static bool infer_pool_levels(op_call *call)
{
    const pool_levels_attrs *attrs = call->attrs;
    wk_dims sizes;
    return pooled_sizes(&attrs->pool, call->inputs[0], &sizes) &&
           describe_spatial_output(call, 0, call->inputs[0]->dtype, sizes);
}

const op_def pool_levels_op = {"pool_levels", .dtypes = DTYPES_BYTES,
                               ATTRS(pool_levels_attrs, ATTR(pool_levels_attrs, pool.kernel),
                                     ATTR(pool_levels_attrs, takes_maximum)),
                               .infer = infer_pool_levels};
