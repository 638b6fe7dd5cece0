#ifndef LIBTENSOR_VULKAN_SHADERS_RECURRENT_ARGS_H
#define LIBTENSOR_VULKAN_SHADERS_RECURRENT_ARGS_H

#include "args.h"

/* What a launch of recurrent_step.comp or of its backward twin does after its product. */
ENUMERATOR(PHASE_CELL, 0);
ENUMERATOR(PHASE_RESET, 1);       /* for a GRU that resets first */
ENUMERATOR(PHASE_PROJECTION, 2);  /* for an LSTM that has one */
ENUMERATOR(PHASE_FIRST_STATE, 3); /* backward: it finishes the gradient of the initial h */

ENUMERATOR(SEGMENT_LANES, 32);

STRUCT(gate_function)
{
    uint32_t kind;
    float alpha, beta;
};

/* All is dense float32, and what the layer lacks is 0. */
STRUCT(direction_args)
{
    /* These have a row for each step of each sequence. The first four are the records, whose sums
     * start as the input's product. */
    address sums, old_h, memory, unprojected;
    address sums_grad, product_grad, projected_grad, peephole_grad;

    address weight_hh, bias_ih, bias_hh, peephole;
    gate_function activations[3];
    uint32_t is_reversed;
};

/* The dot products of one step, for each direction: a weight's rows with each sequence's operand.
 */
STRUCT(step_product)
{
    address weights[2], operands[2];
    uint32_t weight_stride, operand_stride, depth;
    uint32_t units; /* that get a result for each of their gates */
    uint32_t lanes; /* that share a dot product: whole segments */
};

STRUCT(recurrent_args)
{
    direction_args directions[2];
    step_product product;

    /* The states before and after the launch, or their gradients. An input of 0 is all zeros. */
    address h_in, c_in, h_out, c_out;

    address y, lengths; /* or the gradient of y */
    int32_t y_strides[3], length_stride;
    uint32_t length_dtype;

    uint32_t steps, batch, hidden, state;
    uint32_t rows_between_steps, rows_between_sequences;
    int32_t first_step, end_step; /* of the launch, in the order of their direction */
    uint32_t is_coupled;
    float clip;
};

#endif
