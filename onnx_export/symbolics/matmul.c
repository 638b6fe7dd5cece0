#include "libtensor/ops/matmul.h"
#include "onnx_export/symbolic.h"

/* ONNX lacks MatMul for small integers, and ONNX Runtime for bfloat16. */
static wk_dtype product_dtype(wk_dtype dtype)
{
    if (dtype == WK_BFLOAT16)
        return WK_FLOAT32;
    return dtypes[dtype].kind == KIND_INTEGER && dtypes[dtype].size < 4 ? WK_INT32 : dtype;
}

/* Input `index` in that dtype, or NULL if it is absent. */
static onnx_value *operand(export_call *call, int index)
{
    return onnx_input_as(call, index, product_dtype(call->expected[0]->dtype));
}

static void set_result(export_call *call, onnx_value *result)
{
    wk_dtype dtype = call->expected[0]->dtype;
    call->outputs[0] = onnx_cast(call, result, product_dtype(dtype), dtype);
}

static void write_matmul(export_call *call)
{
    if (!is_floating(call->inputs[0]->dtype) && call->opset < 9)
        refuse(call, "MatMul takes no integers");
    onnx_value *a = operand(call, 0);
    onnx_value *b = operand(call, 1);
    set_result(call, emit(call, "MatMul", VALUES(a, b), NULL));
}

static void write_linear(export_call *call)
{
    onnx_value *x = operand(call, 0);
    onnx_value *weight = operand(call, 1);
    onnx_value *bias = operand(call, 2);
    if (call->inputs[0]->rank == 2 && (bias || call->opset >= 11)) {
        onnx_value *inputs[] = {x, weight, bias};
        set_result(call, emit(call, "Gemm", inputs, bias ? 3 : 2, WITH(INT_ATTR("transB", 1))));
        return;
    }
    onnx_value *product =
        emit(call, "MatMul", VALUES(x, onnx_transpose(call, weight, WK_DIMS(1, 0))), NULL);
    set_result(call, bias ? emit(call, "Add", VALUES(product, bias), NULL) : product);
}

const symbolic matmul_symbolics[] = {
    {&matmul_op, 7, .write = write_matmul},
    {&linear_op, 7, .write = write_linear},
    {0},
};
