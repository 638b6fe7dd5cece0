#include "libtensor/vulkan/kernels/product_launch.h"

#include "libtensor/vulkan/kernels/product_work.h"

/* Of the dimension that is `back` from the end, where 1 is the last. `x` may be NULL. */
static int64_t stride_from_end(const wk_tensor *x, int back)
{
    return !x || x->rank < back || x->sizes[x->rank - back] == 1 ? 0 : x->strides[x->rank - back];
}

static void set_strides(product_args *args, const wk_tensor *const *operands)
{
    for (int i = 0; i < PRODUCT_OPERANDS; i++) {
        args->operands[i].outer[0] = (int32_t)stride_from_end(operands[i], i == PRODUCT_B ? 1 : 2);
        args->operands[i].inner[0] = (int32_t)stride_from_end(operands[i], i == PRODUCT_B ? 2 : 1);
    }
}

/* Matrices that meet the same b, and follow each other evenly, are rows of one matrix. */
static bool join_rows(product_args *args, const wk_tensor *const *operands, int back)
{
    const wk_tensor *c = operands[PRODUCT_C];
    int64_t size = c->sizes[c->rank - back], rows = args->phases[0].rows;
    for (int i = 0; i < PRODUCT_OPERANDS && size > 1; i++) {
        int64_t stride = stride_from_end(operands[i], back);
        if (i == PRODUCT_B ? stride != 0 : rows > 1 && stride != rows * args->operands[i].outer[0])
            return false;
    }
    for (int i = 0; i < PRODUCT_OPERANDS && rows == 1; i++) {
        if (i != PRODUCT_B)
            args->operands[i].outer[0] = (int32_t)stride_from_end(operands[i], back);
    }
    args->phases[0].rows = (uint32_t)(rows * size);
    return true;
}

/* Walks all dimensions but the last `inner`. */
static walk walk_batch(const gpu *device, const wk_tensor *const *operands, int inner)
{
    if (operands[PRODUCT_C]->rank == inner)
        return (walk){.count = 1};
    wk_tensor leading[PRODUCT_OPERANDS];
    const wk_tensor *list[PRODUCT_OPERANDS] = {0};
    for (int i = 0; i < PRODUCT_OPERANDS; i++) {
        if (!operands[i])
            continue;
        leading[i] = *operands[i];
        leading[i].rank = (int)max_int64(operands[i]->rank - inner, 0);
        leading[i].numel = dims_product(shape_of(operands[i]), 0, leading[i].rank);
        leading[i].contiguous = false;
        list[i] = &leading[i];
    }
    return walk_over(device, list, PRODUCT_OPERANDS);
}

#define SWAP(type, a, b) \
    do {                 \
        type kept = (a); \
        (a) = (b);       \
        (b) = kept;      \
    } while (0)

/* The transpose of C is that of B times that of A. */
static void transpose_work(product_work *work)
{
    product_args *args = &work->args;
    SWAP(uint32_t, args->phases[0].rows, args->columns);
    SWAP(wk_dtype, work->dtypes[PRODUCT_A], work->dtypes[PRODUCT_B]);
    SWAP(address, args->batch.data[PRODUCT_A], args->batch.data[PRODUCT_B]);
    SWAP(product_operand, args->operands[PRODUCT_A], args->operands[PRODUCT_B]);
    for (uint32_t d = 0; d < args->batch.rank; d++)
        SWAP(int32_t, args->batch.strides[d][PRODUCT_A], args->batch.strides[d][PRODUCT_B]);
    for (int i = 0; i < PRODUCT_OPERANDS; i++) {
        if (i != PRODUCT_A && i != PRODUCT_B)
            SWAP(int32_t, args->operands[i].outer[0], args->operands[i].inner[0]);
    }
}

/* There is a shader for few rows and none for few columns, and stores run along the columns. */
static bool is_better_transposed(const product_work *work)
{
    const product_args *args = &work->args;
    uint32_t rows = args->phases[0].rows;
    if (work->form == WITH_ROW_SUMS)
        return false;
    if (min_int64(rows, args->columns) <= FEW_ROWS && args->phases[0].depth > SHALLOW_DEPTH)
        return rows > FEW_ROWS;
    return args->operands[PRODUCT_C].outer[0] == 1;
}

static void multiply(gpu *device, const gpu_product *product)
{
    const wk_tensor *c = product->c, *a = product->a;
    const wk_tensor *operands[] = {c, a, product->b, product->bias, product->residual};
    product_work work = {.args = {.row_sums = address_of(device, product->row_sums),
                                  .columns = (uint32_t)c->sizes[c->rank - 1],
                                  .phases = {{.rows = (uint32_t)c->sizes[c->rank - 2],
                                              .depth = (uint32_t)a->sizes[a->rank - 1]}}},
                         .form = product->row_sums ? WITH_ROW_SUMS : PLAIN_PRODUCT,
                         .phase_count = 1};
    set_strides(&work.args, operands);
    int inner = 2;
    while (inner < c->rank && join_rows(&work.args, operands, inner + 1))
        inner++;
    work.args.batch = walk_batch(device, operands, inner);
    set_product_operands(device, &work, operands);
    set_product_clamp(&work, product->clamps, product->lowest, product->highest);
    if (is_better_transposed(&work))
        transpose_work(&work);
    product_phase *phase = work.args.phases;
    phase->row_sizes[0] = divisor_of(phase->rows);
    phase->depth_sizes[0] = divisor_of(phase->depth);
    launch_product_work(device, &work);
}

void launch_row_sums(gpu *device, const wk_tensor *sums, const wk_tensor *a)
{
    wk_tensor one = scratch_tensor(device, a->dtype, WK_DIMS(1));
    launch_fill(device, &one, 1);
    wk_tensor ones = matrix_in(&one, 0, a->sizes[1], 1, 0, 0);
    wk_tensor column = matrix_in(sums, 0, a->sizes[0], 1, 1, 1);
    if (column.numel > 0)
        multiply(device, &(gpu_product){&column, a, .b = &ones});
}

void launch_product(gpu *device, const gpu_product *product)
{
    if (product->c->numel > 0)
        multiply(device, product);
    else if (product->row_sums)
        launch_row_sums(device, product->row_sums, product->a);
}
