#ifndef LIBTENSOR_VULKAN_SHADERS_SCAN_ARGS_H
#define LIBTENSOR_VULKAN_SHADERS_SCAN_ARGS_H

#include "teams_args.h"

STRUCT(scan_args)
{
    line_set lines; /* (x, the result) */
    address totals; /* [lines, parts] */
    team_plan teams;
    uint32_t is_reversed;
    uint32_t finds_totals; /* and nothing else, in the first of two launches */
};

#endif
