#include "onnx_export/symbolics/reduce_nodes.h"

#include <math.h>

#include "libtensor/ops/reduce.h"
#include "onnx_export/lowering.h"
#include "onnx_export/positions.h"

term comparable_input(export_call *call)
{
    if (call->inputs[0]->dtype == WK_UINT64)
        refuse(call, "runtimes do not order uint64 values");
    return term_widened(input_term(call, 0));
}

term term_reduce(const char *type, term x, wk_dims axes, bool keepdims)
{
    if (axes.count > 0)
        x.value = onnx_reduce(x.call, type, x.value, axes, keepdims);
    return x;
}

static term reduce_call_dims(const char *type, term x)
{
    const reduce_attrs *attrs = x.call->attrs;
    return term_reduce(type, x, reduced_dims(attrs->dims), attrs->keepdim);
}

static void write_total(export_call *call)
{
    term x = term_widened(term_cast(input_term(call, 0), call->expected[0]->dtype));
    set_output(reduce_call_dims(call->row->onnx_type, x));
}

static void write_extreme(export_call *call)
{
    set_output(reduce_call_dims(call->row->onnx_type, comparable_input(call)));
}

/* ReduceMean is not defined for no elements, where the quotient is NaN. */
static void write_mean(export_call *call)
{
    const reduce_attrs *attrs = call->attrs;
    extent count = reduced_extent(call->inputs[0]->shape, attrs->dims);
    if (!may_vanish(count)) {
        write_total(call);
        return;
    }
    term sum = reduce_call_dims("ReduceSum", term_widened(input_term(call, 0)));
    set_output(term_div(sum, term_cast(term_extent(call, count), sum.dtype)));
}

/* A count, unlike a maximum, is defined for no elements. */
static term any_true(term x)
{
    return term_cast(reduce_call_dims("ReduceSum", term_cast(x, WK_INT64)), WK_BOOL);
}

static void write_any(export_call *call)
{
    set_output(any_true(input_term(call, 0)));
}

static void write_all(export_call *call)
{
    set_output(term_not(any_true(term_not(input_term(call, 0)))));
}

static void write_extreme_with_index(export_call *call)
{
    const reduce_attrs *attrs = call->attrs;
    term x = comparable_input(call);
    if (call->expected[0])
        set_output(reduce_call_dims(call->row->onnx_type, x));
    if (!attrs->dims)
        call->outputs[1] = onnx_int_scalar(call, 0);
    else if (call->expected[1])
        call->outputs[1] = emit(
            call, call->op == &max_dim_op ? "ArgMax" : "ArgMin", VALUES(x.value),
            WITH(INT_ATTR("axis", only_reduced_dim(attrs)), INT_ATTR("keepdims", attrs->keepdim)));
}

static void write_norm(export_call *call)
{
    const p_norm_attrs *attrs = call->attrs;
    if (attrs->p == 2 && attrs->reduce.dims) {
        write_total(call);
        return;
    }
    term x = term_widened(input_term(call, 0));
    if (attrs->p > 4 || attrs->p < -4) /* such powers of ordinary values overflow float32 */
        x = term_cast(x, WK_FLOAT64);
    term sum =
        reduce_call_dims("ReduceSum", term_binary("Pow", term_abs(x), term_number(x, attrs->p)));
    set_output(term_binary("Pow", sum, term_number(sum, 1 / attrs->p)));
}

/* Elements are divided by the sum of their magnitudes, so that no square leaves the range. Unlike a
 * maximum, that is defined for no elements, and unlike float64, every runtime has it. */
static void write_mean_square(export_call *call)
{
    const mean_square_attrs *attrs = call->attrs;
    term x = input_term(call, 0);
    double limit = ldexp(1, x.dtype == WK_FLOAT64 ? 1020 : 125);
    term scale = term_reduce("ReduceSum", term_abs(x), reduced_dims(attrs->reduce.dims), true);
    scale = term_clamp(scale, term_number(x, 1 / limit), term_number(x, limit));
    x = term_div(x, scale);
    term mean = term_div(reduce_call_dims("ReduceSum", term_mul(x, x)), input_term(call, 1));
    if (!attrs->reduce.keepdim)
        scale = reduce_call_dims("ReduceSum", scale);
    set_output(term_mul(attrs->root ? term_unary("Sqrt", mean) : term_mul(mean, scale), scale));
}

const symbolic reduce_symbolics[] = {
    {&sum_op, 7, write_total, "ReduceSum"},
    {&mean_op, 7, write_mean, "ReduceMean"},
    {&prod_op, 7, write_total, "ReduceProd"},
    {&amax_op, 7, write_extreme, "ReduceMax"},
    {&amin_op, 7, write_extreme, "ReduceMin"},
    {&any_op, 7, .write = write_any},
    {&all_op, 7, .write = write_all},
    {&max_dim_op, 7, write_extreme_with_index, "ReduceMax"},
    {&min_dim_op, 7, write_extreme_with_index, "ReduceMin"},
    {&norm_op, 7, write_norm, "ReduceL2"},
    {&mean_square_op, 7, .write = write_mean_square},
    {0},
};
