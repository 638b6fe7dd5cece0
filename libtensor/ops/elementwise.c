#include "libtensor/ops/elementwise.h"

#include <math.h>
#include <wick/copy.h>

#include "libtensor/base/scope.h"
#include "libtensor/dispatch/observer.h"
#include "libtensor/dispatch/write.h"

static int count_numbers(wk_tensor *const *operands, int count)
{
    int numbers = 0;
    for (int i = 0; i < count; i++)
        numbers += operands[i]->is_number;
    return numbers;
}

static wk_dtype promote_optional(wk_dtype a, wk_dtype b)
{
    if (a == WK_INFER_DTYPE || b == WK_INFER_DTYPE)
        return a == WK_INFER_DTYPE ? b : a;
    return promote_dtypes(a, b);
}

static bool outranks(wk_dtype later, wk_dtype earlier)
{
    return later != WK_INFER_DTYPE &&
           (earlier == WK_INFER_DTYPE || dtypes[later].kind > dtypes[earlier].kind);
}

wk_dtype result_dtype(wk_tensor *const *operands, int count)
{
    wk_dtype sized = WK_INFER_DTYPE;
    wk_dtype unsized = WK_INFER_DTYPE;
    wk_dtype numbers = WK_INFER_DTYPE;
    for (int i = 0; i < count; i++) {
        const wk_tensor *x = operands[i];
        wk_dtype *group = x->rank > 0 ? &sized : &unsized;
        if (x->is_number)
            group = &numbers;
        *group = promote_optional(*group, x->dtype);
    }
    if (failed())
        return WK_INFER_DTYPE;
    wk_dtype tensors = outranks(unsized, sized) ? unsized : sized;
    if (!outranks(numbers, tensors))
        return tensors;
    return tensors != WK_INFER_DTYPE && is_floating(numbers) ? WK_FLOAT32 : numbers;
}

bool infer_elementwise(op_call *call)
{
    wk_tensor *const *inputs = call->inputs;
    wk_dtype dtype = call->op->flags & OP_GIVES_BOOL ? WK_BOOL : inputs[0]->dtype;
    if (call->op->flags & OP_WIDE_NUMBERS && is_half(inputs[1]->dtype))
        dtype = inputs[1]->dtype;
    bool first_decides = true;
    for (int i = 1; i < call->input_count; i++)
        first_decides &= inputs[i]->rank == 0 || same_shape(inputs[i], inputs[0]);
    if (first_decides && is_dense(inputs[0]))
        return describe_output_like(call, 0, dtype, inputs[0]);

    wk_dims shape;
    if (!broadcast_shapes(inputs, call->input_count, &shape) ||
        !describe_output(call, 0, dtype, shape))
        return false;
    const wk_tensor *model = NULL;
    for (int i = 0; i < call->input_count; i++) {
        if (same_shape(inputs[i], call->outputs[0]) &&
            (!model || (!is_dense(model) && is_dense(inputs[i]))))
            model = inputs[i];
    }
    if (model)
        tensor_order_like(call->outputs[0], model);
    return true;
}

void elementwise_sizes(const op_call *call, extents *outputs)
{
    outputs[0] = extents_of(call->inputs[0]);
    for (int i = 1; i < call->input_count; i++)
        outputs[0] = extents_broadcast(outputs[0], extents_of(call->inputs[i]));
}

/* The dtype that the op computes in, or WK_INFER_DTYPE on failure. */
static wk_dtype common_dtype(const op_def *op, wk_tensor *const *operands, int count)
{
    bool alike = true;
    for (int i = 0; i < count; i++) {
        if (!CHECK_HANDLE(operands[i], tensor_kind, "tensor argument %d", i + 1) || failed())
            return WK_INFER_DTYPE;
        alike &= operands[i]->dtype == operands[0]->dtype;
    }
    wk_dtype dtype = alike ? operands[0]->dtype : result_dtype(operands, count);
    if (dtype != WK_INFER_DTYPE && op->flags & OP_TO_FLOATING && !is_floating(dtype))
        return count_numbers(operands, count) == count ? WK_FLOAT64 : WK_FLOAT32;
    return dtype;
}

