/* Adding at indices that repeat, in a fixed order. The items are sorted by their place in the
 * table, and one thread adds up those of each place and column. So that a frequent index cannot
 * make that long, earlier launches sum its items in a tree. */
#include "libtensor/tensor/dims.h"
#include "libtensor/vulkan/kernels/indexing.h"
#include "libtensor/vulkan/kernels/moves.h"

extern const shader index_merge_shader, index_sort_shader, index_sum_shader;

enum {
    MOST_TOP_TERMS = 2 * SUMMED_TERMS,
    SMALL_TILE = SORT_TILE / 4
};

/* Where one merge is needed anyway, smaller tiles are sorted sooner and on more cores. */
static uint32_t tile_for(int64_t count)
{
    int64_t needed = count <= SORT_TILE ? count : max_int64(SMALL_TILE, count / MERGED_RUNS + 1);
    return 1U << divisor_of(min_int64(needed, SORT_TILE)).shift;
}

static address sorted_entries(gpu *device, const walk *items, indexed_dim dim)
{
    size_t bytes = items->count * sizeof(uint64_t);
    index_sort_args tiles = {*items, dim, take_scratch(device, bytes), tile_for(items->count)};
    launch_groups(device, groups_for(items->count, tiles.tile),
                  &(launch){&index_sort_shader, ARGS(tiles), .faults = index_faults});
    address sorted = tiles.entries;
    address spare = items->count > tiles.tile ? take_scratch(device, bytes) : 0;
    for (int64_t run = tiles.tile; run < items->count; run *= MERGED_RUNS) {
        index_merge_args merge = {spare, sorted, items->count, divisor_of(run).shift};
        launch_threads(device, items->count, &(launch){&index_merge_shader, ARGS(merge)});
        sorted = merge.to;
        spare = merge.from;
    }
    return sorted;
}

/* Four if every item's columns lie in aligned runs of that many. */
static uint32_t take_lanes(walk *columns, const walk *items, const indexing *plan)
{
    const wk_tensor *values = &plan->operands[AT_VALUES];
    int64_t offsets = plan->dim.stride;
    for (uint32_t d = 0; d < items->rank; d++)
        offsets |= items->strides[d][AT_VALUES] | items->strides[d][AT_TABLE];
    return is_floating(values->dtype) ? walk_in_lanes(columns, element_size(values), offsets) : 1;
}

static void sum_level(gpu *device, index_sum_args *args, const launch *work, uint32_t level,
                      uint32_t span)
{
    uint32_t terms = args->count / span;
    args->level = level;
    args->span = span;
    args->threads = terms * args->columns.count;
    args->inner = divisor_of(args->terms_are_inner ? terms : args->columns.count);
    launch_threads(device, args->threads, work);
}

void launch_indexed_sums(gpu *device, const indexing *plan)
{
    walk items = walk_without(device, plan, plan->columns, INDEXED_OPERANDS);
    index_sum_args args = {walk_without(device, plan, ~plan->columns, 2),
                           sorted_entries(device, &items, plan->dim), .count = items.count,
                           .level_count = 1};
    args.terms_are_inner = items.strides[0][AT_VALUES] == 1;
    size_t row_bytes = args.columns.count * sizeof(uint64_t);
    wk_dtype dtype = plan->operands[AT_VALUES].dtype;
    uint32_t lanes = take_lanes(&args.columns, &items, plan);
    launch work = {&index_sum_shader, is_floating(dtype) ? dtype : WK_INT64,
                   .constants = {dtype, lanes}, ARGS(args)};
    int64_t line_length = items.count / plan->operands[AT_LINE].numel;
    for (uint32_t span = 1; line_length / span > MOST_TOP_TERMS; args.level_count++) {
        span *= SUMMED_TERMS;
        args.sums[args.level_count] = take_scratch(device, items.count / span * row_bytes);
        sum_level(device, &args, &work, args.level_count, span);
    }
    sum_level(device, &args, &work, 0, 1);
}
