/* Convolutions and linear layers on bytes, as one product.
 *
 * The input is staged as a padded, channels-last image of dot operands, whose border holds the zero
 * point. A pixel of the result then has a pointer to its window's corner, and its sum takes some
 * `runs` of adjacent operands at fixed offsets from there. A linear layer is an image of one row,
 * with one run. A tile sums a few pixels for a panel of filters. In a depthwise layer each lane
 * has its own operands, and all else is the same.
 *
 * Levels are taken as unsigned and weights as signed, with zero points to match. With n terms,
 *
 *     sum (x - a)(w - b) = sum x w - a sum (w - b) - b sum x
 *
 * where the second term is each filter's starting value, and the last is rarely needed. */
#ifndef LIBTENSOR_CPU_INTEGER_INTEGER_LAYER_H
#define LIBTENSOR_CPU_INTEGER_INTEGER_LAYER_H

#include "libtensor/cpu/integer/rounding.h"
#include "libtensor/dispatch/kernel.h"

enum {
    TILE_PIXELS = 6,
    TILE_VECTORS = VEC_REGISTERS / 8,
    PANEL_FILTERS = TILE_VECTORS * VEC_WIDTH,
    IMAGE_SLACK = 16 /* operands that a load may read past the last pixel */
};

typedef ivec tile_sums[TILE_PIXELS][TILE_VECTORS];

/* One spatial axis. With fewer than three, the first ones have size 1. */
typedef struct layer_axis {
    int64_t size, padding, padded_size, result_size, kernel, stride, dilation;
    int64_t input_stride, image_stride; /* in elements */
} layer_axis;

typedef struct integer_layer {
    const op_call *call;
    layer_axis axes[MAX_SPATIAL_AXES];
    int64_t samples, channels, filters, pixels;
    bool is_depthwise, is_staged, suits_winograd;

    /* A depthwise layer counts as one group. Columns are filters, and some more to fill a vector.
     */
    int64_t groups, group_channels, group_filters, group_columns;
    int64_t runs, run_length, run_steps;

    /* Packed. For each panel, step and column, DOT_DEPTH bytes; if depthwise, w - b as an int32. */
    void *weights;
    int32_t *weight_sums, *weight_zeros; /* of w - b, and b, for each column */
    bool *has_weight_zeros;

    /* Scratch. Starts, scales and biases are for each column. */
    int64_t *run_offsets;
    dot_operand *image;
    void *input_copy, *residual_copy;
    int32_t *starts;
    float *scales, *biases;
    const uint8_t *residual;
    char *worker_memory; /* for Winograd's method */
} integer_layer;

#define pack_layer PER_VARIANT(pack_layer)
#define find_run_offsets PER_VARIANT(find_run_offsets)
#define stage_image PER_VARIANT(stage_image)
#define finish_pixels PER_VARIANT(finish_pixels)
#define compute_pixels PER_VARIANT(compute_pixels)

/* Fills the packed parts. */
void pack_layer(const integer_layer *layer);

void find_run_offsets(const integer_layer *layer);

/* Fills the image. `zero` is the input's zero point, as an unsigned level. */
void stage_image(const integer_layer *layer, int32_t zero);

enum {
    BLOCK_PIXELS = 16 * TILE_PIXELS
};

/* Some pixels of the result, whose operands stay in the cache while the panels pass. */
typedef struct pixel_block {
    int64_t first, count;
    const dot_operand *corners[BLOCK_PIXELS]; /* the last is repeated to fill its tile */
    int32_t sums[BLOCK_PIXELS];               /* of the windows, if the weights have zero points */
} pixel_block;

/* Computes a block's results for the panel that starts at `filter` of a group. */
void compute_pixels(const integer_layer *layer, const pixel_block *block, int64_t group,
                    int64_t filter);

/* Turns the sums of `count` pixels from `pixel` on, for the panel at `filter`, into results. The
 * layer has one group. */
void finish_pixels(const integer_layer *layer, tile_sums sums, int64_t filter, int64_t pixel,
                   int64_t count);

/* layer_winograd.c, which has code for one instruction set alone. */
enum {
    HAS_WINOGRAD = sizeof(dot_operand) == sizeof(int16_t),
    WINOGRAD_ROWS = 2,
    WINOGRAD_COLUMNS = 4,
    MOST_WINOGRAD_CHANNELS = (INT32_MAX >> 4) / (9 * 255 * 128)
};

#define USES_WINOGRAD(layer) (HAS_WINOGRAD && (layer)->suits_winograd)

size_t winograd_weight_size(const integer_layer *layer);
size_t winograd_worker_size(const integer_layer *layer);
void pack_winograd_filter(const integer_layer *layer, int64_t filter);
void run_winograd(const integer_layer *layer);

#endif
