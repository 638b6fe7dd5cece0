#include "libtensor/ops/creation.h"

#include <wick/copy.h>
#include <wick/view.h>

#include "libtensor/base/options.h"
#include "libtensor/base/scope.h"
#include "libtensor/cpu/convert.h"
#include "libtensor/dispatch/apply.h"
#include "libtensor/dispatch/backend.h"
#include "libtensor/dispatch/observer.h"
#include "libtensor/dispatch/transfer.h"
#include "libtensor/ops/copy.h"
#include "libtensor/ops/elementwise.h"
#include "libtensor/ops/view.h"

void wk_tensor_opts_init(wk_tensor_opts *opts, size_t size)
{
    DEFAULT_OPTS(wk_tensor_opts, opts, size, .dtype = WK_INFER_DTYPE, .device = WK_INFER_DEVICE);
}

wk_tensor *finish_creation(wk_tensor *x, const wk_tensor_opts *opts)
{
    if (!x || !opts->requires_grad)
        return x;
    tape_observer->watch(x);
    return failed() ? NULL : x;
}

static wk_tensor *new_number(wk_dtype dtype)
{
    wk_tensor *x = failed() ? NULL : tensor_new(dtype, WK_NO_DIMS);
    if (x)
        x->is_number = x->is_unplaced = true;
    return x;
}

wk_tensor *wk_scalar(double value)
{
    API_CALL;
    wk_tensor *x = new_number(WK_FLOAT64);
    if (x)
        *(double *)x->data = value;
    return x;
}

wk_tensor *wk_scalar_int(int64_t value)
{
    API_CALL;
    wk_tensor *x = new_number(WK_INT64);
    if (x)
        *(int64_t *)x->data = value;
    return x;
}

wk_tensor *expanded_full(extents shape, wk_dtype dtype, double value)
{
    return expand_to(wk_to(wk_scalar(value), dtype), shape);
}

static bool check_new_shape(extents shape)
{
    if (!check_rank_limit(shape.count))
        return false;
    for (int d = 0; d < shape.count; d++) {
        if (shape.items[d].concrete < 0)
            return fail(WK_ERROR_SHAPE, "the shape %s has a negative size", EXTENTS_TEXT(shape));
    }
    return true;
}

wk_tensor *typed_scalar(double value, wk_dtype dtype)
{
    wk_tensor *x = failed() ? NULL : tensor_new(dtype, WK_NO_DIMS);
    if (!x)
        return NULL;
    store_real(dtype, x->data, value);
    x->is_unplaced = true;
    return x;
}

wk_tensor *full_on(wk_device device, extents shape, wk_dtype dtype, double value)
{
    if (!check_new_shape(shape))
        return NULL;
    wk_scope *scope = wk_scope_open();
    wk_tensor *repeated = expanded_full(shape, dtype, value);
    return wk_scope_return(
        scope, apply_on(device, &convert_op, INPUTS(repeated), &(convert_attrs){dtype}));
}

static wk_tensor *full_with(extents shape, double value, const wk_tensor_opts *opts)
{
    wk_tensor_opts options = READ_OPTS(wk_tensor_opts, opts);
    wk_dtype dtype = dtype_or(&options, WK_FLOAT32);
    if (!check_value_fits(value, dtype))
        return NULL;
    return finish_creation(full_on(device_or(&options, WK_CPU), shape, dtype, value), &options);
}

wk_tensor *wk_full(wk_dims shape, double value, const wk_tensor_opts *opts)
{
    API_CALL;
    return full_with(fixed_extents(shape), value, opts);
}

wk_tensor *wk_full_dynamic(wk_tensor *shape, double value, const wk_tensor_opts *opts)
{
    API_CALL;
    extents sizes;
    return READY(shape) && extents_in(shape, "the shape", &sizes) ? full_with(sizes, value, opts)
                                                                  : NULL;
}

wk_tensor *wk_zeros_dynamic(wk_tensor *shape, const wk_tensor_opts *opts)
{
    API_CALL;
    return wk_full_dynamic(shape, 0, opts);
}

