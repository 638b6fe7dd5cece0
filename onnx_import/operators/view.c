#include "onnx_import/operators/tensors.h"

static void import_shape(import_call *call)
{
    wk_tensor *shape = wk_shape_tensor(call->inputs[0]);
    int64_t start = int_attribute(call, "start", 0), end = int_attribute(call, "end", WK_END);
    call->outputs[0] = start == 0 && end == WK_END ? shape : wk_slice(shape, 0, start, end, 1);
}

static wk_tensor *count_elements(wk_tensor *x)
{
    return wk_prod(wk_shape_tensor(x), WK_NO_DIMS, false);
}

static bool may_hold_zero(const wk_tensor *shape)
{
    wk_dims sizes;
    if (!is_host_readable(shape) || !dims_from_tensor(shape, &sizes))
        return true;
    for (int d = 0; d < sizes.count; d++) {
        if (sizes.items[d] == 0)
            return true;
    }
    return false;
}

/* A size of 0 stands for that of `x` in the same place. */
static wk_tensor *with_zeros_replaced(wk_tensor *shape, wk_tensor *x)
{
    wk_tensor *own = wk_pad(wk_shape_tensor(x), WK_DIMS(0, shape->numel - x->rank), NULL);
    return wk_where(wk_eq(shape, wk_scalar_int(0)), own, shape);
}

static void import_reshape(import_call *call)
{
    wk_tensor *x = call->inputs[0];
    wk_tensor *shape = call->opset < 5 ? int_vector(ints_attribute(call, "shape"))
                                       : widened_integers(call->inputs[1], "the shape");
    if (!shape || !check_rank(shape, 1, 1, "the shape"))
        return;
    if (!int_attribute(call, "allowzero", 0) && may_hold_zero(shape))
        shape = with_zeros_replaced(shape, x);
    call->outputs[0] = wk_reshape_dynamic(x, shape);
}

/* Reshapes `x` so that dimension i merges those from begins[i] to before ends[i], which may be
 * none. */
static wk_tensor *regroup(wk_tensor *x, wk_dims begins, wk_dims ends)
{
    if (failed())
        return NULL;
    wk_dims shape = begins;
    if (shape.count == 0 || are_sizes_readable(x)) {
        for (int i = 0; i < shape.count; i++)
            shape.items[i] = dims_product(shape_of(x), (int)begins.items[i], (int)ends.items[i]);
        return wk_reshape(x, shape);
    }
    wk_tensor *own = wk_shape_tensor(x), *sizes[WK_MAX_DIMS];
    for (int i = 0; i < shape.count; i++)
        sizes[i] = wk_prod(wk_slice(own, 0, begins.items[i], ends.items[i], 1), WK_NO_DIMS, true);
    return wk_reshape_dynamic(x, wk_cat((wk_tensors){sizes, shape.count}, 0));
}

static void import_flatten(import_call *call)
{
    wk_tensor *x = call->inputs[0];
    int64_t axis = int_attribute(call, "axis", 1);
    if (axis != x->rank)
        axis = checked_axis(axis, x->rank);
    call->outputs[0] = regroup(x, WK_DIMS(0, axis), WK_DIMS(axis, x->rank));
}

static void import_squeeze(import_call *call)
{
    wk_tensor *x = call->inputs[0];
    unsigned axes = checked_axis_set(ints_attribute_or_input(call, "axes", 1, 13), x->rank);
    wk_dims begins = WK_NO_DIMS, ends = WK_NO_DIMS;
    for (int d = 0; d < x->rank; d++) {
        if (axes ? !(axes >> d & 1) : wk_size(x, d) != 1) {
            begins.items[begins.count++] = d;
            ends.items[ends.count++] = d + 1;
        } else if (x->sizes[d] != 1) {
            record_error(WK_ERROR_SHAPE, "axis %d of %s does not have size 1", d, SHAPE_TEXT(x));
        }
    }
    call->outputs[0] = regroup(x, begins, ends);
}

wk_tensor *unsqueeze_axes(wk_tensor *x, unsigned axes)
{
    if (!READY(x))
        return NULL;
    int rank = x->rank + __builtin_popcount(axes), next = 0;
    if (!check_rank_limit(rank))
        return NULL;
    wk_dims begins = {.count = rank}, ends = {.count = rank};
    for (int d = 0; d < rank; d++) {
        begins.items[d] = next;
        next += next < x->rank && !(axes >> d & 1);
        ends.items[d] = next;
    }
    return regroup(x, begins, ends);
}

