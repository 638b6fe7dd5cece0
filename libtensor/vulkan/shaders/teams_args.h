#ifndef LIBTENSOR_VULKAN_SHADERS_TEAMS_ARGS_H
#define LIBTENSOR_VULKAN_SHADERS_TEAMS_ARGS_H

#include "args.h"

/* How threads share lines of elements. Each line is cut into parts, and each part goes to a team of
 * `width` threads that are `spacing` apart in their group. Both are powers of two. */
STRUCT(team_plan)
{
    uint32_t lines, line_length;
    uint32_t width, spacing;
    uint32_t parts, part_length;
    divisor groups_per_part;
};

/* The lines of several tensors along one dimension. */
STRUCT(line_set)
{
    walk starts;
    int32_t steps[WALK_OPERANDS];
};

#endif
