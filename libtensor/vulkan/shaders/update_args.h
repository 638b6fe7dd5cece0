#ifndef LIBTENSOR_VULKAN_SHADERS_UPDATE_ARGS_H
#define LIBTENSOR_VULKAN_SHADERS_UPDATE_ARGS_H

#include "operands_args.h"

ENUMERATOR(RULE_CONSTANT, 5);

ENUMERATOR(SGD_RULE, 1);
ENUMERATOR(ADAM_RULE, 2);
ENUMERATOR(RMSPROP_RULE, 3);
ENUMERATOR(ADAGRAD_RULE, 4);

/* As in update_attrs. A share is what a new value counts for in an average. */
STRUCT(update_args)
{
    walked_operands operands;
    host_number lr, weight_decay, kept;
    host_number momentum, share;
    host_number square_decay, square_share, root_scale, square_offset, eps;
    uint32_t nesterov, maximize;
};

#endif
