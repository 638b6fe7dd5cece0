/* Attention that stores no scores. The backward pass takes two launches: one finds each query's
 * softmax statistics again, and one all three gradients. */
#include "libtensor/ops/attention.h"

#include "libtensor/cpu/batch.h"
#include "libtensor/tensor/dims.h"
#include "libtensor/vulkan/launch.h"
#include "libtensor/vulkan/shaders/attention_args.h"

extern const shader attention_shader, attention_backward_shader, attention_merge_shader;

enum {
    FILLING_GROUPS = 256, /* enough for the largest GPUs */
    UNSPLIT_TILES = 4,    /* take less time than a launch that merges */
    MOST_CHUNKS = 4,
    MOST_TRIPS = 30000, /* through a thread's loops */
    WIDEST_HEAD = 16384
};

typedef struct attention_job {
    gpu *device;
    const wk_tensor *whole; /* it has the result's shape */
    attention_args args;
    uint32_t rows, chunks; /* the CONSTANTs of attention_tiles.glsl */
    int group_size;
} attention_job;

static bool has_whole_quads(const gpu *device, const wk_tensor *x)
{
    int last = x->rank - 1;
    bool whole = x->sizes[last] % 4 == 0 && x->strides[last] == 1 &&
                 address_of(device, x) % (address)(4 * element_size(x)) == 0;
    for (int d = 0; d < last; d++)
        whole &= x->sizes[d] == 1 || x->strides[d] % 4 == 0;
    return whole || x->numel == 0;
}

/* `x` if its rows can be read four elements at a time, and else such a copy. */
static wk_tensor in_quads(gpu *device, const wk_tensor *x)
{
    if (has_whole_quads(device, x))
        return *x;
    int last = x->rank - 1;
    wk_dims shape = shape_of(x);
    shape.items[last] = 4 * groups_for(x->sizes[last], 4);
    wk_tensor copy = scratch_tensor(device, x->dtype, shape);
    copy.contiguous = copy.numel == x->numel;
    copy.sizes[last] = x->sizes[last];
    copy.numel = x->numel;
    launch_copy(device, &copy, x);
    return copy;
}

static void describe_operand(attention_job *job, int index, const wk_tensor *x)
{
    const wk_tensor *whole = job->whole;
    int rank = whole->rank - 2;
    head_matrices *m = &job->args.operands[index];
    *m = (head_matrices){address_of(job->device, x),
                         .row_stride = (int32_t)broadcast_stride(x, whole, rank),
                         .column_stride = (int32_t)broadcast_stride(x, whole, rank + 1),
                         .sharing = rank > 0 ? (uint32_t)heads_sharing(x, whole) : 1};
    for (int d = 0; d < rank; d++)
        m->strides[d] = (int32_t)broadcast_stride(x, whole, rank - 1 - d);
    if (index != SCORE_MASK) {
        m->rows = (uint32_t)x->sizes[x->rank - 2];
        m->columns = (uint32_t)x->sizes[x->rank - 1];
    }
}

static attention_job describe_job(gpu *device, const op_call *call, const wk_tensor *whole)
{
    const attention_attrs *attrs = call->attrs;
    const wk_tensor *mask = call->inputs[ATTENTION_MASK];
    int rank = whole->rank - 2;
    attention_job job = {device, whole,
                         .args = {.rank = (uint32_t)rank,
                                  .heads = (uint32_t)dims_product(shape_of(whole), 0, rank),
                                  .is_causal = attrs->causal,
                                  .dtype = whole->dtype,
                                  .mask_dtype = mask ? mask->dtype : WK_BOOL,
                                  .scale = (float)attrs->scale}};
    for (int d = 0; d < rank; d++)
        job.args.sizes[d] = divisor_of(whole->sizes[rank - 1 - d]);
    job.args.operands[SCORE_MASK].sharing = job.args.operands[RESULT_GRAD].sharing = 1;
    for (int i = 0; i < call->input_count; i++) {
        if (!call->inputs[i])
            continue;
        wk_tensor x = i == ATTENTION_MASK ? *mask : in_quads(device, call->inputs[i]);
        describe_operand(&job, i, &x);
    }
    for (int i = 0; i < call->output_count; i++)
        describe_operand(&job, FIRST_OUTPUT + i, call->outputs[i]);
    return job;
}

