/* What the kernels of all elementwise ops share. Each one's `variant` is its operation. */
#ifndef LIBTENSOR_VULKAN_KERNELS_ELEMENTWISE_LAUNCH_H
#define LIBTENSOR_VULKAN_KERNELS_ELEMENTWISE_LAUNCH_H

#include "libtensor/vulkan/kernels/operands.h"
#include "libtensor/vulkan/shaders/elementwise_args.h"

typedef struct operation_options {
    const double *parameters;
    int parameter_count;
    const fault_text *faults;
    bool only_checks; /* nothing is written */
} operation_options;

void launch_operation(gpu *device, const op_call *call, operation_options options);

/* For an op whose attributes, if it has any, are all doubles. They are the parameters. */
void run_operation(gpu *device, const op_call *call);

#endif
