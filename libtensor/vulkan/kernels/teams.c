#include "libtensor/vulkan/kernels/teams.h"

#include "libtensor/cpu/lines.h"
#include "libtensor/tensor/dims.h"

/* A round is a trip through FOR_EACH_FOUR, in which a thread waits for memory once. */
enum {
    ENOUGH_GROUPS = 1024, /* to keep the largest cards busy */
    FEW_GROUPS = 128,
    FEW_ROUNDS = 4,
    ROUNDS_PER_LAUNCH = 8, /* that take about as long as another launch does */
    MOST_ROUNDS = 4096,    /* which leaves room for several passes under kernel.glsl's limit */
    USUAL_SUBGROUP = 32,
    CACHE_LINE_BYTES = 128,
    SECTOR_BYTES = 32 /* the least that memory delivers */
};

uint32_t power_of_two_for(int64_t count, uint32_t most)
{
    uint32_t power = 1;
    while (power < count && power < most)
        power *= 2;
    return power;
}

static int64_t groups_with(line_shape shape, uint32_t width)
{
    return groups_for(shape.count, GROUP_SIZE / width);
}

static int64_t rounds_with(line_shape shape, uint32_t width)
{
    return groups_for(shape.length, 4 * (int64_t)width);
}

/* Where lines abound, narrower teams spend less time on combining. */
static uint32_t width_along(line_shape shape, uint32_t width)
{
    while (width > USUAL_SUBGROUP && groups_with(shape, width / 2) >= ENOUGH_GROUPS &&
           rounds_with(shape, width / 2) <= FEW_ROUNDS)
        width /= 2;
    return width;
}

static uint32_t widest_spacing(line_shape shape)
{
    int64_t per_cache_line = groups_for(CACHE_LINE_BYTES, shape.item_size);
    return power_of_two_for(min_int64(shape.neighbours, per_cache_line), USUAL_SUBGROUP);
}

/* Fewer lines side by side make more groups and wider teams, which can save a second launch. */
static uint32_t spacing_across(line_shape shape, uint32_t widest)
{
    uint32_t spacing = widest_spacing(shape);
    for (; spacing > 1 && spacing * widest > GROUP_SIZE; spacing /= 2) {
        uint32_t width = GROUP_SIZE / spacing;
        int64_t rounds = rounds_with(shape, width),
                sectors = spacing * shape.item_size / SECTOR_BYTES;
        bool splits_anyway = shape.may_split && rounds > ROUNDS_PER_LAUNCH * sectors;
        bool gains = groups_with(shape, width) < FEW_GROUPS && sectors > 1 && !splits_anyway;
        if (!gains && (shape.may_split || rounds <= MOST_ROUNDS))
            break;
    }
    return spacing;
}

static int64_t rounds_per_part(line_shape shape, uint32_t width)
{
    int64_t rounds = rounds_with(shape, width), groups = max_int64(groups_with(shape, width), 1);
    if (!shape.may_split || rounds <= ROUNDS_PER_LAUNCH)
        return max_int64(rounds, 1);
    int64_t filling = groups_for(rounds, max_int64(ENOUGH_GROUPS / groups, 1));
    return min_int64(max_int64(filling, FEW_ROUNDS / 2), MOST_ROUNDS / 4);
}

static team_plan plan_with(line_shape shape, uint32_t width, uint32_t spacing, int64_t rounds)
{
    int64_t part_length = rounds * 4 * width;
    return (team_plan){.lines = (uint32_t)shape.count,
                       .line_length = (uint32_t)shape.length,
                       .width = width,
                       .spacing = spacing,
                       .parts = (uint32_t)max_int64(groups_for(shape.length, part_length), 1),
                       .part_length = (uint32_t)part_length,
                       .groups_per_part = divisor_of(groups_with(shape, width))};
}

team_plan plan_teams(line_shape shape)
{
    uint32_t widest = power_of_two_for(rounds_with(shape, 1), GROUP_SIZE);
    uint32_t spacing = shape.neighbours ? spacing_across(shape, widest) : 1;
    uint32_t width = shape.neighbours ? power_of_two_for(widest, GROUP_SIZE / spacing)
                                      : width_along(shape, widest);
    return plan_with(shape, width, spacing, rounds_per_part(shape, width));
}

team_plan plan_single_rounds(line_shape shape)
{
    uint32_t spacing = widest_spacing(shape);
    return plan_with(shape, power_of_two_for(rounds_with(shape, 1), GROUP_SIZE / spacing), spacing,
                     1);
}

const char *decline_long_line(int64_t length)
{
    return length > (int64_t)MOST_ROUNDS * 4 * GROUP_SIZE ? "it works along over 2^22 elements"
                                                          : NULL;
}

line_set lines_along(const gpu *device, const wk_tensor *const *operands, int count, int dim)
{
    line_set lines = {0};
    wk_tensor starts[WALK_OPERANDS];
    const wk_tensor *pointers[WALK_OPERANDS];
    for (int i = 0; i < count; i++) {
        starts[i] = collapse_dims(operands[i], 1U << dim);
        pointers[i] = &starts[i];
        lines.steps[i] =
            length_along(operands[i], dim) > 1 ? (int32_t)operands[i]->strides[dim] : 1;
    }
    lines.starts = walk_over(device, pointers, count);
    return lines;
}

line_shape shape_of_lines(const wk_tensor *x, const walk *starts, int64_t length, int64_t step)
{
    bool lie_side_by_side = starts->count > 1 && starts->strides[0][0] < step && step > 1;
    return (line_shape){starts->count, length, lie_side_by_side ? starts->sizes[0].size : 0,
                        .item_size = element_size(x)};
}

bool is_aligned_to_fours(const walk *elements, int operand, uint32_t skipped)
{
    for (uint32_t d = skipped; d < elements->rank; d++) {
        if (elements->sizes[d].size > 1 && elements->strides[d][operand] % 4 != 0)
            return false;
    }
    return elements->data[operand] % 16 == 0;
}

bool is_line_wide(const line_set *lines, int operand, int64_t length)
{
    return length % 4 == 0 && lines->steps[operand] == 1 &&
           is_aligned_to_fours(&lines->starts, operand, 0);
}

address contiguous_address(gpu *device, const wk_tensor *x, wk_dtype dtype)
{
    if (!x)
        return 0;
    wk_tensor dense = contiguous_as(device, x, dtype);
    return address_of(device, &dense);
}
