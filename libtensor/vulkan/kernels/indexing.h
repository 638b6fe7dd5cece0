/* What the kernels that index share. */
#ifndef LIBTENSOR_VULKAN_KERNELS_INDEXING_H
#define LIBTENSOR_VULKAN_KERNELS_INDEXING_H

#include "libtensor/cpu/indexed.h"
#include "libtensor/vulkan/launch.h"
#include "libtensor/vulkan/shaders/index_args.h"

extern const fault_text index_faults[];

/* A call's operands, with their dimensions in the order in which the CPU visits them. */
typedef struct indexing {
    wk_tensor operands[AT_ITEM + 1];
    indexed_dim dim;

    /* Sets of dimensions: those that stand for the indexed one, and those that the index repeats
     * along. The others tell lines apart. */
    unsigned along, columns;
} indexing;

/* Walks all dimensions but those in a set. */
walk walk_without(const gpu *device, const indexing *plan, unsigned dims, int operand_count);

/* Adds the values to the table, however often an index repeats. */
void launch_indexed_sums(gpu *device, const indexing *plan);

#endif