static void import_unsqueeze(import_call *call)
{
    wk_tensor *x = call->inputs[0];
    int_list axes = ints_attribute_or_input(call, "axes", 1, 13);
    int rank = x->rank + dims_of_list(axes).count;
    if (!check_rank_limit(rank))
        return;
    checked_axis_list(axes, axes.count, rank);
    call->outputs[0] = unsqueeze_axes(x, checked_axis_set(axes, rank));
}

static void import_transpose(import_call *call)
{
    wk_tensor *x = call->inputs[0];
    wk_dims reversed = {.count = x->rank};
    for (int d = 0; d < x->rank; d++)
        reversed.items[d] = x->rank - 1 - d;
    call->outputs[0] = wk_permute(x, dims_attribute(call, "perm", reversed));
}

static void import_expand(import_call *call)
{
    call->outputs[0] = wk_expand_dynamic(call->inputs[0], call->inputs[1]);
}

/* Place i is place -1 - i of the flipped tensor. A start before the first item means that item. */
static wk_tensor *slice_backwards(wk_tensor *x, int axis, wk_tensor *start, wk_tensor *end,
                                  int64_t step)
{
    wk_tensor *minus_one = wk_scalar_int(-1);
    wk_tensor *last = wk_add(size_as_tensor(x, axis), minus_one);
    start = wk_minimum(wk_sub(minus_one, start), last);
    end = wk_sub(minus_one, end);
    return wk_slice_dynamic(wk_flip(x, WK_DIMS(axis)), axis, start, end,
                            wk_scalar_int(-max_int64(step, -INT64_MAX)));
}

static wk_tensor *slice_bounds(const import_call *call, const char *name, int index)
{
    if (call->opset >= 10)
        return widened_integers(call->inputs[index], "a list of bounds");
    return require_attribute(call, name) ? int_vector(ints_attribute(call, name)) : NULL;
}

static void import_slice(import_call *call)
{
    wk_tensor *x = call->inputs[0];
    wk_tensor *starts = slice_bounds(call, "starts", 1), *ends = slice_bounds(call, "ends", 2);
    if (failed() || !check_rank(starts, 1, 1, "the list of starts") ||
        !check_shape(ends, shape_of(starts), "the list of ends") ||
        !check_shape(call->inputs[4], shape_of(starts), "the list of steps"))
        return;
    wk_dims axes =
        checked_axis_list(ints_attribute_or_input(call, "axes", 3, 10), starts->numel, x->rank);
    int_list steps = ints_input(call, 4);
    for (int i = 0; i < axes.count; i++) {
        wk_tensor *start = axes.count > 1 ? wk_narrow(starts, 0, i, 1) : starts;
        wk_tensor *end = axes.count > 1 ? wk_narrow(ends, 0, i, 1) : ends;
        int64_t step = i < steps.count ? steps.items[i] : 1;
        int axis = (int)axes.items[i];
        x = step < 0 ? slice_backwards(x, axis, start, end, step)
                     : wk_slice_dynamic(x, axis, start, end, wk_scalar_int(step));
    }
    call->outputs[0] = x;
}

const onnx_operator view_operators[] = {
    {"Shape", 1, import_shape, .required_inputs = 1},
    {"Size", 1, import_unary, 1, .unary = count_elements},
    {"Reshape", 1, import_reshape, 1, .passes_on = INPUT(0)},
    {"Reshape", 5, import_reshape, 2, .passes_on = INPUT(0)},
    {"Flatten", 1, import_flatten, 1, .passes_on = INPUT(0)},
    {"Squeeze", 1, import_squeeze, 1, .passes_on = INPUT(0)},
    {"Unsqueeze", 1, import_unsqueeze, 1, .passes_on = INPUT(0)},
    {"Unsqueeze", 13, import_unsqueeze, 2, .passes_on = INPUT(0)},
    {"Transpose", 1, import_transpose, 1, .passes_on = INPUT(0)},
    {"Expand", 8, import_expand, 2, .passes_on = INPUT(0)},
    {"Slice", 1, import_slice, 1, .passes_on = INPUT(0)},
    {"Slice", 10, import_slice, 3, .passes_on = INPUT(0)},
    {0},
};
