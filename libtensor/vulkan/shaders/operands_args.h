#ifndef LIBTENSOR_VULKAN_SHADERS_OPERANDS_ARGS_H
#define LIBTENSOR_VULKAN_SHADERS_OPERANDS_ARGS_H

#include "args.h"

ENUMERATOR(RUN_LENGTH, 4);

/* An operand's form is its dtype, combined with how a thread gets its elements. */
ENUMERATOR(ABSENT, 0);
ENUMERATOR(DTYPE_MASK, 15);
ENUMERATOR(AS_NUMBER, 16);
ENUMERATOR(ONE_BY_ONE, 32); /* a thread has one element, which may stand for a whole run */
ENUMERATOR(IN_RUNS, 64);
ENUMERATOR(IN_ONE_ROW, 128); /* for the first operand: the walk has one dimension */

STRUCT(walked_operands)
{
    walk elements;
    uint64_t numbers[WALK_OPERANDS]; /* the bits of each operand that is AS_NUMBER */
};

#endif
