#include "libtensor/ops/matmul.h"
#include "onnx_export/symbolics/matmul_nodes.h"

/* Expands `x` to the product's batch, if it may lack a size of that which matters. */
static term with_whole_batch(matrices x, extents product, bool all_matter)
{
    bool is_needed = false;
    for (int back = 3; back <= product.count; back++) {
        extent size = product.items[product.count - back];
        extent own = back <= x.shape.count ? x.shape.items[x.shape.count - back] : fixed_extent(1);
        is_needed |= !extent_same(own, size) && (all_matter || may_vanish(size));
    }
    product.items[product.count - 2] = product.items[product.count - 1] = fixed_extent(1);
    if (is_needed)
        x.values.value = onnx_expand(x.values.call, x.values.value, x.values.dtype, product);
    return x.values;
}

/* ONNX Runtime cannot broadcast a batch of 1 to one of 0, unless `b` is one matrix. And where the
 * inner size is 0, it gives the result the batch of `a`. */
matrices matrix_product(matrices a, matrices b)
{
    extents shape = product_extents(a.shape, b.shape);
    if (b.shape.count > 2) {
        a.values =
            with_whole_batch(a, shape, !surely_at_least(a.shape.items[a.shape.count - 1], 1));
        b.values = with_whole_batch(b, shape, false);
    }
    return (matrices){term_binary("MatMul", a.values, b.values), shape};
}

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
    wk_dtype dtype = product_dtype(call->expected[0]->dtype);
    matrices a = {{call, operand(call, 0), dtype}, call->inputs[0]->shape};
    matrices b = {{call, operand(call, 1), dtype}, call->inputs[1]->shape};
    set_result(call, matrix_product(a, b).values.value);
}

/* ONNX Runtime's quantizer takes a weight only as it is stored, and Gemm reads it so, but from a
 * matrix of inputs. The quantizer then transposes that weight in place, which would spoil it for
 * any other reader, so a shared one goes through a Transpose. */
static bool suits_gemm(const export_call *call)
{
    const onnx_value *x = call->inputs[0], *weight = call->inputs[1];
    if (!call->inputs[2] && call->opset < 11)
        return false;
    return x->rank == 2 ||
           (is_sole_use_of_initializer(call, 1) && may_emit(call, "Gemm") &&
            may_emit(call, "Reshape") && surely_at_least(extents_product(weight->shape, 0, 2), 1));
}

static onnx_value *linear_by_gemm(export_call *call, onnx_value *x, onnx_value *weight,
                                  onnx_value *bias)
{
    bool is_matrix = call->inputs[0]->rank == 2;
    if (!is_matrix)
        x = onnx_reshape(call, x, EXTENTS(fixed_extent(-1), call->inputs[1]->shape.items[1]));
    bool is_shared = is_initializer(weight) && may_emit(call, "Transpose") &&
                     !is_sole_use_of_initializer(call, 1);
    onnx_value *y =
        is_shared
            ? emit(call, "Gemm", VALUES(x, onnx_transpose(call, weight, WK_DIMS(1, 0)), bias), NULL)
            : emit(call, "Gemm", VALUES(x, weight, bias), WITH(INT_ATTR("transB", 1)));
    return is_matrix ? y : onnx_reshape(call, y, call->expected[0]->shape);
}

static void write_linear(export_call *call)
{
    onnx_value *x = operand(call, 0);
    onnx_value *weight = operand(call, 1);
    onnx_value *bias = operand(call, 2);
    if (suits_gemm(call)) {
        set_result(call, linear_by_gemm(call, x, weight, bias));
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
