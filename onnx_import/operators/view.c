#include "onnx_import/operators/tensors.h"

static int clamped_axis(int64_t axis, int rank)
{
    return (int)(axis < 0 ? max_int64(axis + rank, 0) : min_int64(axis, rank));
}

static void import_shape(import_call *call)
{
    const wk_tensor *x = call->inputs[0];
    int start = clamped_axis(int_attribute(call, "start", 0), x->rank);
    int end = clamped_axis(int_attribute(call, "end", x->rank), x->rank);
    call->outputs[0] = extents_tensor(extents_part(extents_of(x), start, end));
}

static wk_tensor *count_elements(wk_tensor *x)
{
    return apply(&sizes_op, NULL, 0, &(sizes_attrs){EXTENTS(element_count_of(x)), true});
}

/* Whether `other`, which is never negative, is 0 wherever `size` is. */
static bool vanishes_with(extent other, extent size)
{
    return surely_at_most(other, size) ||
           extent_same(extent_mul(extent_div(other, size), size), other);
}

static bool are_others_at_least(extents shape, int dim, int64_t least)
{
    for (int d = 0; d < shape.count; d++) {
        if (d != dim && !surely_at_least(shape.items[d], least))
            return false;
    }
    return true;
}

/* A size of 0 stands for that of `x` in the same place. A dynamic size that is 0 only where `x` is
 * empty stays itself: the node then fails, unless a second size is 0, and there the file does. */
static extent size_or_own(const wk_tensor *x, extents shape, int dim)
{
    extent size = shape.items[dim], own = extent_of(x, dim);
    if (is_fixed(size))
        return is_fixed_at(size, 0) ? own : size;
    if (surely_not(size, 0) || vanishes_with(own, size))
        return size;
    extent copied = extent_mul(extent_is_equal(size, fixed_extent(0)), own);
    if (!vanishes_with(element_count_of(x), size) || !are_others_at_least(shape, dim, 0))
        return extent_add(size, copied);
    if (!are_others_at_least(shape, dim, 1))
        require_none(copied, "no computed size of a Reshape is 0");
    return size;
}

static void import_reshape(import_call *call)
{
    wk_tensor *x = call->inputs[0];
    extents given = call->opset < 5 ? fixed_extents(dims_attribute(call, "shape", WK_NO_DIMS))
                                    : extents_input(call, 1, NO_EXTENTS);
    extents shape = given;
    bool copies_zeros = !int_attribute(call, "allowzero", 0);
    for (int d = 0; copies_zeros && d < shape.count && d < x->rank; d++)
        shape.items[d] = size_or_own(x, given, d);
    call->outputs[0] = reshape_to(x, shape);
}

static void import_flatten(import_call *call)
{
    wk_tensor *x = call->inputs[0];
    int64_t given = int_attribute(call, "axis", 1);
    int axis = given == x->rank ? x->rank : checked_axis(given, x->rank);
    extents shape = extents_of(x);
    call->outputs[0] = reshape_to(
        x, EXTENTS(extents_product(shape, 0, axis), extents_product(shape, axis, x->rank)));
}

static bool check_size_is_one(wk_dims x, wk_dims axis, const char *role)
{
    return x.items[axis.items[0]] == 1 ||
           fail(WK_ERROR_SHAPE, "%s %" PRId64 " of %s does not have size 1", role, axis.items[0],
                DIMS_TEXT(x));
}

/* In a branch that is not taken, a dynamic size may be any. */
static bool check_squeezed(const wk_tensor *x, unsigned axes)
{
    for (int d = 0; d < x->rank; d++) {
        if (!(axes >> d & 1) || is_fixed_at(extent_of(x, d), 1))
            continue;
        if (is_speculating() && !is_fixed(extent_of(x, d)))
            keep_size_check(check_size_is_one, extents_of(x), EXTENTS(fixed_extent(d)), "axis");
        else
            check_sizes_with(check_size_is_one, extents_of(x), EXTENTS(fixed_extent(d)), "axis");
    }
    return !failed();
}

static unsigned axes_of_size_one(const wk_tensor *x)
{
    unsigned axes = 0;
    for (int d = 0; d < x->rank; d++) {
        extent size = extent_of(x, d);
        axes |= (unsigned)(!surely_not(size, 1) && read_extent(size, NULL) == 1) << d;
    }
    return axes;
}

static void import_squeeze(import_call *call)
{
    wk_tensor *x = call->inputs[0];
    unsigned axes = checked_axis_set(ints_attribute_or_input(call, "axes", 1, 13), x->rank);
    if (check_squeezed(x, axes))
        call->outputs[0] = drop_dims(x, axes ? axes : axes_of_size_one(x));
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

static wk_tensor *slice_forwards(wk_tensor *x, int axis, extent start, extent end, extent step)
{
    if (is_fixed_at(step, 1))
        return slice_between(x, axis, start, end);
    return wk_slice_dynamic(x, axis, extent_tensor(start), extent_tensor(end), extent_tensor(step));
}

/* Place i is place -1 - i of the flipped tensor. A start before the first item means that item. */
static wk_tensor *slice_backwards(wk_tensor *x, int axis, extent start, extent end, int64_t step)
{
    extent minus_one = fixed_extent(-1), last = extent_plus(extent_of(x, axis), -1);
    return slice_forwards(wk_flip(x, WK_DIMS(axis)), axis,
                          extent_min(extent_sub(minus_one, start), last),
                          extent_sub(minus_one, end), fixed_extent(-max_int64(step, -INT64_MAX)));
}

static wk_tensor *slice_axis(wk_tensor *x, int axis, extent start, extent end, extent step)
{
    if (surely_at_least(step, 1))
        return slice_forwards(x, axis, start, end, step);
    int64_t plain = read_extent(step, NULL);
    if (plain == 0)
        return fail_null(WK_ERROR_ARGUMENT, "the step 0 is neither forwards nor backwards");
    return plain > 0 ? slice_forwards(x, axis, start, end, fixed_extent(plain))
                     : slice_backwards(x, axis, start, end, plain);
}

static void import_slice(import_call *call)
{
    wk_tensor *x = call->inputs[0];
    if (call->opset < 10 && !(require_attribute(call, "starts") && require_attribute(call, "ends")))
        return;
    extent_list starts = extents_attribute_or_input(call, "starts", 1, 10);
    extent_list ends = extents_attribute_or_input(call, "ends", 2, 10);
    extent_list steps = extents_attribute_or_input(call, "steps", 4, 10);
    if (ends.count != starts.count || (call->inputs[4] && steps.count != starts.count))
        record_error(WK_ERROR_SHAPE, "the lists of starts, ends and steps differ in length");
    wk_dims axes =
        checked_axis_list(ints_attribute_or_input(call, "axes", 3, 10), starts.count, x->rank);
    for (int i = 0; i < axes.count && !failed(); i++)
        x = slice_axis(x, (int)axes.items[i], starts.items[i], ends.items[i],
                       i < steps.count ? steps.items[i] : fixed_extent(1));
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
