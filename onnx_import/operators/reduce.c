#include <math.h>

#include "libtensor/ops/reduce.h"
#include "onnx_import/operators/tensors.h"

/* The result may have a wider dtype than `x`. */
typedef struct reduce_operator {
    wk_tensor *(*reduce)(wk_tensor *x, wk_dims dims, bool keepdim);
    int axes_moved_at;
} reduce_operator;

static wk_tensor *as_real(wk_tensor *x)
{
    return wk_to(x, is_floating(x->dtype) ? widened_dtype(x->dtype) : WK_FLOAT64);
}

static wk_tensor *mean_of(wk_tensor *x, wk_dims dims, bool keepdim)
{
    if (is_floating(x->dtype))
        return wk_mean(x, dims, keepdim);
    wk_tensor *count = wk_sum(wk_ones_like(x, NULL), dims, keepdim);
    return wk_trunc_divide(wk_sum(x, dims, keepdim), count);
}

static wk_tensor *l1_norm_of(wk_tensor *x, wk_dims dims, bool keepdim)
{
    return is_floating(x->dtype) ? wk_norm(x, 1, dims, keepdim) : wk_sum(wk_abs(x), dims, keepdim);
}

static wk_tensor *l2_norm_of(wk_tensor *x, wk_dims dims, bool keepdim)
{
    return wk_norm(as_real(x), 2, dims, keepdim);
}

static wk_tensor *sum_of_squares(wk_tensor *x, wk_dims dims, bool keepdim)
{
    return wk_sum(wk_square(x), dims, keepdim);
}

static wk_tensor *log_of_sum(wk_tensor *x, wk_dims dims, bool keepdim)
{
    return wk_log(wk_sum(as_real(x), dims, keepdim));
}

static wk_tensor *log_of_summed_exp(wk_tensor *x, wk_dims dims, bool keepdim)
{
    return wk_logsumexp(as_real(x), dims, keepdim);
}

/* Where a dynamic size is 0, the result is left to the runtime. */
static bool reduces_nothing(const wk_tensor *x, wk_dims dims)
{
    bool empty = dims.count == 0 && is_fixed_at(element_count_of(x), 0);
    for (int i = 0; i < dims.count; i++)
        empty |= is_fixed_at(extent_of(x, (int)dims.items[i]), 0);
    return empty;
}

/* ONNX's maximum of no elements: the lowest value of the dtype. */
static wk_tensor *max_of_nothing(wk_tensor *x, wk_dims dims, bool keepdim)
{
    const dtype_info *type = &dtypes[x->dtype];
    double lowest = type->is_signed ? -ldexp(1, 8 * type->size - 1) : 0;
    return wk_full_like(wk_sum(x, dims, keepdim), is_floating(x->dtype) ? -INFINITY : lowest,
                        WK_OPTS(wk_tensor_opts, .dtype = x->dtype));
}

static wk_tensor *max_of(wk_tensor *x, wk_dims dims, bool keepdim)
{
    return reduces_nothing(x, dims) ? max_of_nothing(x, dims, keepdim) : wk_amax(x, dims, keepdim);
}

static wk_tensor *min_of(wk_tensor *x, wk_dims dims, bool keepdim)
{
    if (!reduces_nothing(x, dims))
        return wk_amin(x, dims, keepdim);
    wk_tensor *lowest = max_of_nothing(x, dims, keepdim);
    return is_floating(x->dtype) ? wk_neg(lowest) : wk_bitwise_not(lowest);
}

static void import_reduce(import_call *call)
{
    const reduce_operator *details = call->row->details;
    wk_tensor *x = call->inputs[0];
    unsigned axes =
        checked_axis_set(ints_attribute_or_input(call, "axes", 1, details->axes_moved_at), x->rank);
    bool keepdim = int_attribute(call, "keepdims", 1);
    wk_dims dims = reduced_dims(axes);

    /* Each element is then reduced alone, so ReduceSumSquare still squares it. */
    if (axes == 0 && int_attribute(call, "noop_with_empty_axes", 0)) {
        x = unsqueeze_axes(x, 1);
        dims = WK_DIMS(0);
        keepdim = false;
    }
    if (!failed())
        call->outputs[0] = wk_type_as(details->reduce(x, dims, keepdim), x);
}

enum {
    FINDS_MAX,
    FINDS_MIN
};

static void import_arg_extreme(import_call *call)
{
    wk_tensor *x = call->inputs[0];
    int axis = axis_attribute(call, "axis", 0, x->rank);
    bool keepdim = int_attribute(call, "keepdims", 1);
    bool last = int_attribute(call, "select_last_index", 0);
    wk_tensor *searched = last ? wk_flip(x, WK_DIMS(axis)) : x;
    wk_tensor *found = call->row->variant == FINDS_MAX ? wk_argmax(searched, axis, keepdim)
                                                       : wk_argmin(searched, axis, keepdim);
    call->outputs[0] =
        last ? wk_sub(extent_tensor(extent_plus(extent_along(x, axis), -1)), found) : found;
}

const onnx_operator reduce_operators[] = {
    {"ReduceSum", 1, import_reduce, 1, .details = &(const reduce_operator){wk_sum, 13}},
    {"ReduceProd", 1, import_reduce, 1, .details = &(const reduce_operator){wk_prod, 18}},
    {"ReduceMean", 1, import_reduce, 1, .details = &(const reduce_operator){mean_of, 18}},
    {"ReduceMax", 1, import_reduce, 1, .details = &(const reduce_operator){max_of, 18}},
    {"ReduceMin", 1, import_reduce, 1, .details = &(const reduce_operator){min_of, 18}},
    {"ReduceL1", 1, import_reduce, 1, .details = &(const reduce_operator){l1_norm_of, 18}},
    {"ReduceL2", 1, import_reduce, 1, .details = &(const reduce_operator){l2_norm_of, 18}},
    {"ReduceSumSquare", 1, import_reduce, 1,
     .details = &(const reduce_operator){sum_of_squares, 18}},
    {"ReduceLogSum", 1, import_reduce, 1, .details = &(const reduce_operator){log_of_sum, 18}},
    {"ReduceLogSumExp", 1, import_reduce, 1,
     .details = &(const reduce_operator){log_of_summed_exp, 18}},
    {"ArgMax", 1, import_arg_extreme, 1, .variant = FINDS_MAX},
    {"ArgMin", 1, import_arg_extreme, 1, .variant = FINDS_MIN},
    {0},
};
