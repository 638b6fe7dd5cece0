#include "libtensor/dispatch/op.h"

#include "libtensor/dispatch/observer.h"

static wk_tensor *describe(op_call *call, int index, wk_dtype dtype, const int64_t *sizes, int rank)
{
    call->outputs[index] = call->room ? tensor_describe_in(&call->room[index], dtype, sizes, rank)
                                      : tensor_describe(dtype, sizes, rank);
    return call->outputs[index];
}

wk_tensor *describe_output(op_call *call, int index, wk_dtype dtype, wk_dims shape)
{
    return describe(call, index, dtype, shape.items, shape.count);
}

wk_tensor *describe_output_like(op_call *call, int index, wk_dtype dtype, const wk_tensor *model)
{
    wk_tensor *output = describe(call, index, dtype, model->sizes, model->rank);
    if (output)
        tensor_order_like(output, model);
    return output;
}

wk_tensor *describe_written(op_call *call, const wk_tensor *x, const wk_tensor *source)
{
    bool has_order = false;
    for (int d = 0; d < x->rank; d++)
        has_order |= x->sizes[d] > 1 && x->strides[d] != 0;
    wk_tensor *output = describe_output(call, 0, x->dtype, shape_of(x));
    if (output)
        tensor_order_like(output, has_order ? x : source);
    return output;
}

bool describe_view(op_call *call, wk_dims shape, const int64_t *strides, int64_t offset)
{
    const wk_tensor *x = call->inputs[0];
    wk_tensor *view = describe_output(call, 0, x->dtype, shape);
    if (view)
        (call->room ? tensor_place : tensor_attach)(view, x->storage, x->offset + offset, strides);
    return view;
}

void sizes_like_input(const op_call *call, extents *outputs)
{
    for (int i = 0; i < call->output_count; i++)
        outputs[i] = extents_of(call->inputs[0]);
}

bool check_has_values(const wk_tensor *x)
{
    return !is_hollow(x) || is_speculating() || fail_for_lack_of_values();
}

static const char *describe_dtypes(unsigned set)
{
    switch (set) {
    case DTYPES_BOOL:
        return "; it must be bool";
    case DTYPES_INTEGER:
        return "; it must have an integer dtype";
    case DTYPES_FLOATING:
        return "; it must have a floating dtype";
    case DTYPE_BIT(WK_INT64):
        return "; it must be int64";
    default:
        return ", which is not supported";
    }
}

bool check_dtype_in(const wk_tensor *x, unsigned allowed, const char *role)
{
    if (!x || allowed & DTYPE_BIT(x->dtype))
        return true;
    return fail(WK_ERROR_DTYPE, "%s is %s%s", role, wk_dtype_name(x->dtype),
                describe_dtypes(allowed));
}

bool check_same_dtype(const wk_tensor *x, const wk_tensor *input, const char *role)
{
    if (!x || x->dtype == input->dtype)
        return true;
    return fail(WK_ERROR_DTYPE, "%s is %s, but the input is %s", role, wk_dtype_name(x->dtype),
                wk_dtype_name(input->dtype));
}

bool check_rank(const wk_tensor *x, int lowest, int highest, const char *role)
{
    if (!x || (x->rank >= lowest && x->rank <= highest))
        return true;
    if (lowest == highest)
        return fail(WK_ERROR_SHAPE, "%s %s must have %d dimension%s", role, SHAPE_TEXT(x), lowest,
                    lowest == 1 ? "" : "s");
    return fail(WK_ERROR_SHAPE, "%s %s must have %d to %d dimensions", role, SHAPE_TEXT(x), lowest,
                highest);
}

bool check_shape(const wk_tensor *x, wk_dims shape, const char *role)
{
    if (!x || dims_equal(shape_of(x), shape))
        return true;
    return fail(WK_ERROR_SHAPE, "%s has the shape %s, where %s is expected", role, SHAPE_TEXT(x),
                DIMS_TEXT(shape));
}

bool check_same_shape(const wk_tensor *x, const wk_tensor *model, const char *role)
{
    return check_shape(x, shape_of(model), role);
}
