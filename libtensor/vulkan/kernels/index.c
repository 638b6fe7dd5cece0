#include "libtensor/vulkan/kernels/indexing.h"

#include "libtensor/cpu/convert.h"
#include "libtensor/cpu/lines.h"
#include "libtensor/ops/index.h"
#include "libtensor/vulkan/kernels/moves.h"

extern const shader index_check_shader, index_lines_shader, index_move_shader;

_Static_assert((int)AT_VALUES == INDEXED_VALUES && (int)AT_TABLE == INDEXED_TABLE &&
                   (int)AT_INDEX == INDEXED_INDEX,
               "as on the CPU");

/* One thread takes the items of a short line in turn, or those of a longer one if so many lines
 * have indices of their own that sorting them would cost more. */
enum {
    SHORT_LINE = 8,
    LONGER_LINE = 256,
    MANY_LINES = 1 << 12
};

const fault_text index_faults[] = {
    {WK_ERROR_INDEX, "index %lld is out of range for dimension %lld, of size %lld"}};

static indexed_dim dim_of(const op_call *call, const wk_tensor *table)
{
    int dim = ((const index_attrs *)call->attrs)->dim;
    return (indexed_dim){table->sizes[dim], dim, (int32_t)table->strides[dim]};
}

static void check_indices(gpu *device, const wk_tensor *index, const wk_tensor *wrapped,
                          indexed_dim dim)
{
    wk_tensor read = wrapped ? *index : distinct_part(index);
    index_check_args args = {WALK(device, &read, wrapped), dim, wrapped ? -dim.size : 0};
    launch_threads(device, read.numel,
                   &(launch){&index_check_shader, ARGS(args), .faults = index_faults});
}

static void run_wrap_index(gpu *device, const op_call *call)
{
    const wrap_index_attrs *attrs = call->attrs;
    check_indices(device, call->inputs[0], call->outputs[0],
                  (indexed_dim){attrs->size.concrete, attrs->dim, 0});
}

/* Its offsets count the places in all dimensions but those in a set. */
static wk_tensor counter_without(const wk_tensor *model, unsigned dims)
{
    wk_tensor part = collapse_dims(model, dims);
    return dense_tensor_over(part.data, WK_UINT8, &part);
}

static indexing plan_indexing(const op_call *call, const wk_tensor *table, const wk_tensor *values)
{
    indexing plan = {.dim = dim_of(call, table)};
    wk_tensor placed[INDEXED_OPERANDS];
    unsigned along = place_indexed_operands(call, table, values, placed);
    int order[WK_MAX_DIMS];
    tensor_memory_order(&placed[AT_VALUES], order);
    for (int i = 0; i < INDEXED_OPERANDS; i++)
        plan.operands[i] = placed[i];
    for (int d = 0; d < placed[AT_VALUES].rank; d++) {
        for (int i = 0; i < INDEXED_OPERANDS; i++) {
            plan.operands[i].sizes[d] = placed[i].sizes[order[d]];
            plan.operands[i].strides[d] = placed[i].strides[order[d]];
        }
        if (along >> order[d] & 1)
            plan.along |= 1U << d;
        else if (placed[AT_INDEX].strides[order[d]] == 0)
            plan.columns |= 1U << d;
    }
    plan.operands[AT_LINE] = counter_without(plan.operands, plan.along | plan.columns);
    plan.operands[AT_ITEM] = counter_without(plan.operands, plan.columns);
    return plan;
}

walk walk_without(const gpu *device, const indexing *plan, unsigned dims, int operand_count)
{
    wk_tensor parts[COUNT_OF(plan->operands)];
    const wk_tensor *operands[COUNT_OF(parts)];
    for (int i = 0; i < operand_count; i++) {
        parts[i] = collapse_dims(&plan->operands[i], dims);
        operands[i] = &parts[i];
    }
    return walk_over(device, operands, operand_count);
}

static void move_indexed(gpu *device, const indexing *plan, uint32_t step, address claims)
{
    bool moves = step != INDEX_CLEAR_CLAIMS && step != INDEX_CLAIM;
    int64_t size = element_size(plan->operands);
    index_move_args args = {
        walk_without(device, plan, moves ? 0 : plan->columns, 1 + (claims ? AT_ITEM : AT_INDEX)),
        plan->dim, claims, .element_size = (uint32_t)size};
    int length = walk_in_runs(&args.runs, size, (int)(LONGEST_RUN / size), plan->dim.stride);
    args.run_bytes = (uint32_t)(length * size);
    launch_threads(
        device, args.runs.count,
        &(launch){&index_move_shader, .constants = {step}, ARGS(args), .faults = index_faults});
}

