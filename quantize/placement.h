/* Which values of a statically quantized model are in 8 bits, and on which grids. */
#ifndef QUANTIZE_PLACEMENT_H
#define QUANTIZE_PLACEMENT_H

#include "quantize/quantizer.h"

/* How a node that is no layer can work on values in 8 bits. */
typedef enum carrier_kind {
    CARRIES_NOTHING,
    CARRIES_MOVING,   /* it picks or moves elements, so its results keep the grid of its input */
    CARRIES_CLAMPING, /* it vanishes if that grid lies within its bounds */
    CARRIES_JOINING,  /* a sum, a mean or a concatenation */
    CARRIES_GATING    /* a product of two values, or an activation */
} carrier_kind;

typedef struct carrier {
    carrier_kind kind;
    int data_count; /* its first so many inputs are the data */
    interval bounds;
} carrier;

carrier carrier_of(quantizer *self, const onnx_node *node);

/* Sets each value's `stays_float`, once the ranges are known. */
bool find_drowning_grids(quantizer *self);

/* Sets each value's `demand` and `is_int8`. Call it again if more is left in float32. */
bool place_int8(quantizer *self);

/* The grid for a value that is calibrated. */
const grid *grid_of(quantizer *self, const onnx_value *value);

bool lies_within(const grid *levels, interval bounds);

#endif
