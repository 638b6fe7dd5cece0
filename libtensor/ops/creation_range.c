/* Tensors whose values follow from their positions. */
#include <math.h>
#include <wick/arithmetic.h>
#include <wick/copy.h>
#include <wick/index.h>
#include <wick/math.h>
#include <wick/reduce.h>
#include <wick/shape.h>
#include <wick/view.h>

#include "libtensor/base/options.h"
#include "libtensor/base/scope.h"
#include "libtensor/dispatch/apply.h"
#include "libtensor/dispatch/transfer.h"
#include "libtensor/ops/creation.h"
#include "libtensor/ops/dynamic.h"
#include "libtensor/ops/elementwise.h"
#include "libtensor/ops/size_check.h"
#include "libtensor/ops/view.h"

static bool infer_range(op_call *call)
{
    const range_attrs *attrs = call->attrs;
    return describe_output(call, 0, attrs->dtype, WK_DIMS(attrs->count.concrete)) &&
           check_dtype_in(call->outputs[0], DTYPES_NUMERIC, "the result");
}

static void range_sizes(const op_call *call, extents *outputs)
{
    outputs[0] = EXTENTS(((const range_attrs *)call->attrs)->count);
}

#define RANGE_ATTRS                                                        \
    ATTRS(range_attrs, ATTR(range_attrs, dtype), ATTR(range_attrs, count), \
          ATTR(range_attrs, start), ATTR(range_attrs, end), ATTR(range_attrs, step))

const op_def arange_op = {"arange", RANGE_ATTRS, .infer = infer_range, .size_rule = range_sizes};
const op_def linspace_op = {"linspace", RANGE_ATTRS, .infer = infer_range,
                            .size_rule = range_sizes};

wk_tensor *positions_below(extent count)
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
    range_attrs attrs = {dtype, fixed_extent((int64_t)ceil(steps)), .start = start, .step = step};
    return finish_creation(apply_on(device_or(&options, WK_CPU), &arange_op, NULL, 0, &attrs),
                           &options);
}

static bool check_bound(const wk_tensor *x, const char *role)
{
    return x->numel == 1 ||
           fail(WK_ERROR_SHAPE, "%s %s must have one element", role, SHAPE_TEXT(x));
}

static bool check_steps(const wk_tensor *start, const wk_tensor *end, const wk_tensor *step)
{
    if (is_hollow(start) || is_hollow(end) || is_hollow(step))
        return true;
    double from = read_real(start, 0), to = read_real(end, 0);
    double by = read_real(step, 0), steps = (to - from) / by;
    return (isfinite(steps) && steps < 0x1p62) ||
           fail(WK_ERROR_ARGUMENT, "steps of %g do not lead from %g to %g", by, from, to);
}

/* The bounds are int64 or float64. */
static wk_tensor *count_steps(wk_tensor *start, wk_tensor *end, wk_tensor *step)
{
    wk_tensor *steps = is_floating(step->dtype) ? wk_ceil(wk_div(wk_sub(end, start), step))
                                                : wk_neg(wk_floor_divide(wk_sub(start, end), step));
    return wk_to(wk_maximum(steps, wk_scalar_int(0)), WK_INT64);
}

/* A bound that is written out as 0 or 1 needs no op. */
static bool is_plainly(const wk_tensor *bound, int64_t number)
{
    extent size;
    return bound->is_number && !is_floating(bound->dtype) && extent_in(bound, "a bound", &size) &&
           is_fixed_at(size, number);
}

wk_tensor *wk_arange_dynamic(wk_tensor *start, wk_tensor *end, wk_tensor *step)
{
    API_CALL;
    if (!READY(start, end, step) || !check_bound(start, "the start") ||
        !check_bound(end, "the end") || !check_bound(step, "the step") ||
        !check_steps(start, end, step))
        return NULL;
    wk_dtype dtype = result_dtype(INPUTS(start, end, step));
    if (dtype == WK_FLOAT64 && start->is_number && end->is_number && step->is_number)
        dtype = WK_FLOAT32;
    if (dtype == WK_BOOL)
        return fail_null(WK_ERROR_DTYPE, "the bounds are bool; they must be numbers");
    wk_scope *scope = wk_scope_open();
    this_thread.grad_disabled = true;
    wk_tensor *bounds[] = {start, end, step};
    for (int i = 0; i < COUNT_OF(bounds); i++)
        bounds[i] = wk_to(wk_to(wk_reshape(bounds[i], WK_NO_DIMS), dtype),
                          is_floating(dtype) ? WK_FLOAT64 : WK_INT64);
    extent count;
    if (failed() || !extent_in(count_steps(bounds[0], bounds[1], bounds[2]), "the count", &count))
        return wk_scope_return(scope, NULL);
    wk_tensor *values = wk_type_as(positions_below(count), bounds[0]);
    values = is_plainly(step, 1) ? values : wk_mul(values, bounds[2]);
    values = is_plainly(start, 0) ? values : wk_add(values, bounds[0]);
    return wk_scope_return(scope, wk_to(values, dtype));
}

