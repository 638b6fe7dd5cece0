#ifndef LIBTENSOR_VULKAN_SHADERS_SOFTMAX_ARGS_H
#define LIBTENSOR_VULKAN_SHADERS_SOFTMAX_ARGS_H

#include "teams_args.h"

STRUCT(softmax_args)
{
    line_set lines; /* (x, y), or backward (y, the gradient of x, that of y) */
    team_plan teams;
};

#endif
