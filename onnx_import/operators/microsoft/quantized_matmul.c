/* Products of 8-bit matrices. */
#include "onnx_import/operators/microsoft/quantized_matmul.h"

static wk_tensor *common_scale(quantization a, quantization b)
{
    return wk_mul(wk_to(a.scale, WK_FLOAT32), wk_to(b.scale, WK_FLOAT32));
}

wk_tensor *dequantized_product(quantization a, quantization b, wk_tensor *bias)
{
    wk_tensor *sums = integer_product(a.levels, a.zero_point, b.levels, b.zero_point);
    wk_tensor *y = wk_mul(wk_to(sums, WK_FLOAT32), common_scale(a, b));
    return bias ? wk_add(y, bias) : y;
}

static void import_dynamic_quantize_matmul(import_call *call)
{
    wk_tensor *const *in = call->inputs;
    call->outputs[0] =
        dequantized_product(quantize_to_fit(in[0]), (quantization){in[1], in[2], in[3]}, in[4]);
}

static void import_matmul_integer_to_float(import_call *call)
{
    wk_tensor *const *in = call->inputs;
    quantization a = {integer_input(call, 0), in[2], in[4]};
    quantization b = {integer_input(call, 1), in[3], in[5]};
    call->outputs[0] = wk_type_as(dequantized_product(a, b, in[6]), in[2]);
}

static quantization gemm_operand(const import_call *call, int first, const char *flag)
{
    wk_tensor *levels = integer_input(call, first);
    check_rank(levels, 2, 2, "an operand");
    return (quantization){int_attribute(call, flag, 0) ? wk_t(levels) : levels,
                          call->inputs[first + 1], call->inputs[first + 2]};
}

/* The addend is in the steps of the product. Without a scale for it, the result is floating. */
static void import_qgemm(import_call *call)
{
    wk_tensor *addend = call->inputs[6], *y_scale = call->inputs[7], *y_zero = call->inputs[8];
    if (!y_scale != !y_zero)
        record_error(WK_ERROR_FORMAT, "y_scale and y_zero_point must come together");
    quantization a = gemm_operand(call, 0, "transA"), b = gemm_operand(call, 3, "transB");
    wk_tensor *sums = integer_product(a.levels, a.zero_point, b.levels, b.zero_point);
    sums = wk_to(addend ? wk_add(sums, addend) : sums, WK_FLOAT32);
    wk_tensor *scale = wk_mul(common_scale(a, b), wk_scalar(real_attribute(call, "alpha", 1)));
    if (y_scale && y_zero)
        give_integers(call, 0,
                      quantized_levels(wk_mul(sums, wk_div(scale, y_scale)), y_zero, y_zero->dtype),
                      y_zero->dtype);
    else
        call->outputs[0] = wk_mul(sums, scale);
}

const onnx_operator microsoft_matmul_operators[] = {
    {"DynamicQuantizeMatMul", 1, import_dynamic_quantize_matmul, 3, .optional_inputs = 2,
     .weights = INPUT(4), .quantized = INPUT(1) | INPUT(2) | INPUT(3)},
    {"MatMulIntegerToFloat", 1, import_matmul_integer_to_float, 4, .optional_inputs = 3,
     .quantized = ~INPUT(6)},
    {"QGemm", 1, import_qgemm, 6, .optional_inputs = 3, .attributes = "alpha transA transB",
     .quantized = ALL_INPUTS},
    {0},
};
