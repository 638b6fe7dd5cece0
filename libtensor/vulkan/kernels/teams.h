/* Sharing lines of elements among teams of threads, for the shaders that include teams.glsl. */
#ifndef LIBTENSOR_VULKAN_KERNELS_TEAMS_H
#define LIBTENSOR_VULKAN_KERNELS_TEAMS_H

#include "libtensor/vulkan/launch.h"
#include "libtensor/vulkan/shaders/teams_args.h"

/* The least that reaches `count`, or else `most`, which is one too. */
uint32_t power_of_two_for(int64_t count, uint32_t most);

typedef struct line_shape {
    int64_t count, length;
    int64_t neighbours; /* lines that lie side by side in memory; 0 if a line's own elements do */
    int64_t item_size;  /* the bytes that a thread reads of each of those */
    bool may_split;     /* into parts, whose results a second launch combines */
} line_shape;

team_plan plan_teams(line_shape shape);

/* For lines side by side whose parts need no combining: each thread gets four elements. */
team_plan plan_single_rounds(line_shape shape);

static inline int64_t group_count_of(const team_plan *teams)
{
    return teams->lines ? (int64_t)teams->groups_per_part.size * teams->parts : 0;
}

/* Why a line is too long to stay in one part, or NULL. */
const char *decline_long_line(int64_t length);

static inline int64_t length_along(const wk_tensor *x, int dim)
{
    return x->rank > 0 ? x->sizes[dim] : 1;
}

/* The operands have one rank, and the same sizes in all dimensions but `dim`. */
line_set lines_along(const gpu *device, const wk_tensor *const *operands, int count, int dim);

/* For lines that start as the first operand of `starts` says, and whose elements are `step` apart.
 * `x` is that operand. */
line_shape shape_of_lines(const wk_tensor *x, const walk *starts, int64_t length, int64_t step);

/* Whether load4 may read at each of an operand's offsets, leaving out the inner `skipped` sizes. */
bool is_aligned_to_fours(const walk *elements, int operand, uint32_t skipped);

/* Whether it may read all the lines of an operand. */
bool is_line_wide(const line_set *lines, int operand, int64_t length);

/* The address of what contiguous_as gives, or 0 for NULL. */
address contiguous_address(gpu *device, const wk_tensor *x, wk_dtype dtype);

#endif
