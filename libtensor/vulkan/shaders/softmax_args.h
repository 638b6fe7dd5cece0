#ifndef LIBTENSOR_VULKAN_SHADERS_SOFTMAX_ARGS_H
#define LIBTENSOR_VULKAN_SHADERS_SOFTMAX_ARGS_H

#include "teams_args.h"

/* Lines in several parts take two launches. */
ENUMERATOR(WHOLE_LINES, 0);
ENUMERATOR(TO_TOTALS, 1);
ENUMERATOR(FROM_TOTALS, 2);

STRUCT(softmax_args)
{
    line_set lines; /* (x, y), or backward (y, the gradient of x, that of y) */
    address totals; /* [lines, parts, 2] */
    team_plan teams;
};

#endif
