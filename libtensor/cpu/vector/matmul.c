#include "libtensor/ops/matmul.h"
#include "libtensor/cpu/batch.h"
#include "libtensor/cpu/convert_row.h"
#include "libtensor/cpu/vector/product.h"
#include "libtensor/dispatch/kernel.h"
#include "libtensor/os/parallel.h"

/* The first matrix in the last two dimensions. A vector is one row. */
static strided_matrix first_matrix(const wk_tensor *x)
{
    int last = x->rank - 1;
    if (last == 0)
        return (strided_matrix){x->data, 1, x->sizes[0], 0, x->strides[0], x->dtype};
    return (strided_matrix){x->data,          x->sizes[last - 1],
                            x->sizes[last],   x->strides[last - 1],
                            x->strides[last], x->dtype};
}

/* A call of matmul or linear, as products of one shape. */
typedef struct product_batch {
    const op_call *call;
    product first;
    int rank;      /* the output's leading dimensions that count the products */
    int64_t count; /* of products */
    bool shares_b; /* then it is packed in the pack step, and else by each worker as it goes */
    const real *bias;
    real *packings, *rooms; /* each worker's */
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
    return (product_batch){call, plan_product(a, b), rank, count, .shares_b = shares_b};
}

/* A batch of a few large products is threaded within each. */
static int64_t batch_grain(const product_batch *batch)
{
    const product *p = &batch->first;
    int64_t outputs = max_int64(p->a.rows, TILE_ROWS) * round_up_to_vectors(p->b.columns);
    int64_t grain = ceil_div(ceil_div(GEMM_GRAIN, max_int64(outputs, 1)), max_int64(p->b.rows, 1));
    return grain == 1 && batch->count < parallel_workers() ? batch->count : grain;
}

static real *take_rooms(workspace *space, const product *p)
{
    bool needed = holds_halves(p->a.dtype) || holds_halves(p->b.dtype);
    return needed ? workspace_take(space, product_room_count(p), parallel_workers() * sizeof(real))
                  : NULL;
}

static const wk_tensor *bias_of(const op_call *call)
{
    return call->op == &linear_op ? call->inputs[2] : NULL;
}

static int64_t bias_stride(const wk_tensor *bias)
{
    return bias->sizes[0] == 1 ? 0 : bias->strides[0];
}

static bool is_dense_bias(const wk_tensor *bias)
{
    return bias_stride(bias) == 1 && bias->dtype == REAL_DTYPE;
}

/* Returns the place for a dense bias. */
static real *lay_out(product_batch *batch, workspace *space)
{
    int workers = batch->shares_b ? 0 : parallel_range_count(batch->count, batch_grain(batch));
    batch->packings =
        workspace_take(space, batch->first.packed_count, (size_t)workers * sizeof(real));
    batch->rooms = take_rooms(space, &batch->first);
    const wk_tensor *bias = bias_of(batch->call);
    return workspace_take(space, bias && !is_dense_bias(bias) ? batch->first.b.columns : 0,
                          sizeof(real));
}

static void prepare_matmul(op_call *call)
{
    product_batch batch = plan_batch(call);
    workspace packed = {0}, scratch = {0};
    workspace_take(&packed, batch.shares_b ? batch.first.packed_count : 0, sizeof(real));
    lay_out(&batch, &scratch);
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
        batch->shares_b ? call->packed : batch->packings + worker * batch->first.packed_count;
    for (int64_t i = begin; i < end; i++) {
        product p = batch->first;
        p.a = shifted_matrix(p.a, batch_offset(call->inputs[0], output, batch->rank, i));
        p.b = shifted_matrix(p.b, batch_offset(call->inputs[1], output, batch->rank, i));
        p.c_dtype = output->dtype;
        p.room = batch->rooms ? batch->rooms + worker * product_room_count(&p) : NULL;
        if (!batch->shares_b && p.packed_count > 0)
            gemm_pack_parallel(packed, p.b);
        run_product(&p, packed, batch->bias,
                    element_at(output->data, i * p.a.rows * p.b.columns, output->dtype));
    }
}