static void run_gather(gpu *device, const op_call *call)
{
    indexing plan = plan_indexing(call, call->inputs[0], call->outputs[0]);
    if (call->outputs[0]->numel == 0)
        check_indices(device, call->inputs[1], NULL, plan.dim);
    else
        move_indexed(device, &plan, INDEX_GATHER, 0);
}

static void write_by_lines(gpu *device, const indexing *plan, bool accumulate)
{
    wk_dtype dtype = plan->operands[AT_TABLE].dtype;
    wk_dtype variant = !accumulate ? WK_FLOAT32 : is_floating(dtype) ? dtype : WK_INT64;
    index_lines_args args = {walk_without(device, plan, plan->along, INDEXED_OPERANDS),
                             walk_without(device, plan, ~plan->along, INDEXED_OPERANDS), plan->dim};
    launch_threads(device, args.lines.count,
                   &(launch){&index_lines_shader, variant, .constants = {dtype, accumulate},
                             ARGS(args), .faults = index_faults});
}

/* Of the items that name a place, the last one writes. */
static void write_by_claims(gpu *device, const indexing *plan)
{
    address claims = take_scratch(device, (size_t)(plan->operands[AT_LINE].numel * plan->dim.size) *
                                              sizeof(uint32_t));
    for (uint32_t step = INDEX_CLEAR_CLAIMS; step <= INDEX_SCATTER_CLAIMED; step++)
        move_indexed(device, plan, step, claims);
}

/* Whether the items of a line all have one value, so that it is no matter which comes last. */
static bool repeats_along(const indexing *plan)
{
    const wk_tensor *values = &plan->operands[AT_VALUES];
    for (int d = 0; d < values->rank; d++) {
        if (plan->along >> d & 1 && values->strides[d] != 0)
            return false;
    }
    return true;
}

static bool has_short_lines(const indexing *plan, bool accumulate)
{
    int64_t lines = plan->operands[AT_LINE].numel;
    return plan->operands[AT_ITEM].numel / lines <=
           (accumulate && lines >= MANY_LINES ? LONGER_LINE : SHORT_LINE);
}

static void run_scatter(gpu *device, const op_call *call)
{
    const wk_tensor *x = call->inputs[0], *index = call->inputs[1], *output = call->outputs[0];
    bool accumulate = ((const index_attrs *)call->attrs)->accumulate;
    bool is_in_place = output->data == x->data;
    if (!is_in_place)
        launch_copy(device, output, x);
    indexing plan = plan_indexing(call, output, call->inputs[2]);
    if (plan.operands[AT_VALUES].numel == 0 || output->numel == 0) {
        check_indices(device, index, NULL, plan.dim);
        return;
    }
    if (is_in_place || call->overwritten)
        check_indices(device, index, NULL, plan.dim);
    if (!accumulate && repeats_along(&plan))
        move_indexed(device, &plan, INDEX_SCATTER, 0);
    else if (has_short_lines(&plan, accumulate))
        write_by_lines(device, &plan, accumulate);
    else if (accumulate)
        launch_indexed_sums(device, &plan);
    else
        write_by_claims(device, &plan);
}

static const char *decline_scatter(const gpu *device, const op_call *call)
{
    wk_tensor placed[INDEXED_OPERANDS];
    place_indexed_operands(call, call->outputs[0], call->inputs[2], placed);
    if (placed[AT_VALUES].numel > INT32_MAX)
        return "it writes 2^31 elements or more";
    return ((const index_attrs *)call->attrs)->accumulate &&
                   placed[AT_VALUES].dtype == WK_FLOAT64 && !traits_of(device)->has_float64
               ? "the device has no float64"
               : NULL;
}

const gpu_kernel index_gpu_kernels[] = {
    {&index_select_op, run_gather, .moves_bits = true},
    {&embedding_op, run_gather, .moves_bits = true},
    {&gather_op, run_gather, .moves_bits = true},
    {&index_write_op, run_scatter, decline_scatter, .moves_bits = true},
    {&scatter_op, run_scatter, decline_scatter, .moves_bits = true},
    {&wrap_index_op, .run = run_wrap_index},
    {0},
};
