#include "libtensor/ops/matmul.h"
#include "libtensor/cpu/batch.h"
#include "libtensor/cpu/vector/product.h"
#include "libtensor/dispatch/kernel.h"
#include "libtensor/os/parallel.h"

/* The first matrix in the last two dimensions. A vector is one row. */
static strided_matrix first_matrix(const wk_tensor *x)
{
    int last = x->rank - 1;
    if (last == 0)
        return (strided_matrix){x->data, 1, x->sizes[0], 0, x->strides[0]};
    return (strided_matrix){x->data, x->sizes[last - 1], x->sizes[last], x->strides[last - 1],
                            x->strides[last]};
}

/* A call of matmul or linear, as products of one shape. */
typedef struct product_batch {
    const op_call *call;
    product first;
    int rank;      /* the output's leading dimensions that count the products */
    int64_t count; /* of products */
    bool shares_b; /* then it is packed in the pack step, and else by each worker as it goes */
    const real *bias;
} product_batch;

static product_batch plan_batch(const op_call *call)
{
    const wk_tensor *left = call->inputs[0], *right = call->inputs[1], *output = call->outputs[0];
    strided_matrix a = first_matrix(left), b = first_matrix(right);
    if (call->op == &linear_op)
        b = transposed_matrix(b);

    /* Matrices of a that meet the same b, and follow each other evenly, are rows of one matrix. */
    int rank = output->rank > 2 ? output->rank - 2 : 0;
    for (; rank > 0 && broadcast_stride(right, output, rank - 1) == 0; rank--) {
        int64_t size = output->sizes[rank - 1], stride = broadcast_stride(left, output, rank - 1);
        if (a.rows == 1)
            a.row_stride = stride;
        else if (size != 1 && stride != a.rows * a.row_stride)
            break;
        a.rows *= size;
    }
    int64_t count = output->numel > 0;
    bool shares_b = true;
    for (int d = 0; d < rank; d++) {
        count *= output->sizes[d];
        shares_b &= broadcast_stride(right, output, d) == 0;
    }
    return (product_batch){call, plan_product(a, b), rank, count, shares_b, NULL};
}

/* A batch of a few large products is threaded within each. */
static int64_t batch_grain(const product_batch *batch)
{
    const product *p = &batch->first;
    int64_t outputs = max_int64(p->a.rows, TILE_ROWS) * round_up_to_vectors(p->b.columns);
    int64_t grain = ceil_div(ceil_div(GEMM_GRAIN, max_int64(outputs, 1)), max_int64(p->b.rows, 1));
    return grain == 1 && batch->count < parallel_workers() ? batch->count : grain;
}

static void prepare_matmul(op_call *call)
{
    product_batch batch = plan_batch(call);
    workspace packed = {0}, scratch = {0};
    if (batch.shares_b) {
        workspace_take(&packed, batch.first.packed_count, sizeof(real));
    } else {
        int workers = parallel_range_count(batch.count, batch_grain(&batch));
        workspace_take(&scratch, batch.first.packed_count, (size_t)workers * sizeof(real));
    }
    if (call->op == &linear_op) /* it shares b, so the scratch is free for a dense bias */
        workspace_take(&scratch, batch.first.b.columns, sizeof(real));
    call->packed_size = packed.size;
    call->scratch_size = scratch.size;
}

static void pack_matmul(const op_call *call)
{
    if (call->packed_size > 0 && call->outputs[0]->numel > 0)
        gemm_pack_parallel(call->packed, plan_batch(call).first.b);
}

static void run_products(void *context, int64_t begin, int64_t end, int worker)
{
    const product_batch *batch = context;
    const op_call *call = batch->call;
    const wk_tensor *output = call->outputs[0];
    real *packed =
        batch->shares_b ? call->packed : (real *)call->scratch + worker * batch->first.packed_count;
    for (int64_t i = begin; i < end; i++) {
        product p = batch->first;
        p.a.data += batch_offset(call->inputs[0], output, batch->rank, i);
        p.b.data += batch_offset(call->inputs[1], output, batch->rank, i);
        if (!batch->shares_b && p.packed_count > 0)
            gemm_pack_parallel(packed, p.b);
        run_product(&p, packed, batch->bias, (real *)output->data + i * p.a.rows * p.b.columns);
    }
}

static const real *dense_bias(const wk_tensor *bias, int64_t count, real *scratch)
{
    int64_t stride = bias->sizes[0] == 1 ? 0 : bias->strides[0];
    if (stride == 1)
        return bias->data;
    for (int64_t i = 0; i < count; i++)
        scratch[i] = ((const real *)bias->data)[i * stride];
    return scratch;
}

static void run_matmul(const op_call *call)
{
    product_batch batch = plan_batch(call);
    if (call->op == &linear_op && call->inputs[2])
        batch.bias = dense_bias(call->inputs[2], batch.first.b.columns, call->scratch);
    parallel_for(batch.count, batch.count > 1 ? batch_grain(&batch) : 1, run_products, &batch);
}

/* The product that gives output `index` of linear_backward. */
static product plan_gradient(const op_call *call, int index)
{
    static const real one = 1;
    strided_matrix grad = first_matrix(call->inputs[0]);
    if (index == 0)
        return plan_product(grad, first_matrix(call->inputs[2]));
    if (index == 2)
        return plan_product((strided_matrix){&one, 1, grad.rows, 0, 0}, grad);
    strided_matrix x = first_matrix(call->inputs[1]);
    return call->outputs[index]->contiguous ? plan_product(transposed_matrix(grad), x)
                                            : plan_product(transposed_matrix(x), grad);
}

static void prepare_linear_backward(op_call *call)
{
    int64_t most = 0;
    for (int i = 0; i < call->output_count; i++) {
        if (call->outputs[i])
            most = max_int64(most, plan_gradient(call, i).packed_count);
    }
    workspace scratch = {0};
    workspace_take(&scratch, most, sizeof(real));
    call->scratch_size = scratch.size;
}

static void run_linear_backward(const op_call *call)
{
    for (int i = 0; i < call->output_count; i++) {
        if (!call->outputs[i] || call->outputs[i]->numel == 0)
            continue;
        product p = plan_gradient(call, i);
        if (p.packed_count > 0)
            gemm_pack_parallel(call->scratch, p.b);
        run_product(&p, call->scratch, NULL, call->outputs[i]->data);
    }
}

const kernel PER_VARIANT(matmul_kernels)[] = {
    {&matmul_op, run_matmul, prepare_matmul, pack_matmul, .packed_inputs = 1U << 1},
    {&linear_op, run_matmul, prepare_matmul, pack_matmul, .packed_inputs = 1U << 1},
    {&linear_backward_op, run_linear_backward, .prepare = prepare_linear_backward},
    {0},
};