static wk_tensor *linspace_of(double start, double end, extent steps, const wk_tensor_opts *opts)
{
    wk_tensor_opts options = READ_OPTS(wk_tensor_opts, opts);
    range_attrs attrs = {dtype_or(&options, WK_FLOAT32), steps, .start = start, .end = end};
    if (!is_floating(attrs.dtype)) {
        attrs.start = trunc(start);
        attrs.end = trunc(end);
    }
    return finish_creation(apply_on(device_or(&options, WK_CPU), &linspace_op, NULL, 0, &attrs),
                           &options);
}

wk_tensor *wk_linspace(double start, double end, int64_t steps, const wk_tensor_opts *opts)
{
    API_CALL;
    return linspace_of(start, end, fixed_extent(steps), opts);
}

wk_tensor *wk_linspace_dynamic(double start, double end, wk_tensor *steps,
                               const wk_tensor_opts *opts)
{
    API_CALL;
    extent count;
    return READY(steps) && extent_in(steps, "the number of steps", &count)
               ? linspace_of(start, end, count, opts)
               : NULL;
}

static wk_tensor *eye_of(extents shape, const wk_tensor_opts *opts)
{
    wk_tensor_opts options = READ_OPTS(wk_tensor_opts, opts);
    wk_scope *scope = wk_scope_open();
    wk_tensor *ones =
        full_on(device_or(&options, WK_CPU), shape, dtype_or(&options, WK_FLOAT32), 1);
    return wk_scope_return(scope, finish_creation(wk_tril(wk_triu(ones, 0), 0), &options));
}

wk_tensor *wk_eye(int64_t rows, int64_t columns, const wk_tensor_opts *opts)
{
    API_CALL;
    return eye_of(fixed_extents(WK_DIMS(rows, columns)), opts);
}

wk_tensor *wk_eye_dynamic(wk_tensor *rows, wk_tensor *columns, const wk_tensor_opts *opts)
{
    API_CALL;
    extents shape = {.count = 2};
    if (!READY(rows, columns) || !extent_in(rows, "the number of rows", &shape.items[0]) ||
        !extent_in(columns, "the number of columns", &shape.items[1]))
        return NULL;
    return eye_of(shape, opts);
}

static bool check_has_labels(const wk_tensor *labels)
{
    return labels->numel > 0 ||
           fail(WK_ERROR_ARGUMENT, "there are no labels to count the classes from");
}

static extent count_classes(wk_tensor *labels)
{
    extent largest = fixed_extent(0);
    if (check_has_labels(labels))
        extent_in(wk_max(labels), "the largest label", &largest);
    return extent_plus(extent_max(largest, fixed_extent(0)), 1);
}

static bool check_class_count(wk_dims classes, wk_dims unused, const char *role)
{
    (void)unused;
    return classes.items[0] >= 1 ||
           fail(WK_ERROR_ARGUMENT, "there cannot be %" PRId64 " %s", classes.items[0], role);
}

static wk_tensor *one_hot_of(wk_tensor *labels, extent classes)
{
    if (!READY(labels) || !check_dtype_in(labels, DTYPE_BIT(WK_INT64), "the input") ||
        !check_rank_limit(labels->rank + 1) ||
        (!is_fixed_at(classes, -1) &&
         !check_sizes_with(check_class_count, EXTENTS(classes), NO_EXTENTS, "classes")))
        return NULL;
    wk_scope *scope = wk_scope_open();
    classes = is_fixed_at(classes, -1) ? count_classes(labels) : classes;
    wk_tensor *zeros =
        expanded_full(extents_with(extents_of(labels), labels->rank, classes), WK_INT64, 0);
    return wk_scope_return(scope,
                           wk_scatter(zeros, -1, wk_unsqueeze(labels, -1), wk_scalar_int(1)));
}

wk_tensor *wk_one_hot(wk_tensor *labels, int64_t num_classes)
{
    API_CALL;
    return one_hot_of(labels, fixed_extent(num_classes));
}

wk_tensor *wk_one_hot_dynamic(wk_tensor *labels, wk_tensor *num_classes)
{
    API_CALL;
    extent classes;
    if (!READY(labels, num_classes) || !extent_in(num_classes, "the number of classes", &classes))
        return NULL;
    return one_hot_of(labels, classes);
}
