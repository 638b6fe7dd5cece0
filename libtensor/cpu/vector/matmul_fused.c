/* A plan's linear layer. Its weight is packed once, so the register tile always pays. */
#include "libtensor/cpu/staging.h"
#include "libtensor/cpu/vector/gemm.h"
#include "libtensor/ops/matmul.h"

enum {
    INPUT,
    WEIGHT,
    BIAS,
    RESIDUAL
};

static const real *stage(const wk_tensor *x, workspace *space)
{
    void *room = take_contiguous(space, x);
    return space->memory ? read_contiguous(x, room) : NULL;
}

static void multiply(const op_call *call, workspace *space)
{
    const fused_linear_attrs *attrs = call->attrs;
    const wk_tensor *output = call->outputs[0];
    int64_t columns = call->inputs[WEIGHT]->sizes[0], depth = call->inputs[WEIGHT]->sizes[1];
    const real *x = stage(call->inputs[INPUT], space);
    const real *bias = stage(call->inputs[BIAS], space);
    const real *residual = stage(call->inputs[RESIDUAL], space);
    if (!space->memory || output->numel == 0)
        return;
    gemm_parallel(&(gemm_problem){.rows = output->numel / columns,
                                  .columns = columns,
                                  .depth = depth,
                                  .a = {.data = x, .row_stride = depth, .step = 1},
                                  .b = gemm_packed(call->packed, depth, columns),
                                  .c = output->data,
                                  .c_stride = columns,
                                  .bias = bias,
                                  .addend = residual,
                                  .addend_stride = columns,
                                  .clamps = attrs->clamps,
                                  .lowest = (real)attrs->lowest,
                                  .highest = (real)attrs->highest});
}

static void prepare_fused_linear(op_call *call)
{
    const wk_tensor *weight = call->inputs[WEIGHT];
    workspace packed = {0}, scratch = {0};
    workspace_take(&packed, gemm_packed_count(weight->sizes[1], weight->sizes[0]), sizeof(real));
    multiply(call, &scratch);
    call->packed_size = packed.size;
    call->scratch_size = scratch.size;
}

static void pack_fused_linear(const op_call *call)
{
    const wk_tensor *w = call->inputs[WEIGHT];
    if (w->numel > 0)
        gemm_pack_parallel(call->packed, (strided_matrix){w->data, w->sizes[1], w->sizes[0],
                                                          w->strides[1], w->strides[0]});
}

static void run_fused_linear(const op_call *call)
{
    multiply(call, &(workspace){.memory = call->scratch});
}

const kernel PER_VARIANT(matmul_fused_kernels)[] = {
    {&fused_linear_op, run_fused_linear, prepare_fused_linear, pack_fused_linear,
     .packed_inputs = 1U << WEIGHT, .replaced_inputs = 1U << WEIGHT},
    {0},
};
