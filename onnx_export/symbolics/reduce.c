#include "onnx_export/symbolics/reduce.h"

#include "libtensor/ops/reduce.h"
#include "onnx_export/lowering.h"

wk_dtype reducible_dtype(wk_dtype dtype)
{
    if (is_floating(dtype))
        return is_half(dtype) ? WK_FLOAT32 : dtype;
    return dtypes[dtype].size < 4 || dtype == WK_INT32 ? WK_INT32 : WK_INT64;
}

wk_dtype comparable_dtype(export_call *call, wk_dtype dtype)
{
    if (dtype == WK_UINT64)
        refuse(call, "runtimes do not order uint64 values");
    return reducible_dtype(dtype);
}

static onnx_value *input_as(export_call *call, wk_dtype dtype)
{
    return onnx_cast(call, call->inputs[0], call->inputs[0]->dtype, dtype);
}

static onnx_value *reduce_call_dims(export_call *call, const char *type, onnx_value *x)
{
    const reduce_attrs *attrs = call->attrs;
    return attrs->dims ? onnx_reduce(call, type, x, reduced_dims(attrs->dims), attrs->keepdim) : x;
}

static void write_reduction_in(export_call *call, wk_dtype working, wk_dtype result)
{
    onnx_value *reduced = reduce_call_dims(call, call->row->onnx_type, input_as(call, working));
    call->outputs[0] = onnx_cast(call, reduced, working, result);
}

static void write_total(export_call *call)
{
    wk_dtype dtype = call->expected[0]->dtype;
    write_reduction_in(call, reducible_dtype(dtype), dtype);
}

static void write_extreme(export_call *call)
{
    wk_dtype dtype = call->inputs[0]->dtype;
    write_reduction_in(call, comparable_dtype(call, dtype), dtype);
}

/* ReduceMean is not defined for no elements, where the quotient is NaN. */
static void write_mean(export_call *call)
{
    const reduce_attrs *attrs = call->attrs;
    const onnx_value *x = call->inputs[0];
    if (!call->lowering->target->may_be_empty) {
        write_total(call);
        return;
    }
    wk_dtype working = reducible_dtype(x->dtype);
    onnx_value *sum = reduce_call_dims(call, "ReduceSum", input_as(call, working));
    onnx_value *count =
        onnx_scalar(call, (double)reduced_count(onnx_shape(x), attrs->dims), working);
    call->outputs[0] =
        onnx_cast(call, emit(call, "Div", VALUES(sum, count), NULL), working, x->dtype);
}

/* A count, unlike a maximum, is defined for no elements. */
static onnx_value *any_true(export_call *call, onnx_value *x)
{
    onnx_value *count = reduce_call_dims(call, "ReduceSum", onnx_cast(call, x, WK_BOOL, WK_INT64));
    return onnx_cast(call, count, WK_INT64, WK_BOOL);
}

static void write_any(export_call *call)
{
    call->outputs[0] = any_true(call, call->inputs[0]);
}

static void write_all(export_call *call)
{
    onnx_value *any_false = any_true(call, emit(call, "Not", VALUES(call->inputs[0]), NULL));
    call->outputs[0] = emit(call, "Not", VALUES(any_false), NULL);
}

static void write_extreme_with_index(export_call *call)
{
    const reduce_attrs *attrs = call->attrs;
    wk_dtype dtype = call->inputs[0]->dtype, working = comparable_dtype(call, dtype);
    onnx_value *x = input_as(call, working);
    call->outputs[0] =
        onnx_cast(call, reduce_call_dims(call, call->row->onnx_type, x), working, dtype);
    if (!attrs->dims)
        call->outputs[1] = onnx_int_scalar(call, 0);
    else if (call->expected[1])
        call->outputs[1] = emit(
            call, call->op == &max_dim_op ? "ArgMax" : "ArgMin", VALUES(x),
            WITH(INT_ATTR("axis", only_reduced_dim(attrs)), INT_ATTR("keepdims", attrs->keepdim)));
}

static void write_norm(export_call *call)
{
    const norm_attrs *attrs = call->attrs;
    wk_dtype dtype = call->inputs[0]->dtype;
    /* High powers of ordinary values leave the range of float32. */
    wk_dtype working = attrs->p > 4 || attrs->p < -4 ? WK_FLOAT64 : reducible_dtype(dtype);
    if (attrs->p == 2 && attrs->reduce.dims) {
        write_total(call);
        return;
    }
    onnx_value *sizes = emit(call, "Abs", VALUES(input_as(call, working)), NULL);
    onnx_value *powers =
        emit(call, "Pow", VALUES(sizes, onnx_scalar(call, attrs->p, working)), NULL);
    onnx_value *sum = reduce_call_dims(call, "ReduceSum", powers);
    onnx_value *root =
        emit(call, "Pow", VALUES(sum, onnx_scalar(call, 1 / attrs->p, working)), NULL);
    call->outputs[0] = onnx_cast(call, root, working, dtype);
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
    {0},
};
