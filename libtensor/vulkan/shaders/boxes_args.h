/* Maps between images in which each result comes from a box of the source: some taps along each
 * axis. With fewer than three axes, the last ones are not used. Axis 0 is the innermost. */
#ifndef LIBTENSOR_VULKAN_SHADERS_BOXES_ARGS_H
#define LIBTENSOR_VULKAN_SHADERS_BOXES_ARGS_H

#include "args.h"

ENUMERATOR(BOX_AXES, 3);

ENUMERATOR(BOX_MAX_POOL, 0);
ENUMERATOR(BOX_AVG_POOL, 1);
ENUMERATOR(BOX_MAX_POOL_BACKWARD, 2);
ENUMERATOR(BOX_AVG_POOL_BACKWARD, 3);
ENUMERATOR(BOX_RESIZE, 4);
ENUMERATOR(BOX_GRID_SAMPLE, 5);

/* It lists the terms of grid_scatter_op: for each tap and point in turn, a row of channels in `to`,
 * and the pixel that this belongs to in `positions`, as int64. The source has a value for each
 * point, and `from_size` is the image's. */
ENUMERATOR(BOX_GRID_SPREAD, 6);

STRUCT(pool_axis)
{
    divisor size, windows, stride, dilation;
    int32_t kernel, padding, padded_end; /* a kernel of 0 is adaptive */
    uint32_t divides_by_taps;
};

/* Each result has a row: its first tap and their count as int32, and then their weights. */
STRUCT(resize_axis_table)
{
    address rows;
    uint32_t row_bytes, has_weights;
};

ENUMERATOR(GRID_ZEROS, 0);
ENUMERATOR(GRID_BORDER, 1);
ENUMERATOR(GRID_REFLECTION, 2);

/* See grid_taps. The coefficients are short binary fractions, so float32 holds them exactly. */
STRUCT(grid_axis)
{
    int32_t first, count, order;
    float coefficients[4][4];
};

STRUCT(box_axis)
{
    divisor to_size;
    int32_t from_size, from_stride;
    uint32_t team_shift; /* 2 to this many threads share the taps */
    pool_axis pool;
    resize_axis_table resize;
    grid_axis grid;
};

/* The result and the positions are channels-last. A thread's slot is its result within the group.
 */
STRUCT(boxes_args)
{
    address to, from, positions, grid;
    box_axis axes[BOX_AXES];
    host_number divisor_override;
    divisor channels; /* in units of LANES, as is the count */
    uint32_t count, team_size, member_shift, slot_shift;
    int32_t image_stride, channel_stride;
    uint32_t grid_padding, align_corners;
};

#endif
