#ifndef LIBTENSOR_VULKAN_SHADERS_LABEL_LOSS_ARGS_H
#define LIBTENSOR_VULKAN_SHADERS_LABEL_LOSS_ARGS_H

#include "teams_args.h"

ENUMERATOR(FIND_LOSSES, 0);
ENUMERATOR(ADD_LOSSES, 1);   /* one group adds up the totals of those that found them */
ENUMERATOR(WEIGH_LABELS, 2); /* for the gradient of a mean over many samples */
ENUMERATOR(FIND_GRADIENT, 3);

STRUCT(label_loss_args)
{
    line_set lines;  /* (the scores, the contiguous labels, the gradient of the scores) */
    address weights; /* optional, and contiguous */
    address values;  /* the contiguous result, or its gradient */
    address totals;  /* for each group: the sum of its losses, and that of its labels' weights */
    int64_t ignore_index;

    /* A sample's target is `own_share` at its label, plus `even_share` at every class. */
    host_number own_share, even_share;
    team_plan teams;
    uint32_t classes, total_count;
    uint32_t is_reduced, is_mean;
};

#endif
