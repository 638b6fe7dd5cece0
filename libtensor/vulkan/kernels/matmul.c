#include "libtensor/ops/matmul.h"

#include "libtensor/vulkan/kernels/product_launch.h"

static void run_matmul(gpu *device, const op_call *call)
{
    launch_product(device, &(gpu_product){call->outputs[0], call->inputs[0], .b = call->inputs[1]});
}

/* A vector is one row. */
static wk_tensor as_matrices(const wk_tensor *x)
{
    return x->rank > 1 ? *x : matrix_in(x, 0, 1, x->sizes[0], 0, x->strides[0]);
}

static void run_linear(gpu *device, const op_call *call)
{
    wk_tensor y = as_matrices(call->outputs[0]), x = as_matrices(call->inputs[0]);
    wk_tensor weight = transposed_view(call->inputs[1]);
    gpu_product product = {&y, &x, &weight, .bias = call->inputs[2]};
    if (call->op == &fused_linear_op) {
        const fused_linear_attrs *attrs = call->attrs;
        product.residual = call->inputs[3];
        product.clamps = attrs->clamps;
        product.lowest = attrs->lowest;
        product.highest = attrs->highest;
    }
    launch_product(device, &product);
}

static const char *decline_fused_linear(const gpu *device, const op_call *call)
{
    (void)device;
    const fused_linear_attrs *attrs = call->attrs;
    return attrs->activation.function.row ? "it holds an activation of the CPU's" : NULL;
}

static void run_linear_backward(gpu *device, const op_call *call)
{
    const wk_tensor *grad = call->inputs[0], *x = call->inputs[1], *weight = call->inputs[2];
    const wk_tensor *x_grad = call->outputs[0], *weight_grad = call->outputs[1];
    const wk_tensor *bias_grad = call->outputs[2];
    wk_tensor features = transposed_view(grad);
    if (x_grad)
        launch_product(device, &(gpu_product){x_grad, grad, .b = weight});
    if (weight_grad)
        launch_product(device, &(gpu_product){weight_grad, &features, x, .row_sums = bias_grad});
    else if (bias_grad)
        launch_row_sums(device, bias_grad, &features);
}

const gpu_kernel matmul_gpu_kernels[] = {
    {&matmul_op, .run = run_matmul},
    {&linear_op, .run = run_linear},
    {&fused_linear_op, run_linear, .decline = decline_fused_linear},
    {&linear_backward_op, .run = run_linear_backward},
    {0},
};