/* It takes those that lie evenly, along the batch's last dimension, at once. */
static void run_small_batch(void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    const product_batch *batch = context;
    const wk_tensor *left = batch->call->inputs[0], *right = batch->call->inputs[1];
    const wk_tensor *output = batch->call->outputs[0];
    const product *p = &batch->first;
    int last = batch->rank - 1;
    for (int64_t i = begin, count; i < end; i += count) {
        count = min_int64(output->sizes[last] - i % output->sizes[last], end - i);
        run_small_products(shifted_matrix(p->a, batch_offset(left, output, batch->rank, i)),
                           broadcast_stride(left, output, last),
                           shifted_matrix(p->b, batch_offset(right, output, batch->rank, i)),
                           broadcast_stride(right, output, last),
                           (real *)output->data + i * p->a.rows * p->b.columns, count);
    }
}

static const real *dense_bias(const wk_tensor *bias, int64_t count, real *room)
{
    if (is_dense_bias(bias))
        return bias->data;
    convert_row((strided_row){(char *)room, sizeof(real), REAL_DTYPE},
                (strided_row){bias->data, bias_stride(bias) * element_size(bias), bias->dtype},
                count);
    return room;
}

static void run_matmul(const op_call *call)
{
    product_batch batch = plan_batch(call);
    real *bias_room = lay_out(&batch, &(workspace){call->scratch, 0});
    if (bias_of(call))
        batch.bias = dense_bias(bias_of(call), batch.first.b.columns, bias_room);
    bool are_small = !batch.shares_b && is_small_product(batch.first.a, batch.first.b);
    parallel_for(batch.count, batch.count > 1 ? batch_grain(&batch) : 1,
                 are_small ? run_small_batch : run_products, &batch);
}

/* A single column gets its bias after the product, and is not to be rounded before that. */
static operand_set halves_of_linear(const op_call *call)
{
    return call->inputs[2] && call->inputs[1]->sizes[0] == 1 ? ~OUTPUT_BIT(0) : all_operands(call);
}

/* The product that gives output `index` of linear_backward. */
static product plan_gradient(const op_call *call, int index)
{
    static const real one = 1;
    strided_matrix grad = first_matrix(call->inputs[0]);
    if (index == 0)
        return plan_product(grad, first_matrix(call->inputs[2]));
    if (index == 2)
        return plan_product((strided_matrix){&one, 1, grad.rows, 0, 0, REAL_DTYPE}, grad);
    strided_matrix x = first_matrix(call->inputs[1]);
    return call->outputs[index]->contiguous ? plan_product(transposed_matrix(grad), x)
                                            : plan_product(transposed_matrix(x), grad);
}

static void prepare_linear_backward(op_call *call)
{
    for (int i = 0; i < call->output_count; i++) {
        if (!call->outputs[i])
            continue;
        product p = plan_gradient(call, i);
        p.c_dtype = call->outputs[i]->dtype;
        workspace scratch = {0};
        workspace_take(&scratch, product_slab_count(&p), sizeof(real));
        take_rooms(&scratch, &p);
        call->scratch_size = scratch.size > call->scratch_size ? scratch.size : call->scratch_size;
    }
}

static void run_linear_backward(const op_call *call)
{
    for (int i = 0; i < call->output_count; i++) {
        if (!call->outputs[i] || call->outputs[i]->numel == 0)
            continue;
        product p = plan_gradient(call, i);
        p.c_dtype = call->outputs[i]->dtype;
        workspace scratch = {call->scratch, 0};
        real *slab = workspace_take(&scratch, product_slab_count(&p), sizeof(real));
        p.room = take_rooms(&scratch, &p);
        run_product_in_slabs(&p, slab, call->outputs[i]->data);
    }
}

const kernel PER_VARIANT(matmul_kernels)[] = {
    {&matmul_op, run_matmul, prepare_matmul, pack_matmul, .packed_inputs = 1U << 1,
     TAKES_HALVES(all_operands)},
    {&linear_op, run_matmul, prepare_matmul, pack_matmul, .packed_inputs = 1U << 1,
     TAKES_HALVES(halves_of_linear)},
    {&linear_backward_op, run_linear_backward, prepare_linear_backward, TAKES_HALVES(all_operands)},
    {0},
};