/* When decoding, the heads that share a cache count as one head's queries, and so read it once. */
static void join_heads(attention_args *args)
{
    head_matrices *all = args->operands;
    if (args->rank == 0 || args->is_causal || all[QUERIES].rows != 1)
        return;
    uint32_t count = all[KEYS].sharing;
    while (all[KEYS].sharing % count != 0 || all[VALUES].sharing % count != 0)
        count--;
    all[KEYS].sharing /= count;
    all[VALUES].sharing /= count;
    head_matrices *by_query[] = {&all[QUERIES], &all[SCORE_MASK], &all[FIRST_OUTPUT]};
    for (int i = 0; i < COUNT_OF(by_query); i++) {
        by_query[i]->rows = count;
        by_query[i]->row_stride = by_query[i]->strides[0];
        by_query[i]->strides[0] = (int32_t)((int64_t)by_query[i]->strides[0] * count);
    }
    args->sizes[0] = divisor_of(args->sizes[0].size / count);
    args->heads /= count;
}

/* A group owns 64 rows where that leaves enough groups, and else 16. It keeps `sums` sums for each
 * of `columns` columns, and more threads share them where they would not fit in registers. */
static void choose_tiles(attention_job *job, int64_t own_rows, int64_t columns, int sums)
{
    int64_t chunks = groups_for(columns, CHUNK_COLUMNS);
    job->chunks = chunks > 2 ? MOST_CHUNKS : chunks == 2 ? 2 : 1;
    job->args.column_blocks = (uint32_t)max_int64(groups_for(chunks, job->chunks), 1);
    bool is_large = own_rows > 32 && job->args.heads * groups_for(own_rows, 64) >= FILLING_GROUPS;
    job->rows = !is_large ? 1 : job->chunks * sums > 2 ? 2 : 4;
    job->group_size = job->rows == 2 ? 256 : 128;
}

/* The rows that a side meets are split where groups are few, or where loops would run too long. */
static attention_side share_out(const attention_job *job, int own, int met)
{
    const head_matrices *all = job->args.operands;
    int64_t blocks = groups_for(all[own].rows, job->rows * job->group_size / TEAM_LANES);
    int64_t groups = blocks * job->args.heads * job->args.column_blocks;
    int64_t tiles = max_int64(groups_for(all[met].rows, TILE_ROWS), 1);
    int64_t trips_in_tile = (all[KEYS].columns + all[VALUES].columns) / 3 + 40 * job->chunks + 64;
    int64_t in_split = MOST_TRIPS / trips_in_tile;
    if (tiles > UNSPLIT_TILES && groups > 0 && groups < FILLING_GROUPS)
        in_split = min_int64(in_split, groups_for(tiles, 2 * FILLING_GROUPS / groups));
    int64_t splits = groups_for(tiles, in_split);
    return (attention_side){(uint32_t)blocks, (uint32_t)splits, (uint32_t)(in_split * TILE_ROWS),
                            (uint32_t)(groups * splits)};
}

/* Room for `count` floats of each split and head. */
static address take_parts(const attention_job *job, int side, int64_t count)
{
    return take_scratch(job->device, (size_t)count * job->args.sides[side].splits *
                                         job->args.heads * sizeof(float));
}

static void take_statistics(attention_job *job)
{
    job->args.statistics = take_parts(job, QUERIES, 4 * (int64_t)job->args.operands[QUERIES].rows);
}

static void take_output_parts(attention_job *job, int output, int side)
{
    const head_matrices *m = &job->args.operands[FIRST_OUTPUT + output];
    if (job->args.sides[side].splits > 1)
        job->args.parts[output] = take_parts(job, side, (int64_t)m->rows * m->columns);
}

