#ifndef LIBTENSOR_VULKAN_SHADERS_NORM_ARGS_H
#define LIBTENSOR_VULKAN_SHADERS_NORM_ARGS_H

#include "teams_args.h"

/* Which elements share their statistics. */
ENUMERATOR(BY_CHANNEL, 0);
ENUMERATOR(BY_GROUP, 1); /* of channels in one set */
ENUMERATOR(BY_ROW, 2);
ENUMERATOR(AS_GIVEN, 3); /* by channel, with a variance in place of the inverse deviation */

/* x is [sets, rows, channels], where a set is a sample if there are groups, and else the batch. */
STRUCT(norm_args)
{
    address x, result;
    address second;       /* the gradient, or an optional residual */
    address weight, bias; /* optional */
    address mean, inverse_std, unbiased_variance;

    /* [sets, parts, channels]. Forward: a part's mean less the set's first row, and its squared
     * deviations. Backward: the sums of the gradient, and of that times the normalized x. */
    address sums[2];
    address totals[2]; /* of those, backward: by channel, or weighted and by group */

    host_number eps, lowest, highest;
    team_plan teams;
    uint32_t rows, channels, parts, part_rows;
    divisor fours;              /* of channels in a row */
    divisor groups, group_size; /* without groups, each channel is one */
    uint32_t is_centered;
};

#endif