static wk_tensor *apply_in_dtype(const op_def *op, wk_tensor *const *operands, int count,
                                 const void *attrs, bool in_place, wk_dtype dtype)
{
    wk_scope *scope = NULL; /* for converted copies, if there are any */
    wk_tensor *inputs[MAX_ELEMENTWISE_INPUTS];
    for (int i = 0; i < count; i++) {
        inputs[i] = operands[i];
        if (inputs[i]->dtype == dtype)
            continue;
        scope = scope ? scope : wk_scope_open();
        inputs[i] = wk_to(inputs[i], dtype);
    }
    wk_tensor *result = in_place ? apply_in_place(operands[0], op, inputs, count, attrs)
                                 : apply(op, inputs, count, attrs);
    if (result && count_numbers(operands, count) == count)
        result->is_number = true;
    return scope ? wk_scope_return(scope, result) : result;
}

/* Whether an operand is a number, or a tensor with no dimensions, that would be rounded to `dtype`.
 */
static bool has_other_scalar(wk_tensor *const *operands, int count, wk_dtype dtype)
{
    for (int i = 0; i < count; i++) {
        if (operands[i]->rank == 0 && operands[i]->dtype != dtype)
            return true;
    }
    return false;
}

/* The kernel takes a float32 scalar beside halves. A trace for a file holds the conversions
 * instead, and so does a tape that is to sum the scalar's gradient. */
static bool takes_wide_scalar(wk_tensor *const *operands, wk_dtype dtype)
{
    int scalar = operands[0]->dtype == dtype;
    return !is_tracing_plain_ops() && operands[!scalar]->dtype == dtype &&
           !is_recorded(&operands[scalar], 1);
}

static wk_tensor *promote_and_apply(const op_def *op, wk_tensor *const *operands, int count,
                                    const void *attrs, bool in_place)
{
    wk_dtype dtype = common_dtype(op, operands, count);
    if (dtype == WK_INFER_DTYPE)
        return NULL;
    if (!is_half(dtype) || !(op->flags & OP_WIDE_NUMBERS) ||
        !has_other_scalar(operands, count, dtype))
        return apply_in_dtype(op, operands, count, attrs, in_place, dtype);
    wk_scope *scope = wk_scope_open();
    if (takes_wide_scalar(operands, dtype)) {
        wk_tensor *inputs[2];
        for (int i = 0; i < 2; i++)
            inputs[i] = operands[i]->dtype == dtype ? operands[i] : wk_to(operands[i], WK_FLOAT32);
        return wk_scope_return(scope, in_place ? apply_in_place(operands[0], op, inputs, 2, attrs)
                                               : apply(op, inputs, 2, attrs));
    }
    wk_tensor *wide = apply_in_dtype(op, operands, count, attrs, in_place, WK_FLOAT32);
    return wk_scope_return(scope, in_place ? wide : wk_to(wide, dtype));
}

wk_tensor *elementwise(const op_def *op, wk_tensor *const *operands, int count, const void *attrs)
{
    return promote_and_apply(op, operands, count, attrs, false);
}

wk_tensor *elementwise_in_place(const op_def *op, wk_tensor *const *operands, int count,
                                const void *attrs)
{
    return promote_and_apply(op, operands, count, attrs, true);
}

bool check_value_fits(double value, wk_dtype dtype)
{
    if (!check_dtype(dtype))
        return false;
    int64_t element;
    store_real(dtype, &element, value);
    double stored = load_real(dtype, &element);
    bool fits = is_floating(dtype) ? isinf(stored) == isinf(value) : stored == trunc(value);
    return fits || dtype == WK_BOOL ||
           fail(WK_ERROR_ARGUMENT, "the value %g is beyond the range of %s", value,
                wk_dtype_name(dtype));
}

bool check_number_fits(const wk_tensor *x, wk_dtype dtype)
{
    if (failed() || !x->is_number || is_hollow(x) || x->dtype == dtype || is_floating(dtype))
        return !failed();
    return check_value_fits(load_real(x->dtype, x->data), dtype);
}
