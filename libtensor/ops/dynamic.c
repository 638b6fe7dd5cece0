#include "libtensor/ops/dynamic.h"

#include <math.h>
#include <wick/copy.h>

#include "libtensor/base/options.h"
#include "libtensor/base/scope.h"
#include "libtensor/ops/creation.h"
#include "libtensor/ops/elementwise.h"
#include "libtensor/ops/index.h"
#include "libtensor/ops/view.h"

/* Describes the output as another op would, which takes its sizes as attributes. */
static bool infer_as(op_call *call, const op_def *op, const void *attrs)
{
    op_call fixed = *call;
    fixed.op = op;
    fixed.attrs = attrs;
    return op->infer(&fixed);
}

static bool check_sizes_known(const op_call *call)
{
    for (int i = 0; i < call->input_count; i++) {
        if (call->op->size_inputs >> i & 1 && is_hollow(call->inputs[i]))
            return fail(WK_ERROR_TRACE, "the sizes depend on the values of a large tensor");
    }
    return true;
}

static bool infer_expand_dynamic(op_call *call)
{
    const wk_tensor *x = call->inputs[0];
    wk_dims shape;
    if (!dims_from_tensor(call->inputs[1], &shape))
        return false;
    while (shape.count < x->rank)
        shape = dims_with(shape, 0, 1);
    for (int d = 0; d < x->rank; d++) {
        int64_t *size = &shape.items[shape.count - x->rank + d];
        *size = *size == 1 || *size == -1 ? x->sizes[d] : *size;
    }
    return infer_as(call, &expand_op, &(shape_attrs){shape});
}

static wk_tensor *write_back_expand_dynamic(const op_call *call, wk_tensor *value)
{
    return expand_op.write_back(call, value);
}

const op_def expand_dynamic_op = {"expand_dynamic", .size_inputs = 1U << 1,
                                  .infer = infer_expand_dynamic,
                                  .write_back = write_back_expand_dynamic};

wk_tensor *wk_expand_dynamic(wk_tensor *x, wk_tensor *shape)
{
    API_CALL;
    if (!READY(x, shape) || !check_dtype_in(shape, DTYPES_INTEGER, "the shape"))
        return NULL;
    wk_scope *scope = wk_scope_open();
    return wk_scope_return(scope,
                           apply(&expand_dynamic_op, INPUTS(x, wk_to(shape, WK_INT64)), NULL));
}

wk_tensor *wk_full_dynamic(wk_tensor *shape, double value, const wk_tensor_opts *opts)
{
    API_CALL;
    wk_tensor_opts options = READ_OPTS(wk_tensor_opts, opts);
    wk_dtype dtype = dtype_or(&options, WK_FLOAT32);
    if (!check_value_fits(value, dtype))
        return NULL;
    wk_scope *scope = wk_scope_open();
    wk_tensor *element = wk_to(wk_scalar(value), dtype);
    return wk_scope_return(scope,
                           finish_creation(wk_clone(wk_expand_dynamic(element, shape)), &options));
}

static int64_t integer_input(const op_call *call, int index)
{
    return load_integer(call->inputs[index]->dtype, call->inputs[index]->data);
}

static bool infer_slice_dynamic(op_call *call)
{
    if (!check_sizes_known(call))
        return false;
    slice_attrs slice = {((const slice_dynamic_attrs *)call->attrs)->dim, integer_input(call, 1),
                         integer_input(call, 2), integer_input(call, 3)};
    if (slice.step <= 0)
        return fail(WK_ERROR_ARGUMENT, "the step %" PRId64 " is not positive", slice.step);
    return infer_as(call, &slice_op, &slice);
}

wk_tensor *scatter_dynamic_slice(wk_tensor *x, int dim, wk_tensor *const *bounds, wk_tensor *value)
{
    if (!x)
        return NULL;
    wk_tensor *positions =
        wk_slice_dynamic(positions_below(x->sizes[dim]), 0, bounds[0], bounds[1], bounds[2]);
    return write_at(x, dim, positions, value, false);
}

