/* Tensors whose values follow from their positions. */
#include <math.h>
#include <wick/index.h>
#include <wick/shape.h>
#include <wick/view.h>

#include "libtensor/base/options.h"
#include "libtensor/base/scope.h"
#include "libtensor/dispatch/apply.h"
#include "libtensor/ops/creation.h"

static bool infer_range(op_call *call)
{
    const range_attrs *attrs = call->attrs;
    return describe_output(call, 0, attrs->dtype, WK_DIMS(attrs->count)) &&
           check_dtype_in(call->outputs[0], DTYPES_NUMERIC, "the result");
}

#define RANGE_ATTRS                                                        \
    ATTRS(range_attrs, ATTR(range_attrs, dtype), ATTR(range_attrs, count), \
          ATTR(range_attrs, start), ATTR(range_attrs, end), ATTR(range_attrs, step))

const op_def arange_op = {"arange", RANGE_ATTRS, .infer = infer_range};
const op_def linspace_op = {"linspace", RANGE_ATTRS, .infer = infer_range};

wk_tensor *positions_below(int64_t count)
{
    /* A write_back runs with kernels skipped, but the tape keeps its indices and needs their
     * values. */
    int64_t hollow_from = this_thread.hollow_from;
    this_thread.hollow_from = 0;
    wk_tensor *positions = apply(&arange_op, NULL, 0, &(range_attrs){WK_INT64, count, .step = 1});
    this_thread.hollow_from = hollow_from;
    return positions;
}

static bool is_whole(double value)
{
    return value == trunc(value) && fabs(value) < 0x1p63;
}

wk_tensor *wk_arange(double start, double end, double step, const wk_tensor_opts *opts)
{
    API_CALL;
    wk_tensor_opts options = READ_OPTS(wk_tensor_opts, opts);
    bool whole = is_whole(start) && is_whole(end) && is_whole(step);
    wk_dtype dtype = dtype_or(&options, whole ? WK_INT64 : WK_FLOAT32);
    double steps = (end - start) / step;
    if (!(steps >= 0 && steps < 0x1p62))
        return fail_null(WK_ERROR_ARGUMENT, "steps of %g do not lead from %g to %g", step, start,
                         end);
    if (!whole && !is_floating(dtype))
        return fail_null(WK_ERROR_ARGUMENT, "%s needs whole numbers, not %g, %g and %g",
                         wk_dtype_name(dtype), start, end, step);
    range_attrs attrs = {dtype, (int64_t)ceil(steps), .start = start, .step = step};
    return finish_creation(apply(&arange_op, NULL, 0, &attrs), &options);
}

wk_tensor *wk_linspace(double start, double end, int64_t steps, const wk_tensor_opts *opts)
{
    API_CALL;
    wk_tensor_opts options = READ_OPTS(wk_tensor_opts, opts);
    range_attrs attrs = {dtype_or(&options, WK_FLOAT32), steps, .start = start, .end = end};
    if (!is_floating(attrs.dtype)) {
        attrs.start = trunc(start);
        attrs.end = trunc(end);
    }
    return finish_creation(apply(&linspace_op, NULL, 0, &attrs), &options);
}

wk_tensor *wk_eye(int64_t rows, int64_t columns, const wk_tensor_opts *opts)
{
    API_CALL;
    wk_tensor_opts options = READ_OPTS(wk_tensor_opts, opts);
    wk_scope *scope = wk_scope_open();
    wk_tensor *ones = full_of(WK_DIMS(rows, columns), dtype_or(&options, WK_FLOAT32), 1);
    return wk_scope_return(scope, finish_creation(wk_tril(wk_triu(ones, 0), 0), &options));
}

/* It reads the labels on the host, as the result's shape depends on them. */
static int64_t count_classes(const wk_tensor *labels)
{
    if (labels->numel == 0)
        record_error(WK_ERROR_ARGUMENT, "there are no labels to count the classes from");
    int64_t *values = scope_allocate((size_t)labels->numel, sizeof *values);
    if (!values || failed() || wk_to_array(labels, values, WK_INT64, labels->numel) != WK_OK)
        return 0;
    int64_t largest = 0;
    for (int64_t i = 0; i < labels->numel; i++)
        largest = max_int64(largest, values[i]);
    return min_int64(largest, INT64_MAX - 1) + 1;
}

wk_tensor *wk_one_hot(wk_tensor *labels, int64_t num_classes)
{
    API_CALL;
    if (!READY(labels) || !check_dtype_in(labels, DTYPE_BIT(WK_INT64), "the input") ||
        !check_rank_limit(labels->rank + 1))
        return NULL;
    if (num_classes < 1 && num_classes != -1)
        return fail_null(WK_ERROR_ARGUMENT, "there cannot be %" PRId64 " classes", num_classes);
    wk_scope *scope = wk_scope_open();
    int64_t classes = num_classes == -1 ? count_classes(labels) : num_classes;
    wk_tensor *zeros =
        expanded_full(dims_with(shape_of(labels), labels->rank, classes), WK_INT64, 0);
    return wk_scope_return(scope,
                           wk_scatter(zeros, -1, wk_unsqueeze(labels, -1), wk_scalar_int(1)));
}
