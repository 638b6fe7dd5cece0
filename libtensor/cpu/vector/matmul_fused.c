/* A plan's linear layer. A constant weight is packed once, so the register tile always pays. */
#include "libtensor/cpu/simd/vec_math.h"
#include "libtensor/cpu/staging.h"
#include "libtensor/cpu/vector/product.h"
#include "libtensor/ops/matmul.h"
#include "libtensor/os/parallel.h"

enum {
    INPUT,
    WEIGHT,
    BIAS,
    RESIDUAL
};

enum {
    FEW_ROWS = 4,
    ROW_SUMS = 4,
    SMALL_PRODUCT = 4096 /* multiply-adds */
};

static const void *stage(const wk_tensor *x, workspace *space)
{
    void *room = take_contiguous(space, x);
    return space->memory ? read_contiguous(x, room) : NULL;
}

static strided_matrix weight_matrix(const op_call *call)
{
    const wk_tensor *w = call->inputs[WEIGHT];
    return (strided_matrix){w->data,       w->sizes[1],   w->sizes[0],
                            w->strides[1], w->strides[0], w->dtype};
}

static int64_t count_rows(const op_call *call)
{
    return call->outputs[0]->numel / max_int64(call->inputs[WEIGHT]->sizes[0], 1);
}

/* A weight that changes is packed only where a plain product would pack it. */
static bool reads_weight_in_place(const op_call *call)
{
    strided_matrix b = weight_matrix(call);
    strided_matrix a = {NULL, count_rows(call), b.rows, b.rows, 1, b.dtype};
    return !call->packs_once && gemm_fits_in_place(b) && plan_product(a, b).packed_count == 0;
}

static void multiply(const op_call *call, workspace *space)
{
    const fused_linear_attrs *attrs = call->attrs;
    const wk_tensor *output = call->outputs[0];
    int64_t columns = call->inputs[WEIGHT]->sizes[0], depth = call->inputs[WEIGHT]->sizes[1];
    const void *x = stage(call->inputs[INPUT], space);
    const real *bias = stage(call->inputs[BIAS], space);
    const real *residual = stage(call->inputs[RESIDUAL], space);
    int64_t rows = count_rows(call);
    real *room = holds_halves(output->dtype)
                     ? workspace_take(space, gemm_room_count(rows, columns, depth),
                                      parallel_workers() * sizeof(real))
                     : NULL;
    if (!space->memory || output->numel == 0)
        return;
    gemm_right weight = gemm_packed(call->packed, depth, columns);
    weight.dtype = call->packed_dtype;
    if (reads_weight_in_place(call))
        weight = gemm_right_of(weight_matrix(call));
    const fused_activation *activation = &attrs->activation;
    gemm_parallel(
        &(gemm_problem){.rows = rows,
                        .columns = columns,
                        .depth = depth,
                        .a = {.data = x, .row_stride = depth, .step = 1, .dtype = output->dtype},
                        .b = weight,
                        .c = output->data,
                        .c_stride = columns,
                        .bias = bias,
                        .addend = activation->is_gradient ? NULL : residual,
                        .addend_stride = columns,
                        .clamps = attrs->clamps,
                        .lowest = (real)attrs->lowest,
                        .highest = (real)attrs->highest,
                        .c_dtype = output->dtype,
                        .room = room,
                        .activation = activation->function.row ? &activation->function : NULL,
                        .kept = activation->is_gradient ? residual : NULL});
}

static void prepare_fused_linear(op_call *call)
{
    const wk_tensor *weight = call->inputs[WEIGHT];
    workspace packed = {0}, scratch = {0};
    if (!reads_weight_in_place(call))
        workspace_take(&packed, gemm_packed_count(weight->sizes[1], weight->sizes[0]),
                       sizeof(real));
    multiply(call, &scratch);
    call->packed_size = packed.size;
    call->packed_dtype = call->packs_once ? weight->dtype : REAL_DTYPE;
    call->scratch_size = scratch.size;
}

static void pack_fused_linear(const op_call *call)
{
    if (call->packed_size > 0)
        gemm_pack_parallel(call->packed, weight_matrix(call));
}

/* ---- A few rows, and a small weight ---- */

/* Setting up the tile would take longer than this, and it has one sum where this has several, which
 * need not wait for each other. */
ALWAYS_INLINE vec row_times_columns(vec start, const real *x, const real *w, int64_t depth,
                                    int64_t stride)
{
    vec sums[ROW_SUMS] = {start};
    int64_t k = 0;
    for (; k + ROW_SUMS <= depth; k += ROW_SUMS) {
#pragma GCC unroll 4
        for (int i = 0; i < ROW_SUMS; i++, w += stride)
            sums[i] = vec_fma(vec_splat(x[k + i]), vec_load(w), sums[i]);
    }
    for (; k < depth; k++, w += stride)
        sums[0] = vec_fma(vec_splat(x[k]), vec_load(w), sums[0]);
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

static bool is_small(const op_call *call)
{
    const wk_tensor *x = call->inputs[INPUT], *weight = call->inputs[WEIGHT];
    const fused_linear_attrs *attrs = call->attrs;
    return call->packs_once && call->scratch_size == 0 && x->dtype == REAL_DTYPE &&
           call->packed_dtype == REAL_DTYPE && weight->numel > 0 &&
           x->numel <= FEW_ROWS * weight->sizes[1] && weight->sizes[0] <= TILE_COLUMNS &&
           x->numel * weight->sizes[0] <= SMALL_PRODUCT && !attrs->activation.is_gradient;
}

static void multiply_small(const op_call *call)
{
    const fused_linear_attrs *attrs = call->attrs;
    const wk_tensor *bias = call->inputs[BIAS], *residual = call->inputs[RESIDUAL];
    int64_t columns = call->inputs[WEIGHT]->sizes[0], depth = call->inputs[WEIGHT]->sizes[1];
    int64_t count = call->outputs[0]->numel;
    const real *x = call->inputs[INPUT]->data;
    real *y = call->outputs[0]->data;
    for (int64_t row = 0; row < count; row += columns, x += depth) {
        for (int64_t at = 0; at < columns; at += VEC_WIDTH) {
            vec sum = bias ? vec_load_up_to((real *)bias->data + at, columns - at) : vec_splat(0);
            sum = row_times_columns(sum, x, (real *)call->packed + at, depth,
                                    round_up_to_vectors(columns));
            if (residual)
                sum += vec_load_up_to((real *)residual->data + row + at, columns - at);
            if (attrs->clamps)
                sum = vec_clamp(sum, (real)attrs->lowest, (real)attrs->highest);
            vec_store_up_to(y + row + at, sum, columns - at);
        }
    }
    if (attrs->activation.function.row)
        activate(&attrs->activation.function, y, NULL, count);
}

static void run_fused_linear(const op_call *call)
{
    if (is_small(call))
        multiply_small(call);
    else
        multiply(call, &(workspace){.memory = call->scratch});
}

static operand_set halves_of_fused_linear(const op_call *call)
{
    return first_operands(call) | INPUT_BIT(WEIGHT);
}

const kernel PER_VARIANT(matmul_fused_kernels)[] = {
    {&fused_linear_op, run_fused_linear, prepare_fused_linear, pack_fused_linear,
     .packed_inputs = 1U << WEIGHT, .replaced_inputs = 1U << WEIGHT,
     TAKES_HALVES(halves_of_fused_linear)},
    {0},
};