static void launch_tiles(const attention_job *job, const shader *code, int64_t groups,
                         bool for_backward)
{
    launch_groups(job->device, groups,
                  &(launch){code,
                            WK_FLOAT32,
                            job->group_size,
                            {job->rows, job->chunks, for_backward},
                            ARGS(job->args)});
}

static void merge_parts(attention_job *job, int output, uint32_t merges)
{
    const head_matrices *m = &job->args.operands[FIRST_OUTPUT + output];
    int64_t elements =
        (int64_t)job->args.heads * m->rows * (merges == MERGES_STATISTICS ? 1 : m->columns);
    job->args.merged_output = (uint32_t)output;
    if (job->args.sides[output == QUERIES ? QUERIES : KEYS].splits > 1)
        launch_threads(
            job->device, elements * TEAM_LANES,
            &(launch){&attention_merge_shader, WK_FLOAT32, .constants = {merges}, ARGS(job->args)});
}

static void run_attention(gpu *device, const op_call *call)
{
    if (call->outputs[0]->numel == 0)
        return;
    attention_job job = describe_job(device, call, call->outputs[0]);
    attention_args *args = &job.args;
    join_heads(args);
    choose_tiles(&job, args->operands[QUERIES].rows, args->operands[VALUES].columns, 1);
    args->sides[QUERIES] = share_out(&job, QUERIES, KEYS);
    if (args->sides[QUERIES].splits > 1)
        take_statistics(&job);
    take_output_parts(&job, 0, QUERIES);
    launch_tiles(&job, &attention_shader, args->sides[QUERIES].groups, false);
    merge_parts(&job, 0, MERGES_RESULTS);
}

static void find_statistics(attention_job *job)
{
    attention_args *args = &job->args;
    choose_tiles(job, args->operands[QUERIES].rows, 1, 1);
    args->sides[QUERIES] = share_out(job, QUERIES, KEYS);
    take_statistics(job);
    launch_tiles(job, &attention_shader, args->sides[QUERIES].groups, true);
    merge_parts(job, QUERIES, MERGES_STATISTICS);
}

static void run_attention_backward(gpu *device, const op_call *call)
{
    const wk_tensor *grad = call->inputs[ATTENTION_GRAD];
    if (grad->numel == 0) {
        for (int i = QUERIES; i <= VALUES; i++)
            launch_fill(device, call->outputs[i], 0);
        return;
    }
    attention_job job = describe_job(device, call, grad);
    attention_args *args = &job.args;
    const head_matrices *all = args->operands;
    find_statistics(&job);
    choose_tiles(&job, max_int64(all[QUERIES].rows, all[KEYS].rows),
                 max_int64(all[KEYS].columns, all[VALUES].columns), 2);
    args->sides[QUERIES] = share_out(&job, QUERIES, KEYS);
    args->sides[KEYS] = share_out(&job, KEYS, QUERIES);
    for (int i = QUERIES; i <= VALUES; i++)
        take_output_parts(&job, i, i == QUERIES ? QUERIES : KEYS);
    launch_tiles(&job, &attention_backward_shader,
                 (int64_t)args->sides[QUERIES].groups + args->sides[KEYS].groups, false);
    for (int i = QUERIES; i <= VALUES; i++)
        merge_parts(&job, i, MERGES_GRADS);
}

static const char *decline_attention(const gpu *device, const op_call *call)
{
    (void)device;
    const wk_tensor *key = call->inputs[ATTENTION_KEY], *value = call->inputs[ATTENTION_VALUE];
    if (key->dtype == WK_FLOAT64)
        return "its kernel takes no float64";
    return max_int64(key->sizes[key->rank - 1], value->sizes[value->rank - 1]) > WIDEST_HEAD
               ? "its heads have over 16384 features"
               : NULL;
}

const gpu_kernel attention_gpu_kernels[] = {
    {&attention_op, run_attention, .decline = decline_attention},
    {&attention_backward_op, run_attention_backward, .decline = decline_attention},
    {0},
};
