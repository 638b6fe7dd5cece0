/* A few rows meet the packed levels. For more, slabs of the weight are unpacked for the ordinary
 * product. The input is never rounded. */
#include "libtensor/ops/blocks.h"

#include "libtensor/tensor/dims.h"
#include "libtensor/vulkan/kernels/moves.h"
#include "libtensor/vulkan/kernels/padding.h"
#include "libtensor/vulkan/kernels/product_launch.h"
#include "libtensor/vulkan/shaders/blocks_args.h"

extern const shader block_dots_shader, block_unpack_shader;

enum {
    FEW_ROWS = 16,
    ROW_TILE = 4,
    DEEPEST_DOTS = 1 << 21, /* beyond which a thread would loop for too long */
    SLAB_ELEMENTS = 1 << 24
};

_Static_assert((int)CHUNK_LEVELS <= SMALLEST_BLOCK, "a chunk has one scale");

typedef struct block_job {
    block_weight weight;
    uint32_t bits, zeros;
    wk_tensor x, y; /* as matrices */
} block_job;

static address contiguous_address(gpu *device, const wk_tensor *x, address alignment)
{
    if (!x || (x->contiguous && address_of(device, x) % alignment == 0))
        return address_of(device, x);
    wk_tensor copy = scratch_tensor(device, x->dtype, shape_of(x));
    launch_copy(device, &copy, x);
    return address_of(device, &copy);
}

static wk_tensor rows_of(const wk_tensor *x)
{
    int64_t columns = x->sizes[x->rank - 1];
    return matrix_in(x, 0, x->numel / columns, columns, columns, 1);
}

static block_job start_job(gpu *device, const op_call *call)
{
    const wk_tensor *levels = call->inputs[BLOCKS_LEVELS], *zeros = call->inputs[BLOCKS_ZEROS];
    int bits = ((const blocks_attrs *)call->attrs)->bits;
    wk_tensor x = contiguous_as(device, call->inputs[BLOCKS_INPUT], WK_FLOAT32);
    block_job job = {.bits = (uint32_t)bits, .x = rows_of(&x), .y = rows_of(call->outputs[0])};
    job.zeros = !zeros ? ZEROS_ABSENT : is_floating(zeros->dtype) ? ZEROS_REAL : ZEROS_PACKED;
    job.weight.levels = contiguous_address(device, levels, LONGEST_RUN);
    job.weight.scales = contiguous_address(device, call->inputs[BLOCKS_SCALES], 1);
    job.weight.zeros = contiguous_address(device, zeros, 1);
    job.weight.filters = (uint32_t)levels->sizes[0];
    job.weight.blocks = (uint32_t)levels->sizes[1];
    job.weight.block_shift = divisor_of(levels->sizes[2] * 8 / bits).shift;
    return job;
}

static void multiply_few_rows(gpu *device, const block_job *job)
{
    wk_tensor x = job->x;
    int64_t rows = x.sizes[0], chunks = ceil_div(x.sizes[1], CHUNK_LEVELS);
    if (x.sizes[1] % CHUNK_LEVELS != 0 || address_of(device, &x) % LONGEST_RUN != 0) {
        pad_attrs zeros = no_padding(2, WK_PAD_CONSTANT, 0);
        x = scratch_tensor(device, WK_FLOAT32, WK_DIMS(rows, chunks * CHUNK_LEVELS));
        launch_pad(device, &x, &job->x, &zeros);
    }
    uint32_t tile = rows > 1 ? ROW_TILE : 1;
    int64_t team_size = min_int64(max_int64(chunks / 2, TEAM_FILTERS), GROUP_SIZE);
    block_dots_args args = {job->weight,
                            address_of(device, &x),
                            address_of(device, &job->y),
                            (uint32_t)rows,
                            (uint32_t)chunks,
                            1U << divisor_of(team_size).shift,
                            divisor_of(ceil_div(rows, tile))};
    launch_threads(
        device, ceil_div(job->weight.filters, TEAM_FILTERS) * args.row_tiles.size * args.team_size,
        &(launch){&block_dots_shader, .constants = {job->bits, job->zeros, tile}, ARGS(args)});
}

static void multiply_by_slabs(gpu *device, const block_job *job, const blocks_attrs *attrs)
{
    int64_t filters = job->weight.filters, rows = job->x.sizes[0];
    int64_t width = (int64_t)job->weight.blocks << job->weight.block_shift;
    int64_t most = min_int64(filters, ceil_div(SLAB_ELEMENTS, 4 * width) * 4);
    wk_tensor slab = scratch_tensor(device, WK_FLOAT32, WK_DIMS(most, width));
    for (int64_t first = 0; first < filters; first += most) {
        int64_t count = min_int64(most, filters - first);
        block_unpack_args args = {job->weight, address_of(device, &slab), (uint32_t)first,
                                  (uint32_t)(count * width / 4), divisor_of(width / 4)};
        launch_threads(
            device, args.count,
            &(launch){&block_unpack_shader, .constants = {job->bits, job->zeros}, ARGS(args)});
        wk_tensor weight = matrix_in(&slab, 0, count, attrs->depth, width, 1);
        wk_tensor flipped = transposed_view(&weight);
        wk_tensor part =
            matrix_in(attrs->transposed ? &job->x : &job->y, first, rows, count, filters, 1);
        if (attrs->transposed)
            launch_product(device, &(gpu_product){&job->y, &part, &weight,
                                                  .residual = first > 0 ? &job->y : NULL});
        else
            launch_product(device, &(gpu_product){&part, &job->x, .b = &flipped});
    }
}

static void run_block_linear(gpu *device, const op_call *call)
{
    const blocks_attrs *attrs = call->attrs;
    if (call->outputs[0]->numel == 0)
        return;
    block_job job = start_job(device, call);
    if (!attrs->transposed && job.x.sizes[0] <= FEW_ROWS && attrs->depth <= DEEPEST_DOTS)
        multiply_few_rows(device, &job);
    else
        multiply_by_slabs(device, &job, attrs);
}

const gpu_kernel blocks_gpu_kernels[] = {
    {&block_linear_op, .run = run_block_linear},
    {0},
};
