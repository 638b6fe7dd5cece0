#ifndef LIBTENSOR_VULKAN_SHADERS_CTC_ARGS_H
#define LIBTENSOR_VULKAN_SHADERS_CTC_ARGS_H

#include "args.h"

ENUMERATOR(MOST_CTC_STATES, 1536);

ENUMERATOR(CTC_LOSSES, 0);   /* a group for each sequence */
ENUMERATOR(CTC_PATHS, 1);    /* one for each sequence and direction */
ENUMERATOR(CTC_GRADIENT, 2); /* a thread for each element */

ENUMERATOR(BAD_INPUT_LENGTH, 0);
ENUMERATOR(BAD_TARGET_LENGTH, 1);
ENUMERATOR(BAD_CTC_LABEL, 2);
ENUMERATOR(BAD_TOTAL_LENGTH, 3);

/* All tensors but x are contiguous, and the integers are int64. */
STRUCT(ctc_args)
{
    address x, labels, input_lengths, target_lengths, grad, result;

    /* Logarithms of chances. Paths are [2, batch, frames, most_states]: of reaching a state and
     * emitting its class, and of going on from there to the end. */
    address paths, likelihoods;
    address offsets; /* int32: of each target in `labels` */

    int32_t strides[3];
    divisor batch, classes;
    uint32_t frames, most_states, blank;
    uint32_t label_count, is_padded;
};

#endif
