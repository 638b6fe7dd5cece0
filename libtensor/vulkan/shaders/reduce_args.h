#ifndef LIBTENSOR_VULKAN_SHADERS_REDUCE_ARGS_H
#define LIBTENSOR_VULKAN_SHADERS_REDUCE_ARGS_H

#include "teams_args.h"

ENUMERATOR(FOLD_SUM, 0);
ENUMERATOR(FOLD_PRODUCT, 1);
ENUMERATOR(FOLD_LARGEST, 2);
ENUMERATOR(FOLD_SMALLEST, 3);
ENUMERATOR(FOLD_SQUARES, 4);
ENUMERATOR(FOLD_POWERS, 5);

STRUCT(reduce_args)
{
    walk results;           /* (the first term of each, the result) */
    walk terms;             /* of one result */
    address indices;        /* optional: where each extreme was found */
    address totals;         /* [results, parts] of four numbers, where the terms are split */
    address divisor_tensor; /* optional, for squares */
    host_number operand;    /* what a sum is divided by, or the power */
    team_plan teams;
    uint32_t takes_root; /* of the squares */
};

#endif