static wk_tensor *write_back_slice_dynamic(const op_call *call, wk_tensor *value)
{
    const slice_dynamic_attrs *attrs = call->attrs;
    return scatter_dynamic_slice(call->inputs[0], attrs->dim, call->inputs + 1, value);
}

const op_def slice_dynamic_op = {"slice_dynamic", .size_inputs = 1U << 1 | 1U << 2 | 1U << 3,
                                 ATTRS(slice_dynamic_attrs, ATTR(slice_dynamic_attrs, dim)),
                                 .infer = infer_slice_dynamic,
                                 .write_back = write_back_slice_dynamic};

/* The one element of `x`, in a dtype and a shape. */
static wk_tensor *as_bound(wk_tensor *x, wk_dtype dtype, wk_dims shape, const char *role)
{
    if (x->numel != 1)
        return fail_null(WK_ERROR_SHAPE, "%s %s must have one element", role, SHAPE_TEXT(x));
    if (!is_floating(dtype) && !check_dtype_in(x, DTYPES_INTEGER, role))
        return NULL;
    return wk_to(x->rank == shape.count ? x : wk_reshape(x, shape), dtype);
}

wk_tensor *wk_slice_dynamic(wk_tensor *x, int dim, wk_tensor *start, wk_tensor *end,
                            wk_tensor *step)
{
    API_CALL;
    if (!READY(x, start, end, step) || !wrap_existing_dim(x, &dim))
        return NULL;
    wk_scope *scope = wk_scope_open();
    start = as_bound(start, WK_INT64, WK_DIMS(1), "the start");
    end = as_bound(end, WK_INT64, WK_DIMS(1), "the end");
    step = as_bound(step, WK_INT64, WK_DIMS(1), "the step");
    return wk_scope_return(
        scope, apply(&slice_dynamic_op, INPUTS(x, start, end, step), &(slice_dynamic_attrs){dim}));
}

static int64_t count_integer_steps(int64_t start, int64_t end, int64_t step)
{
    if (step > 0 ? end <= start : end >= start)
        return 0;
    uint64_t way = step > 0 ? (uint64_t)end - (uint64_t)start : (uint64_t)start - (uint64_t)end;
    uint64_t count = (way - 1) / (step > 0 ? (uint64_t)step : -(uint64_t)step) + 1;
    return count > INT64_MAX ? INT64_MAX : (int64_t)count;
}

static bool infer_arange_dynamic(op_call *call)
{
    if (!check_sizes_known(call))
        return false;
    wk_dtype dtype = call->inputs[0]->dtype;
    double start = load_real(dtype, call->inputs[0]->data);
    double end = load_real(dtype, call->inputs[1]->data);
    double step = load_real(dtype, call->inputs[2]->data);
    double steps = (end - start) / step;
    if (!isfinite(steps) || steps >= 0x1p62)
        return fail(WK_ERROR_ARGUMENT, "steps of %g do not lead from %g to %g", step, start, end);
    int64_t count = is_floating(dtype)
                        ? (int64_t)ceil(fmax(steps, 0))
                        : count_integer_steps(integer_input(call, 0), integer_input(call, 1),
                                              integer_input(call, 2));
    return describe_output(call, 0, dtype, WK_DIMS(count));
}

const op_def arange_dynamic_op = {"arange_dynamic", .size_inputs = 1U << 0 | 1U << 1 | 1U << 2,
                                  .infer = infer_arange_dynamic};

wk_tensor *wk_arange_dynamic(wk_tensor *start, wk_tensor *end, wk_tensor *step)
{
    API_CALL;
    if (!READY(start, end, step))
        return NULL;
    wk_dtype dtype = result_dtype(INPUTS(start, end, step));
    if (dtype == WK_FLOAT64 && start->is_number && end->is_number && step->is_number)
        dtype = WK_FLOAT32;
    wk_scope *scope = wk_scope_open();
    start = as_bound(start, dtype, WK_NO_DIMS, "the start");
    end = as_bound(end, dtype, WK_NO_DIMS, "the end");
    step = as_bound(step, dtype, WK_NO_DIMS, "the step");
    return wk_scope_return(scope, apply(&arange_dynamic_op, INPUTS(start, end, step), NULL));
}
