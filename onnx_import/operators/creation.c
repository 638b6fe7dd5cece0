#include "libtensor/ops/size_check.h"
#include "onnx_import/operators/tensors.h"

static void import_constant_of_shape(import_call *call)
{
    wk_tensor *value = tensor_attribute(call, "value");
    value = value ? wk_clone(wk_reshape(value, WK_NO_DIMS)) : typed_scalar(0, WK_FLOAT32);
    value = value ? wk_to(value, named_result_dtype(call, value->dtype)) : NULL;
    call->outputs[0] = expand_to(value, extents_input(call, 0, NO_EXTENTS));
}

/* wick steps in 64 bits, which is at least what `stash_type` can ask for. */
static void import_range(import_call *call)
{
    wk_tensor *start = call->inputs[0], *limit = call->inputs[1], *delta = call->inputs[2];
    if (check_same_dtype(limit, start, "the limit") && check_same_dtype(delta, start, "the delta"))
        call->outputs[0] = wk_arange_dynamic(start, limit, delta);
}

static void import_eye_like(import_call *call)
{
    wk_tensor *x = call->inputs[0];
    if (!check_rank(x, 2, 2, "the input"))
        return;
    wk_tensor *rows = laid_along(positions_along(x, 0), 0, 2);
    wk_tensor *diagonals = wk_sub(positions_along(x, 1), rows);
    wk_tensor *chosen = wk_eq(diagonals, wk_scalar_int(int_attribute(call, "k", 0)));
    call->outputs[0] =
        wk_to(chosen, named_result_dtype(call, dtype_attribute(call, "dtype", x->dtype)));
}

/* Negative indices count from the end only from opset 11. */
static void import_one_hot(import_call *call)
{
    int rank = call->inputs[0]->rank + 1, axis = axis_attribute(call, "axis", -1, rank);
    wk_tensor *indices = wk_to(call->inputs[0], WK_INT64), *values = call->inputs[2];
    extent depth;
    if (!extent_in(wk_to(call->inputs[1], WK_INT64), "the depth", &depth) ||
        !check_extents(values, EXTENTS(fixed_extent(2)), "the pair of values"))
        return;
    if (call->opset >= 11)
        indices = wk_where(wk_lt(indices, wk_scalar_int(0)), wk_add(indices, extent_tensor(depth)),
                           indices);
    wk_tensor *classes =
        laid_along(positions_below(extent_max(depth, fixed_extent(0))), axis, rank);
    wk_tensor *hot = wk_eq(unsqueeze_axes(indices, 1U << axis), classes);
    wk_tensor *off = wk_select(values, 0, 0);
    call->outputs[0] = wk_where(hot, wk_select(values, 0, 1), off);
}

const onnx_operator creation_operators[] = {
    {"ConstantOfShape", 9, import_constant_of_shape, .required_inputs = 1},
    {"Range", 11, import_range, .required_inputs = 3},
    {"EyeLike", 9, import_eye_like, .required_inputs = 1},
    {"OneHot", 9, import_one_hot, .required_inputs = 3},
    {0},
};