wk_tensor *wk_ones_dynamic(wk_tensor *shape, const wk_tensor_opts *opts)
{
    API_CALL;
    return wk_full_dynamic(shape, 1, opts);
}

wk_tensor *wk_zeros(wk_dims shape, const wk_tensor_opts *opts)
{
    API_CALL;
    return wk_full(shape, 0, opts);
}

wk_tensor *wk_ones(wk_dims shape, const wk_tensor_opts *opts)
{
    API_CALL;
    return wk_full(shape, 1, opts);
}

wk_tensor *wk_empty(wk_dims shape, const wk_tensor_opts *opts)
{
    API_CALL;
    /* A trace must see where the shape came from, and must not hold stray memory. */
    if (this_thread.tracer)
        return wk_zeros(shape, opts);
    wk_tensor_opts options = READ_OPTS(wk_tensor_opts, opts);
    if (failed())
        return NULL;
    return finish_creation(
        tensor_new_on(device_or(&options, WK_CPU), dtype_or(&options, WK_FLOAT32), shape),
        &options);
}

static bool infer_full_like(op_call *call)
{
    const full_like_attrs *attrs = call->attrs;
    return describe_output_like(call, 0, attrs->dtype, call->inputs[0]);
}

const op_def full_like_op = {
    "full_like", OP_SHAPES_ONLY,
    ATTRS(full_like_attrs, ATTR(full_like_attrs, dtype), ATTR(full_like_attrs, value)),
    .infer = infer_full_like, .size_rule = sizes_like_input};

wk_tensor *wk_full_like(wk_tensor *x, double value, const wk_tensor_opts *opts)
{
    API_CALL;
    wk_tensor_opts options = READ_OPTS(wk_tensor_opts, opts);
    if (!READY(x))
        return NULL;
    full_like_attrs attrs = {dtype_or(&options, x->dtype), value};
    if (!check_value_fits(value, attrs.dtype))
        return NULL;
    if (device_or(&options, x->device) != x->device)
        return finish_creation(full_on(options.device, extents_of(x), attrs.dtype, value),
                               &options);
    return finish_creation(apply(&full_like_op, INPUTS(x), &attrs), &options);
}

wk_tensor *wk_zeros_like(wk_tensor *x, const wk_tensor_opts *opts)
{
    API_CALL;
    return wk_full_like(x, 0, opts);
}

wk_tensor *wk_ones_like(wk_tensor *x, const wk_tensor_opts *opts)
{
    API_CALL;
    return wk_full_like(x, 1, opts);
}

static wk_tensor *new_like(const wk_tensor *x, const wk_tensor_opts *opts)
{
    wk_device device = device_or(opts, x->device);
    wk_tensor *empty = failed() || !check_device(device)
                           ? NULL
                           : tensor_describe(dtype_or(opts, x->dtype), x->sizes, x->rank);
    if (!empty)
        return NULL;
    tensor_order_like(empty, x);
    empty->device = (uint8_t)device;
    return tensor_allocate(empty, false) ? empty : NULL;
}

wk_tensor *wk_empty_like(wk_tensor *x, const wk_tensor_opts *opts)
{
    API_CALL;
    if (this_thread.tracer || !READY(x))
        return wk_zeros_like(x, opts);
    wk_tensor_opts options = READ_OPTS(wk_tensor_opts, opts);
    return finish_creation(new_like(x, &options), &options);
}

wk_tensor *wk_from_array(const void *array, wk_dtype dtype, wk_dims shape,
                         const wk_tensor_opts *opts)
{
    API_CALL;
    wk_tensor_opts options = READ_OPTS(wk_tensor_opts, opts);
    if (failed() || !check_dtype(dtype))
        return NULL;
    wk_tensor *x = tensor_new_on(device_or(&options, WK_CPU), dtype_or(&options, dtype), shape);
    if (!x || (x->numel > 0 && !PRESENT(array)))
        return NULL;
    wk_tensor source = dense_tensor_over((void *)array, dtype, x);
    return transfer_elements(x, &source) ? finish_creation(x, &options) : NULL;
}
